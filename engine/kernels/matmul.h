/* Matrix products. kernels.h states the rules for all kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/kernels/pool.h"

/* c[m,n] = a[m,k] b[k,n], each row-major with its own row stride. A transposed operand is stored
 * as [k,m] or [n,k]. */
typedef struct {
    size_t m, n, k;
    size_t a_stride, b_stride, c_stride;
    bool transpose_a, transpose_b;
    /* b is stored as [n / panel_columns, k, panel_columns], and neither operand is transposed. */
    bool b_in_panels;
    bool accumulate; /* Adds to c. */
    bool relu;       /* Applied last, after the bias. */
} nnt_matmul;

/* What joins a product on its way to c, in this order. Each may be NULL. */
typedef struct {
    const float *addend; /* Laid out as c, and may be c. It takes the place of `accumulate`. */
    const float *bias;
} nnt_matmul_extras;

enum {
    /* The longest sum of a product that is handed over instead of stored. */
    NNT_MAX_HANDED_DEPTH = 256,
    NNT_MAX_RECEIVER_ARRAYS = 3,
};

/* Takes a product's result piece by piece, while each is in cache. */
typedef struct {
    /* `values` are elements `first` onwards of c. Threads call it side by side. */
    void (*take)(const void *context, size_t first, size_t count, const float *values);
    const void *context;
    /* NULL, or laid out as c: what `take` will touch, to be fetched ahead. */
    const float *arrays[NNT_MAX_RECEIVER_ARRAYS];
} nnt_matmul_receiver;

typedef struct {
    size_t panel_columns;
    size_t (*scratch)(const nnt_matmul *shape, size_t threads);
    /* `bias` is NULL or has n elements. */
    void (*run)(const nnt_workers *workers, const nnt_matmul *shape, const float *a, const float *b,
                const float *bias, float *c);
    void (*run_fused)(const nnt_workers *workers, const nnt_matmul *shape, const float *a,
                      const float *b, const nnt_matmul_extras *extras, float *c);
    /* Hands over each element of a plain product once, with the bits that `run` would store. Only
     * a is transposed, and k is from 1 to NNT_MAX_HANDED_DEPTH. */
    void (*hand_over)(const nnt_workers *workers, const nnt_matmul *shape, const float *a,
                      const float *b, const nnt_matmul_receiver *receiver);

    /* For many small products with one b, on the calling thread. `pack` rearranges b into 64-byte
     * aligned memory, which then serves any shape with the same n and k whose a is not
     * transposed. */
    size_t (*packed_bytes)(const nnt_matmul *shape);
    void (*pack)(const nnt_matmul *shape, const float *b, void *packed);
    void (*run_packed)(const nnt_matmul *shape, const float *a, const void *packed,
                       const float *bias, float *c);
} nnt_matmul_kernels;
