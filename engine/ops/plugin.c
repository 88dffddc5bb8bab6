/* Hands planned memory to a plugin's functions. */
#include "engine/ops/plugin.h"

#include <string.h>

enum {
    MAX_OPERANDS = NNT_PLUGIN_MAX_INPUTS + NNT_PLUGIN_MAX_WEIGHTS
};

static int plugin_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    const nnt_plugin_attrs *attrs = node->attrs;
    const size_t *dims = attrs->setup.output.dims;
    size_t samples = nnt_input_shape(node, 0)->dims[0];
    outputs[0] = nnt_type_of_floats(NNT_SHAPE(samples, dims[0], dims[1], dims[2]));
    return 1;
}

static size_t plugin_scratch(const nnt_node *node, const nnt_target *target)
{
    (void)target;
    const nnt_plugin_attrs *attrs = node->attrs;
    return attrs->setup.scratch_bytes;
}

/* `operands` receives the call's inputs from `first` on. */
static nnt_plugin_batch batch_of(const nnt_call *call, size_t first, const float **operands)
{
    const nnt_plugin_attrs *attrs = call->attrs;
    for (size_t i = first; i < call->node->n_inputs; i++)
        operands[i - first] = call->in[i];
    return (nnt_plugin_batch){
        .setup = &attrs->setup,
        .samples = nnt_input_shape(call->node, 0)->dims[0],
        .training = attrs->training,
        .inputs = operands,
        .weights = operands + attrs->setup.n_inputs,
        .scratch = call->workers.scratch,
    };
}

static void plugin_run(const nnt_call *call)
{
    const nnt_plugin_attrs *attrs = call->attrs;
    const float *operands[MAX_OPERANDS];
    nnt_plugin_batch batch = batch_of(call, 0, operands);
    attrs->layer->forward(&batch, call->out[0]);
}

static void plugin_build_grad(const nnt_grad *grad)
{
    nnt_tensor *inputs[1 + MAX_OPERANDS] = {grad->dy[0]};
    memcpy(inputs + 1, grad->x, grad->n_inputs * sizeof *inputs);
    nnt_tensor *first =
        nnt_graph_emit(grad->graph, &nnt_op_plugin_grad, grad->attrs, inputs, 1 + grad->n_inputs);
    for (size_t i = 0; i < grad->n_inputs; i++)
        grad->dx[i] = nnt_tensor_sibling(first, i);
}

const nnt_op_def nnt_op_plugin = {
    .name = "plugin",
    .attrs_bytes = sizeof(nnt_plugin_attrs),
    .flags = NNT_OP_VARIADIC | NNT_OP_MIXES_SAMPLES,
    .is_random = nnt_always_random, /* For all that we know. */
    .infer = plugin_infer,
    .scratch = plugin_scratch,
    .run = plugin_run,
    .build_grad = plugin_build_grad,
};

static int plugin_grad_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    for (size_t i = 1; i < node->n_inputs; i++)
        outputs[i - 1] = node->inputs[i] ? node->inputs[i]->type : nnt_type_of_floats(NNT_SHAPE(1));
    return (int)node->n_inputs - 1;
}

static void plugin_grad_run(const nnt_call *call)
{
    const nnt_plugin_attrs *attrs = call->attrs;
    float *gradients[MAX_OPERANDS];
    for (size_t i = 0; i < call->node->n_outputs; i++) {
        memset(call->out[i], 0, nnt_type_bytes(&call->node->outputs[i]->type));
        gradients[i] = call->in[i + 1] ? call->out[i] : NULL;
    }
    const float *operands[MAX_OPERANDS];
    nnt_plugin_batch batch = batch_of(call, 1, operands);
    attrs->layer->backward(&batch, call->in[0], gradients, gradients + attrs->setup.n_inputs);
}

const nnt_op_def nnt_op_plugin_grad = {
    .name = "plugin_grad",
    .attrs_bytes = sizeof(nnt_plugin_attrs),
    .flags = NNT_OP_VARIADIC | NNT_OP_NO_GRADIENT,
    .infer = plugin_grad_infer,
    .scratch = plugin_scratch,
    .run = plugin_grad_run,
};

static void update_span(const nnt_call *call, size_t first, size_t count)
{
    const nnt_plugin_update_attrs *attrs = call->attrs;
    nnt_plugin_update span = {
        .values = attrs->values,
        .learning_rate = call->step->learning_rate,
        .iteration = call->step->iteration,
        .count = count,
        .gradient = nnt_in(call, 0) + first,
        .weights = nnt_in(call, 1) + first,
    };
    for (size_t i = 0; i < attrs->optimizer->n_states; i++)
        span.states[i] = nnt_in(call, 2 + i) + first;

    float decayed[NNT_SPAN_ELEMENTS];
    if (attrs->decay != 0) {
        call->kernels->span->combine(count, 1, span.gradient, attrs->decay, span.weights, decayed);
        span.gradient = decayed;
    }
    attrs->optimizer->update(&span);
}

static void plugin_update_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), update_span);
}

const nnt_op_def nnt_op_plugin_update = {
    .name = "plugin_update",
    .attrs_bytes = sizeof(nnt_plugin_update_attrs),
    .flags = NNT_OP_VARIADIC | NNT_OP_UPDATE | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .run = plugin_update_run,
};
