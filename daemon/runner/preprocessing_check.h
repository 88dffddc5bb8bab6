/* The rules for a Preprocessing message, for the daemon and its runners alike. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "proto/preprocessing.pb-c.h"

enum {
    NNT_PREPROCESSING_MAX_CLASSES = 65536,
    NNT_PREPROCESSING_MAX_BYTES = 4 << 20,
};

/* Checks one that came from outside. */
int nnt_preprocessing_check(const Nnt__Pb__Preprocessing *preprocessing, nnt_error *err);

/* Checks that the figures repeat evenly over a sample of so many values. Accepts NULL. */
int nnt_standardisation_check_fit(const Nnt__Pb__Standardisation *figures, uint64_t values,
                                  nnt_error *err);

/* Checks that samples read as `found` have the values of those read as `expected`, in the same
 * order. Either may be NULL, and then passes. `whose` names the second: "the training data". */
int nnt_table_reading_check_same(const Nnt__Pb__TableReading *found,
                                 const Nnt__Pb__TableReading *expected, const char *whose,
                                 nnt_error *err);
