/* Reads through zlib, which passes a plain file on as it is. */
#include "client/lib/data/stream.h"

#include <inttypes.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <zlib.h>

struct nnt_stream {
    const char *path;
    gzFile file;
    struct stat about;
    z_off_t data_start;
    uint8_t magic[NNT_STREAM_MAGIC_BYTES];
};

static int zlib_status(const nnt_stream *stream)
{
    int status;
    gzerror(stream->file, &status);
    return status;
}

static int fail_reading(const nnt_stream *stream, nnt_error *err)
{
    switch (zlib_status(stream)) {
    case Z_OK:
        return nnt_fail(err, -ENODATA, "%s is truncated: it ends after %jd bytes", stream->path,
                        (intmax_t)gztell(stream->file));
    case Z_BUF_ERROR:
        return nnt_fail(err, -ENODATA, "%s is truncated: its gzip data ends early", stream->path);
    case Z_ERRNO:
        return nnt_fail_errno(err, "cannot read %s", stream->path);
    case Z_MEM_ERROR:
        return nnt_fail_memory(err);
    default:
        return nnt_fail(err, -EBADMSG, "%s is damaged: its gzip data is corrupt", stream->path);
    }
}

int nnt_stream_open(const char *path, nnt_stream **stream, nnt_error *err)
{
    NNT_AUTO(nnt_stream) made = nnt_calloc(1, sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    made->path = path;
    made->file = gzopen(path, "rbe");
    if (!made->file || stat(path, &made->about) < 0)
        return nnt_fail_errno(err, "cannot read %s", path);
    if (S_ISREG(made->about.st_mode) && made->about.st_size == 0)
        return nnt_fail(err, -ENODATA, "%s is empty", path);

    NNT_TRY(nnt_stream_read(made, made->magic, sizeof made->magic, err));
    *stream = NNT_MOVE(made);
    return 0;
}

void nnt_stream_free(nnt_stream *stream)
{
    if (stream && stream->file)
        gzclose(stream->file);
    free(stream);
}

const uint8_t *nnt_stream_magic(const nnt_stream *stream)
{
    return stream->magic;
}

int nnt_stream_read(nnt_stream *stream, void *data, size_t size_bytes, nnt_error *err)
{
    return gzfread(data, 1, size_bytes, stream->file) == size_bytes ? 0 : fail_reading(stream, err);
}

int nnt_stream_begin_data(nnt_stream *stream, uint64_t size_bytes, nnt_error *err)
{
    stream->data_start = gztell(stream->file);
    if (!gzdirect(stream->file) || !S_ISREG(stream->about.st_mode))
        return 0;
    uint64_t found_bytes = (uint64_t)(stream->about.st_size - stream->data_start);
    if (found_bytes == size_bytes)
        return 0;
    return nnt_fail(err, found_bytes < size_bytes ? -ENODATA : -EINVAL,
                    "%s is %s: it has %" PRIu64 " bytes of data, and its header promises %" PRIu64,
                    stream->path, found_bytes < size_bytes ? "truncated" : "too long", found_bytes,
                    size_bytes);
}

int nnt_stream_seek(nnt_stream *stream, uint64_t offset, nnt_error *err)
{
    z_off_t target = stream->data_start + (z_off_t)offset;
    if (gztell(stream->file) != target && gzseek(stream->file, target, SEEK_SET) < 0)
        return nnt_fail(err, -ESPIPE, "cannot seek in %s", stream->path);
    return 0;
}

int nnt_stream_finish(nnt_stream *stream, nnt_error *err)
{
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
                        stream->path);
    return 0;
}
