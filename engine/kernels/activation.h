/* What the reference and vector activation kernels share. */
#pragma once

/* The activations whose kernels are made from functions named KIND_value and KIND_slope. */
#define NNT_FORMULA_ACTIVATIONS(X)                                                                 \
    X(leaky_relu) X(elu) X(selu) X(softplus) X(swish) X(gelu) X(tanh_gelu) X(sigmoid_gelu) X(mish)

#define NNT_LEAKY_SLOPE 0.01
#define NNT_SELU_ALPHA 1.67326324
#define NNT_SELU_SCALE 1.05070098
#define NNT_SIGMOID_GELU_SCALE 1.702
#define NNT_NORMAL_PEAK 0.3989422804014327 /* 1 / sqrt(2 pi) */

/* (1 + tanh u) / 2 is sigmoid(2 u), so tanh_gelu is x sigmoid(linear x + cubic x^3). */
#define NNT_TANH_GELU_LINEAR (4 * NNT_NORMAL_PEAK)
#define NNT_TANH_GELU_CUBIC (0.044715 * NNT_TANH_GELU_LINEAR)
