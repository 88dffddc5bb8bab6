/* Knows when each buffer is needed, and what it would cost to get it back. */
#include "engine/plan/rehearsal.h"

#include <math.h>

#include "base/checked.h"
#include "engine/plan/cost.h"

/* How far back recomputation reaches through tensors that have already died. */
enum {
    MAX_REVIVED_DEPTH = 6
};

nnt_buffer *nnt_buffer_of(const nnt_rehearsal *r, const nnt_tensor *tensor)
{
    return tensor ? &r->buffers[nnt_tensor_root(tensor)->id] : NULL;
}

static void describe(const nnt_rehearsal *r, const nnt_tensor *tensor, size_t born)
{
    nnt_buffer *buffer = &r->buffers[tensor->id];
    buffer->tensor = tensor;
    buffer->size_bytes = nnt_round_up(nnt_type_bytes(&tensor->type), NNT_PAGE_BYTES);
    buffer->born = born;
    if (tensor->variable) {
        const nnt_home *home = &r->room->homes->of[tensor->variable->index];
        buffer->in_file = home->kind == NNT_HOME_SWAPPED;
        buffer->file_offset = home->offset;
        buffer->presence = buffer->in_file ? NNT_SWAPPED : NNT_FIXED;
    }
}

/* Counts each buffer's uses, or records them once there is room. */
static void visit_uses(const nnt_rehearsal *r)
{
    for (size_t n = 0; n < r->graph->nodes.count; n++) {
        const nnt_node *node = r->graph->nodes.items[n];
        for (size_t i = 0; !(node->op->flags & NNT_OP_VIEW) && i < node->n_inputs; i++) {
            nnt_buffer *input = nnt_buffer_of(r, node->inputs[i]);
            if (input && input->uses)
                input->uses[input->n_uses] = n;
            if (input)
                input->n_uses++;
        }
    }
}

int nnt_rehearsal_survey(nnt_rehearsal *r, nnt_error *err)
{
    const nnt_graph *graph = r->graph;
    r->buffers = nnt_region_alloc(&r->region, graph->n_tensors, sizeof *r->buffers);
    r->node_costs = nnt_region_alloc(&r->region, graph->nodes.count, sizeof *r->node_costs);
    if (!r->buffers || !r->node_costs)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < graph->n_variables; i++) {
        if (graph->variables[i])
            describe(r, graph->variables[i], 0);
    }
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const nnt_node *node = graph->nodes.items[n];
        r->node_costs[n] = nnt_cost_of_node(node, r->room->target.threads);
        for (size_t i = 0; i < node->n_outputs; i++) {
            if (node->outputs[i])
                describe(r, node->outputs[i], n);
        }
    }

    visit_uses(r);
    for (nnt_buffer *buffer = r->buffers; buffer < r->buffers + graph->n_tensors; buffer++) {
        if (!buffer->n_uses)
            continue;
        buffer->uses = nnt_region_alloc(&r->region, buffer->n_uses, sizeof *buffer->uses);
        if (!buffer->uses)
            return nnt_fail_memory(err);
        buffer->n_uses = 0;
    }
    visit_uses(r);
    return 0;
}

/* Over the dropped buffers that are made from this one: the first need, and the summed cost. */
static size_t survey_dependents(const nnt_rehearsal *r, const nnt_buffer *buffer, double *cost)
{
    size_t first = NNT_NEVER;
    for (size_t use = 0; use < buffer->used; use++) {
        const nnt_node *reader = r->graph->nodes.items[buffer->uses[use]];
        for (size_t i = 0; i < reader->n_outputs; i++) {
            const nnt_buffer *made = nnt_buffer_of(r, reader->outputs[i]);
            if (made && made->presence == NNT_DROPPED) {
                first = nnt_min(first, made->needed_at);
                *cost += made->cost;
            }
        }
    }
    return first;
}

void nnt_buffer_find_need(const nnt_rehearsal *r, nnt_buffer *buffer)
{
    double unused = 0;
    size_t by_node = buffer->used < buffer->n_uses ? buffer->uses[buffer->used] : NNT_NEVER;
    buffer->needed_at = nnt_min(by_node, survey_dependents(r, buffer, &unused));
}

static bool is_updated_between(const nnt_rehearsal *r, const nnt_buffer *variable, size_t after,
                               size_t before)
{
    for (size_t use = 0; use < variable->n_uses && variable->uses[use] < before; use++) {
        const nnt_node *user = r->graph->nodes.items[variable->uses[use]];
        if (variable->uses[use] > after && (user->op->flags & NNT_OP_UPDATE))
            return true;
    }
    return false;
}

static double swap_cost(const nnt_buffer *buffer)
{
    double write = buffer->in_file ? 0 : nnt_cost_of_write(buffer->size_bytes);
    return write + nnt_cost_of_read(buffer->size_bytes);
}

static double recompute_cost(const nnt_rehearsal *r, const nnt_buffer *buffer, size_t when,
                             size_t depth);

/* What it adds to have `input` at hand at `when`. One that is due back anyway only comes sooner. */
static double input_cost(const nnt_rehearsal *r, const nnt_buffer *input, size_t when, size_t depth)
{
    bool due_anyway = input->n_uses && input->uses[input->n_uses - 1] >= when;
    switch (input->presence) {
    case NNT_FIXED:
        return 0;
    case NNT_DROPPED:
        return input->cost;
    case NNT_DEAD:
        return depth < MAX_REVIVED_DEPTH ? recompute_cost(r, input, when, depth + 1) : INFINITY;
    case NNT_SWAPPED:
        return nnt_cost_of_read(input->size_bytes) * (due_anyway ? 0.25 : 1);
    default:
        return due_anyway ? 0 : fmin(input->cost, swap_cost(input));
    }
}

/* Infinite if a variable that it is made from will have changed by then. */
static double recompute_cost(const nnt_rehearsal *r, const nnt_buffer *buffer, size_t when,
                             size_t depth)
{
    const nnt_node *node = buffer->tensor->producer;
    if (!node || (node->op->flags & (NNT_OP_RESULT | NNT_OP_UPDATE)))
        return INFINITY;
    double cost = r->node_costs[buffer->born];
    for (size_t i = 0; i < node->n_inputs && isfinite(cost); i++) {
        const nnt_buffer *input = nnt_buffer_of(r, node->inputs[i]);
        if (input && input->tensor->variable && is_updated_between(r, input, buffer->born, when))
            return INFINITY;
        cost += input ? input_cost(r, input, when, depth) : 0;
    }
    return cost;
}

/* Counting the dropped neighbours on both sides keeps chains of recomputation short. */
bool nnt_buffer_appraise(const nnt_rehearsal *r, nnt_buffer *buffer)
{
    double by_dropping = INFINITY;
    if (r->may_drop && !buffer->pins) {
        by_dropping = recompute_cost(r, buffer, buffer->needed_at, 0);
        survey_dependents(r, buffer, &by_dropping);
    }
    buffer->cost = fmin(by_dropping, swap_cost(buffer));
    return by_dropping < swap_cost(buffer);
}

void nnt_buffer_drop(const nnt_rehearsal *r, nnt_buffer *buffer)
{
    buffer->cost = recompute_cost(r, buffer, buffer->needed_at, 0);
    buffer->presence = NNT_DROPPED;
    const nnt_node *node = buffer->tensor->producer;
    for (size_t i = 0; i < node->n_inputs; i++) {
        nnt_buffer *input = nnt_buffer_of(r, node->inputs[i]);
        if (!input)
            continue;
        input->needed_at = nnt_min(input->needed_at, buffer->needed_at);
        if (input->presence == NNT_DEAD)
            nnt_buffer_drop(r, input);
    }
}
