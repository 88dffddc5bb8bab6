/* Reads through zlib, which passes a plain file on as it is. */
#include "client/lib/data/stream.h"

#include <inttypes.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <zlib.h>

enum {
    /* Deflate's best case is 258 bytes from two bits. */
    MAX_DEFLATE_RATIO = 1032
};

typedef struct {
    nnt_stream base;
    gzFile file;
    struct stat about;
    z_off_t data_start;
} file_stream;

static int zlib_status(const file_stream *stream)
{
    int status;
    gzerror(stream->file, &status);
    return status;
}

static int fail_reading(const file_stream *stream, nnt_error *err)
{
    switch (zlib_status(stream)) {
    case Z_OK:
        return nnt_fail(err, -ENODATA, "%s is truncated: it ends after %jd bytes",
                        stream->base.name, (intmax_t)gztell(stream->file));
    case Z_BUF_ERROR:
        return nnt_fail(err, -ENODATA, "%s is truncated: its gzip data ends early",
                        stream->base.name);
    case Z_ERRNO:
        return nnt_fail_errno(err, "cannot read %s", stream->base.name);
    case Z_MEM_ERROR:
        return nnt_fail_memory(err);
    default:
        return nnt_fail(err, -EBADMSG, "%s is damaged: its gzip data is corrupt",
                        stream->base.name);
    }
}

static int read_file(nnt_stream *base, void *data, size_t size_bytes, nnt_error *err)
{
    file_stream *stream = (file_stream *)base;
    return gzfread(data, 1, size_bytes, stream->file) == size_bytes ? 0 : fail_reading(stream, err);
}

static int begin_data(nnt_stream *base, uint64_t size_bytes, nnt_error *err)
{
    file_stream *stream = (file_stream *)base;
    stream->data_start = gztell(stream->file);
    if (!S_ISREG(stream->about.st_mode))
        return 0;
    if (!gzdirect(stream->file))
        return nnt_stream_check_packed_size(base, (uint64_t)stream->about.st_size, size_bytes, err);
    uint64_t found_bytes = (uint64_t)(stream->about.st_size - stream->data_start);
    return nnt_stream_check_size(base, found_bytes, size_bytes, err);
}

static int seek(nnt_stream *base, uint64_t offset, nnt_error *err)
{
    file_stream *stream = (file_stream *)base;
    z_off_t target = stream->data_start + (z_off_t)offset;
    if (gztell(stream->file) != target && gzseek(stream->file, target, SEEK_SET) < 0)
        return nnt_fail(err, -ESPIPE, "cannot seek in %s", stream->base.name);
    return 0;
}

static int finish(nnt_stream *base, nnt_error *err)
{
    file_stream *stream = (file_stream *)base;
    if (zlib_status(stream) != Z_OK)
        return fail_reading(stream, err);
    /* If a read used up the file just as it filled its buffer, zlib takes that for a proper end.
     * Forgetting the end makes it look for the trailer. */
    gzclearerr(stream->file);
    bool is_too_long = gzgetc(stream->file) >= 0;
    if (zlib_status(stream) != Z_OK)
        return fail_reading(stream, err);
    if (is_too_long)
        return nnt_fail(err, -EINVAL, "%s is too long: it has more data than its header promises",
                        stream->base.name);
    return 0;
}

static void close_file(nnt_stream *base)
{
    file_stream *stream = (file_stream *)base;
    if (stream->file)
        gzclose(stream->file);
}

int nnt_stream_open(const char *path, nnt_stream **stream, nnt_error *err)
{
    static const nnt_stream_ops ops = {read_file, begin_data, seek, finish, close_file};
    file_stream *made = nnt_calloc(1, sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    NNT_AUTO(nnt_stream) base = &made->base;
    *base = (nnt_stream){.ops = &ops, .name = path};
    made->file = gzopen(path, "rbe");
    if (!made->file || stat(path, &made->about) < 0)
        return nnt_fail_errno(err, "cannot read %s", path);
    if (S_ISREG(made->about.st_mode) && made->about.st_size == 0)
        return nnt_fail(err, -ENODATA, "%s is empty", path);

    NNT_TRY(read_file(base, base->magic, sizeof base->magic, err));
    *stream = NNT_MOVE(base);
    return 0;
}

void nnt_stream_free(nnt_stream *stream)
{
    if (stream)
        stream->ops->close(stream);
    free(stream);
}

int nnt_stream_check_size(const nnt_stream *stream, uint64_t found_bytes, uint64_t promised_bytes,
                          nnt_error *err)
{
    if (found_bytes == promised_bytes)
        return 0;
    return nnt_fail(err, found_bytes < promised_bytes ? -ENODATA : -EINVAL,
                    "%s is %s: it has %" PRIu64 " bytes of data, and its header promises %" PRIu64,
                    stream->name, found_bytes < promised_bytes ? "truncated" : "too long",
                    found_bytes, promised_bytes);
}

int nnt_stream_check_packed_size(const nnt_stream *stream, uint64_t packed_bytes,
                                 uint64_t promised_bytes, nnt_error *err)
{
    if (promised_bytes / MAX_DEFLATE_RATIO <= packed_bytes)
        return 0;
    return nnt_fail(err, -ENODATA,
                    "%s is truncated: its %" PRIu64 " compressed bytes cannot hold the %" PRIu64
                    " that its header promises",
                    stream->name, packed_bytes, promised_bytes);
}
