/* Revisions: checkpoints that a model gets from its user rather than from a run. */
#pragma once

#include "storage/checkpoints.h"

typedef struct {
    const char *model;
    uint64_t model_id; /* Tells it from a later model of the same name. */
    uint64_t replaces; /* Unless 0, fail with -EAGAIN if this checkpoint is no longer current. */
    uint64_t step;
    nnt_blob state;
    bool becomes_current; /* If not, it is kept until it is removed. */
} nnt_revision;

/* Commits the writer as a checkpoint of the model. */
int nnt_store_revise(nnt_store *store, nnt_checkpoint_writer *writer, const nnt_revision *revision,
                     uint64_t *checkpoint, nnt_error *err);
