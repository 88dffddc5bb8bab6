/* Standardises a model's first input by figures that came with its weights or its data. */
#pragma once

#include "engine/graph/graph.h"

/* The value at row-major index n of a sample uses figure n / stride % count. The arrays are
 * borrowed, and a count of 0 leaves the input as it is. */
typedef struct {
    const double *mean;
    const double *deviation;
    size_t count;
    size_t stride;
} nnt_standardisation;

/* (x - mean) / deviation, for a row-major batch. It is made of ordinary ops, so gradients, traces
 * and exports need to know nothing of it. */
nnt_tensor *nnt_emit_standardised(nnt_graph *graph, const nnt_standardisation *figures,
                                  nnt_tensor *x);
