/* Whole reads and writes on blocking descriptors. Each retries after a signal, and returns 0 or a
 * negative errno with errno set. A read that meets the end too early gives -ENODATA. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int nnt_read_all(int fd, void *data, size_t size_bytes);
int nnt_pread_all(int fd, void *data, size_t size_bytes, uint64_t offset);
int nnt_write_all(int fd, const void *data, size_t size_bytes);
int nnt_pwrite_all(int fd, const void *data, size_t size_bytes, uint64_t offset);

/* Writes to a socket without raising SIGPIPE. */
int nnt_send_all(int fd, const void *data, size_t size_bytes);

/* Closes `*fd` if it is open, and leaves -1. */
void nnt_close(int *fd);

/* For a descriptor that is closed at the end of its scope: `NNT_AUTO_CLOSE int fd = ...`. */
#define NNT_AUTO_CLOSE __attribute__((cleanup(nnt_close)))
