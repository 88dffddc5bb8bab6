/* The bytes of a file that may be gzipped, or of a member of a zip archive. Every error names it.
 */
#pragma once

#include <stdint.h>

#include "base/alloc.h"
#include "base/error.h"

enum {
    NNT_STREAM_MAGIC_BYTES = 4
};

typedef struct nnt_stream nnt_stream;

typedef struct {
    /* Reads exactly that much. */
    int (*read)(nnt_stream *stream, void *data, size_t size_bytes, nnt_error *err);
    /* Says that the header has been read, and how much must follow. Where the file's size tells, a
     * mismatch fails here and now. */
    int (*begin_data)(nnt_stream *stream, uint64_t size_bytes, nnt_error *err);
    /* Moves to an offset in the data. Going back in compressed data starts it again. */
    int (*seek)(nnt_stream *stream, uint64_t offset, nnt_error *err);
    /* After the last of the data: checks that nothing follows, and any checksum. */
    int (*finish)(nnt_stream *stream, nnt_error *err);
    void (*close)(nnt_stream *stream);
} nnt_stream_ops;

/* The first member of each kind of stream. */
struct nnt_stream {
    const nnt_stream_ops *ops;
    const char *name; /* Borrowed. */
    uint8_t magic[NNT_STREAM_MAGIC_BYTES];
};

/* These two read the magic. They borrow their strings until the stream is freed. */
int nnt_stream_open(const char *path, nnt_stream **stream, nnt_error *err);
int nnt_stream_open_member(const char *archive, const char *member, const char *name,
                           nnt_stream **stream, nnt_error *err);

/* Gives NULL on failure, with errno set if a shortage was the cause. */
struct zip *nnt_zip_open(const char *path);

void nnt_stream_free(nnt_stream *stream);

NNT_DEFINE_AUTO(nnt_stream, nnt_stream_free)

/* Fails unless a file has as many bytes of data as its header promises. */
int nnt_stream_check_size(const nnt_stream *stream, uint64_t found_bytes, uint64_t promised_bytes,
                          nnt_error *err);

/* Fails if no compressed data of that size could keep the promise, which readers allocate by. */
int nnt_stream_check_packed_size(const nnt_stream *stream, uint64_t packed_bytes,
                                 uint64_t promised_bytes, nnt_error *err);
