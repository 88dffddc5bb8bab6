/* Sums down the columns of [rows, channels], which every channel statistic is made of. */
#pragma once

#include "engine/kernels/kernels.h"
#include "engine/kernels/simd/vec.h"

/* With d = x - centre: */
typedef enum {
    SUM_VALUES,         /* x, with no product */
    SUM_DEVIATIONS,     /* d, and d d */
    SUM_GRADIENTS,      /* dy, and dy d */
    SUM_RELU_GRADIENTS, /* The same, where the output of `norm` is positive. */
} column_terms;

typedef struct {
    column_terms terms;
    size_t rows, channels;
    const float *x, *centre, *dy;
    const nnt_batch_norm *norm;
} column_query;

typedef struct {
    double plain, product;
} column_sum;

size_t NNT_ISA_SYMBOL(nnt_column_sums_scratch)(size_t rows, size_t channels, size_t threads);

/* Returns one sum for each channel, in the workers' scratch. */
const column_sum *NNT_ISA_SYMBOL(nnt_column_sums)(const nnt_workers *workers,
                                                  const column_query *query);
