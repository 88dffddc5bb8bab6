/* Reads and writes frames on a libuv stream. It never reads past the frame at hand, so a pause
 * takes effect at once and an idle channel holds no buffer. It delivers one frame for each turn of
 * the loop, so that no peer can keep the others waiting. */
#include "daemon/channel.h"

#include <unistd.h>

#include "base/io.h"
#include "daemon/runner/shared_memory.h"

enum {
    CONGESTED_BYTES = 256 << 10
};

struct nnt_channel {
    uv_pipe_t pipe;
    int fd; /* The pipe's. */
    const ProtobufCMessageDescriptor *type;
    const nnt_channel_events *events;
    void *owner;

    uint8_t header[NNT_FRAME_HEADER_BYTES];
    uint8_t *body; /* NULL while the header is being read. */
    size_t body_bytes;
    size_t filled_bytes; /* Of the header or the body. */
    int shared_fd;       /* That came with this frame, or -1. */
    bool paused;

    size_t queued_bytes; /* With their bookkeeping, which outweighs a small frame. */
    bool congested;
};

typedef struct {
    uv_write_t request;
    uint8_t *frame;
    size_t cost_bytes;
} queued_write;

static uv_stream_t *stream_of(nnt_channel *channel)
{
    return (uv_stream_t *)&channel->pipe;
}

static bool is_closing(const nnt_channel *channel)
{
    return uv_is_closing((const uv_handle_t *)&channel->pipe);
}

static void on_closed(uv_handle_t *handle)
{
    nnt_channel *channel = handle->data;
    if (channel->events)
        channel->events->closed(channel->owner);
    nnt_close(&channel->shared_fd);
    free(channel->body);
    free(channel);
}

void nnt_channel_close(nnt_channel *channel)
{
    if (!is_closing(channel))
        uv_close((uv_handle_t *)&channel->pipe, on_closed);
}

/* libuv would queue any number of descriptors of any kind, so it is given no buffer. It then only
 * reports that the socket is readable, as UV_ENOBUFS, and we do the reading. */
static void offer_no_buffer(uv_handle_t *handle, size_t suggested_bytes, uv_buf_t *buffer)
{
    (void)handle;
    (void)suggested_bytes;
    *buffer = uv_buf_init(NULL, 0);
}

static int deliver(nnt_channel *channel, nnt_error *err)
{
    void *message;
    int rc = nnt_message_unpack(channel->type, channel->body, channel->body_bytes, &message, err);
    free(NNT_MOVE(channel->body));
    channel->filled_bytes = 0;
    if (rc < 0)
        return rc;
    channel->events->received(channel->owner, message, channel->body_bytes);
    nnt_close(&channel->shared_fd);
    return 0;
}

int nnt_channel_take_shared(nnt_channel *channel)
{
    return nnt_move_fd(&channel->shared_fd);
}

static void on_discarded(uv_fs_t *request)
{
    uv_fs_req_cleanup(request);
    free(request);
}

/* Closing a stranger's socket or network file can block for as long as the stranger likes. */
static void discard(uv_loop_t *loop, int fd)
{
    uv_fs_t *request = nnt_malloc(sizeof *request);
    if (request && uv_fs_close(loop, request, fd, on_discarded) == 0)
        return;
    free(request);
    close(fd);
}

static int keep_shared(nnt_channel *channel, int fd, nnt_error *err)
{
    if (!nnt_shared_memory_is_safe(fd)) {
        discard(channel->pipe.loop, fd);
        return nnt_fail(err, -EBADF, "shared memory must be a memfd with the seal F_SEAL_SHRINK");
    }
    if (channel->shared_fd >= 0) {
        close(fd);
        return nnt_fail(err, -EPROTO, "a frame came with more than one descriptor");
    }
    channel->shared_fd = fd;
    return 0;
}

static int take_bytes(nnt_channel *channel, size_t count, nnt_error *err)
{
    channel->filled_bytes += count;
    if (!channel->body) {
        if (channel->filled_bytes < sizeof channel->header)
            return 0;
        NNT_TRY(nnt_frame_length(channel->header, &channel->body_bytes, err));
        channel->filled_bytes = 0;
        channel->body = nnt_malloc(channel->body_bytes);
        if (!channel->body)
            return nnt_fail_memory(err);
    }
    return channel->filled_bytes == channel->body_bytes ? deliver(channel, err) : 0;
}

static int check_ending(const nnt_channel *channel, nnt_error *err)
{
    if (channel->body || channel->filled_bytes)
        return nnt_fail(err, -ECONNRESET, "the connection ended in the middle of a frame");
    return 0;
}

/* Reads some of the header, or of the body, and closes the channel at its end. */
static int read_part(nnt_channel *channel, nnt_error *err)
{
    uint8_t *part = channel->body ? channel->body : channel->header;
    size_t part_bytes = channel->body ? channel->body_bytes : sizeof channel->header;
    int shared_fd;
    ssize_t count = nnt_frame_receive_some(channel->fd, part + channel->filled_bytes,
                                           part_bytes - channel->filled_bytes, &shared_fd);
    if (shared_fd >= 0)
        NNT_TRY(keep_shared(channel, shared_fd, err));
    if (count == -EAGAIN)
        return 0;
    if (count > 0)
        return take_bytes(channel, (size_t)count, err);
    NNT_TRY(check_ending(channel, err));
    nnt_channel_close(channel);
    return 0;
}

static void on_readable(uv_stream_t *stream, ssize_t status, const uv_buf_t *buffer)
{
    (void)status;
    (void)buffer;
    nnt_channel *channel = stream->data;
    nnt_error err;
    int rc = channel->body ? 0 : read_part(channel, &err);
    if (rc == 0 && channel->body)
        rc = read_part(channel, &err);
    if (rc < 0) {
        channel->events->garbled(channel->owner, &err);
        nnt_channel_close(channel);
    }
}

int nnt_channel_open(uv_loop_t *loop, int fd, const ProtobufCMessageDescriptor *type,
                     const nnt_channel_events *events, void *owner, nnt_channel **out,
                     nnt_error *err)
{
    nnt_channel *channel = nnt_calloc(1, sizeof *channel);
    if (!channel) {
        close(fd);
        return nnt_fail_memory(err);
    }
    channel->fd = fd;
    channel->shared_fd = -1;
    uv_pipe_init(loop, &channel->pipe, 0);
    channel->pipe.data = channel;
    int rc = uv_pipe_open(&channel->pipe, fd);
    if (rc < 0)
        close(fd);
    else
        rc = uv_read_start(stream_of(channel), offer_no_buffer, on_readable);
    if (rc < 0) {
        nnt_channel_close(channel);
        return nnt_fail(err, rc, "cannot use a socket: %s", uv_strerror(rc));
    }
    channel->type = type;
    channel->events = events;
    channel->owner = owner;
    *out = channel;
    return 0;
}

void nnt_channel_set_paused(nnt_channel *channel, bool paused)
{
    if (paused == channel->paused || is_closing(channel))
        return;
    channel->paused = paused;
    if (paused)
        uv_read_stop(stream_of(channel));
    else if (uv_read_start(stream_of(channel), offer_no_buffer, on_readable) < 0)
        nnt_channel_close(channel);
}

bool nnt_channel_is_congested(const nnt_channel *channel)
{
    return channel->congested;
}

static void on_written(uv_write_t *request, int status)
{
    (void)status;
    nnt_channel *channel = request->handle->data;
    queued_write *queued = request->data;
    channel->queued_bytes -= queued->cost_bytes;
    free(queued->frame);
    free(queued);

    if (!channel->congested || channel->queued_bytes || is_closing(channel))
        return;
    channel->congested = false;
    if (channel->events->drained)
        channel->events->drained(channel->owner);
}

/* Returns how much of a frame could go at once, or a negative errno. */
static ssize_t write_now(nnt_channel *channel, const uv_buf_t *frame, int shared_fd)
{
    if (uv_stream_get_write_queue_size(stream_of(channel)) > 0)
        return -EAGAIN;
    return nnt_frame_send_some(channel->fd, frame->base, frame->len, shared_fd);
}

int nnt_channel_send(nnt_channel *channel, const ProtobufCMessage *message, nnt_error *err)
{
    return nnt_channel_send_shared(channel, message, -1, err);
}

int nnt_channel_send_shared(nnt_channel *channel, const ProtobufCMessage *message, int shared_fd,
                            nnt_error *err)
{
    if (is_closing(channel))
        return 0;
    NNT_AUTO_FREE queued_write *queued = nnt_malloc(sizeof *queued);
    if (!queued)
        return nnt_fail_memory(err);
    NNT_AUTO_FREE uint8_t *frame = NULL;
    size_t frame_bytes;
    NNT_TRY(nnt_frame_pack(message, &frame, &frame_bytes, err));

    uv_buf_t rest = {.base = (char *)frame, .len = frame_bytes};
    ssize_t written = write_now(channel, &rest, shared_fd);
    if (written > 0) {
        rest.base += written;
        rest.len -= (size_t)written;
    }
    if (!rest.len || written == -EPIPE || written == -ECONNRESET)
        return 0;
    if (written < 0 && shared_fd >= 0)
        return nnt_fail(err, (int)written, "cannot pass on shared memory: %s",
                        uv_strerror((int)written));
    if (uv_write(&queued->request, stream_of(channel), &rest, 1, on_written) < 0) {
        /* Part of a frame may have gone, so nothing can follow it. */
        nnt_channel_close(channel);
        return 0;
    }
    queued->frame = NNT_MOVE(frame);
    queued->cost_bytes = sizeof *queued + frame_bytes;
    channel->queued_bytes += queued->cost_bytes;
    channel->congested |= channel->queued_bytes > CONGESTED_BYTES;
    uv_write_t *request = &queued->request;
    request->data = NNT_MOVE(queued);
    return 0;
}
