/* Finds a table's columns by name. */
#pragma once

#include "client/lib/data/table/layout.h"

typedef struct nnt_column_key nnt_column_key;

typedef struct {
    const nnt_table_layout *layout;
    nnt_column_key *keys;
} nnt_column_lookup;

int nnt_column_lookup_init(nnt_column_lookup *lookup, const nnt_table_layout *layout,
                           nnt_region *region, nnt_error *err);

/* Case and spaces count only between names that are otherwise alike. Fails with -ENOENT if no
 * column has the name, and with -EINVAL if several have. */
int nnt_column_find(const nnt_column_lookup *lookup, const char *name, size_t *column,
                    nnt_error *err);

typedef struct {
    char text[480];
} nnt_column_names;

/* For a message: the names of these columns, or of the first `count` if `columns` is NULL. */
nnt_column_names nnt_column_list(const nnt_table_layout *layout, const size_t *columns,
                                 size_t count);
