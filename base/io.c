/* Loops over short reads and writes. */
#include "base/io.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

typedef enum {
    READ,
    PREAD,
    WRITE,
    PWRITE,
    SEND,
} transfer_kind;

static ssize_t transfer_some(transfer_kind kind, int fd, char *data, size_t size, off_t offset)
{
    switch (kind) {
    case READ:
        return read(fd, data, size);
    case PREAD:
        return pread(fd, data, size, offset);
    case WRITE:
        return write(fd, data, size);
    case PWRITE:
        return pwrite(fd, data, size, offset);
    default:
        return send(fd, data, size, MSG_NOSIGNAL);
    }
}

static int transfer_all(transfer_kind kind, int fd, char *data, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t moved = transfer_some(kind, fd, data + done, size - done, (off_t)(offset + done));
        if (moved < 0 && errno == EINTR)
            continue;
        if (moved == 0)
            errno = ENODATA;
        if (moved <= 0)
            return -errno;
        done += (size_t)moved;
    }
    return 0;
}

int nnt_read_all(int fd, void *data, size_t size_bytes)
{
    return transfer_all(READ, fd, data, size_bytes, 0);
}

int nnt_pread_all(int fd, void *data, size_t size_bytes, uint64_t offset)
{
    return transfer_all(PREAD, fd, data, size_bytes, offset);
}

int nnt_write_all(int fd, const void *data, size_t size_bytes)
{
    return transfer_all(WRITE, fd, (char *)data, size_bytes, 0);
}

int nnt_pwrite_all(int fd, const void *data, size_t size_bytes, uint64_t offset)
{
    return transfer_all(PWRITE, fd, (char *)data, size_bytes, offset);
}

int nnt_send_all(int fd, const void *data, size_t size_bytes)
{
    return transfer_all(SEND, fd, (char *)data, size_bytes, 0);
}

void nnt_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}
