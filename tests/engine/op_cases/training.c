/* Gradient cases for the training ops. */
#include "tests/engine/op_cases/cases.h"

#include "engine/ops/activation.h"
#include "engine/ops/loss.h"
#include "engine/ops/loss_weights.h"

static const nnt_op_def *const losses[] = {&nnt_op_mse, &nnt_op_softmax_cross_entropy,
                                           &nnt_op_sigmoid_cross_entropy, &nnt_op_kld};

static nnt_tensor *weighted(case_builder *b, const nnt_op_def *op)
{
    nnt_shape shape = NNT_SHAPE(2, 1, 3, 4);
    nnt_tensor *label = NNT_EMIT(b->graph, &nnt_op_softmax, NULL, case_positive(b, shape, false));
    nnt_tensor *weights = case_positive(b, NNT_SHAPE(2, 1, 3, 1), false);
    return NNT_EMIT(b->graph, op, &losses[b->variant], case_positive(b, shape, true), label,
                    weights);
}

static nnt_tensor *given(case_builder *b, const nnt_op_def *op)
{
    nnt_shape shape = NNT_SHAPE(2, 1, 1, 3);
    nnt_tensor *x = case_variable(b, shape);
    return NNT_EMIT(b->graph, op, NULL, x, case_positive(b, shape, false));
}

const op_case training_cases[] = {
    {&nnt_op_weighted_loss, weighted, NNT_COUNT(losses)},
    {&nnt_op_given_loss, given, 1},
    {0},
};
