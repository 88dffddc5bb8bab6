/* Takes a run through its phases. */
#include "daemon/run.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/allowance.h"
#include "daemon/bounds.h"
#include "daemon/inference.h"
#include "daemon/run_record.h"

/* Short epochs are stored in batches, to spare the flash. */
static const double EPOCH_BATCH_SECONDS = 2;

static void free_run(nnt_run *run)
{
    LIST_REMOVE(run, link);
    nnt_job_free(run->job);
    free(run->epochs);
    free(run);
}

static void announce(nnt_run *run)
{
    nnt_call_wake_all(&run->starters);
    nnt_call_wake_all(&run->watchers);
}

bool nnt_run_is_queued(const nnt_run *run)
{
    return run->phase == NNT_RUN_QUEUED ||
           (run->phase == NNT_RUN_STARTING && nnt_job_is_starved(run->job));
}

/* Ending. */

static void end(nnt_run *run, nnt_stored_run_state state);

static void retry_ends(uv_timer_t *timer)
{
    nnt_service *service = timer->data;
    nnt_run *run;
    LIST_FOREACH (run, &service->runs, link) {
        if (run->phase == NNT_RUN_UNRECORDED)
            end(run, run->final_state);
    }
}

/* Nobody is told of an end that a restart would undo. The run stays unfinished, and tries again. */
static void on_end_not_stored(nnt_run *run, const nnt_error *failure)
{
    if (!run->unstored.code)
        nnt_log(NNT_LOG_ERROR, "run %" PRIu64 ": cannot store its end: %s", run->id,
                failure->message);
    nnt_error_set(&run->unstored, failure->code, "waiting %sto store its end: %s",
                  failure->code == -ENOSPC ? "for disk space " : "", failure->message);
    run->phase = NNT_RUN_UNRECORDED;
    run->discard = false;
    announce(run);
    uv_timer_start(&run->service->retry_timer, retry_ends, NNT_RETRY_END_MS, 0);
}

static void on_end_stored(void *context, const nnt_error *failure)
{
    static const char *const outcomes[] = {
        [NNT_STORED_RUN_DONE] = "is done",
        [NNT_STORED_RUN_FAILED] = "has failed",
        [NNT_STORED_RUN_CANCELLED] = "was cancelled",
    };
    nnt_run *run = context;
    nnt_service *service = run->service;
    if (failure) {
        on_end_not_stored(run, failure);
        return;
    }
    if (run->final_state == NNT_STORED_RUN_DONE)
        nnt_inference_forget(service->inference, run->user, run->model);
    if (run->discard)
        nnt_call_fail_all(&run->starters, &run->reason);
    else
        nnt_log(NNT_LOG_INFO, "run %" PRIu64 " %s", run->id, outcomes[run->final_state]);
    announce(run);
    nnt_queue_remove(service, &run->ticket);
    free_run(run);
    nnt_queue_advance(service);
}

/* The run keeps its place in the queue until its end is stored, so that the next run of the model
 * starts from what this one promotes. */
static void end(nnt_run *run, nnt_stored_run_state state)
{
    nnt_error too_late;
    nnt_error_set(&too_late, -EALREADY, "run %" PRIu64 " ended before it made the checkpoint",
                  run->id);
    nnt_call_fail_all(&run->savers, &too_late);
    nnt_error_set(&too_late, -EALREADY, "run %" PRIu64 " ended before it took the budget", run->id);
    nnt_call_fail_all(&run->rebudgeters, &too_late);
    run->phase = NNT_RUN_ENDING;
    run->final_state = state;
    nnt_store_thread_submit(run->service->store, &run->task, nnt_run_record_end, on_end_stored,
                            run);
}

static void restart_with_other_budget(nnt_run *run, nnt_rebudget_phase next)
{
    uint64_t budget_bytes = run->other_budget_bytes;
    run->other_budget_bytes = run->budget_bytes;
    run->budget_bytes = budget_bytes;
    run->rebudget = next;
    run->phase = NNT_RUN_STARTING;
    run->save_sent = false;
    nnt_job_restart(run->job, budget_bytes);
}

/* As opposed to having failed by itself. */
static bool was_stopped(const nnt_error *failure)
{
    return !failure || failure->code == -ECANCELED || failure->code == -ETIMEDOUT;
}

static void on_job_ended(void *owner, const Nnt__Pb__Done *done, const nnt_error *failure)
{
    nnt_run *run = owner;
    if (done && !done->stopped) {
        end(run, NNT_STORED_RUN_DONE);
    } else if (run->cancelled) {
        end(run, NNT_STORED_RUN_CANCELLED);
    } else if (run->service->stopping) {
        run->phase = NNT_RUN_SUSPENDED;
        nnt_log(NNT_LOG_INFO, "run %" PRIu64 " goes on when the daemon next starts", run->id);
    } else if (run->rebudget == NNT_REBUDGET_STOPPING && was_stopped(failure)) {
        restart_with_other_budget(run, NNT_REBUDGET_TRYING);
    } else if (run->rebudget == NNT_REBUDGET_TRYING && failure) {
        nnt_call_fail_all(&run->rebudgeters, failure);
        restart_with_other_budget(run, NNT_REBUDGET_NONE);
    } else {
        static const nnt_error unasked = {-EPROTO, "the runner stopped without being asked to"};
        run->reason = failure ? *failure : unasked;
        run->discard = !TAILQ_EMPTY(&run->starters);
        end(run, NNT_STORED_RUN_FAILED);
    }
}

static void stop(nnt_run *run, uint64_t grace_ms)
{
    static const nnt_error unstarted = {-ECANCELED, "it was stopped before it began"};
    static const nnt_error too_slow = {-ETIMEDOUT,
                                       "the runner did not stop in time, and was killed"};
    if (run->phase == NNT_RUN_STARTING) {
        nnt_job_abort(run->job, &unstarted);
    } else if (run->phase == NNT_RUN_TRAINING) {
        nnt_job_send_control(run->job, NNT__PB__TO_RUNNER__BODY_STOP);
        nnt_job_set_deadline(run->job, grace_ms, &too_slow);
    }
}

void nnt_run_cancel(nnt_run *run)
{
    if (run->phase == NNT_RUN_UNRECORDED) {
        bool failed = run->final_state == NNT_STORED_RUN_FAILED;
        end(run, failed ? NNT_STORED_RUN_FAILED : NNT_STORED_RUN_CANCELLED);
    } else if (run->phase == NNT_RUN_QUEUED) {
        nnt_queue_remove(run->service, &run->ticket);
        end(run, NNT_STORED_RUN_CANCELLED);
    } else if (!run->cancelled) {
        run->cancelled = true;
        stop(run, NNT_CANCEL_GRACE_MS);
    }
}

int nnt_run_set_budget(nnt_run *run, uint64_t budget_bytes, nnt_error *err)
{
    if (run->phase == NNT_RUN_QUEUED)
        return nnt_fail(err, -EAGAIN, "run %" PRIu64 " has yet to start", run->id);
    if (run->cancelled || (run->phase != NNT_RUN_STARTING && run->phase != NNT_RUN_TRAINING))
        return nnt_fail(err, -EALREADY, "run %" PRIu64 " has ended", run->id);
    if (run->rebudget != NNT_REBUDGET_NONE)
        return nnt_fail(err, -EBUSY, "run %" PRIu64 " is already changing its budget", run->id);
    NNT_TRY(nnt_allowance_check_budget(budget_bytes, nnt_job_least_bytes(run->job), err));
    run->other_budget_bytes = budget_bytes;
    run->rebudget = NNT_REBUDGET_STOPPING;
    stop(run, NNT_SHUTDOWN_GRACE_MS);
    return 0;
}

/* For when a runner has shown that the budget will do. */
static void confirm_budget(nnt_run *run)
{
    if (run->rebudget != NNT_REBUDGET_TRYING)
        return;
    run->rebudget = NNT_REBUDGET_NONE;
    nnt_call_wake_all(&run->rebudgeters);
}

void nnt_run_suspend_all(nnt_service *service)
{
    nnt_run *run;
    LIST_FOREACH (run, &service->runs, link) {
        if (!run->cancelled)
            stop(run, NNT_SHUTDOWN_GRACE_MS);
    }
    retry_ends(&service->retry_timer);
}

void nnt_run_free_all(nnt_service *service)
{
    service->queue = NULL;
    while (!LIST_EMPTY(&service->runs))
        free_run(LIST_FIRST(&service->runs));
}

/* Training. */

static void send_save(nnt_run *run)
{
    if (run->phase != NNT_RUN_TRAINING || run->save_sent)
        return;
    run->save_sent = true;
    nnt_job_send_control(run->job, NNT__PB__TO_RUNNER__BODY_SAVE);
}

int nnt_run_save(nnt_run *run, nnt_error *err)
{
    if (nnt_run_is_queued(run))
        return nnt_fail(err, -EAGAIN, "run %" PRIu64 " is queued, and has nothing to save",
                        run->id);
    if (run->phase != NNT_RUN_STARTING && run->phase != NNT_RUN_TRAINING)
        return nnt_fail(err, -EALREADY, "run %" PRIu64 " has ended", run->id);
    send_save(run);
    return 0;
}

static void on_epochs_stored(void *owner)
{
    nnt_run *run = owner;
    run->n_epochs = 0;
    run->stored_seconds = nnt_clock_seconds();
}

static void on_committed(void *owner, uint64_t id, bool requested)
{
    nnt_run *run = owner;
    on_epochs_stored(run);
    if (requested) {
        run->save_sent = false;
        run->saved = id;
        nnt_call_wake_all(&run->savers);
    }
    announce(run);
}

static int take_report(nnt_run *run, const Nnt__Pb__Report *report, nnt_error *err)
{
    if (nnt_reserve(&run->epochs, &run->epochs_capacity, run->n_epochs + report->n_epochs,
                    sizeof *run->epochs) < 0)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < report->n_epochs; i++)
        run->epochs[run->n_epochs++] = nnt_epoch_from_pb(report->epochs[i]);
    const Nnt__Pb__Merit *merit = report->merit;
    if (merit)
        run->merit = (nnt_run_merit){merit->best_epoch, merit->keep_best, merit->stopped_early};
    const Nnt__Pb__Progress *progress = report->progress;
    if (progress) {
        run->has_progress = true;
        run->progress = nnt_progress_from_pb(progress);
        run->seconds_left = progress->has_seconds_left ? progress->seconds_left : NAN;
    }
    nnt_call_wake_all(&run->watchers);

    bool due = nnt_clock_seconds() - run->stored_seconds >= EPOCH_BATCH_SECONDS;
    if (run->n_epochs >= NNT_EPOCHS_PER_BATCH || (run->n_epochs && due))
        nnt_job_store(run->job, nnt_run_record_epochs, on_epochs_stored);
    return 0;
}

static int on_received(void *owner, const Nnt__Pb__FromRunner *message, nnt_error *err)
{
    nnt_run *run = owner;
    if (message->body_case == NNT__PB__FROM_RUNNER__BODY_REPORT)
        return take_report(run, message->report, err);
    if (message->body_case == NNT__PB__FROM_RUNNER__BODY_READY) {
        run->phase = NNT_RUN_TRAINING;
        nnt_log(NNT_LOG_INFO, "run %" PRIu64 " is training model \"%s\"", run->id, run->model);
        if (!TAILQ_EMPTY(&run->savers))
            send_save(run);
        confirm_budget(run);
        announce(run);
    }
    return 0;
}

/* Queueing. */

static void on_turn(void *owner)
{
    nnt_run *run = owner;
    run->phase = NNT_RUN_STARTING;
    nnt_job_start(run->job, run->budget_bytes);
    nnt_call_wake_all(&run->watchers);
}

static void on_starved(void *owner, const nnt_error *why)
{
    nnt_run *run = owner;
    run->reason = *why;
    confirm_budget(run);
    announce(run);
}

static void on_held(void *owner)
{
    nnt_run *run = owner;
    nnt_error reason;
    if (run->ticket.work.verdict == NNT_VERDICT_WAIT_FOR_MODEL) {
        const nnt_run *ahead = ((const nnt_ticket *)run->ticket.work.blocker)->owner;
        nnt_error_set(&reason, -EAGAIN, "waiting for run %" PRIu64 " of the same model", ahead->id);
    } else {
        nnt_error_set(&reason, -EAGAIN, "waiting for one of the %d runs under way to end",
                      NNT_MAX_RUNNING_RUNS);
    }
    if (strcmp(reason.message, run->reason.message) == 0)
        return;
    run->reason = reason;
    announce(run);
}

int nnt_run_add(nnt_service *service, const nnt_stored_run *record, nnt_run **out, nnt_error *err)
{
    static const nnt_job_ops ops = {
        .kind = NNT__PB__JOB__KIND__TRAIN,
        .prepare = nnt_run_record_start,
        .starved = on_starved,
        .received = on_received,
        .commit = nnt_run_record_checkpoint,
        .committed = on_committed,
        .ended = on_job_ended,
    };
    NNT_AUTO_FREE nnt_run *run = nnt_malloc(sizeof *run);
    if (!run)
        return nnt_fail_memory(err);
    *run = (nnt_run){
        .service = service,
        .id = record->id,
        .user = record->owner,
        .ticket = {.owner = run, .start = on_turn, .held = on_held},
        .job = nnt_job_new(service, record->owner, &ops, run, "run %" PRIu64, record->id),
        .budget_bytes = record->budget_bytes,
        .starters = TAILQ_HEAD_INITIALIZER(run->starters),
        .watchers = TAILQ_HEAD_INITIALIZER(run->watchers),
        .savers = TAILQ_HEAD_INITIALIZER(run->savers),
        .rebudgeters = TAILQ_HEAD_INITIALIZER(run->rebudgeters),
    };
    if (!run->job)
        return nnt_fail_memory(err);
    snprintf(run->model, sizeof run->model, "%s", record->model);
    run->ticket.work = (nnt_work){.kind = NNT_WORK_RUN, .user = run->user, .model = run->model};
    LIST_INSERT_HEAD(&service->runs, run, link);
    nnt_queue_add(service, &run->ticket);
    *out = NNT_MOVE(run);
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
