/* Orders nodes to shorten lifetimes. A weight is updated as soon as its gradient exists and its
 * last reader has run, so few gradients are alive at once and each is still in cache. Nodes that
 * read nothing, such as the one that fetches labels, wait until they are needed. */
#include "engine/passes/passes.h"

#include "base/checked.h"

/* Among nodes with the same anchor, the order of the old list decides within each group. */
typedef struct {
    nnt_node *node;
    size_t anchor;
    enum {
        BEFORE,
        AT,
        AFTER,
    } side;
    size_t position;
} placement;

typedef struct {
    size_t made;       /* The position of its producer. */
    size_t first_read; /* One more than that of its first reader, or 0. */
    size_t last_read;  /* For a variable: of the last node so far that touches its memory. */
} tensor_facts;

static int compare_placements(const void *left, const void *right)
{
    const placement *a = left;
    const placement *b = right;
    if (a->anchor != b->anchor)
        return a->anchor < b->anchor ? -1 : 1;
    if (a->side != b->side)
        return a->side < b->side ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

static size_t earliest_anchor(const nnt_node *update, size_t last_gate, const tensor_facts *facts)
{
    size_t anchor = last_gate;
    for (size_t i = 0; i < update->n_inputs; i++) {
        const nnt_tensor *input = update->inputs[i];
        if (input)
            anchor = nnt_max(anchor,
                             input->producer ? facts[input->id].made : facts[input->id].last_read);
    }
    return anchor;
}

static void note_node(const placement *place, tensor_facts *facts)
{
    const nnt_node *node = place->node;
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (!node->inputs[i])
            continue;
        tensor_facts *input = &facts[node->inputs[i]->id];
        tensor_facts *root = &facts[nnt_tensor_root(node->inputs[i])->id];
        if (!input->first_read || place->anchor < input->first_read)
            input->first_read = place->anchor + 1;
        root->last_read = nnt_max(root->last_read, place->anchor);
    }
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (node->outputs[i])
            facts[node->outputs[i]->id].made = place->anchor;
    }
}

void nnt_pass_schedule(nnt_graph *graph, const nnt_compile_options *options)
{
    (void)options;
    nnt_nodes *nodes = &graph->nodes;
    tensor_facts *facts = nnt_graph_alloc(graph, graph->n_tensors, sizeof *facts);
    placement *places = nnt_graph_alloc(graph, nodes->count, sizeof *places);
    if (!facts || !places)
        return;

    size_t last_gate = 0;
    for (size_t n = 0; n < nodes->count; n++) {
        nnt_node *node = nodes->items[n];
        places[n] = (placement){node, n, AT, n};
        if (node->op->flags & NNT_OP_GATE)
            last_gate = n;
        if (node->op->flags & NNT_OP_UPDATE)
            places[n] = (placement){node, earliest_anchor(node, last_gate, facts), AFTER, n};
        note_node(&places[n], facts);
    }
    for (size_t n = 0; n < nodes->count; n++) {
        nnt_node *node = nodes->items[n];
        if (node->n_inputs == 0 && node->n_outputs == 1)
            places[n] = (placement){node, facts[node->outputs[0]->id].first_read - 1, BEFORE, n};
    }
    qsort(places, nodes->count, sizeof *places, compare_placements);
    for (size_t n = 0; n < nodes->count; n++)
        nodes->items[n] = places[n].node;
}
