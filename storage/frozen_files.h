/* Files of frozen weights, which runners stream from. They are a cache of what checkpoints hold: a
 * model has at most two, they count as its owner's, and they make way for anything that needs their
 * room. A file is never changed once kept, and its reader checks its seal (storage/seal.h). */
#pragma once

#include "storage/store.h"

typedef struct {
    uid_t owner;
    uint64_t model;
    uint64_t digest[2]; /* Of the weights' values, and of how the file holds them. */
} nnt_frozen_key;

/* A file that is being written. Zero-initialise it to start. */
typedef struct {
    nnt_frozen_key key;
    uint64_t staged; /* Its number, or 0 for none. */
    uint64_t size_bytes;
} nnt_frozen_draft;

/* Completes a key that has its owner and model. `layout` is any text that tells files apart. */
int nnt_store_frozen_digest(nnt_store *store, uint64_t checkpoint, char *const *tensors,
                            size_t n_tensors, const char *layout, nnt_frozen_key *key,
                            nnt_error *err);

/* Returns a read-only descriptor for the caller to close, or -1. */
int nnt_store_frozen_open(nnt_store *store, const nnt_frozen_key *key);

/* Gives the caller an empty file to fill. Fails if the quota or the disk has no room for it. */
int nnt_store_frozen_draft(nnt_store *store, const nnt_frozen_key *key, uint64_t size_bytes,
                           nnt_frozen_draft *draft, int *fd, nnt_error *err);

/* Each ends a draft, if there is one. */
void nnt_store_frozen_keep(nnt_store *store, nnt_frozen_draft *draft);
void nnt_store_frozen_discard(nnt_store *store, nnt_frozen_draft *draft);
