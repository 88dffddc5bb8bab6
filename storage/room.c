/* Keeps a full disk from being a dead end.
 *
 * Deleting from the database first writes to its log, so it needs free space. A file holds some in
 * reserve, since other programs may fill the disk too. What only adds data stops short of the last
 * free bytes as well, which serves where a file system compresses the reserve to nothing. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "storage/internal.h"

enum {
    MARGIN_BYTES = 512 << 10,
    SMALL_WRITE_BYTES = 4 << 20,
    LEAST_RESERVE_BYTES = 1 << 20,
    RESERVE_STEP_BYTES = 64 << 10,
    /* Deleting a chunk logs part of a page, and none of the pages that hold its bulk. */
    DATABASE_BYTES_PER_RESERVED = 64,
};

uint64_t nnt_store_free_bytes(const nnt_store *store)
{
    /* A file system without a size, such as ramfs, reports no blocks at all. */
    struct statvfs disk;
    if (fstatvfs(store->reserve_fd, &disk) < 0 || disk.f_blocks == 0)
        return UINT64_MAX;
    return (uint64_t)disk.f_bavail * disk.f_frsize;
}

static uint64_t wanted_reserve_bytes(const nnt_store *store)
{
    uint64_t database_bytes = store->db ? nnt_db_file_bytes(store->db) : 0;
    return LEAST_RESERVE_BYTES + database_bytes / DATABASE_BYTES_PER_RESERVED;
}

/* In steps, so as to keep what there is when there is not enough. */
static void fill_reserve(nnt_store *store)
{
    struct stat about;
    if (fstat(store->reserve_fd, &about) < 0)
        return;
    off_t wanted = (off_t)wanted_reserve_bytes(store);
    for (off_t end = about.st_size; end + RESERVE_STEP_BYTES <= wanted; end += RESERVE_STEP_BYTES) {
        if (posix_fallocate(store->reserve_fd, end, RESERVE_STEP_BYTES) != 0)
            return;
    }
}

static bool has_room(const nnt_store *store, uint64_t size_bytes)
{
    return nnt_store_free_bytes(store) >= size_bytes + MARGIN_BYTES;
}

int nnt_store_check_room(nnt_store *store, uint64_t size_bytes, nnt_error *err)
{
    fill_reserve(store);
    if (has_room(store, size_bytes))
        return 0;
    nnt_db_empty_log(store->db, NULL);
    /* Only a disk that is really full costs everyone their files of frozen weights. */
    if (size_bytes <= SMALL_WRITE_BYTES && !has_room(store, size_bytes))
        nnt_store_drop_frozen(store, NULL);
    fill_reserve(store);
    if (has_room(store, size_bytes))
        return 0;
    return nnt_fail(err, -ENOSPC,
                    "the state folder's disk is full (%" PRIu64
                    " KiB left); remove a model, checkpoint or dataset",
                    nnt_store_free_bytes(store) >> 10);
}

nnt_reserve_loan nnt_store_borrow_reserve(nnt_store *store)
{
    store->reserve_borrowers++;
    if (nnt_store_free_bytes(store) >= wanted_reserve_bytes(store))
        return store;
    store->reserve_released = ftruncate(store->reserve_fd, 0) == 0;
    if (store->db)
        nnt_db_empty_log(store->db, NULL);
    return store;
}

void nnt_store_return_reserve(nnt_reserve_loan *loan)
{
    nnt_store *store = *loan;
    if (--store->reserve_borrowers > 0)
        return;
    if (store->reserve_released && store->db)
        nnt_db_empty_log(store->db, NULL);
    store->reserve_released = false;
    fill_reserve(store);
}
