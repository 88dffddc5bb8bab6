/* The activations inside a recurrence, by name and as span kernels. */
#include "engine/ops/recurrence_slice.h"

#include <string.h>

/* Those that take each element alone, and whether the gradient reads the input, not the result. */
#define ELEMENTWISE(X)                                                                             \
    X(NNT_CELL_RELU, relu, false)                                                                  \
    X(NNT_CELL_SIGMOID, sigmoid, false)                                                            \
    X(NNT_CELL_TANH, tanh, false)                                                                  \
    X(NNT_CELL_LEAKY_RELU, leaky_relu, false)                                                      \
    X(NNT_CELL_ELU, elu, false)                                                                    \
    X(NNT_CELL_SELU, selu, false)                                                                  \
    X(NNT_CELL_SOFTPLUS, softplus, false)                                                          \
    X(NNT_CELL_SWISH, swish, true)                                                                 \
    X(NNT_CELL_GELU, gelu, true)                                                                   \
    X(NNT_CELL_TANH_GELU, tanh_gelu, true)                                                         \
    X(NNT_CELL_SIGMOID_GELU, sigmoid_gelu, true)                                                   \
    X(NNT_CELL_MISH, mish, true)

#define NAME(constant, kernel, reads_input) [constant] = #kernel,
const char *const nnt_cell_activation_names[] = {
    [NNT_CELL_LINEAR] = "none", [NNT_CELL_SOFTMAX] = "softmax", ELEMENTWISE(NAME) NULL};

#define NEEDS_INPUT(constant, kernel, reads_input) [constant] = (reads_input),
static const bool needs_input[] = {ELEMENTWISE(NEEDS_INPUT)};

bool nnt_recurrence_keeps_sums(const nnt_recurrence_attrs *attrs)
{
    return needs_input[attrs->state_activation] || needs_input[attrs->gate_activation];
}

#define APPLY(constant, kernel, reads_input)                                                       \
    case constant:                                                                                 \
        span->kernel(count, x, y);                                                                 \
        break;

void nnt_cell_activate(const nnt_span_kernels *span, nnt_cell_activation activation, size_t gates,
                       size_t units, const float *x, float *y)
{
    size_t count = gates * units;
    switch (activation) {
        ELEMENTWISE(APPLY)
    case NNT_CELL_SOFTMAX:
        span->softmax(gates, units, x, y);
        break;
    case NNT_CELL_LINEAR:
        if (y != x)
            memcpy(y, x, count * sizeof *y);
        break;
    }
}

#define APPLY_GRAD(constant, kernel, reads_input)                                                  \
    case constant:                                                                                 \
        span->kernel##_grad(count, d, (reads_input) ? x : y, d);                                   \
        break;

void nnt_cell_activate_grad(const nnt_span_kernels *span, nnt_cell_activation activation,
                            size_t gates, size_t units, const float *x, const float *y, float *d)
{
    size_t count = gates * units;
    switch (activation) {
        ELEMENTWISE(APPLY_GRAD)
    case NNT_CELL_SOFTMAX:
        span->softmax_grad(gates, units, d, y, d);
        break;
    case NNT_CELL_LINEAR:
        break;
    }
}
