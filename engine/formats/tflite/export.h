/* Turns the nodes of an inference graph into TFLite operators. Each op is a function and a row.
 *
 * A tensor of ours may be held in several layouts, each a TFLite tensor with its axes in that
 * order. A layout is made only when an op asks for it, so images stay NHWC between convolutions. */
#pragma once

#include "engine/formats/tflite/graph.h"
#include "engine/model/model.h"
#include "engine/ops/recurrence.h"

typedef struct {
    nnt_tfl_tensor *held[NNT_FILTERS_LAST + 1]; /* By layout. */
    nnt_layout layout;                          /* The one that it was made in. */
} nnt_tfl_value;

/* One node being exported. */
typedef struct {
    nnt_tfl_graph *graph;
    const nnt_model *model;
    const nnt_kernels *kernels;
    const nnt_node *node;
    const void *attrs;
    int detail;            /* Of its row. */
    nnt_tfl_value *values; /* By tensor. */
} nnt_tfl_export;

typedef struct {
    const nnt_op_def *op;
    void (*export)(nnt_tfl_export *ex);
    int detail; /* For ops that share a function. */
} nnt_tfl_rule;

/* Each ends with a zeroed row. */
extern const nnt_tfl_rule nnt_tfl_math_rules[];
extern const nnt_tfl_rule nnt_tfl_formula_rules[];
extern const nnt_tfl_rule nnt_tfl_movement_rules[];
extern const nnt_tfl_rule nnt_tfl_product_rules[];
extern const nnt_tfl_rule nnt_tfl_image_rules[];
extern const nnt_tfl_rule nnt_tfl_sequence_rules[];

/* These three give NULL for one that is absent. */
nnt_tfl_tensor *nnt_tfl_held(nnt_tfl_export *ex, const nnt_tensor *tensor, nnt_layout layout);
nnt_tfl_tensor *nnt_tfl_input(nnt_tfl_export *ex, size_t input, nnt_layout layout);
nnt_tfl_tensor *nnt_tfl_plain(nnt_tfl_export *ex, size_t input); /* Row-major. */

/* The layout for an op that takes any. */
nnt_layout nnt_tfl_shared_layout(const nnt_tfl_export *ex);

/* Our axes and shapes as they are in a layout. */
size_t nnt_tfl_axis_in(nnt_layout layout, size_t axis);
nnt_shape nnt_tfl_shape_in(nnt_layout layout, const nnt_shape *shape);

/* Sets an output, unless it is absent, to `y` in the shape that it has in that layout. */
void nnt_tfl_set(nnt_tfl_export *ex, size_t output, nnt_layout layout, nnt_tfl_tensor *y);

nnt_tfl_tensor *nnt_tfl_activate(nnt_tfl_graph *graph, nnt_cell_activation activation,
                                 nnt_tfl_tensor *x);

/* Exports a concatenation of the products with each tile of a weight as one product, so that a
 * table that is also looked up is stored once. Returns whether the node is such. */
bool nnt_tfl_join_tiles(nnt_tfl_export *ex);
