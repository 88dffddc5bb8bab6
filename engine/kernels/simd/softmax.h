/* The softmax of a block of attention's scores, which attention.h describes. */
#pragma once

#include "engine/kernels/attention.h"
#include "engine/kernels/simd/vec.h"

void NNT_ISA_SYMBOL(nnt_weigh)(const nnt_scores *shape, float scale, const float *mask,
                               size_t mask_stride, float *matrix);
void NNT_ISA_SYMBOL(nnt_weigh_grad)(const nnt_scores *shape, float scale, const float *weights,
                                    float *matrix);
