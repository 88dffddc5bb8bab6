/* Tells the caller how far a pass over files has come that sends nothing, and what it doubts. */
#pragma once

#include <nnt/nnt.h>

#include "base/error.h"

/* Zeroed, it tells nobody. */
typedef struct {
    nnt_reading_callback callback;
    void *context;
    nnt_warning_callback warn;
    void *warn_context;
} nnt_progress;

/* Counts in any unit, and ends with `done` equal to `total`. It may fail with -ECANCELED. */
static inline int nnt_progress_report(const nnt_progress *progress, const char *source,
                                      uint64_t done, uint64_t total, nnt_error *err)
{
    if (progress->callback && progress->callback(progress->context, source, done, total))
        return nnt_fail(err, -ECANCELED, "the reading of %s was cancelled", source);
    return 0;
}
