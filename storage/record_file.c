/* Erases removed samples from a dataset's file.
 *
 * Records never move within a file, so erasing one makes a hole and writes next to nothing. Once
 * more than half of the file lies before its first sample, the rest is copied to a new one. That
 * copies at most one byte for each that was removed. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "storage/samples.h"

enum {
    BLOCK_BYTES = 4096,
    LEAST_CUT_BYTES = 32 << 10,
};

static const char zeros[BLOCK_BYTES];

static size_t block_at(uint64_t offset, uint64_t end)
{
    return end - offset < BLOCK_BYTES ? (size_t)(end - offset) : BLOCK_BYTES;
}

static int overwrite(int fd, uint64_t start, uint64_t end)
{
    char block[BLOCK_BYTES];
    for (uint64_t offset = start; offset < end; offset += BLOCK_BYTES) {
        size_t size_bytes = block_at(offset, end);
        NNT_TRY(nnt_pread_all(fd, block, size_bytes, offset));
        if (memcmp(block, zeros, size_bytes) != 0)
            NNT_TRY(nnt_pwrite_all(fd, zeros, size_bytes, offset));
    }
    return 0;
}

/* Some flash file systems cannot make holes. */
static int erase(int fd, uint64_t start, uint64_t end, nnt_error *err)
{
    int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    if (start >= end || fallocate(fd, mode, (off_t)start, (off_t)(end - start)) == 0)
        return 0;
    return overwrite(fd, start, end) < 0 ? nnt_fail_errno(err, "cannot erase samples") : 0;
}

/* This is not synced, since each start does it again. */
static int erase_front(int fd, const nnt_stored_dataset *dataset, uint64_t from_id, nnt_error *err)
{
    uint64_t start = from_id > dataset->base_id ? nnt_dataset_offset(dataset, from_id) : 0;
    /* A block is freed only by a hole that covers all of it. */
    start -= start % BLOCK_BYTES;
    return erase(fd, start, nnt_dataset_offset(dataset, dataset->first_id), err);
}

static int erase_gaps(nnt_store *store, int fd, const nnt_stored_dataset *dataset,
                      const nnt_sample_gap *gaps, size_t n_gaps, nnt_error *err)
{
    for (size_t i = 0; i < n_gaps; i++)
        NNT_TRY(erase(fd, nnt_dataset_offset(dataset, gaps[i].first_id),
                      nnt_dataset_offset(dataset, gaps[i].last_id + 1), err));
    if (fsync(fd) < 0)
        return nnt_fail_errno(err, "cannot erase samples");
    NNT_USE_RESERVE(store);
    NNT_TRANSACTION(store->db, NNT_DB_LAZY, err);
    nnt_sql sql = SQL("UPDATE sample_gaps SET erased = 1 WHERE dataset = ?1 AND NOT erased",
                      SQL_INT(dataset->id));
    NNT_TRY(nnt_db_run(store->db, sql, err));
    return nnt_db_commit(store->db, err);
}

static int set_bases(nnt_store *store, nnt_stored_dataset *dataset, uint64_t base_id,
                     uint64_t next_base_id, nnt_error *err)
{
    NNT_USE_RESERVE(store);
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    nnt_sql sql = SQL("UPDATE datasets SET base_id = ?2, next_base_id = ?3 WHERE id = ?1",
                      SQL_INT(dataset->id), SQL_INT(base_id), SQL_INT(next_base_id));
    NNT_TRY(nnt_db_run(store->db, sql, err));
    NNT_TRY(nnt_db_commit(store->db, err));
    dataset->base_id = base_id;
    dataset->next_base_id = next_base_id;
    return 0;
}

/* The new file is shorter than the old, so the length tells which of them is in place. */
int nnt_dataset_settle_file(nnt_store *store, nnt_stored_dataset *dataset, nnt_error *err)
{
    if (dataset->next_base_id == dataset->base_id)
        return 0;
    struct stat about;
    if (fsync(store->datasets_fd) < 0 ||
        fstatat(store->datasets_fd, nnt_file_name_of(dataset->id).text, &about, 0) < 0)
        return nnt_fail_errno(err, "cannot examine datasets/%" PRIu64, dataset->id);
    uint64_t new_bytes = (dataset->last_id - dataset->next_base_id) * nnt_dataset_stride(dataset);
    uint64_t base_id =
        (uint64_t)about.st_size == new_bytes ? dataset->next_base_id : dataset->base_id;
    return set_bases(store, dataset, base_id, base_id, err);
}

/* Keeps the holes. */
static int copy_records(int from, uint64_t start, uint64_t end, int to)
{
    char block[BLOCK_BYTES];
    for (uint64_t offset = start; offset < end; offset += BLOCK_BYTES) {
        size_t size_bytes = block_at(offset, end);
        NNT_TRY(nnt_pread_all(from, block, size_bytes, offset));
        if (memcmp(block, zeros, size_bytes) != 0)
            NNT_TRY(nnt_pwrite_all(to, block, size_bytes, offset - start));
    }
    return ftruncate(to, (off_t)(end - start)) < 0 ? -1 : fdatasync(to);
}

static int replace_file(nnt_store *store, int fd, nnt_stored_dataset *dataset, uint64_t base_id,
                        nnt_error *err)
{
    uint64_t number;
    NNT_AUTO_CLOSE int copy = -1;
    NNT_TRY(nnt_store_create_staged(store, &number, &copy, err));
    nnt_file_name staged = nnt_file_name_of(number);
    int rc = copy_records(fd, nnt_dataset_offset(dataset, base_id + 1),
                          nnt_dataset_offset(dataset, dataset->last_id + 1), copy) < 0
                 ? nnt_fail_errno(err, "cannot copy its samples")
                 : set_bases(store, dataset, dataset->base_id, base_id, err);
    if (rc == 0 && renameat(store->staging_fd, staged.text, store->datasets_fd,
                            nnt_file_name_of(dataset->id).text) < 0)
        rc = nnt_fail_errno(err, "cannot replace its file");
    if (rc == 0)
        return nnt_dataset_settle_file(store, dataset, err);
    unlinkat(store->staging_fd, staged.text, 0);
    return rc;
}

/* It can wait for the next removal, as it must while a job has the file open. */
static void shorten(nnt_store *store, int fd, nnt_stored_dataset *dataset)
{
    /* An empty file would be taken for a leftover, so an empty dataset keeps one erased record. */
    uint64_t keep_id = dataset->samples ? dataset->first_id : dataset->last_id;
    uint64_t cut_bytes = nnt_dataset_offset(dataset, keep_id);
    uint64_t kept_bytes = nnt_dataset_offset(dataset, dataset->last_id + 1) - cut_bytes;
    if (cut_bytes < LEAST_CUT_BYTES || cut_bytes < kept_bytes ||
        nnt_dataset_is_viewed(store, dataset->id) ||
        nnt_store_check_room(store, kept_bytes, NULL) < 0)
        return;
    nnt_error err;
    if (replace_file(store, fd, dataset, keep_id - 1, &err) < 0)
        nnt_log(NNT_LOG_WARNING, "cannot shorten datasets/%" PRIu64 ": %s", dataset->id,
                err.message);
}

int nnt_dataset_erase_removed(nnt_store *store, nnt_stored_dataset *dataset, uint64_t from_id,
                              nnt_error *err)
{
    nnt_dataset_withdraw(store, dataset->id, (nnt_sample_gap){from_id, dataset->first_id - 1});
    NNT_AUTO_REGION region = {0};
    nnt_sample_gap *gaps;
    size_t n_gaps;
    nnt_sql sql = SQL("SELECT first_id, last_id FROM sample_gaps WHERE dataset = ?1 AND NOT erased",
                      SQL_INT(dataset->id));
    NNT_TRY(nnt_db_read_array(store->db, sql, &region, nnt_sample_gap_read, sizeof *gaps, &gaps,
                              &n_gaps, err));
    for (size_t i = 0; i < n_gaps; i++)
        nnt_dataset_withdraw(store, dataset->id, gaps[i]);
    /* The backup comes back to it once it has read the file. */
    if (nnt_id_set_has(&store->copying, dataset->id))
        return 0;

    NNT_AUTO_CLOSE int fd = -1;
    NNT_TRY(nnt_dataset_settle_file(store, dataset, err));
    NNT_TRY(nnt_store_open_records(store, dataset->id, O_RDWR, &fd, err));
    NNT_TRY(erase_front(fd, dataset, from_id, err));
    if (n_gaps)
        NNT_TRY(erase_gaps(store, fd, dataset, gaps, n_gaps, err));
    shorten(store, fd, dataset);
    return 0;
}

int nnt_store_finish_erasures(nnt_store *store, nnt_error *err)
{
    for (uint64_t id = 0;;) {
        nnt_sql next =
            SQL("SELECT min(id) FROM datasets WHERE samples < last_id AND id > ?1", SQL_INT(id));
        NNT_TRY(nnt_db_integer(store->db, next, &id, err));
        if (!id)
            return 0;
        nnt_stored_dataset dataset;
        /* One damaged dataset must not keep the daemon from starting. */
        nnt_error why;
        if (nnt_dataset_load(store, id, &dataset, &why) < 0 ||
            nnt_dataset_erase_removed(store, &dataset, 1, &why) < 0)
            nnt_log(NNT_LOG_WARNING, "datasets/%" PRIu64 ": %s", id, why.message);
    }
}
