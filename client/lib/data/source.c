/* Chooses the reader for a source. */
#include "client/lib/data/source.h"

#include "client/lib/data/formats.h"
#include "client/lib/tensor.h"

static const nnt_data_format *const formats[] = {
    &nnt_data_random, &nnt_data_raw,    &nnt_data_list, &nnt_data_table,
    &nnt_data_npz,    &nnt_data_images, &nnt_data_idx,  &nnt_data_npy,
};

nnt_source *nnt_source_new(const char *name)
{
    nnt_source *source = nnt_calloc(1, sizeof *source);
    if (source)
        source->name = name;
    return source;
}

void nnt_source_free(nnt_source *source)
{
    if (!source)
        return;
    nnt_source_free(source->inner);
    if (source->state)
        source->free_state(source->state);
    free(source);
}

static int read_inner(nnt_source *source, size_t count, void *records, nnt_error *err)
{
    return nnt_source_read(source->inner, count, records, err);
}

static const char *origin_of_inner(nnt_source *source, uint64_t sample)
{
    return source->inner->origin(source->inner, sample);
}

int nnt_source_wrap(nnt_source **source, nnt_error *err)
{
    nnt_source *inner = *source;
    nnt_source *outer = nnt_source_new(inner->name);
    if (!outer)
        return nnt_fail_memory(err);
    *outer = *inner;
    outer->inner = inner;
    outer->origin = inner->origin ? origin_of_inner : NULL;
    outer->read = read_inner;
    outer->free_state = NULL;
    outer->state = NULL;
    *source = outer;
    return 0;
}

int nnt_source_add_field(nnt_source *source, const nnt_source_field *field, nnt_error *err)
{
    if (source->n_fields == NNT_SOURCE_MAX_FIELDS)
        return nnt_fail(err, -E2BIG, "%s: a sample has at most %d inputs and labels", source->name,
                        NNT_SOURCE_MAX_FIELDS);
    size_t size_bytes;
    if (!nnt_shape_bytes(&field->shape, field->dtype, &size_bytes) ||
        size_bytes > NNT_SOURCE_MAX_RECORD_BYTES - source->record_bytes)
        return nnt_fail(err, -EFBIG, "%s: a sample of shape %s is over the limit of %d MiB",
                        source->name, nnt_shape_format(&field->shape).text,
                        NNT_SOURCE_MAX_RECORD_BYTES >> 20);
    if (size_bytes == 0)
        return nnt_fail(err, -EINVAL, "%s: a sample of shape %s is empty", source->name,
                        nnt_shape_format(&field->shape).text);
    source->fields[source->n_fields++] = *field;
    source->record_bytes += size_bytes;
    return 0;
}

int nnt_source_add_model_fields(nnt_source *source, const nnt_model_info *model, nnt_error *err)
{
    if (!model || model->n_inputs == 0)
        return nnt_fail(err, -EINVAL, "%s has no shapes of its own; name a model to take them from",
                        source->name);
    for (size_t i = 0; i < model->n_inputs + model->n_labels; i++) {
        bool is_label = i >= model->n_inputs;
        const nnt_port_info *port =
            is_label ? model->labels[i - model->n_inputs] : model->inputs[i];
        nnt_source_field field = {is_label, NNT_FLOAT32, port->shape, .scale = 1};
        NNT_TRY(nnt_source_add_field(source, &field, err));
    }
    return 0;
}

static const nnt_data_format *format_by_name(const char *name)
{
    for (size_t i = 0; i < NNT_COUNT(formats); i++) {
        if (formats[i]->has_name && formats[i]->has_name(name))
            return formats[i];
    }
    return NULL;
}

static int open_by_magic(nnt_source *source, const char *expected, nnt_error *err)
{
    NNT_AUTO(nnt_stream) stream = NULL;
    NNT_TRY(nnt_stream_open(source->name, &stream, err));
    for (size_t i = 0; i < NNT_COUNT(formats); i++) {
        if (formats[i]->has_magic && formats[i]->has_magic(stream->magic))
            return formats[i]->open_stream(source, &stream, err);
    }
    return nnt_fail(err, -EINVAL, "%s is not %s", source->name, expected);
}

int nnt_source_open_array(const char *path, nnt_source **source, nnt_error *err)
{
    NNT_AUTO(nnt_source) made = nnt_source_new(path);
    if (!made)
        return nnt_fail_memory(err);
    NNT_TRY(open_by_magic(made, "an IDX or .npy file", err));
    *source = NNT_MOVE(made);
    return 0;
}

int nnt_source_open(const char *name, const nnt_source_options *options, nnt_source **source,
                    nnt_error *err)
{
    const nnt_data_format *named = options->is_raw ? &nnt_data_raw : format_by_name(name);
    if (options->has_seed && !(named && named->takes_seed))
        return nnt_fail(err, -EINVAL, "the seed option goes with random:N, not with %s", name);
    NNT_AUTO(nnt_source) made = nnt_source_new(name);
    if (!made)
        return nnt_fail_memory(err);
    if (named)
        NNT_TRY(named->open_named(made, options, err));
    else
        NNT_TRY(
            open_by_magic(made, "an IDX or .npy file, nor named .csv, .tsv, .npz or .dat", err));

    for (size_t i = 0; i < made->n_fields; i++) {
        if (options->scale != 0 && !made->fields[i].is_label)
            made->fields[i].scale = options->scale;
    }
    if (options->labels)
        NNT_TRY(nnt_source_add_labels(&made, options->labels, err));
    *source = NNT_MOVE(made);
    return 0;
}

size_t nnt_source_batch(const nnt_source *source, size_t size_bytes)
{
    size_t fitting = size_bytes > source->record_bytes ? size_bytes / source->record_bytes : 1;
    uint64_t remaining = source->samples - source->position;
    return remaining < fitting ? (size_t)remaining : fitting;
}

int nnt_source_read(nnt_source *source, size_t count, void *records, nnt_error *err)
{
    NNT_TRY(source->read(source, count, records, err));
    source->position += count;
    if (source->position > source->samples)
        source->position = source->samples;
    return 0;
}
