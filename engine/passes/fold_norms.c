/* Folds a batch norm with fixed statistics into the weights of the convolution before it.
 *
 * The scaled filter is made anew in each run, so it takes no lasting memory and cannot go stale.
 * That pays where the filter is much smaller than the output that the norm would have swept. */
#include "engine/passes/fuse.h"
#include "engine/passes/passes.h"

#include "engine/ops/batch_norm.h"
#include "engine/ops/conv.h"
#include "engine/ops/grouped_conv.h"

enum {
    LEAST_OUTPUTS_PER_WEIGHT = 4
};

/* The inputs of either convolution. */
enum {
    FILTER = 1,
    BIAS = 2,
};

/* The convolution that `norm` should be folded into, or NULL. One whose output has another reader,
 * such as the norm's gradient, is left alone. */
static const nnt_node *find_convolution(const nnt_node *norm, const size_t *readers)
{
    const nnt_tensor *between = norm->op == &nnt_op_batch_norm ? norm->inputs[NNT_NORM_X] : NULL;
    if (!between || readers[between->id] != 1 || norm->inputs[NNT_NORM_RESIDUAL])
        return NULL;
    const nnt_batch_norm_attrs *attrs = norm->attrs;
    const nnt_node *conv = between->producer;
    if (attrs->batch_statistics || attrs->axis != 1 || !conv || conv->relu)
        return NULL;
    if (conv->op != &nnt_op_conv && conv->op != &nnt_op_grouped_conv)
        return NULL;
    size_t most_weights = nnt_tensor_count(between) / LEAST_OUTPUTS_PER_WEIGHT;
    return nnt_input_count(conv, FILTER) <= most_weights ? conv : NULL;
}

/* The norm's node becomes a second convolution, which leaves the first without a reader. */
static void fold(nnt_graph *graph, nnt_node *norm, nnt_node conv)
{
    nnt_tensor **in = norm->inputs;
    graph->layer = norm->layer;
    nnt_tensor *filter =
        NNT_EMIT(graph, &nnt_op_fold_norm, norm->attrs, conv.inputs[FILTER], conv.inputs[BIAS],
                 in[NNT_NORM_MEAN], in[NNT_NORM_VARIANCE], in[NNT_NORM_GAMMA], in[NNT_NORM_BETA]);
    if (graph->failure.code)
        return;
    filter->producer->forward = norm->forward;

    conv.inputs[FILTER] = filter;
    conv.inputs[BIAS] = nnt_tensor_sibling(filter, 1);
    conv.outputs = norm->outputs;
    conv.relu = norm->relu;
    *norm = conv;
}

void nnt_pass_fold_norms(nnt_graph *graph, const nnt_compile_options *options)
{
    const size_t *readers = nnt_count_readers(graph);
    const bool *dependent = nnt_find_dependent(graph, options);
    if (!readers || !dependent)
        return;
    nnt_nodes nodes = nnt_graph_take_nodes(graph);
    for (size_t n = 0; n < nodes.count; n++) {
        const nnt_node *conv = find_convolution(nodes.items[n], readers);
        /* Folding rounds differently. A custom loop's forward pass has no gradient to keep the
         * norm's input, but must give what its backward pass and a whole step compute. */
        if (conv && !(options->learns && dependent[nodes.items[n]->outputs[0]->id]))
            fold(graph, nodes.items[n], *conv);
        nnt_graph_keep(graph, nodes.items[n]);
    }
    nnt_pass_prune(graph, options);
}
