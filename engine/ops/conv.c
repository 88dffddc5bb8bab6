/* Convolution in its three directions, which also make up its transpose. */
#include "engine/ops/conv.h"

#include "engine/ops/arithmetic.h"

nnt_layout nnt_layout_conv(const nnt_node *node, size_t input)
{
    return input == 1 ? NNT_FILTERS_LAST : nnt_layout_image(node, input);
}

static size_t conv_scratch(const nnt_node *node, const nnt_target *target)
{
    return target->kernels->conv->scratch(node->attrs, NNT_CONV_FORWARD, target->threads);
}

static void conv_run(const nnt_call *call)
{
    call->kernels->conv->forward(&call->workers, call->attrs, call->in[0], call->in[1], call->in[2],
                                 call->node->relu, call->out[0]);
}

static void conv_build_grad(const nnt_grad *grad)
{
    nnt_graph *graph = grad->graph;
    nnt_tensor *dy = grad->dy[0];
    if (grad->wanted[0])
        grad->dx[0] = NNT_EMIT(graph, &nnt_op_conv_grad_input, grad->attrs, dy, grad->x[1]);
    if (grad->wanted[1])
        grad->dx[1] = NNT_EMIT(graph, &nnt_op_conv_grad_filter, grad->attrs, grad->x[0], dy);
    if (grad->wanted[2])
        grad->dx[2] = NNT_EMIT(graph, &nnt_op_channel_sum, NULL, dy);
}

double nnt_conv_flops(const nnt_window *window)
{
    double outputs = (double)(window->batch * window->out_h * window->out_w * window->out_c);
    return 2 * outputs * (double)(window->kernel_h * window->kernel_w * window->in_c);
}

static double conv_flops(const nnt_node *node)
{
    return nnt_conv_flops(node->attrs);
}

const nnt_op_def nnt_op_conv = {
    .name = "conv",
    .n_inputs = 3,
    .attrs_bytes = sizeof(nnt_window),
    .flags = NNT_OP_FUSES_RELU,
    .infer = nnt_infer_window_output,
    .layout = nnt_layout_conv,
    .scratch = conv_scratch,
    .flops = conv_flops,
    .run = conv_run,
    .build_grad = conv_build_grad,
};

static size_t grad_input_scratch(const nnt_node *node, const nnt_target *target)
{
    return target->kernels->conv->scratch(node->attrs, NNT_CONV_GRAD_INPUT, target->threads);
}

static void grad_input_run(const nnt_call *call)
{
    call->kernels->conv->grad_input(&call->workers, call->attrs, call->in[0], call->in[1],
                                    call->out[0]);
}

const nnt_op_def nnt_op_conv_grad_input = {
    .name = "conv_grad_input",
    .n_inputs = 2,
    .attrs_bytes = sizeof(nnt_window),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_window_input,
    .scratch = grad_input_scratch,
    .flops = conv_flops,
    .run = grad_input_run,
};

static int grad_filter_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    const nnt_window *window = node->attrs;
    nnt_shape shape = NNT_SHAPE(window->out_c, window->in_c, window->kernel_h, window->kernel_w);
    outputs[0] = (nnt_type){shape, NNT_FLOAT32, NNT_FILTERS_LAST};
    return 1;
}

static size_t grad_filter_scratch(const nnt_node *node, const nnt_target *target)
{
    return target->kernels->conv->scratch(node->attrs, NNT_CONV_GRAD_FILTER, target->threads);
}

static void grad_filter_run(const nnt_call *call)
{
    call->kernels->conv->grad_filter(&call->workers, call->attrs, call->in[0], call->in[1],
                                     call->out[0]);
}

const nnt_op_def nnt_op_conv_grad_filter = {
    .name = "conv_grad_filter",
    .n_inputs = 2,
    .attrs_bytes = sizeof(nnt_window),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = grad_filter_infer,
    .scratch = grad_filter_scratch,
    .flops = conv_flops,
    .run = grad_filter_run,
};

static void add_bias(const nnt_call *call, size_t first, size_t count)
{
    size_t channels = nnt_input_count(call->node, 2);
    for (size_t pixel = first; pixel < first + count; pixel++) {
        float *y = nnt_out(call, 0) + pixel * channels;
        call->kernels->span->add(channels, y, call->in[2], y);
    }
}

static void transpose_run(const nnt_call *call)
{
    const nnt_window *window = call->attrs;
    grad_input_run(call);
    if (call->in[2])
        nnt_call_rows(call, window->batch * window->in_h * window->in_w, window->in_c, add_bias);
}

static void transpose_build_grad(const nnt_grad *grad)
{
    nnt_graph *graph = grad->graph;
    nnt_tensor *dy = grad->dy[0];
    if (grad->wanted[0])
        grad->dx[0] = NNT_EMIT(graph, &nnt_op_conv, grad->attrs, dy, grad->x[1], NULL);
    if (grad->wanted[1])
        grad->dx[1] = NNT_EMIT(graph, &nnt_op_conv_grad_filter, grad->attrs, dy, grad->x[0]);
    if (grad->wanted[2])
        grad->dx[2] = NNT_EMIT(graph, &nnt_op_channel_sum, NULL, dy);
}

const nnt_op_def nnt_op_conv_transpose = {
    .name = "conv_transpose",
    .n_inputs = 3,
    .attrs_bytes = sizeof(nnt_window),
    .infer = nnt_infer_window_input,
    .layout = nnt_layout_conv,
    .scratch = grad_input_scratch,
    .flops = conv_flops,
    .run = transpose_run,
    .build_grad = transpose_build_grad,
};
