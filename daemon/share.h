/* Shares one allowance of memory among runners. Like the schedule, it is made of pure functions.
 *
 * Only a runner can tell what its job needs. So a claim is first offered all that it may have, and
 * its runner, having fitted itself into that, says how much it takes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In order of priority. */
typedef enum {
    NNT_CLAIM_INFERENCE,
    NNT_CLAIM_SHORT,
    NNT_CLAIM_RUN,
    NNT_CLAIM_BACKGROUND,
    NNT_CLAIM_PLAN, /* Is offered what a lone run would be, and takes none of it. */
} nnt_claim_kind;

typedef enum {
    NNT_CLAIM_WAITING,
    NNT_CLAIM_OFFERED,
    NNT_CLAIM_LAPSED, /* Too slow to answer, so its offer is no longer kept for it. */
    NNT_CLAIM_HELD,
    NNT_CLAIM_IDLE, /* Held, until someone needs it. */
    NNT_CLAIM_EVICTED,
    NNT_CLAIM_YIELDING, /* Held, until its run has made a checkpoint. */
} nnt_claim_state;

typedef enum {
    NNT_SHARE_LEAVE_ALONE,
    NNT_SHARE_OFFER,
    NNT_SHARE_WAIT_FOR_NEWS, /* Briefly: until an offer is answered, or an evicted runner gone. */
    NNT_SHARE_WAIT_FOR_MEMORY,
    NNT_SHARE_EVICT,
    NNT_SHARE_YIELD,
} nnt_share_verdict;

typedef struct nnt_claim {
    struct nnt_claim *next; /* Earlier ones are served, and evicted, first. */
    nnt_claim_kind kind;
    nnt_claim_state state;
    uint32_t user;
    bool can_yield;        /* It is a run that can stop now and go on later. */
    uint64_t quota_bytes;  /* For all of its user's claims together; 0 for none. */
    uint64_t budget_bytes; /* 0 for none. */
    uint64_t least_bytes;  /* 0 until a runner has said. */
    uint64_t held_bytes;

    nnt_share_verdict verdict;
    uint32_t sharers;       /* The most users that it has seen with claims. */
    uint64_t offer_bytes;   /* Never 0 once it has been made. */
    uint64_t cleared_bytes; /* What other runners are leaving for it. */
} nnt_claim;

/* Sets the verdict of every claim, and the offer of those that get one. */
void nnt_share(nnt_claim *list, uint64_t allowance_bytes);

/* Whether a claim that was made an offer can still take that much. */
bool nnt_share_has_room(const nnt_claim *list, uint64_t allowance_bytes, const nnt_claim *claim,
                        uint64_t size_bytes);
