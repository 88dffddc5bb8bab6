/* A ring of transfers that one thread works through in order. */
#include "engine/runtime/swap.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/clock.h"
#include "base/io.h"

enum {
    QUEUE_LENGTH = 256,
    /* Where the file system has no direct I/O, no more than this is in the page cache at once. */
    CACHED_BYTES = 256 << 10,
};

typedef struct {
    bool write;
    char *memory;
    size_t size_bytes;
    uint64_t file_offset;
} transfer;

typedef struct {
    int fd;
    bool direct;
} uncached_file;

struct nnt_swap {
    uncached_file file;
    uncached_file cache;
    char *folder;
    uint64_t reserved_bytes;
    nnt_swap_traffic traffic;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t changed;
    transfer queue[QUEUE_LENGTH];
    uint64_t started;
    uint64_t ended;
    bool closing;
    nnt_error failure;
};

bool nnt_folder_is_in_memory(const char *folder)
{
    struct statfs system;
    return statfs(folder, &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

static int move(const nnt_swap *swap, const transfer *t)
{
    const uncached_file *file = t->file_offset & NNT_IN_CACHE ? &swap->cache : &swap->file;
    size_t piece_bytes = file->direct ? t->size_bytes : CACHED_BYTES;
    for (size_t done = 0; done < t->size_bytes; done += piece_bytes) {
        size_t size_bytes = nnt_min(piece_bytes, t->size_bytes - done);
        uint64_t offset = (t->file_offset & ~NNT_IN_CACHE) + done;
        NNT_TRY(t->write ? nnt_pwrite_all(file->fd, t->memory + done, size_bytes, offset)
                         : nnt_pread_all(file->fd, t->memory + done, size_bytes, offset));
        if (!file->direct && t->write && fdatasync(file->fd) < 0)
            return -errno;
        if (!file->direct)
            posix_fadvise(file->fd, (off_t)offset, (off_t)size_bytes, POSIX_FADV_DONTNEED);
    }
    return 0;
}

static void describe_failure(const nnt_swap *swap, const transfer *t, nnt_error *failure)
{
    const char *verb = t->write ? "write" : "read";
    if (t->file_offset & NNT_IN_CACHE)
        nnt_error_set_errno(failure, "cannot %s the file of frozen weights", verb);
    else
        nnt_error_set_errno(failure, "cannot %s the swap file in %s", verb, swap->folder);
}

static void *serve(void *context)
{
    nnt_swap *swap = context;
    pthread_mutex_lock(&swap->lock);
    while (!swap->closing) {
        if (swap->ended == swap->started) {
            pthread_cond_wait(&swap->changed, &swap->lock);
            continue;
        }
        transfer t = swap->queue[swap->ended % QUEUE_LENGTH];
        nnt_error failure = {swap->failure.code, ""};
        pthread_mutex_unlock(&swap->lock);
        if (!failure.code && move(swap, &t) < 0)
            describe_failure(swap, &t, &failure);
        pthread_mutex_lock(&swap->lock);
        if (!swap->failure.code)
            swap->failure = failure;
        swap->ended++;
        pthread_cond_broadcast(&swap->changed);
    }
    pthread_mutex_unlock(&swap->lock);
    return NULL;
}

/* Not every file system has O_DIRECT. */
static void bypass_page_cache(uncached_file *file)
{
    file->direct = fcntl(file->fd, F_SETFL, O_DIRECT) == 0;
    if (!file->direct)
        posix_fadvise(file->fd, 0, 0, POSIX_FADV_RANDOM);
}

/* Nor has every one O_TMPFILE. */
static int open_file(nnt_swap *swap, nnt_error *err)
{
    swap->file.fd = open(swap->folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (swap->file.fd < 0 && errno == EOPNOTSUPP) {
        NNT_AUTO_FREE char *path = nnt_format("%s/swap-XXXXXX", swap->folder);
        swap->file.fd = path ? mkostemp(path, O_CLOEXEC) : -1;
        if (swap->file.fd >= 0)
            unlink(path);
    }
    if (swap->file.fd < 0)
        return nnt_fail_errno(err, "cannot make a swap file in %s", swap->folder);
    bypass_page_cache(&swap->file);
    return 0;
}

static int start(nnt_swap *swap, const char *folder, nnt_error *err)
{
    if (!folder)
        return nnt_fail(err, -EINVAL, "the job must swap, and has no folder for it");
    swap->folder = nnt_strdup(folder);
    if (!swap->folder)
        return nnt_fail_memory(err);
    NNT_TRY(open_file(swap, err));
    errno = pthread_create(&swap->thread, NULL, serve, swap);
    swap->has_thread = errno == 0;
    if (errno == EAGAIN)
        return nnt_fail(err, -ENOMEM,
                        "cannot start the swap thread: out of memory, or too many threads");
    return swap->has_thread ? 0 : nnt_fail_errno(err, "cannot start the swap thread");
}

int nnt_swap_new(const char *folder, nnt_swap **out, nnt_error *err)
{
    nnt_swap *swap = nnt_calloc(1, sizeof *swap);
    if (!swap)
        return nnt_fail_memory(err);
    swap->file.fd = -1;
    swap->cache.fd = -1;
    pthread_mutex_init(&swap->lock, NULL);
    pthread_cond_init(&swap->changed, NULL);
    int rc = start(swap, folder, err);
    if (rc < 0)
        nnt_swap_free(swap);
    else
        *out = swap;
    return rc;
}

void nnt_swap_free(nnt_swap *swap)
{
    if (!swap)
        return;
    pthread_mutex_lock(&swap->lock);
    swap->closing = true;
    pthread_cond_broadcast(&swap->changed);
    pthread_mutex_unlock(&swap->lock);
    if (swap->has_thread)
        pthread_join(swap->thread, NULL);
    pthread_cond_destroy(&swap->changed);
    pthread_mutex_destroy(&swap->lock);
    nnt_close(&swap->file.fd);
    nnt_close(&swap->cache.fd);
    free(swap->folder);
    free(swap);
}

int nnt_swap_reserve(nnt_swap *swap, uint64_t size_bytes, nnt_error *err)
{
    if (size_bytes <= swap->reserved_bytes)
        return 0;
    off_t end = (off_t)swap->reserved_bytes;
    if (fallocate(swap->file.fd, 0, end, (off_t)size_bytes - end) < 0 &&
        (errno != EOPNOTSUPP || ftruncate(swap->file.fd, (off_t)size_bytes) < 0))
        return nnt_fail_errno(err, "cannot reserve %.1f MiB for swap in %s",
                              (double)size_bytes / (1 << 20), swap->folder);
    swap->reserved_bytes = size_bytes;
    return 0;
}

void nnt_swap_release(nnt_swap *swap, uint64_t file_offset, uint64_t size_bytes)
{
    fallocate(swap->file.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)file_offset,
              (off_t)size_bytes);
}

void nnt_swap_take_cache(nnt_swap *swap, int fd)
{
    nnt_close(&swap->cache.fd);
    swap->cache.fd = fd;
    bypass_page_cache(&swap->cache);
}

static void wait_locked(nnt_swap *swap, uint64_t ended)
{
    if (swap->ended >= ended)
        return;
    double since = nnt_clock_seconds();
    while (swap->ended < ended)
        pthread_cond_wait(&swap->changed, &swap->lock);
    swap->traffic.stalled_seconds += nnt_clock_seconds() - since;
}

uint64_t nnt_swap_start(nnt_swap *swap, bool write, void *memory, size_t size_bytes,
                        uint64_t file_offset)
{
    *(write ? &swap->traffic.written_bytes : &swap->traffic.read_bytes) += size_bytes;
    pthread_mutex_lock(&swap->lock);
    if (swap->started >= QUEUE_LENGTH)
        wait_locked(swap, swap->started - QUEUE_LENGTH + 1);
    swap->queue[swap->started % QUEUE_LENGTH] = (transfer){write, memory, size_bytes, file_offset};
    uint64_t ticket = ++swap->started;
    pthread_cond_broadcast(&swap->changed);
    pthread_mutex_unlock(&swap->lock);
    return ticket;
}

int nnt_swap_wait(nnt_swap *swap, uint64_t ticket, nnt_error *err)
{
    pthread_mutex_lock(&swap->lock);
    wait_locked(swap, ticket < swap->started ? ticket : swap->started);
    int rc = swap->failure.code;
    if (rc < 0 && err)
        *err = swap->failure;
    pthread_mutex_unlock(&swap->lock);
    return rc;
}

nnt_swap_traffic nnt_swap_totals(const nnt_swap *swap)
{
    return swap ? swap->traffic : (nnt_swap_traffic){0};
}
