/* Finds the marks that a table puts between its cells and before its decimals. */
#include <string.h>
#include <strings.h>

#include "client/lib/data/table/cell.h"
#include "client/lib/data/table/layout.h"

#define SEPARATOR_LINE "sep="

typedef struct {
    const char *word;
    char mark;
} named_mark;

/* Of two that do equally well the first wins, as a comma may be a decimal mark. */
static const named_mark separators[] = {
    {"tab", '\t'}, {"semicolon", ';'}, {"pipe", '|'}, {"comma", ','}, {"space", ' '},
};
static const named_mark decimals[] = {{"point", '.'}, {"comma", ','}};

/* Returns 0 if the text is neither one of the marks nor its word. */
static char parse_mark(const char *text, const named_mark *marks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(text, marks[i].word) == 0 || (text[0] == marks[i].mark && !text[1]))
            return marks[i].mark;
    }
    return 0;
}

static char parse_separator(const char *text)
{
    return parse_mark(strcmp(text, "\\t") == 0 ? "tab" : text, separators, NNT_COUNT(separators));
}

/* Excel's way for a file to name its separator. */
static int read_separator_line(nnt_rows *rows, nnt_table_layout *layout, nnt_error *err)
{
    NNT_TRY(nnt_rows_start(rows, '\t', 1, err));
    const nnt_row *row;
    if (nnt_rows_next(rows, &row, NULL) <= 0 ||
        strncasecmp(row->cells[0], SEPARATOR_LINE, strlen(SEPARATOR_LINE)) != 0)
        return 0;
    layout->separator = parse_separator(row->cells[0] + strlen(SEPARATOR_LINE));
    layout->first_row = row->number + 1;
    return 0;
}

typedef struct {
    size_t n_numbers; /* In the rows that it splits. */
    bool splits_most;
} trial;

static int try_separator(nnt_rows *rows, char separator, trial *result, nnt_error *err)
{
    NNT_TRY(nnt_rows_start(rows, separator, 1, err));
    size_t n_seen = 0;
    size_t n_split = 0;
    size_t spent_bytes = 0;
    for (const nnt_row *row; (row = nnt_table_next_in_head(rows, n_seen, &spent_bytes)); n_seen++) {
        if (row->n_cells == 1)
            continue;
        n_split++;
        result->n_numbers += nnt_table_count_numbers(row);
    }
    result->splits_most = 2 * n_split > n_seen;
    return 0;
}

/* The right separator sets the most numbers free. Spaces are in any text, so they come last. */
static int choose_separator(nnt_rows *rows, char *separator, nnt_error *err)
{
    trial best = {0};
    *separator = ',';
    for (size_t i = 0; i < NNT_COUNT(separators); i++) {
        trial next = {0};
        NNT_TRY(try_separator(rows, separators[i].mark, &next, err));
        if (separators[i].mark == ' ' && (best.splits_most || !next.splits_most))
            continue;
        if (next.n_numbers > best.n_numbers ||
            (next.n_numbers == best.n_numbers && next.splits_most && !best.splits_most)) {
            best = next;
            *separator = separators[i].mark;
        }
    }
    return 0;
}

int nnt_table_find_separator(nnt_rows *rows, const char *option, nnt_table_layout *layout,
                             nnt_error *err)
{
    NNT_TRY(read_separator_line(rows, layout, err));
    if (!option)
        return layout->separator ? 0 : choose_separator(rows, &layout->separator, err);
    layout->separator = parse_separator(option);
    if (!layout->separator)
        return nnt_fail(err, -EINVAL,
                        "the separator option is \"%s\", expected comma, semicolon, tab, pipe or "
                        "space",
                        nnt_cell_plain(option).text);
    return 0;
}

/* Semicolons separate cells because commas mark decimals. With others, that is the point's job. */
static char usual_decimal(const nnt_table_layout *layout)
{
    return layout->separator == ';' ? ',' : '.';
}

/* Sets the mark if the cell allows only one. Returns whether it leaves a doubt. */
static bool weigh_cell(const char *cell, nnt_table_layout *layout)
{
    if (!strpbrk(cell, ".,"))
        return false;
    double value;
    bool allows_point = nnt_cell_number(cell, '.', &value);
    bool allows_comma = nnt_cell_number(cell, ',', &value);
    if (allows_point != allows_comma)
        layout->decimal = allows_point ? '.' : ',';
    return allows_point && allows_comma && !strchr(cell, usual_decimal(layout));
}

static int choose_decimal(nnt_rows *rows, const bool *is_read, nnt_table_layout *layout,
                          nnt_error *err)
{
    NNT_TRY(nnt_rows_start(rows, layout->separator, layout->first_row, err));
    int doubt = 0;
    const nnt_row *row;
    while (!layout->decimal && nnt_table_next_row(rows, layout, &row, NULL) > 0) {
        for (size_t i = 0; i < layout->width && !layout->decimal; i++) {
            if (!is_read[i] || !weigh_cell(row->cells[i], layout) || doubt)
                continue;
            nnt_error_set(err, -EINVAL,
                          "\"%s\" may have decimals or thousands, and no other cell tells which; "
                          "set the decimal option to point or comma",
                          row->cells[i]);
            doubt = nnt_table_blame(layout, row, i, -EINVAL, err);
        }
    }
    if (layout->decimal)
        return 0;
    layout->decimal = usual_decimal(layout);
    return doubt;
}

int nnt_table_find_decimal(nnt_rows *rows, const char *option, const bool *is_read,
                           nnt_table_layout *layout, nnt_error *err)
{
    if (!option)
        return choose_decimal(rows, is_read, layout, err);
    layout->decimal = parse_mark(option, decimals, NNT_COUNT(decimals));
    if (!layout->decimal)
        return nnt_fail(err, -EINVAL, "the decimal option is \"%s\", expected point or comma",
                        nnt_cell_plain(option).text);
    return 0;
}
