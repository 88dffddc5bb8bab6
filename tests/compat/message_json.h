/* Messages as JSON, so that replies are compared as nntctl's output is. */
#pragma once

#include <jansson.h>
#include <protobuf-c/protobuf-c.h>

/* A new object with the fields that are present. A tensor's data becomes numbers, and other bytes
 * their hexadecimal digits. Fails the test if the schema has lost one of the message's fields. */
json_t *message_json(const ProtobufCMessage *message);
