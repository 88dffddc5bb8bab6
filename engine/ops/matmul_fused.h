/* Matrix products that also do the work of the nodes after them. Only fusion makes these. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    nnt_matmul shape;
    size_t a_offset; /* In floats. */
    /* For nnt_op_matmul_update: the optimizer's op, and its attributes. */
    const nnt_op_def *update;
    const void *update_attrs;
} nnt_fused_product_attrs;

/* The bias is optional. */
enum {
    NNT_PRODUCT_ADDEND,
    NNT_PRODUCT_A,
    NNT_PRODUCT_B,
    NNT_PRODUCT_BIAS,
    NNT_PRODUCT_INPUTS,
};

/* -> addend + a b + bias */
extern const nnt_op_def nnt_op_matmul_fused;

/* (a, b, w, up to two of its states): the optimizer's step for the gradient a b, which is never
 * stored. The bits are those of the two nodes that it replaces. */
extern const nnt_op_def nnt_op_matmul_update;
