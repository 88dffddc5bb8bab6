/* The shape of a table's samples. */
#pragma once

#include "client/lib/data/table/columns.h"

/* Follows the options, then what they know, then the model. Sets the window, stride and order in
 * `reading`, unless each row is a sample. */
int nnt_table_choose_shape(const nnt_table_layout *layout, const nnt_table_columns *columns,
                           const nnt_source_options *options, Nnt__Pb__TableReading *reading,
                           nnt_shape *shape, nnt_error *err);
