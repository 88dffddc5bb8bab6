/* Sums a profile's entries by phase, by op and by layer, as figures for one step. */
#include "client/nntctl/profile.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/region.h"
#include "client/nntctl/text.h"

/* One way to sum. Phases are always kept apart. */
typedef struct {
    const char *key;
    bool by_layer;
    bool by_op;
    const char *heading; /* NULL if it is too long for people. */
} view;

static const view views[] = {
    {.key = "phases", .heading = ""},
    {.key = "ops", .by_op = true, .heading = "OP"},
    {.key = "layers", .by_layer = true, .heading = "LAYER"},
    {.key = "entries", .by_layer = true, .by_op = true},
};

typedef struct {
    nnt_profile_phase phase;
    const char *layer; /* Either is empty where the view sums over it. */
    const char *op;
    const view *view;
    double calls;
    double ms;
    double share;
    double flops;
    double bytes;
} line;

typedef struct {
    line **items;
    size_t count;
} lines;

static int compare_names(const void *left, const void *right)
{
    const line *a = left;
    const line *b = right;
    if (a->phase != b->phase)
        return a->phase < b->phase ? -1 : 1;
    int order = strcmp(a->layer, b->layer);
    return order ? order : strcmp(a->op, b->op);
}

static int compare_slowest_first(const void *left, const void *right)
{
    const line *a = *(line *const *)left;
    const line *b = *(line *const *)right;
    return a->ms != b->ms ? (a->ms < b->ms) - (a->ms > b->ms) : compare_names(a, b);
}

static line line_of(const nnt_profile_info *profile, const nnt_profile_entry *entry,
                    const view *how)
{
    double steps = (double)profile->steps;
    return (line){
        .phase = entry->phase,
        .layer = how->by_layer ? entry->layer : "",
        .op = how->by_op ? entry->op : "",
        .view = how,
        .calls = (double)entry->calls / steps,
        .ms = 1000 * entry->seconds / steps,
        .share = entry->seconds / profile->seconds,
        .flops = entry->flops / steps,
        .bytes = (double)entry->moved_bytes / steps,
    };
}

static void add_line(line *sum, const line *more)
{
    sum->calls += more->calls;
    sum->ms += more->ms;
    sum->share += more->share;
    sum->flops += more->flops;
    sum->bytes += more->bytes;
}

/* Without `items` if memory ran out. */
static lines sum_lines(const nnt_profile_info *profile, const view *how, nnt_region *region)
{
    line *all = nnt_region_alloc(region, profile->n_entries, sizeof *all);
    lines sums = {.items = nnt_region_alloc(region, profile->n_entries, sizeof *sums.items)};
    if (!all || !sums.items)
        return (lines){0};
    for (size_t i = 0; i < profile->n_entries; i++)
        all[i] = line_of(profile, profile->entries[i], how);
    qsort(all, profile->n_entries, sizeof *all, compare_names);
    for (size_t i = 0; i < profile->n_entries; i++) {
        if (sums.count > 0 && compare_names(sums.items[sums.count - 1], &all[i]) == 0)
            add_line(sums.items[sums.count - 1], &all[i]);
        else
            sums.items[sums.count++] = &all[i];
    }
    qsort(sums.items, sums.count, sizeof *sums.items, compare_slowest_first);
    return sums;
}

/* NaN where nothing was counted. */
static double billions_per_second(double amount, const line *of)
{
    return amount > 0 && of->ms > 0 ? amount / of->ms / 1e6 : NAN;
}

static double mean_step_ms(const nnt_profile_info *profile)
{
    return 1000 * profile->seconds / (double)profile->steps;
}

static json_t *line_json(const void *item)
{
    const line *l = item;
    json_t *json = CTL_JSON({"phase", json_string(nnt_profile_phase_string(l->phase))});
    if (l->view->by_layer)
        json = ctl_json_with(json, "layer", ctl_json_text(l->layer));
    if (l->view->by_op)
        json = ctl_json_with(json, "op", ctl_json_text(l->op));
    json_t *figures =
        CTL_JSON({"calls", ctl_json_real(l->calls)}, {"ms", ctl_json_real(l->ms)},
                 {"share", ctl_json_real(l->share)}, {"flops", ctl_json_real(l->flops)},
                 {"gflop_per_second", ctl_json_real(billions_per_second(l->flops, l))},
                 {"bytes", ctl_json_whole((uint64_t)l->bytes)});
    return ctl_json_merge(json, figures);
}

json_t *ctl_profile_json(const nnt_profile_info *profile)
{
    if (!profile)
        return json_null();
    NNT_AUTO_REGION region = {0};
    json_t *json = CTL_JSON({"steps", ctl_json_whole(profile->steps)},
                            {"mean_step_ms", ctl_json_real(mean_step_ms(profile))});
    for (const view *how = views; how < views + NNT_COUNT(views); how++) {
        lines sums = sum_lines(profile, how, &region);
        json_t *list = sums.items ? ctl_json_list(sums.items, sums.count, line_json) : NULL;
        json = ctl_json_with(json, how->key, list);
    }
    return json;
}

static ctl_phrase rate_phrase(double amount, const line *of)
{
    double rate = billions_per_second(amount, of);
    return isnan(rate) ? ctl_phrase_of("-") : ctl_phrase_of("%.1f", rate);
}

static void fill_row(const void *item, ctl_row *row)
{
    const line *l = item;
    ctl_phrase *cell = row->cells;
    if (*l->view->heading)
        *cell++ = ctl_phrase_of("%s%s", l->layer, l->op);
    *cell++ = ctl_phrase_of("%s", nnt_profile_phase_string(l->phase));
    *cell++ = ctl_phrase_of("%.0f", l->calls);
    *cell++ = ctl_phrase_of("%.3f", l->ms);
    *cell++ = ctl_phrase_of("%.1f%%", 100 * l->share);
    *cell++ = rate_phrase(l->flops, l);
    *cell++ = l->bytes > 0 ? ctl_size((uint64_t)l->bytes) : ctl_phrase_of("-");
    *cell = rate_phrase(l->bytes, l);
}

static void say_lines(const view *how, lines sums)
{
    static const char *const figures[] = {"PHASE",    ">CALLS", ">MS",  ">SHARE",
                                          ">GFLOP/S", ">BYTES", ">GB/S"};
    ctl_table table = {.headings = {how->heading}, .fill_row = fill_row};
    memcpy(&table.headings[*how->heading ? 1 : 0], figures, sizeof figures);
    ctl_say("%s", "");
    ctl_say_table(&table, sums.items, sums.count);
}

int ctl_say_profile(const nnt_profile_info *profile, nnt_error *err)
{
    if (!profile)
        return 0;
    ctl_say("%s", "");
    ctl_say("a step takes %.3f ms, as the mean of %s", mean_step_ms(profile),
            ctl_count(profile->steps, "step").text);
    NNT_AUTO_REGION region = {0};
    for (const view *how = views; how < views + NNT_COUNT(views); how++) {
        if (!how->heading)
            continue;
        lines sums = sum_lines(profile, how, &region);
        if (!sums.items)
            return nnt_fail_memory(err);
        say_lines(how, sums);
    }
    return 0;
}
