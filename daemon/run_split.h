/* Splits a new run's data into a part to train on and a part to validate on. */
#pragma once

#include "daemon/call.h"
#include "storage/runs.h"

/* `call->context` is the run that the call's Train request describes, with all its data as `data`.
 * This changes that and `valid`, and then goes on with `next`, unless it has failed the call. */
void nnt_run_split(nnt_call *call, nnt_call_fn *next);
