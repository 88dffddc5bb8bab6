/* Finds the data that a request names. */
#pragma once

#include "daemon/call.h"
#include "storage/runs.h"

/* Fixes the samples of a source, on the store thread. `role` is for messages, such as "valid". A
 * NULL source leaves `out` absent. */
int nnt_call_resolve_source(nnt_call *call, nnt_store *store, const char *role,
                            const Nnt__Pb__DataSource *source, nnt_stored_source *out,
                            nnt_error *err);
