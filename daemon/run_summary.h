/* What a list says of each run, so that runs can be compared. */
#pragma once

#include "daemon/convert.h"

/* Sets the message's summary, which lives in `region`. Use it on the store thread. */
int nnt_run_summarize(nnt_store *store, const nnt_stored_run *run, nnt_region *region,
                      Nnt__Pb__Run *message, nnt_error *err);
