/* Makes and grows a sealed memfd. */
#include "client/lib/shared.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/io.h"
#include "proto/frame.h"

/* A memfd counts as a file, and passing the limit would kill the app with SIGXFSZ. */
static int check_size(size_t size_bytes, nnt_error *err)
{
    struct rlimit limit;
    if (size_bytes > PTRDIFF_MAX ||
        (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size_bytes > limit.rlim_cur))
        return nnt_fail(err, -EFBIG, "%zu bytes of shared memory are over the limit on file size",
                        size_bytes);
    return 0;
}

/* A page is charged to whoever allocates it, so none is left for the daemon to touch first. */
static int allocate(int fd, size_t size_bytes, nnt_error *err)
{
    if (TEMP_FAILURE_RETRY(fallocate(fd, 0, 0, (off_t)size_bytes)) < 0)
        return nnt_fail_errno(err, "cannot allocate %zu bytes of shared memory", size_bytes);
    return 0;
}

static int create(nnt_shared *shared, size_t size_bytes, nnt_error *err)
{
    NNT_AUTO_CLOSE int fd = memfd_create("nnt", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) < 0)
        return nnt_fail_errno(err, "cannot create shared memory");
    NNT_TRY(allocate(fd, size_bytes, err));
    void *data = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return nnt_fail_errno(err, "cannot map %zu bytes of shared memory", size_bytes);
    *shared = (nnt_shared){data, size_bytes, nnt_move_fd(&fd)};
    return 0;
}

static int grow(nnt_shared *shared, size_t size_bytes, nnt_error *err)
{
    NNT_TRY(allocate(shared->fd, size_bytes, err));
    void *data = mremap(shared->data, shared->size_bytes, size_bytes, MREMAP_MAYMOVE);
    if (data == MAP_FAILED)
        return nnt_fail_errno(err, "cannot map %zu bytes of shared memory", size_bytes);
    shared->data = data;
    shared->size_bytes = size_bytes;
    return 0;
}

int nnt_shared_reserve(nnt_shared *shared, size_t size_bytes, nnt_error *err)
{
    if (size_bytes <= shared->size_bytes)
        return 0;
    NNT_TRY(check_size(size_bytes, err));
    return shared->data ? grow(shared, size_bytes, err) : create(shared, size_bytes, err);
}

void nnt_shared_trim(nnt_shared *shared)
{
    if (shared->size_bytes > NNT_SHARED_KEPT_BYTES)
        nnt_shared_clear(shared);
}

void nnt_shared_clear(nnt_shared *shared)
{
    if (shared->data) {
        munmap(shared->data, shared->size_bytes);
        nnt_close(&shared->fd);
    }
    *shared = (nnt_shared){0};
}
