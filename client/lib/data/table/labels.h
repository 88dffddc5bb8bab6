/* Makes a table's label cells class names, class numbers or float targets. */
#pragma once

#include "client/lib/data/table/columns.h"

typedef struct nnt_table_labels nnt_table_labels;

/* Borrows the layout and the columns, of which there is at least one. */
int nnt_table_labels_new(const nnt_table_layout *layout, const nnt_column_set *columns,
                         const nnt_source_options *options, nnt_table_labels **labels,
                         nnt_error *err);
void nnt_table_labels_free(nnt_table_labels *labels);
NNT_DEFINE_AUTO(nnt_table_labels, nnt_table_labels_free)

/* It must be shown every row before it is settled. */
int nnt_table_labels_note(nnt_table_labels *labels, const nnt_row *row, nnt_error *err);

/* Decides what the labels are. Fills the field, and the classes and the kind of label in `out`. */
int nnt_table_labels_settle(nnt_table_labels *labels, nnt_source_field *field,
                            Nnt__Pb__Preprocessing *out, nnt_error *err);

/* Writes a row's labels as the field holds them. */
int nnt_table_labels_write(const nnt_table_labels *labels, const nnt_row *row, char *to,
                           nnt_error *err);
