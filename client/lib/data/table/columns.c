/* Gives each column of a table its part. */
#include "client/lib/data/table/columns.h"

#include <string.h>

#include "client/lib/data/table/cell.h"
#include "client/lib/data/table/lookup.h"

typedef struct {
    const nnt_table_layout *layout;
    const nnt_reading *asked;
    const Nnt__Pb__TableReading *known; /* Or NULL. */
    bool needs_labels;
    nnt_region *region;
    nnt_column_lookup lookup;
    nnt_column_set ignored;
    nnt_table_columns *out;
} chooser;

static int add_named(const chooser *c, const char *name, nnt_column_set *set, nnt_error *err)
{
    size_t column;
    NNT_TRY(nnt_column_find(&c->lookup, name, &column, err));
    if (set->count == c->layout->width)
        return nnt_fail(err, -EINVAL, "a column is chosen twice");
    set->columns[set->count++] = column;
    return 0;
}

static int add_listed(const chooser *c, const char *list, nnt_column_set *set, nnt_error *err)
{
    /* A name may have a comma in it. */
    if (add_named(c, list, set, NULL) == 0)
        return 0;
    char *rest = nnt_region_format(c->region, "%s", list);
    if (!rest)
        return nnt_fail_memory(err);
    for (char *name; (name = strsep(&rest, ","));)
        NNT_TRY(add_named(c, nnt_cell_trim(name, strlen(name)), set, err));
    return 0;
}

static bool has_column(const chooser *c, const char *name)
{
    size_t column;
    return nnt_column_find(&c->lookup, name, &column, NULL) != -ENOENT;
}

static int add_usual_label(const chooser *c, nnt_error *err)
{
    nnt_column_set *labels = &c->out->labels;
    for (const char *const *name = nnt_table_label_names; *name; name++) {
        /* Beside a better name or a z, y is an axis. */
        bool is_axis = strcmp(*name, "y") == 0 && (labels->count > 0 || has_column(c, "z"));
        if (!is_axis && has_column(c, *name))
            NNT_TRY(add_named(c, *name, labels, err));
    }
    if (labels->count == 1 || !c->needs_labels)
        return 0;
    if (!c->layout->has_header)
        return nnt_fail(err, -EINVAL,
                        "no header was found; give the label option the number of the label's "
                        "column, from 1 to %zu",
                        c->layout->width);
    return nnt_fail(err, -EINVAL, "say with the label option which column is the label: %s",
                    nnt_column_list(c->layout, NULL, c->layout->width).text);
}

/* Without a header, a file of just the inputs has other numbers for them. */
static bool has_bare_inputs(const chooser *c)
{
    return c->known && !c->layout->has_header && !c->needs_labels &&
           c->layout->width == c->known->n_inputs;
}

static int choose_labels(const chooser *c, nnt_error *err)
{
    if (c->asked->label)
        return add_listed(c, c->asked->label, &c->out->labels, err);
    if (has_bare_inputs(c))
        return 0;
    if (!c->known || c->known->n_labels == 0)
        return c->needs_labels || !c->known ? add_usual_label(c, err) : 0;
    for (size_t i = 0; i < c->known->n_labels; i++) {
        if (c->needs_labels || has_column(c, c->known->labels[i]))
            NNT_TRY(add_named(c, c->known->labels[i], &c->out->labels, err));
    }
    return 0;
}

static int choose_group(const chooser *c, nnt_error *err)
{
    if (c->asked->group)
        return add_named(c, c->asked->group, &c->out->group, err);
    const char *name = c->known && !has_bare_inputs(c) ? c->known->group : NULL;
    if (name && (c->needs_labels || has_column(c, name)))
        return add_named(c, name, &c->out->group, err);
    return 0;
}

static void mark(const nnt_column_set *set, bool *flags)
{
    for (size_t i = 0; i < set->count; i++)
        flags[set->columns[i]] = true;
}

static int add_the_rest(const chooser *c, nnt_error *err)
{
    bool *is_taken = nnt_region_copy(c->region, c->layout->is_padding, c->layout->width);
    if (!is_taken)
        return nnt_fail_memory(err);
    mark(&c->out->labels, is_taken);
    mark(&c->out->group, is_taken);
    mark(&c->ignored, is_taken);
    for (size_t i = 0; i < c->layout->width; i++) {
        if (!is_taken[i])
            NNT_TRY(add_named(c, c->layout->names[i], &c->out->inputs, err));
    }
    return 0;
}

static bool follows_known_names(const chooser *c)
{
    if (!c->known || c->known->n_inputs == 0 || has_bare_inputs(c))
        return false;
    bool were_numbered = true;
    for (size_t i = 0; i < c->known->n_inputs; i++)
        were_numbered = were_numbered && nnt_cell_is_number(c->known->inputs[i]);
    return were_numbered ? has_column(c, c->known->inputs[0]) : c->layout->has_header;
}

static int choose_inputs(chooser *c, nnt_error *err)
{
    if (c->asked->columns && c->asked->ignore)
        return nnt_fail(err, -EINVAL, "give the columns option or the ignore option, not both");
    if (c->asked->columns)
        return add_listed(c, c->asked->columns, &c->out->inputs, err);
    if (c->asked->ignore)
        NNT_TRY(add_listed(c, c->asked->ignore, &c->ignored, err));
    if (!follows_known_names(c))
        return add_the_rest(c, err);
    for (size_t i = 0; i < c->known->n_inputs; i++)
        NNT_TRY(add_named(c, c->known->inputs[i], &c->out->inputs, err));
    return 0;
}

/* Columns may stand in for known ones of other names, but may not change places. */
static int check_against_known(const chooser *c, nnt_error *err)
{
    const nnt_column_set *inputs = &c->out->inputs;
    if (inputs->count != c->known->n_inputs)
        return nnt_fail(err, -EINVAL,
                        "it has %zu input columns (%s), but the earlier data had %zu; choose them "
                        "with the columns option",
                        inputs->count,
                        nnt_column_list(c->layout, inputs->columns, inputs->count).text,
                        c->known->n_inputs);
    for (size_t i = 0; c->layout->has_header && i < inputs->count; i++) {
        size_t column;
        if (nnt_column_find(&c->lookup, c->known->inputs[i], &column, NULL) == 0 &&
            c->out->is_read[column] && column != inputs->columns[i])
            return nnt_fail(err, -EINVAL, "column \"%s\" must be input %zu, as in the earlier data",
                            c->layout->names[column], i + 1);
    }
    return 0;
}

static int refuse_inputs_among(const chooser *c, const nnt_column_set *set, const char *part,
                               nnt_error *err)
{
    for (size_t i = 0; i < set->count; i++) {
        if (c->out->is_read[set->columns[i]])
            return nnt_fail(err, -EINVAL, "column \"%s\" is an input, so it cannot be %s",
                            c->layout->names[set->columns[i]], part);
    }
    return 0;
}

static int check_choice(const chooser *c, nnt_error *err)
{
    nnt_table_columns *out = c->out;
    if (out->inputs.count == 0)
        return nnt_fail(err, -EINVAL, "no column is left for the inputs");
    mark(&out->inputs, out->is_read);
    if (c->known)
        NNT_TRY(check_against_known(c, err));
    NNT_TRY(refuse_inputs_among(c, &c->ignored, "ignored", err));
    if (!c->needs_labels)
        out->labels.count = 0;
    NNT_TRY(refuse_inputs_among(c, &out->labels, "the label", err));
    mark(&out->labels, out->is_read);
    return 0;
}

/* Known names stay as they are, so that the parts of one dataset describe themselves alike. */
static char **names_of(const chooser *c, const nnt_column_set *set, char *const *known)
{
    char **names = nnt_region_alloc(c->region, set->count, sizeof *names);
    for (size_t i = 0; names && i < set->count; i++) {
        names[i] = known ? nnt_region_format(c->region, "%s", known[i])
                         : c->layout->names[set->columns[i]];
        if (!names[i])
            return NULL;
    }
    return names;
}

static int describe(const chooser *c, Nnt__Pb__TableReading *reading, nnt_error *err)
{
    const nnt_table_columns *out = c->out;
    const Nnt__Pb__TableReading *known = c->known;
    bool knows_labels = known && known->n_labels == out->labels.count;
    reading->n_inputs = out->inputs.count;
    reading->inputs = names_of(c, &out->inputs, known ? known->inputs : NULL);
    reading->n_labels = out->labels.count;
    reading->labels = names_of(c, &out->labels, knows_labels ? known->labels : NULL);
    char **group = names_of(c, &out->group, known && known->group ? &known->group : NULL);
    if (!reading->inputs || !reading->labels || !group)
        return nnt_fail_memory(err);
    reading->group = out->group.count > 0 ? group[0] : NULL;
    return 0;
}

static int allocate_sets(chooser *c, nnt_error *err)
{
    nnt_column_set *sets[] = {&c->out->inputs, &c->out->labels, &c->out->group, &c->ignored};
    for (size_t i = 0; i < NNT_COUNT(sets); i++) {
        sets[i]->columns = nnt_region_alloc(c->region, c->layout->width, sizeof(size_t));
        if (!sets[i]->columns)
            return nnt_fail_memory(err);
    }
    c->out->is_read = nnt_region_alloc(c->region, c->layout->width, sizeof(bool));
    return c->out->is_read ? 0 : nnt_fail_memory(err);
}

int nnt_table_choose_columns(const nnt_table_layout *layout, const nnt_source_options *options,
                             nnt_region *region, nnt_table_columns *columns,
                             Nnt__Pb__TableReading *reading, nnt_error *err)
{
    chooser c = {
        .layout = layout,
        .asked = &options->reading,
        .known = options->known ? options->known->table : NULL,
        .needs_labels = !options->inputs_only && !options->labels,
        .region = region,
        .out = columns,
    };
    NNT_TRY(nnt_column_lookup_init(&c.lookup, layout, region, err));
    NNT_TRY(allocate_sets(&c, err));
    NNT_TRY(choose_labels(&c, err));
    NNT_TRY(choose_group(&c, err));
    NNT_TRY(choose_inputs(&c, err));
    NNT_TRY(check_choice(&c, err));
    return describe(&c, reading, err);
}
