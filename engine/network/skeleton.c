/* Copies the fields of an ONNX file that our schema knows, and so drops doc strings, metadata and
 * value_info. The schema has no recursion, which bounds the depth of the walk. */
#include "engine/network/skeleton.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/io.h"
#include "engine/network/network_parts.h"
#include "engine/network/skeleton_wire.h"

/* From 7, broadcasting is as it is now. Later opsets mostly add data types and operators, and any
 * operator or attribute that we do not know is refused by name. */
enum {
    OLDEST_OPSET = 7,
    NEWEST_OPSET = 24,
    RESIZE_OPSET = 11, /* It changed the order of Resize's inputs. */
    BLOCK_ELEMENTS = 2048,
};

typedef struct {
    const nnt_network_file *file;
    nnt_wire_reader in;
    nnt_wire_buffer out;
    bool lacks_data;
    nnt_error *err;
} walk;

static unsigned revision_of(const walk *w)
{
    return NNT_NETWORK_REVISION - w->file->revisions_ago;
}

static bool is_called(const ProtobufCFieldDescriptor *known, const char *name)
{
    return known && strcmp(known->name, name) == 0;
}

/* A tensor, of which the bytes that are laid out as in raw_data have stayed in the file. */
typedef struct {
    Nnt__Onnx__Tensor *message;
    nnt_wire_field bulk; /* Its number is 0 if there is none. */
} tensor_head;

static bool is_bulk(const ProtobufCFieldDescriptor *known, const nnt_wire_field *field)
{
    return field->content.size_bytes &&
           (is_called(known, "raw_data") || is_called(known, "float_data") ||
            is_called(known, "double_data"));
}

static int read_head(walk *w, nnt_file_range rest, nnt_region *region, tensor_head *head)
{
    const ProtobufCMessageDescriptor *type = &nnt__onnx__tensor__descriptor;
    size_t start = w->out.size_bytes;
    while (rest.size_bytes) {
        nnt_wire_field field;
        NNT_TRY(nnt_wire_next(&w->in, &rest, &field, w->err));
        const ProtobufCFieldDescriptor *known = nnt_wire_known(type, &field);
        if (is_bulk(known, &field) && head->bulk.number)
            return nnt_fail(w->err, -EINVAL, "a tensor has its data twice");
        if (is_bulk(known, &field))
            head->bulk = field;
        else if (known)
            NNT_TRY(nnt_wire_copy(&w->in, field.whole, &w->out, w->err));
    }
    size_t size_bytes = w->out.size_bytes - start;
    w->out.size_bytes = start;
    return nnt_network_parse(type, size_bytes ? w->out.data + start : NULL, size_bytes, region,
                             &head->message, w->err);
}

static int write_message(walk *w, const Nnt__Onnx__Tensor *tensor)
{
    uint8_t *added;
    NNT_TRY(nnt_wire_extend(&w->out, nnt__onnx__tensor__get_packed_size(tensor), &added, w->err));
    nnt__onnx__tensor__pack(tensor, added);
    return 0;
}

/* A mask shows within its first rows, so the rest of a large tensor is left unread. */
static int starts_as_mask(walk *w, const nnt_stored_array *array, uint64_t offset_bytes,
                          bool *is_mask)
{
    double raw[BLOCK_ELEMENTS];
    nnt_stored_array start = *array;
    start.shape = NNT_SHAPE(nnt_min(BLOCK_ELEMENTS, nnt_shape_count(&array->shape)));
    start.data = raw;
    if (nnt_pread_all(w->file->fd, raw, nnt_stored_array_bytes(&start), offset_bytes) < 0)
        return nnt_fail_errno(w->err, "cannot read its data");
    *is_mask = nnt_stored_array_is_mask(&start);
    return 0;
}

/* Writes the tensor with a reference to its data if that is large, and otherwise with the data. */
static int write_tensor(walk *w, const Nnt__Onnx__Tensor *from, const nnt_stored_array *array,
                        uint64_t offset_bytes)
{
    Nnt__Onnx__Tensor to = NNT__ONNX__TENSOR__INIT;
    to.name = from->name;
    to.dims = from->dims;
    to.n_dims = from->n_dims;
    to.has_data_type = true;
    to.data_type = from->data_type;
    if (!nnt_stored_array_is_large(array)) {
        NNT_TRY(write_message(w, &to));
        size_t start = w->out.size_bytes;
        nnt_file_range data = {offset_bytes, nnt_stored_array_bytes(array)};
        NNT_TRY(nnt_wire_copy(&w->in, data, &w->out, w->err));
        uint32_t raw_data =
            protobuf_c_message_descriptor_get_field_by_name(to.base.descriptor, "raw_data")->id;
        return nnt_wire_enclose(&w->out, start, raw_data, w->err);
    }

    bool is_mask = false;
    if (revision_of(w) >= 1)
        NNT_TRY(starts_as_mask(w, array, offset_bytes, &is_mask));
    char number[24];
    snprintf(number, sizeof number, "%" PRIu64, offset_bytes);
    Nnt__Onnx__Entry location = {PROTOBUF_C_MESSAGE_INIT(&nnt__onnx__entry__descriptor), "location",
                                 ""};
    Nnt__Onnx__Entry offset = {location.base, "offset", number};
    Nnt__Onnx__Entry mask = {location.base, NNT_MASK_ENTRY, ""};
    to.external_data = (Nnt__Onnx__Entry *[]){&location, &offset, &mask};
    to.n_external_data = is_mask ? 3 : 2;
    to.has_data_location = true;
    to.data_location = NNT_ONNX_EXTERNAL;
    return write_message(w, &to);
}

static int write_external(walk *w, const Nnt__Onnx__Tensor *tensor, nnt_region *region)
{
    nnt_stored_array array;
    NNT_TRY(nnt_stored_array_init(&array, tensor, region, w->err));
    if (!*array.file)
        return nnt_fail(w->err, -EINVAL, "its external data has no location");
    const nnt_file_range *range;
    NNT_TRY(w->file->find(w->file->context, array.file, &range, w->err));
    if (!range) {
        w->lacks_data = true;
        return 0;
    }
    uint64_t size_bytes = nnt_stored_array_bytes(&array);
    if (array.offset_bytes > range->size_bytes ||
        size_bytes > range->size_bytes - array.offset_bytes)
        return nnt_fail(w->err, -EINVAL,
                        "its %" PRIu64 " bytes at offset %" PRIu64 " lie beyond the end of %.200s, "
                        "which has %" PRIu64 "; is that file truncated?",
                        size_bytes, array.offset_bytes, array.file, range->size_bytes);
    return write_tensor(w, tensor, &array, range->offset_bytes + array.offset_bytes);
}

static int write_head(walk *w, const tensor_head *head, nnt_region *region)
{
    if (head->message->data_location == NNT_ONNX_EXTERNAL)
        return write_external(w, head->message, region);
    if (!head->bulk.number)
        return write_message(w, head->message);

    nnt_stored_array array;
    NNT_TRY(nnt_stored_array_describe(&array, head->message, w->err));
    const ProtobufCFieldDescriptor *known =
        nnt_wire_known(head->message->base.descriptor, &head->bulk);
    int listed_type = is_called(known, "float_data") ? NNT_ONNX_FLOAT : NNT_ONNX_DOUBLE;
    if (!is_called(known, "raw_data") && array.stored_type != listed_type)
        return nnt_fail(w->err, -EINVAL, "it has %s, but its data type is %d", known->name,
                        array.stored_type);
    NNT_TRY(nnt_stored_array_check_bytes(&array, head->bulk.content.size_bytes, w->err));
    return write_tensor(w, head->message, &array, head->bulk.content.offset_bytes);
}

static int copy_tensor(walk *w, nnt_file_range content)
{
    NNT_AUTO_REGION region = {0};
    tensor_head head = {0};
    NNT_TRY(read_head(w, content, &region, &head));
    int rc = write_head(w, &head, &region);
    const char *name = head.message->name;
    if (rc < 0 && name && *name)
        return nnt_fail_within(w->err, rc, "tensor \"%.200s\"", name);
    return rc < 0 ? nnt_fail_within(w->err, rc, "a node's tensor") : 0;
}

/* No operator that has a subgraph is supported, and its refusal needs only its name. */
static bool is_dropped(const ProtobufCFieldDescriptor *known)
{
    return !known || is_called(known, "g");
}

/* NOLINTNEXTLINE(misc-no-recursion): the schema bounds the depth. */
static int copy_message(walk *w, const ProtobufCMessageDescriptor *type, nnt_file_range rest)
{
    if (type == &nnt__onnx__tensor__descriptor)
        return copy_tensor(w, rest);
    while (rest.size_bytes) {
        nnt_wire_field field;
        NNT_TRY(nnt_wire_next(&w->in, &rest, &field, w->err));
        const ProtobufCFieldDescriptor *known = nnt_wire_known(type, &field);
        if (is_dropped(known))
            continue;
        if (known->type != PROTOBUF_C_TYPE_MESSAGE || !field.has_length) {
            NNT_TRY(nnt_wire_copy(&w->in, field.whole, &w->out, w->err));
            continue;
        }
        size_t start = w->out.size_bytes;
        NNT_TRY(copy_message(w, known->descriptor, field.content));
        NNT_TRY(nnt_wire_enclose(&w->out, start, field.number, w->err));
    }
    return 0;
}

static int check_start(const nnt_network_file *file, nnt_error *err)
{
    static const char pointer[] = "version https://git-lfs";
    char start[sizeof pointer] = {0};
    if (file->range.size_bytes == 0)
        return nnt_fail(err, -EINVAL, "it is empty");
    if (file->range.size_bytes >= sizeof start &&
        nnt_pread_all(file->fd, start, sizeof start - 1, file->range.offset_bytes) < 0)
        return nnt_fail_errno(err, "cannot read it");
    if (strcmp(start, pointer) == 0)
        return nnt_fail(err, -EINVAL,
                        "it is a Git LFS pointer, not an ONNX file; fetch it with git lfs pull");
    return 0;
}

static int check_network(const nnt_wire_buffer *skeleton, nnt_error *err)
{
    NNT_AUTO(nnt_network) network = NULL;
    NNT_TRY(nnt_network_new(skeleton->data, skeleton->size_bytes, &network, err));
    int oldest = OLDEST_OPSET;
    for (size_t i = 0; i < network->n_nodes; i++) {
        if (strcmp(network->nodes[i].type, "Resize") == 0)
            oldest = RESIZE_OPSET;
    }
    if (network->opset < oldest || network->opset > NEWEST_OPSET)
        return nnt_fail(err, -EINVAL, "found opset %d, expected %d to %d", network->opset, oldest,
                        NEWEST_OPSET);
    return 0;
}

/* It comes last, and so overrides any that the file had. */
static int write_revision(walk *w)
{
    Nnt__Onnx__Model model = NNT__ONNX__MODEL__INIT;
    model.has_revision = true;
    model.revision = revision_of(w);
    uint8_t *added;
    NNT_TRY(nnt_wire_extend(&w->out, nnt__onnx__model__get_packed_size(&model), &added, w->err));
    nnt__onnx__model__pack(&model, added);
    return 0;
}

static int make_skeleton(walk *w, nnt_region *region, nnt_skeleton *out)
{
    NNT_TRY(check_start(w->file, w->err));
    NNT_TRY(copy_message(w, &nnt__onnx__model__descriptor, w->file->range));
    NNT_TRY(write_revision(w));
    if (!w->lacks_data)
        NNT_TRY(check_network(&w->out, w->err));
    const void *data = nnt_region_copy(region, w->out.data, w->out.size_bytes);
    if (!data)
        return nnt_fail_memory(w->err);
    *out = (nnt_skeleton){data, w->out.size_bytes};
    return 0;
}

int nnt_onnx_skeleton(const nnt_network_file *file, nnt_region *region, nnt_skeleton *out,
                      nnt_error *err)
{
    walk w = {.file = file, .in = {.fd = file->fd, .file = file->range}, .err = err};
    int rc = make_skeleton(&w, region, out);
    free(w.out.data);
    return rc;
}

static int load_block(const nnt_stored_array *array, int fd, size_t first, size_t count, float *out,
                      nnt_error *err)
{
    double raw[BLOCK_ELEMENTS];
    nnt_stored_array block = *array;
    if (!array->data) {
        size_t bytes = nnt_stored_type_bytes(array->stored_type);
        if (nnt_pread_all(fd, raw, count * bytes, array->offset_bytes + (uint64_t)first * bytes) <
            0)
            return nnt_fail_errno(err, "cannot read its data");
        block.data = raw;
        first = 0;
    }
    if (array->stored_type == NNT_ONNX_FLOAT) {
        memcpy(out, (const char *)block.data + first * sizeof *out, count * sizeof *out);
        return 0;
    }
    double values[BLOCK_ELEMENTS];
    nnt_stored_array_read(&block, first, count, values);
    for (size_t i = 0; i < count; i++)
        out[i] = (float)values[i];
    return 0;
}

int nnt_stored_array_load(const nnt_stored_array *array, int fd, size_t first, size_t count,
                          float *out, nnt_error *err)
{
    for (size_t done = 0; done < count; done += BLOCK_ELEMENTS)
        NNT_TRY(load_block(array, fd, first + done, nnt_min(BLOCK_ELEMENTS, count - done),
                           out + done, err));
    return 0;
}
