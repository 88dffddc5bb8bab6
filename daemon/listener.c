/* Claims the socket's path and accepts clients. It calls accept() itself because libuv, when
 * descriptors run out, drops the waiting clients without a word. Here they wait their turn. */
#include "daemon/listener.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/io.h"
#include "base/log.h"
#include "base/paths.h"

enum {
    RETRY_MS = 100,
    SOCKET_TYPE = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
};

struct nnt_listener {
    uv_poll_t poll;
    uv_timer_t retry;
    int fd;
    struct sockaddr_un address;
    ino_t inode;  /* Of the file that is ours to remove, or 0. */
    bool failing; /* It has been logged. */
    nnt_accept_fn *accepted;
    void *owner;
};

static int check_unused(const struct sockaddr_un *address, nnt_error *err)
{
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT ? 0 : nnt_fail_errno(err, "cannot use %s", path);
    if (!S_ISSOCK(status.st_mode))
        return nnt_fail(err, -ENOTSOCK, "%s exists and is not a socket", path);

    NNT_AUTO_CLOSE int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (probe < 0)
        return nnt_fail_errno(err, "cannot make a socket");
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 || errno == EAGAIN)
        return nnt_fail(err, -EADDRINUSE, "another daemon is listening on %s", path);
    if (errno != ECONNREFUSED && errno != ENOENT)
        return nnt_fail_errno(err, "cannot use %s", path);
    return 0;
}

static int bind_socket(const char *path, mode_t mode, int fd, ino_t *inode, nnt_error *err)
{
    struct sockaddr_un address;
    NNT_TRY(nnt_socket_address(path, &address, err));
    NNT_TRY(check_unused(&address, err));
    if (unlink(path) < 0 && errno != ENOENT)
        return nnt_fail_errno(err, "cannot replace the stale socket %s", path);

    /* Nobody can connect before listen(), so the mode is set in time. */
    struct stat status;
    if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || chmod(path, mode) < 0 ||
        lstat(path, &status) < 0 || listen(fd, SOMAXCONN) < 0)
        return nnt_fail_errno(err, "cannot listen on %s", path);
    *inode = status.st_ino;
    return 0;
}

static int watch_socket(uv_loop_t *loop, nnt_listener *listener, nnt_error *err)
{
    /* One byte short, so that the path always ends. */
    socklen_t size = sizeof listener->address - 1;
    if (getsockname(listener->fd, (struct sockaddr *)&listener->address, &size) < 0)
        return nnt_fail_errno(err, "cannot listen");
    int rc = uv_poll_init(loop, &listener->poll, listener->fd);
    return rc < 0 ? nnt_fail(err, rc, "cannot listen: %s", uv_strerror(rc)) : 0;
}

static void on_retry(uv_timer_t *timer);

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    nnt_listener *listener = poll->data;
    int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        listener->failing = false;
        listener->accepted(listener->owner, fd);
        return;
    }
    if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED)
        return;
    if (!listener->failing)
        nnt_log(NNT_LOG_WARNING, "new clients must wait: %s", strerror(errno));
    listener->failing = true;
    uv_poll_stop(poll);
    uv_timer_start(&listener->retry, on_retry, RETRY_MS, 0);
}

static void on_retry(uv_timer_t *timer)
{
    nnt_listener *listener = timer->data;
    uv_poll_start(&listener->poll, UV_READABLE, on_readable);
}

int nnt_listener_adopt(uv_loop_t *loop, int fd, nnt_accept_fn *accepted, void *owner,
                       nnt_listener **out, nnt_error *err)
{
    NNT_AUTO_FREE nnt_listener *listener = nnt_calloc(1, sizeof *listener);
    if (!listener) {
        close(fd);
        return nnt_fail_memory(err);
    }
    listener->fd = fd;
    int rc = watch_socket(loop, listener, err);
    if (rc < 0) {
        close(fd);
        return rc;
    }
    uv_timer_init(loop, &listener->retry);
    listener->poll.data = listener;
    listener->retry.data = listener;
    listener->accepted = accepted;
    listener->owner = owner;
    uv_poll_start(&listener->poll, UV_READABLE, on_readable);
    *out = NNT_MOVE(listener);
    return 0;
}

int nnt_listener_open(uv_loop_t *loop, const char *path, mode_t mode, nnt_accept_fn *accepted,
                      void *owner, nnt_listener **out, nnt_error *err)
{
    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (fd < 0)
        return nnt_fail_errno(err, "cannot make a socket");
    ino_t inode = 0;
    int rc = bind_socket(path, mode, fd, &inode, err);
    if (rc < 0) {
        close(fd);
        return rc;
    }
    NNT_TRY(nnt_listener_adopt(loop, fd, accepted, owner, out, err));
    (*out)->inode = inode;
    return 0;
}

const char *nnt_listener_path(const nnt_listener *listener)
{
    return listener->address.sun_path;
}

bool nnt_listener_has_client(const nnt_listener *listener)
{
    return poll(&(struct pollfd){.fd = listener->fd, .events = POLLIN}, 1, 0) > 0;
}

static void on_timer_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void on_poll_closed(uv_handle_t *handle)
{
    nnt_listener *listener = handle->data;
    uv_close((uv_handle_t *)&listener->retry, on_timer_closed);
}

void nnt_listener_close(nnt_listener *listener)
{
    if (!listener)
        return;
    /* The path may have been removed, and taken by another daemon since. */
    struct stat status;
    if (listener->inode && lstat(listener->address.sun_path, &status) == 0 &&
        status.st_ino == listener->inode)
        unlink(listener->address.sun_path);
    uv_timer_stop(&listener->retry);
    uv_close((uv_handle_t *)&listener->poll, on_poll_closed);
    nnt_close(&listener->fd);
}
