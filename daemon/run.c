/* Keeps the unfinished runs, and their places in the queue. */
#include "daemon/run.h"

#include <string.h>

#include "daemon/background.h"
#include "daemon/bounds.h"
#include "daemon/run_steps.h"

void nnt_run_free(nnt_run *run)
{
    LIST_REMOVE(run, link);
    nnt_job_free(run->job);
    free(run->epochs);
    free(run);
}

void nnt_run_announce(nnt_run *run)
{
    nnt_call_wake_all(&run->starters);
    nnt_call_wake_all(&run->watchers);
}

bool nnt_run_is_queued(const nnt_run *run)
{
    return run->phase == NNT_RUN_QUEUED ||
           (run->phase == NNT_RUN_STARTING && nnt_job_is_starved(run->job));
}

bool nnt_run_is_under_way(const nnt_run *run)
{
    return run->phase == NNT_RUN_STARTING || run->phase == NNT_RUN_TRAINING ||
           run->phase == NNT_RUN_LEAVING;
}

static void on_turn(void *owner)
{
    nnt_run *run = owner;
    nnt_run_start_job(run);
    nnt_call_wake_all(&run->watchers);
}

static void on_held(void *owner)
{
    nnt_run *run = owner;
    nnt_error reason;
    if (run->ticket.work.verdict == NNT_VERDICT_WAIT_FOR_MODEL) {
        const nnt_run *ahead = ((const nnt_ticket *)run->ticket.work.blocker)->owner;
        nnt_error_set(&reason, -EAGAIN, "waiting for run %" PRIu64 " of the same model", ahead->id);
    } else if (run->background) {
        nnt_error_set(&reason, -EAGAIN, "waiting for its turn in the background");
    } else {
        nnt_error_set(&reason, -EAGAIN, "waiting for one of the %d runs under way to end",
                      NNT_MAX_RUNNING_RUNS);
    }
    if (strcmp(reason.message, run->reason.message) == 0)
        return;
    run->reason = reason;
    nnt_run_announce(run);
}

int nnt_run_check_room(const nnt_service *service, uid_t user, nnt_error *err)
{
    size_t count = 0;
    const nnt_run *run;
    LIST_FOREACH (run, &service->runs, link)
        count += run->user == user;
    if (count >= NNT_MAX_QUEUED)
        return nnt_fail(err, -EBUSY, "you already have %d unfinished runs", NNT_MAX_QUEUED);
    return 0;
}

/* Oldest first, which is the order in which paused runs return to the queue. */
static void append(nnt_service *service, nnt_run *run)
{
    nnt_run *last = LIST_FIRST(&service->runs);
    while (last && LIST_NEXT(last, link))
        last = LIST_NEXT(last, link);
    if (last)
        LIST_INSERT_AFTER(last, run, link);
    else
        LIST_INSERT_HEAD(&service->runs, run, link);
}

int nnt_run_add(nnt_service *service, const nnt_stored_run *record, nnt_run **out, nnt_error *err)
{
    nnt_run *run = nnt_malloc(sizeof *run);
    if (!run)
        return nnt_fail_memory(err);
    *run = (nnt_run){
        .service = service,
        .id = record->id,
        .user = record->owner,
        .phase = NNT_RUN_PAUSED,
        .ticket = {.owner = run, .start = on_turn, .held = on_held, .yield = nnt_run_yield},
        .background = record->background,
        .has_guard = record->guard.samples > 0,
        .usage = record->usage,
        .stored_written_bytes = record->usage.written_bytes,
        .budget_bytes = record->budget_bytes,
        .starters = TAILQ_HEAD_INITIALIZER(run->starters),
        .watchers = TAILQ_HEAD_INITIALIZER(run->watchers),
        .savers = TAILQ_HEAD_INITIALIZER(run->savers),
        .rebudgeters = TAILQ_HEAD_INITIALIZER(run->rebudgeters),
        .pausers = TAILQ_HEAD_INITIALIZER(run->pausers),
    };
    snprintf(run->model, sizeof run->model, "%s", record->model);
    run->ticket.work = (nnt_work){
        .kind = run->background ? NNT_WORK_BACKGROUND : NNT_WORK_RUN,
        .user = run->user,
        .model = run->model,
    };
    append(service, run);
    if (run->background)
        run->obstacle = nnt_background_admit(service->background);
    nnt_run_set_paused(run, record->paused);
    *out = run;
    return 0;
}

int nnt_run_load_unfinished(nnt_service *service, nnt_store *store, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    nnt_stored_run *records;
    size_t count;
    NNT_TRY(nnt_store_run_list_unfinished(store, &region, &records, &count, err));
    for (size_t i = 0; i < count; i++) {
        nnt_run *run;
        NNT_TRY(nnt_run_add(service, &records[i], &run, err));
    }
    return 0;
}

nnt_run *nnt_run_find(const nnt_service *service, uid_t user, uint64_t id)
{
    nnt_run *run;
    LIST_FOREACH (run, &service->runs, link) {
        if (run->id == id && run->user == user)
            return run;
    }
    return NULL;
}

void nnt_run_free_all(nnt_service *service)
{
    service->queue = NULL;
    while (!LIST_EMPTY(&service->runs))
        nnt_run_free(LIST_FIRST(&service->runs));
}
