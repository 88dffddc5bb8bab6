/* Puts FP16 into the forward graph. A variable stays float32, as the master copy that updates
 * change, and each reader gets a rounded copy. An activation is rounded where it leaves its layer,
 * and differentiation then rounds its gradient at the same place. */
#include "engine/passes/passes.h"

#include <string.h>

#include "engine/ops/boundary.h"
#include "engine/ops/half.h"

typedef struct {
    nnt_graph *graph;
    bool half_activations;
    nnt_tensor **rounded; /* By tensor id. */
} rounder;

bool nnt_tensor_is_activation(const nnt_tensor *tensor)
{
    return tensor->producer && tensor->producer->follows_variable &&
           tensor->type.dtype == NNT_FLOAT32;
}

static nnt_tensor *emit_round(nnt_graph *graph, nnt_tensor *x, bool rounds_gradient)
{
    nnt_round_half_attrs attrs = {rounds_gradient};
    nnt_tensor *y = NNT_EMIT(graph, &nnt_op_round_half, &attrs, x);
    if (y->producer) {
        y->producer->forward = true;
        y->producer->follows_variable = true;
    }
    return y;
}

static bool leaves_its_layer(const nnt_tensor *root, const nnt_node *reader)
{
    return reader->op == &nnt_op_output || strcmp(root->producer->layer, reader->layer) != 0;
}

static nnt_tensor *input_for(const rounder *r, const nnt_node *reader, nnt_tensor *x)
{
    const nnt_tensor *root = nnt_tensor_root(x);
    if (root->variable)
        return root->variable->half ? emit_round(r->graph, x, false) : x;
    if (!r->half_activations || !nnt_tensor_is_activation(root) ||
        root->producer->op == &nnt_op_round_half || !leaves_its_layer(root, reader))
        return x;
    if (!r->rounded[x->id])
        r->rounded[x->id] = emit_round(r->graph, x, true);
    return r->rounded[x->id];
}

static void round_inputs(const rounder *r, nnt_node *node)
{
    r->graph->layer = node->layer;
    node->forward = true;
    for (size_t i = 0; i < node->n_inputs; i++) {
        nnt_tensor *x = node->inputs[i];
        if (!x)
            continue;
        node->follows_variable |= !x->producer || x->producer->follows_variable;
        /* A view reads nothing itself, and an update must reach the master copy. */
        if (!(node->op->flags & (NNT_OP_VIEW | NNT_OP_UPDATE)))
            node->inputs[i] = input_for(r, node, x);
    }
}

void nnt_pass_round_half(nnt_graph *graph, const nnt_compile_options *options)
{
    rounder r = {graph, options->half_activations,
                 nnt_graph_alloc(graph, graph->n_tensors, sizeof(nnt_tensor *))};
    nnt_nodes nodes = nnt_graph_take_nodes(graph);
    for (size_t n = 0; n < nodes.count && !graph->failure.code; n++) {
        round_inputs(&r, nodes.items[n]);
        nnt_graph_keep(graph, nodes.items[n]);
    }
}
