/* The files beside the database. Their names are numbers, never a user's text. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "storage/samples.h"

NNT_DEFINE_AUTO(DIR, closedir)

nnt_file_name nnt_file_name_of(uint64_t number)
{
    nnt_file_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64, number);
    return name;
}

int nnt_store_create_staged(nnt_store *store, uint64_t *number, int *fd, nnt_error *err)
{
    nnt_file_name name = nnt_file_name_of(++store->last_staged);
    int created = openat(store->staging_fd, name.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (created < 0)
        return nnt_fail_errno(err, "cannot create a file in the state folder");
    *number = store->last_staged;
    *fd = created;
    return 0;
}

/* O_TMPFILE would do this in one step, but some flash file systems lack it. */
int nnt_store_open_spool(nnt_store *store, int *fd, nnt_error *err)
{
    uint64_t number;
    NNT_TRY(nnt_store_create_staged(store, &number, fd, err));
    unlinkat(store->staging_fd, nnt_file_name_of(number).text, 0);
    return 0;
}

int nnt_store_open_records(nnt_store *store, uint64_t dataset, int flags, int *fd, nnt_error *err)
{
    nnt_file_name name = nnt_file_name_of(dataset);
    int opened = openat(store->datasets_fd, name.text, flags | O_CLOEXEC);
    if (opened < 0)
        return nnt_fail_errno(err, "cannot open datasets/%s in the state folder", name.text);
    *fd = opened;
    return 0;
}

typedef int file_sweeper(nnt_store *store, uint64_t number, nnt_error *err);

static int remove_file(int folder_fd, uint64_t number, nnt_error *err)
{
    if (unlinkat(folder_fd, nnt_file_name_of(number).text, 0) < 0)
        return nnt_fail_errno(err, "cannot remove the leftover file %" PRIu64, number);
    return 0;
}

static int sweep_staged(nnt_store *store, uint64_t number, nnt_error *err)
{
    return remove_file(store->staging_fd, number, err);
}

int nnt_store_sweep_records(nnt_store *store, uint64_t dataset, nnt_error *err)
{
    nnt_stored_dataset row;
    int rc = nnt_dataset_load(store, dataset, &row, err);
    if (rc == -ENOENT)
        return remove_file(store->datasets_fd, dataset, err);
    /* A damaged length must not cost good samples. */
    if (rc < 0)
        return rc == -EBADMSG ? 0 : rc;
    uint64_t base_id = row.base_id < row.next_base_id ? row.base_id : row.next_base_id;
    uint64_t committed_bytes = (row.last_id - base_id) * nnt_dataset_stride(&row);

    NNT_AUTO_CLOSE int fd = -1;
    NNT_TRY(nnt_store_open_records(store, dataset, O_WRONLY, &fd, err));
    off_t end = lseek(fd, 0, SEEK_END);
    if (end > (off_t)committed_bytes && ftruncate(fd, (off_t)committed_bytes) < 0)
        return nnt_fail_errno(err, "cannot shorten datasets/%" PRIu64, dataset);
    return 0;
}

/* Leaves alone whatever is not named as we name files. */
static int sweep_folder(nnt_store *store, int folder_fd, file_sweeper *sweep, nnt_error *err)
{
    int fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    NNT_AUTO(DIR) folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        nnt_close(&fd);
        return nnt_fail_errno(err, "cannot list its files");
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        uint64_t number = strtoull(entry->d_name, NULL, 10);
        if (strcmp(entry->d_name, nnt_file_name_of(number).text) == 0)
            NNT_TRY(sweep(store, number, err));
    }
    return 0;
}

/* The folder above ours may be unreadable, or on a file system that has no sync. */
static int sync_entry(const nnt_store *store, const char *name, nnt_error *err)
{
    NNT_AUTO_FREE char *path = nnt_format("%s/%s", store->folder, name);
    if (!path)
        return nnt_fail_memory(err);
    NNT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if ((fd < 0 || fsync(fd) < 0) && errno != ENOENT && errno != EACCES && errno != EINVAL &&
        errno != EROFS)
        return nnt_fail_errno(err, "cannot sync %s", path);
    return 0;
}

/* A daemon that was killed may have left a commit or a new folder unsynced. We see it, and would
 * erase samples or store more on its word, but a power cut could still take it back. */
static int sync_inheritance(const nnt_store *store, nnt_error *err)
{
    NNT_TRY(sync_entry(store, "nnt.db-wal", err));
    NNT_TRY(sync_entry(store, ".", err));
    return sync_entry(store, "..", err);
}

int nnt_store_sweep_files(nnt_store *store, nnt_error *err)
{
    NNT_TRY(sync_inheritance(store, err));
    NNT_TRY(sweep_folder(store, store->staging_fd, sweep_staged, err));
    return sweep_folder(store, store->datasets_fd, nnt_store_sweep_records, err);
}
