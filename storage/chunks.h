/* Chunks: the bytes of tensors, stored once for each owner under their XXH3-128 hash. */
#pragma once

#include "storage/db.h"

/* In a transaction: makes `data` the chunk at `position` of a tensor. Returns 1 if it had to be
 * stored, 0 if the owner already had it, or an error. */
int nnt_chunk_put(nnt_db *db, uid_t owner, uint64_t tensor, uint64_t position, nnt_blob data,
                  nnt_error *err);

/* Reads and verifies it. `buffer` has room for NNT_STORE_CHUNK_BYTES, or is NULL. */
int nnt_chunk_get(nnt_db *db, uint64_t tensor, uint64_t position, void *buffer, size_t *size_bytes,
                  nnt_error *err);
