/* Weighs classes, takes a caller's gradients, and stops gradients. */
#include "engine/ops/loss_weights.h"

#include "engine/ops/loss.h"

static int class_weights_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    nnt_shape rows = *nnt_input_shape(node, 0);
    rows.dims[rows.rank - 1] = 1;
    outputs[0] = nnt_type_of_floats(rows);
    return 1;
}

static double weight_of_row(const nnt_call *call, size_t row)
{
    const double *of_class = *(const double *const *)call->attrs;
    size_t classes = nnt_shape_last(nnt_input_shape(call->node, 0));
    const float *label = nnt_in(call, 0) + row * classes;
    double weight = 0;
    for (size_t i = 0; i < classes; i++)
        weight += of_class[i] * label[i];
    return weight;
}

static void class_weights_run(const nnt_call *call)
{
    size_t rows = nnt_tensor_count(call->node->outputs[0]);
    double total = 0;
    for (size_t row = 0; row < rows; row++)
        total += weight_of_row(call, row);
    double scale = total > 0 ? (double)rows / total : 0;
    for (size_t row = 0; row < rows; row++)
        nnt_out(call, 0)[row] = (float)(weight_of_row(call, row) * scale);
}

const nnt_op_def nnt_op_class_weights = {
    .name = "class_weights",
    .n_inputs = 1,
    .attrs_bytes = sizeof(const double *),
    .flags = NNT_OP_NO_GRADIENT | NNT_OP_MIXES_SAMPLES,
    .infer = class_weights_infer,
    .run = class_weights_run,
};

static double parts_in_batch(const nnt_step *step)
{
    return step->samples ? (double)step->batch / (double)step->samples : 1;
}

static double given_loss_span(const nnt_call *call, size_t first, size_t count)
{
    return call->kernels->span->dot(count, nnt_in(call, 0) + first, nnt_in(call, 1) + first);
}

static void given_loss_run(const nnt_call *call)
{
    *nnt_out(call, 0) = (float)(nnt_call_sum(call, given_loss_span) * parts_in_batch(call->step));
}

static void given_loss_build_grad(const nnt_grad *grad)
{
    grad->dx[0] = NNT_EMIT(grad->graph, &nnt_op_given_loss_grad, NULL, grad->x[1], grad->dy[0]);
}

const nnt_op_def nnt_op_given_loss = {
    .name = "given_loss",
    .n_inputs = 2,
    .infer = nnt_infer_loss,
    .scratch = nnt_scratch_for_sum,
    .run = given_loss_run,
    .build_grad = given_loss_build_grad,
};

static void given_loss_grad_span(const nnt_call *call, size_t first, size_t count)
{
    float scale = (float)(*nnt_in(call, 1) * parts_in_batch(call->step));
    call->kernels->span->affine(count, scale, 0, nnt_in(call, 0) + first, nnt_out(call, 0) + first);
}

static void given_loss_grad_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), given_loss_grad_span);
}

const nnt_op_def nnt_op_given_loss_grad = {
    .name = "given_loss_grad",
    .n_inputs = 2,
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_like_input,
    .run = given_loss_grad_run,
    .in_place_inputs = 1,
};

const nnt_op_def nnt_op_stop_gradient = {
    .name = "stop_gradient",
    .n_inputs = 1,
    .flags = NNT_OP_VIEW | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_like_input,
    .layout = nnt_layout_shared,
};
