/* The arithmetic of the engine: one table of kernels for each instruction set.
 *
 * Tensors are dense float32, aligned only to their element, and no kernel touches a byte outside
 * them. Kernels allocate nothing and cannot fail. A NaN in an input reaches the output, through
 * relu and max too, so that a diverging run is noticed. The same arguments and thread count give
 * the same bits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/kernels/half.h"
#include "engine/kernels/pool.h"

/* What a kernel that spreads itself over threads works with. */
typedef struct {
    nnt_pool *pool;
    void *scratch; /* 64-byte aligned, as large as the kernel's `_scratch` function says. */
} nnt_workers;

/* c[m,n] = a[m,k] b[k,n], each row-major with its own row stride. A transposed operand is stored
 * as [k,m] or [n,k]. */
typedef struct {
    size_t m, n, k;
    size_t a_stride, b_stride, c_stride;
    bool transpose_a, transpose_b;
    bool accumulate; /* Adds to c. */
    bool relu;       /* Applied last, after the bias. */
} nnt_matmul;

/* A window sliding over images [batch, in_h, in_w, in_c], giving [batch, out_h, out_w, out_c].
 * Padding after the image follows from the sizes. Filters are [kernel_h, kernel_w, in_c, out_c].
 * For pooling out_c is in_c, dilation is 1, and every window covers part of the image. */
typedef struct {
    size_t batch;
    size_t in_h, in_w, in_c;
    size_t out_h, out_w, out_c;
    size_t kernel_h, kernel_w;
    size_t stride_h, stride_w;
    size_t dilation_h, dilation_w;
    size_t pad_top, pad_left;
} nnt_window;

typedef enum {
    NNT_CONV_FORWARD,
    NNT_CONV_GRAD_INPUT,
    NNT_CONV_GRAD_FILTER,
} nnt_conv_pass;

/* Max pooling records where in its window, as row * kernel_w + column, the first maximum is: in a
 * uint8_t for windows up to this size, and otherwise in an int32_t. The last NaN beats any number.
 */
enum {
    NNT_POOL_BYTE_INDEX_LIMIT = 256
};

/* y = gamma (x - mean) / sqrt(variance + epsilon) + beta, on [rows, channels]. */
typedef struct {
    size_t rows, channels;
    float epsilon;
    const float *mean, *variance, *gamma, *beta;
} nnt_batch_norm;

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

typedef struct {
    size_t (*scratch)(const nnt_matmul *shape, size_t threads);
    /* `bias` is NULL or has n elements. */
    void (*run)(const nnt_workers *workers, const nnt_matmul *shape, const float *a, const float *b,
                const float *bias, float *c);

    /* For many small products with one b, on the calling thread. `pack` rearranges b into 64-byte
     * aligned memory, which then serves any shape with the same n and k whose a is not
     * transposed. */
    size_t (*packed_bytes)(const nnt_matmul *shape);
    void (*pack)(const nnt_matmul *shape, const float *b, void *packed);
    void (*run_packed)(const nnt_matmul *shape, const float *a, const void *packed,
                       const float *bias, float *c);
} nnt_matmul_kernels;

typedef struct {
    size_t (*scratch)(const nnt_window *window, nnt_conv_pass pass, size_t threads);
    /* `bias` is NULL or has out_c elements. */
    void (*forward)(const nnt_workers *workers, const nnt_window *window, const float *x,
                    const float *filter, const float *bias, bool relu, float *y);
    void (*grad_input)(const nnt_workers *workers, const nnt_window *window, const float *dy,
                       const float *filter, float *dx);
    void (*grad_filter)(const nnt_workers *workers, const nnt_window *window, const float *x,
                        const float *dy, float *dfilter);
} nnt_conv_kernels;

/* y = gamma (x - mean) / sqrt(variance + epsilon) + beta, with the mean and biased variance of each
 * row of [rows, columns]. */
typedef struct {
    size_t columns;
    float epsilon;
    bool centered;             /* Without it the mean is taken to be zero. */
    const float *gamma, *beta; /* `beta` may be NULL. */
} nnt_row_norm;

/* Kernels on the calling thread. `y` may be `x`, and `dx` may be `dy` or NULL. */
typedef struct {
    void (*forward)(const nnt_row_norm *norm, size_t rows, const float *x, float *y);
    /* Adds to `dgamma` and `dbeta`. */
    void (*grad)(const nnt_row_norm *norm, size_t rows, const float *dy, const float *x, float *dx,
                 float *dgamma, float *dbeta);
} nnt_row_norm_kernels;

/* Padding counts in neither the maximum nor the average. These need no scratch. */
typedef struct {
    /* `indices` may be NULL. */
    void (*max)(nnt_pool *pool, const nnt_window *window, const float *x, float *y, void *indices);
    void (*max_grad)(nnt_pool *pool, const nnt_window *window, const float *dy, const void *indices,
                     float *dx);
    void (*average)(nnt_pool *pool, const nnt_window *window, const float *x, float *y);
    void (*average_grad)(nnt_pool *pool, const nnt_window *window, const float *dy, float *dx);
} nnt_pooling_kernels;

/* Kernels down the columns of [rows, channels]. `y` may be `x` or `residual`; `dx` may be `dy`. */
typedef struct {
    size_t (*scratch)(size_t rows, size_t channels, size_t threads);
    void (*sum)(const nnt_workers *workers, size_t rows, size_t channels, const float *x,
                float *sums);
    /* The variance is biased, and stays accurate when the mean is far from zero. */
    void (*moments)(const nnt_workers *workers, size_t rows, size_t channels, const float *x,
                    float *mean, float *variance);
    /* Normalises, adds `residual` unless it is NULL, then applies relu if asked. */
    void (*normalize)(const nnt_workers *workers, const nnt_batch_norm *norm, const float *x,
                      const float *residual, bool relu, float *y);
    /* With `batch_statistics`, mean and variance are those of x, and the gradient passes through
     * them. `dx` may be NULL, and `norm->beta` is not read. */
    void (*normalize_grad)(const nnt_workers *workers, const nnt_batch_norm *norm,
                           bool batch_statistics, const float *dy, const float *x, float *dx,
                           float *dgamma, float *dbeta);
} nnt_channel_kernels;

typedef struct {
    const char *name; /* "ref", "avx2", "avx512" */
    const nnt_span_kernels *span;
    const nnt_half_kernels *half;
    const nnt_matmul_kernels *matmul;
    const nnt_conv_kernels *conv;
    /* Each channel by itself: out_c is in_c, and filters are [kernel_h, kernel_w, in_c]. */
    const nnt_conv_kernels *depthwise;
    const nnt_row_norm_kernels *row_norm;
    const nnt_pooling_kernels *pooling;
    const nnt_channel_kernels *channel;
} nnt_kernels;

/* Plain loops that define what every kernel computes. */
extern const nnt_kernels nnt_kernels_ref;

/* Picks the best table for this CPU, or the one that the environment's NNT_ISA names, and loads
 * OpenBLAS for it. Call it before starting any thread. */
int nnt_kernels_select(const nnt_kernels **out, nnt_error *err);

/* The name of the kernels that OpenBLAS chose, for the log, or "none" before it is loaded. */
const char *nnt_blas_core_name(void);
