/* Chooses layouts by emitting every node again. A tensor keeps the layout that its producer gave
 * it until a consumer needs another, so a chain of convolutions stays channels last throughout. */
#include "engine/passes/passes.h"

#include "engine/ops/movement.h"

enum {
    N_LAYOUTS = NNT_FILTERS_LAST + 1
};

/* What has become of one tensor of the old graph. */
typedef struct {
    nnt_tensor *made;
    nnt_tensor *in_layout[N_LAYOUTS];
} versions;

static nnt_layout wanted_layout(const nnt_node *node, size_t input, bool plain)
{
    if (!node->op->layout || (plain && node->op->layout == nnt_layout_shared))
        return NNT_ROW_MAJOR;
    return node->op->layout(node, input);
}

static void emit_again(nnt_graph *graph, const nnt_node *old, versions *tensors, bool plain)
{
    nnt_node node = *old;
    node.inputs = nnt_graph_alloc(graph, old->n_inputs, sizeof *node.inputs);
    nnt_tensor **inputs = nnt_graph_alloc(graph, old->n_inputs, sizeof *inputs);
    if (!node.inputs || !inputs)
        return;
    for (size_t i = 0; i < old->n_inputs; i++) {
        nnt_tensor *input = old->inputs[i];
        node.inputs[i] = input && input->producer ? tensors[input->id].made : input;
    }

    graph->layer = old->layer;
    for (size_t i = 0; i < old->n_inputs; i++) {
        if (!old->inputs[i])
            continue;
        nnt_layout layout = wanted_layout(&node, i, plain);
        nnt_tensor **converted = &tensors[old->inputs[i]->id].in_layout[layout];
        if (!*converted)
            *converted = nnt_emit_layout(graph, node.inputs[i], layout);
        inputs[i] = *converted;
    }
    nnt_tensor *first = nnt_graph_emit(graph, old->op, old->attrs, inputs, old->n_inputs);
    for (size_t i = 0; i < old->n_outputs; i++)
        tensors[old->outputs[i]->id].made = nnt_tensor_sibling(first, i);
}

void nnt_pass_choose_layouts(nnt_graph *graph, const nnt_compile_options *options)
{
    versions *tensors = nnt_graph_alloc(graph, graph->n_tensors, sizeof *tensors);
    nnt_nodes nodes = nnt_graph_take_nodes(graph);
    for (size_t i = 0; i < nodes.count && !graph->failure.code; i++)
        emit_again(graph, nodes.items[i], tensors, options->plain);
}
