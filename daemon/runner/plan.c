/* The job that says what training would need, without running it. */
#include "daemon/runner/describe.h"
#include "daemon/runner/memory.h"
#include "engine/ops/form.h"

static void fill_sizes(Nnt__Pb__Plan *plan, const nnt_memory *memory, const nnt_agenda *agenda)
{
    const nnt_fit *fit = memory->fit;
    const nnt_variables *variables = &fit->request.model->variables;
    uint64_t weight_bytes = 0;
    uint64_t state_bytes = 0;
    for (size_t i = 0; i < variables->count; i++) {
        const nnt_variable *variable = variables->items[i];
        *(variable->role == NNT_OPTIMIZER_STATE ? &state_bytes : &weight_bytes) +=
            nnt_variable_bytes(variable);
    }
    NNT_PB_SET(plan, memory_bytes, nnt_memory_peak_bytes(memory));
    NNT_PB_SET(plan, min_memory_bytes, nnt_memory_least_bytes(memory));
    NNT_PB_SET(plan, unlimited_memory_bytes, memory->process_bytes + fit->unlimited_bytes);
    NNT_PB_SET(plan, arena_bytes, fit->homes->resident_bytes + agenda->workspace_bytes);
    NNT_PB_SET(plan, weight_bytes, weight_bytes);
    NNT_PB_SET(plan, optimizer_state_bytes, state_bytes);
    NNT_PB_SET(plan, activation_bytes, fit->unlimited_live_bytes - fit->unlimited_scratch_bytes);
    NNT_PB_SET(plan, scratch_bytes, fit->unlimited_scratch_bytes);
    NNT_PB_SET(plan, process_bytes, memory->process_bytes);
    NNT_PB_SET(plan, batch_size, (uint32_t)fit->request.batch);
    NNT_PB_SET(plan, part_size, (uint32_t)fit->part);
    NNT_PB_SET(plan, swap_write_bytes_per_step, fit->cost.written_bytes);
    NNT_PB_SET(plan, swap_read_bytes_per_step, fit->cost.read_bytes);
    NNT_PB_SET(plan, slowdown, fit->cost.seconds / fit->unlimited_seconds);
    NNT_PB_SET(plan, resident_variable_bytes, fit->homes->resident_bytes);
    NNT_PB_SET(plan, moments, (uint32_t)agenda->n_runs);
}

static void add_choice(Nnt__Pb__Plan *plan, Nnt__Pb__PlanChoice__Action action, const char *layer,
                       const char *op, uint64_t size_bytes)
{
    Nnt__Pb__PlanChoice *choice = plan->choices[plan->n_choices++];
    NNT_PB_SET(choice, action, action);
    NNT_PB_SET(choice, size_bytes, size_bytes);
    choice->layer = (char *)layer;
    choice->op = (char *)op;
}

static uint64_t output_bytes(const nnt_node *node)
{
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < node->n_outputs; i++)
        size_bytes += node->outputs[i] ? nnt_type_bytes(&node->outputs[i]->type) : 0;
    return size_bytes;
}

static bool fill_choices(Nnt__Pb__Plan *plan, const nnt_fit *fit, const nnt_agenda *agenda,
                         nnt_region *region)
{
    const nnt_variables *variables = &fit->request.model->variables;
    size_t n_variables = variables->count + variables->n_parts;
    size_t most = n_variables + agenda->n_runs + agenda->n_transfers;
    if (!NNT_NEW_MESSAGES(region, plan_choice, most, plan, choices))
        return false;
    plan->n_choices = 0;
    for (size_t i = 0; i < n_variables; i++) {
        const nnt_variable *variable = variables->items[i];
        if (fit->homes->of[i].kind == NNT_HOME_SWAPPED)
            add_choice(plan, NNT__PB__PLAN_CHOICE__ACTION__SWAP, variable->name, NULL,
                       nnt_variable_bytes(variable));
    }
    for (size_t i = 0; i < agenda->n_transfers; i++) {
        const nnt_transfer *t = &agenda->transfers[i];
        const nnt_node *producer = t->tensor->producer;
        if (t->write && producer)
            add_choice(plan, NNT__PB__PLAN_CHOICE__ACTION__SWAP, producer->layer,
                       producer->op->name, t->size_bytes);
    }
    for (const nnt_run *run = agenda->runs; run < agenda->runs + agenda->n_runs; run++) {
        if (run->repeated)
            add_choice(plan, NNT__PB__PLAN_CHOICE__ACTION__RECOMPUTE, run->node->layer,
                       run->node->op->name, output_bytes(run->node));
    }
    return true;
}

static bool fill_blocks(Nnt__Pb__Plan *plan, const nnt_agenda *agenda, nnt_region *region)
{
    static const Nnt__Pb__PlanBlock__Kind kinds[] = {
        [NNT_STAY_ACTIVATION] = NNT__PB__PLAN_BLOCK__KIND__ACTIVATION,
        [NNT_STAY_SCRATCH] = NNT__PB__PLAN_BLOCK__KIND__SCRATCH,
        [NNT_STAY_VARIABLE] = NNT__PB__PLAN_BLOCK__KIND__VARIABLE,
        [NNT_STAY_RECOMPUTED] = NNT__PB__PLAN_BLOCK__KIND__RECOMPUTED,
        [NNT_STAY_SWAPPED_IN] = NNT__PB__PLAN_BLOCK__KIND__SWAPPED_IN,
    };
    if (!NNT_NEW_MESSAGES(region, plan_block, agenda->n_stays, plan, blocks))
        return false;
    for (size_t i = 0; i < agenda->n_stays; i++) {
        const nnt_stay *stay = &agenda->stays[i];
        Nnt__Pb__PlanBlock *block = plan->blocks[i];
        block->layer = (char *)stay->layer;
        NNT_PB_SET(block, kind, kinds[stay->kind]);
        NNT_PB_SET(block, offset, stay->block.offset);
        NNT_PB_SET(block, size_bytes, stay->block.size_bytes);
        NNT_PB_SET(block, first, (uint32_t)stay->block.first);
        NNT_PB_SET(block, last, (uint32_t)stay->block.last);
    }
    return true;
}

int nnt_runner_plan(const nnt_memory *memory, nnt_runner_link *link, nnt_error *err)
{
    const nnt_fit *fit = memory->fit;
    const nnt_fit_request *request = &fit->request;
    NNT_AUTO(nnt_graph) graph = NULL;
    NNT_TRY(nnt_compile_model(request->model, request->mode, fit->part, fit->part < request->batch,
                              request->plain, &graph, err));
    nnt_room room = {request->target, fit->homes, fit->workspace_bytes,
                     request->model->fsu_lookahead};
    nnt_plan kept;
    NNT_AUTO(nnt_agenda) agenda = NULL;
    NNT_TRY(nnt_agenda_for_room(graph, &room, request->plain, &kept, &agenda, err));
    size_t live_bytes;
    size_t scratch_bytes;
    NNT_TRY(nnt_agenda_live_peak(agenda, &live_bytes, &scratch_bytes, err));

    NNT_AUTO_REGION region = {0};
    Nnt__Pb__Plan plan = NNT__PB__PLAN__INIT;
    fill_sizes(&plan, memory, agenda);
    NNT_PB_SET(&plan, live_peak_bytes, fit->homes->resident_bytes + live_bytes);
    if (!fill_choices(&plan, fit, agenda, &region) || !fill_blocks(&plan, agenda, &region))
        return nnt_fail_memory(err);
    nnt_error warning;
    plan.warnings = (char *[]){warning.message};
    plan.n_warnings = nnt_memory_warning(memory, &warning);

    Nnt__Pb__Done done = NNT__PB__DONE__INIT;
    done.plan = &plan;
    return NNT_RUNNER_SEND(link, DONE, done, &done, err);
}
