/* Turns the recorder's log into changes to files and folders. */
#include "tests/crash/history.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/io.h"
#include "tests/e2e/ctl.h"

#define LOG_NAME "recorded"
#define NO_NODE SIZE_MAX

/* The node that the recorded programs see under that path. */
static size_t *node_at(history *h, const char *path, size_t length)
{
    for (size_t i = 0; i < h->n_names; i++) {
        if (strlen(h->names[i].path) == length && strncmp(h->names[i].path, path, length) == 0)
            return &h->names[i].node;
    }
    assert_int_equal(nnt_reserve(&h->names, &h->names_capacity, h->n_names + 1, sizeof *h->names),
                     0);
    h->names[h->n_names] = (disk_name){text_of(h->daemon, "%.*s", (int)length, path), NO_NODE};
    return &h->names[h->n_names++].node;
}

static void add(history *h, const event *e, const char *data, size_t node, size_t guardian)
{
    assert_int_equal(nnt_reserve(&h->changes, &h->capacity, h->count + 1, sizeof *h->changes), 0);
    h->changes[h->count++] = (change){*e, data, node, guardian, SIZE_MAX};
}

static void change_name(history *h, event_kind kind, const char *path, size_t node)
{
    event e = {.kind = kind};
    snprintf(e.path, sizeof e.path, "%s", path);
    add(h, &e, NULL, node, *node_at(h, path, (size_t)(strrchr(path, '/') - path)));
    *node_at(h, path, strlen(path)) = kind == EVENT_UNLINK ? NO_NODE : node;
}

static void sync_node(history *h, const event *e, size_t node)
{
    if (h->ignored_sync && fnmatch(h->ignored_sync, e->path, 0) == 0)
        return;
    add(h, e, NULL, node, node);
    for (change *c = h->changes; c < h->changes + h->count; c++) {
        if (c->guardian == node && c->durable_from == SIZE_MAX)
            c->durable_from = h->count;
    }
}

static void take_event(history *h, const event *e, const char *data)
{
    size_t node = *node_at(h, e->path, strlen(e->path));
    if (e->kind == EVENT_REPLY) {
        h->last_reply = h->count;
    } else if (e->kind == EVENT_CREATE || e->kind == EVENT_MKDIR) {
        if (node == NO_NODE)
            change_name(h, (event_kind)e->kind, e->path, h->n_nodes++);
    } else if (node == NO_NODE) {
        /* The file has no name any more. */
    } else if (e->kind == EVENT_RENAME) {
        change_name(h, EVENT_RENAME, e->new_path, node);
        change_name(h, EVENT_UNLINK, e->path, node);
    } else if (e->kind == EVENT_UNLINK) {
        change_name(h, EVENT_UNLINK, e->path, node);
    } else if (e->kind == EVENT_SYNC) {
        sync_node(h, e, node);
    } else {
        add(h, e, data, node, node);
    }
}

void history_catch_up(history *h)
{
    NNT_AUTO_CLOSE int fd = open(nnt_test_path(h->daemon, LOG_NAME), O_RDONLY | O_CLOEXEC);
    event e;
    while (nnt_pread_all(fd, &e, sizeof e, h->log_bytes_read) == 0) {
        size_t size_bytes = e.kind == EVENT_WRITE ? (size_t)e.size_bytes : 0;
        char *data = nnt_region_alloc(&h->daemon->region, size_bytes + 1, 1);
        assert_non_null(data);
        if (nnt_pread_all(fd, data, size_bytes, h->log_bytes_read + sizeof e) < 0)
            return;
        h->log_bytes_read += sizeof e + size_bytes;
        take_event(h, &e, data);
    }
}

static void take_existing(history *h, const char *path)
{
    struct stat about;
    assert_int_equal(stat(path, &about), 0);
    event e = {.kind = S_ISDIR(about.st_mode) ? EVENT_MKDIR : EVENT_CREATE};
    snprintf(e.path, sizeof e.path, "%s", path + strlen(h->disk));
    take_event(h, &e, NULL);
    if (e.kind == EVENT_MKDIR)
        return;
    e.kind = EVENT_WRITE;
    e.size_bytes = (uint64_t)about.st_size;
    take_event(h, &e, nnt_test_read(h->daemon, path, NULL));
}

void history_list_disk(const history *h, glob_t *found)
{
    *found = (glob_t){0};
    glob(text_of(h->daemon, "%s/*", h->disk), 0, NULL, found);
    glob(text_of(h->daemon, "%s/*/*", h->disk), GLOB_APPEND, NULL, found);
    glob(text_of(h->daemon, "%s/*/*/*", h->disk), GLOB_APPEND, NULL, found);
}

static void take_disk_as_durable(history *h)
{
    glob_t found;
    history_list_disk(h, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        take_existing(h, found.gl_pathv[i]);
    globfree(&found);
    for (size_t i = 0; i < h->count; i++)
        h->changes[i].durable_from = 0;
}

void history_continue(history *h, const history *earlier, size_t moment)
{
    h->n_nodes = earlier->n_nodes;
    for (const change *c = earlier->changes; c < earlier->changes + moment; c++) {
        add(h, &c->event, c->data, c->node, c->guardian);
        if (c->durable_from <= moment)
            h->changes[h->count - 1].durable_from = c->durable_from;
        *node_at(h, c->event.path, strlen(c->event.path)) =
            c->event.kind == EVENT_UNLINK ? NO_NODE : c->node;
    }
}

void history_start_recording(history *h)
{
    if (h->count == 0)
        take_disk_as_durable(h);
    h->start = h->count;

    setenv(RECORDER_LOG, nnt_test_write_text(h->daemon, LOG_NAME, ""), 1);
    setenv(RECORDER_DISK, h->disk, 1);
    setenv("LD_PRELOAD", NNT_RECORDER, 1);
}

void history_stop_recording(void)
{
    unsetenv("LD_PRELOAD");
}

void history_init(history *h, nnt_test_daemon *daemon)
{
    NNT_AUTO_FREE char *folder = realpath(daemon->folder, NULL);
    assert_non_null(folder);
    *h = (history){.daemon = daemon, .disk = text_of(daemon, "%s/disk", folder), .n_nodes = 1};
    assert_int_equal(mkdir(h->disk, 0700), 0);
    daemon->state_dir = text_of(daemon, "%s/state", h->disk);
    *node_at(h, "", 0) = 0;
}

void history_clear(history *h)
{
    free(h->changes);
    free(h->names);
}
