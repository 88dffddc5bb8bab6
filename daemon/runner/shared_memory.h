/* A client's shared memory, as the daemon and its runners use it. They copy ranges in and out and
 * never map it, so its pages stay the client's and out of their resident size. The client may
 * change the bytes at any time: check a value after copying it, not before. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Whether `fd` is a memfd that cannot shrink, and so neither blocks a reader nor ends early. It
 * never waits, whatever `fd` is. */
bool nnt_shared_memory_is_safe(int fd);

/* Each fails with -EINVAL unless the whole range lies within the memory. An `fd` of -1 is a request
 * that came without shared memory, which has no bytes. */
int nnt_shared_memory_check(int fd, uint64_t offset, uint64_t size_bytes, nnt_error *err);
int nnt_shared_memory_read(int fd, uint64_t offset, void *data, size_t size_bytes, nnt_error *err);

/* Also refuses memory whose pages the client has not allocated, since the writer would pay. */
int nnt_shared_memory_write(int fd, uint64_t offset, const void *data, size_t size_bytes,
                            nnt_error *err);
