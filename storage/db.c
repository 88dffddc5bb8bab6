/* The store's own connection to SQLite. */
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io.h"
#include "storage/db_internal.h"
#include "storage/sql_checksum.h"

enum {
    /* Only an administrator's own sqlite3 shell can hold us up. */
    BUSY_TIMEOUT_MS = 2000,
};

typedef struct nnt_cached_statement {
    const char *text;
    sqlite3_stmt *statement;
} cached_statement;

struct nnt_row {
    sqlite3_stmt *statement;
    int column;
    nnt_region *region;
    bool out_of_memory;
};

static int errno_of(int result)
{
    switch (result) {
    case SQLITE_FULL:
        return -ENOSPC;
    case SQLITE_TOOBIG:
        return -E2BIG;
    case SQLITE_BUSY:
        return -EBUSY;
    case SQLITE_READONLY:
        return -EROFS;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return -EBADMSG;
    default:
        return -EIO;
    }
}

int nnt_sqlite_check(sqlite3 *sqlite, int result, nnt_error *err)
{
    if (result == SQLITE_OK || result == SQLITE_DONE)
        return 0;
    /* SQLite's own words for this may blame a file. */
    if (result == SQLITE_NOMEM)
        return nnt_fail(err, -ENOMEM, "the database failed: out of memory");
    /* SQLite's own words for these two hide the cause. */
    int cause = sqlite3_system_errno(sqlite);
    if ((result == SQLITE_IOERR || result == SQLITE_CANTOPEN) &&
        (cause == ENOSPC || cause == EDQUOT || cause == EMFILE || cause == ENFILE))
        return nnt_fail(err, -cause, "the database failed: %s", strerror(cause));
    int code = errno_of(result);
    /* Our statements are sound, so one that SQLite cannot make sense of has met a spoilt schema. */
    if (code == -EBADMSG || result == SQLITE_ERROR)
        return nnt_fail(err, -EBADMSG, "the database is damaged: %s", sqlite3_errmsg(sqlite));
    return nnt_fail(err, code, "the database failed: %s", sqlite3_errmsg(sqlite));
}

static int check(nnt_db *db, int result, nnt_error *err)
{
    if (result == SQLITE_CORRUPT && sqlite3_extended_errcode(db->sqlite) == SQLITE_CORRUPT_INDEX)
        db->has_bad_index = true;
    return nnt_sqlite_check(db->sqlite, result, err);
}

int nnt_db_open(const char *path, nnt_db **out, nnt_error *err)
{
    nnt_db *db = nnt_calloc(1, sizeof *db);
    if (!db)
        return nnt_fail_memory(err);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    db->fd = open(path, O_RDWR | O_CLOEXEC);
    int rc = db->fd < 0 ? nnt_fail_errno(err, "cannot open the database")
                        : check(db, sqlite3_open_v2(path, &db->sqlite, flags, NULL), err);
    if (rc == 0)
        rc = check(db, nnt_sql_checksum_register(db->sqlite), err);
    if (rc == 0)
        rc = nnt_db_script(db, "PRAGMA synchronous = FULL", err);
    if (rc < 0) {
        if (db->sqlite)
            nnt_db_leave_untouched(db);
        nnt_db_close(db);
        return rc;
    }
    db->durability = NNT_DB_DURABLE;
    sqlite3_busy_timeout(db->sqlite, BUSY_TIMEOUT_MS);
    *out = db;
    return 0;
}

void nnt_db_close(nnt_db *db)
{
    if (!db)
        return;
    for (size_t i = 0; i < db->n_cached; i++)
        sqlite3_finalize(db->cache[i].statement);
    sqlite3_close(db->sqlite);
    nnt_close(&db->fd);
    free(db->cache);
    free(db);
}

uint64_t nnt_db_file_bytes(const nnt_db *db)
{
    struct stat about;
    return fstat(db->fd, &about) == 0 ? (uint64_t)about.st_size : 0;
}

int nnt_db_empty_log(nnt_db *db, nnt_error *err)
{
    /* It would wait for them in vain. */
    if (nnt_db_has_snapshots(db))
        return 0;
    return nnt_db_script(db, "PRAGMA wal_checkpoint(TRUNCATE)", err);
}

bool nnt_db_has_snapshots(const nnt_db *db)
{
    return db->snapshots > 0;
}

void nnt_db_leave_untouched(nnt_db *db)
{
    sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
}

static void set_has(sqlite3_context *context, int n_values, sqlite3_value **values)
{
    (void)n_values;
    uint64_t id = (uint64_t)sqlite3_value_int64(values[0]);
    sqlite3_result_int(context, nnt_id_set_has(sqlite3_user_data(context), id));
}

int nnt_db_expose_set(nnt_db *db, const char *function, nnt_id_set *set, nnt_error *err)
{
    int flags = SQLITE_UTF8 | SQLITE_DIRECTONLY;
    int result = sqlite3_create_function(db->sqlite, function, 1, flags, set, set_has, NULL, NULL);
    return check(db, result, err);
}

/* Nothing may run inside a transaction that was abandoned: it would see half a change. */
static int finish_rollback(nnt_db *db, nnt_error *err)
{
    /* Some errors, such as a full disk, may have rolled back already. */
    if (db->owes_rollback && !sqlite3_get_autocommit(db->sqlite))
        NNT_TRY(check(db, sqlite3_exec(db->sqlite, "ROLLBACK", NULL, NULL, NULL), err));
    db->owes_rollback = false;
    return 0;
}

int nnt_db_script(nnt_db *db, const char *script, nnt_error *err)
{
    NNT_TRY(finish_rollback(db, err));
    return check(db, sqlite3_exec(db->sqlite, script, NULL, NULL, NULL), err);
}

static int prepare(nnt_db *db, const char *text, sqlite3_stmt **out, nnt_error *err)
{
    for (size_t i = 0; i < db->n_cached; i++) {
        if (db->cache[i].text == text) {
            *out = db->cache[i].statement;
            return 0;
        }
    }
    if (nnt_reserve(&db->cache, &db->cache_capacity, db->n_cached + 1, sizeof *db->cache) < 0)
        return nnt_fail_memory(err);
    int result = sqlite3_prepare_v3(db->sqlite, text, -1, SQLITE_PREPARE_PERSISTENT, out, NULL);
    NNT_TRY(check(db, result, err));
    db->cache[db->n_cached++] = (cached_statement){text, *out};
    return 0;
}

/* Dimensions are stored as text, such as "28 28 1". */
static int bind_dims(sqlite3_stmt *statement, int index, const uint64_t *dims, size_t rank)
{
    char text[NNT_MAX_RANK * sizeof " 18446744073709551615"] = "";
    size_t length = 0;
    for (size_t i = 0; i < rank; i++)
        length += (size_t)sprintf(text + length, "%s%" PRIu64, i ? " " : "", dims[i]);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how SQLite defines the constant. */
    return sqlite3_bind_text(statement, index, text, -1, SQLITE_TRANSIENT);
}

static int bind_value(sqlite3_stmt *statement, int index, const nnt_sql_value *value)
{
    switch (value->type) {
    case NNT_SQL_INT:
        return sqlite3_bind_int64(statement, index, (sqlite3_int64)value->integer);
    case NNT_SQL_REAL:
        return sqlite3_bind_double(statement, index, value->real);
    case NNT_SQL_TEXT:
        return sqlite3_bind_text(statement, index, value->data, -1, SQLITE_STATIC);
    case NNT_SQL_BLOB:
        return sqlite3_bind_blob64(statement, index, value->size ? value->data : "", value->size,
                                   SQLITE_STATIC);
    case NNT_SQL_DIMS:
        return bind_dims(statement, index, value->data, value->size);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

static void reset(sqlite3_stmt **statement)
{
    if (!*statement)
        return;
    sqlite3_reset(*statement);
    sqlite3_clear_bindings(*statement);
}

int nnt_db_read(nnt_db *db, nnt_sql sql, nnt_region *region, nnt_row_reader *reader, void *item,
                nnt_error *err)
{
    __attribute__((cleanup(reset))) sqlite3_stmt *statement = NULL;
    NNT_TRY(finish_rollback(db, err));
    NNT_TRY(prepare(db, sql.text, &statement, err));
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++)
        NNT_TRY(check(db, bind_value(statement, i, &sql.values[i]), err));

    for (int found = 0;; found = 1) {
        int result = sqlite3_step(statement);
        if (result != SQLITE_ROW) {
            NNT_TRY(check(db, result, err));
            return found;
        }
        nnt_row row = {.statement = statement, .region = region};
        if (reader)
            reader(&row, item);
        if (row.out_of_memory || sqlite3_errcode(db->sqlite) == SQLITE_NOMEM)
            return nnt_fail_memory(err);
    }
}

int nnt_db_run(nnt_db *db, nnt_sql sql, nnt_error *err)
{
    NNT_TRY(nnt_db_read(db, sql, NULL, NULL, NULL, err));
    return 0;
}

int nnt_db_insert(nnt_db *db, nnt_sql sql, uint64_t *id, nnt_error *err)
{
    NNT_TRY(nnt_db_run(db, sql, err));
    *id = (uint64_t)sqlite3_last_insert_rowid(db->sqlite);
    return 0;
}

static void read_integer(nnt_row *row, void *item)
{
    *(uint64_t *)item = nnt_row_int(row);
}

int nnt_db_integer(nnt_db *db, nnt_sql sql, uint64_t *out, nnt_error *err)
{
    uint64_t value = 0;
    NNT_TRY(nnt_db_read(db, sql, NULL, read_integer, &value, err));
    *out = value;
    return 0;
}

typedef struct {
    nnt_row_reader *reader;
    size_t item_bytes;
    char *items;
    size_t count;
    size_t capacity;
} growing_array;

static void append_item(nnt_row *row, void *context)
{
    growing_array *array = context;
    if (nnt_reserve(&array->items, &array->capacity, array->count + 1, array->item_bytes) < 0) {
        row->out_of_memory = true;
        return;
    }
    void *item = array->items + array->count++ * array->item_bytes;
    memset(item, 0, array->item_bytes);
    array->reader(row, item);
}

int nnt_db_read_array(nnt_db *db, nnt_sql sql, nnt_region *region, nnt_row_reader *reader,
                      size_t item_bytes, void *items, size_t *count, nnt_error *err)
{
    growing_array array = {.reader = reader, .item_bytes = item_bytes};
    int rc = nnt_db_read(db, sql, region, append_item, &array, err);
    void *copy = rc < 0 ? NULL : nnt_region_copy(region, array.items, array.count * item_bytes);
    free(array.items);
    NNT_TRY(rc);
    if (!copy)
        return nnt_fail_memory(err);
    memcpy(items, &copy, sizeof copy);
    *count = array.count;
    return 0;
}

uint64_t nnt_row_int(nnt_row *row)
{
    return (uint64_t)sqlite3_column_int64(row->statement, row->column++);
}

double nnt_row_real(nnt_row *row)
{
    int column = row->column++;
    if (sqlite3_column_type(row->statement, column) == SQLITE_NULL)
        return NAN;
    return sqlite3_column_double(row->statement, column);
}

static const char *peek_text(nnt_row *row)
{
    const char *text = (const char *)sqlite3_column_text(row->statement, row->column++);
    return text ? text : "";
}

const char *nnt_row_text(nnt_row *row)
{
    const char *text = peek_text(row);
    const char *copy = nnt_region_copy(row->region, text, strlen(text) + 1);
    row->out_of_memory |= !copy;
    return copy ? copy : "";
}

nnt_blob nnt_row_peek(nnt_row *row)
{
    int column = row->column++;
    const void *data = sqlite3_column_blob(row->statement, column);
    if (!data)
        return (nnt_blob){"", 0};
    return (nnt_blob){data, (size_t)sqlite3_column_bytes(row->statement, column)};
}

nnt_blob nnt_row_blob(nnt_row *row)
{
    nnt_blob blob = nnt_row_peek(row);
    blob.data = nnt_region_copy(row->region, blob.data, blob.size_bytes);
    row->out_of_memory |= !blob.data;
    return blob.data ? blob : (nnt_blob){"", 0};
}

size_t nnt_row_dims(nnt_row *row, uint64_t dims[NNT_MAX_RANK])
{
    const char *text = peek_text(row);
    size_t rank = 0;
    while (*text && rank < NNT_MAX_RANK) {
        char *end;
        dims[rank++] = strtoull(text, &end, 10);
        text = end;
    }
    return rank;
}

int nnt_db_begin(nnt_db *db, nnt_db_durability durability, nnt_error *err)
{
    static const char *const pragmas[] = {
        [NNT_DB_DURABLE] = "PRAGMA synchronous = FULL",
        [NNT_DB_LAZY] = "PRAGMA synchronous = NORMAL",
    };
    if (durability != db->durability)
        NNT_TRY(nnt_db_script(db, pragmas[durability], err));
    db->durability = durability;
    return nnt_db_run(db, SQL("BEGIN IMMEDIATE"), err);
}

/* New pages go to the log, and only later to the file. If the disk filled in between, the log could
 * never be emptied again. So their place in the file is claimed first, where that is possible. */
static int claim_pages(nnt_db *db, nnt_error *err)
{
    uint64_t pages;
    uint64_t page_bytes;
    NNT_TRY(nnt_db_integer(db, SQL("PRAGMA page_count"), &pages, err));
    NNT_TRY(nnt_db_integer(db, SQL("PRAGMA page_size"), &page_bytes, err));
    off_t end = (off_t)nnt_db_file_bytes(db);
    off_t missing = (off_t)(pages * page_bytes) - end;
    if (missing > 0 && fallocate(db->fd, FALLOC_FL_KEEP_SIZE, end, missing) < 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return nnt_fail(err, -ENOSPC, "the database cannot grow: the disk is full");
    return 0;
}

int nnt_db_commit(nnt_db *db, nnt_error *err)
{
    NNT_TRY(claim_pages(db, err));
    return nnt_db_run(db, SQL("COMMIT"), err);
}

void nnt_db_roll_back(nnt_db **db)
{
    (*db)->owes_rollback = true;
    finish_rollback(*db, NULL);
    /* A damaged row that is not in its index could otherwise never be deleted. */
    if ((*db)->has_bad_index)
        nnt_db_script(*db, "REINDEX", NULL);
    (*db)->has_bad_index = false;
}
