/* Reads an array of strings twice: for the names of the classes, and then for their numbers. */
#include "client/lib/data/text_array.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

#include "client/lib/tensor.h"

enum {
    MAX_CHARACTERS = 4096,
    UTF8_MAX_BYTES = 4,
    LAST_CODE_POINT = 0x10FFFF,
};

typedef struct {
    nnt_stream *stream;
    nnt_text_layout layout;
    size_t item_bytes;
    const nnt_classes *classes;
    uint32_t item[MAX_CHARACTERS];
    char name[MAX_CHARACTERS * UTF8_MAX_BYTES + 1];
} text_reader;

static void free_reader(void *state)
{
    text_reader *reader = state;
    nnt_stream_free(reader->stream);
    free(reader);
}

static char *put_utf8(char *to, uint32_t code)
{
    static const uint8_t first_bits[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(first_bits[more] | code >> 6 * more);
    while (more-- > 0)
        *to++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    return to;
}

static int read_name(text_reader *reader, nnt_error *err)
{
    nnt_stream *stream = reader->stream;
    if (!reader->layout.is_wide)
        return stream->ops->read(stream, reader->name, reader->item_bytes, err);
    NNT_TRY(stream->ops->read(stream, reader->item, reader->item_bytes, err));
    char *end = reader->name;
    for (size_t i = 0; i < reader->layout.characters; i++) {
        uint32_t code =
            reader->layout.big_endian ? be32toh(reader->item[i]) : le32toh(reader->item[i]);
        if (code > LAST_CODE_POINT)
            return nnt_fail(err, -EBADMSG, "%s is damaged: its text is not Unicode", stream->name);
        end = put_utf8(end, code);
    }
    *end = '\0';
    return 0;
}

static int read_numbers(nnt_source *source, size_t count, void *records, nnt_error *err)
{
    text_reader *reader = source->state;
    if (!reader->classes)
        return nnt_fail(err, -ENOTSUP, "%s holds text, which can only be a sample's first label",
                        source->name);
    for (size_t i = 0; i < count; i++) {
        NNT_TRY(read_name(reader, err));
        int32_t number = nnt_classes_number(reader->classes, reader->name);
        if (number < 0)
            return nnt_fail(err, -EIO, "%s changed while it was read", source->name);
        memcpy((char *)records + i * sizeof number, &number, sizeof number);
    }
    bool is_last = source->position + count == source->samples;
    return is_last ? reader->stream->ops->finish(reader->stream, err) : 0;
}

int nnt_text_array_attach(nnt_source *source, const nnt_text_layout *layout, nnt_stream **stream,
                          nnt_error *err)
{
    const nnt_shape *shape = &layout->shape;
    nnt_source_field field = {.dtype = NNT_INT32, .scale = 1};
    size_t size_bytes;
    if (shape->rank == 0 || shape->dims[0] == 0 || shape->dims[0] > UINT32_MAX ||
        !nnt_shape_bytes(shape, NNT_UINT8, &size_bytes) || size_bytes != shape->dims[0])
        return nnt_fail(err, -EINVAL, "%s holds text of shape %s, expected a name for each sample",
                        source->name, nnt_shape_format(shape).text);
    if (layout->characters == 0 || layout->characters > MAX_CHARACTERS)
        return nnt_fail(err, -EINVAL, "%s holds text of %zu characters, expected 1 to %d",
                        source->name, layout->characters, MAX_CHARACTERS);
    NNT_TRY(nnt_source_add_field(source, &field, err));

    text_reader *reader = nnt_calloc(1, sizeof *reader);
    if (!reader)
        return nnt_fail_memory(err);
    source->samples = shape->dims[0];
    source->state = reader;
    source->free_state = free_reader;
    source->read = read_numbers;
    reader->stream = NNT_MOVE(*stream);
    reader->layout = *layout;
    reader->item_bytes = layout->characters * (layout->is_wide ? sizeof(uint32_t) : 1);
    return reader->stream->ops->begin_data(reader->stream, source->samples * reader->item_bytes,
                                           err);
}

bool nnt_source_is_text_array(const nnt_source *source)
{
    return source->read == read_numbers;
}

int nnt_text_array_gather(nnt_source *source, nnt_classes *classes, nnt_error *err)
{
    text_reader *reader = source->state;
    for (uint64_t sample = 0; sample < source->samples; sample++) {
        NNT_TRY(read_name(reader, err));
        int rc = nnt_classes_add(classes, reader->name, err);
        if (rc < 0)
            return nnt_fail_within(err, rc, "%s, sample %" PRIu64 " (from 0)", source->name,
                                   sample);
    }
    reader->classes = classes;
    return reader->stream->ops->seek(reader->stream, 0, err);
}
