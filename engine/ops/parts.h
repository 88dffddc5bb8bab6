/* Ops that cut a tensor into parts along an axis, or join parts. They keep any layout. */
#pragma once

#include "engine/ops/op.h"

/* (any number of parts) -> them all, joined along the size_t axis that is the attribute. */
extern const nnt_op_def nnt_op_concat;

/* Ranges along an axis, which rise and do not overlap. */
typedef struct {
    size_t axis;
    size_t count;
    size_t starts[NNT_MAX_NODE_OUTPUTS];
    size_t lengths[NNT_MAX_NODE_OUTPUTS];
} nnt_slice_attrs;

/* (x) -> one part for each range. */
extern const nnt_op_def nnt_op_slice;

nnt_tensor *nnt_emit_concat(nnt_graph *graph, nnt_tensor *const *parts, size_t count, size_t axis);

/* `start` counts from 0. */
nnt_tensor *nnt_emit_slice(nnt_graph *graph, nnt_tensor *x, size_t axis, size_t start,
                           size_t length);

/* Fills `parts` with `count` equal parts of x. Its gradient is cheaper than that of so many slices.
 */
void nnt_emit_split(nnt_graph *graph, nnt_tensor *x, size_t axis, size_t count, nnt_tensor **parts);
