/* A preloaded library that logs what a program, its SQLite and its children do to one folder.
 *
 * A call that is missing here cannot go unnoticed: each replayed log must give the real folder. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/crash/event.h"

/* Defines what programs get when they call `name`, which can call the original as REAL(name). */
#define REPLACE(type, name, ...)                                                                   \
    __attribute__((visibility("default"))) type replaced_##name(__VA_ARGS__) __asm__(#name);       \
    type replaced_##name(__VA_ARGS__)
#define REAL(name) (__extension__(__typeof__(&replaced_##name)) dlsym(RTLD_NEXT, #name))

enum {
    LEAST_LOG_FD = 200 /* Clear of those that a runner is handed. */
};

static int log_fd = -1;
static const char *disk;

static void append(const event *e, const void *data);

/* The path of `name` in the folder `fd`, or of `fd` itself. False unless it is on the disk. */
static bool locate(int fd, const char *name, char *out)
{
    char path[PATH_MAX] = "";
    if (!name || name[0] != '/') {
        char link[32] = "/proc/self/cwd";
        if (fd != AT_FDCWD)
            snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, path, sizeof path - 1) < 0)
            return false;
    }
    size_t length = strlen(path);
    if (name)
        snprintf(path + length, sizeof path - length, "%s%s", length ? "/" : "", name);
    return disk && strncmp(path, disk, strlen(disk)) == 0 &&
           snprintf(out, EVENT_PATH_BYTES, "%s", path + strlen(disk)) < EVENT_PATH_BYTES;
}

static void note_name(event_kind kind, int fd, const char *name)
{
    event e = {.kind = kind};
    if (locate(fd, name, e.path))
        append(&e, NULL);
}

static void note_range(event_kind kind, int fd, off64_t offset, uint64_t size, const void *data)
{
    event e = {.kind = kind, .offset = (uint64_t)offset, .size_bytes = size};
    if (locate(fd, NULL, e.path))
        append(&e, data);
}

/* Of the daemon's sockets, only those of its clients have an address. */
static void note_if_reply(int fd)
{
    struct sockaddr_un address = {0};
    socklen_t length = sizeof address;
    if (getsockname(fd, (struct sockaddr *)&address, &length) == 0 && address.sun_path[0])
        append(&(event){.kind = EVENT_REPLY}, NULL);
}

REPLACE(ssize_t, writev, int fd, const struct iovec *parts, int count)
{
    note_if_reply(fd);
    return REAL(writev)(fd, parts, count);
}

/* In one call, so that the events of threads and processes do not mix. */
static void append(const event *e, const void *data)
{
    struct iovec parts[] = {{(void *)e, sizeof *e}, {(void *)data, data ? e->size_bytes : 0}};
    if (log_fd >= 0 && REAL(writev)(log_fd, parts, 2) < 0)
        abort();
}

REPLACE(ssize_t, sendmsg, int fd, const struct msghdr *message, int flags)
{
    note_if_reply(fd);
    return REAL(sendmsg)(fd, message, flags);
}

REPLACE(ssize_t, write, int fd, const void *data, size_t size)
{
    note_if_reply(fd);
    ssize_t done = REAL(write)(fd, data, size);
    if (done > 0)
        note_range(EVENT_WRITE, fd, lseek64(fd, 0, SEEK_CUR) - done, (uint64_t)done, data);
    return done;
}

REPLACE(ssize_t, pwrite64, int fd, const void *data, size_t size, off64_t offset)
{
    ssize_t done = REAL(pwrite64)(fd, data, size, offset);
    if (done > 0)
        note_range(EVENT_WRITE, fd, offset, (uint64_t)done, data);
    return done;
}

REPLACE(int, openat64, int folder, const char *name, int flags, mode_t mode)
{
    int fd = REAL(openat64)(folder, name, flags, mode);
    if (fd >= 0 && flags & O_CREAT)
        note_name(EVENT_CREATE, fd, NULL);
    if (fd >= 0 && flags & O_TRUNC)
        note_range(EVENT_TRUNCATE, fd, 0, 0, NULL);
    return fd;
}

REPLACE(int, open64, const char *path, int flags, mode_t mode)
{
    /* A background runner would lower its whole session's priority with this. */
    if (strcmp(path, "/proc/self/autogroup") == 0)
        path = "";
    return replaced_openat64(AT_FDCWD, path, flags, mode);
}

REPLACE(int, mkdir, const char *path, mode_t mode)
{
    int rc = REAL(mkdir)(path, mode);
    if (rc == 0)
        note_name(EVENT_MKDIR, AT_FDCWD, path);
    return rc;
}

REPLACE(int, unlinkat, int folder, const char *name, int flags)
{
    int rc = REAL(unlinkat)(folder, name, flags);
    if (rc == 0)
        note_name(EVENT_UNLINK, folder, name);
    return rc;
}

REPLACE(int, unlink, const char *path)
{
    return replaced_unlinkat(AT_FDCWD, path, 0);
}

REPLACE(int, renameat, int folder, const char *name, int new_folder, const char *new_name)
{
    int rc = REAL(renameat)(folder, name, new_folder, new_name);
    event e = {.kind = EVENT_RENAME};
    if (rc == 0 && locate(folder, name, e.path) && locate(new_folder, new_name, e.new_path))
        append(&e, NULL);
    return rc;
}

REPLACE(int, rename, const char *path, const char *new_path)
{
    return replaced_renameat(AT_FDCWD, path, AT_FDCWD, new_path);
}

REPLACE(int, ftruncate64, int fd, off64_t size)
{
    int rc = REAL(ftruncate64)(fd, size);
    if (rc == 0)
        note_range(EVENT_TRUNCATE, fd, size, 0, NULL);
    return rc;
}

REPLACE(int, fallocate64, int fd, int mode, off64_t offset, off64_t size)
{
    int rc = REAL(fallocate64)(fd, mode, offset, size);
    if (rc == 0 && mode & FALLOC_FL_PUNCH_HOLE)
        note_range(EVENT_PUNCH, fd, offset, (uint64_t)size, NULL);
    if (rc == 0 && mode == 0)
        note_range(EVENT_EXTEND, fd, offset + size, 0, NULL);
    return rc;
}

REPLACE(int, posix_fallocate64, int fd, off64_t offset, off64_t size)
{
    int code = REAL(posix_fallocate64)(fd, offset, size);
    if (code == 0)
        note_range(EVENT_EXTEND, fd, offset + size, 0, NULL);
    return code;
}

/* Only the simulated disk loses data, so the real one need not be waited for. */
REPLACE(int, fsync, int fd)
{
    note_name(EVENT_SYNC, fd, NULL);
    return 0;
}

REPLACE(int, fdatasync, int fd)
{
    return replaced_fsync(fd);
}

/* Background runs keep their priority, or a busy machine would starve thousands of them. */
REPLACE(int, sched_setscheduler, pid_t pid, int policy, const struct sched_param *parameters)
{
    return policy == SCHED_IDLE ? 0 : REAL(sched_setscheduler)(pid, policy, parameters);
}

REPLACE(int, setpriority, int which, id_t who, int niceness)
{
    return niceness > 0 ? 0 : REAL(setpriority)(which, who, niceness);
}

REPLACE(long, syscall, long number, long a, long b, long c, long d, long e, long f)
{
    return number == SYS_sched_setattr ? 0 : REAL(syscall)(number, a, b, c, d, e, f);
}

/* Before a runner's sandbox closes. */
__attribute__((constructor)) static void open_log(void)
{
    const char *path = getenv(RECORDER_LOG);
    if (!path)
        return;
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    log_fd = fcntl(fd, F_DUPFD_CLOEXEC, LEAST_LOG_FD);
    if (log_fd < 0)
        abort();
    close(fd);
    disk = getenv(RECORDER_DISK);
}
