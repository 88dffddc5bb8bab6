/* Connects, sends and receives without ever blocking in the socket itself. */
#include "client/lib/transport.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/paths.h"
#include "client/lib/fiber.h"

enum {
    BACKLOG_RETRY_MS = 20
};

double nnt_deadline_after(uint64_t timeout_ms)
{
    return timeout_ms ? nnt_clock_seconds() + (double)timeout_ms / 1000 : NNT_NEVER;
}

int nnt_fail_timeout(uint64_t timeout_ms, nnt_error *err)
{
    return nnt_fail(err, -ETIMEDOUT, "timed out after %" PRIu64 " ms of waiting for the daemon",
                    timeout_ms);
}

static int await_socket(int fd, short events, uint64_t timeout_ms, nnt_error *err)
{
    nnt_awaited awaited = {fd, events, nnt_deadline_after(timeout_ms)};
    int rc;
    while ((rc = nnt_wait(awaited, err)) == 0) {
        if (nnt_clock_seconds() >= awaited.until_seconds)
            return nnt_fail_timeout(timeout_ms, err);
    }
    return rc;
}

static int connect_socket(int fd, const char *path, uint64_t timeout_ms, nnt_error *err)
{
    struct sockaddr_un address;
    NNT_TRY(nnt_socket_address(path, &address, err));
    double deadline = nnt_deadline_after(timeout_ms);
    while (connect(fd, (struct sockaddr *)&address, sizeof address) < 0) {
        if (errno == ENOENT || errno == ECONNREFUSED)
            return nnt_fail(err, -ECONNREFUSED, "no daemon is listening at %s", path);
        if (errno != EAGAIN)
            return nnt_fail_errno(err, "cannot connect to %s", path);
        /* The backlog is full, and no event tells when it has room again. */
        if (nnt_clock_seconds() >= deadline)
            return nnt_fail_timeout(timeout_ms, err);
        NNT_TRY(nnt_sleep_ms(BACKLOG_RETRY_MS, err));
    }
    return 0;
}

int nnt_transport_connect(const char *path, uint64_t timeout_ms, int *fd, nnt_error *err)
{
    int made = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (made < 0)
        return nnt_fail_errno(err, "cannot create a socket");
    int rc = connect_socket(made, path, timeout_ms, err);
    if (rc < 0)
        nnt_close(&made);
    else
        *fd = made;
    return rc;
}

/* After a transfer that moved nothing: waits if that is all it takes. */
static int recover(int fd, ssize_t moved, short events, uint64_t timeout_ms, nnt_error *err)
{
    if (moved == 0 || errno == EPIPE || errno == ECONNRESET)
        return nnt_fail(err, -ECONNRESET, "the daemon closed the connection");
    if (errno != EAGAIN)
        return nnt_fail_errno(err, "the connection failed");
    return await_socket(fd, events, timeout_ms, err);
}

int nnt_transport_send(int fd, const Nnt__Pb__Request *request, int shared_fd, uint64_t timeout_ms,
                       nnt_error *err)
{
    NNT_TRY(nnt_check_interruption(err));
    NNT_AUTO_FREE uint8_t *frame = NULL;
    size_t frame_bytes;
    NNT_TRY(nnt_frame_pack(&request->base, &frame, &frame_bytes, err));
    for (size_t done = 0; done < frame_bytes;) {
        ssize_t moved =
            nnt_frame_send_some(fd, frame + done, frame_bytes - done, done == 0 ? shared_fd : -1);
        if (moved > 0)
            done += (size_t)moved;
        else
            NNT_TRY(recover(fd, moved, POLLOUT, timeout_ms, err));
    }
    return 0;
}

static int receive_all(int fd, uint8_t *data, size_t size_bytes, uint64_t timeout_ms,
                       nnt_error *err)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t moved = recv(fd, data + done, size_bytes - done, 0);
        if (moved > 0)
            done += (size_t)moved;
        else
            NNT_TRY(recover(fd, moved, POLLIN, timeout_ms, err));
    }
    return 0;
}

int nnt_transport_receive(int fd, uint64_t timeout_ms, Nnt__Pb__Reply **reply, nnt_error *err)
{
    /* Waiting first also makes a fiber give way at each frame, however fast they come. */
    NNT_TRY(await_socket(fd, POLLIN, timeout_ms, err));
    uint8_t header[NNT_FRAME_HEADER_BYTES];
    NNT_TRY(receive_all(fd, header, sizeof header, timeout_ms, err));
    size_t body_bytes;
    NNT_TRY(nnt_frame_length(header, &body_bytes, err));

    NNT_AUTO_FREE uint8_t *body = nnt_malloc(body_bytes);
    if (!body)
        return nnt_fail_memory(err);
    NNT_TRY(receive_all(fd, body, body_bytes, timeout_ms, err));
    return nnt_message_unpack(&nnt__pb__reply__descriptor, body, body_bytes, reply, err);
}
