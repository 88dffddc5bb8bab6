/* Looks at the values of a tensor in memory, whatever its type and layout. */
#pragma once

#include "engine/graph/type.h"

typedef struct {
    /* These five are of the finite values, and NaN if there are none. */
    double min, max, mean, rms;
    double deviation; /* Of the population. */
    uint64_t nans;
    uint64_t infinities;
} nnt_statistics;

nnt_statistics nnt_contents_measure(const nnt_type *type, const void *memory);

/* The element that is at `index` in row-major order. */
double nnt_contents_at(const nnt_type *type, const void *memory, size_t index);

/* Copies elements in row-major order, as they are. */
void nnt_contents_copy(const nnt_type *type, const void *memory, size_t first, size_t count,
                       void *out);

/* From the least to the most alarming. Masks hold the second on purpose. */
typedef enum {
    NNT_FINITE,
    NNT_MINUS_INFINITY,
    NNT_INFINITY,
    NNT_NAN,
} nnt_flaw;

nnt_flaw nnt_worst_flaw(const float *values, size_t count);
