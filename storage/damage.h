/* Verifies what the database holds, and finds the way out of damage. Damage is -EBADMSG. Nothing
 * here asks who owns a thing. */
#pragma once

#include "storage/internal.h"

#define NNT_REMEDY_MODEL "remove the model and add it again"
#define NNT_REMEDY_CURRENT "restore one of its checkpoints"
#define NNT_REMEDY_DATASET "remove the dataset and add it again"
#define NNT_REMEDY_BACKUP "restore a backup, or move the state folder away to start afresh"

/* These compare a row with its checksum. Their messages name neither the thing nor a remedy. */
int nnt_model_verify(nnt_store *store, uint64_t id, nnt_error *err);
int nnt_model_verify_current(nnt_store *store, uint64_t id, nnt_error *err);
int nnt_manifest_verify(nnt_store *store, uint64_t checkpoint, nnt_error *err);
int nnt_dataset_verify(nnt_store *store, uint64_t id, nnt_error *err);
int nnt_preprocessing_verify(nnt_store *store, uint64_t dataset, nnt_error *err);

/* Fails unless a row that was found through an index is the one that was sought. */
int nnt_store_confirm_index(nnt_store *store, nnt_sql is_sought, nnt_error *err);

/* Verifies the manifest at first, and then about 1 MiB of chunks. Returns 1 if there are more.
 * One that is deleted meanwhile counts as damaged. */
int nnt_checkpoint_verify_some(nnt_store *store, uint64_t id, nnt_chunk_cursor *cursor,
                               nnt_error *err);

/* In SQL: a model's checkpoints, those that best replace the current one first. */
#define NNT_BEST_REPLACEMENT_FIRST "promotion DESC, id DESC"

/* The remedy for a damaged checkpoint. `good` is one that can replace a current one, or 0. */
nnt_error nnt_checkpoint_remedy(uint64_t id, const char *model, bool current, uint64_t good);

/* Returns `code`. If that means damage, it adds the checkpoint, its model and the remedy to `err`,
 * for which it may read a few MiB of the model's other checkpoints. */
int nnt_checkpoint_explain(nnt_store *store, uint64_t id, int code, nnt_error *err);
