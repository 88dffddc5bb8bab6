/* Acts on the schedule's verdicts. */
#include "daemon/queue.h"

#include "daemon/bounds.h"

enum {
    BACKGROUND_SLOTS = 1,
    /* Long, since each change of turns writes a checkpoint. */
    TURN_MS = 10 * 60 * 1000,
    TURN_CHECK_MS = TURN_MS / 10,
};

void nnt_queue_init(nnt_service *service)
{
    uv_timer_init(&service->loop, &service->turn_timer);
    service->turn_timer.data = service;
    uv_unref((uv_handle_t *)&service->turn_timer);
}

int nnt_queue_check_room(const nnt_service *service, nnt_work_kind kind, uid_t user, nnt_error *err)
{
    size_t count = 0;
    for (const nnt_work *work = service->queue; work; work = work->next)
        count += work->kind == kind && work->user == user;
    if (count >= NNT_MAX_QUEUED)
        return nnt_fail(err, -EBUSY, "you already have %d unfinished %s", NNT_MAX_QUEUED,
                        kind == NNT_WORK_SHORT ? "jobs" : "runs");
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
    ticket->work.can_yield = ticket->yield != NULL;
    *find_link(service, NULL) = &ticket->work;
}

void nnt_queue_remove(nnt_service *service, nnt_ticket *ticket)
{
    nnt_work **link = find_link(service, &ticket->work);
    if (*link)
        *link = ticket->work.next;
}

void nnt_queue_put_back(nnt_ticket *ticket)
{
    ticket->work.state = NNT_WORK_WAITING;
}

void nnt_queue_forget_client(nnt_service *service, const void *client)
{
    for (nnt_work *work = service->queue; work; work = work->next) {
        if (work->client == client)
            work->client = NULL;
    }
}

static void obey(nnt_ticket *ticket, uint64_t now_ms)
{
    nnt_work *work = &ticket->work;
    if (work->verdict == NNT_VERDICT_YIELD) {
        work->state = NNT_WORK_YIELDING;
        ticket->yield(ticket->owner);
    } else if (work->state == NNT_WORK_WAITING && work->verdict == NNT_VERDICT_GO) {
        work->state = NNT_WORK_ACTIVE;
        work->started_ms = now_ms;
        ticket->start(ticket->owner);
    } else if (work->state == NNT_WORK_WAITING && ticket->held) {
        ticket->held(ticket->owner);
    }
}

static void check_turns(uv_timer_t *timer)
{
    nnt_service *service = timer->data;
    if (service->queue)
        nnt_queue_advance(service);
}

void nnt_queue_advance(nnt_service *service)
{
    static const nnt_slots slots = {NNT_MAX_RUNNING_RUNS, NNT_MAX_SHORT_JOBS, BACKGROUND_SLOTS};
    if (service->stopping)
        return;
    uint64_t now_ms = uv_now(&service->loop);
    nnt_schedule(service->queue, slots, now_ms > TURN_MS ? now_ms - TURN_MS : 0);
    for (nnt_work *work = service->queue; work; work = work->next)
        obey((nnt_ticket *)work, now_ms);
    if (service->queue)
        uv_timer_start(&service->turn_timer, check_turns, TURN_CHECK_MS, 0);
    nnt_service_review_idleness(service);
}
