/* The activations inside a recurrence, by name and as span kernels. */
#include "engine/ops/recurrence_slice.h"

#define ACTIVATIONS(X)                                                                             \
    X(NNT_CELL_RELU, relu)                                                                         \
    X(NNT_CELL_SIGMOID, sigmoid)                                                                   \
    X(NNT_CELL_TANH, tanh)                                                                         \
    X(NNT_CELL_LEAKY_RELU, leaky_relu)                                                             \
    X(NNT_CELL_ELU, elu)                                                                           \
    X(NNT_CELL_SELU, selu)                                                                         \
    X(NNT_CELL_SOFTPLUS, softplus)

#define NAME(constant, kernel) [constant] = #kernel,
const char *const nnt_cell_activation_names[] = {[NNT_CELL_LINEAR] = "none",
                                                 ACTIVATIONS(NAME) NULL};

#define APPLY(constant, kernel)                                                                    \
    case constant:                                                                                 \
        span->kernel(count, x, x);                                                                 \
        break;

void nnt_cell_activate(const nnt_span_kernels *span, nnt_cell_activation activation, size_t count,
                       float *x)
{
    switch (activation) {
        ACTIVATIONS(APPLY)
    case NNT_CELL_LINEAR:
        break;
    }
}

#define APPLY_GRAD(constant, kernel)                                                               \
    case constant:                                                                                 \
        span->kernel##_grad(count, d, y, d);                                                       \
        break;

void nnt_cell_activate_grad(const nnt_span_kernels *span, nnt_cell_activation activation,
                            size_t count, const float *y, float *d)
{
    switch (activation) {
        ACTIVATIONS(APPLY_GRAD)
    case NNT_CELL_LINEAR:
        break;
    }
}
