/* Starts and stops a run's runners, and acts on what they say. */
#include <math.h>

#include "base/clock.h"
#include "daemon/background.h"
#include "daemon/bounds.h"
#include "daemon/gate.h"
#include "daemon/run_record.h"
#include "daemon/run_steps.h"

/* Short epochs are stored in batches, to spare the flash. */
static const double EPOCH_BATCH_SECONDS = 2;
static const double BACKGROUND_EPOCH_BATCH_SECONDS = 60;

/* The most writes that a crash can strike from the count of a background run. */
static const uint64_t MOST_UNSTORED_BYTES = 16 << 20;

/* Requests. */

int nnt_run_check_training(const nnt_run *run, const char *what, nnt_error *err)
{
    if (run->phase == NNT_RUN_PAUSED || run->phase == NNT_RUN_LEAVING || run->interrupted)
        return nnt_fail(err, -EAGAIN, "run %" PRIu64 " is paused, and cannot %s", run->id, what);
    if (!nnt_run_is_under_way(run))
        return nnt_fail(err, -EALREADY, "run %" PRIu64 " has ended", run->id);
    if (run->stage != NNT_STAGE_TRAIN)
        return nnt_fail(err, -EALREADY, "run %" PRIu64 " has ended its training", run->id);
    return 0;
}

void nnt_run_fail_requests(nnt_run *run, int code, const char *what)
{
    nnt_error why;
    nnt_error_set(&why, code, "run %" PRIu64 " %s before it made the checkpoint", run->id, what);
    nnt_call_fail_all(&run->savers, &why);
    nnt_error_set(&why, code, "run %" PRIu64 " %s before it took the budget", run->id, what);
    nnt_run_drop_new_budget(run, &why);
}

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
    NNT_TRY(nnt_run_check_training(run, "save", err));
    send_save(run);
    return 0;
}

void nnt_run_stop_job(nnt_run *run, uint64_t grace_ms)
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

/* What a runner says. */

static void on_news_stored(void *owner)
{
    nnt_run *run = owner;
    run->n_epochs = 0;
    run->stored_written_bytes = run->usage.written_bytes;
    run->stored_seconds = nnt_clock_seconds();
}

static void on_committed(void *owner, uint64_t id, bool requested)
{
    nnt_run *run = owner;
    on_news_stored(run);
    run->result_is_fresh = !run->merit.keep_best || run->merit.best_epoch;
    if (requested) {
        run->save_sent = false;
        run->saved = id;
        nnt_call_wake_all(&run->savers);
    }
    nnt_run_announce(run);
}

static void count_usage(nnt_run *run, const Nnt__Pb__Report *report)
{
    run->usage.seconds += report->seconds;
    run->usage.written_bytes += report->written_bytes;
    if (run->background)
        run->daily_writes = nnt_background_charge(run->service->background, report->written_bytes);
}

static bool is_news_due(const nnt_run *run)
{
    double batch_seconds = run->background ? BACKGROUND_EPOCH_BATCH_SECONDS : EPOCH_BATCH_SECONDS;
    uint64_t unstored_bytes = run->usage.written_bytes - run->stored_written_bytes;
    if (run->n_epochs >= NNT_EPOCHS_PER_BATCH)
        return true;
    if (run->background && unstored_bytes >= MOST_UNSTORED_BYTES)
        return true;
    return run->n_epochs && nnt_clock_seconds() - run->stored_seconds >= batch_seconds;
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
    count_usage(run, report);
    nnt_call_wake_all(&run->watchers);
    if (is_news_due(run))
        nnt_job_store(run->job, nnt_run_record_news, on_news_stored);
    return 0;
}

static int on_received(void *owner, const Nnt__Pb__FromRunner *message, nnt_error *err)
{
    nnt_run *run = owner;
    if (message->body_case == NNT__PB__FROM_RUNNER__BODY_REPORT)
        return take_report(run, message->report, err);
    if (message->body_case == NNT__PB__FROM_RUNNER__BODY_READY) {
        run->phase = NNT_RUN_TRAINING;
        NNT_RUN_LOG(NNT_LOG_INFO, run, " is training model \"%s\"", run->model);
        if (!TAILQ_EMPTY(&run->savers))
            send_save(run);
        nnt_run_confirm_budget(run);
        nnt_run_announce(run);
    }
    return 0;
}

static void on_starved(void *owner, const nnt_error *why)
{
    nnt_run *run = owner;
    run->reason = *why;
    nnt_run_confirm_budget(run);
    nnt_run_announce(run);
}

/* The end of a runner. */

/* Returns whether that was its last stage. */
static bool complete_stage(nnt_run *run, const Nnt__Pb__Done *done)
{
    nnt_stored_verdict *verdict = &run->verdict;
    if (run->stage == NNT_STAGE_TRAIN) {
        run->usage.limit_reached = done->limit_reached;
        if (!run->background)
            return true;
        nnt_run_fail_requests(run, -EALREADY, "ended its training");
        run->stage = NNT_STAGE_SCORE_RESULT;
        return false;
    }
    if (run->stage == NNT_STAGE_SCORE_RESULT) {
        verdict->result = nnt_trial_from_pb(done->trial, verdict->result.checkpoint);
        run->stage = NNT_STAGE_SCORE_CURRENT;
        return false;
    }
    verdict->previous = nnt_trial_from_pb(done->trial, verdict->previous.checkpoint);
    nnt_gate_decide(verdict, (nnt_gate_rules){done->by_accuracy, run->has_guard});
    return true;
}

/* As opposed to having failed by itself. */
static bool was_stopped(const nnt_error *failure)
{
    return !failure || failure->code == -ECANCELED || failure->code == -ETIMEDOUT;
}

static void fail(nnt_run *run, const nnt_error *failure)
{
    static const nnt_error unasked = {-EPROTO, "the runner stopped without being asked to"};
    run->reason = failure ? *failure : unasked;
    run->discard = !TAILQ_EMPTY(&run->starters);
    nnt_run_end(run, NNT_STORED_RUN_FAILED);
}

static void on_job_ended(void *owner, const Nnt__Pb__Done *done, const nnt_error *failure)
{
    nnt_run *run = owner;
    bool is_complete = done && !done->stopped;
    run->wanted_bytes = done ? done->wanted_bytes : 0;
    bool must_leave =
        run->service->stopping || run->wanted_bytes || (run->interrupted && was_stopped(failure));
    if (is_complete && complete_stage(run, done))
        nnt_run_finish(run);
    else if (run->cancelled)
        nnt_run_end(run, NNT_STORED_RUN_CANCELLED);
    else if (must_leave)
        nnt_run_leave(run);
    else if (is_complete)
        nnt_run_restart_job(run);
    else if (failure && failure->code == -EBADMSG && TAILQ_EMPTY(&run->starters))
        nnt_run_fall_back(run, failure);
    else if (!nnt_run_switch_budget(run, was_stopped(failure), failure))
        fail(run, failure);
}

/* Starting. */

static void prepare_stage(nnt_run *run)
{
    run->ops = (nnt_job_ops){
        .kind =
            run->stage == NNT_STAGE_TRAIN ? NNT__PB__JOB__KIND__TRAIN : NNT__PB__JOB__KIND__EVAL,
        .background = run->background,
        .prepare = nnt_run_record_start,
        .starved = on_starved,
        .evicted = nnt_run_evict,
        .received = on_received,
        .commit = nnt_run_record_checkpoint,
        .committed = on_committed,
        .ended = on_job_ended,
    };
    run->phase = NNT_RUN_STARTING;
    run->save_sent = false;
    run->result_is_fresh = false;
    if (run->background)
        run->daily_bytes_left = nnt_background_bytes_left(run->service->background);
}

void nnt_run_start_job(nnt_run *run)
{
    static const nnt_error no_memory = {-ENOMEM, "out of memory"};
    prepare_stage(run);
    nnt_job_free(run->job);
    run->job = nnt_job_new(run->service, run->user, &run->ops, run, "run %" PRIu64, run->id);
    if (run->job)
        nnt_job_start(run->job, run->budget_bytes);
    else
        fail(run, &no_memory);
}

void nnt_run_restart_job(nnt_run *run)
{
    /* A runner that failed while it was making way has no successor until its next turn. */
    if (run->interrupted) {
        nnt_run_leave(run);
        return;
    }
    prepare_stage(run);
    nnt_job_restart(run->job, run->budget_bytes);
}
