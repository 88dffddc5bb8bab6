/* Reads and writes the tags and lengths of protobuf's wire format. */
#include "engine/network/skeleton_wire.h"

#include <inttypes.h>
#include <string.h>

#include "base/io.h"

enum {
    VARINT = 0,
    FIXED_64 = 1,
    WITH_LENGTH = 2,
    FIXED_32 = 5,
    TYPE_BITS = 3,
    MAX_VARINT_BYTES = 10,
};

static uint64_t end_of(nnt_file_range range)
{
    return range.offset_bytes + range.size_bytes;
}

static int refuse(const nnt_wire_reader *in, const nnt_file_range *rest, bool overruns,
                  nnt_error *err)
{
    if (overruns && end_of(*rest) == end_of(in->file))
        return nnt_fail(err, -EINVAL,
                        "it is truncated, or is no ONNX file: its %" PRIu64
                        " bytes end in the middle of a field",
                        in->file.size_bytes);
    return nnt_fail(err, -EINVAL, "it is damaged near byte %" PRIu64 ", or is no ONNX file",
                    rest->offset_bytes - in->file.offset_bytes);
}

static int skip(const nnt_wire_reader *in, nnt_file_range *rest, uint64_t size_bytes,
                nnt_error *err)
{
    if (size_bytes > rest->size_bytes)
        return refuse(in, rest, true, err);
    rest->offset_bytes += size_bytes;
    rest->size_bytes -= size_bytes;
    return 0;
}

static int read_range(nnt_wire_reader *in, nnt_file_range range, uint8_t *out, nnt_error *err)
{
    if (in->memory) {
        memcpy(out, in->memory + range.offset_bytes, (size_t)range.size_bytes);
        return 0;
    }
    nnt_file_range *held = &in->in_window;
    bool is_held = range.offset_bytes >= held->offset_bytes && end_of(range) <= end_of(*held);
    if (!is_held && (range.size_bytes > sizeof in->window || end_of(range) > end_of(in->file) ||
                     range.offset_bytes < in->file.offset_bytes)) {
        int rc = nnt_pread_all(in->fd, out, (size_t)range.size_bytes, range.offset_bytes);
        return rc < 0 ? nnt_fail_errno(err, "cannot read it") : 0;
    }
    if (!is_held) {
        uint64_t left = end_of(in->file) - range.offset_bytes;
        *held = (nnt_file_range){range.offset_bytes,
                                 left < sizeof in->window ? left : sizeof in->window};
        if (nnt_pread_all(in->fd, in->window, (size_t)held->size_bytes, held->offset_bytes) < 0)
            return nnt_fail_errno(err, "cannot read it");
    }
    memcpy(out, in->window + (range.offset_bytes - held->offset_bytes), (size_t)range.size_bytes);
    return 0;
}

static int read_varint(nnt_wire_reader *in, nnt_file_range *rest, uint64_t *value, nnt_error *err)
{
    *value = 0;
    for (unsigned i = 0; i < MAX_VARINT_BYTES; i++) {
        uint8_t byte = 0;
        NNT_TRY(skip(in, rest, 1, err));
        NNT_TRY(read_range(in, (nnt_file_range){rest->offset_bytes - 1, 1}, &byte, err));
        *value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80)
            return 0;
    }
    return refuse(in, rest, false, err);
}

static int skip_value(nnt_wire_reader *in, nnt_file_range *rest, uint64_t type,
                      nnt_wire_field *field, nnt_error *err)
{
    uint64_t value;
    switch (type) {
    case VARINT:
        return read_varint(in, rest, &value, err);
    case FIXED_64:
        return skip(in, rest, sizeof(uint64_t), err);
    case FIXED_32:
        return skip(in, rest, sizeof(uint32_t), err);
    case WITH_LENGTH:
        NNT_TRY(read_varint(in, rest, &value, err));
        field->has_length = true;
        field->content = (nnt_file_range){rest->offset_bytes, value};
        return skip(in, rest, value, err);
    default:
        return refuse(in, rest, false, err);
    }
}

int nnt_wire_next(nnt_wire_reader *in, nnt_file_range *rest, nnt_wire_field *field, nnt_error *err)
{
    uint64_t start = rest->offset_bytes;
    uint64_t tag;
    NNT_TRY(read_varint(in, rest, &tag, err));
    *field = (nnt_wire_field){.number = tag >> TYPE_BITS};
    if (field->number == 0)
        return refuse(in, rest, false, err);
    NNT_TRY(skip_value(in, rest, tag & ((1 << TYPE_BITS) - 1), field, err));
    field->whole = (nnt_file_range){start, rest->offset_bytes - start};
    return 0;
}

const ProtobufCFieldDescriptor *nnt_wire_known(const ProtobufCMessageDescriptor *type,
                                               const nnt_wire_field *field)
{
    if (field->number > UINT32_MAX)
        return NULL;
    return protobuf_c_message_descriptor_get_field(type, (unsigned)field->number);
}

int nnt_wire_extend(nnt_wire_buffer *out, uint64_t size_bytes, uint8_t **added, nnt_error *err)
{
    if (size_bytes > NNT_SKELETON_MAX_BYTES - out->size_bytes)
        return nnt_fail(err, -E2BIG,
                        "apart from its large float tensors, the graph is over the limit of %d MiB",
                        NNT_SKELETON_MAX_BYTES >> 20);
    if (nnt_reserve(&out->data, &out->capacity, out->size_bytes + (size_t)size_bytes + 1, 1) < 0)
        return nnt_fail_memory(err);
    *added = out->data + out->size_bytes;
    out->size_bytes += (size_t)size_bytes;
    return 0;
}

int nnt_wire_copy(nnt_wire_reader *in, nnt_file_range range, nnt_wire_buffer *out, nnt_error *err)
{
    uint8_t *added;
    NNT_TRY(nnt_wire_extend(out, range.size_bytes, &added, err));
    return read_range(in, range, added, err);
}

static size_t write_varint(uint64_t value, uint8_t *out)
{
    size_t count = 0;
    for (; value >= 0x80; value >>= 7)
        out[count++] = (uint8_t)(value | 0x80);
    out[count++] = (uint8_t)value;
    return count;
}

int nnt_wire_enclose(nnt_wire_buffer *out, size_t start, uint64_t number, nnt_error *err)
{
    size_t content_bytes = out->size_bytes - start;
    uint8_t head[2 * MAX_VARINT_BYTES];
    size_t head_bytes = write_varint(number << TYPE_BITS | WITH_LENGTH, head);
    head_bytes += write_varint(content_bytes, head + head_bytes);
    uint8_t *added;
    NNT_TRY(nnt_wire_extend(out, head_bytes, &added, err));
    memmove(out->data + start + head_bytes, out->data + start, content_bytes);
    memcpy(out->data + start, head, head_bytes);
    return 0;
}
