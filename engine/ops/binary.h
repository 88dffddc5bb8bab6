/* Arithmetic on two operands, either of which may broadcast. */
#pragma once

#include "engine/ops/op.h"

/* (a, b) -> y. The operands have one rank. Passes may take nnt_op_add's operands to have one shape,
 * so the sum that broadcasts is an op of its own. */
extern const nnt_op_def nnt_op_broadcast_add, nnt_op_subtract, nnt_op_multiply, nnt_op_divide;

/* These also take operands of different ranks, whose last axes they align. */
nnt_tensor *nnt_emit_add(nnt_graph *graph, nnt_tensor *a, nnt_tensor *b);
nnt_tensor *nnt_emit_subtract(nnt_graph *graph, nnt_tensor *a, nnt_tensor *b);
nnt_tensor *nnt_emit_multiply(nnt_graph *graph, nnt_tensor *a, nnt_tensor *b);
nnt_tensor *nnt_emit_divide(nnt_graph *graph, nnt_tensor *a, nnt_tensor *b);
