/* Shows a dataset's or a model's preprocessing in the public API's terms. */
#pragma once

#include <nnt/preprocessing.h>
#include <stdbool.h>

#include "base/region.h"
#include "proto/preprocessing.pb-c.h"

/* `from` may be NULL, and `out` borrows its class names. Returns false if memory ran out. */
bool nnt_preprocessing_fill(nnt_region *region, const Nnt__Pb__Preprocessing *from,
                            nnt_preprocessing_info *out);
