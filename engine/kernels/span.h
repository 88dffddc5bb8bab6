/* Kernels over runs of elements. kernels.h states the rules for all kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* With g' = g + decay w:  m = beta1 m + (1 - beta1) g',  v = beta2 v + (1 - beta2) g'^2,
 * w = shrink w - rate m / (sqrt(v) + epsilon). The caller folds bias correction into these. */
typedef struct {
    float rate, beta1, beta2, epsilon, decay, shrink;
} nnt_adam;

typedef void nnt_unary_kernel(size_t count, const float *x, float *y);
typedef void nnt_binary_kernel(size_t count, const float *a, const float *b, float *y);

/* Kernels on the calling thread, over `count` elements. An output may be one of the inputs. */
typedef struct {
    /* Within three units in the last place. Only exp can overflow, to infinity as expf does. */
    nnt_unary_kernel *relu, *sigmoid, *tanh, *exp;
    /* (count, dy, y, dx): each gradient is computed from the activation's output. */
    nnt_binary_kernel *relu_grad, *sigmoid_grad, *tanh_grad;
    /* These and their gradients are within 3e-6, or that fraction of a result above 1. */
    nnt_unary_kernel *leaky_relu, *elu, *selu, *softplus;
    nnt_binary_kernel *leaky_relu_grad, *elu_grad, *selu_grad, *softplus_grad;
    /* The same, but an output does not tell the input, so the gradients take (count, dy, x, dx). */
    nnt_unary_kernel *swish, *gelu, *tanh_gelu, *sigmoid_gelu, *mish;
    nnt_binary_kernel *swish_grad, *gelu_grad, *tanh_gelu_grad, *sigmoid_gelu_grad, *mish_grad;

    nnt_unary_kernel *sqrt;
    nnt_binary_kernel *add, *add_relu, *subtract, *multiply, *divide;
    /* y = scale x + shift */
    void (*affine)(size_t count, float scale, float shift, const float *x, float *y);
    /* y = alpha a + beta b */
    void (*combine)(size_t count, float alpha, const float *a, float beta, const float *b,
                    float *y);
    float (*sum)(size_t count, const float *x);
    float (*dot)(size_t count, const float *a, const float *b);
    float (*squared_distance)(size_t count, const float *a, const float *b);

    /* Along each row of [rows, columns]. The gradient is y (dy - sum(dy y)). */
    void (*softmax)(size_t rows, size_t columns, const float *x, float *y);
    void (*softmax_grad)(size_t rows, size_t columns, const float *dy, const float *y, float *dx);

    /* y[i] is uniform in [0, 1) and depends only on `key` and `first` + i, with the same bits in
     * every instruction set. Different keys give unrelated sequences. */
    void (*uniform)(size_t count, uint64_t key, uint32_t first, float *y);
    /* y[i] is 0 where that uniform number is below `rate`, and otherwise x[i] / (1 - rate). */
    void (*dropout)(size_t count, uint64_t key, uint32_t first, float rate, const float *x,
                    float *y);

    /* y[c * y_stride + r] = x[r * x_stride + c]; not in place. Quick also when a side is 3. */
    void (*transpose)(size_t rows, size_t columns, const float *x, size_t x_stride, float *y,
                      size_t y_stride);

    /* w -= rate (g + decay w) */
    void (*sgd)(size_t count, float rate, float decay, const float *g, float *w);
    void (*adam)(size_t count, const nnt_adam *step, const float *g, float *w, float *m, float *v);
} nnt_span_kernels;
