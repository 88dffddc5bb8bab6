/* Everything that happened to a simulated disk, in order, and when each change became durable.
 *
 * The disk promises no more than POSIX does. Syncing a file makes its bytes and length durable, but
 * not its name. Syncing a folder does that for the names in it. */
#pragma once

#include <glob.h>

#include "tests/crash/event.h"
#include "tests/support/daemon.h"

typedef struct {
    event event;      /* A rename is two changes: the new name's, and an unlink of the old one. */
    const char *data; /* Of a write. */
    size_t node;      /* The file or folder, whatever its name. The disk itself is 0. */
    size_t guardian;  /* The node whose sync makes this durable. */
    size_t durable_from; /* The first moment at which it is, or SIZE_MAX. */
} change;

/* A name, and the node that has it. */
typedef struct {
    const char *path;
    size_t node;
} disk_name;

/* Moment n is just after the first n changes. */
typedef struct {
    const char *disk;         /* The real folder. */
    const char *ignored_sync; /* If set, a pattern of paths whose syncs do nothing. */
    change *changes;
    size_t count;
    size_t start;      /* The changes before this moment stand for what was there at first. */
    size_t last_reply; /* The moment at which a client was last sent something. */
    size_t n_nodes;

    nnt_test_daemon *daemon;
    size_t capacity;
    size_t log_bytes_read;
    disk_name *names;
    size_t n_names;
    size_t names_capacity;
} history;

/* Gives the daemon an empty disk, on which its state folder will be. */
void history_init(history *h, nnt_test_daemon *daemon);
void history_clear(history *h);

/* Goes on from a moment of `earlier` with the power still on: what was unsynced still is. */
void history_continue(history *h, const history *earlier, size_t moment);

/* Programs that start before history_stop_recording() are recorded. Unless the history continues
 * another, what is on the disk now is taken as durable. */
void history_start_recording(history *h);
void history_stop_recording(void);

/* Adds what has been recorded since the last call. */
void history_catch_up(history *h);

/* What is really on the disk, each folder before its contents. Free it with globfree(). */
void history_list_disk(const history *h, glob_t *found);
