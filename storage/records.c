/* Reads and verifies a dataset's records. */
#include "storage/records.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/io.h"

#define REMEDY "; nntctl check lists the ids to forget"

int nnt_record_read(int fd, size_t record_bytes, uint64_t index, void *buffer, nnt_error *err)
{
    size_t stride = record_bytes + NNT_RECORD_CHECKSUM_BYTES;
    int rc = nnt_pread_all(fd, buffer, stride, index * stride);
    if (rc == -ENODATA)
        return nnt_fail(err, -EBADMSG, "sample %" PRIu64 " is damaged: its file is cut short" REMEDY,
                        index);
    if (rc < 0)
        return nnt_fail_errno(err, "cannot read sample %" PRIu64, index);

    uint64_t checksum;
    memcpy(&checksum, (const char *)buffer + record_bytes, sizeof checksum);
    if (le64toh(checksum) != XXH3_64bits(buffer, record_bytes))
        return nnt_fail(err, -EBADMSG, "sample %" PRIu64 " is damaged: its checksum is wrong" REMEDY,
                        index);
    return 0;
}
