/* The results that describe runs. */
#pragma once

#include "client/lib/result.h"

extern const nnt_result_type nnt_run_result; /* Without epochs. */
extern const nnt_result_type nnt_verdict_result;

/* Takes the reply, and brings `context`, a result that is an nnt_run_info, up to date with it. */
int nnt_run_merge_reply(void *context, Nnt__Pb__Reply **reply, nnt_error *err);
