/* Judges epochs by their validation scores. */
#include "daemon/runner/validation.h"

int nnt_validation_check(const nnt_task *task, nnt_error *err)
{
    const nnt_training *training = &task->model->training;
    if (task->job->valid || (!training->keep_best && !training->patience))
        return 0;
    return nnt_fail(err, -EINVAL, "%s needs validation data, and this run has none",
                    training->keep_best ? "keep_best" : "early_stopping_patience");
}

static bool beats_best(nnt_best_by by, const Nnt__Pb__Score *score,
                       const Nnt__Pb__TrainingState *state)
{
    if (!state->has_best_loss)
        return true;
    if (by == NNT_BEST_BY_ACCURACY && score->accuracy != state->best_accuracy)
        return score->accuracy > state->best_accuracy;
    return score->loss < state->best_loss;
}

static void spend_patience(const nnt_training *training, double loss, Nnt__Pb__TrainingState *state)
{
    bool improved = !state->has_loss_to_beat || loss < state->loss_to_beat - training->min_delta;
    if (improved)
        NNT_PB_SET(state, loss_to_beat, loss);
    NNT_PB_SET(state, stale_epochs, improved ? 0 : state->stale_epochs + 1);
    NNT_PB_SET(state, stopped_early, !state->finished && state->stale_epochs >= training->patience);
}

bool nnt_validation_judge(const nnt_training *training, const Nnt__Pb__Score *score,
                          Nnt__Pb__TrainingState *state)
{
    if (training->patience)
        spend_patience(training, score->loss, state);
    if (!training->tracks_best || !beats_best(training->best_by, score, state))
        return false;
    NNT_PB_SET(state, best_loss, score->loss);
    NNT_PB_SET(state, best_accuracy, score->accuracy);
    return true;
}
