/* Decides which work may start. It is a pure function, which knows no process and no clock.
 * Inference is not scheduled here: it has runners of its own, so it never waits for training. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum {
    NNT_WORK_RUN,
    NNT_WORK_SHORT, /* Adding, evaluating or exporting a model, for a client that waits. */
} nnt_work_kind;

typedef enum {
    NNT_WORK_WAITING,
    NNT_WORK_ACTIVE,
    NNT_WORK_STALLED, /* Started, but waiting for its client to read. */
} nnt_work_state;

typedef enum {
    NNT_VERDICT_GO,
    NNT_VERDICT_WAIT_FOR_MODEL, /* Another run has the model, or is ahead in line for it. */
    NNT_VERDICT_WAIT_FOR_SLOT,
    NNT_VERDICT_WAIT_FOR_CLIENT, /* Its client has yet to read the output of another job. */
} nnt_verdict;

typedef struct nnt_work {
    struct nnt_work *next; /* In order of arrival. */
    nnt_work_kind kind;
    nnt_work_state state;
    const char *model;  /* Of a run. */
    const void *client; /* Of a short job. */
    uint32_t user;

    nnt_verdict verdict;
    const struct nnt_work *blocker; /* With NNT_VERDICT_WAIT_FOR_MODEL. */
} nnt_work;

typedef struct {
    size_t runs;
    size_t short_jobs;
} nnt_slots;

/* Sets the verdict of everything in the list. What has started always goes on. */
void nnt_schedule(nnt_work *list, nnt_slots slots);
