/* Gives arrays the mean and deviation that the options ask for. */
#pragma once

#include "client/lib/data/source.h"

/* Replaces `*source`, which was opened with `name` and `options`, by one with a standardisation. To
 * measure that, it reads the files once through. */
int nnt_source_standardise(nnt_source **source, const char *name, const nnt_source_options *options,
                           nnt_error *err);
