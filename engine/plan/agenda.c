/* Agendas without transfers, and figures of any agenda. */
#include "engine/plan/agenda.h"

void nnt_agenda_free(nnt_agenda *agenda)
{
    if (!agenda)
        return;
    free(agenda->runs);
    free(agenda->transfers);
    free(agenda->stays);
    nnt_region_clear(&agenda->region);
    free(agenda);
}

static size_t offset_of(nnt_agenda *agenda, const nnt_plan *plan, const nnt_block *block,
                        nnt_stay_kind kind, const char *layer)
{
    if (!block)
        return NNT_NOT_IN_WORKSPACE;
    nnt_stay *stay = &agenda->stays[block - plan->blocks];
    if (!stay->layer) {
        *stay = (nnt_stay){*block, kind, layer};
        stay->block.first = agenda->n_runs;
    }
    stay->block.last = agenda->n_runs;
    return block->offset;
}

static int add_run(nnt_agenda *agenda, const nnt_plan *plan, const nnt_node *node,
                   const nnt_block *scratch, nnt_error *err)
{
    size_t count = node->n_inputs + node->n_outputs;
    size_t *offsets = nnt_region_alloc(&agenda->region, count + 1, sizeof *offsets);
    if (!offsets)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        const nnt_tensor *tensor = nnt_node_operand(node, i);
        const nnt_block *block = tensor ? plan->tensors[tensor->id] : NULL;
        offsets[i] = offset_of(agenda, plan, block, NNT_STAY_ACTIVATION, node->layer);
    }
    offsets[count] = offset_of(agenda, plan, scratch, NNT_STAY_SCRATCH, node->layer);
    agenda->runs[agenda->n_runs++] =
        (nnt_run){node, offsets, .scratch_bytes = scratch ? scratch->size_bytes : 0};
    return 0;
}

int nnt_agenda_from_plan(const nnt_graph *graph, const nnt_plan *plan, nnt_agenda **out,
                         nnt_error *err)
{
    NNT_AUTO(nnt_agenda) agenda = nnt_calloc(1, sizeof *agenda);
    if (!agenda)
        return nnt_fail_memory(err);
    agenda->runs = nnt_calloc(graph->nodes.count, sizeof *agenda->runs);
    agenda->stays = nnt_calloc(plan->n_blocks, sizeof *agenda->stays);
    if (!agenda->runs || !agenda->stays)
        return nnt_fail_memory(err);
    agenda->n_stays = plan->n_blocks;
    agenda->workspace_bytes = plan->size_bytes;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        if (!(graph->nodes.items[n]->op->flags & NNT_OP_VIEW))
            NNT_TRY(add_run(agenda, plan, graph->nodes.items[n], plan->scratch[n], err));
    }
    *out = NNT_MOVE(agenda);
    return 0;
}

int nnt_agenda_live_peak(const nnt_agenda *agenda, size_t *peak_bytes, size_t *scratch_bytes,
                         nnt_error *err)
{
    NNT_AUTO_FREE nnt_block *blocks = nnt_calloc(agenda->n_stays, sizeof *blocks);
    if (!blocks)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < agenda->n_stays; i++)
        blocks[i] = agenda->stays[i].block;
    nnt_live_peak peak;
    NNT_TRY(nnt_find_live_peak(blocks, agenda->n_stays, agenda->n_runs, &peak, err));
    *peak_bytes = peak.size_bytes;
    *scratch_bytes = peak.size_bytes ? agenda->runs[peak.moment].scratch_bytes : 0;
    return 0;
}
