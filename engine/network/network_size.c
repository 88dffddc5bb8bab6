/* Refuses a skeleton that is too large before it is parsed, which takes many times its bytes. */
#include <stdalign.h>
#include <string.h>

#include "base/checked.h"
#include "engine/network/network_parts.h"
#include "engine/network/skeleton_wire.h"

/* protobuf-c lists a message's fields before it parses them, the first few on its stack. */
enum {
    FIELDS_ON_STACK = 16,
    BYTES_PER_LISTED_FIELD = 4 * sizeof(void *),
};

typedef struct {
    nnt_wire_reader in;
    size_t n_nodes;
    size_t n_values;
    size_t n_outputs;
    uint64_t parsed_bytes; /* An estimate that errs low. */
} tally;

static void count_names(tally *t, const ProtobufCMessageDescriptor *type, const char *field)
{
    if (type == &nnt__onnx__graph__descriptor) {
        t->n_nodes += strcmp(field, "node") == 0;
        t->n_values += strcmp(field, "input") == 0 || strcmp(field, "initializer") == 0;
        t->n_outputs += strcmp(field, "output") == 0;
    } else if (type == &nnt__onnx__node__descriptor) {
        t->n_values += strcmp(field, "output") == 0;
    }
}

static uint64_t least_parsed_bytes(const ProtobufCFieldDescriptor *known,
                                   const nnt_wire_field *field)
{
    size_t own_bytes = (size_t)field->content.size_bytes;
    if (known->type == PROTOBUF_C_TYPE_MESSAGE)
        own_bytes = ((const ProtobufCMessageDescriptor *)known->descriptor)->sizeof_message;
    else if (known->type == PROTOBUF_C_TYPE_STRING)
        own_bytes++;
    else if (known->type != PROTOBUF_C_TYPE_BYTES)
        return own_bytes;
    size_t pointer_bytes = known->label == PROTOBUF_C_LABEL_REPEATED ? sizeof(void *) : 0;
    return pointer_bytes + nnt_round_up(own_bytes, alignof(max_align_t));
}

static int check_tally(const tally *t, nnt_error *err)
{
    if (t->n_nodes > NNT_NETWORK_MAX_NODES)
        return nnt_fail(err, -E2BIG, "the graph has more than %d nodes", NNT_NETWORK_MAX_NODES);
    if (t->n_values > NNT_NETWORK_MAX_VALUES || t->n_outputs > NNT_NETWORK_MAX_VALUES)
        return nnt_fail(err, -E2BIG, "the graph has more than %d tensors", NNT_NETWORK_MAX_VALUES);
    return t->parsed_bytes > NNT_ONNX_MAX_PARSED_BYTES ? nnt_onnx_refuse_size(err) : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): the schema bounds the depth. */
static int count_message(tally *t, const ProtobufCMessageDescriptor *type, nnt_file_range rest,
                         nnt_error *err)
{
    for (size_t n_fields = 0; rest.size_bytes; n_fields++) {
        nnt_wire_field field;
        NNT_TRY(nnt_wire_next(&t->in, &rest, &field, err));
        const ProtobufCFieldDescriptor *known = nnt_wire_known(type, &field);
        if (n_fields >= FIELDS_ON_STACK)
            t->parsed_bytes += BYTES_PER_LISTED_FIELD;
        if (known) {
            count_names(t, type, known->name);
            t->parsed_bytes += least_parsed_bytes(known, &field);
        }
        NNT_TRY(check_tally(t, err));
        if (known && known->type == PROTOBUF_C_TYPE_MESSAGE)
            NNT_TRY(count_message(t, known->descriptor, field.content, err));
    }
    return 0;
}

int nnt_network_parse(const ProtobufCMessageDescriptor *type, const void *data, size_t size_bytes,
                      nnt_region *region, void *message, nnt_error *err)
{
    tally t = {.in = {.memory = data, .file = {0, size_bytes}}};
    NNT_TRY(count_message(&t, type, t.in.file, err));
    return nnt_onnx_parse(type, data, size_bytes, region, message, err);
}
