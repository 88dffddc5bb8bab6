/* Removes what nothing depends on. */
#include "engine/passes/passes.h"

/* Marks the node's inputs as used if the node is, and drops its unused optional outputs. */
static bool keep_if_used(nnt_node *node, bool *used)
{
    bool needed = node->op->flags & (NNT_OP_RESULT | NNT_OP_UPDATE);
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (node->outputs[i] && used[node->outputs[i]->id])
            needed = true;
        else if (i + node->op->optional_outputs >= node->n_outputs)
            node->outputs[i] = NULL;
    }
    for (size_t i = 0; needed && i < node->n_inputs; i++) {
        if (node->inputs[i])
            used[node->inputs[i]->id] = true;
    }
    return needed;
}

void nnt_pass_prune(nnt_graph *graph, const nnt_compile_options *options)
{
    (void)options;
    bool *used = nnt_graph_alloc(graph, graph->n_tensors, sizeof *used);
    if (!used)
        return;
    nnt_nodes nodes = nnt_graph_take_nodes(graph);
    for (size_t n = nodes.count; n-- > 0;) {
        if (!keep_if_used(nodes.items[n], used))
            nodes.items[n] = NULL;
    }
    for (size_t n = 0; n < nodes.count; n++) {
        if (nodes.items[n])
            nnt_graph_keep(graph, nodes.items[n]);
    }
}
