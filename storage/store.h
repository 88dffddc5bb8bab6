/* The daemon's state folder: one SQLite database, and a file for each dataset.
 *
 * These rules hold for every header in this folder but records.h:
 * - A store and its writers are used from one thread at a time. Calls block.
 * - A change is atomic, and durable when its call returns.
 * - Everything has an owner, and what another user owns is not found (-ENOENT).
 * - Ids start at 1 and are never reused; 0 means none.
 * - Results point into the caller's region. Arguments are borrowed for the call.
 * - Error messages name the object, and are fit to show to its owner. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/alloc.h"
#include "base/error.h"
#include "base/region.h"

enum {
    NNT_STORE_MAX_NAME_BYTES = 255
};

typedef struct nnt_store nnt_store;

/* Bytes that the store keeps without reading them. */
typedef struct {
    const void *data;
    size_t size_bytes;
} nnt_blob;

/* What one owner has. */
typedef struct {
    uint64_t models;
    uint64_t datasets;     /* Without temporary ones. */
    uint64_t stored_bytes; /* Chunks, each counted once, datasets and frozen weights. */
    uint64_t staged_bytes; /* Of uploads under way. */
} nnt_store_usage;

/* Creates the folder and its parents if need be, locks it, and sweeps what a crash left. Fails
 * with -EBUSY if another process has it open, -EPROTO if a newer version wrote it, and -EBADMSG if
 * its database is beyond opening. None of these changes the folder. */
int nnt_store_open(const char *folder, nnt_store **out, nnt_error *err);

/* Free its writers first. Pins and holds end with it. */
void nnt_store_close(nnt_store *store);
NNT_DEFINE_AUTO(nnt_store, nnt_store_close)

/* The folder's absolute path. Any thread may call this. */
const char *nnt_store_folder(const nnt_store *store);

int nnt_store_get_usage(nnt_store *store, uid_t owner, nnt_store_usage *out, nnt_error *err);

/* Fails with -ENOSPC if writing that much would leave the disk nearly full. Writers check it
 * themselves, and so does nnt_store_stage(). */
int nnt_store_check_room(nnt_store *store, uint64_t size_bytes, nnt_error *err);

/* Limits what each owner has stored and staged. 0, as at first, is no limit. */
void nnt_store_set_quota(nnt_store *store, uint64_t quota_bytes);

/* Fails with -EDQUOT if that much more would take the owner past the quota. */
int nnt_store_check_quota(nnt_store *store, uid_t owner, uint64_t size_bytes, nnt_error *err);

/* Before bytes are written to a spool or a staged file: checks the quota and the room, and counts
 * them as the owner's. Unstage them when the file is discarded or becomes something stored. */
int nnt_store_stage(nnt_store *store, uid_t owner, uint64_t size_bytes, nnt_error *err);
void nnt_store_unstage(nnt_store *store, uid_t owner, uint64_t size_bytes);

/* Gives the caller an empty, unlinked, read-write file in the state folder. */
int nnt_store_open_spool(nnt_store *store, int *fd, nnt_error *err);

/* A name is 1 to NNT_STORE_MAX_NAME_BYTES bytes of UTF-8 without control characters. `kind` is
 * for the message, such as "model". Calls that store a name check it themselves. */
int nnt_store_check_name(const char *kind, const char *name, nnt_error *err);
