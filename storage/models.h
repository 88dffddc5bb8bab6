/* Models: a name, a description, and the checkpoint that is current. */
#pragma once

#include "storage/checkpoints.h"

/* The owner of published models. No user has this id. */
#define NNT_STORE_EVERYONE ((uid_t)-1)

typedef struct {
    const char *name;
    nnt_blob description;
    nnt_blob summary;
    uint64_t parameters;

    /* The store fills in the rest. */
    uint64_t id;
    uint64_t checkpoint; /* The current one. */
    int64_t created_unix_ms;
} nnt_stored_model;

/* Fails as nnt_store_model_add() would for this name, to refuse it before work is done. */
int nnt_store_model_check_new(nnt_store *store, uid_t owner, const char *name, nnt_error *err);

/* Creates a model of the writer's owner, and commits the writer as its current checkpoint, with
 * step 0 and `state`. Fills in the rest of `model`. Fails with -EEXIST if the name is taken. */
int nnt_store_model_add(nnt_store *store, nnt_stored_model *model, nnt_checkpoint_writer *writer,
                        nnt_blob state, nnt_error *err);

int nnt_store_model_get(nnt_store *store, uid_t owner, const char *name, nnt_region *region,
                        nnt_stored_model *out, nnt_error *err);

/* By name, with empty descriptions and summaries. */
int nnt_store_model_list(nnt_store *store, uid_t owner, nnt_region *region, nnt_stored_model **out,
                         size_t *count, nnt_error *err);

/* Removes it with its runs and checkpoints. Fails with -EBUSY while it has an unfinished run. */
int nnt_store_model_remove(nnt_store *store, uid_t owner, const char *name, nnt_error *err);
