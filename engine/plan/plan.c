/* Finds lifetimes, and gives one block to each chain of views and in-place results. */
#include "engine/plan/plan.h"

#include "base/checked.h"

typedef struct {
    nnt_graph *graph;
    nnt_plan *plan;
    size_t *last_use; /* By the id of a tensor's root. */
    bool plain;
} planner;

static void find_last_uses(planner *p)
{
    const nnt_nodes *nodes = &p->graph->nodes;
    for (size_t n = 0; n < nodes->count; n++) {
        const nnt_node *node = nodes->items[n];
        for (size_t i = 0; i < node->n_inputs; i++) {
            if (node->inputs[i])
                p->last_use[nnt_tensor_root(node->inputs[i])->id] = n;
        }
    }
}

static nnt_block *new_block(planner *p, size_t size_bytes, size_t position)
{
    nnt_block *block = &p->plan->blocks[p->plan->n_blocks++];
    block->size_bytes = nnt_round_up(size_bytes, NNT_ALIGNMENT_BYTES);
    block->first = p->plain ? 0 : position;
    block->last = p->plain ? p->graph->nodes.count : position;
    return block;
}

/* Whether the node reads this block through an input that it may not overwrite. */
static bool must_preserve(const planner *p, const nnt_node *node, const nnt_block *block)
{
    for (size_t i = node->op->in_place_inputs; i < node->n_inputs; i++) {
        if (node->inputs[i] && p->plan->tensors[node->inputs[i]->id] == block)
            return true;
    }
    return false;
}

static nnt_block *reusable_block(const planner *p, const nnt_node *node, size_t output,
                                 size_t position)
{
    if (p->plain || output != node->op->in_place_output)
        return NULL;
    for (size_t i = 0; i < node->op->in_place_inputs; i++) {
        const nnt_tensor *input = node->inputs[i];
        nnt_block *block = input ? p->plan->tensors[input->id] : NULL;
        if (block && block->last == position && !must_preserve(p, node, block) &&
            nnt_type_equal(&input->type, &node->outputs[output]->type))
            return block;
    }
    return NULL;
}

static void plan_outputs(planner *p, const nnt_node *node, size_t position)
{
    if (node->op->flags & NNT_OP_VIEW) {
        p->plan->tensors[node->outputs[0]->id] = p->plan->tensors[node->inputs[0]->id];
        return;
    }
    for (size_t i = 0; i < node->n_outputs; i++) {
        const nnt_tensor *output = node->outputs[i];
        if (!output)
            continue;
        nnt_block *block = reusable_block(p, node, i, position);
        if (!block)
            block = new_block(p, nnt_type_bytes(&output->type), position);
        block->last = nnt_max(block->last, p->last_use[output->id]);
        p->plan->tensors[output->id] = block;
    }
}

int nnt_plan_make(nnt_graph *graph, const nnt_target *target, bool plain, nnt_plan *plan,
                  nnt_error *err)
{
    size_t n_nodes = graph->nodes.count;
    *plan = (nnt_plan){
        .blocks = nnt_graph_alloc(graph, graph->n_tensors + n_nodes, sizeof *plan->blocks),
        .tensors = nnt_graph_alloc(graph, graph->n_tensors, sizeof *plan->tensors),
        .scratch = nnt_graph_alloc(graph, n_nodes, sizeof *plan->scratch),
    };
    planner p = {graph, plan, nnt_graph_alloc(graph, graph->n_tensors, sizeof(size_t)), plain};
    NNT_TRY(nnt_graph_status(graph, err));

    find_last_uses(&p);
    for (size_t n = 0; n < n_nodes; n++) {
        const nnt_node *node = graph->nodes.items[n];
        plan_outputs(&p, node, n);
        size_t scratch_bytes = node->op->scratch ? node->op->scratch(node, target) : 0;
        if (scratch_bytes)
            plan->scratch[n] = new_block(&p, scratch_bytes, n);
    }
    nnt_live_peak peak;
    NNT_TRY(nnt_find_live_peak(plan->blocks, plan->n_blocks, n_nodes, &peak, err));
    plan->live_peak_bytes = peak.size_bytes;
    return nnt_place_blocks(plan->blocks, plan->n_blocks, &plan->size_bytes, err);
}
