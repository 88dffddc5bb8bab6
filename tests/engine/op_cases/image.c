/* Gradient cases for the image ops. */
#include "tests/engine/op_cases/cases.h"

#include "engine/ops/activation.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/conv.h"
#include "engine/ops/grouped_conv.h"
#include "engine/ops/layer_norm.h"
#include "engine/ops/loss.h"
#include "engine/ops/stretch.h"

static const nnt_window_spec windows[] = {
    {{2, 2}, {2, 2}, {1, 1}, {0}},
    {{3, 2}, {2, 1}, {1, 1}, {.mode = NNT_PAD_SAME}},
    {{2, 3}, {1, 2}, {2, 1}, {.before = {0, 2}, .after = {1, 0}}},
};

static nnt_tensor *images(case_builder *b)
{
    return case_variable(b, NNT_SHAPE(2, 4, 3, 4));
}

static nnt_tensor *conv_transpose(case_builder *b, const nnt_op_def *op)
{
    nnt_tensor *x = images(b);
    nnt_window window = nnt_window_giving(b->graph, x, &windows[b->variant], 2);
    nnt_tensor *filter = case_variable(b, NNT_SHAPE(4, 2, window.kernel_h, window.kernel_w));
    return NNT_EMIT(b->graph, op, &window, x, filter, case_variable(b, NNT_SHAPE(2)));
}

static nnt_tensor *grouped_conv(case_builder *b, const nnt_op_def *op)
{
    size_t groups = b->variant % 2 ? 4 : 2;
    size_t filters = b->variant % 2 ? 4 : 6;
    nnt_tensor *x = images(b);
    nnt_window window = nnt_window_over(b->graph, x, &windows[b->variant / 2], filters);
    nnt_grouped_conv_attrs attrs = {window, groups};
    nnt_tensor *filter =
        case_variable(b, NNT_SHAPE(filters, 4 / groups, window.kernel_h, window.kernel_w));
    return NNT_EMIT(b->graph, op, &attrs, x, filter, case_variable(b, NNT_SHAPE(filters)));
}

static nnt_tensor *stretch(case_builder *b, const nnt_op_def *op)
{
    nnt_stretch_attrs attrs = {b->variant % 4, 2 + b->variant % 3, b->variant >= 4};
    return NNT_EMIT(b->graph, op, &attrs, images(b));
}

static nnt_tensor *cycle(case_builder *b, const nnt_op_def *op)
{
    size_t length = b->variant ? 5 : 1;
    return NNT_EMIT(b->graph, op, &length, case_variable(b, NNT_SHAPE(2, 3)));
}

static nnt_tensor *layer_norm(case_builder *b, const nnt_op_def *op)
{
    nnt_layer_norm_attrs attrs = {1e-3F, b->variant & 1};
    nnt_shape span = b->variant & 2 ? NNT_SHAPE(3, 4) : NNT_SHAPE(4);
    nnt_tensor *x = images(b);
    nnt_tensor *gamma = case_variable(b, span);
    return NNT_EMIT(b->graph, op, &attrs, x, gamma, attrs.centered ? case_variable(b, span) : NULL);
}

static nnt_tensor *kld(case_builder *b, const nnt_op_def *op)
{
    nnt_shape shape = NNT_SHAPE(3, 2, 4);
    nnt_tensor *label = NNT_EMIT(b->graph, &nnt_op_softmax, NULL, case_positive(b, shape, false));
    return NNT_EMIT(b->graph, op, NULL, case_positive(b, shape, true), label);
}

/* By design its gradient is that of x's sum, not of its value. The two agree where that sum is
 * constant, as it is after a softmax; the layer's own test checks the ones. */
static nnt_tensor *constant_derivative(case_builder *b, const nnt_op_def *op)
{
    nnt_tensor *x = case_unary(b, &nnt_op_softmax);
    nnt_tensor *loss = NNT_EMIT(b->graph, op, NULL, x, case_positive(b, x->type.shape, false));
    return NNT_EMIT(b->graph, &nnt_op_add, NULL, loss, case_positive(b, NNT_SHAPE(1), true));
}

const op_case image_cases[] = {
    {&nnt_op_conv_transpose, conv_transpose, 3},
    {&nnt_op_grouped_conv, grouped_conv, 6},
    {&nnt_op_stretch, stretch, 8},
    {&nnt_op_cycle, cycle, 2},
    {&nnt_op_layer_norm, layer_norm, 4},
    {&nnt_op_kld, kld, 1},
    {&nnt_op_constant_derivative, constant_derivative, 1},
    {0},
};
