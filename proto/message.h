/* Messages that live in a region. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/region.h"

/* An empty message of that type, or NULL if memory ran out. */
static inline void *nnt_message_new(nnt_region *region, const ProtobufCMessageDescriptor *type)
{
    void *message = nnt_region_alloc(region, 1, type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

enum {
    /* The most that one variable_read asks for. */
    NNT_VARIABLE_PIECE_BYTES = 4 << 20
};
