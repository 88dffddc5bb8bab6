/* Reading the database beside the store's own connection. */
#pragma once

#include "storage/db.h"

/* Has `judge` look at the `user_version` of a database that this process does not have open, and
 * then reads its schema. It changes and creates no file, even if there is a log to recover. */
int nnt_db_peek(const char *path, int (*judge)(uint64_t version, nnt_error *err), nnt_error *err);

/* The database as it stood at one moment. Until it is freed, the log only grows. */
typedef struct nnt_db_snapshot nnt_db_snapshot;

void nnt_db_snapshot_free(nnt_db_snapshot *snapshot);

/* Outside a transaction: empties the log into the file, and keeps the file as it then is. Fails
 * with -EBUSY if another reader is in the way. */
int nnt_db_freeze(nnt_db *db, nnt_db_snapshot **out, nnt_error *err);

/* The descriptor of the database file, which must not be closed or duplicated. */
int nnt_db_file(const nnt_db *db);

uint64_t nnt_db_log_bytes(const nnt_db *db);

/* Starts SQLite's check of its own structures, which cannot be sliced, on a thread of its own. */
int nnt_db_audit_start(nnt_db *db, nnt_db_snapshot **out, nnt_error *err);

/* Returns 1 while that is under way, then 0, or -EBADMSG with the first fault. */
int nnt_db_audit_poll(nnt_db_snapshot *snapshot, nnt_error *err);
