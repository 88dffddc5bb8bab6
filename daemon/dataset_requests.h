/* What requests on datasets share. Use it on the store thread. */
#pragma once

#include "daemon/call.h"
#include "storage/datasets.h"
#include "storage/runs.h"

/* Fixes the samples of a source. `role` is for messages, such as "valid". A
 * NULL source leaves `out` absent. */
int nnt_call_resolve_source(nnt_call *call, nnt_store *store, const char *role,
                            const Nnt__Pb__DataSource *source, nnt_stored_source *out,
                            nnt_error *err);

/* It points into `caps`, which may be NULL. */
nnt_caps_change nnt_caps_change_from_pb(const Nnt__Pb__DatasetCaps *caps);

/* Replies with a dataset that the call has changed. */
int nnt_call_reply_changed_dataset(nnt_call *call, const nnt_stored_dataset *dataset,
                                   nnt_error *err);
