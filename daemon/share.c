/* The memory policy: by priority and then by age, each is offered what is left. */
#include "daemon/share.h"

/* Runs may last for hours, so they leave a part of the allowance to work that someone waits for. */
enum {
    KEPT_BACK_DIVISOR = 4,
    MAX_KEPT_BACK_BYTES = 128 << 20,
};

typedef struct {
    uint64_t allowance_bytes;
    uint64_t taken_bytes; /* By busy runners and open offers. */
    uint64_t run_bytes;   /* The part of that which runs have. */
    uint64_t sure_bytes;  /* The least that all of those will turn out to need. */
    uint64_t idle_bytes;
    uint64_t evicted_bytes;
    bool unsettled; /* More may be left in a moment. */
} ledger;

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

static void take(ledger *book, const nnt_claim *claim, uint64_t size_bytes, uint64_t sure_bytes)
{
    book->taken_bytes += size_bytes;
    book->sure_bytes += sure_bytes;
    if (claim->kind == NNT_CLAIM_RUN)
        book->run_bytes += size_bytes;
}

static void promise(ledger *book, const nnt_claim *claim, uint64_t size_bytes)
{
    if (claim->kind == NNT_CLAIM_PLAN)
        return;
    take(book, claim, size_bytes, claim->least_bytes);
    book->unsettled = true;
}

static ledger count_holders(const nnt_claim *list, uint64_t allowance_bytes)
{
    ledger book = {.allowance_bytes = allowance_bytes};
    for (const nnt_claim *claim = list; claim; claim = claim->next) {
        if (claim->state == NNT_CLAIM_HELD)
            take(&book, claim, claim->held_bytes, claim->held_bytes);
        else if (claim->state == NNT_CLAIM_IDLE)
            book.idle_bytes += claim->held_bytes;
        else if (claim->state == NNT_CLAIM_EVICTED)
            book.evicted_bytes += claim->held_bytes;
    }
    return book;
}

/* Nothing is kept back from a run that could otherwise never start. */
static uint64_t limit_of_runs(const ledger *book, const nnt_claim *claim)
{
    uint64_t kept_bytes = least_of(book->allowance_bytes / KEPT_BACK_DIVISOR, MAX_KEPT_BACK_BYTES);
    return most_of(book->allowance_bytes - kept_bytes, claim->least_bytes);
}

/* What idle runners hold counts as room. */
static uint64_t room_for(const ledger *book, const nnt_claim *claim)
{
    if (claim->kind == NNT_CLAIM_PLAN)
        return limit_of_runs(book, claim);
    uint64_t left_bytes = rest_of(book->allowance_bytes, book->taken_bytes);
    if (claim->kind != NNT_CLAIM_RUN)
        return left_bytes;
    return least_of(left_bytes, rest_of(limit_of_runs(book, claim), book->run_bytes));
}

static nnt_share_verdict offer(ledger *book, nnt_claim *claim, uint64_t room_bytes)
{
    /* Even with no room a runner is started, since only so is its least found out. */
    uint64_t wanted_bytes = claim->budget_bytes ? claim->budget_bytes : room_bytes;
    claim->offer_bytes = most_of(least_of(wanted_bytes, room_bytes), 1);
    promise(book, claim, claim->offer_bytes);
    return NNT_SHARE_OFFER;
}

static nnt_share_verdict judge(ledger *book, nnt_claim *claim)
{
    uint64_t room_bytes = room_for(book, claim);
    if (claim->kind == NNT_CLAIM_PLAN)
        return offer(book, claim, room_bytes);
    bool could_use_more = !claim->budget_bytes || claim->budget_bytes > room_bytes;
    if (book->unsettled && could_use_more)
        return NNT_SHARE_WAIT_FOR_NEWS;
    if (claim->least_bytes > room_bytes)
        return NNT_SHARE_WAIT_FOR_MEMORY;

    /* An idle runner may get busy again, so those that surely have to go do so first. */
    uint64_t used_bytes = book->taken_bytes + book->idle_bytes + book->evicted_bytes;
    if (claim->least_bytes > rest_of(book->allowance_bytes, used_bytes)) {
        promise(book, claim, claim->least_bytes);
        return NNT_SHARE_WAIT_FOR_NEWS;
    }
    return offer(book, claim, room_bytes);
}

static void evict_surplus(ledger *book, nnt_claim *list)
{
    for (nnt_claim *claim = list; claim; claim = claim->next) {
        bool is_short = book->sure_bytes + book->idle_bytes > book->allowance_bytes;
        if (is_short && claim->state == NNT_CLAIM_IDLE) {
            claim->verdict = NNT_SHARE_EVICT;
            book->idle_bytes -= claim->held_bytes;
        }
    }
}

void nnt_share(nnt_claim *list, uint64_t allowance_bytes)
{
    ledger book = count_holders(list, allowance_bytes);
    for (nnt_claim *claim = list; claim; claim = claim->next) {
        claim->verdict = NNT_SHARE_LEAVE_ALONE;
        if (claim->state == NNT_CLAIM_OFFERED)
            promise(&book, claim, claim->offer_bytes);
    }
    for (nnt_claim_kind kind = NNT_CLAIM_INFERENCE; kind <= NNT_CLAIM_PLAN; kind++) {
        for (nnt_claim *claim = list; claim; claim = claim->next) {
            if (claim->kind == kind && claim->state == NNT_CLAIM_WAITING)
                claim->verdict = judge(&book, claim);
        }
    }
    evict_surplus(&book, list);
}

/* Open offers do not count, or two slow runners could turn each other away for ever. */
bool nnt_share_has_room(const nnt_claim *list, uint64_t allowance_bytes, const nnt_claim *claim,
                        uint64_t size_bytes)
{
    ledger book = count_holders(list, allowance_bytes);
    return size_bytes <= room_for(&book, claim);
}
