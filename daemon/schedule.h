/* Decides which work may start, and which must make way. It is a pure function, which knows no
 * process and no clock. Inference is not scheduled here: it has runners of its own, so it never
 * waits for training. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    NNT_WORK_RUN,
    NNT_WORK_SHORT,      /* Adding, evaluating or exporting a model, for a client that waits. */
    NNT_WORK_BACKGROUND, /* A run that goes on only while no other run wants to. */
} nnt_work_kind;

typedef enum {
    NNT_WORK_WAITING,
    NNT_WORK_ACTIVE,
    NNT_WORK_STALLED,  /* Started, but waiting for its client to read. */
    NNT_WORK_YIELDING, /* Told to make way. It still has its slot and its model. */
} nnt_work_state;

typedef enum {
    NNT_VERDICT_GO,
    NNT_VERDICT_WAIT_FOR_MODEL, /* Another run has the model, or is ahead in line for it. */
    NNT_VERDICT_WAIT_FOR_SLOT,
    NNT_VERDICT_WAIT_FOR_CLIENT,     /* Its client has yet to read the output of another job. */
    NNT_VERDICT_WAIT_FOR_FOREGROUND, /* Only for background work. */
    NNT_VERDICT_YIELD,               /* Only for active work that can. */
} nnt_verdict;

typedef struct nnt_work {
    struct nnt_work *next; /* In order of arrival. */
    nnt_work_kind kind;
    nnt_work_state state;
    const char *model;  /* Of a run. */
    const void *client; /* The connection that asked for it, or NULL. */
    uint32_t user;
    bool can_yield;
    uint64_t started_ms; /* When it last started, or 0. */

    nnt_verdict verdict;
    const struct nnt_work *blocker; /* With NNT_VERDICT_WAIT_FOR_MODEL. */
} nnt_work;

typedef struct {
    size_t runs;
    size_t short_jobs;
    size_t background_runs;
} nnt_slots;

/* Sets the verdict of everything in the list. Work that started before `turn_began_ms` has had its
 * turn, and yields to a user who has fewer slots. */
void nnt_schedule(nnt_work *list, nnt_slots slots, uint64_t turn_began_ms);
