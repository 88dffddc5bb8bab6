/* Gradient cases for the ops of dense and convolutional networks. */
#include "tests/engine/op_cases/cases.h"

#include "engine/ops/activation.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/batch_norm.h"
#include "engine/ops/boundary.h"
#include "engine/ops/conv.h"
#include "engine/ops/dropout.h"
#include "engine/ops/loss.h"
#include "engine/ops/matmul.h"
#include "engine/ops/matmul_tile.h"
#include "engine/ops/movement.h"
#include "engine/ops/plugin.h"
#include "engine/ops/pooling.h"

static nnt_tensor *images(case_builder *b)
{
    return case_variable(b, NNT_SHAPE(2, 3, 5, 4));
}

static nnt_tensor *reshape(case_builder *b, const nnt_op_def *op)
{
    nnt_type type = nnt_type_of_floats(NNT_SHAPE(2, 10, 6));
    return NNT_EMIT(b->graph, op, &type, images(b));
}

static nnt_tensor *relayout(case_builder *b, const nnt_op_def *op)
{
    nnt_layout layout = b->variant ? NNT_FILTERS_LAST : NNT_CHANNELS_LAST;
    return NNT_EMIT(b->graph, op, &layout, images(b));
}

static nnt_tensor *permute(case_builder *b, const nnt_op_def *op)
{
    static const nnt_permute_attrs orders[] = {{{0, 2, 3, 1}}, {{0, 2, 1, 3}}, {{3, 2, 1, 0}}};
    return NNT_EMIT(b->graph, op, &orders[b->variant], images(b));
}

static nnt_tensor *add(case_builder *b, const nnt_op_def *op)
{
    nnt_tensor *x = images(b);
    return NNT_EMIT(b->graph, op, NULL, x, b->variant ? x : images(b));
}

static nnt_tensor *matmul(case_builder *b, const nnt_op_def *op)
{
    nnt_matmul_attrs attrs = {b->variant & 1, b->variant & 2};
    nnt_tensor *left = case_variable(b, attrs.transpose_a ? NNT_SHAPE(4, 6) : NNT_SHAPE(2, 3, 4));
    nnt_tensor *right = case_variable(b, attrs.transpose_b ? NNT_SHAPE(5, 4) : NNT_SHAPE(4, 5));
    return NNT_EMIT(b->graph, op, &attrs, left, right, case_variable(b, NNT_SHAPE(5)));
}

static nnt_tensor *matmul_tile(case_builder *b, const nnt_op_def *op)
{
    nnt_tensor *x = case_variable(b, NNT_SHAPE(2, 3, 5));
    nnt_tensor *top = case_variable(b, NNT_SHAPE(3, 4));
    nnt_tensor *bottom = case_variable(b, NNT_SHAPE(2, 4));
    nnt_tensor *bias = case_variable(b, NNT_SHAPE(4));
    nnt_matmul_tile_attrs tiles[] = {{0, 3, 5}, {3, 2, 5}};
    nnt_tensor *sum = NNT_EMIT(b->graph, op, &tiles[0], NULL, x, top, NULL);
    return NNT_EMIT(b->graph, op, &tiles[1], sum, x, bottom, bias);
}

static const nnt_window_spec windows[] = {
    {{2, 2}, {2, 2}, {1, 1}, {0}},
    {{3, 2}, {2, 1}, {1, 1}, {.mode = NNT_PAD_SAME}},
    {{2, 3}, {1, 2}, {2, 1}, {.before = {0, 2}, .after = {1, 0}}},
};

static nnt_tensor *conv(case_builder *b, const nnt_op_def *op)
{
    nnt_tensor *x = images(b);
    nnt_window window = nnt_window_over(b->graph, x, &windows[b->variant], 2);
    nnt_tensor *filter = case_variable(b, NNT_SHAPE(2, 3, window.kernel_h, window.kernel_w));
    return NNT_EMIT(b->graph, op, &window, x, filter, case_variable(b, NNT_SHAPE(2)));
}

static nnt_tensor *pool(case_builder *b, const nnt_op_def *op)
{
    static const nnt_window_spec whole = {{5, 4}, {1, 1}, {1, 1}, {0}};
    nnt_tensor *x = images(b);
    const nnt_window_spec *spec = op == &nnt_op_global_max_pool ? &whole : &windows[b->variant];
    nnt_window window = nnt_window_over(b->graph, x, spec, 3);
    return NNT_EMIT(b->graph, op, &window, x);
}

static nnt_tensor *batch_norm(case_builder *b, const nnt_op_def *op)
{
    nnt_batch_norm_attrs attrs = {b->variant & 1 ? 3 : 1, 1e-3F, b->variant & 2};
    nnt_tensor *x = images(b);
    nnt_shape channels = NNT_SHAPE(x->type.shape.dims[attrs.axis]);
    nnt_tensor *mean = attrs.batch_statistics ? NNT_EMIT(b->graph, &nnt_op_moments, &attrs, x)
                                              : case_positive(b, channels, false);
    nnt_tensor *variance =
        attrs.batch_statistics ? nnt_tensor_sibling(mean, 1) : case_positive(b, channels, false);
    nnt_tensor *residual = images(b);
    nnt_tensor *gamma = case_variable(b, channels);
    nnt_tensor *beta = case_variable(b, channels);
    return NNT_EMIT(b->graph, op, &attrs, x, residual, mean, variance, gamma, beta);
}

static nnt_tensor *dropout(case_builder *b, const nnt_op_def *op)
{
    nnt_dropout_attrs attrs = {0.4F, 7};
    return NNT_EMIT(b->graph, op, &attrs, images(b));
}

/* Rows of labels sum to one, as the softmax loss requires. */
static nnt_tensor *loss(case_builder *b, const nnt_op_def *op)
{
    nnt_shape shape = NNT_SHAPE(3, 2, 4);
    nnt_tensor *label = NNT_EMIT(b->graph, &nnt_op_softmax, NULL, case_positive(b, shape, false));
    return NNT_EMIT(b->graph, op, NULL, case_variable(b, shape), label);
}

/* Every case ends in this op; here it also takes a second loss. */
static nnt_tensor *report_loss(case_builder *b, const nnt_op_def *op)
{
    nnt_tensor *x = case_variable(b, NNT_SHAPE(1));
    NNT_EMIT(b->graph, op, NULL, x);
    return x;
}

/* The example layer, which is linked into this suite. */
static nnt_tensor *plugin(case_builder *b, const nnt_op_def *op)
{
    nnt_plugin_attrs attrs = {
        nnt_plugin_entry.layer, {{0.25}, .n_inputs = 1, .inputs = {{{3, 5, 4}}}}, true};
    attrs.layer->configure(&attrs.setup, NULL);
    nnt_tensor *x = images(b);
    return NNT_EMIT(b->graph, op, &attrs, x, case_variable(b, NNT_SHAPE(1, 3)));
}

const op_case core_cases[] = {
    {&nnt_op_plugin, plugin, 1},
    {&nnt_op_matmul_tile, matmul_tile, 1},
    {&nnt_op_report_loss, report_loss, 1},
    {&nnt_op_reshape, reshape, 1},
    {&nnt_op_relayout, relayout, 2},
    {&nnt_op_permute, permute, 3},
    {&nnt_op_add, add, 2},
    {&nnt_op_relu, case_unary, 1},
    {&nnt_op_sigmoid, case_unary, 1},
    {&nnt_op_tanh, case_unary, 1},
    {&nnt_op_softmax, case_unary, 1},
    {&nnt_op_matmul, matmul, 4},
    {&nnt_op_conv, conv, 3},
    {&nnt_op_max_pool, pool, 2},
    {&nnt_op_average_pool, pool, 2},
    {&nnt_op_global_max_pool, pool, 1},
    {&nnt_op_batch_norm, batch_norm, 4},
    {&nnt_op_dropout, dropout, 1},
    {&nnt_op_mse, loss, 1},
    {&nnt_op_softmax_cross_entropy, loss, 1},
    {&nnt_op_sigmoid_cross_entropy, loss, 1},
    {0},
};
