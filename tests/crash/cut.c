/* Replays the changes that survive a power cut.
 *
 * Each unsynced change survives or not by itself, so a later one may land without an earlier one.
 * A torn write keeps any of its sectors, and may leave rubbish where it made the file longer. */
#include "tests/crash/cut.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/io.h"
#include "tests/support/test.h"

enum {
    SECTOR_BYTES = 512,
    RUBBISH = 0xa5,
};

typedef struct {
    char *bytes;
    size_t size_bytes;
    size_t capacity;
} contents;

typedef struct {
    contents *files;       /* By node. */
    const change **naming; /* The changes that gave the present names, oldest first. */
    size_t n_names;
    unsigned short random[3];
    double kept_share;
    double torn_share; /* Of the writes that are not kept. */
} replay;

static void extend(contents *file, size_t size_bytes, int filler)
{
    if (size_bytes <= file->size_bytes)
        return;
    assert_int_equal(nnt_reserve(&file->bytes, &file->capacity, size_bytes, 1), 0);
    memset(file->bytes + file->size_bytes, filler, size_bytes - file->size_bytes);
    file->size_bytes = size_bytes;
}

static void set_name(replay *r, const change *c)
{
    bool unlinks = c->event.kind == EVENT_UNLINK;
    size_t kept = 0;
    for (size_t i = 0; i < r->n_names; i++) {
        if (strcmp(r->naming[i]->event.path, c->event.path) != 0)
            r->naming[kept++] = r->naming[i];
    }
    r->n_names = kept;
    if (!unlinks)
        r->naming[r->n_names++] = c;
}

static void apply(replay *r, const change *c)
{
    contents *file = &r->files[c->node];
    size_t start = (size_t)c->event.offset;
    size_t size_bytes = (size_t)c->event.size_bytes;
    switch (c->event.kind) {
    case EVENT_WRITE:
        extend(file, start + size_bytes, 0);
        if (size_bytes && c->data)
            memcpy(file->bytes + start, c->data, size_bytes);
        break;
    case EVENT_TRUNCATE:
        extend(file, start, 0);
        file->size_bytes = start;
        break;
    case EVENT_EXTEND:
        extend(file, start, 0);
        break;
    case EVENT_PUNCH:
        if (start < file->size_bytes)
            memset(file->bytes + start, 0, nnt_min(size_bytes, file->size_bytes - start));
        break;
    case EVENT_SYNC:
        break;
    default:
        set_name(r, c);
    }
}

static void tear(replay *r, const change *whole)
{
    uint64_t start = whole->event.offset;
    uint64_t end = start + whole->event.size_bytes;
    if (whole->event.kind == EVENT_WRITE && erand48(r->random) < 0.5) {
        extend(&r->files[whole->node], (size_t)start, 0);
        extend(&r->files[whole->node], (size_t)end, RUBBISH);
    }
    change part = *whole;
    for (uint64_t at = start; at < end; at += part.event.size_bytes) {
        part.event.offset = at;
        part.event.size_bytes = nnt_min(SECTOR_BYTES - at % SECTOR_BYTES, end - at);
        part.data = whole->event.kind == EVENT_WRITE ? whole->data + (at - start) : NULL;
        if (erand48(r->random) < 0.5)
            apply(r, &part);
    }
}

/* A disk that loses little gets further into trouble than one that loses half, so both are tried.
 */
static void choose_luck(replay *r, size_t moment, unsigned luck)
{
    static const double kept_shares[] = {0.2, 0.5, 0.9, 0.99};
    uint64_t mixed = ((uint64_t)luck << 32 | moment) * 0x9e3779b97f4a7c15;
    mixed ^= mixed >> 29;
    memcpy(r->random, &mixed, sizeof r->random);
    r->kept_share = luck == CUT_LOSES_NOTHING;
    if (luck < CUT_FIRST_SEED)
        return;
    r->kept_share = kept_shares[(size_t)nrand48(r->random) % NNT_COUNT(kept_shares)];
    r->torn_share = erand48(r->random);
}

/* What was in a folder that has been lost is lost with it. */
static void write_out(const replay *r, const change *naming, const char *disk)
{
    NNT_AUTO_FREE char *path = nnt_format("%s%s", disk, naming->event.path);
    assert_non_null(path);
    if (naming->event.kind == EVENT_MKDIR) {
        assert_true(mkdir(path, 0700) == 0 || errno == ENOENT);
        return;
    }
    const contents *file = &r->files[naming->node];
    NNT_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        assert_int_equal(errno, ENOENT);
    else
        assert_int_equal(nnt_write_all(fd, file->bytes, file->size_bytes), 0);
}

void cut_power(const history *h, size_t moment, unsigned luck, const char *disk)
{
    NNT_AUTO_FREE contents *files = nnt_calloc(h->n_nodes, sizeof *files);
    NNT_AUTO_FREE const change **naming = nnt_calloc(h->n_names, sizeof(const change *));
    assert_true(files && naming);
    replay r = {.files = files, .naming = naming};
    choose_luck(&r, moment, luck);
    for (const change *c = h->changes; c < h->changes + moment; c++) {
        if (c->durable_from <= moment || erand48(r.random) < r.kept_share)
            apply(&r, c);
        else if (erand48(r.random) < r.torn_share)
            tear(&r, c);
    }
    for (size_t i = 0; i < r.n_names; i++)
        write_out(&r, naming[i], disk);
    for (size_t i = 0; i < h->n_nodes; i++)
        free(files[i].bytes);
}
