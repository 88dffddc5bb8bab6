/* Constants and sums. */
#pragma once

#include "engine/ops/op.h"

/* () -> a tensor that holds one value throughout. */
extern const nnt_op_def nnt_op_fill;
nnt_tensor *nnt_emit_fill(nnt_graph *graph, const nnt_type *type, float value);

/* The same with no axes, to broadcast. */
nnt_tensor *nnt_emit_scalar(nnt_graph *graph, float value);

/* (a, b) -> a + b, all of one shape. */
extern const nnt_op_def nnt_op_add;

/* (x) -> its sums over all axes but the fastest in memory: the gradient of a bias. */
extern const nnt_op_def nnt_op_channel_sum;

/* The length of a tensor's fastest axis in memory. */
size_t nnt_tensor_channels(const nnt_tensor *tensor);

/* The scratch function of an op that runs channel kernels on input 0. */
size_t nnt_scratch_for_channels(const nnt_node *node, const nnt_target *target);
