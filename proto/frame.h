/* Frames: a little-endian uint32 length, then one protobuf message. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <sys/types.h>

#include "base/alloc.h"
#include "base/error.h"

enum {
    NNT_PROTOCOL_VERSION = 5,
    NNT_PROTOCOL_SHARED = 2,  /* The first in which a request may bring shared memory. */
    NNT_PROTOCOL_PROFILE = 3, /* The first in which a run may be profiled. */
    NNT_PROTOCOL_FILES = 4,   /* The first in which a model may bring files, such as ONNX ones. */
    NNT_PROTOCOL_INSIGHT = 5, /* The first with preprocessing, class reports and traces. */
    NNT_FRAME_HEADER_BYTES = 4,
    NNT_FRAME_MAX_BYTES = 16 << 20,
    /* The unit of bulk data, on the wire and in checkpoints. Stored chunks fix its value. */
    NNT_CHUNK_BYTES = 256 << 10,
};

/* Sets an optional scalar field. */
#define NNT_PB_SET(message, field, value)                                                          \
    ((message)->has_##field = true, (message)->field = (value))

/* Reads a header. Fails with -EMSGSIZE above NNT_FRAME_MAX_BYTES. */
int nnt_frame_length(const uint8_t *header, size_t *body_bytes, nnt_error *err);

/* Makes a whole frame, header included, for the caller to free(). */
int nnt_frame_pack(const ProtobufCMessage *message, uint8_t **frame, size_t *frame_bytes,
                   nnt_error *err);

/* Decodes a frame's body, or a stored message, in memory proportional to its size. `message` is
 * the address of a pointer to the type that `type` describes. Strings may be NULL or hold any
 * bytes, and enums any number. */
int nnt_message_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *body,
                       size_t body_bytes, void *message, nnt_error *err);

/* Frees an unpacked message of any type, or NULL. */
void nnt_message_free(void *message);

/* For an unpacked message that is freed at the end of its scope. */
#define NNT_AUTO_MESSAGE __attribute__((cleanup(nnt_message_auto_free)))

static inline void nnt_message_auto_free(void *address)
{
    nnt_message_free(nnt_take_pointer(address));
}

/* Whole frames on a blocking socket. Both fail with -ECONNRESET once the peer has gone. */
int nnt_frame_send(int fd, const ProtobufCMessage *message, nnt_error *err);
int nnt_frame_receive(int fd, const ProtobufCMessageDescriptor *type, void *message,
                      nnt_error *err);

/* The same with a descriptor, or -1 for none. The receiver closes the one that it is given. */
int nnt_frame_send_shared(int fd, const ProtobufCMessage *message, int shared_fd, nnt_error *err);
int nnt_frame_receive_shared(int fd, const ProtobufCMessageDescriptor *type, void *message,
                             int *shared_fd, nnt_error *err);

/* Part of a frame, on any socket: one send() or recv() that retries after a signal, raises no
 * SIGPIPE, and returns a count or a negative errno. A descriptor goes with the first byte sent; -1
 * is none. If several come together, the kernel closes all but the first. */
ssize_t nnt_frame_send_some(int fd, const void *data, size_t size_bytes, int shared_fd);
ssize_t nnt_frame_receive_some(int fd, void *data, size_t size_bytes, int *shared_fd);

/* Takes a descriptor from its owner, leaving -1 behind. */
static inline int nnt_move_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
