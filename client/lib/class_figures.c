/* The class counts of a dataset, and the class report of an evaluation. */
#include "client/lib/class_figures.h"

#include "client/lib/client.h"

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static nnt_class_score score_of(const Nnt__Pb__ClassReport *report, size_t number)
{
    nnt_class_score score = {
        .number = number,
        .name = number < report->n_names ? report->names[number] : "",
        .support = report->support[number],
        .predicted = number < report->n_predicted ? report->predicted[number] : 0,
        .correct = number < report->n_correct ? report->correct[number] : 0,
    };
    score.precision = ratio(score.correct, score.predicted);
    score.recall = ratio(score.correct, score.support);
    score.f1 = ratio(2 * score.correct, score.predicted + score.support);
    return score;
}

static bool fill_report(nnt_region *region, const void *message, void *info)
{
    const Nnt__Pb__ClassReport *report = message;
    nnt_class_report *out = info;
    out->count = report->n_support;
    out->items = nnt_region_alloc(region, out->count, sizeof *out->items);
    nnt_class_score *scores = nnt_region_alloc(region, out->count, sizeof *scores);
    if (!out->items || !scores)
        return false;
    for (size_t i = 0; i < out->count; i++) {
        scores[i] = score_of(report, i);
        out->items[i] = &scores[i];
    }
    if (report->n_confusion == (uint64_t)out->count * out->count)
        out->confusion = report->confusion;
    return true;
}

const nnt_result_type nnt_class_report_result = {sizeof(nnt_class_report), fill_report,
                                                 NNT_REPLY_NONE};

static int list_classes(const Nnt__Pb__ClassCounts *counts, const Nnt__Pb__Preprocessing *known,
                        nnt_class_count_list *list, nnt_error *err)
{
    nnt_region *region = nnt_result_region(list);
    size_t n_names = known ? known->n_classes : 0;
    size_t n_counts = counts->scattered && !n_names ? 0 : counts->n_samples;
    size_t classes = n_counts && n_names > n_counts ? n_names : n_counts;
    list->items = nnt_region_alloc(region, classes, sizeof *list->items);
    if (!list->items)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < classes; i++) {
        nnt_class_count item = {i, i < n_names ? known->classes[i] : "",
                                i < n_counts ? counts->samples[i] : 0};
        if (!item.samples && i >= n_names)
            continue;
        list->items[list->count] = nnt_region_copy(region, &item, sizeof item);
        if (!list->items[list->count++])
            return nnt_fail_memory(err);
    }
    return 0;
}

int nnt_dataset_count_classes(nnt_client *client, const char *name, nnt_class_count_list **classes,
                              nnt_error *err)
{
    NNT_AUTO_LEASE(lease);
    NNT_TRY(nnt_client_lease(client, &lease, err));
    NNT_AUTO_MESSAGE Nnt__Pb__Reply *counted = NULL;
    NNT_TRY(nnt_link_call(&lease.link,
                          NNT_REQUEST(DATASET_CLASSES, dataset_classes, NNT_BODY_NAME(name)),
                          NNT_REPLY(CLASS_COUNTS), &counted, err));
    /* The names come second, since an append in between can only add to them. */
    NNT_AUTO_MESSAGE Nnt__Pb__Reply *shown = NULL;
    NNT_TRY(nnt_link_call(&lease.link, NNT_REQUEST(DATASET_SHOW, dataset_show, NNT_BODY_NAME(name)),
                          NNT_REPLY(DATASET), &shown, err));

    NNT_AUTO_RESULT nnt_class_count_list *list = nnt_result_new(sizeof *list);
    if (!list)
        return nnt_fail_memory(err);
    NNT_TRY(list_classes(counted->class_counts, shown->dataset->preprocessing, list, err));
    nnt_result_keep_reply(list, NNT_MOVE(shown));
    if (classes)
        *classes = NNT_MOVE(list);
    return 0;
}
