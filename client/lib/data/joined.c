/* Joins the samples of several files, one for each input and label. */
#include "client/lib/data/joined.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/region.h"
#include "client/lib/data/formats.h"

typedef struct {
    nnt_source *parts[NNT_SOURCE_MAX_FIELDS];
    size_t n_parts;
    nnt_region names; /* Of the parts. */
    char *buffer;
    size_t capacity;
} joining;

static void free_joining(void *state)
{
    joining *join = state;
    for (size_t p = 0; p < join->n_parts; p++)
        nnt_source_free(join->parts[p]);
    nnt_region_clear(&join->names);
    free(join->buffer);
    free(join);
}

static int read_joined(nnt_source *source, size_t count, void *records, nnt_error *err)
{
    joining *join = source->state;
    char *place = records;
    for (size_t p = 0; p < join->n_parts; p++) {
        size_t part_bytes = join->parts[p]->record_bytes;
        if (nnt_reserve(&join->buffer, &join->capacity, count * part_bytes, 1) < 0)
            return nnt_fail_memory(err);
        NNT_TRY(nnt_source_read(join->parts[p], count, join->buffer, err));
        for (size_t i = 0; i < count; i++)
            memcpy(place + i * source->record_bytes, join->buffer + i * part_bytes, part_bytes);
        place += part_bytes;
    }
    return 0;
}

int nnt_source_begin_joining(nnt_source *whole, nnt_region **names, nnt_error *err)
{
    joining *join = nnt_calloc(1, sizeof *join);
    if (!join)
        return nnt_fail_memory(err);
    if (names)
        *names = &join->names;
    whole->state = join;
    whole->free_state = free_joining;
    whole->read = read_joined;
    return 0;
}

int nnt_source_join(nnt_source *whole, nnt_source **part, nnt_error *err)
{
    joining *join = whole->state;
    const nnt_source *added = *part;
    if (join->n_parts > 0 && added->samples != whole->samples)
        return nnt_fail(err, -EINVAL, "%s has %" PRIu64 " samples, but %s has %" PRIu64 " %s",
                        join->parts[0]->name, whole->samples, added->name, added->samples,
                        added->fields[0].is_label ? "labels" : "samples");
    for (size_t i = 0; i < added->n_fields; i++)
        NNT_TRY(nnt_source_add_field(whole, &added->fields[i], err));
    if (join->n_parts == 0)
        whole->preprocessing = added->preprocessing;
    whole->samples = added->samples;
    join->parts[join->n_parts++] = NNT_MOVE(*part);
    return 0;
}

nnt_source *nnt_source_part_with(nnt_source *source, size_t field)
{
    while (source->read == read_joined) {
        const joining *join = source->state;
        nnt_source *const *part = join->parts;
        for (; field >= (*part)->n_fields; part++)
            field -= (*part)->n_fields;
        source = *part;
    }
    return source;
}

static int add_arrays(nnt_source *whole, const char *paths, bool are_labels, nnt_error *err)
{
    joining *join = whole->state;
    const char *separator = nnt_source_is_list(paths) ? "," : "";
    char *rest = nnt_region_format(&join->names, "%s", paths);
    if (!rest)
        return nnt_fail_memory(err);
    for (const char *path; (path = strsep(&rest, separator));) {
        if (!*path)
            return nnt_fail(err, -EINVAL, "the list of files \"%s\" has an empty name", paths);
        NNT_AUTO(nnt_source) part = NULL;
        NNT_TRY(nnt_source_open_array(path, &part, err));
        part->fields[0].is_label = are_labels;
        if (are_labels)
            part->fields[0].scale = 1;
        NNT_TRY(nnt_source_join(whole, &part, err));
    }
    return 0;
}

bool nnt_source_is_list(const char *name)
{
    return strchr(name, ',') && access(name, F_OK) < 0;
}

static int open_list(nnt_source *source, const nnt_source_options *options, nnt_error *err)
{
    (void)options;
    NNT_TRY(nnt_source_begin_joining(source, NULL, err));
    return add_arrays(source, source->name, false, err);
}

const nnt_data_format nnt_data_list = {.has_name = nnt_source_is_list, .open_named = open_list};

int nnt_source_add_labels(nnt_source **source, const char *paths, nnt_error *err)
{
    const nnt_source *inputs = *source;
    if (inputs->fields[inputs->n_fields - 1].is_label)
        return nnt_fail(err, -EINVAL, "%s has labels of its own, so it takes none from %s",
                        inputs->name, paths);
    NNT_AUTO(nnt_source) whole = nnt_source_new(inputs->name);
    if (!whole)
        return nnt_fail_memory(err);
    NNT_TRY(nnt_source_begin_joining(whole, NULL, err));
    NNT_TRY(nnt_source_join(whole, source, err));
    NNT_TRY(add_arrays(whole, paths, true, err));
    *source = NNT_MOVE(whole);
    return 0;
}
