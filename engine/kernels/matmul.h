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
    bool accumulate; /* Adds to c. */
    bool relu;       /* Applied last, after the bias. */
} nnt_matmul;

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
