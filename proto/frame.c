/* Packs and unpacks frames. */
#include "proto/frame.h"

#include <endian.h>
#include <stdbool.h>
#include <string.h>

#include "base/io.h"

/* A two-byte field can decode to a hundred bytes, so a message gets twice its size and this much
 * more, which is ample for the largest model description. */
enum {
    DECODING_ALLOWANCE_BYTES = 32 << 20
};

typedef struct {
    size_t left_bytes;
    bool exceeded;
    bool out_of_memory;
} allowance;

static void *allocate_within(void *context, size_t size_bytes)
{
    enum {
        MALLOC_OVERHEAD_BYTES = 16
    };
    allowance *limit = context;
    if (size_bytes + MALLOC_OVERHEAD_BYTES > limit->left_bytes) {
        limit->exceeded = true;
        return NULL;
    }
    limit->left_bytes -= size_bytes + MALLOC_OVERHEAD_BYTES;
    void *memory = nnt_malloc(size_bytes);
    limit->out_of_memory |= !memory;
    return memory;
}

static void release(void *context, void *memory)
{
    (void)context;
    free(memory);
}

static int check_length(size_t body_bytes, nnt_error *err)
{
    if (body_bytes > NNT_FRAME_MAX_BYTES)
        return nnt_fail(err, -EMSGSIZE, "a frame of %zu bytes is over the limit of %d", body_bytes,
                        NNT_FRAME_MAX_BYTES);
    return 0;
}

int nnt_frame_length(const uint8_t *header, size_t *body_bytes, nnt_error *err)
{
    uint32_t length;
    memcpy(&length, header, sizeof length);
    NNT_TRY(check_length(le32toh(length), err));
    *body_bytes = le32toh(length);
    return 0;
}

int nnt_frame_pack(const ProtobufCMessage *message, uint8_t **frame, size_t *frame_bytes,
                   nnt_error *err)
{
    size_t body_bytes = protobuf_c_message_get_packed_size(message);
    NNT_TRY(check_length(body_bytes, err));
    uint8_t *bytes = nnt_malloc(NNT_FRAME_HEADER_BYTES + body_bytes);
    if (!bytes)
        return nnt_fail_memory(err);

    uint32_t length = htole32((uint32_t)body_bytes);
    memcpy(bytes, &length, sizeof length);
    protobuf_c_message_pack(message, bytes + NNT_FRAME_HEADER_BYTES);
    *frame = bytes;
    *frame_bytes = NNT_FRAME_HEADER_BYTES + body_bytes;
    return 0;
}

int nnt_message_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *body,
                       size_t body_bytes, void *message, nnt_error *err)
{
    allowance limit = {.left_bytes = 2 * body_bytes + DECODING_ALLOWANCE_BYTES};
    ProtobufCAllocator allocator = {allocate_within, release, &limit};
    ProtobufCMessage *unpacked = protobuf_c_message_unpack(type, &allocator, body_bytes, body);
    if (limit.out_of_memory && !unpacked)
        return nnt_fail_memory(err);
    if (limit.exceeded && !unpacked)
        return nnt_fail(err, -EMSGSIZE, "a %s message has too many fields", type->short_name);
    if (!unpacked)
        return nnt_fail(err, -EBADMSG, "malformed frame: its %zu bytes are not a %s message",
                        body_bytes, type->short_name);
    memcpy(message, &unpacked, sizeof unpacked);
    return 0;
}

void nnt_message_free(void *message)
{
    ProtobufCAllocator allocator = {.free = release};
    if (message)
        protobuf_c_message_free_unpacked(message, &allocator);
}

static int socket_failure(int code, nnt_error *err)
{
    if (code == -ENODATA || code == -EPIPE || code == -ECONNRESET)
        return nnt_fail(err, -ECONNRESET, "the connection was closed");
    return nnt_fail_errno(err, "the connection failed");
}

int nnt_frame_send(int fd, const ProtobufCMessage *message, nnt_error *err)
{
    NNT_AUTO_FREE uint8_t *frame = NULL;
    size_t frame_bytes;
    NNT_TRY(nnt_frame_pack(message, &frame, &frame_bytes, err));
    int rc = nnt_send_all(fd, frame, frame_bytes);
    return rc < 0 ? socket_failure(rc, err) : 0;
}

int nnt_frame_receive(int fd, const ProtobufCMessageDescriptor *type, void *message, nnt_error *err)
{
    uint8_t header[NNT_FRAME_HEADER_BYTES];
    int rc = nnt_read_all(fd, header, sizeof header);
    if (rc < 0)
        return socket_failure(rc, err);
    size_t body_bytes;
    NNT_TRY(nnt_frame_length(header, &body_bytes, err));

    NNT_AUTO_FREE uint8_t *body = nnt_malloc(body_bytes);
    if (!body)
        return nnt_fail_memory(err);
    rc = nnt_read_all(fd, body, body_bytes);
    if (rc < 0)
        return socket_failure(rc, err);
    return nnt_message_unpack(type, body, body_bytes, message, err);
}
