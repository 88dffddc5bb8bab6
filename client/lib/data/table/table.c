/* CSV and its kin. A first pass checks and counts the rows, and a second makes the samples. A table
 * without windows is read as windows of one row. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "client/lib/data/formats.h"
#include "client/lib/data/standardise.h"
#include "client/lib/data/table/cell.h"
#include "client/lib/data/table/labels.h"
#include "client/lib/data/table/shape.h"

/* The rows that a sample came from. */
typedef struct {
    uint64_t first;
    uint64_t last;
} row_span;

typedef struct {
    nnt_region region;
    nnt_rows *rows;
    nnt_table_layout layout;
    nnt_table_columns columns;
    nnt_table_labels *labels; /* NULL if there are none. */
    nnt_standardiser *standardiser;
    Nnt__Pb__Preprocessing preprocessing;
    Nnt__Pb__TableReading reading;

    size_t window;
    size_t stride;
    char *group;       /* The latest row's. */
    uint64_t run_rows; /* Since the group changed. */
    /* The latest `window` rows, each at its place in the run modulo that. */
    float *values;
    uint64_t *row_numbers;

    uint64_t first_read; /* The sample that `spans` start with. */
    row_span *spans;
    size_t spans_capacity;
    char origin[PATH_MAX];
} table;

static void free_table(void *state)
{
    table *t = state;
    nnt_rows_free(t->rows);
    nnt_table_labels_free(t->labels);
    nnt_standardiser_free(t->standardiser);
    nnt_region_clear(&t->region);
    free(t->group);
    free(t->spans);
    free(t);
}

static bool has_name(const char *name)
{
    static const char *const extensions[] = {".csv", ".tsv", ".txt", ".tab"};
    for (size_t i = 0; i < NNT_COUNT(extensions); i++) {
        if (nnt_path_has_extension(name, extensions[i]))
            return true;
    }
    return false;
}

static int start_pass(table *t, nnt_error *err)
{
    t->run_rows = 0;
    return nnt_rows_start(t->rows, t->layout.separator, t->layout.first_row, err);
}

static int follow_group(table *t, const nnt_row *row, nnt_error *err)
{
    if (t->columns.group.count == 0)
        return 0;
    size_t column = t->columns.group.columns[0];
    const char *cell = row->cells[column];
    if (!*cell) {
        nnt_error_set(err, -EINVAL, "the cell is empty");
        return nnt_table_blame(&t->layout, row, column, -EINVAL, err);
    }
    if (t->group && strcmp(t->group, cell) == 0)
        return 0;
    free(t->group);
    t->group = nnt_strdup(cell);
    t->run_rows = 0;
    return t->group ? 0 : nnt_fail_memory(err);
}

/* Counts a row in. Returns 1, or 0 at the end, or an error. */
static int next_row(table *t, const nnt_row **row, nnt_error *err)
{
    int rc = nnt_table_next_row(t->rows, &t->layout, row, err);
    if (rc <= 0)
        return rc;
    NNT_TRY(follow_group(t, *row, err));
    t->run_rows++;
    return 1;
}

static bool ends_window(const table *t)
{
    return t->run_rows >= t->window && (t->run_rows - t->window) % t->stride == 0;
}

static int read_input(const table *t, const nnt_row *row, size_t input, double *value,
                      nnt_error *err)
{
    size_t column = t->columns.inputs.columns[input];
    int rc = nnt_table_number(&t->layout, row->cells[column], value, err);
    return rc < 0 ? nnt_table_blame(&t->layout, row, column, rc, err) : 0;
}

/* A fault in the first row is often that of a whole column, or of a row that is not values. */
static int add_advice(const nnt_row *row, size_t column, int code, nnt_error *err)
{
    if (!err)
        return code;
    nnt_error cause = *err;
    if (nnt_table_count_numbers(row) == 0)
        return nnt_fail(err, code, "%s; remove the row if it holds units or a second header",
                        cause.message);
    if (nnt_cell_is_missing(row->cells[column]) || nnt_cell_is_number(row->cells[column]))
        return code;
    return nnt_fail(err, code, "%s; leave out a column of text or times with the ignore option",
                    cause.message);
}

static int note_row(table *t, const nnt_row *row, bool is_first, nnt_error *err)
{
    for (size_t i = 0; i < t->columns.inputs.count; i++) {
        double value;
        int rc = read_input(t, row, i, &value, err);
        if (rc < 0)
            return is_first ? add_advice(row, t->columns.inputs.columns[i], rc, err) : rc;
        nnt_standardiser_add(t->standardiser, i, (float)value, 1);
    }
    return t->labels ? nnt_table_labels_note(t->labels, row, err) : 0;
}

/* In a column that is read, the word is a fault or a label anyway. */
static bool is_total(const table *t, const nnt_row *row)
{
    return !t->columns.is_read[0] && strcasecmp(row->cells[0], "total") == 0;
}

static int survey(table *t, const nnt_progress *progress, uint64_t *samples, nnt_error *err)
{
    NNT_TRY(start_pass(t, err));
    uint64_t n_rows = 0;
    uint64_t total_row = 0;
    const nnt_row *row;
    int rc;
    while ((rc = next_row(t, &row, err)) > 0) {
        NNT_TRY(note_row(t, row, n_rows == 0, err));
        n_rows++;
        total_row = is_total(t, row) ? row->number : 0;
        *samples += ends_window(t);
        NNT_TRY(nnt_rows_report(t->rows, progress, err));
    }
    NNT_TRY(rc);
    NNT_TRY(nnt_rows_report(t->rows, progress, err));
    if (total_row > 0)
        return nnt_fail(err, -EINVAL, "row %" PRIu64 " holds totals, not a sample; remove it",
                        total_row);
    if (n_rows == 0)
        return nnt_fail(err, -ENODATA, "there are no rows below the header");
    if (*samples == 0)
        return nnt_fail(err, -ENODATA,
                        "a window needs %zu rows%s, and there are %" PRIu64 " in all", t->window,
                        t->group ? " of one group" : "", n_rows);
    return 0;
}

static int remember_row(table *t, const nnt_row *row, nnt_error *err)
{
    size_t slot = (t->run_rows - 1) % t->window;
    size_t n_inputs = t->columns.inputs.count;
    t->row_numbers[slot] = row->number;
    for (size_t i = 0; i < n_inputs; i++) {
        double value;
        NNT_TRY(read_input(t, row, i, &value, err));
        t->values[slot * n_inputs + i] = (float)value;
    }
    return 0;
}

static void write_window(const table *t, char *to)
{
    size_t n_inputs = t->columns.inputs.count;
    size_t row_step = t->reading.columns_first ? 1 : n_inputs;
    size_t column_step = t->reading.columns_first ? t->window : 1;
    for (size_t row = 0; row < t->window; row++) {
        const float *values = t->values + (t->run_rows + row) % t->window * n_inputs;
        for (size_t i = 0; i < n_inputs; i++)
            memcpy(to + (row * row_step + i * column_step) * sizeof(float), &values[i],
                   sizeof(float));
    }
}

static int read_sample(table *t, char *record, row_span *span, nnt_error *err)
{
    const nnt_row *row;
    do {
        int rc = next_row(t, &row, err);
        if (rc <= 0)
            return rc < 0 ? rc : nnt_fail(err, -EIO, "the file changed while it was read");
        NNT_TRY(remember_row(t, row, err));
    } while (!ends_window(t));

    *span = (row_span){t->row_numbers[t->run_rows % t->window], row->number};
    write_window(t, record);
    size_t input_bytes = t->window * t->columns.inputs.count * sizeof(float);
    return t->labels ? nnt_table_labels_write(t->labels, row, record + input_bytes, err) : 0;
}

static int read_samples(nnt_source *source, size_t count, void *records, nnt_error *err)
{
    table *t = source->state;
    if (nnt_reserve(&t->spans, &t->spans_capacity, count, sizeof *t->spans) < 0)
        return nnt_fail_memory(err);
    t->first_read = source->position;
    for (size_t i = 0; i < count; i++) {
        int rc = read_sample(t, (char *)records + i * source->record_bytes, &t->spans[i], err);
        if (rc < 0)
            return nnt_fail_within(err, rc, "%s", source->name);
    }
    return 0;
}

static const char *origin(nnt_source *source, uint64_t sample)
{
    table *t = source->state;
    row_span span = t->spans[sample - t->first_read];
    if (span.first == span.last)
        snprintf(t->origin, sizeof t->origin, "%s, row %" PRIu64, source->name, span.last);
    else
        snprintf(t->origin, sizeof t->origin, "%s, rows %" PRIu64 " to %" PRIu64, source->name,
                 span.first, span.last);
    return t->origin;
}

static int find_layout(table *t, const nnt_source_options *options, nnt_error *err)
{
    nnt_table_layout *layout = &t->layout;
    NNT_TRY(nnt_table_find_separator(t->rows, options->reading.separator, layout, err));
    NNT_TRY(nnt_table_find_header(t->rows, options, &t->region, layout, err));
    NNT_TRY(nnt_table_choose_columns(layout, options, &t->region, &t->columns, &t->reading, err));
    return nnt_table_find_decimal(t->rows, options->reading.decimal, t->columns.is_read, layout,
                                  err);
}

static int prepare_survey(table *t, const nnt_source_options *options, nnt_error *err)
{
    nnt_standardised_parts parts = {"column", t->columns.inputs.count, .stride = 1, .scale = 1};
    if (t->reading.columns_first)
        parts.stride = t->window;
    NNT_TRY(nnt_standardiser_new(options, &parts, &t->standardiser, err));
    if (t->columns.labels.count == 0)
        return 0;
    return nnt_table_labels_new(&t->layout, &t->columns.labels, options, &t->labels, err);
}

/* Fills the fields of the inputs and, if there are any, of the labels. */
static int examine(table *t, const nnt_source_options *options, nnt_source_field fields[2],
                   uint64_t *samples, nnt_error *err)
{
    NNT_TRY(find_layout(t, options, err));
    fields[0] = (nnt_source_field){.dtype = NNT_FLOAT32, .scale = 1};
    /* A column of text explains a wrong count of columns best, so the survey speaks first. */
    nnt_error misfit;
    int shape_rc = nnt_table_choose_shape(&t->layout, &t->columns, options, &t->reading,
                                          &fields[0].shape, &misfit);
    t->window = t->reading.window ? t->reading.window : 1;
    t->stride = t->reading.stride ? t->reading.stride : 1;
    NNT_TRY(prepare_survey(t, options, err));
    NNT_TRY(survey(t, &options->progress, samples, err));
    if (shape_rc < 0)
        return nnt_fail(err, shape_rc, "%s", misfit.message);
    nnt_standardiser_settle(t->standardiser, &t->preprocessing);
    if (!t->labels)
        return 0;
    return nnt_table_labels_settle(t->labels, &fields[1], &t->preprocessing, err);
}

static int prepare_reading(table *t, nnt_error *err)
{
    t->values = nnt_region_alloc(&t->region, t->window, t->columns.inputs.count * sizeof(float));
    t->row_numbers = nnt_region_alloc(&t->region, t->window, sizeof *t->row_numbers);
    if (!t->values || !t->row_numbers)
        return nnt_fail_memory(err);
    return start_pass(t, err);
}

static const char *first_beyond_ascii(char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (nnt_text_characters(names[i]) < strlen(names[i]))
            return names[i];
    }
    return NULL;
}

/* Names that were given, or known before, owe nothing to the file's encoding. */
static const char *find_doubtful_name(const Nnt__Pb__Preprocessing *read,
                                      const nnt_source_options *options)
{
    const Nnt__Pb__Preprocessing *known = options->known;
    size_t first = known ? known->n_classes : 0;
    const char *name = NULL;
    if (!options->reading.classes && read->n_classes > first)
        name = first_beyond_ascii(read->classes + first, read->n_classes - first);
    if (name || (known && known->table))
        return name;
    name = first_beyond_ascii(read->table->inputs, read->table->n_inputs);
    return name ? name : first_beyond_ascii(read->table->labels, read->table->n_labels);
}

/* A few words are too little for a sure guess, and a wrong one changes only names. */
static void warn_of_guess(const nnt_source *source, const char *guess,
                          const nnt_source_options *options)
{
    const char *name = find_doubtful_name(source->preprocessing, options);
    if (!name)
        return;
    nnt_error doubt;
    nnt_error_set(&doubt, -EILSEQ,
                  "%s is not UTF-8, and is guessed to be %s; if names such as \"%s\" are wrong, "
                  "set the encoding option or save it as UTF-8",
                  source->name, guess, nnt_cell_plain(name).text);
    options->progress.warn(options->progress.warn_context, doubt.message);
}

static int open_named(nnt_source *source, const nnt_source_options *options, nnt_error *err)
{
    table *t = nnt_calloc(1, sizeof *t);
    if (!t)
        return nnt_fail_memory(err);
    source->state = t;
    source->free_state = free_table;
    source->read = read_samples;
    source->origin = origin;
    source->preprocessing = &t->preprocessing;
    nnt__pb__preprocessing__init(&t->preprocessing);
    nnt__pb__table_reading__init(&t->reading);
    t->preprocessing.table = &t->reading;

    nnt_text_encoding encoding = {.given = options->reading.encoding};
    NNT_TRY(nnt_rows_open(source->name, &encoding, &t->rows, err));
    nnt_source_field fields[2];
    int rc = examine(t, options, fields, &source->samples, err);
    if (rc < 0 && *encoding.guessed)
        return nnt_fail_within(err, rc, "%s (guessed to be %s)", source->name, encoding.guessed);
    if (rc < 0)
        return nnt_fail_within(err, rc, "%s", source->name);
    if (*encoding.guessed && options->progress.warn)
        warn_of_guess(source, encoding.guessed, options);
    NNT_TRY(nnt_source_add_field(source, &fields[0], err));
    if (t->labels)
        NNT_TRY(nnt_source_add_field(source, &fields[1], err));
    return prepare_reading(t, err);
}

const nnt_data_format nnt_data_table = {.has_name = has_name, .open_named = open_named};
