/* Reverse-mode differentiation. Only tensors that depend on a trained variable get a gradient, so
 * frozen layers at the front of a model cost nothing backwards and keep no activations. */
#include "engine/passes/passes.h"

#include <assert.h>

#include "engine/ops/arithmetic.h"
#include "engine/ops/boundary.h"
#include "engine/ops/gradient.h"

const size_t *nnt_slot_with_gradient(const nnt_node *node, const nnt_compile_options *options)
{
    const nnt_input_attrs *attrs = node->attrs;
    return node->op == &nnt_op_input && attrs->slot < options->input_gradients ? &attrs->slot
                                                                               : NULL;
}

const bool *nnt_find_dependent(nnt_graph *graph, const nnt_compile_options *options)
{
    bool *dependent = nnt_graph_alloc(graph, graph->n_tensors, sizeof *dependent);
    for (size_t i = 0; dependent && i < graph->n_variables; i++) {
        const nnt_tensor *tensor = graph->variables[i];
        if (tensor)
            dependent[tensor->id] = tensor->variable->trained && !tensor->variable->stopped;
    }
    for (size_t n = 0; dependent && n < graph->nodes.count; n++) {
        const nnt_node *node = graph->nodes.items[n];
        bool any = false;
        for (size_t i = 0; i < node->n_inputs; i++)
            any |= node->inputs[i] && dependent[node->inputs[i]->id];
        bool passes_on = any && !(node->op->flags & NNT_OP_NO_GRADIENT);
        for (size_t i = 0; i < node->n_outputs; i++) {
            if (node->outputs[i])
                dependent[node->outputs[i]->id] =
                    passes_on || nnt_slot_with_gradient(node, options);
        }
    }
    return dependent;
}

static void accumulate(nnt_graph *graph, nnt_tensor *tensor, nnt_tensor *gradient)
{
    assert(graph->failure.code || nnt_type_equal(&tensor->type, &gradient->type));
    if (tensor->gradient)
        gradient = NNT_EMIT(graph, &nnt_op_add, NULL, tensor->gradient, gradient);
    tensor->gradient = gradient;
}

/* Every loss starts its gradient at a result, so scaling there scales them all. */
static nnt_tensor *scale_seed(nnt_graph *graph, const nnt_training *training, nnt_tensor *seed)
{
    if (!training || !training->scales_loss)
        return seed;
    nnt_loss_scale_attrs attrs = {.first_scale = training->loss_scale};
    return NNT_EMIT(graph, &nnt_op_loss_scale, &attrs, seed);
}

static void differentiate_node(nnt_graph *graph, const nnt_node *node, const bool *dependent,
                               const nnt_training *training)
{
    nnt_tensor **dy = nnt_graph_alloc(graph, node->n_outputs, sizeof *dy);
    nnt_tensor **dx = nnt_graph_alloc(graph, node->n_inputs, sizeof *dx);
    bool *wanted = nnt_graph_alloc(graph, node->n_inputs, sizeof *wanted);
    if (!dy || !dx || !wanted)
        return;

    bool reaches_loss = node->op->flags & NNT_OP_RESULT;
    for (size_t i = 0; i < node->n_outputs; i++) {
        dy[i] = node->outputs[i]->gradient;
        reaches_loss |= dy[i] != NULL;
    }
    bool any_wanted = false;
    for (size_t i = 0; i < node->n_inputs; i++) {
        wanted[i] = node->inputs[i] && dependent[node->inputs[i]->id];
        any_wanted |= wanted[i];
    }
    if (!reaches_loss || !any_wanted)
        return;

    graph->layer = node->layer;
    nnt_grad grad = {graph, node->attrs,    node->inputs, node->outputs,
                     dy,    node->n_inputs, wanted,       dx};
    node->op->build_grad(&grad);
    if (node->op->flags & NNT_OP_RESULT)
        dx[0] = scale_seed(graph, training, dx[0]);
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (wanted[i] && dx[i])
            accumulate(graph, node->inputs[i], dx[i]);
    }
}

void nnt_pass_differentiate(nnt_graph *graph, const nnt_compile_options *options)
{
    const bool *dependent = nnt_find_dependent(graph, options);
    for (size_t n = graph->nodes.count; n-- > 0 && dependent && !graph->failure.code;) {
        const nnt_node *node = graph->nodes.items[n];
        if (!(node->op->flags & NNT_OP_NO_GRADIENT))
            differentiate_node(graph, node, dependent, options->training);
    }
}
