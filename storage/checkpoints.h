/* Checkpoints: named tensors, stored as chunks that one owner's checkpoints share. */
#pragma once

#include <stdbool.h>

#include "storage/store.h"

enum {
    NNT_STORE_CHUNK_BYTES = 256 << 10
};

typedef struct {
    const char *name;
    nnt_dtype dtype;
    size_t rank;
    uint64_t dims[NNT_MAX_RANK];
} nnt_stored_tensor;

/* What a job needs to read a checkpoint. */
typedef struct {
    nnt_stored_tensor *tensors; /* In the order written. */
    size_t n_tensors;
    nnt_blob state;
} nnt_manifest;

typedef struct {
    uint64_t id;
    uint64_t step;
    uint64_t run;        /* The one that made it, or 0. */
    uint64_t size_bytes; /* Of its tensors, shared or not. */
    int64_t created_unix_ms;
    bool current;
    bool kept; /* Saved on request, so retention leaves it alone. */
} nnt_stored_checkpoint;

/* How far a checkpoint has been verified. Zero-initialise it to start. */
typedef struct {
    uint64_t tensor;
    uint64_t position;
} nnt_chunk_cursor;

/* Writing. Any number of writers may be open, with other calls in between. A writer is committed
 * by nnt_store_model_add() or nnt_store_run_commit(); until then nothing of it is visible. After a
 * commit or any failure it can only be freed. It buffers about 1 MiB, and fails with -EDQUOT once
 * its new chunks take the owner past the quota. */

typedef struct nnt_checkpoint_writer nnt_checkpoint_writer;

int nnt_checkpoint_writer_new(nnt_store *store, uid_t owner, nnt_checkpoint_writer **out,
                              nnt_error *err);

/* Discards what was written, unless it was committed. */
void nnt_checkpoint_writer_free(nnt_checkpoint_writer *writer);
NNT_DEFINE_AUTO(nnt_checkpoint_writer, nnt_checkpoint_writer_free)

/* Starts the next tensor. The one before must be complete. */
int nnt_checkpoint_writer_add_tensor(nnt_checkpoint_writer *writer, const nnt_stored_tensor *tensor,
                                     nnt_error *err);

/* Adds that tensor's next NNT_STORE_CHUNK_BYTES, or the rest of it. */
int nnt_checkpoint_writer_add_chunk(nnt_checkpoint_writer *writer, const void *data,
                                    size_t size_bytes, nnt_error *err);

/* Adds, complete, the tensor called `name` of checkpoint `from`, without copying its data. Keep
 * `from` pinned until the writer is committed. */
int nnt_checkpoint_writer_reuse_tensor(nnt_checkpoint_writer *writer, uint64_t from,
                                       const char *name, nnt_error *err);

/* Reading. A pin keeps a checkpoint readable even if it, or its model, is removed or retired.
 * Pins are counted, and live in memory only. */

int nnt_store_checkpoint_pin(nnt_store *store, uid_t owner, uint64_t id, nnt_error *err);
void nnt_store_checkpoint_unpin(nnt_store *store, uint64_t id);

int nnt_store_checkpoint_manifest(nnt_store *store, uid_t owner, uint64_t id, nnt_region *region,
                                  nnt_manifest *out, nnt_error *err);

/* `buffer` has room for NNT_STORE_CHUNK_BYTES. A damaged chunk fails with -EBADMSG. */
int nnt_store_checkpoint_read_chunk(nnt_store *store, uid_t owner, uint64_t id, const char *tensor,
                                    uint64_t index, void *buffer, size_t *size_bytes,
                                    nnt_error *err);

/* Managing. These do not see a checkpoint that only a pin keeps. */

int nnt_store_checkpoint_get(nnt_store *store, uid_t owner, uint64_t id, nnt_stored_checkpoint *out,
                             nnt_error *err);

/* Oldest first. */
int nnt_store_checkpoint_list(nnt_store *store, uid_t owner, const char *model, nnt_region *region,
                              nnt_stored_checkpoint **out, size_t *count, nnt_error *err);

/* Makes one of the model's checkpoints its current one, once all of it has been verified. Each call
 * reads about 1 MiB, and returns 1 if it must be repeated. Other calls may come in between. */
int nnt_store_checkpoint_restore(nnt_store *store, uid_t owner, const char *model, uint64_t id,
                                 nnt_chunk_cursor *cursor, nnt_error *err);

/* Fails with -EBUSY for a current checkpoint, and for the latest of an unfinished run. */
int nnt_store_checkpoint_remove(nnt_store *store, uid_t owner, uint64_t id, nnt_error *err);
