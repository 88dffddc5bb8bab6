/* What the files that call SQLite share. */
#pragma once

#include <sqlite3.h>

#include "storage/db.h"

struct nnt_db {
    sqlite3 *sqlite;
    int fd; /* Of the same file. Closing it would drop SQLite's locks, so it is closed last. */
    nnt_db_durability durability;
    bool owes_rollback; /* A rollback needs memory too, and may have to wait for it. */
    struct nnt_cached_statement *cache;
    size_t n_cached;
    size_t cache_capacity;
    unsigned snapshots;
    bool has_bad_index;
};

/* Turns a connection's result into ours. */
int nnt_sqlite_check(sqlite3 *sqlite, int result, nnt_error *err);
