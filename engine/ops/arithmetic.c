/* Constants and sums. */
#include "engine/ops/arithmetic.h"

typedef struct {
    nnt_type type;
    float value;
} fill_attrs;

static int fill_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    const fill_attrs *attrs = node->attrs;
    outputs[0] = attrs->type;
    return 1;
}

static void fill_span(const nnt_call *call, size_t first, size_t count)
{
    float value = ((const fill_attrs *)call->attrs)->value;
    float *y = nnt_out(call, 0) + first;
    for (size_t i = 0; i < count; i++)
        y[i] = value;
}

static void fill_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_tensor_count(call->node->outputs[0]), fill_span);
}

const nnt_op_def nnt_op_fill = {
    .name = "fill",
    .attrs_bytes = sizeof(fill_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = fill_infer,
    .run = fill_run,
};

nnt_tensor *nnt_emit_fill(nnt_graph *graph, const nnt_type *type, float value)
{
    return nnt_graph_emit(graph, &nnt_op_fill, &(fill_attrs){*type, value}, NULL, 0);
}

nnt_tensor *nnt_emit_scalar(nnt_graph *graph, float value)
{
    nnt_type type = nnt_type_of_floats((nnt_shape){0});
    return nnt_emit_fill(graph, &type, value);
}

static void add_run(const nnt_call *call)
{
    const nnt_span_kernels *span = call->kernels->span;
    nnt_call_binary(call, call->node->relu ? span->add_relu : span->add);
}

static void add_build_grad(const nnt_grad *grad)
{
    grad->dx[0] = grad->dy[0];
    grad->dx[1] = grad->dy[0];
}

const nnt_op_def nnt_op_add = {
    .name = "add",
    .n_inputs = 2,
    .flags = NNT_OP_FUSES_RELU,
    .infer = nnt_infer_elementwise,
    .layout = nnt_layout_shared,
    .run = add_run,
    .build_grad = add_build_grad,
    .in_place_inputs = 2,
};

size_t nnt_tensor_channels(const nnt_tensor *tensor)
{
    const nnt_type *type = &tensor->type;
    return type->shape.dims[nnt_layout_axes(type->layout)[type->shape.rank - 1]];
}

size_t nnt_scratch_for_channels(const nnt_node *node, const nnt_target *target)
{
    size_t channels = nnt_tensor_channels(node->inputs[0]);
    return target->kernels->channel->scratch(nnt_input_count(node, 0) / channels, channels,
                                             target->threads);
}

static int channel_sum_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = nnt_type_of_floats(NNT_SHAPE(nnt_tensor_channels(node->inputs[0])));
    return 1;
}

static void channel_sum_run(const nnt_call *call)
{
    size_t channels = nnt_tensor_channels(call->node->inputs[0]);
    call->kernels->channel->sum(&call->workers, nnt_input_count(call->node, 0) / channels, channels,
                                call->in[0], call->out[0]);
}

const nnt_op_def nnt_op_channel_sum = {
    .name = "channel_sum",
    .n_inputs = 1,
    .flags = NNT_OP_NO_GRADIENT,
    .infer = channel_sum_infer,
    .scratch = nnt_scratch_for_channels,
    .run = channel_sum_run,
};
