/* Decides what a model's classes are, and gives room to count them. */
#include "daemon/runner/class_report.h"

#include "base/checked.h"

enum {
    MAX_REPORTED_CLASSES = 65536,
    MAX_MATRIX_CLASSES = 256,
    COUNTS_PER_CLASS = 3,
    /* In the frame. Only thousands of millions of labels could make the average more. */
    PACKED_COUNT_BYTES = 3,
};

/* A tally without its arrays. It has no classes if there is to be no report. */
static nnt_class_tally outline(const nnt_model *model)
{
    if (!model->n_labels)
        return (nnt_class_tally){0};
    const nnt_port *label = &model->slots[model->n_inputs];
    size_t width = label->classes ? label->classes : nnt_shape_last(&label->shape);
    nnt_class_tally tally = {.classes = nnt_max(width, 2), .row_width = width};
    bool is_one_row = nnt_shape_count(&label->shape) == width;
    bool has_classes = label->classes || label->kind == NNT_LABEL_CLASSES ||
                       (label->kind == NNT_LABEL_CHANCES && width == 1);
    tally.needs_one_hot = !has_classes;
    size_t most = has_classes ? MAX_REPORTED_CLASSES : MAX_MATRIX_CLASSES;
    return (has_classes || is_one_row) && width <= most ? tally : (nnt_class_tally){0};
}

static size_t matrix_cells(size_t classes)
{
    return classes <= MAX_MATRIX_CLASSES ? classes * classes : 0;
}

static size_t all_counts(size_t classes)
{
    return COUNTS_PER_CLASS * classes + matrix_cells(classes);
}

uint64_t nnt_class_report_bytes(const nnt_model *model)
{
    return all_counts(outline(model).classes) * (sizeof(uint64_t) + PACKED_COUNT_BYTES);
}

int nnt_class_report_begin(const nnt_model *model, nnt_region *region, nnt_class_tally **out,
                           nnt_error *err)
{
    nnt_class_tally tally = outline(model);
    *out = NULL;
    if (!tally.classes)
        return 0;
    tally.support = nnt_region_alloc(region, all_counts(tally.classes), sizeof *tally.support);
    if (!tally.support)
        return nnt_fail_memory(err);
    tally.predicted = tally.support + tally.classes;
    tally.correct = tally.predicted + tally.classes;
    tally.confusion = matrix_cells(tally.classes) ? tally.correct + tally.classes : NULL;
    *out = nnt_region_copy(region, &tally, sizeof tally);
    return *out ? 0 : nnt_fail_memory(err);
}

static bool has_counted(const nnt_class_tally *tally)
{
    for (size_t i = 0; i < tally->classes; i++) {
        if (tally->support[i])
            return true;
    }
    return false;
}

bool nnt_class_report_describe(const nnt_task *task, const nnt_class_tally *tally,
                               Nnt__Pb__ClassReport *report)
{
    if (!tally || tally->refuted || !has_counted(tally))
        return false;
    nnt__pb__class_report__init(report);
    report->n_support = tally->classes;
    report->support = tally->support;
    report->n_predicted = tally->classes;
    report->predicted = tally->predicted;
    report->n_correct = tally->classes;
    report->correct = tally->correct;
    report->n_confusion = matrix_cells(tally->classes);
    report->confusion = tally->confusion;
    report->n_names = nnt_min(task->preprocessing->n_classes, tally->classes);
    report->names = task->preprocessing->classes;
    return true;
}
