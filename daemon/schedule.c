/* The scheduling policy. Each kind of work has its slots. A free one goes to the user who has the
 * fewest, then to that user's connection with the fewest, and then to the oldest work. */
#include "daemon/schedule.h"

#include <string.h>

static bool share_model(const nnt_work *a, const nnt_work *b)
{
    return a->kind != NNT_WORK_SHORT && b->kind != NNT_WORK_SHORT && a->user == b->user &&
           strcmp(a->model, b->model) == 0;
}

/* The run that has the model or, failing that, the first of its kind in line for it. */
static const nnt_work *find_blocker(const nnt_work *list, const nnt_work *work)
{
    const nnt_work *first = NULL;
    for (const nnt_work *other = list; other; other = other->next) {
        if (!share_model(other, work))
            continue;
        if (other->state != NNT_WORK_WAITING)
            return other;
        if (!first && other->kind == work->kind)
            first = other;
    }
    return first == work ? NULL : first;
}

static bool client_is_stalled(const nnt_work *list, const void *client)
{
    for (const nnt_work *other = list; other; other = other->next) {
        if (other->state == NNT_WORK_STALLED && other->client == client)
            return true;
    }
    return false;
}

static bool has_runs(const nnt_work *list)
{
    for (const nnt_work *work = list; work; work = work->next) {
        if (work->kind == NNT_WORK_RUN)
            return true;
    }
    return false;
}

/* The verdict before any slot is given out. */
static nnt_verdict judge(const nnt_work *list, nnt_work *work)
{
    bool is_in_the_way = work->kind == NNT_WORK_BACKGROUND && has_runs(list);
    if (work->state == NNT_WORK_ACTIVE && work->can_yield && is_in_the_way)
        return NNT_VERDICT_YIELD;
    if (work->state != NNT_WORK_WAITING)
        return NNT_VERDICT_GO;
    if (is_in_the_way)
        return NNT_VERDICT_WAIT_FOR_FOREGROUND;
    work->blocker = find_blocker(list, work);
    if (work->blocker)
        return NNT_VERDICT_WAIT_FOR_MODEL;
    if (work->kind == NNT_WORK_SHORT && client_is_stalled(list, work->client))
        return NNT_VERDICT_WAIT_FOR_CLIENT;
    return NNT_VERDICT_WAIT_FOR_SLOT;
}

static bool is_leaving(const nnt_work *work)
{
    return work->state == NNT_WORK_YIELDING || work->verdict == NNT_VERDICT_YIELD;
}

/* Stalled work takes no slot, or a client that never reads could hold up everyone. */
static bool keeps_slot(const nnt_work *work)
{
    return work->verdict == NNT_VERDICT_GO && work->state != NNT_WORK_STALLED && !is_leaving(work);
}

/* What the owner of some work has had of its kind. */
typedef struct {
    size_t user_slots;
    size_t client_slots;
    uint64_t user_started_ms;
} standing;

static standing standing_of(const nnt_work *list, const nnt_work *work)
{
    standing has = {0};
    for (const nnt_work *other = list; other; other = other->next) {
        if (other->kind != work->kind || other->user != work->user)
            continue;
        if (other->started_ms > has.user_started_ms)
            has.user_started_ms = other->started_ms;
        has.user_slots += keeps_slot(other);
        has.client_slots += keeps_slot(other) && work->client && other->client == work->client;
    }
    return has;
}

static bool is_needier(standing a, standing b)
{
    if (a.user_slots != b.user_slots)
        return a.user_slots < b.user_slots;
    if (a.user_started_ms != b.user_started_ms)
        return a.user_started_ms < b.user_started_ms;
    return a.client_slots < b.client_slots;
}

static nnt_work *next_in_line(nnt_work *list, nnt_work_kind kind)
{
    nnt_work *next = NULL;
    standing least = {0};
    for (nnt_work *work = list; work; work = work->next) {
        if (work->kind != kind || work->verdict != NNT_VERDICT_WAIT_FOR_SLOT)
            continue;
        standing has = standing_of(list, work);
        if (!next || is_needier(has, least)) {
            next = work;
            least = has;
        }
    }
    return next;
}

/* Taking a slot from a user who has just one more only turns the tables, so that has to wait for
 * the end of a turn. */
static nnt_work *find_victim(nnt_work *list, const nnt_work *waiter, uint64_t turn_began_ms)
{
    size_t waiter_slots = standing_of(list, waiter).user_slots;
    nnt_work *victim = NULL;
    size_t most = 0;
    for (nnt_work *work = list; work; work = work->next) {
        if (work->kind != waiter->kind || work->state != NNT_WORK_ACTIVE || !work->can_yield)
            continue;
        size_t slots = standing_of(list, work).user_slots;
        size_t lead = work->started_ms < turn_began_ms ? 1 : 2;
        if (slots >= waiter_slots + lead && slots >= most) {
            victim = work;
            most = slots;
        }
    }
    return victim;
}

/* Short jobs cannot yield, and some are long. So there is a spare slot for a connection that has
 * none, and a user who has none never waits. */
static bool has_slot_for(const nnt_work *list, const nnt_work *work, size_t taken, size_t slots)
{
    if (taken < slots)
        return true;
    standing has = standing_of(list, work);
    return work->kind == NNT_WORK_SHORT &&
           (!has.user_slots || (!has.client_slots && taken == slots));
}

static void give_out_slots(nnt_work *list, nnt_work_kind kind, size_t slots, uint64_t turn_began_ms)
{
    size_t taken = 0;
    bool one_is_leaving = false;
    for (const nnt_work *work = list; work; work = work->next) {
        if (work->kind != kind)
            continue;
        taken += keeps_slot(work) || is_leaving(work);
        one_is_leaving |= is_leaving(work);
    }
    nnt_work *next = next_in_line(list, kind);
    for (; next && has_slot_for(list, next, taken, slots); taken++) {
        next->verdict = NNT_VERDICT_GO;
        next = next_in_line(list, kind);
    }
    /* One at a time, since the slot that is about to be free may be all that is needed. */
    nnt_work *victim = next && !one_is_leaving ? find_victim(list, next, turn_began_ms) : NULL;
    if (victim)
        victim->verdict = NNT_VERDICT_YIELD;
}

void nnt_schedule(nnt_work *list, nnt_slots slots, uint64_t turn_began_ms)
{
    for (nnt_work *work = list; work; work = work->next) {
        work->blocker = NULL;
        work->verdict = judge(list, work);
    }
    give_out_slots(list, NNT_WORK_RUN, slots.runs, turn_began_ms);
    give_out_slots(list, NNT_WORK_SHORT, slots.short_jobs, turn_began_ms);
    give_out_slots(list, NNT_WORK_BACKGROUND, slots.background_runs, turn_began_ms);
}
