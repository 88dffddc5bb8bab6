/* Gathers runs of elementwise nodes into chains. A result that only its own chain reads never
 * reaches memory; any other becomes one more output. */
#include "engine/passes/elementwise.h"

#include "engine/ops/chain.h"
#include "engine/passes/fuse.h"

typedef struct {
    nnt_chain_attrs attrs;
    nnt_node *nodes[NNT_CHAIN_LINKS];
    size_t n_inputs;
    /* As a link's operands number them: the inputs, then the results. */
    nnt_tensor *values[NNT_CHAIN_INPUTS + NNT_CHAIN_LINKS];
    size_t reads[NNT_CHAIN_INPUTS + NNT_CHAIN_LINKS];
} run;

enum {
    NOT_FOUND = NNT_CHAIN_INPUTS + NNT_CHAIN_LINKS
};

static size_t find_value(const run *r, const nnt_tensor *tensor, size_t from)
{
    while (from < NOT_FOUND && r->values[from] != tensor)
        from++;
    return from;
}

static bool reads_result(const run *r, const nnt_node *node)
{
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i] && find_value(r, node->inputs[i], NNT_CHAIN_INPUTS) != NOT_FOUND)
            return true;
    }
    return false;
}

static bool continues(const run *r, const nnt_node *node)
{
    if (!r->nodes[0])
        return false;
    size_t inputs = r->n_inputs;
    for (size_t i = 0; i < node->n_inputs; i++)
        inputs += find_value(r, node->inputs[i], 0) == NOT_FOUND;
    return reads_result(r, node) && inputs <= NNT_CHAIN_INPUTS &&
           r->attrs.n_links < NNT_CHAIN_LINKS && node->forward == r->nodes[0]->forward &&
           nnt_type_equal(&node->outputs[0]->type, &r->attrs.type);
}

static void append(run *r, nnt_node *node, nnt_chain_link link)
{
    for (size_t i = 0; i < node->n_inputs; i++) {
        size_t value = find_value(r, node->inputs[i], 0);
        if (value == NOT_FOUND) {
            value = r->n_inputs++;
            r->values[value] = node->inputs[i];
        }
        r->reads[value]++;
        link.operands[i] = value;
    }
    size_t index = r->attrs.n_links++;
    r->attrs.type = node->outputs[0]->type;
    r->attrs.links[index] = link;
    r->nodes[index] = node;
    r->values[NNT_CHAIN_INPUTS + index] = node->outputs[0];
}

static void emit_chain(nnt_graph *graph, run *r, const size_t *readers)
{
    nnt_tensor *kept[NNT_CHAIN_LINKS];
    size_t n_kept = 0;
    for (size_t i = r->attrs.n_links; i-- > 0;) {
        nnt_chain_link *link = &r->attrs.links[i];
        nnt_tensor *result = r->values[NNT_CHAIN_INPUTS + i];
        link->kept = n_kept == 0 || readers[result->id] > r->reads[NNT_CHAIN_INPUTS + i];
        link->output = n_kept;
        if (link->kept)
            kept[n_kept++] = result;
    }

    const nnt_node *last = r->nodes[r->attrs.n_links - 1];
    graph->layer = last->layer;
    nnt_tensor *first =
        nnt_graph_emit(graph, &nnt_op_chain, &r->attrs, r->values, NNT_CHAIN_INPUTS);
    if (graph->failure.code)
        return;
    nnt_node *chain = first->producer;
    chain->forward = last->forward;
    chain->follows_variable = last->follows_variable;
    for (size_t i = 0; i < n_kept; i++) {
        chain->outputs[i] = kept[i];
        kept[i]->producer = chain;
    }
}

static void finish(nnt_graph *graph, run *r, const size_t *readers)
{
    if (r->attrs.n_links == 1)
        nnt_graph_keep(graph, r->nodes[0]);
    else if (r->attrs.n_links > 1)
        emit_chain(graph, r, readers);
    *r = (run){0};
}

void nnt_pass_chain(nnt_graph *graph, const nnt_compile_options *options)
{
    (void)options;
    const size_t *readers = nnt_count_readers(graph);
    if (!readers)
        return;
    nnt_nodes nodes = nnt_graph_take_nodes(graph);
    run r = {0};
    for (size_t n = 0; n < nodes.count && !graph->failure.code; n++) {
        nnt_node *node = nodes.items[n];
        nnt_chain_link link;
        if (nnt_chain_link_of(node, &link)) {
            if (!continues(&r, node))
                finish(graph, &r, readers);
            append(&r, node, link);
            continue;
        }
        /* A view of something else, such as a constant for a later link, goes before the run. */
        if (!(node->op->flags & NNT_OP_VIEW) || reads_result(&r, node))
            finish(graph, &r, readers);
        nnt_graph_keep(graph, node);
    }
    finish(graph, &r, readers);
}
