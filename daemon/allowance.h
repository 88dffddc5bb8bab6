/* The claims of all jobs on the daemon's memory, each served as daemon/share.h says. */
#pragma once

#include "daemon/service.h"
#include "daemon/share.h"
#include "proto/runner.pb-c.h"

/* A claim, embedded in its job. None of its functions may add, remove or review claims. */
typedef struct {
    nnt_claim claim;
    void *owner;
    void (*offered)(void *owner);
    void (*starved)(void *owner, const nnt_error *why); /* Its least does not fit for now. */
    void (*evicted)(void *owner); /* An idle runner must go, or a run must yield. */
    uint64_t swap_bytes;
    bool is_starved;
} nnt_reservation;

/* These two leave the review to the caller. One that goes `first` is ahead of all of its kind. */
void nnt_allowance_add(nnt_service *service, nnt_reservation *reservation, bool first);
void nnt_allowance_remove(nnt_service *service, nnt_reservation *reservation);

/* Makes the offers and evictions that are due. */
void nnt_allowance_review(nnt_service *service);

/* Takes a runner's answer to its offer. Returns 0 if the runner is to go on, and -EAGAIN if it has
 * to make way for one with another offer. Any other failure is the job's. */
int nnt_allowance_settle(nnt_service *service, nnt_reservation *reservation,
                         const Nnt__Pb__Needs *needs, nnt_error *err);

/* Waits for another offer, once the runner that had to make way has gone. */
void nnt_allowance_ask_again(nnt_service *service, nnt_reservation *reservation);

void nnt_allowance_set_idle(nnt_service *service, nnt_reservation *reservation, bool idle);

/* What the swap files of a user's jobs leave of the disk quota, if there is one. */
uint64_t nnt_allowance_swap_left(const nnt_service *service, uid_t user);

/* Fails with -ENOSPC, naming the least, if the budget is below it. */
int nnt_allowance_check_budget(uint64_t budget_bytes, uint64_t least_bytes, nnt_error *err);

typedef struct {
    uint64_t reserved_bytes;
    uint32_t runners;
    uint32_t starved;
} nnt_allowance_census;

/* Of one user, or of all if `user` is NULL. */
nnt_allowance_census nnt_allowance_count(const nnt_service *service, const uid_t *user);
