/* Makes the graph of a trace: it changes no variable, and a probe follows every tensor. */
#include "engine/passes/passes.h"

#include <string.h>

#include "engine/ops/probe.h"

void nnt_pass_end_at_gradients(nnt_graph *graph, const nnt_compile_options *options)
{
    (void)options;
    nnt_nodes nodes = nnt_graph_take_nodes(graph);
    for (size_t n = 0; n < nodes.count; n++) {
        if (!(nodes.items[n]->op->flags & NNT_OP_UPDATE))
            nnt_graph_keep(graph, nodes.items[n]);
    }
    for (size_t i = 0; i < graph->n_variables; i++) {
        const nnt_tensor *weight = graph->variables[i];
        if (weight && weight->gradient)
            NNT_EMIT(graph, &nnt_op_probe, &(nnt_probe_attrs){0}, weight->gradient);
    }
}

static bool is_passed_on(const nnt_node *probe)
{
    const nnt_tensor *tensor = probe->inputs[0];
    return nnt_tensor_root(tensor)->variable || strcmp(tensor->producer->layer, probe->layer) != 0;
}

/* The probes so far only kept tensors from being pruned, and marked the layers' outputs. One stays
 * where no other would stand for its layer. */
static void review_probes(nnt_nodes nodes, bool *is_layer_output)
{
    for (size_t n = 0; n < nodes.count; n++) {
        nnt_node *node = nodes.items[n];
        if (node->op != &nnt_op_probe)
            continue;
        nnt_probe_attrs *attrs = node->attrs;
        attrs->passed_on = attrs->layer_output && is_passed_on(node);
        if (attrs->passed_on)
            continue;
        is_layer_output[node->inputs[0]->id] |= attrs->layer_output;
        nodes.items[n] = NULL;
    }
}

static void probe_outputs(nnt_graph *graph, const nnt_node *node, const bool *is_layer_output)
{
    graph->layer = node->layer;
    for (size_t i = 0; i < node->n_outputs; i++) {
        nnt_tensor *output = node->outputs[i];
        if (!output || nnt_tensor_root(output)->variable)
            continue;
        nnt_probe_attrs attrs = {.layer_output = is_layer_output[output->id]};
        NNT_EMIT(graph, &nnt_op_probe, &attrs, output);
    }
}

void nnt_pass_add_probes(nnt_graph *graph, const nnt_compile_options *options)
{
    (void)options;
    bool *is_layer_output = nnt_graph_alloc(graph, graph->n_tensors, sizeof *is_layer_output);
    if (!is_layer_output)
        return;
    graph->whole_batch = true;
    nnt_nodes nodes = nnt_graph_take_nodes(graph);
    review_probes(nodes, is_layer_output);
    for (size_t n = 0; n < nodes.count; n++) {
        if (!nodes.items[n])
            continue;
        nnt_graph_keep(graph, nodes.items[n]);
        probe_outputs(graph, nodes.items[n], is_layer_output);
    }
}
