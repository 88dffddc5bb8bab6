/* The bytes of a file that may be gzipped. Every error names the file. */
#pragma once

#include <stdint.h>

#include "base/alloc.h"
#include "base/error.h"

enum {
    NNT_STREAM_MAGIC_BYTES = 4
};

typedef struct nnt_stream nnt_stream;

/* Reads the magic. Borrows `path` until the stream is freed. */
int nnt_stream_open(const char *path, nnt_stream **stream, nnt_error *err);
void nnt_stream_free(nnt_stream *stream);

NNT_DEFINE_AUTO(nnt_stream, nnt_stream_free)

const uint8_t *nnt_stream_magic(const nnt_stream *stream);

/* Reads exactly that much. */
int nnt_stream_read(nnt_stream *stream, void *data, size_t size_bytes, nnt_error *err);

/* Says that the header has been read, and how much must follow. Where the file's size tells, a
 * mismatch fails here and now. */
int nnt_stream_begin_data(nnt_stream *stream, uint64_t size_bytes, nnt_error *err);

/* Moves to an offset in the data. Going back in a gzipped file decompresses it from the start. */
int nnt_stream_seek(nnt_stream *stream, uint64_t offset, nnt_error *err);

/* After the last of the data: checks that nothing follows, and gzip's checksum. */
int nnt_stream_finish(nnt_stream *stream, nnt_error *err);
