/* The filter gradient of nnt_conv_kernels. */
#pragma once

#include "engine/kernels/kernels.h"
#include "engine/kernels/simd/vec.h"

size_t NNT_ISA_SYMBOL(nnt_conv_grad_filter_scratch)(const nnt_window *window, size_t threads);

void NNT_ISA_SYMBOL(nnt_conv_grad_filter)(const nnt_workers *workers, const nnt_window *window,
                                          const float *x, const float *dy, float *dfilter);
