/* Opens further, read-only connections to the database. */
#include "storage/db_snapshot.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/shortage.h"
#include "storage/db_internal.h"

NNT_DEFINE_AUTO(sqlite3, sqlite3_close)
NNT_DEFINE_AUTO(sqlite3_stmt, sqlite3_finalize)
NNT_DEFINE_AUTO(nnt_db_snapshot, nnt_db_snapshot_free)

struct nnt_db_snapshot {
    nnt_db *db;
    sqlite3 *sqlite;

    bool has_auditor;
    pthread_t auditor;
    atomic_bool unwanted;
    atomic_bool audited;
    nnt_error finding;
};

static int run(sqlite3 *sqlite, const char *script, nnt_error *err)
{
    return nnt_sqlite_check(sqlite, sqlite3_exec(sqlite, script, NULL, NULL, NULL), err);
}

static int first_row(sqlite3 *sqlite, const char *query, sqlite3_stmt **row, nnt_error *err)
{
    NNT_TRY(nnt_sqlite_check(sqlite, sqlite3_prepare_v2(sqlite, query, -1, row, NULL), err));
    int result = sqlite3_step(*row);
    return result == SQLITE_ROW ? 0 : nnt_sqlite_check(sqlite, result, err);
}

static uint64_t file_bytes(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 ? (uint64_t)about.st_size : 0;
}

static char *uri_of(const char *path, const char *parameter)
{
    NNT_AUTO_FREE char *escaped = nnt_calloc(3 * strlen(path) + 1, 1);
    for (size_t i = 0; escaped && path[i]; i++)
        sprintf(escaped + 3 * i, "%%%02x", (unsigned char)path[i]);
    return escaped ? nnt_format("file:%s?%s", escaped, parameter) : NULL;
}

/* An ordinary reader creates the log and rewrites the log's index. An immutable one ignores the
 * log, and an exclusive one keeps the index in memory. */
int nnt_db_peek(const char *path, int (*judge)(uint64_t version, nnt_error *err), nnt_error *err)
{
    NNT_AUTO_FREE char *log = nnt_format("%s-wal", path);
    NNT_AUTO_FREE char *uri =
        log ? uri_of(path, file_bytes(log) ? "vfs=unix-none" : "immutable=1") : NULL;
    if (!uri)
        return nnt_fail_memory(err);
    NNT_AUTO(sqlite3) sqlite = NULL;
    int result = sqlite3_open_v2(uri, &sqlite, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL);
    NNT_TRY(nnt_sqlite_check(sqlite, result, err));
    sqlite3_db_config(sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    NNT_TRY(run(sqlite, "PRAGMA locking_mode = EXCLUSIVE", err));

    NNT_AUTO(sqlite3_stmt) row = NULL;
    NNT_TRY(first_row(sqlite, "PRAGMA user_version", &row, err));
    NNT_TRY(judge((uint32_t)sqlite3_column_int(row, 0), err));
    return run(sqlite, "SELECT count(*) FROM sqlite_schema", err);
}

static int take_snapshot(nnt_db *db, nnt_db_snapshot **out, nnt_error *err)
{
    NNT_AUTO(nnt_db_snapshot) snapshot = nnt_calloc(1, sizeof *snapshot);
    if (!snapshot)
        return nnt_fail_memory(err);
    snapshot->db = db;
    db->snapshots++;
    int result = sqlite3_open_v2(sqlite3_db_filename(db->sqlite, "main"), &snapshot->sqlite,
                                 SQLITE_OPEN_READONLY, NULL);
    NNT_TRY(nnt_sqlite_check(snapshot->sqlite, result, err));
    NNT_TRY(run(snapshot->sqlite, "PRAGMA cache_size = -256; BEGIN; PRAGMA user_version", err));
    *out = NNT_MOVE(snapshot);
    return 0;
}

void nnt_db_snapshot_free(nnt_db_snapshot *snapshot)
{
    if (!snapshot)
        return;
    snapshot->unwanted = true;
    if (snapshot->has_auditor) {
        sqlite3_interrupt(snapshot->sqlite);
        pthread_join(snapshot->auditor, NULL);
    }
    sqlite3_close(snapshot->sqlite);
    snapshot->db->snapshots--;
    free(snapshot);
}

/* SQLite never writes to the file past a reader that began when the whole log was in it. */
int nnt_db_freeze(nnt_db *db, nnt_db_snapshot **out, nnt_error *err)
{
    int logged;
    int moved;
    int result =
        sqlite3_wal_checkpoint_v2(db->sqlite, "main", SQLITE_CHECKPOINT_PASSIVE, &logged, &moved);
    NNT_TRY(nnt_sqlite_check(db->sqlite, result, err));
    if (moved != logged)
        return nnt_fail(err, -EBUSY, "another backup or a check is under way; try again after it");
    return take_snapshot(db, out, err);
}

int nnt_db_file(const nnt_db *db)
{
    return db->fd;
}

uint64_t nnt_db_log_bytes(const nnt_db *db)
{
    return file_bytes(sqlite3_filename_wal(sqlite3_db_filename(db->sqlite, "main")));
}

static int find_fault(sqlite3 *sqlite, nnt_error *err)
{
    NNT_AUTO(sqlite3_stmt) row = NULL;
    errno = 0;
    NNT_TRY(first_row(sqlite, "PRAGMA integrity_check(1)", &row, err));
    const char *verdict = (const char *)sqlite3_column_text(row, 0);
    if (!verdict)
        return nnt_fail_memory(err);
    if (strcmp(verdict, "ok") == 0)
        return 0;
    /* A page that it had no memory to read is among its findings. */
    if (nnt_errno_is_shortage())
        return nnt_fail_errno(err, "cannot check the database");
    const char *last_line = strrchr(verdict, '\n');
    return nnt_fail(err, -EBADMSG, "%s", last_line ? last_line + 1 : verdict);
}

/* For when it was interrupted before it began. */
static int is_unwanted(void *context)
{
    const nnt_db_snapshot *snapshot = context;
    return snapshot->unwanted;
}

static void *audit(void *context)
{
    nnt_db_snapshot *snapshot = context;
    sqlite3_progress_handler(snapshot->sqlite, 1000, is_unwanted, snapshot);
    find_fault(snapshot->sqlite, &snapshot->finding);
    snapshot->audited = true;
    return NULL;
}

int nnt_db_audit_start(nnt_db *db, nnt_db_snapshot **out, nnt_error *err)
{
    NNT_AUTO(nnt_db_snapshot) snapshot = NULL;
    NNT_TRY(take_snapshot(db, &snapshot, err));
    errno = pthread_create(&snapshot->auditor, NULL, audit, snapshot);
    if (errno == EAGAIN)
        return nnt_fail(err, -ENOMEM,
                        "cannot check the database: out of memory, or too many threads");
    if (errno)
        return nnt_fail_errno(err, "cannot start a thread to check the database");
    snapshot->has_auditor = true;
    *out = NNT_MOVE(snapshot);
    return 0;
}

int nnt_db_audit_poll(nnt_db_snapshot *snapshot, nnt_error *err)
{
    if (!snapshot->audited)
        return 1;
    const nnt_error *finding = &snapshot->finding;
    return finding->code ? nnt_fail(err, finding->code, "%s", finding->message) : 0;
}
