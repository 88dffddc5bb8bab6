/* How a table lies in its file. */
#pragma once

#include "base/region.h"
#include "client/lib/data/source.h"
#include "client/lib/data/table/rows.h"

enum {
    /* The separator and the header are found from this much of the file's start. */
    NNT_TABLE_HEAD_ROWS = 200,
    NNT_TABLE_HEAD_BYTES = 256 << 10,
};

typedef struct {
    char separator;
    char decimal;
    bool has_header;
    uint64_t first_row; /* No values lie above it. */
    size_t width;
    char **names;     /* A column without one has its number from 1. */
    bool *is_padding; /* An index or an empty column, without a name: no input unless chosen. */
} nnt_table_layout;

/* The names that a label column may have without being chosen. It ends with NULL. */
extern const char *const nnt_table_label_names[];

/* These three fill the layout in this order. */
int nnt_table_find_separator(nnt_rows *rows, const char *option, nnt_table_layout *layout,
                             nnt_error *err);
int nnt_table_find_header(nnt_rows *rows, const nnt_source_options *options, nnt_region *region,
                          nnt_table_layout *layout, nnt_error *err);
/* Looks only at the columns for which `is_read` is set. */
int nnt_table_find_decimal(nnt_rows *rows, const char *option, const bool *is_read,
                           nnt_table_layout *layout, nnt_error *err);

/* Gives the next row of the file's start, or NULL. `*spent_bytes` starts at 0. A fault ends the
 * rows too, and is left for the pass that reads the values. */
const nnt_row *nnt_table_next_in_head(nnt_rows *rows, size_t n_seen, size_t *spent_bytes);

size_t nnt_table_count_numbers(const nnt_row *row);

/* As nnt_rows_next, but refuses a row that is not as wide as the table. */
int nnt_table_next_row(nnt_rows *rows, const nnt_table_layout *layout, const nnt_row **row,
                       nnt_error *err);

/* Puts the cell's place before the message, and returns `code`. */
int nnt_table_blame(const nnt_table_layout *layout, const nnt_row *row, size_t column, int code,
                    nnt_error *err);

/* Reads a cell that must be a number within float32's range. The caller adds the place. */
int nnt_table_number(const nnt_table_layout *layout, const char *cell, double *value,
                     nnt_error *err);
