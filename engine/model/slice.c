/* Cuts a backbone down to the layers that lie on a path from a start layer to an end layer. */
#include "engine/model/backbone.h"

#include <string.h>

#include "base/suggest.h"

static int find_member(const nnt_backbone *backbone, const char *key, const char *connection,
                       nnt_member **out, nnt_error *err)
{
    *out = nnt_backbone_member(backbone, connection);
    if (*out && nnt_connection_index(connection) != SIZE_MAX)
        return 0;
    nnt_suggestion suggestion = {.word = connection};
    for (size_t i = 0; i < backbone->n_members; i++)
        nnt_suggestion_offer(&suggestion, backbone->members[i].section->name);
    return nnt_section_fail(backbone->section, key, err, "the backbone has no layer \"%.200s\"%s",
                            connection, suggestion.hint);
}

/* Dropping layers changes which one comes before another, so each connection is spelt out. */
static int read_inputs(nnt_backbone *backbone, size_t index, nnt_error *err)
{
    static const nnt_property inputs = {"input_layers", &nnt_word_list,
                                        .offset = offsetof(nnt_member, inputs)};
    nnt_member *member = &backbone->members[index];
    NNT_TRY(nnt_property_read(member->section, &inputs, member, &backbone->model->region, err));
    if (!member->inputs.count && index > 0 && nnt_section_reads_previous(member->section))
        member->inputs = (nnt_words){&backbone->members[index - 1].section->name, 1};
    return 0;
}

static bool reads_marked(const nnt_backbone *backbone, const nnt_member *member, const bool *marks)
{
    for (size_t i = 0; i < member->inputs.count; i++) {
        const nnt_member *source = nnt_backbone_member(backbone, member->inputs.items[i]);
        if (source && (!marks || marks[source - backbone->members]))
            return true;
    }
    return false;
}

/* Without start_layers, the starts are the layers that read nothing of the backbone. */
static int find_starts(nnt_backbone *backbone, nnt_error *err)
{
    nnt_words *starts = &backbone->start_layers;
    if (!starts->count) {
        starts->items =
            nnt_region_alloc(&backbone->model->region, backbone->n_members, sizeof(char *));
        if (!starts->items)
            return nnt_fail_memory(err);
        for (size_t i = 0; i < backbone->n_members; i++) {
            if (!reads_marked(backbone, &backbone->members[i], NULL))
                starts->items[starts->count++] = backbone->members[i].section->name;
        }
    }
    for (size_t i = 0; i < starts->count; i++) {
        nnt_member *start;
        NNT_TRY(find_member(backbone, "start_layers", starts->items[i], &start, err));
        start->start = true;
    }
    return 0;
}

static int check_one_each(const nnt_backbone *backbone, const char *key, const nnt_words *list,
                          nnt_error *err)
{
    if (list->count && list->count != backbone->start_layers.count)
        return nnt_section_fail(backbone->section, key, err,
                                "found %zu entries, expected one for each of the %zu start layers",
                                list->count, backbone->start_layers.count);
    return 0;
}

/* Start `place` reads its entry of input_layers, or is a model input, or reads the layer before. */
static int connect_start(nnt_backbone *backbone, size_t place, nnt_error *err)
{
    const char *connection = backbone->start_layers.items[place];
    nnt_member *start = nnt_backbone_member(backbone, connection);
    size_t slot = nnt_connection_index(connection);
    if (slot && slot >= start->inputs.count)
        return nnt_section_fail(backbone->section, "start_layers", err, "\"%s\" has no input %zu",
                                start->section->name, slot);
    if (backbone->input_layers.count) {
        const char **entry = &backbone->input_layers.items[place];
        if (start->inputs.count > 1)
            start->inputs.items[slot] = *entry;
        else
            start->inputs = (nnt_words){entry, 1};
    } else if (start->inputs.count == 1 &&
               (backbone->input_shapes.count || reads_marked(backbone, start, NULL))) {
        start->inputs.count = 0;
        nnt_section_remove(start->section, "input_shape");
    }
    if (!backbone->input_shapes.count)
        return 0;
    return nnt_description_set(backbone->layers, start->section, "input_shape",
                               backbone->input_shapes.items[place], start->section->origin, err);
}

/* Files are mostly in order, so one sweep usually marks everything. */
static void mark_downstream(const nnt_backbone *backbone, bool *reached)
{
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < backbone->n_members; i++) {
            const nnt_member *member = &backbone->members[i];
            if (!reached[i] && (member->start || reads_marked(backbone, member, reached))) {
                reached[i] = true;
                grew = true;
            }
        }
    }
}

/* Keeps `member` and all that it reads. Inputs that a start was given lead outside, even if the
 * backbone has a layer of the same name. */
static int keep_upstream(const nnt_backbone *backbone, nnt_member *member, const bool *reached,
                         nnt_error *err)
{
    if (member->kept)
        return 0;
    member->kept = true;
    for (size_t i = 0; i < member->inputs.count; i++) {
        nnt_member *source = nnt_backbone_member(backbone, member->inputs.items[i]);
        if (!source ||
            (member->start && backbone->input_layers.count && !reached[source - backbone->members]))
            continue;
        if (!reached[source - backbone->members])
            return nnt_section_fail(backbone->section, "start_layers", err,
                                    "\"%s\" also reads \"%s\", which comes before the start",
                                    member->section->name, source->section->name);
        NNT_TRY(keep_upstream(backbone, source, reached, err));
    }
    return 0;
}

static int keep_listed(const nnt_backbone *backbone, const char *key, const nnt_words *list,
                       const bool *reached, nnt_error *err)
{
    for (size_t i = 0; i < list->count; i++) {
        nnt_member *member;
        NNT_TRY(find_member(backbone, key, list->items[i], &member, err));
        if (!reached[member - backbone->members])
            return nnt_section_fail(backbone->section, key, err,
                                    "\"%s\" does not follow from a start layer", list->items[i]);
        NNT_TRY(keep_upstream(backbone, member, reached, err));
    }
    return 0;
}

/* Without end_layers, the ends are the layers that nothing in the backbone reads. */
static int find_ends(nnt_backbone *backbone, const bool *reached, nnt_error *err)
{
    nnt_region *region = &backbone->model->region;
    nnt_words *ends = &backbone->end_layers;
    bool *read = nnt_region_alloc(region, backbone->n_members, sizeof *read);
    ends->items = nnt_region_alloc(region, backbone->n_members, sizeof *ends->items);
    if (!read || !ends->items)
        return nnt_fail_memory(err);
    for (const nnt_member *m = backbone->members; m < backbone->members + backbone->n_members;
         m++) {
        for (size_t i = 0; i < m->inputs.count; i++) {
            const nnt_member *source = nnt_backbone_member(backbone, m->inputs.items[i]);
            if (source)
                read[source - backbone->members] = true;
        }
    }
    for (size_t i = 0; i < backbone->n_members; i++) {
        if (reached[i] && !read[i])
            ends->items[ends->count++] = backbone->members[i].section->name;
    }
    return 0;
}

int nnt_backbone_slice(nnt_backbone *backbone, nnt_error *err)
{
    for (size_t i = 0; i < backbone->n_members; i++)
        NNT_TRY(read_inputs(backbone, i, err));
    NNT_TRY(find_starts(backbone, err));
    NNT_TRY(check_one_each(backbone, "input_layers", &backbone->input_layers, err));
    NNT_TRY(check_one_each(backbone, "input_shape", &backbone->input_shapes, err));

    NNT_AUTO_FREE bool *reached = nnt_calloc(backbone->n_members, sizeof *reached);
    if (!reached)
        return nnt_fail_memory(err);
    mark_downstream(backbone, reached);
    if (!backbone->end_layers.count)
        NNT_TRY(find_ends(backbone, reached, err));
    for (size_t i = 0; i < backbone->start_layers.count; i++)
        NNT_TRY(connect_start(backbone, i, err));
    NNT_TRY(keep_listed(backbone, "end_layers", &backbone->end_layers, reached, err));
    return keep_listed(backbone, "recurrent_output", &backbone->recurrent_outputs, reached, err);
}
