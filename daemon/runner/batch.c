/* Runs one training step from a TrainingState. */
#include "daemon/runner/batch.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/runner/evaluate.h"
#include "daemon/runner/prefix_cache.h"
#include "engine/graph/random.h"
#include "engine/runtime/loss_scaler.h"

static int fail_diverged(const char *which, uint64_t step, nnt_error *err)
{
    return nnt_fail(err, -ERANGE,
                    "training diverged: the %s is NaN or infinite at step %" PRIu64
                    "; try a lower learning rate",
                    which, step);
}

int nnt_check_loss(double loss, const char *which, uint64_t step, nnt_error *err)
{
    return isfinite(loss) ? 0 : fail_diverged(which, step, err);
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* An update is cut short by the end of the epoch or of the run. */
static nnt_update_part find_part(const nnt_model *model, uint64_t position, size_t batch,
                                 uint64_t epoch_samples, uint64_t steps_left)
{
    uint64_t per_update = model->training.batches_per_update;
    uint64_t index = position / model->batch_size % per_update;
    uint64_t batches_left = smaller(per_update - index, steps_left);
    uint64_t first = position - index * model->batch_size;
    uint64_t end = smaller(position + batches_left * model->batch_size, epoch_samples);
    return (nnt_update_part){index, (double)batch / (double)(end - first), position + batch < end};
}

/* A bad loss leaves the weights as they were, so that the step can be run again to find its cause.
 */
static int run_unless_loss_is_bad(nnt_task *task, const nnt_data *data, size_t batch,
                                  nnt_step *step, nnt_error *err)
{
    nnt_watch *watch = nnt_session_watch(task->session);
    watch->ends_at_bad_loss = true;
    int rc = nnt_task_run_batch(task, NNT_MODE_TRAIN, data, batch, step, err);
    watch->ends_at_bad_loss = false;
    return rc;
}

static int run_until_finite(nnt_task *task, const nnt_data *data, size_t batch, nnt_step *step,
                            nnt_loss_scaler *scaler, uint64_t number, nnt_error *err)
{
    for (;;) {
        step->loss_scale = scaler->scale;
        NNT_TRY(run_unless_loss_is_bad(task, data, batch, step, err));
        NNT_TRY(nnt_check_loss(step->loss, "loss", number, err));
        if (step->flow != NNT_FLOW_OVERFLOWED)
            return 0;
        if (!nnt_loss_scaler_back_off(scaler))
            return fail_diverged("gradient", number, err);
    }
}

static void add_to_epoch(const nnt_model *model, const nnt_step *step, size_t batch,
                         Nnt__Pb__TrainingState *state)
{
    uint64_t judged = batch;
    if (nnt_scores_labels(model)) {
        judged = step->labels;
        NNT_PB_SET(state, labels, (state->position ? state->labels : 0) + judged);
    }
    NNT_PB_SET(state, position, state->position + batch);
    NNT_PB_SET(state, loss_sum, state->loss_sum + step->loss * (double)judged);
    NNT_PB_SET(state, correct, state->correct + step->correct);
}

int nnt_task_train_batch(nnt_task *task, nnt_data *data, uint64_t steps_left,
                         Nnt__Pb__TrainingState *state, size_t *samples, nnt_error *err)
{
    const nnt_model *model = task->model;
    uint64_t seed = task->job->seed;
    nnt_data_shuffle(data, nnt_random_mix(nnt_random_mix_name(seed, "order"), state->epoch));
    size_t batch = nnt_task_batch_at(task, data, state->position);
    nnt_update_part part =
        find_part(model, state->position, batch, nnt_data_samples(data), steps_left);
    nnt_loss_scaler scaler = {
        state->has_loss_scale ? state->loss_scale : model->training.loss_scale, state->good_steps};
    nnt_step step = {
        .position = state->position,
        /* The batches of one update share an iteration, but must not share dropout masks. */
        .seed = part.index ? nnt_random_mix(seed, part.index) : seed,
        .iteration = state->iteration,
        .learning_rate = nnt_schedule_rate(&model->schedule, state->iteration),
        .part = part,
    };
    NNT_TRY(run_until_finite(task, data, batch, &step, &scaler, state->steps + 1, err));

    if (model->training.scales_loss) {
        nnt_loss_scaler_succeed(&scaler);
        NNT_PB_SET(state, loss_scale, scaler.scale);
        NNT_PB_SET(state, good_steps, scaler.good_steps);
    }
    NNT_PB_SET(state, iteration, state->iteration + !part.more_follow);
    NNT_PB_SET(state, steps, state->steps + 1);
    add_to_epoch(model, &step, batch, state);
    *samples = batch;
    return 0;
}
