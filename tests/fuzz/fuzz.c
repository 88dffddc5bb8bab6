/* Turns an input into the files that parsers read, and judges their refusals. */
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/io.h"

/* In memory, since a campaign would otherwise spend its time waiting for the disk. */
static char scratch[] = "/dev/shm/nnt-fuzz-XXXXXX";
static size_t n_accepted;

void fuzz_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    abort();
}

int fuzz_try(fuzz_work *work, const uint8_t *data, size_t size_bytes)
{
    nnt_error err = {0};
    int rc = work(data, size_bytes, &err);
    if (rc >= 0)
        n_accepted++;
    else if (!*err.message)
        fuzz_fail("the input was refused with code %d and no message", rc);
    return 0;
}

size_t fuzz_accepted_count(void)
{
    return n_accepted;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

void fuzz_remove(const char *path)
{
    if (nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0)
        fuzz_fail("cannot remove %s", path);
}

static void remove_scratch(void)
{
    fuzz_remove(scratch);
}

char *fuzz_path(const char *name)
{
    static const char *folder;
    if (!folder) {
        folder = mkdtemp(scratch);
        if (!folder || atexit(remove_scratch) != 0)
            fuzz_fail("cannot make %s", scratch);
    }
    char *path = nnt_format("%s/%s", folder, name);
    if (!path)
        fuzz_fail("out of memory");
    return path;
}

static void fill(int fd, const uint8_t *data, size_t size_bytes)
{
    if (fd < 0 || nnt_pwrite_all(fd, data, size_bytes, 0) < 0)
        fuzz_fail("cannot write the input to a file");
}

char *fuzz_write(const char *name, const uint8_t *data, size_t size_bytes)
{
    char *path = fuzz_path(name);
    NNT_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    fill(fd, data, size_bytes);
    return path;
}

int fuzz_open(const uint8_t *data, size_t size_bytes)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    fill(fd, data, size_bytes);
    return fd;
}
