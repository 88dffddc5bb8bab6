/* Ranks the classes of a prediction, and prints the best. */
#include "client/nntctl/prediction_report.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/log.h"
#include "client/nntctl/terminal.h"

struct ctl_scored_class {
    size_t index;
    float score;
};

int ctl_prediction_report_begin(ctl_prediction_report *report, bool is_json, nnt_error *err)
{
    if (is_json)
        report->list = json_array();
    else
        report->lines = open_memstream(&report->text, &report->text_bytes);
    return report->list || report->lines ? 0 : nnt_fail_memory(err);
}

void ctl_prediction_report_say(ctl_prediction_report *report)
{
    ctl_progress_erase();
    if (fflush(report->lines) == 0)
        fwrite(report->text, 1, report->text_bytes, stdout);
}

void ctl_prediction_report_clear(ctl_prediction_report *report)
{
    if (report->lines)
        fclose(report->lines);
    free(report->text);
    json_decref(report->list);
    free(report->ranking);
}

/* Highest score first, NaN last, and equals in the order of their classes. */
static int compare_classes(const void *left, const void *right)
{
    const ctl_scored_class *a = left;
    const ctl_scored_class *b = right;
    float a_score = isnan(a->score) ? -INFINITY : a->score;
    float b_score = isnan(b->score) ? -INFINITY : b->score;
    if (a_score != b_score)
        return a_score > b_score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static bool rank_classes(ctl_prediction_report *report, const nnt_prediction *prediction)
{
    size_t count = prediction->n_scores;
    if (nnt_reserve(&report->ranking, &report->capacity, count, sizeof *report->ranking) < 0)
        return false;
    for (size_t i = 0; i < count; i++)
        report->ranking[i] = (ctl_scored_class){i, prediction->scores[i]};
    qsort(report->ranking, count, sizeof *report->ranking, compare_classes);
    return true;
}

static const char *name_of(const nnt_prediction *prediction, size_t index)
{
    return index < prediction->n_classes ? prediction->classes[index] : NULL;
}

static json_t *text_or_null(const char *text)
{
    return text && *text ? ctl_json_text(text) : json_null();
}

static json_t *values_json(const nnt_prediction *prediction)
{
    json_t *values = json_array();
    for (size_t i = 0; i < prediction->n_scores; i++)
        values = ctl_json_append(values, ctl_json_real(prediction->scores[i]));
    return values;
}

static json_t *prediction_json(const ctl_prediction_report *report,
                               const nnt_prediction *prediction)
{
    json_t *top = json_array();
    for (size_t i = 0; i < nnt_min(report->n_top, prediction->n_scores); i++) {
        const ctl_scored_class *best = &report->ranking[i];
        top =
            ctl_json_append(top, CTL_JSON({"class", ctl_json_whole(best->index)},
                                          {"name", text_or_null(name_of(prediction, best->index))},
                                          {"score", ctl_json_real(best->score)}));
    }
    json_t *json = CTL_JSON({"sample", ctl_json_whole(json_array_size(report->list))},
                            {"input", ctl_json_text(prediction->path)},
                            {"origin", text_or_null(prediction->origin)}, {"top", top});
    return prediction->is_regression ? ctl_json_with(json, "values", values_json(prediction))
                                     : json;
}

/* A phrase would cut a long path short. */
static bool put_printable(const char *text, FILE *out)
{
    NNT_AUTO_FREE char *copy = nnt_strdup(text);
    if (!copy)
        return false;
    nnt_text_make_printable(copy);
    fputs(copy, out);
    return true;
}

static bool say_sample(const ctl_prediction_report *report, const nnt_prediction *prediction)
{
    if (*prediction->origin)
        return put_printable(prediction->origin, report->lines);
    if (report->names_paths && !put_printable(prediction->path, report->lines))
        return false;
    fprintf(report->lines, "%ssample %" PRIu64, report->names_paths ? ", " : "",
            prediction->sample);
    return true;
}

static void say_classes(const ctl_prediction_report *report, const nnt_prediction *prediction)
{
    for (size_t i = 0; i < nnt_min(report->n_top, prediction->n_scores); i++) {
        const ctl_scored_class *best = &report->ranking[i];
        const char *name = name_of(prediction, best->index);
        ctl_phrase called =
            name ? ctl_phrase_of("%s", name) : ctl_phrase_of("class %zu", best->index);
        fprintf(report->lines, "%s %s (%.4f)", i ? "," : "", called.text, best->score);
    }
}

static void say_values(const ctl_prediction_report *report, const nnt_prediction *prediction)
{
    for (size_t i = 0; i < prediction->n_scores; i++)
        fprintf(report->lines, "%s %.6g", i ? "," : "", prediction->scores[i]);
}

static bool show(ctl_prediction_report *report, const nnt_prediction *prediction)
{
    if (!rank_classes(report, prediction))
        return false;
    if (report->list)
        return json_array_append_new(report->list, prediction_json(report, prediction)) == 0;

    if (!say_sample(report, prediction))
        return false;
    fputc(':', report->lines);
    if (prediction->is_regression)
        say_values(report, prediction);
    else
        say_classes(report, prediction);
    return fputc('\n', report->lines) != EOF;
}

int ctl_report_prediction(void *context, const nnt_prediction *prediction)
{
    ctl_prediction_report *report = context;
    report->ran_out_of_memory = !show(report, prediction);
    return report->ran_out_of_memory;
}
