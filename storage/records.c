/* Reads and verifies a dataset's records. */
#include "storage/records.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/io.h"

bool nnt_record_is_intact(const void *record, size_t record_bytes)
{
    uint64_t checksum;
    memcpy(&checksum, (const char *)record + record_bytes, sizeof checksum);
    return le64toh(checksum) == XXH3_64bits(record, record_bytes);
}

int nnt_record_read(int fd, size_t record_bytes, uint64_t index, void *buffer, nnt_error *err)
{
    size_t stride = record_bytes + NNT_RECORD_CHECKSUM_BYTES;
    int rc = nnt_pread_all(fd, buffer, stride, index * stride);
    if (rc == -ENODATA)
        return nnt_fail(err, -EBADMSG,
                        "sample %" PRIu64 " is damaged: its file is cut short; " NNT_REMEDY_SAMPLES,
                        index);
    if (rc < 0)
        return nnt_fail_errno(err, "cannot read sample %" PRIu64, index);

    if (!nnt_record_is_intact(buffer, record_bytes))
        return nnt_fail(err, -EBADMSG,
                        "sample %" PRIu64 " is damaged: its checksum is wrong; " NNT_REMEDY_SAMPLES,
                        index);
    return 0;
}
