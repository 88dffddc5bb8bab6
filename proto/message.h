/* Messages that live in a region. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/region.h"
#include "base/shortage.h"

/* An empty message of that type, or NULL if memory ran out. */
static inline void *nnt_message_new(nnt_region *region, const ProtobufCMessageDescriptor *type)
{
    void *message = nnt_region_alloc(region, 1, type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

static inline void *nnt_message_allocate(void *region, size_t size_bytes)
{
    return nnt_region_alloc(region, 1, size_bytes);
}

static inline void nnt_message_leave(void *region, void *memory)
{
    (void)region;
    (void)memory;
}

/* Unpacks one, or gives NULL if the bytes are damaged or memory ran out, which
 * nnt_fail_unless_short() tells apart. */
static inline void *nnt_message_read(nnt_region *region, const ProtobufCMessageDescriptor *type,
                                     const void *data, size_t size_bytes)
{
    ProtobufCAllocator allocator = {nnt_message_allocate, nnt_message_leave, region};
    errno = 0;
    return protobuf_c_message_unpack(type, &allocator, size_bytes, data);
}

enum {
    /* The most that one variable_read asks for. */
    NNT_VARIABLE_PIECE_BYTES = 4 << 20
};
