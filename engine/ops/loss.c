/* Losses and their common gradient. */
#include "engine/ops/loss.h"

#include <math.h>

#include "engine/ops/activation.h"
#include "engine/ops/binary.h"
#include "engine/ops/movement.h"
#include "engine/ops/stretch.h"

/* Keeps the divergence and its gradient finite where a prediction is zero. */
#define SMALLEST_CHANCE 1e-7F

int nnt_infer_loss(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    NNT_TRY(nnt_infer_elementwise(node, outputs, err));
    outputs[0] = nnt_type_of_floats(NNT_SHAPE(1));
    return 1;
}

static void set_loss(const nnt_call *call, double sum, size_t divisor)
{
    *nnt_out(call, 0) = (float)(sum / (double)divisor);
}

static void build_loss_grad(const nnt_grad *grad, nnt_tensor *prediction, float scale)
{
    grad->dx[0] =
        NNT_EMIT(grad->graph, &nnt_op_loss_grad, &scale, prediction, grad->x[1], grad->dy[0]);
}

static double mse_span(const nnt_call *call, size_t first, size_t count)
{
    return call->kernels->span->squared_distance(count, nnt_in(call, 0) + first,
                                                 nnt_in(call, 1) + first);
}

static void mse_run(const nnt_call *call)
{
    set_loss(call, nnt_call_sum(call, mse_span), nnt_input_count(call->node, 0));
}

static void mse_build_grad(const nnt_grad *grad)
{
    build_loss_grad(grad, grad->x[0], 2 / (float)nnt_tensor_count(grad->x[0]));
}

const nnt_op_def nnt_op_mse = {
    .name = "mse",
    .n_inputs = 2,
    .infer = nnt_infer_loss,
    .scratch = nnt_scratch_for_sum,
    .run = mse_run,
    .build_grad = mse_build_grad,
};

static size_t softmax_cross_scratch(const nnt_node *node, const nnt_target *target)
{
    (void)target;
    return nnt_shape_last(nnt_input_shape(node, 0)) * sizeof(float);
}

/* -log p[i] = log(sum(exp(x - max))) - (x[i] - max) */
static double row_cross_entropy(const nnt_call *call, const float *x, const float *label,
                                size_t count)
{
    float highest = x[0];
    for (size_t i = 1; i < count; i++)
        highest = x[i] > highest ? x[i] : highest;
    float *powers = call->workers.scratch;
    call->kernels->span->affine(count, 1, -highest, x, powers);
    call->kernels->span->exp(count, powers, powers);

    double total = 0;
    double label_total = 0;
    double weighted = 0;
    for (size_t i = 0; i < count; i++) {
        total += powers[i];
        label_total += label[i];
        weighted += label[i] * ((double)x[i] - highest);
    }
    return label_total * log(total) - weighted;
}

static void softmax_cross_run(const nnt_call *call)
{
    const nnt_shape *shape = nnt_input_shape(call->node, 0);
    size_t columns = nnt_shape_last(shape);
    size_t count = nnt_shape_count(shape);
    double sum = 0;
    for (size_t row = 0; row < count; row += columns)
        sum += row_cross_entropy(call, nnt_in(call, 0) + row, nnt_in(call, 1) + row, columns);
    set_loss(call, sum, shape->dims[0]);
}

/* As in NNTrainer, this takes each row of labels to sum to one. */
static void softmax_cross_build_grad(const nnt_grad *grad)
{
    nnt_tensor *probabilities = NNT_EMIT(grad->graph, &nnt_op_softmax, NULL, grad->x[0]);
    build_loss_grad(grad, probabilities, 1 / (float)grad->x[0]->type.shape.dims[0]);
}

const nnt_op_def nnt_op_softmax_cross_entropy = {
    .name = "softmax_cross_entropy",
    .n_inputs = 2,
    .infer = nnt_infer_loss,
    .scratch = softmax_cross_scratch,
    .run = softmax_cross_run,
    .build_grad = softmax_cross_build_grad,
};

static double sigmoid_cross_span(const nnt_call *call, size_t first, size_t count)
{
    const float *x = nnt_in(call, 0) + first;
    const float *label = nnt_in(call, 1) + first;
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += fmaxf(x[i], 0) - x[i] * label[i] + log1pf(expf(-fabsf(x[i])));
    return sum;
}

static void sigmoid_cross_run(const nnt_call *call)
{
    set_loss(call, nnt_call_sum(call, sigmoid_cross_span), nnt_input_count(call->node, 0));
}

static void sigmoid_cross_build_grad(const nnt_grad *grad)
{
    nnt_tensor *probabilities = NNT_EMIT(grad->graph, &nnt_op_sigmoid, NULL, grad->x[0]);
    build_loss_grad(grad, probabilities, 1 / (float)nnt_tensor_count(grad->x[0]));
}

const nnt_op_def nnt_op_sigmoid_cross_entropy = {
    .name = "sigmoid_cross_entropy",
    .n_inputs = 2,
    .infer = nnt_infer_loss,
    .scratch = nnt_scratch_for_sum,
    .run = sigmoid_cross_run,
    .build_grad = sigmoid_cross_build_grad,
};

static void loss_grad_span(const nnt_call *call, size_t first, size_t count)
{
    float scale = *(const float *)call->attrs * *nnt_in(call, 2);
    float *dx = nnt_out(call, 0) + first;
    call->kernels->span->subtract(count, nnt_in(call, 0) + first, nnt_in(call, 1) + first, dx);
    call->kernels->span->affine(count, scale, 0, dx, dx);
}

static void loss_grad_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), loss_grad_span);
}

const nnt_op_def nnt_op_loss_grad = {
    .name = "loss_grad",
    .n_inputs = 3,
    .attrs_bytes = sizeof(float),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_like_input,
    .run = loss_grad_run,
    .in_place_inputs = 2,
};

static double kld_span(const nnt_call *call, size_t first, size_t count)
{
    const float *x = nnt_in(call, 0) + first;
    const float *label = nnt_in(call, 1) + first;
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        double chance = x[i] < SMALLEST_CHANCE ? SMALLEST_CHANCE : x[i];
        if (label[i] > 0)
            sum += label[i] * log(label[i] / chance);
    }
    return sum;
}

static void kld_run(const nnt_call *call)
{
    set_loss(call, nnt_call_sum(call, kld_span), nnt_input_shape(call->node, 0)->dims[0]);
}

static void kld_build_grad(const nnt_grad *grad)
{
    grad->dx[0] =
        NNT_EMIT(grad->graph, &nnt_op_kld_grad, NULL, grad->x[0], grad->x[1], grad->dy[0]);
}

const nnt_op_def nnt_op_kld = {
    .name = "kld",
    .n_inputs = 2,
    .infer = nnt_infer_loss,
    .scratch = nnt_scratch_for_sum,
    .run = kld_run,
    .build_grad = kld_build_grad,
};

static void kld_grad_span(const nnt_call *call, size_t first, size_t count)
{
    float scale = -*nnt_in(call, 2) / (float)nnt_input_shape(call->node, 0)->dims[0];
    const float *x = nnt_in(call, 0) + first;
    const float *label = nnt_in(call, 1) + first;
    float *dx = nnt_out(call, 0) + first;
    for (size_t i = 0; i < count; i++)
        dx[i] = x[i] < SMALLEST_CHANCE ? 0 : scale * label[i] / x[i];
}

static void kld_grad_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), kld_grad_span);
}

const nnt_op_def nnt_op_kld_grad = {
    .name = "kld_grad",
    .n_inputs = 3,
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_like_input,
    .run = kld_grad_run,
    .in_place_inputs = 2,
};

static void constant_run(const nnt_call *call)
{
    *nnt_out(call, 0) = 1;
}

static void constant_build_grad(const nnt_grad *grad)
{
    nnt_stretch_attrs repeat = {.factor = nnt_tensor_count(grad->x[0])};
    nnt_tensor *repeated = nnt_emit_stretch(grad->graph, grad->dy[0], repeat);
    grad->dx[0] = nnt_emit_reshape(grad->graph, repeated, grad->x[0]->type.shape);
}

const nnt_op_def nnt_op_constant_derivative = {
    .name = "constant_derivative",
    .n_inputs = 2,
    .flags = NNT_OP_MIXES_SAMPLES,
    .infer = nnt_infer_loss,
    .run = constant_run,
    .build_grad = constant_build_grad,
};

static double softmax_cross_row(const nnt_call *call, size_t first, size_t count)
{
    return row_cross_entropy(call, nnt_in(call, 0) + first, nnt_in(call, 1) + first, count);
}

static double constant_row(const nnt_call *call, size_t first, size_t count)
{
    (void)call;
    (void)first;
    return (double)count;
}

static const struct {
    const nnt_op_def *op;
    nnt_span_sum_fn *of_row;
    bool per_sample; /* It averages over samples, not over elements. */
} row_losses[] = {
    {&nnt_op_mse, mse_span, false},
    {&nnt_op_softmax_cross_entropy, softmax_cross_row, true},
    {&nnt_op_sigmoid_cross_entropy, sigmoid_cross_span, false},
    {&nnt_op_kld, kld_span, true},
    {&nnt_op_constant_derivative, constant_row, false},
};

static int weighted_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    nnt_node unweighted = *node;
    unweighted.n_inputs = 2;
    return nnt_infer_loss(&unweighted, outputs, err);
}

static void weighted_run(const nnt_call *call)
{
    size_t kind = 0;
    while (row_losses[kind].op != *(const nnt_op_def *const *)call->attrs)
        kind++;
    const nnt_shape *shape = nnt_input_shape(call->node, 0);
    size_t columns = nnt_shape_last(shape);
    size_t count = nnt_shape_count(shape);
    double sum = 0;
    for (size_t row = 0; row < count / columns; row++)
        sum += nnt_in(call, 2)[row] * row_losses[kind].of_row(call, row * columns, columns);
    set_loss(call, sum, row_losses[kind].per_sample ? shape->dims[0] : count);
}

static void weighted_build_grad(const nnt_grad *grad)
{
    const nnt_op_def *loss = *(const nnt_op_def *const *)grad->attrs;
    loss->build_grad(grad);
    grad->dx[0] = nnt_emit_multiply(grad->graph, grad->dx[0], grad->x[2]);
}

const nnt_op_def nnt_op_weighted_loss = {
    .name = "weighted_loss",
    .n_inputs = 3,
    .attrs_bytes = sizeof(const nnt_op_def *),
    .infer = weighted_infer,
    .scratch = softmax_cross_scratch,
    .run = weighted_run,
    .build_grad = weighted_build_grad,
};

static double l2_penalty_span(const nnt_call *call, size_t first, size_t count)
{
    const float *w = nnt_in(call, 0) + first;
    return call->kernels->span->dot(count, w, w);
}

static void l2_penalty_run(const nnt_call *call)
{
    set_loss(call, *(const float *)call->attrs * nnt_call_sum(call, l2_penalty_span), 2);
}

const nnt_op_def nnt_op_l2_penalty = {
    .name = "l2_penalty",
    .n_inputs = 1,
    .attrs_bytes = sizeof(float),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_loss,
    .layout = nnt_layout_shared,
    .scratch = nnt_scratch_for_sum,
    .run = l2_penalty_run,
};
