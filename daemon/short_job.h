/* A job that does one call's work: it waits its turn, and ends if the client goes. What its runner
 * outputs is sent on to the client. */
#pragma once

#include "daemon/call.h"
#include "daemon/job.h"

typedef struct {
    Nnt__Pb__Job__Kind kind;
    const char *verb; /* For the log, such as "exporting". */

    /* As in nnt_job_ops. `conclude` fills in the call's last reply, and may be NULL. */
    int (*prepare)(nnt_call *call, nnt_store *store, nnt_job_spec *spec, nnt_error *err);
    int (*conclude)(nnt_call *call, nnt_store *store, const Nnt__Pb__Done *done,
                    const nnt_job_checkpoint *held, nnt_error *err);
} nnt_short_job_def;

/* Takes over the call, with its context. `model` is its name as the request gave it. */
void nnt_short_job_start(nnt_call *call, const nnt_short_job_def *def, const char *model,
                         uint64_t budget_bytes);
