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

/* Verifies a record of any size in pieces, of which it holds one. */
typedef struct nnt_record_scan nnt_record_scan;

enum {
    NNT_RECORD_PIECE_BYTES = 256 << 10
};

int nnt_record_scan_new(nnt_record_scan **out, nnt_error *err);
void nnt_record_scan_free(nnt_record_scan *scan);

/* Reads the next piece of record `index`. Returns 1 while there is more, and then 0 or fails as
 * nnt_record_read() would. After that, or a restart, it is ready for another record. */
int nnt_record_scan_next(nnt_record_scan *scan, int fd, size_t record_bytes, uint64_t index,
                         nnt_error *err);
void nnt_record_scan_restart(nnt_record_scan *scan);
