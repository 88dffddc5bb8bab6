/* Writes the files that the daemon sends into a folder beside the target, syncs, and renames. */
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/io.h"
#include "client/lib/client.h"

enum {
    BLOCK_BYTES = 4096
};

typedef struct {
    const char *path;
    char *draft; /* NULL unless such a folder exists. */
    int folder_fd;
    int file_fd;
    uint64_t dataset; /* Of that file. */
    uint64_t offset;
    nnt_backup_info totals;
} copy;

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *place)
{
    (void)about;
    (void)type;
    (void)place;
    remove(path);
    return 0;
}

static void copy_clear(copy *self)
{
    nnt_close(&self->file_fd);
    nnt_close(&self->folder_fd);
    if (self->draft)
        nftw(self->draft, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    free(self->draft);
}

static int fail_to_write(const copy *self, nnt_error *err)
{
    return nnt_fail_errno(err, "cannot write the backup %s", self->path);
}

static int fail_taken(const copy *self, nnt_error *err)
{
    return nnt_fail(err, -EEXIST, "%s already exists, and a backup overwrites nothing", self->path);
}

static int start_draft(copy *self, nnt_error *err)
{
    struct stat about;
    if (lstat(self->path, &about) == 0)
        return fail_taken(self, err);
    int length = (int)strlen(self->path);
    while (length > 1 && self->path[length - 1] == '/')
        length--;
    NNT_AUTO_FREE char *draft = nnt_format("%.*s.partial-XXXXXX", length, self->path);
    if (!draft)
        return nnt_fail_memory(err);
    if (!mkdtemp(draft))
        return fail_to_write(self, err);
    self->draft = NNT_MOVE(draft);
    self->folder_fd = open(self->draft, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (self->folder_fd < 0 || mkdirat(self->folder_fd, "datasets", 0700) < 0)
        return fail_to_write(self, err);
    return 0;
}

/* The length is set here, since the file may end in a hole. */
static int end_file(copy *self, nnt_error *err)
{
    if (self->file_fd >= 0 &&
        (ftruncate(self->file_fd, (off_t)self->offset) < 0 || fsync(self->file_fd) < 0))
        return fail_to_write(self, err);
    nnt_close(&self->file_fd);
    return 0;
}

static int start_file(copy *self, uint64_t dataset, nnt_error *err)
{
    NNT_TRY(end_file(self, err));
    char name[32] = "nnt.db";
    if (dataset)
        snprintf(name, sizeof name, "datasets/%" PRIu64, dataset);
    self->file_fd = openat(self->folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (self->file_fd < 0)
        return fail_to_write(self, err);
    self->dataset = dataset;
    self->offset = 0;
    self->totals.files++;
    return 0;
}

static bool is_zero_block(ProtobufCBinaryData bytes, size_t start)
{
    static const char zeros[BLOCK_BYTES];
    return memcmp(bytes.data + start, zeros, nnt_min(BLOCK_BYTES, bytes.len - start)) == 0;
}

/* Erased samples stay holes. */
static int write_sparsely(const copy *self, ProtobufCBinaryData bytes)
{
    for (size_t start = 0; start < bytes.len;) {
        size_t end = start;
        while (end < bytes.len && !is_zero_block(bytes, end))
            end = nnt_min(end + BLOCK_BYTES, bytes.len);
        NNT_TRY(
            nnt_pwrite_all(self->file_fd, bytes.data + start, end - start, self->offset + start));
        start = end + BLOCK_BYTES;
    }
    return 0;
}

static int take_piece(void *context, Nnt__Pb__Reply **reply, nnt_error *err)
{
    copy *self = context;
    const Nnt__Pb__BackupPiece *piece = (*reply)->backup_piece;
    if (self->file_fd < 0 || piece->dataset != self->dataset)
        NNT_TRY(start_file(self, piece->dataset, err));
    if (write_sparsely(self, piece->data) < 0)
        return fail_to_write(self, err);
    self->offset += piece->data.len;
    self->totals.size_bytes += piece->data.len;
    return 0;
}

/* One that we may write but not read cannot be synced. */
static int sync_folder(const copy *self, const char *name, nnt_error *err)
{
    NNT_AUTO_CLOSE int fd = openat(self->folder_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 ? errno != EACCES : fsync(fd) < 0 && errno != EINVAL)
        return fail_to_write(self, err);
    return 0;
}

static int publish(copy *self, nnt_error *err)
{
    NNT_TRY(end_file(self, err));
    NNT_TRY(sync_folder(self, "datasets", err));
    NNT_TRY(sync_folder(self, ".", err));
    int rc = renameat2(AT_FDCWD, self->draft, AT_FDCWD, self->path, RENAME_NOREPLACE);
    /* Some file systems lack the flag. Without it, a folder can replace only an empty one. */
    if (rc < 0 && errno == EINVAL)
        rc = rename(self->draft, self->path);
    if (rc < 0)
        return errno == EEXIST ? fail_taken(self, err) : fail_to_write(self, err);
    free(NNT_MOVE(self->draft));
    return sync_folder(self, "..", err);
}

int nnt_backup(nnt_client *client, const char *folder, nnt_backup_info **backup, nnt_error *err)
{
    if (!folder || !*folder)
        return nnt_fail(err, -EINVAL, "the backup needs the name of a new folder");
    NNT_AUTO_RESULT nnt_backup_info *info = nnt_result_new(sizeof *info);
    if (!info)
        return nnt_fail_memory(err);
    __attribute__((cleanup(copy_clear))) copy self = {folder, .folder_fd = -1, .file_fd = -1};
    NNT_TRY(start_draft(&self, err));
    NNT_TRY(nnt_client_stream(client, NNT_REQUEST(BACKUP, backup, NNT_BODY_EMPTY),
                              NNT_REPLY(BACKUP_PIECE), take_piece, &self, err));
    NNT_TRY(publish(&self, err));
    *info = self.totals;
    if (backup)
        *backup = NNT_MOVE(info);
    return 0;
}
