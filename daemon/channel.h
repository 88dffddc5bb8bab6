/* Frames over a socket on the event loop, with back-pressure in both directions. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "proto/frame.h"

typedef struct nnt_channel nnt_channel;

/* Each is called from the loop, never from within a function below. */
typedef struct {
    /* Takes over the message, which came in a frame of `size_bytes`. */
    void (*received)(void *owner, void *message, size_t size_bytes);
    /* What came was no frame of the expected type. The channel closes after this call. */
    void (*garbled)(void *owner, const nnt_error *why);
    /* The channel is no longer congested. May be NULL. */
    void (*drained)(void *owner);
    /* Either side closed it. The channel is freed after this call. */
    void (*closed)(void *owner);
} nnt_channel_events;

/* Starts reading messages of `type`. It takes over `fd`, even on failure. */
int nnt_channel_open(uv_loop_t *loop, int fd, const ProtobufCMessageDescriptor *type,
                     const nnt_channel_events *events, void *owner, nnt_channel **out,
                     nnt_error *err);

/* Queues a message without limit, so stop producing while the channel is congested. A peer that
 * has gone is no failure: what it sent before is still delivered, and then the channel closes. */
int nnt_channel_send(nnt_channel *channel, const ProtobufCMessage *message, nnt_error *err);

/* The same with a borrowed descriptor, or -1. A descriptor cannot wait in the queue, so this is for
 * a peer that has read what was sent before; otherwise it may fail with -EAGAIN. */
int nnt_channel_send_shared(nnt_channel *channel, const ProtobufCMessage *message, int shared_fd,
                            nnt_error *err);

/* From within `received`: takes over the shared memory that came with the frame, or gives -1. It is
 * safe, as runner/shared_memory.h has it; any other descriptor makes a frame garbled. */
int nnt_channel_take_shared(nnt_channel *channel);

bool nnt_channel_is_congested(const nnt_channel *channel);

/* While paused, nothing is received, not even the peer's closing. */
void nnt_channel_set_paused(nnt_channel *channel, bool paused);

/* Drops what is unsent. It may be called more than once. */
void nnt_channel_close(nnt_channel *channel);
