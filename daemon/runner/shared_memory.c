/* Checks and copies ranges of a memfd. */
#include "daemon/runner/shared_memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/io.h"

bool nnt_shared_memory_is_safe(int fd)
{
    /* Seals come first: no file system is asked for them, so a slow one cannot delay us. */
    int seals = fcntl(fd, F_GET_SEALS);
    struct statfs system;
    return seals >= 0 && (seals & F_SEAL_SHRINK) && fstatfs(fd, &system) == 0 &&
           system.f_type == TMPFS_MAGIC;
}

static uint64_t size_of(int fd)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

int nnt_shared_memory_check(int fd, uint64_t offset, uint64_t size_bytes, nnt_error *err)
{
    if (fd < 0)
        return nnt_fail(err, -EINVAL, "the request refers to shared memory, but came with none");
    uint64_t total_bytes = size_of(fd);
    if (offset > total_bytes || size_bytes > total_bytes - offset)
        return nnt_fail(err, -EINVAL,
                        "%" PRIu64 " bytes at offset %" PRIu64 " are outside the %" PRIu64
                        " of the shared memory",
                        size_bytes, offset, total_bytes);
    return 0;
}

int nnt_shared_memory_read(int fd, uint64_t offset, void *data, size_t size_bytes, nnt_error *err)
{
    if (nnt_pread_all(fd, data, size_bytes, offset) == 0)
        return 0;
    int rc = nnt_fail_errno(err, "cannot read the shared memory");
    NNT_TRY(nnt_shared_memory_check(fd, offset, size_bytes, err));
    return rc;
}

static bool has_holes(int fd)
{
    struct stat status;
    return fstat(fd, &status) < 0 || status.st_blocks * S_BLKSIZE < status.st_size;
}

int nnt_shared_memory_write(int fd, uint64_t offset, const void *data, size_t size_bytes,
                            nnt_error *err)
{
    NNT_TRY(nnt_shared_memory_check(fd, offset, size_bytes, err));
    if (has_holes(fd))
        return nnt_fail(err, -EINVAL, "the shared memory has pages that are not allocated");
    /* The client shares the descriptor's flags, and with this one a write would grow the file. */
    if (fcntl(fd, F_GETFL) & O_APPEND)
        return nnt_fail(err, -EINVAL, "the shared memory is open for appending");
    if (nnt_pwrite_all(fd, data, size_bytes, offset) < 0)
        return nnt_fail_errno(err, "cannot write to the shared memory");
    return 0;
}
