/* Batch normalisation over the fastest axis in memory. */
#include "engine/ops/batch_norm.h"

#include <string.h>

#include "engine/ops/arithmetic.h"

static nnt_layout axis_fastest(const nnt_node *node, size_t input)
{
    const nnt_batch_norm_attrs *attrs = node->attrs;
    return attrs->axis == 1 ? nnt_layout_image(node, input) : NNT_ROW_MAJOR;
}

static int moments_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    const nnt_batch_norm_attrs *attrs = node->attrs;
    outputs[0] = nnt_type_of_floats(NNT_SHAPE(nnt_input_shape(node, 0)->dims[attrs->axis]));
    outputs[1] = outputs[0];
    return 2;
}

static void moments_run(const nnt_call *call)
{
    size_t channels = nnt_tensor_channels(call->node->inputs[0]);
    call->kernels->channel->moments(&call->workers, nnt_input_count(call->node, 0) / channels,
                                    channels, call->in[0], call->out[0], call->out[1]);
}

const nnt_op_def nnt_op_moments = {
    .name = "moments",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_batch_norm_attrs),
    .flags = NNT_OP_NO_GRADIENT | NNT_OP_MIXES_SAMPLES,
    .infer = moments_infer,
    .layout = axis_fastest,
    .scratch = nnt_scratch_for_channels,
    .run = moments_run,
};

/* The ops here all take mean, variance, gamma and beta at the same places. */
static nnt_batch_norm norm_of(const nnt_call *call)
{
    const nnt_batch_norm_attrs *attrs = call->attrs;
    size_t channels = nnt_input_count(call->node, NNT_NORM_MEAN);
    return (nnt_batch_norm){
        .rows = nnt_input_count(call->node, 0) / channels,
        .channels = channels,
        .epsilon = attrs->epsilon,
        .mean = call->in[NNT_NORM_MEAN],
        .variance = call->in[NNT_NORM_VARIANCE],
        .gamma = call->in[NNT_NORM_GAMMA],
        .beta = call->in[NNT_NORM_BETA],
    };
}

static void batch_norm_run(const nnt_call *call)
{
    nnt_batch_norm norm = norm_of(call);
    call->kernels->channel->normalize(&call->workers, &norm, call->in[NNT_NORM_X],
                                      call->in[NNT_NORM_RESIDUAL], call->node->relu, call->out[0]);
}

static void batch_norm_build_grad(const nnt_grad *grad)
{
    nnt_tensor *const *x = grad->x;
    nnt_tensor *dgamma =
        NNT_EMIT(grad->graph, &nnt_op_batch_norm_grad, grad->attrs, grad->dy[0], x[NNT_NORM_X],
                 x[NNT_NORM_MEAN], x[NNT_NORM_VARIANCE], x[NNT_NORM_GAMMA], NULL);
    grad->dx[NNT_NORM_GAMMA] = dgamma;
    grad->dx[NNT_NORM_BETA] = nnt_tensor_sibling(dgamma, 1);
    grad->dx[NNT_NORM_X] = nnt_tensor_sibling(dgamma, 2);
    grad->dx[NNT_NORM_RESIDUAL] = grad->dy[0];
}

const nnt_op_def nnt_op_batch_norm = {
    .name = "batch_norm",
    .n_inputs = NNT_NORM_INPUTS,
    .attrs_bytes = sizeof(nnt_batch_norm_attrs),
    .flags = NNT_OP_FUSES_RELU,
    .infer = nnt_infer_like_input,
    .layout = axis_fastest,
    .scratch = nnt_scratch_for_channels,
    .run = batch_norm_run,
    .build_grad = batch_norm_build_grad,
    .in_place_inputs = 2,
};

static int fold_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = node->inputs[0]->type;
    outputs[1] = node->inputs[NNT_NORM_BETA]->type;
    return 2;
}

/* The filter is only scaled, and the bias is normalised like any pixel. */
static void fold_run(const nnt_call *call)
{
    nnt_batch_norm norm = norm_of(call);
    float *bias = call->out[1];
    memset(bias, 0, norm.channels * sizeof *bias);

    nnt_batch_norm scale = norm;
    scale.mean = bias;
    scale.beta = bias;
    call->kernels->channel->normalize(&call->workers, &scale, call->in[0], NULL, false,
                                      call->out[0]);
    norm.rows = 1;
    call->kernels->channel->normalize(&call->workers, &norm, call->in[1] ? call->in[1] : bias, NULL,
                                      false, bias);
}

const nnt_op_def nnt_op_fold_norm = {
    .name = "fold_norm",
    .n_inputs = NNT_NORM_INPUTS,
    .attrs_bytes = sizeof(nnt_batch_norm_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = fold_infer,
    .scratch = nnt_scratch_for_channels,
    .run = fold_run,
};

static int batch_norm_grad_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    NNT_TRY(moments_infer(node, outputs, err));
    outputs[2] = node->inputs[0]->type;
    return 3;
}

static void batch_norm_grad_run(const nnt_call *call)
{
    const nnt_batch_norm_attrs *attrs = call->attrs;
    nnt_batch_norm norm = norm_of(call);
    call->kernels->channel->normalize_grad(&call->workers, &norm, attrs->batch_statistics,
                                           call->in[0], call->in[1], call->out[2], call->out[0],
                                           call->out[1]);
}

const nnt_op_def nnt_op_batch_norm_grad = {
    .name = "batch_norm_grad",
    .n_inputs = NNT_NORM_INPUTS,
    .attrs_bytes = sizeof(nnt_batch_norm_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = batch_norm_grad_infer,
    .scratch = nnt_scratch_for_channels,
    .run = batch_norm_grad_run,
    .optional_outputs = 1,
    .in_place_inputs = 1,
    .in_place_output = 2,
};
