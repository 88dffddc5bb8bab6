/* What labels are depends on all of them, so a first pass takes note and a second writes. */
#include "client/lib/data/table/labels.h"

#include <inttypes.h>
#include <math.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#include "client/lib/data/classes.h"
#include "client/lib/data/table/cell.h"

typedef enum {
    UNDECIDED,
    NAMES,
    WHOLE_NUMBERS,
    TARGETS,
} label_kind;

typedef struct {
    const char *folded;
    const char *name;
} spelling;

struct nnt_table_labels {
    const nnt_table_layout *layout;
    const nnt_column_set *columns;
    label_kind kind;
    uint64_t first_row;
    double least;
    double greatest;
    size_t width;     /* The model's classes, or 0. */
    size_t n_numbers; /* Different whole ones, counted to one more than that. */

    nnt_classes *classes;
    bool has_given_classes; /* Then numbers are names too. */
    bool follows_table;
    nnt_region region;
    void *spellings; /* A tree, by folded name. */
};

static int compare_spellings(const void *left, const void *right)
{
    return strcmp(((const spelling *)left)->folded, ((const spelling *)right)->folded);
}

void nnt_table_labels_free(nnt_table_labels *labels)
{
    if (!labels)
        return;
    nnt_classes_free(labels->classes);
    nnt_tree_free(labels->spellings);
    nnt_region_clear(&labels->region);
    free(labels);
}

/* The name without what slips change: case, spaces, letters' forms and a final full stop. */
static char *fold_slips(nnt_region *region, const char *name)
{
    utf8proc_uint8_t *usual = NULL;
    utf8proc_option_t how = UTF8PROC_NULLTERM | UTF8PROC_COMPOSE | UTF8PROC_COMPAT;
    if (utf8proc_map((const utf8proc_uint8_t *)name, 0, &usual, how) == UTF8PROC_ERROR_NOMEM)
        return NULL;
    nnt_cell_text folded = nnt_cell_fold(usual ? (char *)usual : name);
    free(usual);
    size_t length = strlen(folded.text);
    if (length > 1 && folded.text[length - 1] == '.')
        folded.text[length - 1] = '\0';
    return nnt_region_format(region, "%s", folded.text);
}

/* Gives the first name that was like this one but for such slips, or NULL without memory. */
static const char *first_spelling(nnt_table_labels *labels, const char *name)
{
    spelling *entry = nnt_region_alloc(&labels->region, 1, sizeof *entry);
    if (!entry)
        return NULL;
    entry->folded = fold_slips(&labels->region, name);
    entry->name = nnt_region_format(&labels->region, "%s", name);
    if (!entry->folded || !entry->name)
        return NULL;
    spelling **first = tsearch(entry, &labels->spellings, compare_spellings);
    return first ? (*first)->name : NULL;
}

static int take_given_classes(nnt_table_labels *labels, nnt_error *err)
{
    Nnt__Pb__Preprocessing given = NNT__PB__PREPROCESSING__INIT;
    nnt_classes_settle(labels->classes, &given);
    for (size_t i = 0; i < given.n_classes; i++) {
        if (!first_spelling(labels, given.classes[i]))
            return nnt_fail_memory(err);
    }
    labels->has_given_classes = given.n_classes > 0;
    return 0;
}

/* The length of the last axis of the model's only label, or 0. */
static size_t label_width(const nnt_model_info *model)
{
    if (!model || model->n_labels != 1)
        return 0;
    const nnt_shape *shape = &model->labels[0]->shape;
    return shape->rank > 0 ? shape->dims[shape->rank - 1] : 1;
}

int nnt_table_labels_new(const nnt_table_layout *layout, const nnt_column_set *columns,
                         const nnt_source_options *options, nnt_table_labels **labels,
                         nnt_error *err)
{
    NNT_AUTO(nnt_table_labels) made = nnt_calloc(1, sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    made->layout = layout;
    made->columns = columns;
    made->width = label_width(options->model);
    made->least = INFINITY;
    made->greatest = -INFINITY;
    NNT_TRY(nnt_classes_new(options, &made->classes, err));
    NNT_TRY(take_given_classes(made, err));
    if (columns->count > 1 && options->reading.classes)
        return nnt_fail(err, -EINVAL, "the classes option goes with one label column, not %zu",
                        columns->count);

    const Nnt__Pb__TableReading *known = options->known ? options->known->table : NULL;
    made->follows_table = known && known->n_labels > 0;
    if (columns->count == 1 && made->has_given_classes)
        made->kind = NAMES;
    else if (columns->count > 1 || (known && known->real_labels))
        made->kind = TARGETS;
    *labels = NNT_MOVE(made);
    return 0;
}

/* The class that a cell names: 1.0 and +1 are the class "1". */
static const char *class_name(const nnt_table_labels *labels, const char *cell,
                              nnt_cell_text *buffer)
{
    double value;
    if (!nnt_cell_number(cell, labels->layout->decimal, &value) || value != floor(value) ||
        fabs(value) > INT32_MAX || nnt_classes_number(labels->classes, cell) >= 0)
        return cell;
    snprintf(buffer->text, sizeof buffer->text, "%" PRId32, (int32_t)value);
    return buffer->text;
}

static int add_class(nnt_table_labels *labels, const char *name, nnt_error *err)
{
    nnt_cell_text plain = nnt_cell_plain(name);
    if (nnt_cell_is_missing(name))
        return nnt_fail(err, -EINVAL,
                        "\"%s\" says that the label is missing; if it is a class, list the classes "
                        "with the classes option",
                        name);
    if (strncmp(name, plain.text, strlen(plain.text)) != 0)
        return nnt_fail(err, -EINVAL,
                        "the label \"%s\" has a line break or other control character", plain.text);
    const char *first = first_spelling(labels, name);
    if (!first)
        return nnt_fail_memory(err);
    if (strcmp(first, name) != 0)
        return nnt_fail(
            err, -EINVAL,
            "the label \"%s\" differs from \"%s\" only in case or spaces, a letter's "
            "form or a final full stop; spell them alike, or list both with the classes option",
            plain.text, first);
    return nnt_classes_add(labels->classes, name, err);
}

static int fail_mixed(const nnt_table_labels *labels, const char *cell, nnt_error *err)
{
    bool is_number = labels->kind == NAMES;
    return nnt_fail(err, -EINVAL,
                    "\"%s\" is %sa number, unlike the label in row %" PRIu64
                    "; if both are classes, list them all with the classes option",
                    nnt_cell_plain(cell).text, is_number ? "" : "not ", labels->first_row);
}

static int note_name(nnt_table_labels *labels, const char *cell, nnt_error *err)
{
    nnt_cell_text buffer;
    const char *name = class_name(labels, cell, &buffer);
    if (nnt_classes_number(labels->classes, name) >= 0)
        return 0;
    if (!labels->has_given_classes && nnt_cell_is_number(cell))
        return fail_mixed(labels, cell, err);
    return add_class(labels, name, err);
}

/* Whole numbers may turn out to be the names of the model's classes. */
static int note_whole_number(nnt_table_labels *labels, const char *cell, nnt_error *err)
{
    if (labels->width < 2 || labels->width >= NNT_CLASSES_MAX || labels->n_numbers > labels->width)
        return 0;
    nnt_cell_text buffer;
    const char *name = class_name(labels, cell, &buffer);
    if (nnt_classes_number(labels->classes, name) >= 0)
        return 0;
    labels->n_numbers++;
    return nnt_classes_add(labels->classes, name, err);
}

static int note_cell(nnt_table_labels *labels, const char *cell, nnt_error *err)
{
    if (!*cell)
        return nnt_fail(err, -EINVAL, "the cell is empty");
    if (labels->kind == UNDECIDED)
        labels->kind = nnt_cell_is_number(cell) ? WHOLE_NUMBERS : NAMES;
    if (labels->kind == NAMES)
        return note_name(labels, cell, err);
    if (labels->kind == WHOLE_NUMBERS && !nnt_cell_is_number(cell) && !nnt_cell_is_missing(cell))
        return fail_mixed(labels, cell, err);
    double value;
    NNT_TRY(nnt_table_number(labels->layout, cell, &value, err));
    labels->least = fmin(labels->least, value);
    labels->greatest = fmax(labels->greatest, value);
    if (value != floor(value))
        labels->kind = TARGETS;
    return labels->kind == WHOLE_NUMBERS ? note_whole_number(labels, cell, err) : 0;
}

int nnt_table_labels_note(nnt_table_labels *labels, const nnt_row *row, nnt_error *err)
{
    if (labels->first_row == 0)
        labels->first_row = row->number;
    for (size_t i = 0; i < labels->columns->count; i++) {
        size_t column = labels->columns->columns[i];
        int rc = note_cell(labels, row->cells[column], err);
        if (rc < 0)
            return nnt_table_blame(labels->layout, row, column, rc, err);
    }
    return 0;
}

static int settle_whole_numbers(nnt_table_labels *labels, nnt_error *err)
{
    size_t width = labels->width;
    bool misfits = width > 1 && (labels->least < 0 || labels->greatest >= (double)width);
    if (misfits && !labels->follows_table && labels->n_numbers == width) {
        labels->kind = NAMES;
        return 0;
    }
    /* The earlier table may count from 1 too, which a runner can tell. */
    bool may_fit = labels->follows_table && labels->least >= 1 && labels->greatest == (double)width;
    if (misfits && !may_fit)
        return nnt_fail(err, -ERANGE,
                        "the labels go from %.0f to %.0f, but the model's %zu classes are 0 to "
                        "%zu; to number them in order, list them with the classes option, as in "
                        "1,2,3 or -1,1",
                        labels->least, labels->greatest, width, width - 1);
    bool is_regression = width == 1 && labels->greatest > 1 && !labels->follows_table;
    if (labels->least < 0 || labels->greatest >= NNT_CLASSES_MAX || is_regression)
        labels->kind = TARGETS;
    return 0;
}

int nnt_table_labels_settle(nnt_table_labels *labels, nnt_source_field *field,
                            Nnt__Pb__Preprocessing *out, nnt_error *err)
{
    if (labels->kind == WHOLE_NUMBERS)
        NNT_TRY(settle_whole_numbers(labels, err));
    if (labels->kind == NAMES)
        nnt_classes_settle(labels->classes, out);
    *field = (nnt_source_field){.is_label = true, .dtype = NNT_INT32, .scale = 1};
    if (labels->kind == TARGETS) {
        field->dtype = NNT_FLOAT32;
        field->shape = (nnt_shape){1, {labels->columns->count}};
        out->table->has_real_labels = true;
        out->table->real_labels = true;
    }
    return 0;
}

static int write_cell(const nnt_table_labels *labels, const char *cell, char *to, nnt_error *err)
{
    double value;
    nnt_cell_text buffer;
    if (labels->kind == NAMES)
        value = nnt_classes_number(labels->classes, class_name(labels, cell, &buffer));
    else
        NNT_TRY(nnt_table_number(labels->layout, cell, &value, err));
    if (labels->kind == TARGETS) {
        memcpy(to, &(float){(float)value}, sizeof(float));
        return 0;
    }
    if (value < 0 || value >= NNT_CLASSES_MAX || value != floor(value))
        return nnt_fail(err, -EIO, "the file changed while it was read");
    memcpy(to, &(int32_t){(int32_t)value}, sizeof(int32_t));
    return 0;
}

int nnt_table_labels_write(const nnt_table_labels *labels, const nnt_row *row, char *to,
                           nnt_error *err)
{
    for (size_t i = 0; i < labels->columns->count; i++) {
        size_t column = labels->columns->columns[i];
        int rc = write_cell(labels, row->cells[column], to + i * sizeof(float), err);
        if (rc < 0)
            return nnt_table_blame(labels->layout, row, column, rc, err);
    }
    return 0;
}
