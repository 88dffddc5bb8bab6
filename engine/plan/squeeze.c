/* Rehearses a step node by node, and writes down what happens as its agenda. */
#include "engine/plan/rehearsal.h"

#include "base/checked.h"

/* Where one run's results go. A repeated run puts the outputs that nobody wants in temporaries. */
typedef struct {
    const nnt_node *node;
    bool repeated;
    nnt_buffer *outputs[NNT_MAX_NODE_OUTPUTS + 1]; /* Then the scratch. Absent ones are NULL. */
    nnt_buffer *overwritten;                       /* The input that an output takes over. */
} placing;

static size_t scratch_bytes(const nnt_rehearsal *r, const nnt_node *node)
{
    size_t size_bytes = node->op->scratch ? node->op->scratch(node, &r->room->target) : 0;
    return nnt_round_up(size_bytes, NNT_PAGE_BYTES);
}

static bool is_first_mention(const nnt_rehearsal *r, const nnt_node *node, size_t input)
{
    for (size_t i = 0; i < input; i++) {
        if (nnt_buffer_of(r, node->inputs[i]) == nnt_buffer_of(r, node->inputs[input]))
            return false;
    }
    return true;
}

/* An input that the node may write over: one that is not needed after `position`. */
static nnt_buffer *find_overwritable(const nnt_rehearsal *r, const nnt_node *node, size_t position)
{
    const nnt_op_def *op = node->op;
    const nnt_tensor *output = op->in_place_inputs ? node->outputs[op->in_place_output] : NULL;
    for (size_t i = 0; output && i < op->in_place_inputs; i++) {
        nnt_buffer *input = nnt_buffer_of(r, node->inputs[i]);
        bool usable = input && !input->tensor->variable && input->pins <= 1 &&
                      input->uses[input->n_uses - 1] <= position &&
                      nnt_type_equal(&node->inputs[i]->type, &output->type);
        for (size_t k = op->in_place_inputs; usable && k < node->n_inputs; k++)
            usable = nnt_buffer_of(r, node->inputs[k]) != input;
        if (usable)
            return input;
    }
    return NULL;
}

/* Whether anything dropped, other than this node's outputs, is still to be made from `input`. */
static bool has_other_dependents(const nnt_rehearsal *r, const nnt_buffer *input,
                                 const nnt_node *node)
{
    for (size_t use = 0; use < input->used; use++) {
        const nnt_node *reader = r->graph->nodes.items[input->uses[use]];
        for (size_t i = 0; reader != node && i < reader->n_outputs; i++) {
            const nnt_buffer *made = nnt_buffer_of(r, reader->outputs[i]);
            if (made && made->presence == NNT_DROPPED)
                return true;
        }
    }
    return false;
}

static bool bring_inputs(nnt_rehearsal *r, const nnt_node *node)
{
    for (size_t i = 0; i < node->n_inputs; i++) {
        nnt_buffer *input = nnt_buffer_of(r, node->inputs[i]);
        if (input && input->presence == NNT_PRESENT)
            input->locked = true;
    }
    for (size_t i = 0; i < node->n_inputs; i++) {
        nnt_buffer *input = nnt_buffer_of(r, node->inputs[i]);
        if (!input || input->presence != NNT_SWAPPED)
            continue;
        const nnt_tensor *tensor = input->tensor;
        if (!nnt_workspace_admit(
                r, input, tensor->variable ? NNT_STAY_VARIABLE : NNT_STAY_SWAPPED_IN,
                tensor->variable ? tensor->variable->name : tensor->producer->layer))
            return false;
        nnt_transfers_add_read(r, input);
    }
    return true;
}

static bool admit_output(nnt_rehearsal *r, const placing *p, size_t index)
{
    nnt_stay_kind kind = p->repeated ? NNT_STAY_RECOMPUTED : NNT_STAY_ACTIVATION;
    return !p->outputs[index] ||
           nnt_workspace_admit(r, p->outputs[index],
                               index == p->node->n_outputs ? NNT_STAY_SCRATCH : kind,
                               p->node->layer);
}

/* The output that may run in place comes last: making room for the others may drop something that
 * is made from the input it would overwrite. */
static bool place(nnt_rehearsal *r, placing *p)
{
    const nnt_node *node = p->node;
    size_t in_place = node->op->in_place_output;
    if (!bring_inputs(r, node))
        return false;
    for (size_t i = 0; i <= node->n_outputs; i++) {
        if (i != in_place && !admit_output(r, p, i))
            return false;
    }
    nnt_buffer *input = find_overwritable(r, node, p->repeated ? r->now - 1 : r->now);
    p->overwritten = input && !has_other_dependents(r, input, node) ? input : NULL;
    return p->overwritten || admit_output(r, p, in_place);
}

static void unlock_inputs(const nnt_rehearsal *r, const nnt_node *node)
{
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i])
            nnt_buffer_of(r, node->inputs[i])->locked = false;
    }
}

/* In an empty workspace a node's operands pack without gaps, so this works if anything does. */
static bool place_afresh(nnt_rehearsal *r, placing *p)
{
    for (size_t i = 0; i <= p->node->n_outputs; i++) {
        if (p->outputs[i] && p->outputs[i]->presence == NNT_PRESENT)
            nnt_workspace_release(r, p->outputs[i], p->repeated ? NNT_DROPPED : NNT_UNBORN);
    }
    unlock_inputs(r, p->node);
    nnt_workspace_evict_all(r);
    return place(r, p);
}

static size_t use_offset(nnt_rehearsal *r, const nnt_buffer *buffer)
{
    if (!buffer || buffer->presence == NNT_FIXED)
        return NNT_NOT_IN_WORKSPACE;
    nnt_workspace_touch(r, buffer);
    return buffer->offset;
}

static void record_run(nnt_rehearsal *r, const placing *p)
{
    const nnt_node *node = p->node;
    nnt_agenda *agenda = r->agenda;
    size_t *offsets =
        nnt_region_alloc(&agenda->region, node->n_inputs + node->n_outputs + 1, sizeof *offsets);
    if (!offsets ||
        nnt_reserve(&agenda->runs, &r->runs_capacity, agenda->n_runs + 1, sizeof(nnt_run)) < 0) {
        r->out_of_memory = true;
        return;
    }
    for (size_t i = 0; i < node->n_inputs; i++)
        offsets[i] = use_offset(r, nnt_buffer_of(r, node->inputs[i]));
    if (p->overwritten)
        nnt_workspace_inherit(r, p->overwritten, p->outputs[node->op->in_place_output]);
    for (size_t i = 0; i <= node->n_outputs; i++)
        offsets[node->n_inputs + i] = use_offset(r, p->outputs[i]);
    agenda->runs[agenda->n_runs++] =
        (nnt_run){node, offsets, scratch_bytes(r, node), p->repeated, 0, 0};
    /* What follows a gate may not happen, so nothing is read for it beforehand. */
    if (node->op->flags & NNT_OP_GATE)
        r->last_read_before = agenda->n_runs;
}

/* After a run: lets go of a buffer that nothing needs any more. */
static void settle(nnt_rehearsal *r, nnt_buffer *buffer)
{
    buffer->locked = false;
    buffer->needed_at = NNT_NEVER;
    if (buffer->tensor)
        nnt_buffer_find_need(r, buffer);
    if (buffer->presence != NNT_PRESENT)
        return;
    if (buffer->needed_at != NNT_NEVER)
        nnt_buffer_appraise(r, buffer);
    else
        nnt_workspace_release(r, buffer, buffer->in_file ? NNT_SWAPPED : NNT_DEAD);
}

static void finish_run(nnt_rehearsal *r, const placing *p)
{
    const nnt_node *node = p->node;
    for (size_t i = 0; i < node->n_inputs; i++) {
        nnt_buffer *input = nnt_buffer_of(r, node->inputs[i]);
        if (!input)
            continue;
        input->used += !p->repeated;
        input->pins -= is_first_mention(r, node, i);
        /* A changed variable goes home at once, since a gate may end the step at any point. */
        if (nnt_node_writes(node, i) && input->presence == NNT_PRESENT) {
            input->made_before = r->agenda->n_runs;
            nnt_transfers_add_write(r, input);
        }
    }
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i])
            settle(r, nnt_buffer_of(r, node->inputs[i]));
    }
    for (size_t i = 0; i <= node->n_outputs; i++) {
        if (p->outputs[i]) {
            p->outputs[i]->made_before = r->agenda->n_runs;
            settle(r, p->outputs[i]);
        }
    }
}

static nnt_buffer *temporary(nnt_rehearsal *r, size_t size_bytes)
{
    nnt_buffer *buffer = nnt_region_alloc(&r->region, 1, sizeof *buffer);
    r->out_of_memory |= !buffer;
    if (buffer)
        buffer->size_bytes = size_bytes;
    return buffer;
}

/* Returns false if the node does not fit, or memory is out. */
static bool rehearse(nnt_rehearsal *r, const nnt_node *node, bool repeated)
{
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i])
            nnt_buffer_of(r, node->inputs[i])->pins += is_first_mention(r, node, i);
    }
    for (size_t i = 0; i < node->n_inputs; i++) {
        const nnt_buffer *input = nnt_buffer_of(r, node->inputs[i]);
        if (input && input->presence == NNT_DROPPED && !rehearse(r, input->tensor->producer, true))
            return false;
    }

    placing p = {.node = node, .repeated = repeated};
    for (size_t i = 0; i < node->n_outputs; i++) {
        p.outputs[i] = nnt_buffer_of(r, node->outputs[i]);
        if (repeated && p.outputs[i] && p.outputs[i]->presence != NNT_DROPPED)
            p.outputs[i] = temporary(r, p.outputs[i]->size_bytes);
    }
    if (scratch_bytes(r, node))
        p.outputs[node->n_outputs] = temporary(r, scratch_bytes(r, node));
    if (r->out_of_memory || (!place(r, &p) && !place_afresh(r, &p)))
        return false;
    record_run(r, &p);
    if (!r->out_of_memory)
        finish_run(r, &p);
    return !r->out_of_memory;
}

static void rehearsal_clear(nnt_rehearsal *r)
{
    nnt_agenda_free(r->agenda);
    nnt_region_clear(&r->region);
}

#define AUTO_REHEARSAL __attribute__((cleanup(rehearsal_clear))) nnt_rehearsal

static int try_squeeze(const nnt_graph *graph, const nnt_room *room, bool may_drop,
                       nnt_agenda **out, nnt_error *err)
{
    AUTO_REHEARSAL r = {.graph = graph, .room = room, .may_drop = may_drop};
    NNT_TRY(nnt_rehearsal_survey(&r, err));
    r.agenda = nnt_calloc(1, sizeof *r.agenda);
    r.present =
        nnt_region_alloc(&r.region, graph->n_tensors + NNT_MAX_NODE_OUTPUTS + 1, sizeof *r.present);
    r.page_free_before =
        nnt_region_alloc(&r.region, room->workspace_bytes / NNT_PAGE_BYTES, sizeof(size_t));
    if (!r.agenda || !r.present || !r.page_free_before)
        return nnt_fail_memory(err);
    r.agenda->workspace_bytes = room->workspace_bytes / NNT_PAGE_BYTES * NNT_PAGE_BYTES;
    r.agenda->file_bytes = room->homes->swapped_bytes;

    for (; r.now < graph->nodes.count; r.now++) {
        const nnt_node *node = graph->nodes.items[r.now];
        if ((node->op->flags & NNT_OP_VIEW) || rehearse(&r, node, false))
            continue;
        if (r.out_of_memory)
            return nnt_fail_memory(err);
        return nnt_fail(err, -ENOSPC, "the op %s of \"%s\" does not fit the memory budget",
                        node->op->name, node->layer);
    }
    NNT_TRY(nnt_transfers_finish(&r, err));
    *out = NNT_MOVE(r.agenda);
    return 0;
}

/* Recomputing can keep an op from running in place, so the least workspace may allow only swap. */
int nnt_squeeze(const nnt_graph *graph, const nnt_room *room, nnt_agenda **out, nnt_error *err)
{
    int rc = try_squeeze(graph, room, true, out, err);
    return rc == -ENOSPC ? try_squeeze(graph, room, false, out, err) : rc;
}

int nnt_squeeze_least(const nnt_graph *graph, const nnt_room *room, size_t *least_bytes,
                      nnt_error *err)
{
    AUTO_REHEARSAL r = {.graph = graph, .room = room};
    NNT_TRY(nnt_rehearsal_survey(&r, err));
    *least_bytes = room->homes->staging_bytes;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const nnt_node *node = graph->nodes.items[n];
        if (node->op->flags & NNT_OP_VIEW)
            continue;
        size_t size_bytes = scratch_bytes(&r, node);
        for (size_t i = 0; i < node->n_inputs + node->n_outputs; i++) {
            const nnt_buffer *operand = nnt_buffer_of(&r, nnt_node_operand(node, i));
            if (operand && operand->presence != NNT_FIXED &&
                (i >= node->n_inputs || is_first_mention(&r, node, i)))
                size_bytes += operand->size_bytes;
        }
        const nnt_buffer *overwritten = find_overwritable(&r, node, n);
        *least_bytes =
            nnt_max(*least_bytes, size_bytes - (overwritten ? overwritten->size_bytes : 0));
    }
    return 0;
}
