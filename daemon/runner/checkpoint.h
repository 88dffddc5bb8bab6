/* Streams a session's variables from and to the daemon's store, a chunk at a time. */
#pragma once

#include "daemon/runner/task.h"

typedef enum {
    NNT_WEIGHTS_ONLY,
    NNT_WITH_OPTIMIZER_STATE,
} nnt_checkpoint_parts;

/* Loads the job's checkpoint, whose weights must be exactly the model's. Optimizer state that it
 * lacks stays zero. `state` may be NULL. */
int nnt_task_load(nnt_task *task, nnt_checkpoint_parts parts, Nnt__Pb__TrainingState *state,
                  nnt_error *err);

/* Reads its counters alone. */
int nnt_task_load_state(const nnt_task *task, Nnt__Pb__TrainingState *state, nnt_error *err);

/* Sends a checkpoint, once the one before is durable, and does not wait for this one. Values that
 * are not finite are refused, so a run that diverged in its last step cannot be served. */
int nnt_task_save(nnt_task *task, nnt_checkpoint_parts parts, const Nnt__Pb__TrainingState *state,
                  nnt_error *err);

/* How many bytes each checkpoint of a training run has to write. */
uint64_t nnt_task_changing_bytes(const nnt_task *task);

/* Reads one variable of the checkpoint that the job last committed, or else started from. */
int nnt_task_load_variable(nnt_task *task, const nnt_variable *variable, nnt_error *err);
