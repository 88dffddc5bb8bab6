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

static int find_checksum(int fd, uint64_t size_bytes, void *piece, uint64_t *checksum)
{
    *checksum = size_bytes;
    for (uint64_t done = 0; done < size_bytes; done += PIECE_BYTES) {
        size_t some = size_bytes - done < PIECE_BYTES ? (size_t)(size_bytes - done) : PIECE_BYTES;
        NNT_TRY(nnt_pread_all(fd, piece, some, done));
        *checksum = XXH3_64bits_withSeed(piece, some, *checksum);
    }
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
