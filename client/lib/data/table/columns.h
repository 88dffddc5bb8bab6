/* Which of a table's columns are inputs and labels. */
#pragma once

#include "client/lib/data/table/layout.h"

typedef struct {
    size_t count;
    size_t *columns; /* From 0, in the order of a sample's values. */
} nnt_column_set;

typedef struct {
    nnt_column_set inputs; /* At least one. */
    nnt_column_set labels; /* None if the table is not read for its labels. */
    nnt_column_set group;  /* At most one. */
    bool *is_read;         /* For each column: whether it is an input or a label. */
} nnt_table_columns;

/* Follows the options, then what they know, then the columns' names. Sets the names in `reading`.
 * All lives in the region, or is borrowed from the layout. */
int nnt_table_choose_columns(const nnt_table_layout *layout, const nnt_source_options *options,
                             nnt_region *region, nnt_table_columns *columns,
                             Nnt__Pb__TableReading *reading, nnt_error *err);
