/* The daemon's fixed limits. docs/daemon.md states them for users. */
#pragma once

enum {
    NNT_MAX_CONNECTIONS = 512,
    NNT_MAX_THREADS = 256,

    /* For each connection. Beyond the first two it is not read until some requests are answered;
     * beyond the others, a request is refused. */
    NNT_MAX_BRIEF_CALLS = 16,
    NNT_MAX_CALL_BYTES = 1 << 20,
    NNT_MAX_LASTING_CALLS = 64,
    NNT_MAX_UPLOADS = 16,
    NNT_MAX_TEMPORARY_DATASETS = 4096,

    NNT_MAX_RUNNING_RUNS = 4,
    NNT_MAX_SHORT_JOBS = 4,
    NNT_MAX_QUEUED = 256, /* Runs, and likewise short jobs, of one user, with those under way. */
    NNT_MAX_WARM_MODELS = 4,
    NNT_EPOCHS_PER_BATCH = 1024, /* In one reply, and the most that wait to be stored. */

    /* How long others wait for a new runner to say how much memory it takes. */
    NNT_OFFER_MS = 200,
    NNT_WARM_MS = 60 * 1000,
    /* How long a runner may wait for a client to read its output. */
    NNT_STALL_MS = 60 * 1000,
    /* How long a runner has to make its checkpoint after `stop`. */
    NNT_CANCEL_GRACE_MS = 10 * 1000,
    NNT_SHUTDOWN_GRACE_MS = 60 * 1000,
    /* How soon the end of a run is stored again after that failed. */
    NNT_RETRY_END_MS = 1000,
    /* How long a runner has to exit after its last word. */
    NNT_EXIT_GRACE_MS = 10 * 1000,
};
