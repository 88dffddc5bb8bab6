/* Reads and verifies a dataset's records. */
#include "storage/records.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/io.h"

struct nnt_record_scan {
    XXH3_state_t *hash;
    size_t done_bytes;
    char piece[NNT_RECORD_PIECE_BYTES + NNT_RECORD_CHECKSUM_BYTES];
};

static uint64_t checksum_after(const void *bytes, size_t size_bytes)
{
    uint64_t checksum;
    memcpy(&checksum, (const char *)bytes + size_bytes, sizeof checksum);
    return le64toh(checksum);
}

bool nnt_record_is_intact(const void *record, size_t record_bytes)
{
    return checksum_after(record, record_bytes) == XXH3_64bits(record, record_bytes);
}

static int fail_damaged(uint64_t index, const char *problem, nnt_error *err)
{
    return nnt_fail(err, -EBADMSG, "sample %" PRIu64 " is damaged: %s; " NNT_REMEDY_SAMPLES, index,
                    problem);
}

/* Reads `size_bytes` of a record from `offset` on, and a checksum's worth after them. */
static int read_part(int fd, size_t record_bytes, uint64_t index, size_t offset, size_t size_bytes,
                     void *buffer, nnt_error *err)
{
    uint64_t start = index * (record_bytes + NNT_RECORD_CHECKSUM_BYTES) + offset;
    int rc = nnt_pread_all(fd, buffer, size_bytes + NNT_RECORD_CHECKSUM_BYTES, start);
    if (rc == -ENODATA)
        return fail_damaged(index, "its file is cut short", err);
    return rc < 0 ? nnt_fail_errno(err, "cannot read sample %" PRIu64, index) : 0;
}

int nnt_record_read(int fd, size_t record_bytes, uint64_t index, void *buffer, nnt_error *err)
{
    NNT_TRY(read_part(fd, record_bytes, index, 0, record_bytes, buffer, err));
    if (!nnt_record_is_intact(buffer, record_bytes))
        return fail_damaged(index, "its checksum is wrong", err);
    return 0;
}

int nnt_record_scan_new(nnt_record_scan **out, nnt_error *err)
{
    NNT_AUTO_FREE nnt_record_scan *scan = nnt_malloc(sizeof *scan);
    if (!scan)
        return nnt_fail_memory(err);
    scan->done_bytes = 0;
    scan->hash = XXH3_createState();
    if (!scan->hash)
        return nnt_fail_memory(err);
    *out = NNT_MOVE(scan);
    return 0;
}

void nnt_record_scan_free(nnt_record_scan *scan)
{
    if (!scan)
        return;
    XXH3_freeState(scan->hash);
    free(scan);
}

int nnt_record_scan_next(nnt_record_scan *scan, int fd, size_t record_bytes, uint64_t index,
                         nnt_error *err)
{
    size_t offset = scan->done_bytes;
    size_t left = record_bytes - offset;
    size_t some = left < NNT_RECORD_PIECE_BYTES ? left : NNT_RECORD_PIECE_BYTES;
    nnt_record_scan_restart(scan);
    NNT_TRY(read_part(fd, record_bytes, index, offset, some, scan->piece, err));
    if (offset == 0)
        XXH3_64bits_reset(scan->hash);
    XXH3_64bits_update(scan->hash, scan->piece, some);
    if (some < left) {
        scan->done_bytes = offset + some;
        return 1;
    }
    if (checksum_after(scan->piece, some) != XXH3_64bits_digest(scan->hash))
        return fail_damaged(index, "its checksum is wrong", err);
    return 0;
}

void nnt_record_scan_restart(nnt_record_scan *scan)
{
    scan->done_bytes = 0;
}
