/* Takes a run off its runner, to pause or to wait for another turn, and brings it back. */
#include "daemon/bounds.h"
#include "daemon/run_record.h"
#include "daemon/run_steps.h"

/* At idle priority on a busy device a checkpoint can take minutes. After these times a background
 * runner is killed, and its run goes back to the checkpoint before. */
enum {
    WANTED_GRACE_MS = 2000, /* Other work waits for what it holds. */
    OBSTACLE_GRACE_MS = 5000,
};

static void interrupt(nnt_run *run, uint64_t grace_ms)
{
    bool has_runner = run->phase == NNT_RUN_STARTING || run->phase == NNT_RUN_TRAINING;
    bool is_sooner = !run->interrupted || grace_ms < run->grace_ms;
    if (!has_runner || run->cancelled || !is_sooner)
        return;
    run->interrupted = true;
    run->grace_ms = grace_ms;
    nnt_run_stop_job(run, grace_ms);
}

void nnt_run_yield(void *owner)
{
    nnt_run *run = owner;
    interrupt(run, run->background ? WANTED_GRACE_MS : NNT_SHUTDOWN_GRACE_MS);
}

void nnt_run_evict(void *owner)
{
    nnt_run *run = owner;
    nnt_run_yield(run);
    run->evicted = run->interrupted;
}

static void show_pause(nnt_run *run)
{
    nnt_error_set(&run->reason, -EAGAIN, "%s", run->paused ? "until it is resumed" : run->obstacle);
    nnt_call_wake_all(&run->pausers);
    nnt_run_announce(run);
}

/* Brings its phase into line with whether it is to pause. */
static void steer(nnt_run *run)
{
    bool pauses = run->paused || run->obstacle;
    if (run->phase == NNT_RUN_PAUSED && !pauses) {
        run->phase = NNT_RUN_QUEUED;
        run->reason = (nnt_error){0};
        nnt_queue_add(run->service, &run->ticket);
    } else if (pauses && (run->phase == NNT_RUN_QUEUED || run->phase == NNT_RUN_PAUSED)) {
        run->phase = NNT_RUN_PAUSED;
        run->ticket.work.client = NULL;
        nnt_queue_remove(run->service, &run->ticket);
        show_pause(run);
    } else if (pauses) {
        interrupt(run, run->obstacle ? OBSTACLE_GRACE_MS : NNT_SHUTDOWN_GRACE_MS);
    }
}

void nnt_run_set_paused(nnt_run *run, bool paused)
{
    run->paused = paused;
    steer(run);
    if (!paused)
        nnt_call_wake_all(&run->pausers);
}

void nnt_run_set_obstacle(nnt_run *run, const char *obstacle)
{
    run->obstacle = obstacle;
    steer(run);
}

static void on_left(void *context, const nnt_error *failure)
{
    nnt_run *run = context;
    if (failure)
        NNT_RUN_LOG(NNT_LOG_WARNING, run, ": cannot store what it used: %s", failure->message);
    else
        run->daily_writes = (nnt_daily_writes){0}; /* Or they would replace a later day's. */
    run->interrupted = false;
    run->evicted = false;
    if (run->cancelled) {
        nnt_run_end(run, NNT_STORED_RUN_CANCELLED);
    } else if (run->service->stopping) {
        run->phase = NNT_RUN_SUSPENDED;
        NNT_RUN_LOG(NNT_LOG_INFO, run, " goes on when the daemon next starts");
    } else {
        run->phase = NNT_RUN_QUEUED;
        run->reason = (nnt_error){0};
        nnt_queue_put_back(&run->ticket);
        steer(run);
        if (run->phase == NNT_RUN_PAUSED)
            NNT_RUN_LOG(NNT_LOG_INFO, run, " is paused: %s", run->reason.message);
        nnt_queue_advance(run->service);
    }
}

void nnt_run_leave(nnt_run *run)
{
    nnt_run_fail_requests(run, -EAGAIN, "was paused");
    run->phase = NNT_RUN_LEAVING;
    /* News from after its last checkpoint is of work that will be done again. */
    if (run->stage == NNT_STAGE_TRAIN) {
        run->has_progress = false;
        run->n_epochs = 0;
    } else {
        /* Samples may be removed while it waits, and both sides must meet the same ones. */
        run->stage = NNT_STAGE_SCORE_RESULT;
    }
    nnt_store_thread_submit_for(run->service->store, run->user, &run->task, nnt_run_record_news,
                                on_left, run);
}
