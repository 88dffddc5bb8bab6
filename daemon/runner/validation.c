/* Judges epochs by their validation scores. */
#include "daemon/runner/validation.h"

#include <string.h>

int nnt_validation_check(const nnt_task *task, nnt_error *err)
{
    const nnt_training *training = &task->model->training;
    if (task->job->valid || (!training->keep_best && !training->patience))
        return 0;
    return nnt_fail(err, -EINVAL, "%s needs validation data, and this run has none",
                    training->keep_best ? "keep_best" : "early_stopping_patience");
}

bool nnt_validation_gates_by_accuracy(const nnt_model *model)
{
    for (size_t i = 0; i < model->n_layers; i++) {
        if (strcmp(model->layers[i]->type, "mse") == 0)
            return false;
    }
    return model->loss != NNT_LOSS_MSE && model->training.best_by == NNT_BEST_BY_ACCURACY;
}

static bool beats_best(bool by_accuracy, const Nnt__Pb__Score *score,
                       const Nnt__Pb__TrainingState *state)
{
    if (!state->has_best_loss)
        return true;
    if (by_accuracy && score->accuracy != state->best_accuracy)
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

bool nnt_validation_judge(const nnt_task *task, const Nnt__Pb__Score *score,
                          Nnt__Pb__TrainingState *state)
{
    const nnt_training *training = &task->model->training;
    bool by_accuracy = task->job->background ? nnt_validation_gates_by_accuracy(task->model)
                                             : training->best_by == NNT_BEST_BY_ACCURACY;
    if (training->patience)
        spend_patience(training, score->loss, state);
    if (!training->tracks_best || !beats_best(by_accuracy, score, state))
        return false;
    NNT_PB_SET(state, best_loss, score->loss);
    NNT_PB_SET(state, best_accuracy, score->accuracy);
    return true;
}
