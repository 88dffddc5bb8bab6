/* The scheduling policy: first come, first served, within the slots of each kind of work. */
#include "daemon/schedule.h"

#include <stdbool.h>
#include <string.h>

static bool share_model(const nnt_work *a, const nnt_work *b)
{
    return a->kind == NNT_WORK_RUN && b->kind == NNT_WORK_RUN && a->user == b->user &&
           strcmp(a->model, b->model) == 0;
}

/* The run that has the model or, failing that, the first that is ahead in line for it. */
static const nnt_work *find_blocker(const nnt_work *list, const nnt_work *work)
{
    const nnt_work *first = NULL;
    for (const nnt_work *other = list; other; other = other->next) {
        if (!share_model(other, work))
            continue;
        if (other->state != NNT_WORK_WAITING)
            return other;
        if (!first)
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

static bool take_slot(nnt_slots *slots, nnt_work_kind kind)
{
    size_t *left = kind == NNT_WORK_RUN ? &slots->runs : &slots->short_jobs;
    if (*left == 0)
        return false;
    --*left;
    return true;
}

static nnt_verdict judge(const nnt_work *list, nnt_work *work, nnt_slots *slots)
{
    if (work->kind == NNT_WORK_RUN)
        work->blocker = find_blocker(list, work);
    if (work->blocker)
        return NNT_VERDICT_WAIT_FOR_MODEL;
    if (work->kind == NNT_WORK_SHORT && client_is_stalled(list, work->client))
        return NNT_VERDICT_WAIT_FOR_CLIENT;
    return take_slot(slots, work->kind) ? NNT_VERDICT_GO : NNT_VERDICT_WAIT_FOR_SLOT;
}

void nnt_schedule(nnt_work *list, nnt_slots slots)
{
    /* Stalled work takes no slot, or a client that never reads could hold up everyone. */
    for (const nnt_work *work = list; work; work = work->next) {
        if (work->state == NNT_WORK_ACTIVE)
            take_slot(&slots, work->kind);
    }
    for (nnt_work *work = list; work; work = work->next) {
        work->blocker = NULL;
        bool waits = work->state == NNT_WORK_WAITING;
        work->verdict = waits ? judge(list, work, &slots) : NNT_VERDICT_GO;
    }
}
