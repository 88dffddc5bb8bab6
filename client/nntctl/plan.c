/* The plan command. */
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/parse.h"
#include "client/nntctl/arguments.h"
#include "client/nntctl/json.h"
#include "client/nntctl/plan_svg.h"
#include "client/nntctl/results.h"
#include "client/nntctl/text.h"

static const ctl_option option_svg = {
    .name = "svg",
    .type = CTL_TEXT,
    .value_name = "FILE",
    .help = "draw the arena over one step",
};

static json_t *choice_json(const void *item)
{
    const nnt_plan_choice_info *choice = item;
    return CTL_JSON({"action", json_string(nnt_plan_action_string(choice->action))},
                    {"layer", ctl_json_text(choice->layer)},
                    {"op", *choice->op ? ctl_json_text(choice->op) : json_null()},
                    {"size_bytes", ctl_json_whole(choice->size_bytes)});
}

static json_t *block_json(const void *item)
{
    const nnt_plan_block_info *block = item;
    return CTL_JSON({"kind", json_string(nnt_plan_block_kind_string(block->kind))},
                    {"layer", ctl_json_text(block->layer)},
                    {"offset", ctl_json_whole(block->offset)},
                    {"size_bytes", ctl_json_whole(block->size_bytes)},
                    {"first", ctl_json_whole(block->first)}, {"last", ctl_json_whole(block->last)});
}

static json_t *plan_json(const char *model, const nnt_plan_info *plan)
{
    return CTL_JSON({"model", ctl_json_text(model)},
                    {"budget_bytes", ctl_json_whole_or_null(plan->budget_bytes)},
                    {"memory_bytes", ctl_json_whole(plan->memory_bytes)},
                    {"min_memory_bytes", ctl_json_whole(plan->min_memory_bytes)},
                    {"unlimited_memory_bytes", ctl_json_whole(plan->unlimited_memory_bytes)},
                    {"arena_bytes", ctl_json_whole(plan->arena_bytes)},
                    {"live_peak_bytes", ctl_json_whole(plan->live_peak_bytes)},
                    {"weight_bytes", ctl_json_whole(plan->weight_bytes)},
                    {"optimizer_state_bytes", ctl_json_whole(plan->optimizer_state_bytes)},
                    {"activation_bytes", ctl_json_whole(plan->activation_bytes)},
                    {"scratch_bytes", ctl_json_whole(plan->scratch_bytes)},
                    {"process_bytes", ctl_json_whole(plan->process_bytes)},
                    {"batch_size", ctl_json_whole(plan->batch_size)},
                    {"part_size", ctl_json_whole(plan->part_size)},
                    {"swap_write_bytes_per_step", ctl_json_whole(plan->swap_write_bytes_per_step)},
                    {"swap_read_bytes_per_step", ctl_json_whole(plan->swap_read_bytes_per_step)},
                    {"slowdown", ctl_json_real(plan->slowdown)},
                    {"warnings", ctl_json_texts(plan->warnings, plan->n_warnings)},
                    {"choices", ctl_json_list(plan->choices, plan->n_choices, choice_json)},
                    {"resident_variable_bytes", ctl_json_whole(plan->resident_variable_bytes)},
                    {"moments", ctl_json_whole(plan->moments)},
                    {"blocks", ctl_json_list(plan->blocks, plan->n_blocks, block_json)});
}

static void say_kinds(const nnt_plan_info *plan)
{
    ctl_say_field("weights", "%s", ctl_size(plan->weight_bytes).text);
    ctl_say_field("optimizer", "%s", ctl_size(plan->optimizer_state_bytes).text);
    ctl_say_field("activations", "%s", ctl_size(plan->activation_bytes).text);
    ctl_say_field("scratch", "%s", ctl_size(plan->scratch_bytes).text);
    ctl_say_field("process", "%s", ctl_size(plan->process_bytes).text);
    ctl_say_field("in all", "%s, with no limit", ctl_size(plan->unlimited_memory_bytes).text);
    ctl_say_field("least", "--memory %" PRIu64 "M", nnt_whole_mebibytes(plan->min_memory_bytes));
}

static void say_fit(const nnt_plan_info *plan)
{
    if (plan->budget_bytes)
        ctl_say_field("budget", "%s", ctl_size(plan->budget_bytes).text);
    ctl_say_field("memory", "%s at most", ctl_size(plan->memory_bytes).text);
    ctl_say_field("arena", "%s, with %s in use at the peak", ctl_size(plan->arena_bytes).text,
                  ctl_size(plan->live_peak_bytes).text);
    ctl_phrase batch = ctl_count(plan->batch_size, "sample");
    if (plan->part_size < plan->batch_size)
        ctl_say_field("batch", "%s, in parts of %" PRIu32, batch.text, plan->part_size);
    else
        ctl_say_field("batch", "%s, all at once", batch.text);
    ctl_say_field("flash", "%s written and %s read a step",
                  ctl_size(plan->swap_write_bytes_per_step).text,
                  ctl_size(plan->swap_read_bytes_per_step).text);
    ctl_say_field("step time", "about %.2f times that with no limit", plan->slowdown);
}

typedef struct {
    ctl_phrase layer;
    uint64_t recomputed_bytes;
    uint64_t swapped_bytes;
} layer_total;

static ctl_phrase size_or_dash(uint64_t size_bytes)
{
    return size_bytes ? ctl_size(size_bytes) : ctl_phrase_of("-");
}

static void fill_total_row(const void *item, ctl_row *row)
{
    const layer_total *total = item;
    *row = (ctl_row){{
        total->layer,
        size_or_dash(total->recomputed_bytes),
        size_or_dash(total->swapped_bytes),
    }};
}

/* A variable's name is its layer's, and then a colon and its role. */
static ctl_phrase layer_of(const nnt_plan_choice_info *choice)
{
    size_t length = *choice->op ? strlen(choice->layer) : strcspn(choice->layer, ":");
    return ctl_phrase_of("%.*s", (int)length, choice->layer);
}

/* Returns how many layers there are. They come in the order of their first choices. */
static size_t total_by_layer(const nnt_plan_info *plan, layer_total *totals)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->n_choices; i++) {
        const nnt_plan_choice_info *choice = plan->choices[i];
        ctl_phrase layer = layer_of(choice);
        size_t at = 0;
        while (at < count && strcmp(totals[at].layer.text, layer.text) != 0)
            at++;
        if (at == count)
            totals[count++] = (layer_total){.layer = layer};
        if (choice->action == NNT_PLAN_RECOMPUTE)
            totals[at].recomputed_bytes += choice->size_bytes;
        else
            totals[at].swapped_bytes += choice->size_bytes;
    }
    return count;
}

static int say_choices(const nnt_plan_info *plan, nnt_error *err)
{
    static const ctl_table table = {{"LAYER", ">RECOMPUTED", ">SWAPPED"}, fill_total_row};
    if (plan->n_choices == 0) {
        ctl_say("nothing is recomputed or swapped");
        return 0;
    }
    NNT_AUTO_FREE layer_total *totals = nnt_calloc(plan->n_choices, sizeof *totals);
    NNT_AUTO_FREE void **rows = nnt_calloc(plan->n_choices, sizeof *rows);
    if (!totals || !rows)
        return nnt_fail_memory(err);
    size_t count = total_by_layer(plan, totals);
    for (size_t i = 0; i < count; i++)
        rows[i] = &totals[i];
    ctl_say_table(&table, rows, count);
    return 0;
}

static int show_plan(const ctl_call *call, nnt_error *err)
{
    const char *model = call->arguments[0];
    NNT_AUTO(nnt_plan_info) plan = NULL;
    NNT_TRY(nnt_plan(call->client, model, call->options, &plan, err));
    for (size_t i = 0; i < plan->n_warnings; i++)
        nnt_log(NNT_LOG_WARNING, "%s", plan->warnings[i]);
    const char *svg = ctl_given(call, &option_svg);
    if (svg)
        NNT_TRY(ctl_plan_write_svg(svg, model, plan, err));
    if (call->json)
        return ctl_json_print(plan_json(model, plan), err);

    say_kinds(plan);
    ctl_say("%s", "");
    say_fit(plan);
    ctl_say("%s", "");
    NNT_TRY(say_choices(plan, err));
    if (svg)
        ctl_say("wrote %s", svg);
    return 0;
}

const ctl_command ctl_plan = {
    .name = "plan",
    .arguments = "MODEL",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Show the memory that training would need, without training",
    .details = "Shows memory by kind and the least budget that works, and then how training would\n"
               "fit --memory: by splitting the batch, recomputing and swapping.",
    .options = CTL_OPTIONS(&ctl_option_memory, &ctl_option_batch_size, &ctl_option_threads,
                           &option_svg, &ctl_option_set),
    .run = show_plan,
};
