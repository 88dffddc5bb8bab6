/* Broadcasting, which repeats a tensor along its axes of length 1, and the sums that undo it. The
 * two shapes have one rank, and the ops keep any layout. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    nnt_shape shape; /* Of the result. */
    float scale;     /* Multiplies it. */
} nnt_broadcast_attrs;

/* (x) -> x repeated to a larger shape. */
extern const nnt_op_def nnt_op_expand;

/* (x) -> its sums along each axis where the result has length 1. */
extern const nnt_op_def nnt_op_reduce;

/* `x` may have fewer axes than `shape`. */
nnt_tensor *nnt_emit_expand(nnt_graph *graph, nnt_tensor *x, nnt_shape shape);

nnt_tensor *nnt_emit_sum(nnt_graph *graph, nnt_tensor *x, nnt_shape shape);
nnt_tensor *nnt_emit_mean(nnt_graph *graph, nnt_tensor *x, nnt_shape shape);

/* `x` with at least `rank` axes, by putting axes of length 1 in front. */
nnt_tensor *nnt_emit_rank(nnt_graph *graph, nnt_tensor *x, size_t rank);

/* The shape that both broadcast to, if there is one. */
bool nnt_shape_broadcast(const nnt_shape *a, const nnt_shape *b, nnt_shape *out);

/* `count` elements, from `first` in memory order, of `x` repeated to the type `large`. They are
 * copied to `room` unless they already lie together in `x`. */
const float *nnt_broadcast_view(const nnt_type *large, const nnt_shape *x_shape, const float *x,
                                size_t first, size_t count, float *room);

/* The shape with axes of length 1 put before it, until it has `rank` axes. */
nnt_shape nnt_shape_with_rank(nnt_shape shape, size_t rank);
