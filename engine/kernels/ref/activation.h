/* The activations and their slopes in double precision, for the reference kernels. */
#pragma once

#include <math.h>

#include "engine/kernels/activation.h"

static inline double logistic(double x)
{
    return 1 / (1 + exp(-x));
}

/* The slope of x logistic(u), where u is a function of x whose slope is `du`. */
static inline double gated_slope(double x, double u, double du)
{
    return logistic(u) * (1 + x * du * logistic(-u));
}

static inline double leaky_relu_value(double x)
{
    return x < 0 ? NNT_LEAKY_SLOPE * x : x;
}

static inline double leaky_relu_slope(double y)
{
    if (isnan(y))
        return y;
    return y < 0 ? NNT_LEAKY_SLOPE : 1;
}

static inline double elu_value(double x)
{
    return x > 0 ? x : expm1(x);
}

static inline double elu_slope(double y)
{
    return y > 0 ? 1 : y + 1;
}

static inline double selu_value(double x)
{
    return NNT_SELU_SCALE * (x > 0 ? x : NNT_SELU_ALPHA * expm1(x));
}

static inline double selu_slope(double y)
{
    return y > 0 ? NNT_SELU_SCALE : y + NNT_SELU_SCALE * NNT_SELU_ALPHA;
}

static inline double softplus_value(double x)
{
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static inline double softplus_slope(double y)
{
    return -expm1(-y);
}

static inline double swish_value(double x)
{
    return x * logistic(x);
}

static inline double swish_slope(double x)
{
    return gated_slope(x, x, 1);
}

static inline double gelu_value(double x)
{
    return x * erfc(-x * M_SQRT1_2) / 2;
}

static inline double gelu_slope(double x)
{
    return erfc(-x * M_SQRT1_2) / 2 + x * NNT_NORMAL_PEAK * exp(-x * x / 2);
}

static inline double tanh_gelu_gate(double x)
{
    return x * (NNT_TANH_GELU_LINEAR + NNT_TANH_GELU_CUBIC * x * x);
}

static inline double tanh_gelu_value(double x)
{
    return x * logistic(tanh_gelu_gate(x));
}

static inline double tanh_gelu_slope(double x)
{
    double gate_slope = NNT_TANH_GELU_LINEAR + 3 * NNT_TANH_GELU_CUBIC * x * x;
    return gated_slope(x, tanh_gelu_gate(x), gate_slope);
}

static inline double sigmoid_gelu_value(double x)
{
    return x * logistic(NNT_SIGMOID_GELU_SCALE * x);
}

static inline double sigmoid_gelu_slope(double x)
{
    return gated_slope(x, NNT_SIGMOID_GELU_SCALE * x, NNT_SIGMOID_GELU_SCALE);
}

static inline double mish_value(double x)
{
    return x * tanh(softplus_value(x));
}

static inline double mish_slope(double x)
{
    double gate = tanh(softplus_value(x));
    return gate + x * (1 - gate * gate) * logistic(x);
}
