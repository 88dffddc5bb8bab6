/* The training job. All that the loop depends on is in its TrainingState, so a run that starts
 * from any of its checkpoints goes on exactly as it would have. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/parse.h"
#include "daemon/runner/batch.h"
#include "daemon/runner/blame.h"
#include "daemon/runner/checkpoint.h"
#include "daemon/runner/evaluate.h"
#include "daemon/runner/pace.h"
#include "daemon/runner/prefix_cache.h"
#include "daemon/runner/profile.h"
#include "daemon/runner/ration.h"
#include "daemon/runner/validation.h"

/* Tiny epochs are reported in groups of up to this many. */
enum {
    UNREPORTED_EPOCHS = 256
};

typedef struct {
    Nnt__Pb__Epoch message;
    Nnt__Pb__Score train, valid, test;
    bool best;
} epoch_result;

typedef struct {
    nnt_task *task;
    nnt_data *data, *valid, *test;
    uint64_t steps_per_epoch;
    uint64_t total_steps;
    Nnt__Pb__TrainingState state;
    uint64_t saved_steps;
    uint64_t unsaved_best_epoch; /* 0 unless the weights are the best so far, and not yet saved. */
    bool is_saved;               /* Nothing has changed since its last checkpoint. */
    uint64_t wanted_bytes;       /* Unless 0, it stops, as the daily cap leaves less than this. */
    nnt_pace pace;
    nnt_ration ration;
    nnt_history history;
    nnt_profile *profile;     /* NULL for none. */
    nnt_swap_traffic counted; /* What `state` already includes of this process's. */
    Nnt__Pb__Score latest;    /* Of the epoch under way, or of the last until its first step. */
    epoch_result unreported[UNREPORTED_EPOCHS];
    size_t n_unreported;
} trainer;

static void trainer_free(trainer *t)
{
    nnt_prefix_cache_free(NNT_MOVE(t->task->train_cache));
    nnt_prefix_cache_free(NNT_MOVE(t->task->valid_cache));
    nnt_data_free(t->data);
    nnt_data_free(t->valid);
    nnt_data_free(t->test);
    free(t);
}

NNT_DEFINE_AUTO(trainer, trainer_free)

static uint64_t epochs_in(const trainer *t, uint64_t steps)
{
    return t->state.first_epoch + (steps ? (steps - 1) / t->steps_per_epoch + 1 : 1);
}

static void count_swap(trainer *t)
{
    Nnt__Pb__TrainingState *state = &t->state;
    nnt_swap_traffic before = t->counted;
    t->counted = nnt_task_swap_traffic(t->task);
    NNT_PB_SET(state, swap_read_bytes,
               state->swap_read_bytes + t->counted.read_bytes - before.read_bytes);
    NNT_PB_SET(state, swap_written_bytes,
               state->swap_written_bytes + t->counted.written_bytes - before.written_bytes);
    NNT_PB_SET(state, stalled_seconds,
               state->stalled_seconds + t->counted.stalled_seconds - before.stalled_seconds);
}

static Nnt__Pb__Progress measure_progress(trainer *t)
{
    Nnt__Pb__TrainingState *state = &t->state;
    Nnt__Pb__Progress progress = NNT__PB__PROGRESS__INIT;
    if (t->pace.steps) {
        double seconds = nnt_clock_seconds() - t->pace.started;
        double steps_left = state->finished ? 0 : (double)(t->total_steps - state->steps);
        NNT_PB_SET(state, step_ms, nnt_pace_step_ms(&t->pace));
        NNT_PB_SET(&progress, samples_per_second, (double)t->pace.samples / seconds);
        NNT_PB_SET(&progress, seconds_left, steps_left * seconds / (double)t->pace.steps);
    }
    count_swap(t);
    uint64_t peak_bytes = nnt_peak_rss_bytes();
    if (peak_bytes > state->peak_rss_bytes)
        NNT_PB_SET(state, peak_rss_bytes, peak_bytes);

    NNT_PB_SET(&progress, swap_read_bytes, state->swap_read_bytes);
    NNT_PB_SET(&progress, swap_written_bytes, state->swap_written_bytes);
    NNT_PB_SET(&progress, stalled_seconds, state->stalled_seconds);
    NNT_PB_SET(&progress, steps, state->steps);
    NNT_PB_SET(&progress, total_steps, t->total_steps);
    NNT_PB_SET(&progress, epoch, epochs_in(t, state->steps));
    NNT_PB_SET(&progress, total_epochs, epochs_in(t, t->total_steps));
    NNT_PB_SET(&progress, step_ms, state->step_ms);
    NNT_PB_SET(&progress, peak_rss_bytes, state->peak_rss_bytes);
    progress.train = t->latest.samples ? &t->latest : NULL;
    return progress;
}

static int report(trainer *t, nnt_error *err)
{
    Nnt__Pb__Progress progress = measure_progress(t);
    Nnt__Pb__Merit merit = NNT__PB__MERIT__INIT;
    NNT_PB_SET(&merit, best_epoch, t->unsaved_best_epoch);
    NNT_PB_SET(&merit, keep_best, t->task->model->training.keep_best);
    NNT_PB_SET(&merit, stopped_early, t->state.stopped_early);
    Nnt__Pb__Epoch *epochs[UNREPORTED_EPOCHS];
    Nnt__Pb__Report message = NNT__PB__REPORT__INIT;
    message.progress = &progress;
    message.merit = &merit;
    message.epochs = epochs;
    nnt_ration_report(&t->ration, &message);
    for (size_t i = 0; i < t->n_unreported; i++)
        epochs[message.n_epochs++] = &t->unreported[i].message;
    t->n_unreported = 0;
    t->pace.reported = nnt_clock_seconds();
    return NNT_RUNNER_SEND(&t->task->link, REPORT, report, &message, err);
}

static int write_checkpoint(const trainer *t, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    Nnt__Pb__TrainingState state = t->state;
    if (t->profile)
        NNT_TRY(nnt_profile_describe(t->profile, &region, &state.profile, err));
    return nnt_task_save(t->task, NNT_WITH_OPTIMIZER_STATE, &state, err);
}

static int save(trainer *t, nnt_error *err)
{
    nnt_ration_add_checkpoint(&t->ration);
    NNT_TRY(report(t, err));
    t->history.doing = NNT_DOING_CHECKPOINT;
    NNT_TRY(write_checkpoint(t, err));
    t->history.saved = t->state;
    t->history.has_committed = true;
    t->saved_steps = t->state.steps;
    t->unsaved_best_epoch = 0;
    t->is_saved = true;
    t->pace.saved = nnt_clock_seconds();
    return 0;
}

/* A runner's first step also pays for its memory's first use, which would distort a short run. */
static void start_recording(trainer *t)
{
    if (t->profile)
        t->profile->recording = t->pace.steps > 0 || t->total_steps == 1;
}

static void stop_recording(trainer *t, double seconds)
{
    if (!t->profile || !t->profile->recording)
        return;
    t->profile->recording = false;
    t->profile->steps++;
    t->profile->seconds += seconds;
}

static int train_batch(trainer *t, nnt_error *err)
{
    Nnt__Pb__TrainingState *state = &t->state;
    t->history.doing = NNT_DOING_STEP;
    size_t batch;
    start_recording(t);
    double started = nnt_clock_seconds();
    NNT_TRY(
        nnt_task_train_batch(t->task, t->data, t->total_steps - state->steps, state, &batch, err));
    double seconds = nnt_clock_seconds() - started;
    stop_recording(t, seconds);

    nnt_pace_add_step(&t->pace, seconds, batch);
    NNT_PB_SET(state, epoch_seconds, state->epoch_seconds + seconds);
    t->latest = nnt_score_of_epoch(state);
    return 0;
}

static bool has_no_steps_left(const trainer *t)
{
    return t->state.steps == t->total_steps || t->state.limit_reached ||
           nnt_data_is_exhausted(t->data);
}

/* Also notes in `state` whether the run is finished. The test set scores whichever weights may
 * become current. */
static int score_epoch(trainer *t, Nnt__Pb__TrainingState *state, epoch_result *result,
                       nnt_error *err)
{
    const nnt_model *model = t->task->model;
    Nnt__Pb__Epoch *epoch = &result->message;
    *result = (epoch_result){.message = NNT__PB__EPOCH__INIT};
    double started = nnt_clock_seconds();
    result->train = nnt_score_of_epoch(state);
    epoch->train = &result->train;
    NNT_PB_SET(state, finished, has_no_steps_left(t));
    if (t->valid)
        NNT_TRY(nnt_task_evaluate(t->task, t->valid, &result->valid, err));
    if (result->valid.samples) {
        epoch->valid = &result->valid;
        NNT_TRY(nnt_check_loss(epoch->valid->loss, "validation loss", state->steps, err));
        result->best = nnt_validation_judge(t->task, epoch->valid, state);
        state->finished |= state->stopped_early;
    }
    if (t->test && (state->finished || (result->best && model->training.keep_best))) {
        NNT_TRY(nnt_task_evaluate(t->task, t->test, &result->test, err));
        epoch->test = result->test.samples ? &result->test : NULL;
    }
    NNT_PB_SET(epoch, epoch, state->epoch + 1);
    NNT_PB_SET(epoch, steps, state->steps);
    NNT_PB_SET(epoch, peak_rss_bytes, nnt_peak_rss_bytes());
    NNT_PB_SET(epoch, seconds, state->epoch_seconds + nnt_clock_seconds() - started);
    NNT_PB_SET(epoch, learning_rate, nnt_schedule_rate(&model->schedule, state->iteration - 1));
    return 0;
}

/* If a stop cuts validation short, the epoch stays open and ends when the run is resumed. */
static int end_epoch(trainer *t, nnt_error *err)
{
    epoch_result *result = &t->unreported[t->n_unreported];
    Nnt__Pb__TrainingState next = t->state;
    t->history.doing = NNT_DOING_VALIDATION;
    NNT_TRY(score_epoch(t, &next, result, err));
    if (t->task->link.stop_requested)
        return 0;
    t->n_unreported++;
    nnt_ration_add_epoch(&t->ration);
    if (result->best)
        t->unsaved_best_epoch = result->message.epoch;

    NNT_PB_SET(&next, epoch, next.epoch + (next.position == nnt_data_samples(t->data)));
    NNT_PB_SET(&next, position, 0);
    NNT_PB_SET(&next, loss_sum, 0);
    NNT_PB_SET(&next, correct, 0);
    NNT_PB_SET(&next, epoch_seconds, 0);
    t->state = next;
    return 0;
}

static bool is_epoch_over(const trainer *t)
{
    return t->state.position == nnt_data_samples(t->data) || has_no_steps_left(t);
}

static bool is_save_due(const trainer *t)
{
    uint64_t every = t->task->job->checkpoint_every;
    if (t->task->link.save_requested || t->unsaved_best_epoch)
        return true;
    return every ? t->state.steps - t->saved_steps >= every : nnt_pace_save_due(&t->pace);
}

/* Room for the last checkpoint is always kept. */
static void check_ration(trainer *t)
{
    const nnt_ration *ration = &t->ration;
    uint64_t next_bytes = ration->step_bytes + ration->checkpoint_bytes * (is_save_due(t) ? 2 : 1);
    if (!nnt_ration_run_allows(ration, next_bytes))
        NNT_PB_SET(&t->state, limit_reached, NNT__PB__LIMIT__WRITE_LIMIT);
    else if (nnt_ration_is_time_up(ration))
        NNT_PB_SET(&t->state, limit_reached, NNT__PB__LIMIT__TIME_LIMIT);
    else if (!nnt_ration_day_allows(ration, next_bytes))
        t->wanted_bytes = nnt_ration_least_bytes(ration);
}

static bool must_stop(const trainer *t)
{
    return t->state.finished || t->task->link.stop_requested || t->wanted_bytes;
}

static int take_step(trainer *t, nnt_error *err)
{
    uint64_t written_bytes = nnt_ration_written_bytes(&t->ration);
    t->is_saved = false;
    if (!is_epoch_over(t))
        NNT_TRY(train_batch(t, err));
    if (is_epoch_over(t) && t->state.position > 0)
        NNT_TRY(end_epoch(t, err));
    else if (is_epoch_over(t))
        NNT_PB_SET(&t->state, finished, true); /* It was cut short between two epochs. */
    nnt_ration_add_step(&t->ration, written_bytes);
    return nnt_runner_poll(&t->task->link, err);
}

static int advance(trainer *t, nnt_error *err)
{
    NNT_TRY(take_step(t, err));
    if (!must_stop(t))
        check_ration(t);
    if (must_stop(t) || has_no_steps_left(t))
        return 0;
    if (is_save_due(t))
        return save(t, err);
    if (t->n_unreported == UNREPORTED_EPOCHS || nnt_pace_report_due(&t->pace))
        return report(t, err);
    return 0;
}

static int open_data(trainer *t, nnt_error *err)
{
    nnt_task *task = t->task;
    const Nnt__Pb__Job *job = task->job;
    NNT_TRY(nnt_data_new(task, job->data, NNT_STREAM_TRAIN, &t->data, err));
    NNT_TRY(nnt_data_new(task, job->valid, NNT_STREAM_VALID, &t->valid, err));
    NNT_AUTO(nnt_data) guard = NULL; /* Only to check it. */
    NNT_TRY(nnt_data_new(task, job->guard, NNT_STREAM_GUARD, &guard, err));
    return nnt_data_new(task, job->test, NNT_STREAM_TEST, &t->test, err);
}

/* A run that continues an earlier one takes over its counters, but starts an epoch afresh. */
static int load(trainer *t, nnt_error *err)
{
    nnt_task *task = t->task;
    Nnt__Pb__TrainingState *state = &t->state;
    *state = (Nnt__Pb__TrainingState)NNT__PB__TRAINING_STATE__INIT;
    if (task->job->resume && t->profile)
        NNT_TRY(nnt_profile_resume(t->profile, task->job->checkpoint, err));
    if (task->job->resume)
        return nnt_task_load(task, NNT_WITH_OPTIMIZER_STATE, state, err);
    if (!task->model->training.continue_train)
        return nnt_task_load(task, NNT_WEIGHTS_ONLY, NULL, err);

    Nnt__Pb__TrainingState earlier;
    NNT_TRY(nnt_task_load(task, NNT_WITH_OPTIMIZER_STATE, &earlier, err));
    NNT_PB_SET(state, iteration, earlier.iteration);
    NNT_PB_SET(state, epoch, earlier.epoch);
    NNT_PB_SET(state, first_epoch, earlier.epoch);
    if (earlier.has_loss_scale && task->model->training.scales_loss) {
        NNT_PB_SET(state, loss_scale, earlier.loss_scale);
        NNT_PB_SET(state, good_steps, earlier.good_steps);
    }
    return 0;
}

static int count_steps(trainer *t, nnt_error *err)
{
    const nnt_model *model = t->task->model;
    uint64_t done = t->state.first_epoch;
    t->steps_per_epoch = (nnt_data_samples(t->data) - 1) / model->batch_size + 1;
    t->total_steps = t->task->job->steps;
    if (t->total_steps)
        return 0;
    if (done >= model->epochs)
        return nnt_fail(err, -EALREADY,
                        "nothing is left to train: continue_train goes on after epoch %" PRIu64
                        ", and epochs is %zu; raise epochs, or set continue_train=false",
                        done, model->epochs);
    if (__builtin_mul_overflow(t->steps_per_epoch, model->epochs - done, &t->total_steps))
        return nnt_fail(err, -ERANGE, "the run would have too many steps to count");
    return 0;
}

static int open_caches(trainer *t, nnt_error *err)
{
    nnt_task *task = t->task;
    if (t->total_steps <= t->steps_per_epoch)
        return 0;
    NNT_TRY(nnt_prefix_cache_new(task, NNT_MODE_TRAIN, t->data, &task->train_cache, err));
    return nnt_prefix_cache_new(task, NNT_MODE_EVAL, t->valid, &task->valid_cache, err);
}

/* Everything that can be refused is refused here or on loading, before the first step. */
static int check(trainer *t, nnt_error *err)
{
    nnt_task *task = t->task;
    NNT_TRY(nnt_validation_check(task, err));
    NNT_TRY(open_data(t, err));
    NNT_TRY(nnt_task_compile(task, NNT_MODE_TRAIN, t->data, err));
    NNT_TRY(nnt_task_compile(task, NNT_MODE_EVAL, t->valid, err));
    NNT_TRY(nnt_task_compile(task, NNT_MODE_EVAL, t->test, err));

    nnt_ration_start(&t->ration, task);
    uint64_t least_bytes = nnt_ration_least_bytes(&t->ration);
    if (task->job->resume || nnt_ration_run_allows(&t->ration, least_bytes))
        return 0;
    return nnt_fail(err, -ENOSPC,
                    "the write limit is too small for one step and a checkpoint; the least that "
                    "would do is %" PRIu64 "M",
                    nnt_whole_mebibytes(least_bytes));
}

/* Loading may write to swap, so a run that is over, or that has to wait, finds that out first. */
static int check_for_work(trainer *t, nnt_error *err)
{
    uint64_t least_bytes = nnt_ration_least_bytes(&t->ration);
    if (t->task->job->resume)
        NNT_TRY(nnt_task_load_state(t->task, &t->state, err));
    if (t->state.finished)
        return 0;
    if (!nnt_ration_run_allows(&t->ration, least_bytes)) {
        NNT_PB_SET(&t->state, limit_reached, NNT__PB__LIMIT__WRITE_LIMIT);
        NNT_PB_SET(&t->state, finished, true);
    } else if (!nnt_ration_day_allows(&t->ration, least_bytes)) {
        t->wanted_bytes = least_bytes;
    }
    return 0;
}

static int say_ready(trainer *t, nnt_error *err)
{
    nnt_task *task = t->task;
    t->saved_steps = t->state.steps;
    t->is_saved = task->job->resume;
    t->history = (nnt_history){t->data, t->valid, &t->ration, t->total_steps, .saved = t->state};
    NNT_PB_SET(&t->state, budget_bytes, task->job->budget_bytes);
    NNT_PB_SET(&t->state, part_size, (uint32_t)task->fit->part);

    nnt_log(NNT_LOG_INFO, "training from step %" PRIu64 " with %s kernels and OpenBLAS for %s",
            t->state.steps, nnt_session_machine(task->session)->kernels->name,
            nnt_blas_core_name());
    nnt_pace_start(&t->pace, nnt_task_changing_bytes(task));
    NNT_TRY(report(t, err));
    return nnt_runner_send_ready(&task->link, err);
}

static int train_until_stopped(trainer *t, nnt_error *err)
{
    while (!must_stop(t))
        NNT_TRY(advance(t, err));
    return t->is_saved && !t->task->link.save_requested ? 0 : save(t, err);
}

static int train(trainer *t, nnt_error *err)
{
    NNT_TRY(load(t, err));
    NNT_TRY(count_steps(t, err));
    NNT_TRY(open_caches(t, err));
    if (t->task->job->rehearsal)
        return 0;
    NNT_TRY(say_ready(t, err));
    int rc = train_until_stopped(t, err);
    if (rc == -ERANGE)
        nnt_blame(t->task, &t->history, &t->state, err);
    if (rc < 0) {
        /* The epochs that led up to a failure are what explains it. */
        report(t, NULL);
        return rc;
    }
    return nnt_runner_await_commit(&t->task->link, err);
}

int nnt_task_train(nnt_task *task, nnt_error *err)
{
    NNT_AUTO(trainer) t = nnt_calloc(1, sizeof *t);
    if (!t)
        return nnt_fail_memory(err);
    t->task = task;
    t->profile = nnt_session_machine(task->session)->profile;
    NNT_TRY(check(t, err));
    NNT_TRY(check_for_work(t, err));
    if (!t->state.finished && !t->wanted_bytes)
        NNT_TRY(train(t, err));

    Nnt__Pb__Done done = NNT__PB__DONE__INIT;
    NNT_PB_SET(&done, stopped, !t->state.finished && !task->job->rehearsal);
    NNT_PB_SET(&done, limit_reached, t->state.limit_reached);
    NNT_PB_SET(&done, wanted_bytes, t->wanted_bytes);
    return NNT_RUNNER_SEND(&task->link, DONE, done, &done, err);
}
