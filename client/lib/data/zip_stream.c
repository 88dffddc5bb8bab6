/* Reads one member of a zip archive through minizip. */
#include <unzip.h>

#include "base/checked.h"
#include "client/lib/data/stream.h"

enum {
    PIECE_BYTES = 1 << 20,
    SKIP_BYTES = 4096,
};

typedef struct {
    nnt_stream base;
    unzFile archive;
    uint64_t size_bytes;
    uint64_t position;
    uint64_t data_start;
} member_stream;

static int fail_damaged(const nnt_stream *base, nnt_error *err)
{
    return nnt_fail(err, -EBADMSG, "%s is damaged: its zip data is corrupt", base->name);
}

static int read_member(nnt_stream *base, void *data, size_t size_bytes, nnt_error *err)
{
    member_stream *stream = (member_stream *)base;
    if (size_bytes > stream->size_bytes - stream->position)
        return nnt_fail(err, -ENODATA, "%s is truncated", base->name);
    for (size_t done = 0; done < size_bytes;) {
        unsigned piece_bytes = (unsigned)nnt_min(size_bytes - done, PIECE_BYTES);
        int got = unzReadCurrentFile(stream->archive, (char *)data + done, piece_bytes);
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
    return nnt_stream_check_size(base, stream->size_bytes - stream->position, size_bytes, err);
}

static int seek(nnt_stream *base, uint64_t offset, nnt_error *err)
{
    member_stream *stream = (member_stream *)base;
    uint64_t target = stream->data_start + offset;
    if (target < stream->position) {
        if (unzOpenCurrentFile(stream->archive) != UNZ_OK)
            return fail_damaged(base, err);
        stream->position = 0;
    }
    while (stream->position < target) {
        char skipped[SKIP_BYTES];
        uint64_t left_bytes = target - stream->position;
        NNT_TRY(read_member(base, skipped, left_bytes < SKIP_BYTES ? left_bytes : SKIP_BYTES, err));
    }
    return 0;
}

static int finish(nnt_stream *base, nnt_error *err)
{
    const member_stream *stream = (member_stream *)base;
    return unzCloseCurrentFile(stream->archive) == UNZ_OK ? 0 : fail_damaged(base, err);
}

static void close_member(nnt_stream *base)
{
    const member_stream *stream = (member_stream *)base;
    if (stream->archive)
        unzClose(stream->archive);
}

/* Minizip 1.1 ignores the 64-bit sizes and offsets in a directory, where 64-bit programs run it. */
static int open_current(member_stream *stream, nnt_error *err)
{
    unz_file_info64 about;
    uint8_t extra_id[2] = {0};
    if (unzGetCurrentFileInfo64(stream->archive, &about, NULL, 0, extra_id, sizeof extra_id, NULL,
                                0) != UNZ_OK)
        return fail_damaged(&stream->base, err);
    bool is_zip64 = extra_id[0] == 1 && extra_id[1] == 0;
    bool opened = unzOpenCurrentFile(stream->archive) == UNZ_OK;
    if (is_zip64 && (!opened || about.uncompressed_size == UINT32_MAX))
        return nnt_fail(err, -EFBIG,
                        "%s needs zip64, as past 2 GiB, which is not supported; save the arrays "
                        "as .npy files",
                        stream->base.name);
    stream->size_bytes = about.uncompressed_size;
    if (!opened)
        return fail_damaged(&stream->base, err);
    return nnt_stream_check_packed_size(&stream->base, about.compressed_size, stream->size_bytes,
                                        err);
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

    made->archive = unzOpen64(archive);
    if (!made->archive || unzLocateFile(made->archive, member, 1) != UNZ_OK)
        return fail_damaged(base, err);
    NNT_TRY(open_current(made, err));
    NNT_TRY(read_member(base, base->magic, sizeof base->magic, err));
    *stream = NNT_MOVE(base);
    return 0;
}
