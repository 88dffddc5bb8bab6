/* Asks what training would need. */
#include "client/lib/client.h"
#include "client/lib/model_files.h"

const char *nnt_plan_action_string(nnt_plan_action action)
{
    static const char *const names[] = {
        [0] = "unknown",
        [NNT_PLAN_RECOMPUTE] = "recompute",
        [NNT_PLAN_SWAP] = "swap",
    };
    return names[(size_t)action < NNT_COUNT(names) ? action : 0];
}

const char *nnt_plan_block_kind_string(nnt_plan_block_kind kind)
{
    static const char *const names[] = {
        [0] = "unknown",
        [NNT_PLAN_BLOCK_ACTIVATION] = "activation",
        [NNT_PLAN_BLOCK_SCRATCH] = "scratch",
        [NNT_PLAN_BLOCK_VARIABLE] = "variable",
        [NNT_PLAN_BLOCK_RECOMPUTED] = "recomputed",
        [NNT_PLAN_BLOCK_SWAPPED_IN] = "swapped_in",
    };
    return names[(size_t)kind < NNT_COUNT(names) ? kind : 0];
}

static bool fill_choice(nnt_region *region, const void *message, void *info)
{
    (void)region;
    const Nnt__Pb__PlanChoice *choice = message;
    *(nnt_plan_choice_info *)info = (nnt_plan_choice_info){
        .action = (nnt_plan_action)choice->action,
        .layer = nnt_text_or_empty(choice->layer),
        .op = nnt_text_or_empty(choice->op),
        .size_bytes = choice->size_bytes,
    };
    return true;
}

static bool fill_block(nnt_region *region, const void *message, void *info)
{
    (void)region;
    const Nnt__Pb__PlanBlock *block = message;
    *(nnt_plan_block_info *)info = (nnt_plan_block_info){
        .kind = (nnt_plan_block_kind)block->kind,
        .layer = nnt_text_or_empty(block->layer),
        .offset = block->offset,
        .size_bytes = block->size_bytes,
        .first = block->first,
        .last = block->last,
    };
    return true;
}

static bool fill_plan(nnt_region *region, const void *message, void *info)
{
    static const nnt_result_type choice = {sizeof(nnt_plan_choice_info), fill_choice,
                                           NNT_REPLY_NONE};
    static const nnt_result_type block = {sizeof(nnt_plan_block_info), fill_block, NNT_REPLY_NONE};
    const Nnt__Pb__Plan *plan = message;
    nnt_plan_info *out = info;
    *out = (nnt_plan_info){
        .memory_bytes = plan->memory_bytes,
        .min_memory_bytes = plan->min_memory_bytes,
        .unlimited_memory_bytes = plan->unlimited_memory_bytes,
        .arena_bytes = plan->arena_bytes,
        .live_peak_bytes = plan->live_peak_bytes,
        .weight_bytes = plan->weight_bytes,
        .optimizer_state_bytes = plan->optimizer_state_bytes,
        .activation_bytes = plan->activation_bytes,
        .scratch_bytes = plan->scratch_bytes,
        .process_bytes = plan->process_bytes,
        .batch_size = plan->batch_size,
        .part_size = plan->part_size,
        .swap_write_bytes_per_step = plan->swap_write_bytes_per_step,
        .swap_read_bytes_per_step = plan->swap_read_bytes_per_step,
        .slowdown = plan->slowdown,
        .n_choices = plan->n_choices,
        .resident_variable_bytes = plan->resident_variable_bytes,
        .moments = plan->moments,
        .n_blocks = plan->n_blocks,
        .n_warnings = plan->n_warnings,
        .warnings = (const char **)plan->warnings,
    };
    return nnt_result_parts(region, &choice, plan->choices, out->n_choices, &out->choices) &&
           nnt_result_parts(region, &block, plan->blocks, out->n_blocks, &out->blocks);
}

/* So that any settings that suit nnt_train() suit a plan too. */
static int prune_settings(nnt_client *client, const char *name, nnt_settings *settings,
                          nnt_region *region, nnt_error *err)
{
    NNT_AUTO_RESULT nnt_model_info *model = NULL;
    NNT_TRY(nnt_model_show(client, name, &model, err));
    const Nnt__Pb__Description *description = nnt_result_reply(model)->model->description;
    if (!description)
        return nnt_fail(err, -EPROTO, "the daemon sent a model without its description");
    nnt_model_files files;
    NNT_TRY(nnt_model_files_read(description, settings, region, &files, err));
    return nnt_model_files_prune_settings(&files, settings, region, err);
}

int nnt_plan(nnt_client *client, const char *model, nnt_options options, nnt_plan_info **plan,
             nnt_error *err)
{
    static const nnt_result_type type = {sizeof(nnt_plan_info), fill_plan, NNT_REPLY(PLAN)};
    Nnt__Pb__PlanRequest body = NNT__PB__PLAN_REQUEST__INIT;
    const nnt_option known[] = {
        {"threads", nnt_option_positive_u32, &body.threads, &body.has_threads},
        {"memory", nnt_option_size, &body.budget_bytes, &body.has_budget_bytes},
        {0},
    };
    NNT_AUTO_SETTINGS settings = {0};
    NNT_AUTO_REGION region = {0};
    NNT_TRY(nnt_options_parse(options, known, &settings, err));
    NNT_TRY(prune_settings(client, model, &settings, &region, err));
    body.model = (char *)model;
    body.settings = settings.words;
    body.n_settings = settings.count;

    int rc = nnt_client_call(client, NNT_REQUEST(PLAN, plan, &body), &type, plan, err);
    if (rc == 0 && plan)
        (*plan)->budget_bytes = body.budget_bytes;
    return nnt_settings_explain(&settings, known, rc, err);
}
