/* Ops that make one axis longer. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    size_t axis;
    size_t factor;
    /* Output i is read at (i + 1/2) / factor - 1/2, clamped to the ends, rather than repeated. */
    bool linear;
} nnt_stretch_attrs;

/* (x) -> y, in which each element along the axis has become `factor` adjacent ones. */
extern const nnt_op_def nnt_op_stretch;
nnt_tensor *nnt_emit_stretch(nnt_graph *graph, nnt_tensor *x, nnt_stretch_attrs attrs);

/* (dy) -> dx */
extern const nnt_op_def nnt_op_stretch_grad;

/* (x) -> y, whose first axis has the length in the size_t attribute: y[i] is x[i mod length],
 * where i counts through the whole batch even if that is split. */
extern const nnt_op_def nnt_op_cycle;

/* (dy) -> dx, whose first axis has the length in the size_t attribute. */
extern const nnt_op_def nnt_op_cycle_grad;
