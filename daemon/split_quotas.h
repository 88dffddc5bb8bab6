/* How many samples of each class a validation split takes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* The share of `samples`, rounded, but leaving one on each side. There must be two or more. */
uint64_t nnt_split_size(double share, uint64_t samples);

/* Gives each class its share rounded down, and the rest of the total first to the classes that
 * have none yet and then to those that lost most by rounding. Each class keeps a sample for
 * training, even if the total then falls short. */
int nnt_split_quotas(double share, const uint64_t *samples, size_t classes, uint64_t *quotas,
                     nnt_error *err);
