/* Exports the ops that make, move or pick elements. */
#include "engine/formats/onnx/rules.h"

#include <string.h>

#include "engine/formats/export_taps.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/constant.h"
#include "engine/ops/half.h"
#include "engine/ops/integer.h"
#include "engine/ops/lookup.h"
#include "engine/ops/loss_weights.h"
#include "engine/ops/movement.h"
#include "engine/ops/parts.h"
#include "engine/ops/positions.h"
#include "engine/ops/resample.h"
#include "engine/ops/stretch.h"

static nnt_shape result_shape(const nnt_onnx_step *at)
{
    return at->node->outputs[0]->type.shape;
}

static nnt_draft_value *export_identity(const nnt_onnx_step *at)
{
    return nnt_onnx_input(at, 0);
}

static nnt_draft_value *export_constant(const nnt_onnx_step *at)
{
    const nnt_constant_attrs *attrs = at->attrs;
    return nnt_draft_floats(at->draft, attrs->shape, attrs->elements);
}

/* An op without inputs gives its elements by running. */
static void generate(const nnt_onnx_step *at, void *elements)
{
    const nnt_kernels *kernels = nnt_session_machine(at->session)->kernels;
    at->node->op->run(
        &(nnt_call){.node = at->node, .attrs = at->attrs, .out = &elements, .kernels = kernels});
}

static nnt_draft_value *export_positions(const nnt_onnx_step *at)
{
    float *elements = nnt_draft_alloc(at->draft, 1, nnt_type_bytes(&at->node->outputs[0]->type));
    if (elements)
        generate(at, elements);
    return nnt_draft_floats(at->draft, result_shape(at), elements);
}

static nnt_draft_value *expanded(const nnt_onnx_step *at, nnt_draft_value *x)
{
    nnt_shape shape = result_shape(at);
    return shape.rank ? NNT_NODE(at->draft, "Expand", x, nnt_draft_list(at->draft, shape)) : x;
}

static nnt_draft_value *export_fill(const nnt_onnx_step *at)
{
    NNT_AUTO_FREE float *elements = nnt_malloc(nnt_type_bytes(&at->node->outputs[0]->type));
    at->draft->out_of_memory |= !elements;
    if (!elements)
        return NULL;
    generate(at, elements);
    return expanded(at, nnt_draft_scalar(at->draft, elements[0]));
}

static nnt_draft_value *export_expand(const nnt_onnx_step *at)
{
    const nnt_broadcast_attrs *attrs = at->attrs;
    return expanded(at, nnt_draft_affine(at->draft, nnt_onnx_input(at, 0), attrs->scale, 0));
}

static nnt_draft_value *export_reshape(const nnt_onnx_step *at)
{
    const nnt_type *type = at->attrs;
    const size_t *dims = type->shape.dims;
    if (type->layout == NNT_ROW_MAJOR)
        return nnt_onnx_input_as(at, 0, type->shape);
    if (type->layout != NNT_CHANNELS_LAST)
        return NULL;
    nnt_draft_value *x = nnt_onnx_input_as(at, 0, NNT_SHAPE(dims[0], dims[2], dims[3], dims[1]));
    return nnt_draft_transpose(at->draft, x, NNT_SHAPE(0, 3, 1, 2));
}

static nnt_draft_value *export_permute(const nnt_onnx_step *at)
{
    nnt_shape axes = {.rank = result_shape(at).rank};
    memcpy(axes.dims, ((const nnt_permute_attrs *)at->attrs)->axes, sizeof axes.dims);
    return nnt_draft_transpose(at->draft, nnt_onnx_input(at, 0), axes);
}

static nnt_draft_value *export_concat(const nnt_onnx_step *at)
{
    nnt_draft_value *y = nnt_onnx_join_tiles(at);
    return y ? y
             : nnt_draft_int(at->draft, nnt_onnx_direct(at), "axis", *(const size_t *)at->attrs);
}

static nnt_draft_value *export_slice(const nnt_onnx_step *at)
{
    const nnt_slice_attrs *attrs = at->attrs;
    nnt_draft_value *x = nnt_onnx_input(at, 0);
    nnt_draft_value *part = NULL;
    for (size_t i = attrs->count; i-- > 0;) {
        part = nnt_draft_slice(at->draft, x, attrs->axis, attrs->starts[i], attrs->lengths[i]);
        nnt_onnx_set(at, i, part);
    }
    return part;
}

static nnt_draft_value *indices_of(const nnt_onnx_step *at)
{
    return nnt_draft_cast(at->draft, nnt_onnx_input(at, 1), NNT_ONNX_INT64);
}

/* Each tile's node looks in the whole table, and only the last is read. */
static nnt_draft_value *export_embedding(const nnt_onnx_step *at)
{
    const nnt_variable *tile = at->node->inputs[2]->variable;
    nnt_shape shape = NNT_SHAPE(((const nnt_embedding_attrs *)at->attrs)->rows,
                                nnt_shape_last(nnt_input_shape(at->node, 2)));
    nnt_draft_value *table = tile && tile->whole ? nnt_onnx_weight(at, tile->whole, shape)
                                                 : nnt_onnx_input_as(at, 2, shape);
    nnt_draft_value *y = NNT_NODE(at->draft, "Gather", table, indices_of(at));
    return nnt_draft_reshape(at->draft, y, result_shape(at));
}

static nnt_draft_value *export_gather(const nnt_onnx_step *at)
{
    nnt_draft_value *x = nnt_onnx_input(at, 0);
    x = NNT_NODE(at->draft, "GatherElements", x, indices_of(at));
    return nnt_draft_int(at->draft, x, "axis", *(const size_t *)at->attrs);
}

static nnt_draft_value *pick(const nnt_onnx_step *at, const nnt_taps *taps, const size_t *places)
{
    int64_t *numbers = nnt_draft_alloc(at->draft, taps->length, sizeof *numbers);
    for (size_t i = 0; numbers && i < taps->length; i++)
        numbers[i] = (int64_t)places[i];
    nnt_draft_value *list = nnt_draft_integers(at->draft, taps->length, numbers);
    nnt_draft_value *y = NNT_NODE(at->draft, "Gather", nnt_onnx_input(at, 0), list);
    return nnt_draft_int(at->draft, y, "axis", taps->axis);
}

static nnt_draft_value *export_taps(const nnt_onnx_step *at)
{
    nnt_draft *draft = at->draft;
    nnt_taps taps;
    if (!nnt_taps_of(at->node, &draft->region, &taps)) {
        draft->out_of_memory = true;
        return NULL;
    }
    nnt_draft_value *y = pick(at, &taps, taps.near);
    if (!taps.leans)
        return y;
    nnt_shape spread = nnt_taps_spread(&taps, taps.axis, result_shape(at).rank);
    nnt_draft_value *rise = NNT_NODE(draft, "Sub", pick(at, &taps, taps.far), y);
    rise = NNT_NODE(draft, "Mul", rise, nnt_draft_floats(draft, spread, taps.leans));
    return NNT_NODE(draft, "Add", y, rise);
}

const nnt_onnx_rule nnt_onnx_movement_rules[] = {
    {&nnt_op_relayout, export_identity, NULL},
    {&nnt_op_stop_gradient, export_identity, NULL},
    {&nnt_op_round_half, export_identity, NULL},
    {&nnt_op_wrap_index, export_identity, NULL}, /* ONNX's gathers count from the end too. */
    {&nnt_op_constant, export_constant, NULL},
    {&nnt_op_fill, export_fill, NULL},
    {&nnt_op_positions, export_positions, NULL},
    {&nnt_op_reshape, export_reshape, NULL},
    {&nnt_op_permute, export_permute, NULL},
    {&nnt_op_expand, export_expand, NULL},
    {&nnt_op_concat, export_concat, "Concat"},
    {&nnt_op_slice, export_slice, NULL},
    {&nnt_op_embedding, export_embedding, NULL},
    {&nnt_op_gather, export_gather, NULL},
    {&nnt_op_resample, export_taps, NULL},
    {&nnt_op_cycle, export_taps, NULL},
    {&nnt_op_channel_shuffle, export_taps, NULL},
    {&nnt_op_stretch, export_taps, NULL},
    {0},
};
