/* Tells a table's header from the titles above it and the values below it. */
#include <inttypes.h>
#include <string.h>

#include "client/lib/data/table/cell.h"
#include "client/lib/data/table/layout.h"

#define PANDAS_INDEX "Unnamed: 0"

enum {
    MAX_CLUES = 12,
    /* A first row of 0, 1, 2 and so on that is this long is hardly chance. */
    COUNTING_MIN_CELLS = 4,
};

/* Names that the header probably has, folded. */
typedef struct {
    size_t count;
    nnt_cell_text names[MAX_CLUES];
} clues;

typedef struct {
    uint64_t number;
    size_t n_filled;
    size_t n_given; /* Not empty. */
    size_t n_numbers;
    bool has_clue;
    bool is_comment;
    bool counts_up; /* As pandas names columns that have no names. */
    bool starts_empty;
    bool names_inputs; /* It has the known names, which may be numbers such as wavelengths. */
} row_summary;

typedef struct {
    size_t count;
    size_t n_with_clue;
    size_t width; /* Of most rows with numbers. */
    row_summary rows[NNT_TABLE_HEAD_ROWS];
} head;

static void add_clue(clues *known, const char *list)
{
    if (!list)
        return;
    nnt_cell_text name = nnt_cell_fold(list);
    name.text[strcspn(name.text, ",")] = '\0';
    if (*name.text && !nnt_cell_is_number(name.text))
        known->names[known->count++] = name;
}

static void gather_clues(const nnt_source_options *options, clues *known)
{
    const Nnt__Pb__TableReading *table = options->known ? options->known->table : NULL;
    add_clue(known, options->reading.label);
    add_clue(known, options->reading.columns);
    add_clue(known, options->reading.ignore);
    add_clue(known, options->reading.group);
    add_clue(known, table && table->n_inputs > 0 ? table->inputs[0] : NULL);
    add_clue(known, table && table->n_labels > 0 ? table->labels[0] : NULL);
    for (size_t i = 0; !options->reading.label && nnt_table_label_names[i]; i++)
        add_clue(known, nnt_table_label_names[i]);
}

/* NumPy writes its header as a comment. */
static const char *header_cell(const nnt_row *row, size_t column)
{
    const char *cell = row->cells[column];
    const char *after_mark = cell + strspn(cell, "# ");
    return column == 0 && *after_mark ? after_mark : cell;
}

static bool is_clue(const clues *known, const char *cell)
{
    nnt_cell_text name = nnt_cell_fold(cell);
    for (size_t i = 0; i < known->count; i++) {
        if (strcmp(name.text, known->names[i].text) == 0)
            return true;
    }
    return false;
}

static bool names_inputs(const nnt_row *row, const Nnt__Pb__Preprocessing *known)
{
    const Nnt__Pb__TableReading *table = known ? known->table : NULL;
    bool had_header = table && table->n_labels > 0 && !nnt_cell_is_number(table->labels[0]);
    size_t n_found = 0;
    for (size_t i = 0; had_header && i < row->n_filled && n_found < table->n_inputs; i++)
        n_found += strcmp(row->cells[i], table->inputs[n_found]) == 0;
    return n_found > 1 && n_found == table->n_inputs;
}

static row_summary summarise(const nnt_row *row, const clues *known)
{
    row_summary summary = {row->number, row->n_filled, .counts_up = true};
    summary.starts_empty = !*row->cells[0];
    summary.is_comment = *row->cells[0] == '#' && !nnt_cell_is_missing(row->cells[0]);
    for (size_t i = summary.starts_empty; i < row->n_filled; i++) {
        const char *cell = row->cells[i];
        double value;
        summary.counts_up = summary.counts_up && !strchr(cell, '.') &&
                            nnt_cell_number(cell, '.', &value) && value == (double)summary.n_given;
        summary.n_given += *cell != '\0';
        if (nnt_cell_is_number(cell))
            summary.n_numbers += !summary.is_comment;
        else if (!summary.has_clue)
            summary.has_clue = is_clue(known, header_cell(row, i));
    }
    return summary;
}

/* Wide rows weigh more, so that many narrow rows of details do not outvote a short table. */
static size_t usual_width(const head *top)
{
    size_t best_weight = 0;
    size_t width = 0;
    for (size_t i = 0; i < top->count; i++) {
        size_t weight = 0;
        for (size_t j = i; j < top->count; j++) {
            if (top->rows[j].n_filled == top->rows[i].n_filled && top->rows[j].n_numbers > 0)
                weight += top->rows[j].n_filled;
        }
        if (weight >= best_weight) {
            best_weight = weight;
            width = top->rows[i].n_filled;
        }
    }
    return width;
}

static int read_head(nnt_rows *rows, const nnt_source_options *options,
                     const nnt_table_layout *layout, head *top, nnt_error *err)
{
    clues known = {0};
    gather_clues(options, &known);
    NNT_TRY(nnt_rows_start(rows, layout->separator, layout->first_row, err));
    size_t spent_bytes = 0;
    for (const nnt_row *row; (row = nnt_table_next_in_head(rows, top->count, &spent_bytes));) {
        top->rows[top->count] = summarise(row, &known);
        top->rows[top->count].names_inputs = names_inputs(row, options->known);
        top->n_with_clue += top->rows[top->count++].has_clue;
    }
    top->width = usual_width(top);
    return 0;
}

/* How much a row looks like the header; 0 if it cannot be. Among names that are numbers, it takes
 * a clue that is not just a text label. */
static int header_rank(const head *top, const row_summary *row, bool values_began)
{
    bool is_full = row->n_filled >= top->width && row->n_given + 1 >= top->width;
    if (row->n_numbers > 0) {
        bool is_from_pandas =
            row->counts_up && row->starts_empty && row->n_filled >= COUNTING_MIN_CELLS;
        bool has_names =
            row->names_inputs || is_from_pandas || (row->has_clue && top->n_with_clue == 1);
        return is_full && has_names && !values_began ? 4 : 0;
    }
    if (is_full && row->has_clue)
        return row->is_comment ? 4 : 5;
    if (values_began || (row->is_comment && row->n_filled != top->width))
        return 0;
    if (is_full && (row->n_given > 1 || top->width == 1))
        return row->is_comment ? 1 : 3;
    return row->has_clue ? 2 : row->n_given > 1;
}

static const row_summary *choose_header(const head *top)
{
    const row_summary *best = NULL;
    int best_rank = 0;
    bool values_began = false;
    for (size_t i = 0; i < top->count; i++) {
        const row_summary *row = &top->rows[i];
        int rank = header_rank(top, row, values_began);
        if (rank > best_rank) {
            best = row;
            best_rank = rank;
        }
        values_began = values_began || (row->n_numbers > 0 && row->n_filled >= top->width);
    }
    return best;
}

static int place_without_header(const head *top, nnt_table_layout *layout, nnt_error *err)
{
    const row_summary *first = top->rows;
    while (first->n_numbers == 0 && first + 1 < top->rows + top->count)
        first++;
    if (first->counts_up && first->n_filled >= COUNTING_MIN_CELLS)
        return nnt_fail(err, -EINVAL,
                        "row %" PRIu64 " counts from 0, so it may be a header or values; give the "
                        "columns names",
                        first->number);
    layout->first_row = first->number;
    layout->width = top->width;
    return 0;
}

/* Reads the row at `first_row`, and says why if there is none. */
static int read_first_row(nnt_rows *rows, const nnt_table_layout *layout, const nnt_row **row,
                          nnt_error *err)
{
    NNT_TRY(nnt_rows_start(rows, layout->separator, layout->first_row, err));
    int rc = nnt_rows_next(rows, row, err);
    return rc == 0 ? nnt_fail(err, -ENODATA, "the file is empty") : rc;
}

static int name_columns(nnt_rows *rows, nnt_region *region, nnt_table_layout *layout,
                        nnt_error *err)
{
    const nnt_row *row;
    NNT_TRY(read_first_row(rows, layout, &row, err));
    layout->names = nnt_region_alloc(region, layout->width, sizeof *layout->names);
    layout->is_padding = nnt_region_alloc(region, layout->width, sizeof *layout->is_padding);
    if (!layout->names || !layout->is_padding)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < layout->width; i++) {
        const char *name = layout->has_header && i < row->n_cells ? header_cell(row, i) : "";
        layout->is_padding[i] = !*name;
        layout->names[i] = *name ? nnt_region_format(region, "%s", nnt_cell_plain(name).text)
                                 : nnt_region_format(region, "%zu", i + 1);
        if (!layout->names[i])
            return nnt_fail_memory(err);
    }
    layout->first_row += layout->has_header;
    return 0;
}

static int find_padding(nnt_rows *rows, nnt_table_layout *layout, nnt_error *err)
{
    bool has_index = layout->has_header && layout->width > 1 &&
                     (layout->is_padding[0] || strcmp(layout->names[0], PANDAS_INDEX) == 0);
    NNT_TRY(nnt_rows_start(rows, layout->separator, layout->first_row, err));
    size_t n_seen = 0;
    size_t spent_bytes = 0;
    for (const nnt_row *row; (row = nnt_table_next_in_head(rows, n_seen, &spent_bytes)); n_seen++) {
        for (size_t i = 0; i < layout->width; i++) {
            if (!layout->has_header || (i < row->n_filled && *row->cells[i]))
                layout->is_padding[i] = false;
        }
    }
    layout->is_padding[0] = has_index;
    return 0;
}

int nnt_table_find_header(nnt_rows *rows, const nnt_source_options *options, nnt_region *region,
                          nnt_table_layout *layout, nnt_error *err)
{
    const nnt_row *row;
    NNT_TRY(read_first_row(rows, layout, &row, err));
    NNT_AUTO_FREE head *top = nnt_calloc(1, sizeof *top);
    if (!top)
        return nnt_fail_memory(err);
    NNT_TRY(read_head(rows, options, layout, top, err));
    if (top->count == 0)
        return nnt_fail(err, -EIO, "the file changed while it was read");

    const row_summary *header = choose_header(top);
    if (header) {
        layout->has_header = true;
        layout->first_row = header->number;
        layout->width = header->n_filled;
    } else {
        NNT_TRY(place_without_header(top, layout, err));
    }
    NNT_TRY(name_columns(rows, region, layout, err));
    return find_padding(rows, layout, err);
}
