/* A dataset's file: fixed-size records, each followed by its checksum. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    NNT_RECORD_CHECKSUM_BYTES = 8
};

#define NNT_REMEDY_SAMPLES "nntctl check lists the ids to forget"

/* For `record_bytes` that are followed by their checksum. */
bool nnt_record_is_intact(const void *record, size_t record_bytes);

/* Reads record `index`, from any thread and without allocating. `buffer` has room for
 * `record_bytes` and the checksum. A damaged record fails with -EBADMSG. */
int nnt_record_read(int fd, size_t record_bytes, uint64_t index, void *buffer, nnt_error *err);
