/* The job that trains as its client says: what its calls share. */
#pragma once

#include "daemon/runner/step_tensors.h"
#include "daemon/runner/task.h"

typedef struct {
    nnt_task *task;
    nnt_stepper *stepper;
    Nnt__Pb__TrainingState state;
    bool wrote_frozen; /* Since the last commit. */

    /* The call under way. */
    const Nnt__Pb__TrainerCall *call;
    int shared_fd;
    nnt_region region;
    Nnt__Pb__TrainerResult result;
} nnt_step_job;

/* Each answers one kind of call. A failure refuses that call, and the job goes on. */
typedef int nnt_step_call_fn(nnt_step_job *job, nnt_error *err);

/* step_passes.c */
nnt_step_call_fn nnt_step_forward, nnt_step_backward, nnt_step_update, nnt_step_reset;

/* step_variables.c */
nnt_step_call_fn nnt_step_give_gradient, nnt_step_give_variable, nnt_step_take_variable;
nnt_step_call_fn nnt_step_check_variables;

/* As nnt_step_place_results(), for the call under way. If `result.room_bytes` is then set, the call
 * must change nothing. */
int nnt_step_place(nnt_step_job *job, const nnt_shape *shapes, size_t count, nnt_error *err);
