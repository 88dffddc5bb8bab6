/* Ops that go along each line of one axis. They keep any layout. */
#pragma once

#include "engine/ops/op.h"

typedef enum {
    /* These leave the axis with length 1. Equal extremes share the gradient. */
    NNT_LINE_MAX,
    NNT_LINE_MIN,
    NNT_LINE_PRODUCT,
    NNT_LINE_PLACE_OF_MAX, /* The first that is met. */
    NNT_LINE_PLACE_OF_MIN,

    NNT_LINE_RUNNING_SUM,
} nnt_line_kind;

typedef struct {
    nnt_line_kind kind;
    bool reverse;   /* Goes from the last element to the first. */
    bool exclusive; /* A running sum leaves out the element itself. */
    size_t axis;
} nnt_line_attrs;

/* (x) -> y. The second is for places, which have no gradient. */
extern const nnt_op_def nnt_op_line, nnt_op_line_place;

/* (dy, x) -> dx, for extremes and products. */
extern const nnt_op_def nnt_op_line_grad;

nnt_tensor *nnt_emit_line(nnt_graph *graph, nnt_tensor *x, nnt_line_attrs attrs);

/* Does the op's work on `count` lines from `first`, for an `x` of this type. */
void nnt_line_run(const nnt_line_attrs *attrs, const nnt_type *type, size_t first, size_t count,
                  const float *x, float *y);
