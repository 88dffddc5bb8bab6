/* A record is a length of 8 bytes, its checksum, that many bytes of event, and their checksum.
 * Numbers are little-endian, and checksums have 4 bytes. */
#include "client/lib/tensorboard/event_file.h"

#include <endian.h>
#include <fcntl.h>
#include <iconv.h>
#include <isa-l/crc.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/shortage.h"
#include "proto/frame.h"

enum {
    LENGTH_BYTES = 8,
    CHECKSUM_BYTES = 4,
    HEAD_BYTES = LENGTH_BYTES + CHECKSUM_BYTES,
    MAX_EVENT_BYTES = 256 << 20,
};

struct nnt_event_file {
    const char *path;
    int fd;
    uint64_t size_bytes; /* Of its sound records. */
};

/* CRC-32C, masked by a rotation and an addition, as it is stored. */
static uint32_t checksum_of(uint8_t *data, size_t size_bytes)
{
    uint32_t crc = ~crc32_iscsi(data, (int)size_bytes, UINT32_MAX);
    return htole32((crc >> 15 | crc << 17) + 0xa282ead8U);
}

static void append_checksum(uint8_t *data, size_t size_bytes)
{
    uint32_t checksum = checksum_of(data, size_bytes);
    memcpy(data + size_bytes, &checksum, sizeof checksum);
}

/* Reads data and the checksum after it. Returns 1 if both are there and agree, or else 0. */
static int read_checked(const nnt_event_file *file, uint64_t offset, uint8_t *data,
                        size_t size_bytes, nnt_error *err)
{
    int rc = nnt_pread_all(file->fd, data, size_bytes + CHECKSUM_BYTES, offset);
    if (rc < 0)
        return rc == -ENODATA ? 0 : nnt_fail_errno(err, "cannot read %s", file->path);
    uint32_t checksum = checksum_of(data, size_bytes);
    return memcmp(data + size_bytes, &checksum, sizeof checksum) == 0;
}

/* Returns 1 if there was another sound record, or else 0. */
static int read_record(nnt_event_file *file, nnt_event_handler handle, void *context,
                       nnt_error *err)
{
    uint8_t head[HEAD_BYTES];
    int found = read_checked(file, file->size_bytes, head, LENGTH_BYTES, err);
    if (found <= 0)
        return found;
    uint64_t length;
    memcpy(&length, head, sizeof length);
    length = le64toh(length);
    if (length > MAX_EVENT_BYTES)
        return 0;

    NNT_AUTO_FREE uint8_t *body = nnt_malloc(length + CHECKSUM_BYTES);
    if (!body)
        return nnt_fail_memory(err);
    found = read_checked(file, file->size_bytes + HEAD_BYTES, body, length, err);
    if (found <= 0)
        return found;
    errno = 0;
    Nnt__Tb__Event *event = nnt__tb__event__unpack(NULL, length, body);
    if (!event)
        return nnt_fail_unless_short(err, -EBADMSG, "cannot decode an event of %s", file->path);
    handle(context, event);
    nnt__tb__event__free_unpacked(event, NULL);
    file->size_bytes += HEAD_BYTES + length + CHECKSUM_BYTES;
    return 1;
}

static int write_version(nnt_event_file *file, nnt_error *err)
{
    Nnt__Tb__Event event = NNT__TB__EVENT__INIT;
    NNT_PB_SET(&event, unix_seconds, (double)nnt_clock_unix_ms() / 1000);
    event.version = (char *)"brain.Event:2";
    return nnt_event_file_append(file, &event, err);
}

int nnt_event_file_open(const char *path, nnt_event_handler handle, void *context,
                        nnt_event_file **file, nnt_error *err)
{
    NNT_AUTO(nnt_event_file) made = nnt_malloc(sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    *made = (nnt_event_file){.path = path};
    /* Others can guess the name, and may be able to put a link in the folder. */
    made->fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (made->fd < 0)
        return nnt_fail_errno(err, "cannot write %s", path);
    /* Some file systems have no locks. */
    if (flock(made->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return nnt_fail(err, -EBUSY, "another export is writing %s", path);

    for (int found = 1; found;) {
        found = read_record(made, handle, context, err);
        NNT_TRY(found);
    }
    if (ftruncate(made->fd, (off_t)made->size_bytes) < 0)
        return nnt_fail_errno(err, "cannot write %s", path);
    if (made->size_bytes == 0)
        NNT_TRY(write_version(made, err));
    *file = NNT_MOVE(made);
    return 0;
}

int nnt_event_file_append(nnt_event_file *file, const Nnt__Tb__Event *event, nnt_error *err)
{
    size_t length = nnt__tb__event__get_packed_size(event);
    if (length > MAX_EVENT_BYTES)
        return nnt_fail(err, -EMSGSIZE, "an event for %s would take over %d MiB", file->path,
                        MAX_EVENT_BYTES >> 20);
    size_t size_bytes = HEAD_BYTES + length + CHECKSUM_BYTES;
    NNT_AUTO_FREE uint8_t *record = nnt_malloc(size_bytes);
    if (!record)
        return nnt_fail_memory(err);
    uint64_t stored_length = htole64(length);
    memcpy(record, &stored_length, sizeof stored_length);
    append_checksum(record, LENGTH_BYTES);
    nnt__tb__event__pack(event, record + HEAD_BYTES);
    append_checksum(record + HEAD_BYTES, length);

    if (nnt_pwrite_all(file->fd, record, size_bytes, file->size_bytes) < 0)
        return nnt_fail_errno(err, "cannot write %s", file->path);
    file->size_bytes += size_bytes;
    return 0;
}

int nnt_event_file_sync(nnt_event_file *file, nnt_error *err)
{
    return fdatasync(file->fd) < 0 ? nnt_fail_errno(err, "cannot write %s", file->path) : 0;
}

void nnt_event_file_free(nnt_event_file *file)
{
    if (!file)
        return;
    nnt_close(&file->fd);
    free(file);
}

char *nnt_event_text(char *text)
{
    if (!text)
        return NULL;
    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    if ((intptr_t)decoder == -1)
        return NULL;
    char *next = text;
    for (size_t left = strlen(text); left > 0;) {
        char scratch[256];
        char *out = scratch;
        size_t room = sizeof scratch;
        if (iconv(decoder, &next, &left, &out, &room) == SIZE_MAX && errno != E2BIG)
            *next = '_';
    }
    iconv_close(decoder);
    return text;
}
