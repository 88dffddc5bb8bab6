/* Fuses a node into the producer of one of its inputs. It runs after differentiation, so an input
 * that the backward pass needs has a second reader and is left alone. */
#include "engine/passes/fuse.h"

#include "engine/ops/activation.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/batch_norm.h"
#include "engine/ops/boundary.h"
#include "engine/ops/movement.h"
#include "engine/passes/passes.h"

static bool absorb_relu(const nnt_fusion *fusion)
{
    nnt_node *producer = fusion->producer;
    const nnt_node *node = fusion->node;
    if (node->op != &nnt_op_relu || !(producer->op->flags & NNT_OP_FUSES_RELU))
        return false;
    producer->relu = true;
    return true;
}

static bool absorb_residual(const nnt_fusion *fusion)
{
    nnt_node *producer = fusion->producer;
    const nnt_node *node = fusion->node;
    if (node->op != &nnt_op_add || producer->op != &nnt_op_batch_norm || producer->relu ||
        producer->inputs[NNT_NORM_RESIDUAL])
        return false;
    producer->inputs[NNT_NORM_RESIDUAL] = node->inputs[1 - fusion->input];
    return true;
}

static bool absorb_relayout(const nnt_fusion *fusion)
{
    nnt_node *producer = fusion->producer;
    const nnt_node *node = fusion->node;
    if (node->op != &nnt_op_relayout || producer->op != &nnt_op_input ||
        node->outputs[0]->type.layout != NNT_CHANNELS_LAST)
        return false;
    nnt_input_attrs *attrs = producer->attrs;
    attrs->type.layout = NNT_CHANNELS_LAST;
    return true;
}

size_t *nnt_count_readers(nnt_graph *graph)
{
    size_t *readers = nnt_graph_alloc(graph, graph->n_tensors, sizeof *readers);
    for (size_t n = 0; readers && n < graph->nodes.count; n++) {
        const nnt_node *node = graph->nodes.items[n];
        for (size_t i = 0; i < node->n_inputs; i++) {
            if (node->inputs[i])
                readers[node->inputs[i]->id]++;
        }
    }
    return readers;
}

/* By tensor id. */
typedef struct {
    size_t *readers;
    size_t *position; /* Of its producer in the list. */
} tensor_facts;

static void take_outputs(nnt_node *producer, const nnt_node *node)
{
    producer->n_outputs = node->n_outputs;
    if (node->n_outputs == 0)
        return;
    producer->outputs[0] = node->outputs[0];
    producer->outputs[0]->producer = producer;
}

/* The fused node runs where the later of the two stood, since it may have gained an input. */
static void fuse_at(nnt_graph *graph, nnt_nodes *nodes, size_t position, const tensor_facts *facts,
                    nnt_fusion_rule *const *rules)
{
    const nnt_node *node = nodes->items[position];
    if (node->n_outputs && !node->outputs[0])
        return;
    for (size_t input = 0; input < node->n_inputs; input++) {
        const nnt_tensor *between = node->inputs[input];
        nnt_node *producer = between ? between->producer : NULL;
        if (!producer || producer->n_outputs != 1 || facts->readers[between->id] != 1)
            continue;
        for (nnt_fusion_rule *const *rule = rules; *rule; rule++) {
            if (!(*rule)(&(nnt_fusion){graph, producer, node, input}))
                continue;
            take_outputs(producer, node);
            nodes->items[facts->position[between->id]] = NULL;
            nodes->items[position] = producer;
            return;
        }
    }
}

void nnt_fuse_by_rules(nnt_graph *graph, nnt_fusion_rule *const *rules)
{
    tensor_facts facts = {
        .readers = nnt_count_readers(graph),
        .position = nnt_graph_alloc(graph, graph->n_tensors, sizeof *facts.position),
    };
    if (!facts.readers || !facts.position)
        return;
    nnt_nodes nodes = nnt_graph_take_nodes(graph);
    for (size_t n = 0; n < nodes.count; n++) {
        const nnt_node *node = nodes.items[n];
        if (node->n_outputs && node->outputs[0])
            facts.position[node->outputs[0]->id] = n;
    }
    for (size_t n = 0; n < nodes.count; n++)
        fuse_at(graph, &nodes, n, &facts, rules);
    for (size_t n = 0; n < nodes.count; n++) {
        if (nodes.items[n])
            nnt_graph_keep(graph, nodes.items[n]);
    }
}

void nnt_pass_fuse(nnt_graph *graph, const nnt_compile_options *options)
{
    (void)options;
    static nnt_fusion_rule *const rules[] = {absorb_relu, absorb_residual, absorb_relayout, NULL};
    nnt_fuse_by_rules(graph, rules);
}
