/* Seals files, a piece at a time. */
#include "storage/seal.h"

#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/io.h"

enum {
    PIECE_BYTES = 512 << 10
};

nnt_seal_scan nnt_seal_scan_of(uint64_t size_bytes)
{
    return (nnt_seal_scan){.size_bytes = size_bytes, .checksum = size_bytes};
}

static int add_piece(nnt_seal_scan *scan, int fd, void *piece)
{
    uint64_t left = scan->size_bytes - scan->done_bytes;
    size_t some = left < PIECE_BYTES ? (size_t)left : PIECE_BYTES;
    NNT_TRY(nnt_pread_all(fd, piece, some, scan->done_bytes));
    scan->checksum = XXH3_64bits_withSeed(piece, some, scan->checksum);
    scan->done_bytes += some;
    return 0;
}

static int find_checksum(int fd, uint64_t size_bytes, void *piece, uint64_t *checksum)
{
    nnt_seal_scan scan = nnt_seal_scan_of(size_bytes);
    while (scan.done_bytes < size_bytes)
        NNT_TRY(add_piece(&scan, fd, piece));
    *checksum = scan.checksum;
    return 0;
}

int nnt_seal_write(int fd, uint64_t size_bytes, nnt_error *err)
{
    NNT_AUTO_FREE void *piece = aligned_alloc(NNT_SEAL_BYTES, PIECE_BYTES);
    if (!piece)
        return nnt_fail_memory(err);
    uint64_t checksum;
    if (find_checksum(fd, size_bytes, piece, &checksum) < 0)
        return nnt_fail_errno(err, "cannot read it back");
    memset(piece, 0, NNT_SEAL_BYTES);
    memcpy(piece, &checksum, sizeof checksum);
    if (nnt_pwrite_all(fd, piece, NNT_SEAL_BYTES, size_bytes) < 0 || fdatasync(fd) < 0)
        return nnt_fail_errno(err, "cannot seal it");
    return 0;
}

bool nnt_seal_is_intact(int fd, uint64_t size_bytes)
{
    NNT_AUTO_FREE void *piece = aligned_alloc(NNT_SEAL_BYTES, PIECE_BYTES);
    uint64_t checksum;
    return piece && find_checksum(fd, size_bytes, piece, &checksum) == 0 &&
           nnt_pread_all(fd, piece, NNT_SEAL_BYTES, size_bytes) == 0 &&
           memcmp(piece, &checksum, sizeof checksum) == 0;
}

int nnt_seal_scan_next(nnt_seal_scan *scan, int fd)
{
    NNT_AUTO_FREE void *piece = nnt_malloc(PIECE_BYTES);
    if (!piece)
        return -ENOMEM;
    if (scan->done_bytes < scan->size_bytes)
        return add_piece(scan, fd, piece) < 0 ? -EBADMSG : 1;
    bool intact = nnt_pread_all(fd, piece, NNT_SEAL_BYTES, scan->size_bytes) == 0 &&
                  memcmp(piece, &scan->checksum, sizeof scan->checksum) == 0;
    return intact ? 0 : -EBADMSG;
}
