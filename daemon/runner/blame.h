/* Says why a run diverged. Healthy steps are never examined: the step at fault is run again. */
#pragma once

#include "daemon/runner/data.h"
#include "daemon/runner/ration.h"

/* What it takes to repeat a run from its last checkpoint. */
typedef struct {
    nnt_data *data;
    const nnt_data *valid;
    const nnt_ration *ration;
    uint64_t total_steps;
    Nnt__Pb__TrainingState saved; /* At the last checkpoint, or else at the job's start. */
    bool has_committed;
    enum {
        NNT_DOING_STEP,
        NNT_DOING_VALIDATION,
        NNT_DOING_CHECKPOINT,
    } doing;
} nnt_history;

/* If `failure` says that training diverged, adds the cause to it, as far as that can be found
 * within the job's memory and its ration. `now` is the state after the last whole step. The
 * variables are of no use afterwards. */
void nnt_blame(nnt_task *task, const nnt_history *history, const Nnt__Pb__TrainingState *now,
               nnt_error *failure);
