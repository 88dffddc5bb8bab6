/* Loads an array a block of samples at a time, and converts from there. */
#include "client/lib/data/array.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "base/dtype.h"
#include "client/lib/tensor.h"

enum {
    BLOCK_BYTES = 256 << 10,
    /* In Fortran order every block is gathered from all over the file, so fewer are better. */
    FORTRAN_BLOCK_BYTES = 8 << 20,
};

typedef struct {
    nnt_stream *stream;
    nnt_array_layout layout;
    size_t values; /* In one sample. */
    size_t sample_bytes;
    size_t capacity; /* This and the next two count the samples of `block`. */
    size_t loaded;
    size_t used;
    char *block;
    char *column; /* One value of each sample in the block, for Fortran order. */
} array_reader;

static void free_reader(void *state)
{
    array_reader *reader = state;
    nnt_stream_free(reader->stream);
    free(reader->block);
    free(reader->column);
    free(reader);
}

/* Where the value that comes `index`th in Fortran order lies in a row-major sample. */
static size_t row_major_index(const nnt_shape *shape, size_t index)
{
    size_t row_major = 0;
    for (size_t axis = 1; axis < shape->rank; axis++) {
        row_major = row_major * shape->dims[axis] + index % shape->dims[axis];
        index /= shape->dims[axis];
    }
    return row_major;
}

static int gather_columns(array_reader *reader, uint64_t first, size_t count, nnt_error *err)
{
    const nnt_shape *shape = &reader->layout.shape;
    size_t size = reader->layout.element->size_bytes;
    for (size_t index = 0; index < reader->values; index++) {
        uint64_t offset = ((uint64_t)index * shape->dims[0] + first) * size;
        NNT_TRY(reader->stream->ops->seek(reader->stream, offset, err));
        NNT_TRY(reader->stream->ops->read(reader->stream, reader->column, count * size, err));
        char *place = reader->block + row_major_index(shape, index) * size;
        for (size_t i = 0; i < count; i++)
            memcpy(place + i * reader->sample_bytes, reader->column + i * size, size);
    }
    return 0;
}

static int load_block(array_reader *reader, uint64_t first, nnt_error *err)
{
    const nnt_array_layout *layout = &reader->layout;
    size_t remaining = layout->shape.dims[0] - (size_t)first;
    size_t count = nnt_min(reader->capacity, remaining);
    if (layout->fortran_order)
        NNT_TRY(gather_columns(reader, first, count, err));
    else
        NNT_TRY(reader->stream->ops->read(reader->stream, reader->block,
                                          count * reader->sample_bytes, err));
    if (count == remaining)
        NNT_TRY(reader->stream->ops->finish(reader->stream, err));

    if (layout->big_endian)
        nnt_element_swap_bytes(layout->element, reader->block, count * reader->values);
    reader->loaded = count;
    reader->used = 0;
    return 0;
}

static int read_samples(nnt_source *source, size_t count, void *records, nnt_error *err)
{
    array_reader *reader = source->state;
    const nnt_element *element = reader->layout.element;
    for (size_t done = 0; done < count;) {
        if (reader->used == reader->loaded)
            NNT_TRY(load_block(reader, source->position + done, err));
        size_t samples = nnt_min(count - done, reader->loaded - reader->used);
        size_t converted = element->convert(reader->block + reader->used * reader->sample_bytes,
                                            samples * reader->values,
                                            (char *)records + done * source->record_bytes);
        if (converted < samples * reader->values)
            return nnt_fail(err, -ERANGE, "%s: sample %" PRIu64 " has a value too large for %s",
                            source->name, source->position + done + converted / reader->values,
                            nnt_dtype_name(element->stored));
        reader->used += samples;
        done += samples;
    }
    return 0;
}

static int allocate_block(array_reader *reader, nnt_error *err)
{
    const nnt_array_layout *layout = &reader->layout;
    size_t block_bytes = layout->fortran_order ? FORTRAN_BLOCK_BYTES : BLOCK_BYTES;
    reader->capacity =
        nnt_min(nnt_max(1, block_bytes / reader->sample_bytes), layout->shape.dims[0]);
    reader->block = nnt_malloc(reader->capacity * reader->sample_bytes);
    reader->column =
        nnt_malloc(layout->fortran_order ? reader->capacity * layout->element->size_bytes : 0);
    return reader->block && reader->column ? 0 : nnt_fail_memory(err);
}

int nnt_array_attach(nnt_source *source, const nnt_array_layout *layout, nnt_stream **stream,
                     nnt_error *err)
{
    if (layout->shape.rank == 0 || layout->shape.dims[0] == 0)
        return nnt_fail(err, -ENODATA, "%s holds no samples: its shape is %s", source->name,
                        nnt_shape_format(&layout->shape).text);
    nnt_source_field field = {.dtype = layout->element->stored,
                              .shape = nnt_shape_of_sample(&layout->shape),
                              .scale = layout->element->scale};
    NNT_TRY(nnt_source_add_field(source, &field, err));
    source->samples = layout->shape.dims[0];

    array_reader *reader = nnt_calloc(1, sizeof *reader);
    if (!reader)
        return nnt_fail_memory(err);
    source->state = reader;
    source->free_state = free_reader;
    source->read = read_samples;
    reader->stream = NNT_MOVE(*stream);
    reader->layout = *layout;
    reader->values = nnt_shape_count(&field.shape);
    reader->sample_bytes = reader->values * layout->element->size_bytes;

    int64_t data_bytes;
    if (__builtin_mul_overflow(source->samples, reader->sample_bytes, &data_bytes) ||
        data_bytes > INT64_MAX / 8)
        return nnt_fail(err, -EFBIG, "%s is damaged: its shape, %s, is impossibly large",
                        source->name, nnt_shape_format(&layout->shape).text);
    NNT_TRY(reader->stream->ops->begin_data(reader->stream, (uint64_t)data_bytes, err));
    return allocate_block(reader, err);
}
