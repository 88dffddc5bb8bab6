/* Reads one member of a zip archive through libzip. */
#include <fcntl.h>
#include <stdio.h>
#include <zip.h>

#include "base/io.h"
#include "base/shortage.h"
#include "client/lib/data/stream.h"

enum {
    SKIP_BYTES = 16 << 10
};

typedef struct {
    nnt_stream base;
    zip_t *archive;
    zip_stat_t about;
    zip_file_t *file;
    uint64_t position;
    uint64_t data_start;
} member_stream;

/* zip_open() would lose its descriptor if it had no memory for the stream. */
struct zip *nnt_zip_open(const char *path)
{
    errno = 0;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file) {
        nnt_close(&fd);
        return NULL;
    }
    zip_source_t *source = zip_source_filep_create(file, 0, -1, NULL);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, NULL) : NULL;
    int cause = errno;
    if (!source)
        fclose(file);
    else if (!archive)
        zip_source_free(source);
    errno = cause;
    return archive;
}

/* Clear errno before the call that failed. */
static int fail_damaged(const nnt_stream *base, nnt_error *err)
{
    if (nnt_errno_is_shortage())
        return nnt_fail_errno(err, "cannot read %s", base->name);
    return nnt_fail(err, -EBADMSG, "%s is damaged: its zip data is corrupt", base->name);
}

static int read_member(nnt_stream *base, void *data, size_t size_bytes, nnt_error *err)
{
    member_stream *stream = (member_stream *)base;
    if (size_bytes > stream->about.size - stream->position)
        return nnt_fail(err, -ENODATA, "%s is truncated", base->name);
    for (size_t done = 0; done < size_bytes;) {
        errno = 0;
        zip_int64_t got = zip_fread(stream->file, (char *)data + done, size_bytes - done);
        if (got <= 0)
            return fail_damaged(base, err);
        done += (size_t)got;
    }
    stream->position += size_bytes;
    return 0;
}

static int begin_data(nnt_stream *base, uint64_t size_bytes, nnt_error *err)
{
    member_stream *stream = (member_stream *)base;
    stream->data_start = stream->position;
    return nnt_stream_check_size(base, stream->about.size - stream->position, size_bytes, err);
}

static int start_again(member_stream *stream, nnt_error *err)
{
    if (stream->file)
        zip_fclose(stream->file);
    stream->position = 0;
    errno = 0;
    stream->file = zip_fopen_index(stream->archive, stream->about.index, 0);
    if (!stream->file && nnt_errno_is_shortage())
        return nnt_fail_errno(err, "cannot read %s", stream->base.name);
    if (!stream->file)
        return nnt_fail(err, -EBADMSG, "cannot unpack %s: %s", stream->base.name,
                        zip_strerror(stream->archive));
    return 0;
}

/* Reading the bytes between keeps the checksum in force, which a true seek would not. */
static int seek(nnt_stream *base, uint64_t offset, nnt_error *err)
{
    member_stream *stream = (member_stream *)base;
    uint64_t target = stream->data_start + offset;
    if (target < stream->position)
        NNT_TRY(start_again(stream, err));
    while (stream->position < target) {
        char skipped[SKIP_BYTES];
        uint64_t left_bytes = target - stream->position;
        NNT_TRY(read_member(base, skipped, left_bytes < SKIP_BYTES ? left_bytes : SKIP_BYTES, err));
    }
    return 0;
}

/* The checksum is compared by the read that meets the end. */
static int finish(nnt_stream *base, nnt_error *err)
{
    const member_stream *stream = (member_stream *)base;
    char extra;
    errno = 0;
    return zip_fread(stream->file, &extra, 1) == 0 ? 0 : fail_damaged(base, err);
}

static void close_member(nnt_stream *base)
{
    const member_stream *stream = (member_stream *)base;
    if (stream->file)
        zip_fclose(stream->file);
    if (stream->archive)
        zip_discard(stream->archive);
}

int nnt_stream_open_member(const char *archive, const char *member, const char *name,
                           nnt_stream **stream, nnt_error *err)
{
    static const nnt_stream_ops ops = {read_member, begin_data, seek, finish, close_member};
    member_stream *made = nnt_calloc(1, sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    NNT_AUTO(nnt_stream) base = &made->base;
    *base = (nnt_stream){.ops = &ops, .name = name};

    made->archive = nnt_zip_open(archive);
    if (!made->archive || zip_stat(made->archive, member, 0, &made->about) < 0)
        return fail_damaged(base, err);
    NNT_TRY(nnt_stream_check_packed_size(base, made->about.comp_size, made->about.size, err));
    NNT_TRY(start_again(made, err));
    NNT_TRY(read_member(base, base->magic, sizeof base->magic, err));
    *stream = NNT_MOVE(base);
    return 0;
}
