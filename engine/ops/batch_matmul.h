/* Many matrix products at once. */
#pragma once

#include "engine/ops/matmul.h"

/* (a, b) -> a b, for each position on the axes before the last two, which the operands share. It
 * takes nnt_matmul_attrs. */
extern const nnt_op_def nnt_op_batch_matmul;

/* For operands of two or more axes, of which those before the last two may broadcast. */
nnt_tensor *nnt_emit_batch_matmul(nnt_graph *graph, nnt_tensor *a, nnt_tensor *b);
