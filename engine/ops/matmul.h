/* The matrix product. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    bool transpose_a;
    bool transpose_b;
} nnt_matmul_attrs;

/* (a, b, optional bias) -> a b + bias. An operand's axes before its last count as one, and an `a`
 * that is not transposed hands them on to the result. */
extern const nnt_op_def nnt_op_matmul;

/* The product that such a node computes. */
nnt_matmul nnt_matmul_of(const nnt_node *node);

nnt_tensor *nnt_emit_matmul(nnt_graph *graph, nnt_tensor *a, nnt_tensor *b, nnt_tensor *bias);

/* The same with the transpose of b, which is read in place. */
nnt_tensor *nnt_emit_matmul_transposed(nnt_graph *graph, nnt_tensor *a, nnt_tensor *b,
                                       nnt_tensor *bias);
