/* A check: verifies what is stored, a slice at a time with any other calls in between. */
#pragma once

#include <stdbool.h>

#include "storage/store.h"

/* These numbers equal those of the protocol. */
typedef enum {
    NNT_DAMAGED_DATABASE = 1,
    NNT_DAMAGED_MODEL = 2,
    NNT_DAMAGED_CHECKPOINT = 3,
    NNT_DAMAGED_DATASET = 4,
    NNT_DAMAGED_SAMPLES = 5,
    NNT_DAMAGED_CACHE = 6,
    NNT_DAMAGED_RUN = 7,
} nnt_damaged_kind;

typedef struct {
    nnt_damaged_kind kind; /* 0 if nothing was found. */
    uid_t owner;
    char name[NNT_STORE_MAX_NAME_BYTES + 1]; /* Of the model or dataset. */
    uint64_t id;                             /* Of the thing, or of the first sample. */
    uint64_t count;                          /* Of samples in a row, or 1. */
    nnt_error problem;
    nnt_error remedy;
} nnt_finding;

/* What has been verified, damaged or not. */
typedef struct {
    uint64_t models;
    uint64_t checkpoints;
    uint64_t datasets;
    uint64_t samples;
} nnt_check_counts;

typedef enum {
    NNT_CHECK_DONE,
    NNT_CHECK_GOES_ON,
    NNT_CHECK_WAITS, /* For another thread, so the next slice can come a little later. */
} nnt_check_progress;

typedef struct nnt_store_check nnt_store_check;

/* With `owner` NULL it is of every owner, and of the database's own structures. */
int nnt_store_check_new(nnt_store *store, const uid_t *owner, nnt_store_check **out,
                        nnt_error *err);
void nnt_store_check_free(nnt_store_check *check);

/* Reads about 1 MiB, and finds at most one thing. Returns an nnt_check_progress, or an error. */
int nnt_store_check_slice(nnt_store_check *check, nnt_finding *finding, nnt_error *err);

nnt_check_counts nnt_store_check_counts(const nnt_store_check *check);
