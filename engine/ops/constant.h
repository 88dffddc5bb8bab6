/* Tensors whose elements are known when the graph is built. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    nnt_shape shape;
    const float *elements; /* Row-major. They belong to the graph. */
} nnt_constant_attrs;

/* () -> those elements. */
extern const nnt_op_def nnt_op_constant;

/* Keeps only one position along each axis on which the elements repeat. */
nnt_tensor *nnt_emit_constant(nnt_graph *graph, nnt_shape shape, const double *elements);
