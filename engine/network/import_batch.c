/* Runs a network at a batch other than the one that its constants hold.
 *
 * Shape arithmetic goes on seeing the exported batch, so known values never change. Each value that
 * depends on the inputs has a place for the batch, found by comparing its shape with the exported
 * one. A reshape carries the place over, and a constant is repeated where it meets the batch. */
#include "engine/network/shape_values.h"

#include <string.h>

#define RECURRENT "LSTM GRU RNN"

/* These take each position along the first axis alone. */
#define BATCH_FIRST                                                                                \
    "Conv ConvTranspose MaxPool AveragePool LpPool GlobalAveragePool GlobalMaxPool LRN Resize "    \
    "Upsample BatchNormalization InstanceNormalization GroupNormalization DepthToSpace "           \
    "SpaceToDepth"

/* The inputs of these do not line up with each other. */
#define UNALIGNED                                                                                  \
    BATCH_FIRST " Reshape Expand Tile Slice Split Pad Gather GatherND ScatterND Einsum CastLike"

enum {
    RESIZE_SIZES_INPUT = 3,
};

static bool is_one_of(const nnt_import *im, const char *types)
{
    return nnt_words_include(types, im->node->type);
}

nnt_batch_place nnt_batch_of_input(const nnt_import *im, size_t input)
{
    if (input >= im->node->n_inputs || im->node->inputs[input] == NNT_NO_VALUE)
        return (nnt_batch_place){0};
    return im->state->notes[im->node->inputs[input]].place;
}

bool nnt_batch_lies_along(const nnt_import *im, size_t input, size_t axis)
{
    nnt_batch_place place = nnt_batch_of_input(im, input);
    return place.run && place.axis == axis;
}

void nnt_batch_set_place(nnt_import *im, size_t output, nnt_batch_place place)
{
    if (nnt_import_wants(im, output))
        im->state->notes[im->node->outputs[output]].place = place;
}

nnt_shape nnt_batch_exported_shape(const nnt_import *im, size_t input)
{
    const nnt_shape *exported = im->state->job->exported_shapes;
    return exported ? exported[im->node->inputs[input]] : im->state->inputs[input]->shape;
}

/* The run with which an axis would hold samples that lie `inner` elements apart, or 0. */
static size_t run_along(const nnt_shape *shape, size_t axis, size_t inner, size_t samples)
{
    size_t stride = nnt_shape_span(shape, axis + 1, shape->rank);
    size_t run = inner % stride ? 0 : inner / stride;
    return run && shape->dims[axis] % (run * samples) == 0 ? run : 0;
}

/* A batch of one leaves no trace, so it may fit the end of one axis and the start of the next. An
 * axis of length 1 is likeliest, and then the later one, as in batch times heads. The last axis
 * holds features, so there it is the earlier one, as in sequence times batch. */
static size_t likeliest_axis(const nnt_shape *shape, size_t inner, size_t samples)
{
    size_t best = NNT_NO_VALUE;
    for (size_t axis = 0; axis < shape->rank; axis++) {
        if (!run_along(shape, axis, inner, samples))
            continue;
        if (shape->dims[axis] == 1)
            return axis;
        if (best == NNT_NO_VALUE || axis + 1 < shape->rank)
            best = axis;
    }
    return best;
}

nnt_shape nnt_batch_reshape(nnt_import *im, nnt_shape exported, size_t hint)
{
    nnt_batch_place place = nnt_batch_of_input(im, 0);
    if (!place.run || nnt_import_failed(im))
        return exported;
    size_t samples = im->state->job->exported_batch;
    const nnt_shape *from = &im->state->inputs[0]->shape;
    size_t inner = place.run * nnt_shape_span(from, place.axis + 1, from->rank);
    size_t axis = hint != NNT_NO_VALUE ? hint : likeliest_axis(&exported, inner, samples);
    if (axis == NNT_NO_VALUE) {
        nnt_import_fail(im, "its shape leaves no axis for the batch");
        return exported;
    }
    nnt_batch_set_place(im, 0, (nnt_batch_place){axis, run_along(&exported, axis, inner, samples)});
    exported.dims[axis] = exported.dims[axis] / samples * im->at->batch;
    return exported;
}

unsigned nnt_batch_repeats(const nnt_import *im, size_t input)
{
    const nnt_value *value = im->state->inputs[input];
    unsigned repeats = im->state->notes[im->node->inputs[input]].repeats;
    if (!im->state->job->exported_batch || !nnt_value_is_known(value))
        return repeats;
    size_t count = nnt_shape_count(&value->shape);
    for (size_t axis = 0; count && axis < value->shape.rank; axis++) {
        size_t stride = nnt_shape_span(&value->shape, axis + 1, value->shape.rank);
        size_t i = 0;
        while (i < count && (i / stride % value->shape.dims[axis] == 0 ||
                             nnt_value_at(value, i) == nnt_value_at(value, i - stride)))
            i++;
        repeats |= i == count ? 1U << axis : 0;
    }
    return repeats;
}

void nnt_batch_set_repeats(nnt_import *im, unsigned repeats)
{
    if (nnt_import_wants(im, 0))
        im->state->notes[im->node->outputs[0]].repeats = repeats;
}

static void replace_input(nnt_import *im, size_t input, nnt_value value)
{
    nnt_value *copy = nnt_import_keep(im, 1, sizeof *copy);
    if (copy) {
        *copy = value;
        im->state->inputs[input] = copy;
    }
}

/* Gives every sample what an input holds for the first. */
static void repeat_first_sample(nnt_import *im, size_t input, size_t axis, size_t run)
{
    const nnt_value *value = im->state->inputs[input];
    size_t samples = im->state->job->exported_batch;
    size_t batch = im->at->batch;
    size_t length = value->shape.dims[axis] / samples * batch;
    size_t *positions = nnt_import_scratch(im, length, sizeof *positions);
    if (!positions)
        return;
    for (size_t i = 0; i < length; i++)
        positions[i] = i / (run * batch) * run * samples + i % run;
    nnt_value repeated = nnt_value_take(im, value, axis, positions, length);
    replace_input(im, input, nnt_value_of_tensor(value->element, nnt_value_tensor(im, &repeated)));
}

/* Adapts an input without the batch to input `leader`, with which its last axes line up. */
static void adapt_aligned(nnt_import *im, size_t input, size_t leader)
{
    nnt_batch_place place = nnt_batch_of_input(im, leader);
    nnt_shape exported = nnt_batch_exported_shape(im, leader);
    const nnt_shape *shape = &im->state->inputs[input]->shape;
    size_t from_end = exported.rank - place.axis;
    if (from_end > shape->rank || (from_end <= 2 && is_one_of(im, "MatMul Gemm")) ||
        (input < NNT_FIRST_STATE_INPUT && is_one_of(im, RECURRENT)))
        return;
    size_t axis = shape->rank - from_end;
    size_t length = shape->dims[axis];
    bool broadcasts = length == 1 && !is_one_of(im, RECURRENT " Concat GatherElements");
    if (length != exported.dims[place.axis] || broadcasts)
        return;
    if (im->state->job->exported_batch == 1 || (nnt_batch_repeats(im, input) >> axis & 1))
        repeat_first_sample(im, input, axis, place.run);
    else
        nnt_import_fail(im, "one of its inputs holds a constant for each place in the batch");
}

static void adapt_sizes(nnt_import *im)
{
    const nnt_value *sizes = nnt_import_input(im, RESIZE_SIZES_INPUT);
    const nnt_shape *shape = &im->state->inputs[0]->shape;
    if (!sizes || !nnt_value_is_known(sizes) || nnt_shape_count(&sizes->shape) != shape->rank)
        return;
    double *elements = nnt_import_keep(im, shape->rank, sizeof *elements);
    for (size_t i = 0; elements && i < shape->rank; i++)
        elements[i] = i ? nnt_value_at(sizes, i) : (double)shape->dims[0];
    replace_input(im, RESIZE_SIZES_INPUT,
                  (nnt_value){sizes->element, sizes->shape, .known = elements});
}

/* Whether the node keeps samples apart, as far as its shapes and axes will not show. */
static bool suits_operator(nnt_import *im, size_t axis, size_t rank)
{
    if (is_one_of(im, BATCH_FIRST))
        return axis == 0;
    if (is_one_of(im, RECURRENT))
        return axis == (nnt_import_integer(im, "layout", 0) ? 0 : 1);
    if (is_one_of(im, "Trilu"))
        return axis + 2 < rank;
    if (is_one_of(im, "LayerNormalization"))
        return axis < nnt_import_any_axis(im, nnt_import_integer(im, "axis", -1), rank);
    if (is_one_of(im, "Softmax LogSoftmax") && im->network->opset < 13)
        return axis < nnt_import_any_axis(im, nnt_import_integer(im, "axis", 1), rank);
    return true;
}

static size_t first_with_batch(const nnt_import *im)
{
    for (size_t i = 0; i < im->node->n_inputs; i++) {
        if (nnt_batch_of_input(im, i).run)
            return i;
    }
    return NNT_NO_VALUE;
}

void nnt_batch_adapt_inputs(nnt_import *im)
{
    size_t leader = first_with_batch(im);
    if (leader == NNT_NO_VALUE)
        return;
    size_t rank = im->state->inputs[leader]->shape.rank;
    if (!suits_operator(im, nnt_batch_of_input(im, leader).axis, rank))
        nnt_import_fail(im, "it works along the batch");
    if (is_one_of(im, "Resize"))
        adapt_sizes(im);
    for (size_t i = 0; i < im->node->n_inputs && !is_one_of(im, UNALIGNED); i++) {
        if (im->state->inputs[i] && !nnt_batch_of_input(im, i).run)
            adapt_aligned(im, i, leader);
    }
}

/* The run of the inputs whose batch lies along an axis of this length, or 0 if they disagree. */
static size_t run_of_inputs(const nnt_import *im, size_t length)
{
    size_t run = 0;
    for (size_t i = 0; i < im->node->n_inputs; i++) {
        nnt_batch_place place = nnt_batch_of_input(im, i);
        if (!place.run || im->state->inputs[i]->shape.dims[place.axis] != length)
            continue;
        if (run && run != place.run)
            return 0;
        run = place.run;
    }
    return run;
}

static nnt_batch_place find_place(const nnt_import *im, const nnt_shape *shape, nnt_shape exported)
{
    size_t axis = 0;
    while (axis < shape->rank && shape->dims[axis] == exported.dims[axis])
        axis++;
    if (axis == shape->rank)
        return (nnt_batch_place){0};
    exported.dims[axis] = exported.dims[axis] / im->state->job->exported_batch * im->at->batch;
    bool alone = nnt_shape_equal(shape, &exported);
    return (nnt_batch_place){axis, alone ? run_of_inputs(im, shape->dims[axis]) : 0};
}

void nnt_batch_place_outputs(nnt_import *im)
{
    if (first_with_batch(im) == NNT_NO_VALUE)
        return;
    bool only_reads_type = is_one_of(im, "CastLike") && !nnt_batch_of_input(im, 0).run;
    for (size_t i = 0; i < im->node->n_outputs && !only_reads_type; i++) {
        size_t index = im->node->outputs[i];
        if (!nnt_import_wants(im, i) || im->state->notes[index].place.run ||
            nnt_value_is_known(&im->values[index]))
            continue;
        nnt_batch_place place =
            find_place(im, &im->values[index].shape, im->state->job->exported_shapes[index]);
        if (!place.run)
            nnt_import_fail(im, "it mixes the samples of a batch");
        nnt_batch_set_place(im, i, place);
    }
}
