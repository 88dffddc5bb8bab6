/* Shrinks what an FP16 model keeps between its forward and backward passes. An activation is packed
 * into 16 bits after its last forward reader, and unpacked for each backward one. The rounded copy
 * of a weight is not kept at all, but made again. */
#include "engine/passes/passes.h"

#include "engine/ops/activation.h"
#include "engine/ops/half.h"

/* What is known of one tensor that is not a view. */
typedef struct {
    nnt_tensor *rounded;  /* A copy that packs to the same bits, so that only one is kept. */
    const nnt_node *last; /* The last forward node that touches it. */
    bool needed;          /* By the backward pass. */
    nnt_tensor *packed;
} tensor_facts;

typedef struct {
    nnt_graph *graph;
    bool half_activations;
    tensor_facts *facts; /* By tensor id. */
} storer;

static bool is_rounded_variable(const nnt_tensor *x)
{
    return x->producer && x->producer->forward && x->producer->op == &nnt_op_round_half &&
           nnt_tensor_root(x->producer->inputs[0])->variable;
}

/* Sums over a batch or a row are small, and may be far outside the range of binary16. */
static bool is_statistic(const nnt_tensor *x)
{
    return x->type.shape.rank < 2 ||
           (x->producer->outputs[0] &&
            nnt_tensor_count(x) < nnt_tensor_count(x->producer->outputs[0]));
}

/* The facts of the tensor that is packed to keep `x`, or NULL if `x` is kept as it is. */
static tensor_facts *stored_as(const storer *s, const nnt_tensor *x)
{
    const nnt_tensor *root = nnt_tensor_root(x);
    if (!s->half_activations || !nnt_tensor_is_activation(root) || is_rounded_variable(x) ||
        is_statistic(root))
        return NULL;
    while (s->facts[root->id].rounded)
        root = s->facts[root->id].rounded;
    return &s->facts[root->id];
}

static void note_forward(const storer *s, const nnt_node *node)
{
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i])
            s->facts[nnt_tensor_root(node->inputs[i])->id].last = node;
    }
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (node->outputs[i])
            s->facts[node->outputs[i]->id].last = node;
    }
    if (node->op == &nnt_op_round_half)
        s->facts[nnt_tensor_root(node->inputs[0])->id].rounded = node->outputs[0];
}

static void note_backward(const storer *s, const nnt_node *node)
{
    for (size_t i = 0; i < node->n_inputs; i++) {
        tensor_facts *stored = node->inputs[i] ? stored_as(s, node->inputs[i]) : NULL;
        if (stored)
            stored->needed = true;
    }
}

static void pack_finished(const storer *s, const nnt_node *node, nnt_tensor *const *tensors,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        tensor_facts *facts = tensors[i] ? &s->facts[nnt_tensor_root(tensors[i])->id] : NULL;
        if (facts && facts->needed && facts->last == node && !facts->packed)
            facts->packed = NNT_EMIT(s->graph, &nnt_op_pack_half, NULL, tensors[i]);
    }
}

static nnt_tensor *restore(const storer *s, nnt_node *reader, size_t input)
{
    nnt_tensor *x = reader->inputs[input];
    if (is_rounded_variable(x))
        return NNT_EMIT(s->graph, &nnt_op_round_half, x->producer->attrs, x->producer->inputs[0]);
    const tensor_facts *stored = stored_as(s, x);
    if (!stored)
        return x;
    if (reader->op == &nnt_op_relu_grad && input == 1) {
        reader->op = &nnt_op_packed_relu_grad;
        return stored->packed;
    }
    return NNT_EMIT(s->graph, &nnt_op_unpack_half, &x->type, stored->packed);
}

static void keep_forward(const storer *s, nnt_node *node)
{
    s->graph->layer = node->layer;
    nnt_graph_keep(s->graph, node);
    pack_finished(s, node, node->inputs, node->n_inputs);
    pack_finished(s, node, node->outputs, node->n_outputs);
}

static void keep_backward(const storer *s, nnt_node *node)
{
    s->graph->layer = node->layer;
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i])
            node->inputs[i] = restore(s, node, i);
    }
    nnt_graph_keep(s->graph, node);
}

void nnt_pass_store_half(nnt_graph *graph, const nnt_compile_options *options)
{
    storer s = {graph, options->half_activations,
                nnt_graph_alloc(graph, graph->n_tensors, sizeof(tensor_facts))};
    if (!s.facts)
        return;
    nnt_nodes nodes = nnt_graph_take_nodes(graph);
    /* An update of the forward pass that was put off until later counts as backward. */
    size_t turn = 0;
    while (turn < nodes.count && nodes.items[turn]->forward)
        note_forward(&s, nodes.items[turn++]);
    for (size_t n = turn; n < nodes.count; n++)
        note_backward(&s, nodes.items[n]);
    for (size_t n = 0; n < nodes.count && !graph->failure.code; n++)
        (n < turn ? keep_forward : keep_backward)(&s, nodes.items[n]);
}
