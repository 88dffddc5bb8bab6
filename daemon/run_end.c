/* Ends a run, or suspends it until the daemon next starts. */
#include "daemon/bounds.h"
#include "daemon/inference.h"
#include "daemon/run_record.h"
#include "daemon/run_steps.h"
#include "daemon/tuner.h"

static void retry_ends(uv_timer_t *timer)
{
    nnt_service *service = timer->data;
    nnt_run *run;
    LIST_FOREACH (run, &service->runs, link) {
        if (run->phase == NNT_RUN_UNRECORDED)
            nnt_run_end(run, run->final_state);
    }
}

/* Nobody is told of an end that a restart would undo. The run stays unfinished, and tries again. */
static void on_end_not_stored(nnt_run *run, const nnt_error *failure)
{
    if (!run->unstored.code)
        NNT_RUN_LOG(NNT_LOG_ERROR, run, ": cannot store its end: %s", failure->message);
    nnt_error_set(&run->unstored, failure->code, "waiting %sto store its end: %s",
                  failure->code == -ENOSPC ? "for disk space " : "", failure->message);
    run->phase = NNT_RUN_UNRECORDED;
    run->discard = false;
    nnt_run_announce(run);
    nnt_call_wake_all(&run->pausers);
    uv_timer_start(&run->service->retry_timer, retry_ends, NNT_RETRY_END_MS, 0);
}

static void log_end(const nnt_run *run)
{
    static const char *const outcomes[] = {
        [NNT_STORED_RUN_DONE] = "is done",
        [NNT_STORED_RUN_FAILED] = "has failed",
        [NNT_STORED_RUN_CANCELLED] = "was cancelled",
    };
    if (run->background && run->final_state == NNT_STORED_RUN_DONE)
        NNT_RUN_LOG(NNT_LOG_INFO, run, " is done, and %s: %s",
                    run->verdict.promoted ? "promoted" : "not promoted", run->verdict.reason);
    else
        NNT_RUN_LOG(NNT_LOG_INFO, run, " %s", outcomes[run->final_state]);
}

static void score_again(nnt_run *run)
{
    run->unstored = (nnt_error){0};
    nnt_run_leave(run);
}

static void on_end_stored(void *context, const nnt_error *failure)
{
    nnt_run *run = context;
    nnt_service *service = run->service;
    bool is_done = run->final_state == NNT_STORED_RUN_DONE;
    if (failure && failure->code == -ESTALE && is_done && run->background) {
        score_again(run);
        return;
    }
    if (failure) {
        on_end_not_stored(run, failure);
        return;
    }
    if (is_done && (!run->background || run->verdict.promoted))
        nnt_inference_forget(service->inference, run->user, run->model);
    if (run->discard)
        nnt_call_fail_all(&run->starters, &run->reason);
    else
        log_end(run);
    nnt_call_wake_all(&run->pausers);
    nnt_run_announce(run);
    nnt_queue_remove(service, &run->ticket);
    nnt_run_free(run);
    nnt_tuner_note_run_ended(service->tuner);
    nnt_queue_advance(service);
}

/* The run keeps its place in the queue until its end is stored, so that the next run of the model
 * starts from what this one promotes. */
void nnt_run_end(nnt_run *run, nnt_stored_run_state state)
{
    nnt_run_fail_requests(run, -EALREADY, "ended");
    run->phase = NNT_RUN_ENDING;
    run->final_state = state;
    nnt_store_thread_submit_for(run->service->store, run->user, &run->task, nnt_run_record_end,
                                on_end_stored, run);
}

void nnt_run_cancel(nnt_run *run)
{
    if (run->phase == NNT_RUN_UNRECORDED) {
        bool failed = run->final_state == NNT_STORED_RUN_FAILED;
        nnt_run_end(run, failed ? NNT_STORED_RUN_FAILED : NNT_STORED_RUN_CANCELLED);
    } else if (run->phase == NNT_RUN_QUEUED || run->phase == NNT_RUN_PAUSED) {
        nnt_queue_remove(run->service, &run->ticket);
        nnt_run_end(run, NNT_STORED_RUN_CANCELLED);
    } else if (!run->cancelled) {
        run->cancelled = true;
        nnt_run_stop_job(run, NNT_CANCEL_GRACE_MS);
    }
}

void nnt_run_suspend_all(nnt_service *service)
{
    nnt_run *run;
    LIST_FOREACH (run, &service->runs, link) {
        if (!run->cancelled && !run->interrupted)
            nnt_run_stop_job(run, run->background ? NNT_CANCEL_GRACE_MS : NNT_SHUTDOWN_GRACE_MS);
    }
    retry_ends(&service->retry_timer);
}
