/* Turns a Train message into the record of a run, on the store thread. Neither stores it. */
#pragma once

#include "daemon/call.h"
#include "storage/runs.h"

/* The share of its data on which a background run validates, unless it is told otherwise. */
#define NNT_DEFAULT_HOLDOUT 0.2

/* The checks that need no store. Both functions below make them. */
int nnt_run_check_request(const Nnt__Pb__Train *request, nnt_error *err);

/* For a client, whose temporary datasets it may name. The record is in the call's region. */
int nnt_run_describe_for_call(nnt_call *call, nnt_store *store, const Nnt__Pb__Train *request,
                              nnt_stored_run *out, nnt_error *err);

/* For a run that no client asks for. The record borrows from the request and the region. */
int nnt_run_describe(const nnt_config *config, nnt_store *store, uid_t user,
                     const Nnt__Pb__Train *request, nnt_region *region, nnt_stored_run *out,
                     nnt_error *err);
