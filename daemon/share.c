/* The memory policy: by priority, then to the user who has least, and then by age, each is offered
 * what is left. Runs give memory back for a user who is short of an equal share, and background
 * runs for anyone. */
#include "daemon/share.h"

#include <stddef.h>

/* Runs may last for hours, so they leave a part of the allowance to work that someone waits for. */
enum {
    KEPT_BACK_DIVISOR = 4,
    MAX_KEPT_BACK_BYTES = 128 << 20,
};

/* The sums of some claims. */
typedef struct {
    uint64_t taken_bytes; /* By busy runners and open offers. */
    uint64_t run_bytes;   /* The part of that which runs have, in the background too. */
    uint64_t sure_bytes;  /* The least that all of those will turn out to need. */
    uint64_t idle_bytes;
    uint64_t evicted_bytes;
    bool unsettled; /* More may be left in a moment. */
} ledger;

/* Which claims a ledger counts, besides those that hold memory and will go on holding it. */
enum {
    COUNT_OFFERS = 1 << 0,
    COUNT_YIELDING = 1 << 1,
    COUNT_ALL = COUNT_OFFERS | COUNT_YIELDING,
};

/* All claims, and those of one claim's user. */
typedef struct {
    uint64_t allowance_bytes;
    ledger all;
    ledger own;
} books;

static uint64_t least_of(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t most_of(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t rest_of(uint64_t whole, uint64_t part)
{
    return whole - least_of(whole, part);
}

static bool is_run(const nnt_claim *claim)
{
    return claim->kind == NNT_CLAIM_RUN || claim->kind == NNT_CLAIM_BACKGROUND;
}

static bool is_yielding(const nnt_claim *claim)
{
    return claim->state == NNT_CLAIM_YIELDING || claim->verdict == NNT_SHARE_YIELD;
}

static void take(ledger *book, const nnt_claim *claim, uint64_t size_bytes, uint64_t sure_bytes)
{
    book->taken_bytes += size_bytes;
    book->sure_bytes += sure_bytes;
    if (is_run(claim))
        book->run_bytes += size_bytes;
}

/* An offer, or what is being cleared for a claim. */
static uint64_t promised_to(const nnt_claim *claim)
{
    if (claim->kind == NNT_CLAIM_PLAN)
        return 0;
    bool is_new = claim->state == NNT_CLAIM_WAITING && claim->verdict == NNT_SHARE_OFFER;
    return claim->state == NNT_CLAIM_OFFERED || is_new ? claim->offer_bytes : claim->cleared_bytes;
}

static void count(ledger *book, const nnt_claim *claim, unsigned what)
{
    uint64_t promised_bytes = what & COUNT_OFFERS ? promised_to(claim) : 0;
    if (promised_bytes) {
        take(book, claim, promised_bytes, claim->least_bytes);
        book->unsettled = true;
    } else if (is_yielding(claim)) {
        if (what & COUNT_YIELDING)
            take(book, claim, claim->held_bytes, claim->held_bytes);
    } else if (claim->state == NNT_CLAIM_HELD) {
        take(book, claim, claim->held_bytes, claim->held_bytes);
    } else if (claim->state == NNT_CLAIM_EVICTED || claim->verdict == NNT_SHARE_EVICT) {
        book->evicted_bytes += claim->held_bytes;
    } else if (claim->state == NNT_CLAIM_IDLE) {
        book->idle_bytes += claim->held_bytes;
    }
}

static books books_for(const nnt_claim *list, uint64_t allowance_bytes, const nnt_claim *claim,
                       unsigned what)
{
    books counted = {.allowance_bytes = allowance_bytes};
    for (const nnt_claim *other = list; other; other = other->next) {
        count(&counted.all, other, what);
        if (other->user == claim->user)
            count(&counted.own, other, what);
    }
    return counted;
}

static uint64_t quota_of(const nnt_claim *claim, uint64_t allowance_bytes)
{
    return claim->quota_bytes ? claim->quota_bytes : allowance_bytes;
}

static uint64_t part_for_runs(uint64_t whole_bytes)
{
    return whole_bytes - least_of(whole_bytes / KEPT_BACK_DIVISOR, MAX_KEPT_BACK_BYTES);
}

/* Nothing is kept back from a run that could otherwise never start. What idle runners hold counts
 * as room, except for background work. */
static uint64_t room_within(const ledger *book, uint64_t whole_bytes, const nnt_claim *claim)
{
    uint64_t for_runs_bytes = most_of(part_for_runs(whole_bytes), claim->least_bytes);
    if (claim->kind == NNT_CLAIM_PLAN)
        return for_runs_bytes;
    uint64_t left_bytes = rest_of(whole_bytes, book->taken_bytes);
    if (claim->kind == NNT_CLAIM_BACKGROUND)
        left_bytes = rest_of(left_bytes, book->idle_bytes);
    if (!is_run(claim))
        return left_bytes;
    return least_of(left_bytes, rest_of(for_runs_bytes, book->run_bytes));
}

static uint64_t room_for(const books *now, const nnt_claim *claim)
{
    return least_of(room_within(&now->all, now->allowance_bytes, claim),
                    room_within(&now->own, quota_of(claim, now->allowance_bytes), claim));
}

/* Sharing between users. */

static bool is_contending(const nnt_claim *claim)
{
    return claim->kind <= NNT_CLAIM_RUN && claim->state != NNT_CLAIM_IDLE &&
           claim->state != NNT_CLAIM_EVICTED;
}

static uint32_t count_sharers(const nnt_claim *list)
{
    uint32_t sharers = 0;
    for (const nnt_claim *claim = list; claim; claim = claim->next) {
        const nnt_claim *first = list;
        while (first != claim && !(first->user == claim->user && is_contending(first)))
            first = first->next;
        sharers += first == claim && is_contending(claim);
    }
    return sharers ? sharers : 1;
}

static uint64_t equal_share(uint64_t allowance_bytes, const nnt_claim *claim)
{
    return part_for_runs(allowance_bytes) / claim->sharers;
}

/* Without this limit, two users' runs would take the memory from each other for ever. */
static uint64_t fair_room_for(const books *now, const nnt_claim *claim)
{
    if (claim->kind != NNT_CLAIM_RUN || claim->sharers == 1)
        return UINT64_MAX;
    uint64_t share_bytes = equal_share(now->allowance_bytes, claim);
    return most_of(rest_of(share_bytes, now->own.run_bytes), claim->least_bytes);
}

static bool must_yield_to(const nnt_claim *list, uint64_t allowance_bytes, const nnt_claim *holder,
                          const nnt_claim *claim)
{
    if (!holder->can_yield || holder->state != NNT_CLAIM_HELD || is_yielding(holder))
        return false;
    if (holder->kind == NNT_CLAIM_BACKGROUND)
        return true;
    uint64_t share_bytes = equal_share(allowance_bytes, claim);
    uint64_t own_bytes = books_for(list, allowance_bytes, claim, 0).own.taken_bytes;
    uint64_t their_bytes = books_for(list, allowance_bytes, holder, 0).own.taken_bytes;
    return own_bytes + claim->least_bytes <= share_bytes && their_bytes > share_bytes;
}

/* Background work first, and then the youngest. */
static nnt_claim *find_victim(nnt_claim *list, uint64_t allowance_bytes, const nnt_claim *claim)
{
    nnt_claim *victim = NULL;
    for (nnt_claim *holder = list; holder; holder = holder->next) {
        if (must_yield_to(list, allowance_bytes, holder, claim) &&
            (!victim || holder->kind >= victim->kind))
            victim = holder;
    }
    return victim;
}

static uint64_t room_after_yields(const nnt_claim *list, uint64_t allowance_bytes,
                                  const nnt_claim *claim)
{
    books later = books_for(list, allowance_bytes, claim, COUNT_OFFERS);
    return room_for(&later, claim);
}

/* Has runs yield until the claim's least will fit. If it would not even then, none does. */
static bool make_room(nnt_claim *list, uint64_t allowance_bytes, const nnt_claim *claim)
{
    if (room_after_yields(list, allowance_bytes, claim) >= claim->least_bytes)
        return true;
    nnt_claim *victim = find_victim(list, allowance_bytes, claim);
    if (!victim)
        return false;
    victim->verdict = NNT_SHARE_YIELD;
    if (make_room(list, allowance_bytes, claim))
        return true;
    victim->verdict = NNT_SHARE_LEAVE_ALONE;
    return false;
}

/* Judging. */

static nnt_share_verdict offer(nnt_claim *claim, uint64_t room_bytes)
{
    /* Even with no room a runner is started, since only so is its least found out. */
    uint64_t wanted_bytes = claim->budget_bytes ? claim->budget_bytes : room_bytes;
    claim->offer_bytes = most_of(least_of(wanted_bytes, room_bytes), 1);
    return NNT_SHARE_OFFER;
}

static nnt_share_verdict wait_for_clearing(nnt_claim *claim)
{
    claim->cleared_bytes = claim->least_bytes;
    return NNT_SHARE_WAIT_FOR_NEWS;
}

static uint64_t unused_of(const ledger *book, uint64_t whole_bytes)
{
    return rest_of(whole_bytes, book->taken_bytes + book->idle_bytes + book->evicted_bytes);
}

static bool is_anyone_starved(const nnt_claim *list)
{
    for (const nnt_claim *claim = list; claim; claim = claim->next) {
        if (claim->kind != NNT_CLAIM_BACKGROUND && claim->verdict == NNT_SHARE_WAIT_FOR_MEMORY)
            return true;
    }
    return false;
}

static uint64_t background_bytes_of(const nnt_claim *list)
{
    uint64_t held_bytes = 0;
    for (const nnt_claim *claim = list; claim; claim = claim->next) {
        if (claim->kind == NNT_CLAIM_BACKGROUND && claim->can_yield)
            held_bytes += claim->held_bytes;
    }
    return held_bytes;
}

/* A run keeps its offer for hours, so it is worth a short wait to more than double that. */
static bool clear_background(nnt_claim *list, const nnt_claim *claim, uint64_t room_bytes)
{
    if (claim->kind != NNT_CLAIM_RUN || background_bytes_of(list) <= room_bytes)
        return false;
    for (nnt_claim *holder = list; holder; holder = holder->next) {
        if (holder->kind == NNT_CLAIM_BACKGROUND && holder->can_yield &&
            holder->state == NNT_CLAIM_HELD)
            holder->verdict = NNT_SHARE_YIELD;
    }
    return true;
}

static nnt_share_verdict judge(nnt_claim *list, uint64_t allowance_bytes, nnt_claim *claim)
{
    books now = books_for(list, allowance_bytes, claim, COUNT_ALL);
    uint64_t room_bytes = room_for(&now, claim);
    if (claim->kind == NNT_CLAIM_PLAN)
        return offer(claim, room_bytes);
    bool is_background = claim->kind == NNT_CLAIM_BACKGROUND;
    if (is_background && is_anyone_starved(list))
        return NNT_SHARE_WAIT_FOR_MEMORY;
    bool could_use_more = !claim->budget_bytes || claim->budget_bytes > room_bytes;
    if (could_use_more && (now.all.unsettled || clear_background(list, claim, room_bytes)))
        return NNT_SHARE_WAIT_FOR_NEWS;
    if (claim->least_bytes > room_bytes) {
        bool will_fit = !is_background && make_room(list, allowance_bytes, claim);
        return will_fit ? wait_for_clearing(claim) : NNT_SHARE_WAIT_FOR_MEMORY;
    }

    /* An idle runner may get busy again, so those that surely have to go do so first. */
    if (claim->least_bytes > unused_of(&now.all, allowance_bytes) ||
        claim->least_bytes > unused_of(&now.own, quota_of(claim, allowance_bytes)))
        return wait_for_clearing(claim);
    return offer(claim, least_of(room_bytes, fair_room_for(&now, claim)));
}

static nnt_claim *next_in_line(nnt_claim *list, uint64_t allowance_bytes)
{
    nnt_claim *next = NULL;
    uint64_t least_bytes = 0;
    for (nnt_claim *claim = list; claim; claim = claim->next) {
        if (claim->state != NNT_CLAIM_WAITING || claim->verdict != NNT_SHARE_LEAVE_ALONE)
            continue;
        uint64_t own_bytes = books_for(list, allowance_bytes, claim, COUNT_ALL).own.taken_bytes;
        if (!next || claim->kind < next->kind ||
            (claim->kind == next->kind && own_bytes < least_bytes)) {
            next = claim;
            least_bytes = own_bytes;
        }
    }
    return next;
}

static void evict_surplus(nnt_claim *list, uint64_t allowance_bytes)
{
    for (nnt_claim *claim = list; claim; claim = claim->next) {
        if (claim->state != NNT_CLAIM_IDLE)
            continue;
        books now = books_for(list, allowance_bytes, claim, COUNT_ALL);
        if (now.all.sure_bytes + now.all.idle_bytes > allowance_bytes ||
            now.own.sure_bytes + now.own.idle_bytes > quota_of(claim, allowance_bytes))
            claim->verdict = NNT_SHARE_EVICT;
    }
}

void nnt_share(nnt_claim *list, uint64_t allowance_bytes)
{
    uint32_t sharers = count_sharers(list);
    for (nnt_claim *claim = list; claim; claim = claim->next) {
        claim->verdict = NNT_SHARE_LEAVE_ALONE;
        claim->cleared_bytes = 0;
        if (sharers > claim->sharers)
            claim->sharers = sharers;
    }
    for (nnt_claim *claim; (claim = next_in_line(list, allowance_bytes));)
        claim->verdict = judge(list, allowance_bytes, claim);
    evict_surplus(list, allowance_bytes);
}

/* Open offers do not count, or two slow runners could turn each other away for ever. */
bool nnt_share_has_room(const nnt_claim *list, uint64_t allowance_bytes, const nnt_claim *claim,
                        uint64_t size_bytes)
{
    books now = books_for(list, allowance_bytes, claim, COUNT_YIELDING);
    return size_bytes <= room_for(&now, claim);
}
