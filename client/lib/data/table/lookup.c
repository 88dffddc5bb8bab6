/* Keeps the names sorted, since a table of pixels has thousands. */
#include "client/lib/data/table/lookup.h"

#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "client/lib/data/table/cell.h"

struct nnt_column_key {
    const char *folded;
    size_t column;
};

static int compare_keys(const void *left, const void *right)
{
    return strcmp(((const nnt_column_key *)left)->folded, ((const nnt_column_key *)right)->folded);
}

int nnt_column_lookup_init(nnt_column_lookup *lookup, const nnt_table_layout *layout,
                           nnt_region *region, nnt_error *err)
{
    nnt_column_key *keys = nnt_region_alloc(region, layout->width, sizeof *keys);
    if (!keys)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < layout->width; i++) {
        keys[i].folded = nnt_region_format(region, "%s", nnt_cell_fold(layout->names[i]).text);
        keys[i].column = i;
        if (!keys[i].folded)
            return nnt_fail_memory(err);
    }
    qsort(keys, layout->width, sizeof *keys, compare_keys);
    *lookup = (nnt_column_lookup){layout, keys};
    return 0;
}

nnt_column_names nnt_column_list(const nnt_table_layout *layout, const size_t *columns,
                                 size_t count)
{
    nnt_column_names list = {0};
    const size_t room = sizeof list.text - sizeof ", \"\" and 65536 more";
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        const char *name = layout->names[columns ? columns[i] : i];
        if (length + strlen(name) > room) {
            snprintf(list.text + length, sizeof list.text - length, " and %zu more", count - i);
            break;
        }
        length += (size_t)snprintf(list.text + length, sizeof list.text - length, "%s\"%s\"",
                                   i > 0 ? ", " : "", name);
    }
    return list;
}

static int fail_unknown(const nnt_table_layout *layout, const char *name, nnt_error *err)
{
    if (!layout->has_header)
        return nnt_fail(err, -ENOENT,
                        "there is no column \"%s\": no header was found, so the columns are "
                        "numbered 1 to %zu",
                        nnt_cell_plain(name).text, layout->width);
    nnt_suggestion suggestion = {.word = name};
    for (size_t i = 0; err && i < layout->width; i++)
        nnt_suggestion_offer(&suggestion, layout->names[i]);
    return nnt_fail(err, -ENOENT, "there is no column \"%s\" among %s%s", nnt_cell_plain(name).text,
                    nnt_column_list(layout, NULL, layout->width).text, suggestion.hint);
}

int nnt_column_find(const nnt_column_lookup *lookup, const char *name, size_t *column,
                    nnt_error *err)
{
    const nnt_table_layout *layout = lookup->layout;
    nnt_cell_text folded = nnt_cell_fold(name);
    nnt_column_key wanted = {.folded = folded.text};
    const nnt_column_key *first =
        bsearch(&wanted, lookup->keys, layout->width, sizeof wanted, compare_keys);
    if (!first)
        return fail_unknown(layout, name, err);
    while (first > lookup->keys && compare_keys(first - 1, &wanted) == 0)
        first--;

    const nnt_column_key *end = lookup->keys + layout->width;
    size_t found = first->column;
    size_t n_alike = 0;
    size_t n_exact = 0;
    for (const nnt_column_key *key = first; key < end && compare_keys(key, &wanted) == 0; key++) {
        n_alike++;
        if (strcmp(layout->names[key->column], name) == 0) {
            n_exact++;
            found = key->column;
        }
    }
    if (n_alike > 1 && n_exact != 1)
        return nnt_fail(err, -EINVAL, "%zu columns are called \"%s\"; give each its own name",
                        n_alike, nnt_cell_plain(name).text);
    *column = found;
    return 0;
}
