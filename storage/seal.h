/* A seal: one page after a file's contents, with their checksum. It needs no store, and suits a
 * descriptor with direct I/O. `size_bytes` is that of the contents, in whole pages. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum {
    NNT_SEAL_BYTES = 4096
};

/* Reads the contents, adds the seal, and syncs the file. */
int nnt_seal_write(int fd, uint64_t size_bytes, nnt_error *err);

/* Reads the whole file. One that cannot be read is not intact. */
bool nnt_seal_is_intact(int fd, uint64_t size_bytes);

/* The same, a piece at a time and without direct I/O. */
typedef struct {
    uint64_t size_bytes;
    uint64_t done_bytes;
    uint64_t checksum;
} nnt_seal_scan;

nnt_seal_scan nnt_seal_scan_of(uint64_t size_bytes);

/* Returns 1 while there is more, and then 0 if the file is intact, -EBADMSG or -ENOMEM. */
int nnt_seal_scan_next(nnt_seal_scan *scan, int fd);
