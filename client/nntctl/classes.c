/* Tables and JSON of classes. JSON has them all, and text as many as a person can read. */
#include "client/nntctl/classes.h"

#include <inttypes.h>

#include "base/checked.h"
#include "client/nntctl/confusion.h"
#include "client/nntctl/text.h"

enum {
    MOST_ROWS = 100
};

int ctl_count_classes(nnt_client *client, const char *dataset, nnt_class_count_list **counts,
                      nnt_error *err)
{
    int rc = nnt_dataset_count_classes(client, dataset, counts, err);
    return rc == -ENOTSUP ? 0 : rc;
}

static json_t *class_json(size_t number, const char *name)
{
    return CTL_JSON({"class", ctl_json_whole(number)},
                    {"name", *name ? ctl_json_text(name) : json_null()});
}

static json_t *count_json(const void *item)
{
    const nnt_class_count *count = item;
    return ctl_json_with(class_json(count->number, count->name), "samples",
                         ctl_json_whole(count->samples));
}

json_t *ctl_json_with_class_counts(json_t *object, const nnt_class_count_list *counts)
{
    bool has_classes = counts && counts->count;
    return ctl_json_with(object, "class_counts",
                         has_classes ? ctl_json_list(counts->items, counts->count, count_json)
                                     : json_null());
}

static json_t *score_json(const void *item)
{
    const nnt_class_score *score = item;
    return ctl_json_merge(class_json(score->number, score->name),
                          CTL_JSON({"precision", ctl_json_real(score->precision)},
                                   {"recall", ctl_json_real(score->recall)},
                                   {"f1", ctl_json_real(score->f1)},
                                   {"support", ctl_json_whole(score->support)},
                                   {"predicted", ctl_json_whole(score->predicted)}));
}

static json_t *matrix_json(const nnt_class_report *report)
{
    json_t *rows = json_array();
    for (size_t label = 0; label < report->count; label++) {
        const uint64_t *cells = report->confusion + label * report->count;
        json_t *row = json_array();
        for (size_t i = 0; i < report->count; i++)
            row = ctl_json_append(row, ctl_json_whole(cells[i]));
        rows = ctl_json_append(rows, row);
    }
    return rows;
}

json_t *ctl_json_with_class_report(json_t *object, const nnt_class_report *report)
{
    json_t *classes =
        report ? ctl_json_list(report->items, report->count, score_json) : json_null();
    json_t *matrix = report && report->confusion ? matrix_json(report) : json_null();
    return ctl_json_merge(object, CTL_JSON({"class_scores", classes}, {"confusion", matrix}));
}

static void say_rows(const ctl_table *table, const void *items, size_t shown, size_t count)
{
    ctl_say("%s", "");
    ctl_say_table(table, items, shown);
    if (shown < count)
        ctl_say("and %zu more; --json lists them all", count - shown);
}

static void fill_count_row(const void *item, ctl_row *row)
{
    const nnt_class_count *count = item;
    *row = (ctl_row){{
        ctl_class_title(count->number, count->name),
        ctl_phrase_of("%" PRIu64, count->samples),
    }};
}

void ctl_say_class_counts(const nnt_class_count_list *counts)
{
    static const ctl_table table = {{"CLASS", ">SAMPLES"}, fill_count_row};
    if (counts && counts->count)
        say_rows(&table, counts->items, nnt_min(counts->count, MOST_ROWS), counts->count);
}

static ctl_phrase percentage(double share, uint64_t of)
{
    return of ? ctl_phrase_of("%.2f%%", 100 * share) : ctl_phrase_of("-");
}

static void fill_score_row(const void *item, ctl_row *row)
{
    const nnt_class_score *score = item;
    *row = (ctl_row){{
        ctl_class_title(score->number, score->name),
        percentage(score->precision, score->predicted),
        percentage(score->recall, score->support),
        percentage(score->f1, score->predicted + score->support),
        ctl_phrase_of("%" PRIu64, score->support),
    }};
}

void ctl_say_class_report(const nnt_class_report *report)
{
    static const ctl_table table = {{"CLASS", ">PRECISION", ">RECALL", ">F1", ">SUPPORT"},
                                    fill_score_row};
    if (!report)
        return;
    /* Where there is no room for all, the classes that the data lacks go first. */
    const nnt_class_score *shown[MOST_ROWS];
    size_t n_shown = 0;
    for (size_t i = 0; i < report->count && n_shown < MOST_ROWS; i++) {
        if (report->count <= MOST_ROWS || report->items[i]->support)
            shown[n_shown++] = report->items[i];
    }
    say_rows(&table, shown, n_shown, report->count);
    if (report->confusion)
        ctl_say_confusion(report);
}
