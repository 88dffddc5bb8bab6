/* A dataset's file: fixed-size records, each followed by its checksum. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    NNT_RECORD_CHECKSUM_BYTES = 8
};

/* Reads record `index`, from any thread and without allocating. `buffer` has room for
 * `record_bytes` and the checksum. A damaged record fails with -EBADMSG. */
int nnt_record_read(int fd, size_t record_bytes, uint64_t index, void *buffer, nnt_error *err);
