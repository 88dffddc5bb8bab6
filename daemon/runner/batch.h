/* Training on one batch: its place in an update, and the dynamic loss scale. */
#pragma once

#include "daemon/runner/data.h"

/* Trains on the `*samples` samples at the state's position in its epoch's order, and advances the
 * state past them. The run has `steps_left`, this one included; its last step always makes an
 * update. */
int nnt_task_train_batch(nnt_task *task, nnt_data *data, uint64_t steps_left,
                         Nnt__Pb__TrainingState *state, size_t *samples, nnt_error *err);

/* Fails, saying that training diverged, unless `loss` is finite. */
int nnt_check_loss(double loss, const char *which, uint64_t step, nnt_error *err);
