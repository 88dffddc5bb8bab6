/* A private nntd in a scratch folder, and programs run against it. Every function fails the
 * running cmocka test if it cannot do its job. Returned text lasts until the daemon is freed. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "base/region.h"

typedef struct {
    const char *folder; /* Holds the three paths below, and whatever the test writes. */
    const char *socket;
    const char *state_dir;
    const char *log;            /* The standard error of nntd and its runners, over all restarts. */
    const char *plugin_dir;     /* For the next start, or NULL. */
    const char *option;         /* Likewise, such as "--memory=64M". */
    const char *const *options; /* Likewise, several, ending with NULL. */
    pid_t pid;                  /* 0 while it is stopped. */
    nnt_region region;
} nnt_test_daemon;

/* Makes the folder, and starts nothing. */
nnt_test_daemon *nnt_test_daemon_new(void);

/* Stops it if it runs, as nnt_test_daemon_stop does, and removes the folder. */
void nnt_test_daemon_free(nnt_test_daemon *daemon);

/* Starts or restarts nntd and waits until it listens. It dies with the calling thread. In place of
 * /sys and /proc it reads sys/ and proc/ in the scratch folder, every 10 ms. */
void nnt_test_daemon_start(nnt_test_daemon *daemon);

/* Sends SIGTERM, and expects exit status 0 and no sanitizer report in the log. */
void nnt_test_daemon_stop(nnt_test_daemon *daemon);

/* Sends SIGKILL, and waits for the end. */
void nnt_test_daemon_kill(nnt_test_daemon *daemon);

/* A cmocka fixture, for one test or a group, whose state is a started nnt_test_daemon. */
int nnt_test_daemon_setup(void **state);
int nnt_test_daemon_teardown(void **state);

/* Files. A relative name is in the scratch folder. Writing returns the whole path. */

const char *nnt_test_path(nnt_test_daemon *daemon, const char *name);
const char *nnt_test_write(nnt_test_daemon *daemon, const char *name, const void *data,
                           size_t size_bytes);
const char *nnt_test_write_text(nnt_test_daemon *daemon, const char *name, const char *text);

/* The contents, with a NUL after them. `size_bytes` may be NULL. */
const void *nnt_test_read(nnt_test_daemon *daemon, const char *name, size_t *size_bytes);

/* Programs. Each runs in the scratch folder with NNT_SOCKET set and XDG_STATE_HOME and
 * XDG_RUNTIME_DIR inside that folder. `argv[0]` is a whole path or a name in the build's bin/. */

typedef struct {
    pid_t pid;
    const char *out_path;
    const char *err_path;
} nnt_test_process;

typedef struct {
    int status; /* The exit status, or 128 plus the signal that ended it. */
    const char *out;
    const char *err;
} nnt_test_outcome;

nnt_test_process nnt_test_spawn(nnt_test_daemon *daemon, const char *const *argv);

/* Waits for the end, and expects no sanitizer report. */
nnt_test_outcome nnt_test_finish(nnt_test_daemon *daemon, nnt_test_process process);

#define NNT_TEST_ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* As in `nnt_test_run(daemon, "nntctl", "status")`. */
#define nnt_test_run(daemon, ...)                                                                  \
    nnt_test_finish((daemon), nnt_test_spawn((daemon), NNT_TEST_ARGV(__VA_ARGS__)))

/* Waiting. */

/* Pauses briefly, or fails the test if `*since_seconds`, which starts as 0, is long past. */
void nnt_test_keep_waiting(double *since_seconds, const char *condition);

#define nnt_test_wait_until(condition)                                                             \
    for (double wait_since_seconds = 0; !(condition);)                                             \
    nnt_test_keep_waiting(&wait_since_seconds, #condition)
