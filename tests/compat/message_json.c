/* Messages as JSON. */
#include "tests/compat/message_json.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#include "proto/infer.pb-c.h"
#include "tests/support/test.h"

static json_t *real_json(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *floats_json(const ProtobufCBinaryData *bytes)
{
    json_t *list = json_array();
    for (size_t at = 0; at + sizeof(float) <= bytes->len; at += sizeof(float)) {
        float value;
        memcpy(&value, bytes->data + at, sizeof value);
        json_array_append_new(list, real_json(value));
    }
    return list;
}

static json_t *hex_json(const ProtobufCBinaryData *bytes)
{
    char *digits = calloc(bytes->len + 1, 2);
    assert_non_null(digits);
    for (size_t i = 0; i < bytes->len; i++)
        snprintf(digits + 2 * i, 3, "%02x", bytes->data[i]);
    json_t *text = json_string(digits);
    free(digits);
    return text;
}

static json_t *item_json(const ProtobufCMessage *message, ProtobufCType type, const void *items,
                         size_t i)
{
    switch (type) {
    case PROTOBUF_C_TYPE_BOOL:
        return json_boolean(((const protobuf_c_boolean *)items)[i]);
    case PROTOBUF_C_TYPE_ENUM:
    case PROTOBUF_C_TYPE_INT32:
        return json_integer(((const int32_t *)items)[i]);
    case PROTOBUF_C_TYPE_UINT32:
        return json_integer(((const uint32_t *)items)[i]);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        return json_integer(((const int64_t *)items)[i]);
    case PROTOBUF_C_TYPE_FLOAT:
        return real_json(((const float *)items)[i]);
    case PROTOBUF_C_TYPE_DOUBLE:
        return real_json(((const double *)items)[i]);
    case PROTOBUF_C_TYPE_STRING:
        return json_string(((char *const *)items)[i]);
    case PROTOBUF_C_TYPE_MESSAGE:
        return message_json(((ProtobufCMessage *const *)items)[i]);
    case PROTOBUF_C_TYPE_BYTES:
        if (message->descriptor == &nnt__pb__tensor__descriptor)
            return floats_json((const ProtobufCBinaryData *)items + i);
        return hex_json((const ProtobufCBinaryData *)items + i);
    default:
        fail_msg("%s has a type of field that is new to this test", message->descriptor->name);
        return NULL;
    }
}

static const void *member_at(const ProtobufCMessage *message, unsigned offset)
{
    return (const char *)message + offset;
}

static bool is_present(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    const void *quantifier = member_at(message, field->quantifier_offset);
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return *(const size_t *)quantifier > 0;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return *(const uint32_t *)quantifier == field->id;
    if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE)
        return *(void *const *)member_at(message, field->offset) != NULL;
    return *(const protobuf_c_boolean *)quantifier;
}

static json_t *field_json(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    const void *member = member_at(message, field->offset);
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return item_json(message, field->type, member, 0);

    json_t *list = json_array();
    size_t count = *(const size_t *)member_at(message, field->quantifier_offset);
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, item_json(message, field->type, *(void *const *)member, i));
    return list;
}

json_t *message_json(const ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    if (message->n_unknown_fields > 0)
        fail_msg("%s has lost field %u", type->name, message->unknown_fields[0].tag);

    json_t *object = json_object();
    for (const ProtobufCFieldDescriptor *field = type->fields;
         field < type->fields + type->n_fields; field++) {
        if (is_present(message, field))
            json_object_set_new(object, field->name, field_json(message, field));
    }
    return object;
}
