/* Keeps the state folder's files still for long enough to copy them.
 *
 * The database file is frozen, so that changes wait in its log. A record file only grows, but for
 * erasing, shortening and unlinking, which wait while its dataset is in `store->copying`. */
#include "storage/backup.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "storage/db_snapshot.h"
#include "storage/samples.h"

NNT_DEFINE_AUTO(nnt_store_backup, nnt_store_backup_free)

typedef struct {
    uint64_t dataset;
    uint64_t size_bytes;
} record_file;

struct nnt_store_backup {
    nnt_store *store;
    nnt_region region;
    nnt_db_snapshot *snapshot; /* Until the database has been read. */
    record_file *files;
    size_t n_files;
    size_t n_held;
    size_t n_released;
    uint64_t first_log_bytes;
    uint64_t offset;
    char buffer[NNT_BACKUP_PIECE_BYTES];
};

static void read_file(nnt_row *row, void *item)
{
    record_file *file = item;
    file->dataset = nnt_row_int(row);
    file->size_bytes = nnt_row_int(row);
}

/* A file that has yet to be settled is no longer than this, and is settled in the copy. */
static int hold_files(nnt_store_backup *backup, nnt_error *err)
{
    nnt_sql sql = SQL("SELECT id, file_bytes FROM datasets ORDER BY id");
    NNT_TRY(nnt_db_read_array(backup->store->db, sql, &backup->region, read_file,
                              sizeof *backup->files, &backup->files, &backup->n_files, err));
    for (; backup->n_held < backup->n_files; backup->n_held++)
        NNT_TRY(
            nnt_id_set_add(&backup->store->copying, backup->files[backup->n_held].dataset, err));
    return 0;
}

int nnt_store_backup_new(nnt_store *store, nnt_store_backup **out, nnt_error *err)
{
    NNT_AUTO(nnt_store_backup) backup = nnt_calloc(1, sizeof *backup);
    if (!backup)
        return nnt_fail_memory(err);
    backup->store = store;
    NNT_TRY(nnt_db_freeze(store->db, &backup->snapshot, err));
    NNT_TRY(hold_files(backup, err));
    *out = NNT_MOVE(backup);
    return 0;
}

static void release_database(nnt_store_backup *backup)
{
    nnt_db_snapshot_free(NNT_MOVE(backup->snapshot));
    nnt_store_tidy(backup->store);
    backup->offset = 0;
}

/* Does what had to wait. If that fails, the next start does it. */
static void release_file(nnt_store_backup *backup)
{
    nnt_store *store = backup->store;
    uint64_t id = backup->files[backup->n_released++].dataset;
    backup->offset = 0;
    nnt_id_set_remove(&store->copying, id);
    nnt_stored_dataset dataset;
    nnt_error err;
    int rc = nnt_dataset_load(store, id, &dataset, &err);
    if (rc == -ENOENT)
        nnt_store_unlink_records(store, id);
    else if (rc == 0 && dataset.samples < dataset.last_id &&
             nnt_dataset_erase_removed(store, &dataset, 1, &err) < 0)
        nnt_log(NNT_LOG_WARNING, "datasets/%s: %s", nnt_file_name_of(id).text, err.message);
}

void nnt_store_backup_free(nnt_store_backup *backup)
{
    if (!backup)
        return;
    if (backup->snapshot)
        release_database(backup);
    while (backup->n_released < backup->n_held)
        release_file(backup);
    nnt_region_clear(&backup->region);
    free(backup);
}

/* Returns 0 at `end`, or at the file's own end if that comes first. */
static int read_piece(nnt_store_backup *backup, int fd, uint64_t end, nnt_backup_piece *piece,
                      nnt_error *err)
{
    uint64_t left = end - backup->offset;
    size_t wanted = left < sizeof backup->buffer ? (size_t)left : sizeof backup->buffer;
    ssize_t got = TEMP_FAILURE_RETRY(pread(fd, backup->buffer, wanted, (off_t)backup->offset));
    if (got < 0)
        return nnt_fail_errno(err, "cannot read the state folder");
    backup->offset += (uint64_t)got;
    piece->bytes = (nnt_blob){backup->buffer, (size_t)got};
    return got > 0;
}

static int read_database(nnt_store_backup *backup, nnt_backup_piece *piece, nnt_error *err)
{
    nnt_store *store = backup->store;
    uint64_t log_bytes = nnt_db_log_bytes(store->db);
    if (backup->offset == 0)
        backup->first_log_bytes = log_bytes;
    if (log_bytes > backup->first_log_bytes + nnt_store_free_bytes(store) / 2)
        return nnt_fail(err, -ENOSPC,
                        "what was written during the backup is filling the state folder's disk;"
                        " pause the runs, and try again");
    piece->dataset = 0;
    return read_piece(backup, nnt_db_file(store->db), nnt_db_file_bytes(store->db), piece, err);
}

/* A file that has been lost is damage, which the copy has too. */
static int read_records(nnt_store_backup *backup, nnt_backup_piece *piece, nnt_error *err)
{
    const record_file *file = &backup->files[backup->n_released];
    NNT_AUTO_CLOSE int fd = -1;
    int rc = nnt_store_open_records(backup->store, file->dataset, O_RDONLY, &fd, err);
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    piece->dataset = file->dataset;
    return read_piece(backup, fd, file->size_bytes, piece, err);
}

int nnt_store_backup_read(nnt_store_backup *backup, nnt_backup_piece *piece, nnt_error *err)
{
    if (backup->snapshot) {
        int rc = read_database(backup, piece, err);
        if (rc != 0)
            return rc;
        release_database(backup);
    }
    for (; backup->n_released < backup->n_files; release_file(backup)) {
        int rc = read_records(backup, piece, err);
        if (rc != 0)
            return rc;
    }
    return 0;
}
