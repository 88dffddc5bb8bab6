/* SQLite in this project's terms: cached statements, typed parameters, regions and nnt_error. */
#pragma once

#include "storage/id_set.h"
#include "storage/store.h"

typedef struct nnt_db nnt_db;

/* Opens the file without changing it. */
int nnt_db_open(const char *path, nnt_db **out, nnt_error *err);
void nnt_db_close(nnt_db *db);

/* The size of the database file, without its log. */
uint64_t nnt_db_file_bytes(const nnt_db *db);

/* Outside a transaction: moves the log into the file, and gives the log's space back. */
int nnt_db_empty_log(nnt_db *db, nnt_error *err);

/* While it has (storage/db_snapshot.h), the log is not emptied. */
bool nnt_db_has_snapshots(const nnt_db *db);

/* Makes closing leave the write-ahead log as it is. */
void nnt_db_leave_untouched(nnt_db *db);

/* Lets SQL ask `function(id)` whether `set` has an id. The set must outlive the database. */
int nnt_db_expose_set(nnt_db *db, const char *function, nnt_id_set *set, nnt_error *err);

/* Statements */

typedef struct {
    enum {
        NNT_SQL_NULL,
        NNT_SQL_INT,
        NNT_SQL_REAL,
        NNT_SQL_TEXT,
        NNT_SQL_BLOB,
        NNT_SQL_DIMS,
    } type;
    union {
        uint64_t integer;
        double real;
        const void *data;
    };
    size_t size;
} nnt_sql_value;

#define SQL_INT(value) ((nnt_sql_value){NNT_SQL_INT, .integer = (uint64_t)(value)})
#define SQL_REAL(value) ((nnt_sql_value){NNT_SQL_REAL, .real = (value)}) /* NaN is NULL. */
#define SQL_TEXT(text) ((nnt_sql_value){NNT_SQL_TEXT, .data = (text)})
#define SQL_BLOB(blob) ((nnt_sql_value){NNT_SQL_BLOB, .data = (blob).data, (blob).size_bytes})
#define SQL_DIMS(dims, rank) ((nnt_sql_value){NNT_SQL_DIMS, .data = (dims), (rank)})

typedef struct {
    const char *text;
    const nnt_sql_value *values; /* values[n] is parameter ?n. */
} nnt_sql;

/* A statement and a value for each of its parameters. The text must be a literal: its address
 * finds the prepared statement, and users' text can never be part of it. */
#define SQL(text, ...) ((nnt_sql){"" text, (const nnt_sql_value[]){{0}, __VA_ARGS__}})

/* Runs several statements, or a pragma that sets something, without caching them. */
int nnt_db_script(nnt_db *db, const char *script, nnt_error *err);

int nnt_db_run(nnt_db *db, nnt_sql sql, nnt_error *err);

/* Runs an INSERT, and gives the id of the last row that it added. */
int nnt_db_insert(nnt_db *db, nnt_sql sql, uint64_t *id, nnt_error *err);

/* Gives the single value that a query selects, or 0 if it finds no row. */
int nnt_db_integer(nnt_db *db, nnt_sql sql, uint64_t *out, nnt_error *err);

/* Rows. Each nnt_row_ function takes the next column. */

typedef struct nnt_row nnt_row;
typedef void nnt_row_reader(nnt_row *row, void *item);

uint64_t nnt_row_int(nnt_row *row);
double nnt_row_real(nnt_row *row);      /* NULL is NaN. */
const char *nnt_row_text(nnt_row *row); /* In the region. NULL is "". */
nnt_blob nnt_row_blob(nnt_row *row);    /* In the region. */
nnt_blob nnt_row_peek(nnt_row *row);    /* Valid until the reader returns. */
size_t nnt_row_dims(nnt_row *row, uint64_t dims[NNT_MAX_RANK]);

/* Reads every row into the one `item`. `region` may be NULL if the reader copies nothing. Returns
 * 1 if there was a row, 0 if none, or an error. */
int nnt_db_read(nnt_db *db, nnt_sql sql, nnt_region *region, nnt_row_reader *reader, void *item,
                nnt_error *err);

/* Reads the rows into a new array in the region. `items` is the address of its pointer. */
int nnt_db_read_array(nnt_db *db, nnt_sql sql, nnt_region *region, nnt_row_reader *reader,
                      size_t item_bytes, void *items, size_t *count, nnt_error *err);

/* Transactions. They do not nest. */

typedef enum {
    NNT_DB_DURABLE, /* The commit is synced, with all commits before it. */
    NNT_DB_LAZY,    /* A power cut may undo the commit, as a whole. */
} nnt_db_durability;

int nnt_db_begin(nnt_db *db, nnt_db_durability durability, nnt_error *err);
int nnt_db_commit(nnt_db *db, nnt_error *err);
void nnt_db_roll_back(nnt_db **db);

/* Begins a transaction or returns. Leaving the scope without nnt_db_commit() rolls it back. */
#define NNT_TRANSACTION(db, durability, err)                                                       \
    __attribute__((cleanup(nnt_db_roll_back), unused)) nnt_db *nnt_transaction = (db);             \
    NNT_TRY(nnt_db_begin((db), (durability), (err)))
