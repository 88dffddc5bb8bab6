/* Moves the sums of a residual connection into the layer normalisation beside them. */
#include "engine/passes/elementwise.h"

#include "engine/ops/arithmetic.h"
#include "engine/ops/layer_norm.h"
#include "engine/passes/fuse.h"

static bool is_plain_sum(const nnt_node *node)
{
    return node->op == &nnt_op_add && !node->relu;
}

static void take_output(nnt_node *node, size_t index, nnt_tensor *output)
{
    node->outputs[index] = output;
    output->producer = node;
}

/* Makes the norm's gradient do the work of `sum`, if that adds something to its dx alone. */
static bool join_gradient(nnt_node *norm, const nnt_node *sum, const size_t *readers)
{
    if (norm->op != &nnt_op_layer_norm_grad || !is_plain_sum(sum) ||
        norm->inputs[NNT_LAYER_NORM_ADDEND])
        return false;
    const nnt_tensor *dx = norm->outputs[NNT_LAYER_NORM_DX];
    nnt_tensor *addend = sum->inputs[sum->inputs[0] == dx];
    if ((sum->inputs[0] != dx && sum->inputs[1] != dx) || readers[dx->id] != 1 ||
        nnt_tensor_root(addend)->producer == norm)
        return false;
    norm->inputs[NNT_LAYER_NORM_ADDEND] = addend;
    take_output(norm, NNT_LAYER_NORM_DX, sum->outputs[0]);
    return true;
}

/* Emits one node for both, if `norm` normalises that sum. */
static bool join_forward(nnt_graph *graph, const nnt_node *sum, const nnt_node *norm)
{
    if (!is_plain_sum(sum) || norm->op != &nnt_op_layer_norm || norm->inputs[0] != sum->outputs[0])
        return false;
    if (norm->inputs[1] == sum->outputs[0] || norm->inputs[2] == sum->outputs[0])
        return false;
    graph->layer = norm->layer;
    nnt_tensor *first = NNT_EMIT(graph, &nnt_op_add_layer_norm, norm->attrs, sum->inputs[0],
                                 sum->inputs[1], norm->inputs[1], norm->inputs[2]);
    if (graph->failure.code)
        return true;
    nnt_node *both = first->producer;
    both->forward = norm->forward;
    take_output(both, 0, sum->outputs[0]);
    take_output(both, 1, norm->outputs[0]);
    return true;
}

void nnt_pass_norm_residuals(nnt_graph *graph, const nnt_compile_options *options)
{
    const size_t *readers = nnt_count_readers(graph);
    if (!readers)
        return;
    nnt_nodes nodes = nnt_graph_take_nodes(graph);
    for (size_t n = 0; n < nodes.count && !graph->failure.code; n++) {
        nnt_node *node = nodes.items[n];
        bool has_next = n + 1 < nodes.count;
        /* In training they stay apart, so that a plan can compute the norm again from the sum. */
        if (has_next && !options->optimizer && join_forward(graph, node, nodes.items[n + 1])) {
            n++;
            continue;
        }
        if (has_next && join_gradient(node, nodes.items[n + 1], readers))
            n++;
        nnt_graph_keep(graph, node);
    }
}
