/* Pairs each sample of one source with its label from another. */
#include <inttypes.h>
#include <string.h>

#include "client/lib/data/formats.h"

enum {
    INPUTS,
    LABELS,
    PARTS,
};

typedef struct {
    nnt_source *parts[PARTS];
    char *buffer;
    size_t capacity;
} pairing;

static void free_pairing(void *state)
{
    pairing *pair = state;
    nnt_source_free(pair->parts[INPUTS]);
    nnt_source_free(pair->parts[LABELS]);
    free(pair->buffer);
    free(pair);
}

static int read_pairs(nnt_source *source, size_t count, void *records, nnt_error *err)
{
    pairing *pair = source->state;
    char *place = records;
    for (size_t p = 0; p < PARTS; p++) {
        size_t part_bytes = pair->parts[p]->record_bytes;
        if (nnt_reserve(&pair->buffer, &pair->capacity, count * part_bytes, 1) < 0)
            return nnt_fail_memory(err);
        NNT_TRY(nnt_source_read(pair->parts[p], count, pair->buffer, err));
        for (size_t i = 0; i < count; i++)
            memcpy(place + i * source->record_bytes, pair->buffer + i * part_bytes, part_bytes);
        place += part_bytes;
    }
    return 0;
}

int nnt_source_add_labels(nnt_source **source, const char *path, nnt_error *err)
{
    const nnt_source *inputs = *source;
    if (inputs->fields[inputs->n_fields - 1].is_label)
        return nnt_fail(err, -EINVAL, "%s has labels of its own, so it takes none from %s",
                        inputs->name, path);
    NNT_AUTO(nnt_source) labels = NULL;
    NNT_TRY(nnt_source_open_array(path, &labels, err));
    if (labels->samples != inputs->samples)
        return nnt_fail(err, -EINVAL, "%s has %" PRIu64 " samples, but %s has %" PRIu64 " labels",
                        inputs->name, inputs->samples, path, labels->samples);

    NNT_AUTO(nnt_source) both = nnt_source_new(inputs->name);
    if (!both)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < inputs->n_fields; i++)
        NNT_TRY(nnt_source_add_field(both, &inputs->fields[i], err));
    nnt_source_field label = labels->fields[0];
    label.is_label = true;
    label.scale = 1;
    NNT_TRY(nnt_source_add_field(both, &label, err));

    pairing *pair = nnt_calloc(1, sizeof *pair);
    if (!pair)
        return nnt_fail_memory(err);
    both->samples = inputs->samples;
    both->state = pair;
    both->free_state = free_pairing;
    both->read = read_pairs;
    pair->parts[INPUTS] = *source;
    pair->parts[LABELS] = NNT_MOVE(labels);
    *source = NNT_MOVE(both);
    return 0;
}
