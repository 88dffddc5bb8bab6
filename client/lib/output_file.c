/* Writes beside the target, syncs, and renames. */
#include "client/lib/output_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"

struct nnt_output_file {
    const char *path;
    char *target;    /* The path with its links resolved. */
    char *temporary; /* NULL unless such a file exists. */
    int fd;
};

/* Not mkstemp, whose mode ignores the umask. Sets errno. */
static int open_temporary(nnt_output_file *file)
{
    uint32_t unique;
    file->target = realpath(file->path, NULL);
    if (!file->target)
        file->target = nnt_strdup(file->path);
    if (!file->target || getrandom(&unique, sizeof unique, 0) < 0)
        return -1;
    NNT_AUTO_FREE char *name = nnt_format("%s.%08" PRIx32 ".tmp", file->target, unique);
    int fd = name ? open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    if (fd >= 0)
        file->temporary = NNT_MOVE(name);
    return fd;
}

int nnt_output_file_new(const char *path, nnt_output_file **file, nnt_error *err)
{
    NNT_AUTO(nnt_output_file) made = nnt_malloc(sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    *made = (nnt_output_file){.path = path};

    struct stat old;
    bool exists = stat(path, &old) == 0;
    bool is_special = exists && !S_ISREG(old.st_mode);
    made->fd = is_special ? open(path, O_WRONLY | O_CLOEXEC) : open_temporary(made);
    if (made->fd < 0)
        return nnt_fail_errno(err, "cannot write %s", path);
    /* A private file stays private. Some file systems have no modes, and refuse. */
    if (exists && !is_special)
        (void)fchmod(made->fd, old.st_mode & ACCESSPERMS);
    *file = NNT_MOVE(made);
    return 0;
}

int nnt_output_file_write(nnt_output_file *file, const void *data, size_t size_bytes,
                          nnt_error *err)
{
    if (nnt_write_all(file->fd, data, size_bytes) < 0)
        return nnt_fail_errno(err, "cannot write %s", file->path);
    return 0;
}

int nnt_output_file_commit(nnt_output_file *file, nnt_error *err)
{
    if (!file->temporary)
        return 0;
    if (fsync(file->fd) < 0 || rename(file->temporary, file->target) < 0)
        return nnt_fail_errno(err, "cannot write %s", file->path);
    NNT_AUTO_FREE char *old_name = NNT_MOVE(file->temporary);

    /* A folder that we may write but not read cannot be synced. */
    NNT_AUTO_CLOSE int folder = open(dirname(old_name), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 && fsync(folder) < 0 && errno != EINVAL)
        return nnt_fail_errno(err, "cannot sync the folder of %s", file->path);
    return 0;
}

void nnt_output_file_free(nnt_output_file *file)
{
    if (!file)
        return;
    nnt_close(&file->fd);
    if (file->temporary)
        unlink(file->temporary);
    free(file->temporary);
    free(file->target);
    free(file);
}
