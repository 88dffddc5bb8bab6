/* What a run concludes from its validation scores: which epoch is best, and when to give up. */
#pragma once

#include "daemon/runner/task.h"

/* Refuses keys that need validation data, if the job has none. */
int nnt_validation_check(const nnt_task *task, nnt_error *err);

/* Whether the gate compares accuracy. Every model reports one, but a regression's means nothing. */
bool nnt_validation_gates_by_accuracy(const nnt_model *model);

/* Notes the score of the epoch under way in `state`, which may then be `stopped_early`. Returns
 * whether that epoch is the new best of a run that tracks its best. */
bool nnt_validation_judge(const nnt_task *task, const Nnt__Pb__Score *score,
                          Nnt__Pb__TrainingState *state);
