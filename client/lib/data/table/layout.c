/* Holds rows and cells to a table's layout. */
#include "client/lib/data/table/layout.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "client/lib/data/table/cell.h"

enum {
    HEAD_MIN_ROWS = 8
};

const char *const nnt_table_label_names[] = {"label", "class", "target", "y", NULL};

const nnt_row *nnt_table_next_in_head(nnt_rows *rows, size_t n_seen, size_t *spent_bytes)
{
    if (n_seen == NNT_TABLE_HEAD_ROWS ||
        (n_seen >= HEAD_MIN_ROWS && *spent_bytes > NNT_TABLE_HEAD_BYTES))
        return NULL;
    const nnt_row *row;
    if (nnt_rows_next(rows, &row, NULL) <= 0)
        return NULL;
    *spent_bytes += row->size_bytes;
    return row;
}

size_t nnt_table_count_numbers(const nnt_row *row)
{
    size_t count = 0;
    for (size_t i = 0; i < row->n_filled; i++)
        count += nnt_cell_is_number(row->cells[i]);
    return count;
}

int nnt_table_blame(const nnt_table_layout *layout, const nnt_row *row, size_t column, int code,
                    nnt_error *err)
{
    return nnt_fail_within(err, code, "row %" PRIu64 ", column \"%s\"", row->number,
                           layout->names[column]);
}

int nnt_table_next_row(nnt_rows *rows, const nnt_table_layout *layout, const nnt_row **row,
                       nnt_error *err)
{
    int rc = nnt_rows_next(rows, row, err);
    if (rc <= 0)
        return rc;
    const nnt_row *found = *row;
    if (found->n_cells < layout->width)
        return nnt_fail(
            err, -EINVAL, "row %" PRIu64 ", column \"%s\": the row ends after %zu of its %zu cells",
            found->number, layout->names[found->n_cells], found->n_cells, layout->width);
    if (found->n_filled > layout->width)
        return nnt_fail(err, -EINVAL,
                        "row %" PRIu64
                        " has %zu cells, expected %zu: \"%s\" is past column \"%s\"%s",
                        found->number, found->n_filled, layout->width,
                        nnt_cell_plain(found->cells[found->n_filled - 1]).text,
                        layout->names[layout->width - 1],
                        layout->separator == ',' ? "; a cell with a comma in it needs quotes" : "");
    return 1;
}

int nnt_table_number(const nnt_table_layout *layout, const char *cell, double *value,
                     nnt_error *err)
{
    if (nnt_cell_number(cell, layout->decimal, value)) {
        if (fabs(*value) <= FLT_MAX)
            return 0;
        return nnt_fail(err, -ERANGE, "%s is too large for float32", nnt_cell_plain(cell).text);
    }
    if (!*cell)
        return nnt_fail(err, -EINVAL, "the cell is empty");
    if (nnt_cell_is_number(cell))
        return nnt_fail(err, -EINVAL,
                        "\"%s\" is not a number where the decimal mark is \"%c\", as other cells "
                        "or the decimal option say",
                        nnt_cell_plain(cell).text, layout->decimal);
    return nnt_fail(err, -EINVAL, "\"%s\" is not a number", nnt_cell_plain(cell).text);
}
