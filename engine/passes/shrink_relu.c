/* Frees the output of a relu when the backward pass reads it only for that relu's gradient. */
#include "engine/passes/passes.h"

#include "engine/ops/activation.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/batch_norm.h"
#include "engine/ops/pooling.h"
#include "engine/ops/relu_mask.h"

typedef struct {
    size_t readers;
    nnt_node *channel_sum; /* One that reads it. */
    bool moved_up;         /* Its producer is in the new list already. */
    /* The rest are of a tensor and its views together. */
    size_t backward_readers;
    nnt_node *last_forward; /* The last forward node that reads it. */
    nnt_node *relu_grad;    /* One that reads it as the relu's output. */
} tensor_facts;

static void note_node(nnt_node *node, tensor_facts *facts)
{
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (!node->inputs[i])
            continue;
        facts[node->inputs[i]->id].readers++;
        if (node->op == &nnt_op_channel_sum)
            facts[node->inputs[i]->id].channel_sum = node;
        tensor_facts *root = &facts[nnt_tensor_root(node->inputs[i])->id];
        if (node->forward)
            root->last_forward = node;
        else
            root->backward_readers++;
        if (node->op == &nnt_op_relu_grad && i == 1)
            root->relu_grad = node;
    }
}

static tensor_facts *gather_facts(nnt_graph *graph)
{
    tensor_facts *facts = nnt_graph_alloc(graph, graph->n_tensors, sizeof *facts);
    for (size_t n = 0; facts && n < graph->nodes.count; n++)
        note_node(graph->nodes.items[n], facts);
    return facts;
}

/* The gradient of a batch norm reads the norm's input anyway, and can tell from that where a relu
 * fused into the norm was shut. The relu's own gradient is then left without a reader. */
static void absorb_into_norm_grad(nnt_node *node, const tensor_facts *facts)
{
    if (node->op != &nnt_op_batch_norm_grad || facts[node->inputs[0]->id].readers != 1)
        return;
    const nnt_node *relu_grad = node->inputs[0]->producer;
    if (!relu_grad || relu_grad->op != &nnt_op_relu_grad)
        return;
    const nnt_node *norm = relu_grad->inputs[1]->producer;
    if (norm->op != &nnt_op_batch_norm || !norm->relu || norm->inputs[NNT_NORM_RESIDUAL] ||
        norm->inputs[NNT_NORM_X] != node->inputs[1])
        return;
    node->inputs[0] = relu_grad->inputs[0];
    node->inputs[NNT_NORM_BETA] = norm->inputs[NNT_NORM_BETA];
}

/* Whether `node` is the gradient of a relu that a max pooling alone follows. */
static bool follows_pool_grad(const nnt_node *node, const tensor_facts *facts)
{
    if (node->op != &nnt_op_relu_grad)
        return false;
    const nnt_node *pool_grad = node->inputs[0]->producer;
    if (pool_grad->op != &nnt_op_max_pool_grad || facts[node->inputs[0]->id].readers != 1)
        return false;
    const nnt_node *pool = pool_grad->inputs[1]->producer;
    return pool->inputs[0] == node->inputs[1];
}

/* Only maxima get a gradient, and the pooled tensor holds them all. So the two gradients can trade
 * places, and the relu's then works on the smaller tensor, which the next layer keeps anyway. */
static void trade_places(nnt_node *relu_grad)
{
    nnt_tensor *between = relu_grad->inputs[0];
    nnt_node *pool_grad = between->producer;
    nnt_tensor *indices = pool_grad->inputs[1];
    nnt_tensor *pooled = indices->producer->outputs[0];

    relu_grad->op = &nnt_op_max_pool_grad;
    relu_grad->attrs = pool_grad->attrs;
    relu_grad->inputs[1] = indices;
    pool_grad->op = &nnt_op_relu_grad;
    pool_grad->inputs[1] = pooled;
    between->type = pooled->type;
}

/* Max pooling's gradient only spreads values among zeros, so the gradient of a bias before it can
 * be summed from the smaller tensor. That moves up, so as not to keep the tensor any longer. */
static void sum_before_spreading(nnt_graph *graph, const nnt_node *node, tensor_facts *facts)
{
    nnt_node *sum =
        node->op == &nnt_op_max_pool_grad ? facts[node->outputs[0]->id].channel_sum : NULL;
    if (!sum)
        return;
    sum->inputs[0] = node->inputs[0];
    facts[sum->outputs[0]->id].moved_up = true;
    nnt_graph_keep(graph, sum);
}

static void mask_finished_inputs(nnt_graph *graph, const nnt_node *node, const tensor_facts *facts)
{
    for (size_t i = 0; i < node->n_inputs; i++) {
        const tensor_facts *y =
            node->inputs[i] ? &facts[nnt_tensor_root(node->inputs[i])->id] : NULL;
        if (!y || y->last_forward != node || y->backward_readers != 1 || !y->relu_grad ||
            y->relu_grad->op != &nnt_op_relu_grad)
            continue;
        graph->layer = y->relu_grad->layer;
        nnt_tensor *mask = NNT_EMIT(graph, &nnt_op_relu_mask, NULL, y->relu_grad->inputs[1]);
        if (graph->failure.code)
            return;
        mask->producer->forward = true;
        y->relu_grad->op = &nnt_op_masked_relu_grad;
        y->relu_grad->inputs[1] = mask;
    }
}

void nnt_pass_shrink_relu(nnt_graph *graph, const nnt_compile_options *options)
{
    /* There the relu's output shares one packed copy with the next layer's input. */
    if (options->half_activations)
        return;
    tensor_facts *facts = gather_facts(graph);
    for (size_t n = 0; facts && n < graph->nodes.count; n++)
        absorb_into_norm_grad(graph->nodes.items[n], facts);
    nnt_pass_prune(graph, options);

    facts = gather_facts(graph);
    for (size_t n = 0; facts && n < graph->nodes.count; n++) {
        if (follows_pool_grad(graph->nodes.items[n], facts))
            trade_places(graph->nodes.items[n]);
    }

    facts = gather_facts(graph);
    if (!facts)
        return;
    nnt_nodes nodes = nnt_graph_take_nodes(graph);
    for (size_t n = 0; n < nodes.count; n++) {
        nnt_node *node = nodes.items[n];
        if (node->op == &nnt_op_channel_sum && facts[node->outputs[0]->id].moved_up)
            continue;
        /* Before the last reader, so that it may still overwrite its input. */
        if (node->forward)
            mask_finished_inputs(graph, node, facts);
        sum_before_spreading(graph, node, facts);
        nnt_graph_keep(graph, node);
    }
}
