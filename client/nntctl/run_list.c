/* The command that lists runs side by side. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/nntctl/results.h"
#include "client/nntctl/run_report.h"
#include "client/nntctl/terminal.h"

typedef struct {
    const nnt_run_info *run;
    const nnt_run_summary *summary; /* Never NULL. */
    bool is_best;
    const char **differences; /* Its settings that some other listed run lacks. */
    size_t n_differences;
} listed_run;

static bool has_setting(const nnt_run_summary *summary, const char *setting)
{
    for (size_t i = 0; i < summary->n_settings; i++) {
        if (strcmp(summary->settings[i], setting) == 0)
            return true;
    }
    return false;
}

/* What all have, the first has, which keeps this linear in the runs. */
static bool find_differences(listed_run *const *runs, size_t count, nnt_region *region)
{
    const nnt_run_summary *first = runs[0]->summary;
    nnt_run_summary common = {0};
    common.settings = nnt_region_alloc(region, first->n_settings, sizeof *common.settings);
    if (!common.settings)
        return false;
    for (size_t s = 0; s < first->n_settings; s++) {
        size_t having = 0;
        while (having < count && has_setting(runs[having]->summary, first->settings[s]))
            having++;
        if (having == count)
            common.settings[common.n_settings++] = first->settings[s];
    }
    for (size_t i = 0; i < count; i++) {
        const nnt_run_summary *own = runs[i]->summary;
        runs[i]->differences = nnt_region_alloc(region, own->n_settings, sizeof(char *));
        if (!runs[i]->differences)
            return false;
        for (size_t s = 0; s < own->n_settings; s++) {
            if (!has_setting(&common, own->settings[s]))
                runs[i]->differences[runs[i]->n_differences++] = own->settings[s];
        }
    }
    return true;
}

/* By model, and then the best first. A training loss cannot compete with a validation loss. */
static int compare_merit(const void *left, const void *right)
{
    const listed_run *a = *(listed_run *const *)left;
    const listed_run *b = *(listed_run *const *)right;
    int by_model = strcmp(a->run->model, b->run->model);
    if (by_model)
        return by_model;
    if (a->summary->validated != b->summary->validated)
        return a->summary->validated ? -1 : 1;
    if (a->summary->best_loss != b->summary->best_loss)
        return a->summary->best_loss < b->summary->best_loss ? -1 : 1;
    return a->run->id < b->run->id ? -1 : 1;
}

static bool mark_best(listed_run *const *runs, size_t count, nnt_region *region)
{
    listed_run **ranked = nnt_region_alloc(region, count, sizeof *ranked);
    if (!ranked)
        return false;
    size_t n_ranked = 0;
    for (size_t i = 0; i < count; i++) {
        if (runs[i]->run->state == NNT_RUN_DONE && isfinite(runs[i]->summary->best_loss))
            ranked[n_ranked++] = runs[i];
    }
    qsort(ranked, n_ranked, sizeof *ranked, compare_merit);
    for (size_t i = 0; i < n_ranked; i++)
        ranked[i]->is_best = !i || strcmp(ranked[i]->run->model, ranked[i - 1]->run->model) != 0;
    return true;
}

/* NULL if memory is out. */
static listed_run **compare_runs(const nnt_run_list *list, nnt_region *region)
{
    /* An older daemon gives none. */
    static const nnt_run_summary unknown = {
        .final_loss = NAN, .final_accuracy = NAN, .best_loss = NAN, .best_accuracy = NAN};
    listed_run **runs = nnt_region_alloc(region, list->count, sizeof *runs);
    listed_run *items = nnt_region_alloc(region, list->count, sizeof *items);
    if (!runs || !items)
        return NULL;
    for (size_t i = 0; i < list->count; i++) {
        const nnt_run_info *run = list->items[i];
        items[i] = (listed_run){.run = run, .summary = run->summary ? run->summary : &unknown};
        runs[i] = &items[i];
    }
    if (list->count && !find_differences(runs, list->count, region))
        return NULL;
    return mark_best(runs, list->count, region) ? runs : NULL;
}

static const char *scored_on(const nnt_run_summary *summary)
{
    return summary->validated ? "valid" : "train";
}

static json_t *compared_run_json(const void *item)
{
    const listed_run *listed = item;
    const nnt_run_summary *summary = listed->summary;
    json_t *comparison =
        CTL_JSON({"epochs_done", ctl_json_whole(summary->epochs)},
                 {"scored_on", json_string(scored_on(summary))},
                 {"final_loss", ctl_json_real(summary->final_loss)},
                 {"final_accuracy", ctl_json_real(summary->final_accuracy)},
                 {"best_loss", ctl_json_real(summary->best_loss)},
                 {"best_accuracy", ctl_json_real(summary->best_accuracy)},
                 {"best_of_model", json_boolean(listed->is_best)},
                 {"settings", ctl_json_texts(summary->settings, summary->n_settings)},
                 {"differences", ctl_json_texts(listed->differences, listed->n_differences)});
    return ctl_json_merge(ctl_listed_run_json(listed->run), comparison);
}

static ctl_phrase loss_cell(double loss)
{
    return isnan(loss) ? ctl_phrase_of("-") : ctl_loss(loss);
}

static ctl_phrase accuracy_cell(double accuracy)
{
    return isnan(accuracy) ? ctl_phrase_of("-") : ctl_phrase_of("%.1f%%", 100 * accuracy);
}

static void fill_run_row(const void *item, ctl_row *row)
{
    const listed_run *listed = item;
    const nnt_run_info *run = listed->run;
    const nnt_run_summary *summary = listed->summary;
    ctl_phrase settings = {0};
    for (size_t i = 0; i < listed->n_differences; i++)
        ctl_phrase_add(&settings, "%s%s", i ? " " : "", listed->differences[i]);
    *row = (ctl_row){{
        ctl_phrase_of("%" PRIu64, run->id),
        ctl_phrase_of("%s", run->model),
        ctl_phrase_of("%s", nnt_run_state_string(run->state)),
        ctl_phrase_of("%" PRIu64 "/%" PRIu64, run->steps, run->total_steps),
        ctl_date(run->created_unix_ms),
        ctl_phrase_of("%s", run->data),
        ctl_duration(run->trained_seconds),
        run->peak_rss_bytes ? ctl_size(run->peak_rss_bytes) : ctl_phrase_of("-"),
        ctl_phrase_of("%" PRIu64, summary->epochs),
        ctl_phrase_of("%s", scored_on(summary)),
        loss_cell(summary->final_loss),
        ctl_phrase_of("%s%s", listed->is_best ? "*" : "", loss_cell(summary->best_loss).text),
        accuracy_cell(summary->final_accuracy),
        accuracy_cell(summary->best_accuracy),
        settings,
    }};
}

static int list_runs(const ctl_call *call, nnt_error *err)
{
    /* Scripts may count on the first six. */
    static const ctl_table table = {{">RUN", "MODEL", "STATE", ">STEPS", "STARTED", "DATA", ">TIME",
                                     ">MEMORY", ">EPOCHS", "ON", ">LOSS", ">BEST", ">ACCURACY",
                                     ">BEST", "DIFFERENCES"},
                                    fill_run_row};
    NNT_AUTO(nnt_run_list) list = NULL;
    NNT_TRY(nnt_list_runs(call->client, call->n_arguments ? call->arguments[0] : NULL, &list, err));
    NNT_AUTO_REGION region = {0};
    listed_run **runs = compare_runs(list, &region);
    if (!runs)
        return nnt_fail_memory(err);
    if (call->json)
        return ctl_json_print(ctl_json_list(runs, list->count, compared_run_json), err);
    size_t line_columns = isatty(STDOUT_FILENO) ? ctl_output_screen().columns : SIZE_MAX;
    ctl_say_folded_table(&table, runs, list->count, line_columns);
    return 0;
}

const ctl_command ctl_run_list = {
    .group = "run",
    .name = "list",
    .arguments = "[MODEL]",
    .max_arguments = 1,
    .summary = "List and compare the training runs",
    .details = "Loss and accuracy are the last epoch's and the best, ON validation if the run has\n"
               "it. A * marks each model's finished run with the least loss. DIFFERENCES are the\n"
               "settings that a run was given, and some other run in the list was not.",
    .run = list_runs,
};
