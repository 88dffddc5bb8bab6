/* Reads and writes frames on a libuv stream. It never reads past the frame at hand, so a pause
 * takes effect at once and an idle channel holds no buffer. */
#include "daemon/channel.h"

#include <unistd.h>

enum {
    CONGESTED_BYTES = 256 << 10
};

struct nnt_channel {
    uv_pipe_t pipe;
    const ProtobufCMessageDescriptor *type;
    const nnt_channel_events *events;
    void *owner;

    uint8_t header[NNT_FRAME_HEADER_BYTES];
    uint8_t *body; /* NULL while the header is being read. */
    size_t body_bytes;
    size_t filled_bytes; /* Of the header or the body. */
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
    free(channel->body);
    free(channel);
}

void nnt_channel_close(nnt_channel *channel)
{
    if (!is_closing(channel))
        uv_close((uv_handle_t *)&channel->pipe, on_closed);
}

static void offer_buffer(uv_handle_t *handle, size_t suggested_bytes, uv_buf_t *buffer)
{
    (void)suggested_bytes;
    nnt_channel *channel = handle->data;
    uint8_t *part = channel->body ? channel->body : channel->header;
    size_t part_bytes = channel->body ? channel->body_bytes : sizeof channel->header;
    buffer->base = (char *)part + channel->filled_bytes;
    buffer->len = part_bytes - channel->filled_bytes;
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

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
    (void)buffer;
    nnt_channel *channel = stream->data;
    nnt_error err;
    int rc = count < 0 ? check_ending(channel, &err) : take_bytes(channel, (size_t)count, &err);
    if (rc < 0)
        channel->events->garbled(channel->owner, &err);
    if (rc < 0 || count < 0)
        nnt_channel_close(channel);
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
    uv_pipe_init(loop, &channel->pipe, 0);
    channel->pipe.data = channel;
    int rc = uv_pipe_open(&channel->pipe, fd);
    if (rc < 0)
        close(fd);
    else
        rc = uv_read_start(stream_of(channel), offer_buffer, on_read);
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
    else if (uv_read_start(stream_of(channel), offer_buffer, on_read) < 0)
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

int nnt_channel_send(nnt_channel *channel, const ProtobufCMessage *message, nnt_error *err)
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
    int written = uv_try_write(stream_of(channel), &rest, 1);
    if (written > 0) {
        rest.base += written;
        rest.len -= (size_t)written;
    }
    if (!rest.len || written == UV_EPIPE || written == UV_ECONNRESET)
        return 0;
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
