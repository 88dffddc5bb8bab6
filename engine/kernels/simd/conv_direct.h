/* A convolution over strided views of its operands. The forward pass is one, each phase of the
 * input gradient is one, and a matrix product is one with a single tap. */
#pragma once

#include "engine/kernels/kernels.h"
#include "engine/kernels/simd/conv_axis.h"
#include "engine/kernels/simd/vec.h"

/* Steps are in floats. The columns of y are adjacent, as are the filter's channels or columns.
 * So are the channels of x, or else it is one row of adjacent pixels, read with stride 1. */
typedef struct {
    size_t batch, channels, columns;
    nnt_conv_axis vertical, horizontal;
    size_t x_image_step, x_channel_step;
    size_t y_image_step;
    size_t filter_channel_step, filter_column_step;

    const float *x, *filter;
    const float *bias; /* NULL, or one for each column. */
    float *y;
    bool accumulate, relu;
} nnt_direct_conv;

/* Enough for any convolution of this many columns, and at most `depth` taps times channels. */
size_t NNT_ISA_SYMBOL(nnt_direct_conv_scratch)(size_t depth, size_t columns, size_t threads);

void NNT_ISA_SYMBOL(nnt_direct_conv_run)(const nnt_workers *workers, const nnt_direct_conv *conv);
