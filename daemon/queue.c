/* Acts on the schedule's verdicts. */
#include "daemon/queue.h"

#include "daemon/bounds.h"

int nnt_queue_check_room(const nnt_service *service, nnt_work_kind kind, uid_t user, nnt_error *err)
{
    size_t count = 0;
    for (const nnt_work *work = service->queue; work; work = work->next)
        count += work->kind == kind && work->user == user;
    if (count >= NNT_MAX_QUEUED)
        return nnt_fail(err, -EBUSY, "you already have %d unfinished %s", NNT_MAX_QUEUED,
                        kind == NNT_WORK_RUN ? "runs" : "jobs");
    return 0;
}

/* The link that points to `work`, or else the one at the end. */
static nnt_work **find_link(nnt_service *service, const nnt_work *work)
{
    nnt_work **link = &service->queue;
    while (*link && *link != work)
        link = &(*link)->next;
    return link;
}

void nnt_queue_add(nnt_service *service, nnt_ticket *ticket)
{
    ticket->work.next = NULL;
    *find_link(service, NULL) = &ticket->work;
}

void nnt_queue_remove(nnt_service *service, nnt_ticket *ticket)
{
    nnt_work **link = find_link(service, &ticket->work);
    if (*link)
        *link = ticket->work.next;
}

void nnt_queue_advance(nnt_service *service)
{
    if (service->stopping)
        return;
    nnt_schedule(service->queue, (nnt_slots){NNT_MAX_RUNNING_RUNS, NNT_MAX_SHORT_JOBS});
    for (nnt_work *work = service->queue; work; work = work->next) {
        nnt_ticket *ticket = (nnt_ticket *)work;
        if (work->state != NNT_WORK_WAITING)
            continue;
        if (work->verdict == NNT_VERDICT_GO) {
            work->state = NNT_WORK_ACTIVE;
            ticket->start(ticket->owner);
        } else if (ticket->held) {
            ticket->held(ticket->owner);
        }
    }
    nnt_service_review_idleness(service);
}
