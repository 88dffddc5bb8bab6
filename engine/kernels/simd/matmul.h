/* What the routes of a matrix product share. matmul.c chooses among them. */
#pragma once

#include "engine/kernels/matmul.h"
#include "engine/kernels/simd/vec.h"

enum {
    NNT_MAX_THIN_ROWS = 3,
};

/* No side is 0. The addend stands for `shape.accumulate`. */
typedef struct {
    nnt_matmul shape;
    const float *a, *b;
    nnt_matmul_extras extras;
    float *c;
    const nnt_matmul_receiver *receiver; /* NULL, or what takes the place of c. */
} nnt_product;

static inline const float *nnt_product_a(const nnt_product *p, size_t row, size_t depth)
{
    size_t stride = p->shape.a_stride;
    return p->a + (p->shape.transpose_a ? depth * stride + row : row * stride + depth);
}

static inline const float *nnt_product_b(const nnt_product *p, size_t depth, size_t column)
{
    size_t stride = p->shape.b_stride;
    return p->b + (p->shape.transpose_b ? column * stride + depth : depth * stride + column);
}

/* For each thread; a multiple of 64. */
size_t NNT_ISA_SYMBOL(nnt_blocked_scratch)(const nnt_matmul *shape);
void NNT_ISA_SYMBOL(nnt_multiply_blocked)(const nnt_workers *workers, const nnt_product *p);

/* For an a of a few rows that is not transposed. Of the extras, it takes only the addend. */
void NNT_ISA_SYMBOL(nnt_multiply_thin)(nnt_pool *pool, const nnt_product *p);
