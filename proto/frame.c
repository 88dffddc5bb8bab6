/* Packs and unpacks frames. */
#include "proto/frame.h"

#include <endian.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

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

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} descriptor_message;

ssize_t nnt_frame_send_some(int fd, const void *data, size_t size_bytes, int shared_fd)
{
    struct iovec part = {(void *)data, size_bytes};
    struct msghdr packet = {.msg_iov = &part, .msg_iovlen = 1};
    descriptor_message control = {.bytes = {0}};
    if (shared_fd >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof shared_fd);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &shared_fd, sizeof shared_fd);
        packet.msg_control = &control;
        packet.msg_controllen = sizeof control;
    }
    ssize_t count = TEMP_FAILURE_RETRY(sendmsg(fd, &packet, MSG_NOSIGNAL));
    return count < 0 ? -errno : count;
}

ssize_t nnt_frame_receive_some(int fd, void *data, size_t size_bytes, int *shared_fd)
{
    struct iovec part = {data, size_bytes};
    descriptor_message control;
    /* Not the padded size, which has room for two. */
    struct msghdr packet = {.msg_iov = &part,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = CMSG_LEN(sizeof *shared_fd)};
    *shared_fd = -1;
    ssize_t count = TEMP_FAILURE_RETRY(recvmsg(fd, &packet, MSG_CMSG_CLOEXEC));
    if (count < 0)
        return -errno;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&packet);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS &&
        header->cmsg_len == CMSG_LEN(sizeof *shared_fd))
        memcpy(shared_fd, CMSG_DATA(header), sizeof *shared_fd);
    return count;
}

static int socket_failure(int code, nnt_error *err)
{
    if (code == -ENODATA || code == -EPIPE || code == -ECONNRESET)
        return nnt_fail(err, -ECONNRESET, "the connection was closed");
    return nnt_fail_errno(err, "the connection failed");
}

int nnt_frame_send_shared(int fd, const ProtobufCMessage *message, int shared_fd, nnt_error *err)
{
    NNT_AUTO_FREE uint8_t *frame = NULL;
    size_t frame_bytes;
    NNT_TRY(nnt_frame_pack(message, &frame, &frame_bytes, err));
    ssize_t sent = nnt_frame_send_some(fd, frame, frame_bytes, shared_fd);
    int rc = sent < 0 ? (int)sent : nnt_send_all(fd, frame + sent, frame_bytes - (size_t)sent);
    return rc < 0 ? socket_failure(rc, err) : 0;
}

int nnt_frame_send(int fd, const ProtobufCMessage *message, nnt_error *err)
{
    return nnt_frame_send_shared(fd, message, -1, err);
}

static int receive_header(int fd, size_t *body_bytes, int *shared_fd, nnt_error *err)
{
    uint8_t header[NNT_FRAME_HEADER_BYTES];
    ssize_t count = nnt_frame_receive_some(fd, header, sizeof header, shared_fd);
    int rc =
        count < 0 ? (int)count : nnt_read_all(fd, header + count, sizeof header - (size_t)count);
    return rc < 0 ? socket_failure(rc, err) : nnt_frame_length(header, body_bytes, err);
}

int nnt_frame_receive_shared(int fd, const ProtobufCMessageDescriptor *type, void *message,
                             int *shared_fd, nnt_error *err)
{
    NNT_AUTO_CLOSE int received_fd = -1;
    size_t body_bytes;
    NNT_TRY(receive_header(fd, &body_bytes, &received_fd, err));

    NNT_AUTO_FREE uint8_t *body = nnt_malloc(body_bytes);
    if (!body)
        return nnt_fail_memory(err);
    int rc = nnt_read_all(fd, body, body_bytes);
    if (rc < 0)
        return socket_failure(rc, err);
    NNT_TRY(nnt_message_unpack(type, body, body_bytes, message, err));
    *shared_fd = nnt_move_fd(&received_fd);
    return 0;
}

int nnt_frame_receive(int fd, const ProtobufCMessageDescriptor *type, void *message, nnt_error *err)
{
    NNT_AUTO_CLOSE int unwanted_fd = -1;
    return nnt_frame_receive_shared(fd, type, message, &unwanted_fd, err);
}
