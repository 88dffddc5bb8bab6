/* The training loop: steps, the ends of epochs, and checkpoints when they are due. */
#include "base/clock.h"
#include "daemon/runner/batch.h"
#include "daemon/runner/checkpoint.h"
#include "daemon/runner/evaluate.h"
#include "daemon/runner/profile.h"
#include "daemon/runner/train.h"
#include "daemon/runner/validation.h"

static int write_checkpoint(const nnt_training_job *t, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    Nnt__Pb__TrainingState state = t->state;
    if (t->profile)
        NNT_TRY(nnt_profile_describe(t->profile, &region, &state.profile, err));
    return nnt_task_save(t->task, NNT_WITH_OPTIMIZER_STATE, &state, err);
}

static int save(nnt_training_job *t, nnt_error *err)
{
    nnt_ration_add_checkpoint(&t->ration);
    NNT_TRY(nnt_train_report(t, err));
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
static void start_recording(nnt_training_job *t)
{
    if (t->profile)
        t->profile->recording = t->pace.steps > 0 || t->total_steps == 1;
}

static void stop_recording(nnt_training_job *t, double seconds)
{
    if (!t->profile || !t->profile->recording)
        return;
    t->profile->recording = false;
    t->profile->steps++;
    t->profile->seconds += seconds;
}

static int train_batch(nnt_training_job *t, nnt_error *err)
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

static bool has_no_steps_left(const nnt_training_job *t)
{
    return t->state.steps == t->total_steps || t->state.limit_reached ||
           nnt_data_is_exhausted(t->data);
}

/* Also notes in `state` whether the run is finished. The test set scores whichever weights may
 * become current. */
static int score_epoch(nnt_training_job *t, Nnt__Pb__TrainingState *state, nnt_epoch_result *result,
                       nnt_error *err)
{
    const nnt_model *model = t->task->model;
    Nnt__Pb__Epoch *epoch = &result->message;
    *result = (nnt_epoch_result){.message = NNT__PB__EPOCH__INIT};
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
static int end_epoch(nnt_training_job *t, nnt_error *err)
{
    nnt_epoch_result *result = &t->unreported[t->n_unreported];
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

static bool is_epoch_over(const nnt_training_job *t)
{
    return t->state.position == nnt_data_samples(t->data) || has_no_steps_left(t);
}

static bool is_save_due(const nnt_training_job *t)
{
    uint64_t every = t->task->job->checkpoint_every;
    if (t->task->link.save_requested || t->unsaved_best_epoch)
        return true;
    return every ? t->state.steps - t->saved_steps >= every : nnt_pace_save_due(&t->pace);
}

/* Room for the last checkpoint is always kept. */
static void check_ration(nnt_training_job *t)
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

static bool must_stop(const nnt_training_job *t)
{
    return t->state.finished || t->task->link.stop_requested || t->wanted_bytes;
}

static int take_step(nnt_training_job *t, nnt_error *err)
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

static int advance(nnt_training_job *t, nnt_error *err)
{
    NNT_TRY(take_step(t, err));
    if (!must_stop(t))
        check_ration(t);
    if (must_stop(t) || has_no_steps_left(t))
        return 0;
    if (is_save_due(t))
        return save(t, err);
    if (t->n_unreported == NNT_UNREPORTED_EPOCHS || nnt_pace_report_due(&t->pace))
        return nnt_train_report(t, err);
    return 0;
}

int nnt_train_until_stopped(nnt_training_job *t, nnt_error *err)
{
    while (!must_stop(t))
        NNT_TRY(advance(t, err));
    return t->is_saved && !t->task->link.save_requested ? 0 : save(t, err);
}
