/* Activations, as a key of every layer and as a layer of their own. */
#include "engine/layers/layer.h"

#include "engine/ops/activation.h"
#include "engine/ops/binary.h"

// clang-format off
#define ACTIVATIONS(X) \
    X(relu) X(sigmoid) X(tanh) X(softmax) X(leaky_relu) X(swish) X(gelu) X(tanh_gelu) \
    X(sigmoid_gelu) X(softplus) X(mish) X(elu) X(selu)
// clang-format on
#define NAME(kind) #kind,
#define OP(kind) &nnt_op_##kind,

const char *const nnt_activation_names[] = {"none", ACTIVATIONS(NAME) NULL};
static const nnt_op_def *const activation_ops[] = {NULL, ACTIVATIONS(OP)};

nnt_tensor *nnt_emit_activation(nnt_graph *graph, int activation, nnt_tensor *x)
{
    const nnt_op_def *op = activation_ops[activation];
    return op ? NNT_EMIT(graph, op, NULL, x) : x;
}

/* The key that all layers have does the work. */
static nnt_tensor *activation_lower(nnt_lowering *at, const void *config)
{
    (void)config;
    if (!nnt_section_find(at->layer->section, "activation"))
        return nnt_graph_fail(at->graph, "the key \"activation\" is missing");
    return at->inputs[0];
}

const nnt_layer_def nnt_layer_activation = {
    .type = "activation",
    .doc = "Applies its `activation`, which it must have.",
    .lower = activation_lower,
};

static nnt_tensor *swiglu_lower(nnt_lowering *at, const void *config)
{
    (void)config;
    nnt_tensor *gate = NNT_EMIT(at->graph, &nnt_op_swish, NULL, at->inputs[0]);
    return nnt_emit_multiply(at->graph, gate, at->inputs[1]);
}

const nnt_layer_def nnt_layer_swiglu = {
    .type = "swiglu",
    .doc = "The swish of its first input, x sigmoid(x), times its second.",
    .min_inputs = 2,
    .lower = swiglu_lower,
};
