/* The span kernels that have files of their own. kernels.h describes them. */
#pragma once

#include "engine/kernels/simd/vec.h"

float NNT_ISA_SYMBOL(nnt_dot)(size_t count, const float *a, const float *b);
float NNT_ISA_SYMBOL(nnt_squared_distance)(size_t count, const float *a, const float *b);
void NNT_ISA_SYMBOL(nnt_softmax)(size_t rows, size_t columns, const float *x, float *y);
void NNT_ISA_SYMBOL(nnt_softmax_grad)(size_t rows, size_t columns, const float *dy, const float *y,
                                      float *dx);
void NNT_ISA_SYMBOL(nnt_uniform)(size_t count, uint64_t key, uint32_t first, float *y);
void NNT_ISA_SYMBOL(nnt_dropout)(size_t count, uint64_t key, uint32_t first, float rate,
                                 const float *x, float *y);
void NNT_ISA_SYMBOL(nnt_transpose)(size_t rows, size_t columns, const float *x, size_t x_stride,
                                   float *y, size_t y_stride);
