/* The job that shows one batch op by op. */
#pragma once

#include "daemon/runner/task.h"

/* What the job's one program does. */
nnt_mode nnt_trace_mode(const Nnt__Pb__Job *job, const nnt_model *model);

int nnt_task_trace(nnt_task *task, nnt_error *err);
