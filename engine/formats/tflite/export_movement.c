/* Exports the ops that make, move or pick elements. */
#include "engine/formats/tflite/export.h"

#include <string.h>

#include "engine/formats/export_taps.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/constant.h"
#include "engine/ops/half.h"
#include "engine/ops/lookup.h"
#include "engine/ops/loss_weights.h"
#include "engine/ops/movement.h"
#include "engine/ops/parts.h"
#include "engine/ops/positions.h"
#include "engine/ops/resample.h"
#include "engine/ops/stretch.h"

static void export_identity(nnt_tfl_export *ex)
{
    nnt_tfl_input(ex, 0, nnt_tfl_shared_layout(ex));
    ex->values[ex->node->outputs[0]->id] = ex->values[ex->node->inputs[0]->id];
}

static void export_constant(nnt_tfl_export *ex)
{
    const nnt_constant_attrs *attrs = ex->attrs;
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR,
                nnt_tfl_constant(ex->graph, NNT_TFL_FLOAT32, attrs->shape, attrs->elements));
}

/* An op without inputs gives its elements by running. */
static void export_generated(nnt_tfl_export *ex)
{
    const nnt_type *type = &ex->node->outputs[0]->type;
    void *elements = nnt_tfl_alloc(ex->graph, 1, nnt_type_bytes(type));
    if (!elements)
        return;
    ex->node->op->run(&(nnt_call){
        .node = ex->node, .attrs = ex->attrs, .out = &elements, .kernels = ex->kernels});
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR,
                nnt_tfl_constant(ex->graph, NNT_TFL_FLOAT32, type->shape, elements));
}

static void export_reshape(nnt_tfl_export *ex)
{
    const nnt_type *type = ex->attrs;
    nnt_tfl_set(ex, 0, type->layout, nnt_tfl_plain(ex, 0));
}

static void export_permute(nnt_tfl_export *ex)
{
    const nnt_permute_attrs *attrs = ex->attrs;
    nnt_layout layout = nnt_tfl_shared_layout(ex);
    nnt_tfl_tensor *x = nnt_tfl_input(ex, 0, layout);
    size_t axes[NNT_MAX_RANK] = {0};
    for (size_t i = 0; i < x->shape.rank; i++)
        axes[i] = nnt_tfl_axis_in(layout, attrs->axes[i]);
    static const size_t channels_first[NNT_MAX_RANK] = {0, 3, 1, 2};
    if (x->shape.rank == 4 && memcmp(axes, channels_first, sizeof axes) == 0)
        nnt_tfl_set(ex, 0, NNT_CHANNELS_LAST, x);
    else
        nnt_tfl_set(ex, 0, NNT_ROW_MAJOR, nnt_tfl_transpose(ex->graph, x, axes));
}

static void export_expand(nnt_tfl_export *ex)
{
    const nnt_broadcast_attrs *attrs = ex->attrs;
    nnt_layout layout = nnt_tfl_shared_layout(ex);
    nnt_shape shape = nnt_tfl_shape_in(layout, &attrs->shape);
    nnt_tfl_tensor *x = nnt_tfl_affine(ex->graph, nnt_tfl_input(ex, 0, layout), attrs->scale, 0);
    nnt_tfl_tensor *sizes = nnt_tfl_integers(ex->graph, NNT_SHAPE(shape.rank), shape.dims);
    if (!nnt_shape_equal(&x->shape, &shape))
        x = NNT_TFL_EMIT(ex->graph, NNT_TFL_BROADCAST_TO, NNT_TFL_NO_OPTIONS, shape, x, sizes);
    nnt_tfl_set(ex, 0, layout, x);
}

static void export_concat(nnt_tfl_export *ex)
{
    size_t count = ex->node->n_inputs;
    nnt_layout layout = nnt_tfl_shared_layout(ex);
    nnt_tfl_tensor **parts = nnt_tfl_alloc(ex->graph, count, sizeof *parts);
    if (!parts || nnt_tfl_join_tiles(ex))
        return;
    for (size_t i = 0; i < count; i++)
        parts[i] = nnt_tfl_input(ex, i, layout);
    size_t axis = nnt_tfl_axis_in(layout, *(const size_t *)ex->attrs);
    nnt_tfl_set(ex, 0, layout, nnt_tfl_concat(ex->graph, parts, count, axis));
}

static void export_slice(nnt_tfl_export *ex)
{
    const nnt_slice_attrs *attrs = ex->attrs;
    nnt_layout layout = nnt_tfl_shared_layout(ex);
    size_t axis = nnt_tfl_axis_in(layout, attrs->axis);
    nnt_tfl_tensor *x = nnt_tfl_input(ex, 0, layout);
    for (size_t i = 0; i < attrs->count; i++)
        nnt_tfl_set(ex, i, layout,
                    nnt_tfl_slice(ex->graph, x, axis, attrs->starts[i], attrs->lengths[i]));
}

/* Each tile's node looks in the whole table, and only the last is read. */
static void export_embedding(nnt_tfl_export *ex)
{
    const nnt_variable *tile = ex->node->inputs[2]->variable;
    nnt_tfl_tensor *table =
        tile && tile->whole ? nnt_tfl_variable(ex->graph, tile->whole) : nnt_tfl_plain(ex, 2);
    size_t rows = ((const nnt_embedding_attrs *)ex->attrs)->rows;
    size_t width = nnt_shape_last(nnt_input_shape(ex->node, 2));
    table = nnt_tfl_reshape(ex->graph, table, NNT_SHAPE(rows, width));
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR, nnt_tfl_gather(ex->graph, table, nnt_tfl_plain(ex, 1), 0));
}

/* GATHER takes whole slices, so the indices become places in the flattened input. */
static void export_gather(nnt_tfl_export *ex)
{
    nnt_tfl_graph *graph = ex->graph;
    size_t along = *(const size_t *)ex->attrs;
    const nnt_shape *shape = nnt_input_shape(ex->node, 1);
    size_t count = nnt_shape_count(shape);
    int32_t *starts = nnt_tfl_alloc(graph, count, sizeof *starts);
    if (!starts)
        return;
    nnt_type type = nnt_type_of_floats(*nnt_input_shape(ex->node, 0));
    size_t strides[NNT_MAX_RANK];
    nnt_type_strides(&type, strides);
    for (size_t i = 0; i < count; i++) {
        for (size_t axis = shape->rank, rest = i; axis-- > 0; rest /= shape->dims[axis])
            starts[i] += axis == along ? 0 : (int32_t)(rest % shape->dims[axis] * strides[axis]);
    }
    nnt_tfl_tensor *places = nnt_tfl_cast(graph, nnt_tfl_plain(ex, 1), NNT_TFL_INT32);
    places = nnt_tfl_binary(graph, NNT_TFL_MUL, places,
                            nnt_tfl_integers(graph, (nnt_shape){0}, &strides[along]));
    places = nnt_tfl_binary(graph, NNT_TFL_ADD, places,
                            nnt_tfl_constant(graph, NNT_TFL_INT32, *shape, starts));
    nnt_tfl_tensor *flat =
        nnt_tfl_reshape(graph, nnt_tfl_plain(ex, 0), NNT_SHAPE(nnt_input_count(ex->node, 0)));
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR, nnt_tfl_gather(graph, flat, places, 0));
}

static void export_taps(nnt_tfl_export *ex)
{
    nnt_tfl_graph *graph = ex->graph;
    nnt_taps taps;
    if (!nnt_taps_of(ex->node, &graph->region, &taps)) {
        nnt_tfl_fail(graph, -ENOMEM, "out of memory");
        return;
    }
    nnt_layout layout = nnt_tfl_shared_layout(ex);
    size_t axis = nnt_tfl_axis_in(layout, taps.axis);
    nnt_shape line = NNT_SHAPE(taps.length);
    nnt_tfl_tensor *x = nnt_tfl_input(ex, 0, layout);
    nnt_tfl_tensor *y = nnt_tfl_gather(graph, x, nnt_tfl_integers(graph, line, taps.near), axis);
    if (taps.leans) {
        nnt_shape spread = nnt_taps_spread(&taps, axis, nnt_input_shape(ex->node, 0)->rank);
        x = nnt_tfl_gather(graph, x, nnt_tfl_integers(graph, line, taps.far), axis);
        x = nnt_tfl_binary(graph, NNT_TFL_SUB, x, y);
        x = nnt_tfl_binary(graph, NNT_TFL_MUL, x,
                           nnt_tfl_constant(graph, NNT_TFL_FLOAT32, spread, taps.leans));
        y = nnt_tfl_binary(graph, NNT_TFL_ADD, y, x);
    }
    nnt_tfl_set(ex, 0, layout, y);
}

static void resize_images(nnt_tfl_export *ex, bool linear)
{
    nnt_shape shape = nnt_tfl_shape_in(NNT_CHANNELS_LAST, &ex->node->outputs[0]->type.shape);
    nnt_tfl_options options = {.count = linear ? NNT_TFL_BILINEAR_CORNERS + 2 : 0};
    options.fields[NNT_TFL_BILINEAR_CORNERS + 1] = linear;
    nnt_tfl_builtin builtin = linear ? NNT_TFL_RESIZE_BILINEAR : NNT_TFL_RESIZE_NEAREST_NEIGHBOR;
    nnt_tfl_tensor *x = nnt_tfl_input(ex, 0, NNT_CHANNELS_LAST);
    nnt_tfl_tensor *sizes = nnt_tfl_integers(ex->graph, NNT_SHAPE(2), shape.dims + 1);
    nnt_tfl_set(ex, 0, NNT_CHANNELS_LAST,
                NNT_TFL_EMIT(ex->graph, builtin, options, shape, x, sizes));
}

static void export_stretch(nnt_tfl_export *ex)
{
    const nnt_stretch_attrs *attrs = ex->attrs;
    if (nnt_input_shape(ex->node, 0)->rank == 4 && attrs->axis >= 2)
        resize_images(ex, attrs->linear);
    else
        export_taps(ex);
}

const nnt_tfl_rule nnt_tfl_movement_rules[] = {
    {&nnt_op_relayout, export_identity, 0},   {&nnt_op_stop_gradient, export_identity, 0},
    {&nnt_op_round_half, export_identity, 0}, {&nnt_op_constant, export_constant, 0},
    {&nnt_op_fill, export_generated, 0},      {&nnt_op_positions, export_generated, 0},
    {&nnt_op_reshape, export_reshape, 0},     {&nnt_op_permute, export_permute, 0},
    {&nnt_op_expand, export_expand, 0},       {&nnt_op_concat, export_concat, 0},
    {&nnt_op_slice, export_slice, 0},         {&nnt_op_embedding, export_embedding, 0},
    {&nnt_op_gather, export_gather, 0},       {&nnt_op_resample, export_taps, 0},
    {&nnt_op_cycle, export_taps, 0},          {&nnt_op_channel_shuffle, export_taps, 0},
    {&nnt_op_stretch, export_stretch, 0},     {0},
};
