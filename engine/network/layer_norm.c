/* Normalisation. */
#include "engine/network/layer_operators.h"

#include <inttypes.h>

#include "engine/ops/arithmetic.h"
#include "engine/ops/batch_norm.h"
#include "engine/ops/binary.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/layer_norm.h"
#include "engine/ops/movement.h"
#include "engine/ops/unary.h"

enum {
    SCALE = 1,
    BIAS = 2,
    MEAN = 3,
    VARIANCE = 4,
    /* Before it, a group norm has a scale and a bias for each group rather than each channel. */
    CHANNEL_SCALES_OPSET = 21,
};

static float read_epsilon(nnt_import *im)
{
    return (float)nnt_import_real(im, "epsilon", 1e-5);
}

static void set_like_input(nnt_import *im, nnt_tensor *y)
{
    nnt_import_set(im, 0, NNT_ELEMENT_FLOAT,
                   nnt_emit_reshape(im->graph, y, nnt_import_input(im, 0)->shape));
}

void nnt_import_batch_norm(nnt_import *im)
{
    static const char *const names[] = {
        [SCALE] = "scale", [BIAS] = "bias", [MEAN] = "mean", [VARIANCE] = "variance"};
    nnt_import_require(im, "training_mode", 0);
    for (size_t output = 1; output < im->node->n_outputs; output++) {
        if (nnt_import_wants(im, output))
            nnt_import_fail(im, "the outputs of training mode are not supported");
    }
    nnt_tensor *inputs[NNT_NORM_INPUTS] = {[NNT_NORM_X] = nnt_import_as_images(im)};
    nnt_shape channels = NNT_SHAPE(inputs[NNT_NORM_X]->type.shape.dims[1]);
    for (size_t input = SCALE; input <= VARIANCE; input++) {
        if (!nnt_import_check_shape(im, input, names[input], channels))
            return;
    }
    inputs[NNT_NORM_GAMMA] = nnt_import_tensor(im, SCALE);
    inputs[NNT_NORM_BETA] = nnt_import_tensor(im, BIAS);
    inputs[NNT_NORM_MEAN] = nnt_import_variable(im, MEAN, NNT_STATISTIC, NNT_ROW_MAJOR);
    inputs[NNT_NORM_VARIANCE] = nnt_import_variable(im, VARIANCE, NNT_STATISTIC, NNT_ROW_MAJOR);
    nnt_batch_norm_attrs attrs = {.axis = 1, .epsilon = read_epsilon(im)};
    set_like_input(im,
                   nnt_graph_emit(im->graph, &nnt_op_batch_norm, &attrs, inputs, NNT_NORM_INPUTS));
}

static nnt_tensor *normalize_runs(nnt_import *im, nnt_tensor *x, nnt_tensor *gamma,
                                  nnt_tensor *beta)
{
    nnt_layer_norm_attrs attrs = {read_epsilon(im), .centered = true};
    return NNT_EMIT(im->graph, &nnt_op_layer_norm, &attrs, x, gamma, beta);
}

/* Normalises `groups` equal parts of each sample, then scales and shifts `parts` equal parts. */
static void lower_groups(nnt_import *im, nnt_tensor *images, size_t groups, size_t parts)
{
    nnt_graph *graph = im->graph;
    if (!nnt_import_check_shape(im, SCALE, "scale", NNT_SHAPE(parts)) ||
        !nnt_import_check_shape(im, BIAS, "bias", NNT_SHAPE(parts)))
        return;
    size_t samples = images->type.shape.dims[0];
    size_t count = nnt_tensor_count(images) / samples;
    nnt_type run = nnt_type_of_floats(NNT_SHAPE(count / groups));
    nnt_tensor *y = nnt_emit_reshape(graph, images, NNT_SHAPE(samples, groups, count / groups));
    y = normalize_runs(im, y, nnt_emit_fill(graph, &run, 1), NULL);
    y = nnt_emit_reshape(graph, y, NNT_SHAPE(samples, parts, count / parts));

    /* Exporters spell a group norm as an instance norm by constant ones and zeros. */
    nnt_shape column = NNT_SHAPE(parts, 1);
    if (!nnt_import_is_all(im, SCALE, 1))
        y = nnt_emit_multiply(graph, y,
                              nnt_emit_reshape(graph, nnt_import_tensor(im, SCALE), column));
    if (!nnt_import_is_all(im, BIAS, 0))
        y = nnt_emit_add(graph, y, nnt_emit_reshape(graph, nnt_import_tensor(im, BIAS), column));
    set_like_input(im, y);
}

void nnt_import_instance_norm(nnt_import *im)
{
    nnt_tensor *images = nnt_import_as_images(im);
    size_t channels = images->type.shape.dims[1];
    lower_groups(im, images, channels, channels);
}

void nnt_import_group_norm(nnt_import *im)
{
    nnt_tensor *images = nnt_import_as_images(im);
    size_t channels = images->type.shape.dims[1];
    int64_t groups = nnt_import_integer(im, "num_groups", 0);
    nnt_import_require(im, "stash_type", 1);
    if (groups < 1 || (uint64_t)channels % (uint64_t)groups) {
        nnt_import_fail(im, "num_groups is %" PRId64 ", but must divide the %zu channels", groups,
                        channels);
        return;
    }
    bool by_channel = im->network->opset >= CHANNEL_SCALES_OPSET;
    lower_groups(im, images, (size_t)groups, by_channel ? channels : (size_t)groups);
}

/* A scale or a bias, with one element for each of a run. */
static nnt_tensor *read_for_run(nnt_import *im, size_t input, nnt_shape run)
{
    nnt_tensor *given = nnt_import_tensor(im, input);
    if (!given)
        return NULL;
    nnt_shape flat = NNT_SHAPE(nnt_shape_count(&run));
    while (run.rank < given->type.shape.rank)
        run = nnt_shape_of_batch(&run, 1);
    return nnt_emit_reshape(im->graph, nnt_emit_expand(im->graph, given, run), flat);
}

/* The optional outputs: the mean, and the reciprocal of the deviation. */
static void set_statistics(nnt_import *im, nnt_tensor *x, nnt_shape shape)
{
    nnt_graph *graph = im->graph;
    nnt_tensor *mean = nnt_emit_mean(graph, x, shape);
    nnt_tensor *squares = nnt_emit_pow(graph, nnt_emit_subtract(graph, x, mean), 2);
    nnt_tensor *variance = nnt_emit_mean(graph, squares, shape);
    variance = nnt_emit_affine(graph, variance, 1, read_epsilon(im));
    nnt_import_set(im, 1, NNT_ELEMENT_FLOAT, mean);
    nnt_import_set(im, 2, NNT_ELEMENT_FLOAT, nnt_emit_pow(graph, variance, -0.5F));
}

void nnt_import_layer_norm(nnt_import *im)
{
    nnt_tensor *x = nnt_import_tensor(im, 0);
    nnt_shape outer = x->type.shape;
    size_t first = nnt_import_axis(im, nnt_import_integer(im, "axis", -1), outer.rank);
    nnt_import_require(im, "stash_type", 1);
    nnt_shape run = {0};
    for (size_t axis = first; axis < outer.rank; axis++) {
        run.dims[run.rank++] = outer.dims[axis];
        outer.dims[axis] = 1;
    }
    nnt_tensor *gamma = read_for_run(im, SCALE, run);
    nnt_tensor *beta = read_for_run(im, BIAS, run);
    nnt_import_set(im, 0, NNT_ELEMENT_FLOAT, normalize_runs(im, x, gamma, beta));
    if (nnt_import_wants(im, 1) || nnt_import_wants(im, 2))
        set_statistics(im, x, outer);
}
