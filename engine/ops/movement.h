/* Ops that rearrange elements without changing them. */
#pragma once

#include "engine/ops/op.h"

/* (x) -> the same memory as the nnt_type that is the attribute. */
extern const nnt_op_def nnt_op_reshape;

/* (x) -> the same logical tensor in the nnt_layout that is the attribute. */
extern const nnt_op_def nnt_op_relayout;

/* Output axis i is input axis axes[i]. */
typedef struct {
    size_t axes[NNT_MAX_RANK];
} nnt_permute_attrs;

extern const nnt_op_def nnt_op_permute;

/* With as many groups of channels as its size_t attribute says, output channel j groups + g is
 * channel j of group g. */
extern const nnt_op_def nnt_op_channel_shuffle;

/* The same elements in row-major order, in another shape. */
nnt_tensor *nnt_emit_reshape(nnt_graph *graph, nnt_tensor *x, nnt_shape shape);

/* `x` in `layout`: itself, a view or a copy, whichever is cheapest. */
nnt_tensor *nnt_emit_layout(nnt_graph *graph, nnt_tensor *x, nnt_layout layout);
