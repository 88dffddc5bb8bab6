/* A file that replaces its path whole or not at all, even if the power fails. A symbolic link is
 * followed, and a device or a pipe is written directly. */
#pragma once

#include "base/alloc.h"
#include "base/error.h"

typedef struct nnt_output_file nnt_output_file;

/* Borrows `path` until the file is freed. */
int nnt_output_file_new(const char *path, nnt_output_file **file, nnt_error *err);
int nnt_output_file_write(nnt_output_file *file, const void *data, size_t size_bytes,
                          nnt_error *err);
int nnt_output_file_commit(nnt_output_file *file, nnt_error *err);

/* Discards whatever was not committed. */
void nnt_output_file_free(nnt_output_file *file);

NNT_DEFINE_AUTO(nnt_output_file, nnt_output_file_free)
