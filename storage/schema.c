/* The database's settings, tables and migrations. docs/storage.md explains the tables. */
#include <inttypes.h>
#include <stdio.h>

#include "storage/checksums.h"
#include "storage/internal.h"

/* The first two take effect only on an empty file, so the journal mode comes last. */
static const char file_settings[] = "PRAGMA page_size = 8192;"
                                    "PRAGMA auto_vacuum = INCREMENTAL;"
                                    "PRAGMA journal_mode = WAL;";

static const char connection_settings[] =
    "PRAGMA wal_autocheckpoint = 512;"
    "PRAGMA journal_size_limit = 6291456;"
    "PRAGMA cache_size = -512;"
    "PRAGMA temp_store = MEMORY;"
    "PRAGMA foreign_keys = ON;"
    /* Zeroing whole freed pages would write each retired checkpoint once more. */
    "PRAGMA secure_delete = FAST;";

/* Large columns come last, so that the others are read without walking through them. */
static const char first_tables[] =
    "CREATE TABLE models ("
    " id INTEGER PRIMARY KEY AUTOINCREMENT, owner INTEGER NOT NULL, name TEXT NOT NULL,"
    " checkpoint INTEGER, parameters INTEGER NOT NULL, created_ms INTEGER NOT NULL,"
    " summary BLOB NOT NULL, description BLOB NOT NULL,"
    " UNIQUE (owner, name)) STRICT;"

    "CREATE TABLE checkpoints ("
    " id INTEGER PRIMARY KEY AUTOINCREMENT, owner INTEGER NOT NULL,"
    " model INTEGER REFERENCES models ON DELETE SET NULL, run INTEGER, step INTEGER,"
    " kept INTEGER NOT NULL DEFAULT 0, promotion INTEGER, created_ms INTEGER, state BLOB) STRICT;"
    "CREATE INDEX checkpoints_by_model ON checkpoints (model);"

    "CREATE TABLE tensors ("
    " id INTEGER PRIMARY KEY, checkpoint INTEGER NOT NULL REFERENCES checkpoints ON DELETE CASCADE,"
    " name TEXT NOT NULL, dtype INTEGER NOT NULL, dims TEXT NOT NULL, size_bytes INTEGER NOT NULL,"
    " UNIQUE (checkpoint, name)) STRICT;"

    "CREATE TABLE chunks ("
    " id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, hash BLOB NOT NULL, data BLOB NOT NULL,"
    " UNIQUE (owner, hash)) STRICT;"

    "CREATE TABLE tensor_chunks ("
    " tensor INTEGER NOT NULL REFERENCES tensors ON DELETE CASCADE, position INTEGER NOT NULL,"
    " chunk INTEGER NOT NULL REFERENCES chunks,"
    " PRIMARY KEY (tensor, position)) STRICT, WITHOUT ROWID;"
    "CREATE INDEX tensor_chunks_by_chunk ON tensor_chunks (chunk);"
    "CREATE TRIGGER drop_unused_chunk AFTER DELETE ON tensor_chunks"
    " WHEN NOT EXISTS (SELECT 1 FROM tensor_chunks WHERE chunk = old.chunk)"
    " BEGIN DELETE FROM chunks WHERE id = old.chunk; END;"

    "CREATE TABLE erasures (checkpoint INTEGER PRIMARY KEY) STRICT;"

    "CREATE TABLE runs ("
    " id INTEGER PRIMARY KEY AUTOINCREMENT,"
    " model INTEGER NOT NULL REFERENCES models ON DELETE CASCADE,"
    " state INTEGER NOT NULL, reason TEXT, seed INTEGER NOT NULL, threads INTEGER NOT NULL,"
    " budget_bytes INTEGER NOT NULL, start_checkpoint INTEGER NOT NULL, checkpoint INTEGER,"
    " best_checkpoint INTEGER, best_epoch INTEGER, keep_best INTEGER, stopped_early INTEGER,"
    " created_ms INTEGER NOT NULL, ended_ms INTEGER, ending INTEGER,"
    " steps INTEGER, total_steps INTEGER, epoch INTEGER, total_epochs INTEGER,"
    " train_loss REAL, train_accuracy REAL, train_samples INTEGER,"
    " step_ms REAL DEFAULT 0, samples_per_second REAL DEFAULT 0, peak_rss_bytes INTEGER,"
    " swap_read_bytes INTEGER, swap_written_bytes INTEGER, stalled_seconds REAL DEFAULT 0,"
    " request BLOB NOT NULL) STRICT;"
    "CREATE INDEX runs_by_model ON runs (model, ending);"
    "CREATE INDEX runs_unfinished ON runs (id) WHERE ending IS NULL;"
    "CREATE VIEW unfinished_runs AS SELECT * FROM runs WHERE ending IS NULL;"

    "CREATE TABLE run_sources ("
    " run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, role TEXT NOT NULL,"
    " dataset INTEGER, name TEXT, samples INTEGER NOT NULL,"
    " PRIMARY KEY (run, role)) STRICT, WITHOUT ROWID;"

    "CREATE TABLE epochs ("
    " run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, epoch INTEGER NOT NULL,"
    " train_loss REAL, train_accuracy REAL, train_samples INTEGER NOT NULL,"
    " valid_loss REAL, valid_accuracy REAL, valid_samples INTEGER NOT NULL,"
    " test_loss REAL, test_accuracy REAL, test_samples INTEGER NOT NULL,"
    " seconds REAL, learning_rate REAL, steps INTEGER NOT NULL,"
    " PRIMARY KEY (run, epoch)) STRICT, WITHOUT ROWID;"

    "CREATE TABLE datasets ("
    " id INTEGER PRIMARY KEY AUTOINCREMENT, owner INTEGER NOT NULL, name TEXT NOT NULL,"
    " temporary INTEGER NOT NULL, samples INTEGER NOT NULL, record_bytes INTEGER NOT NULL,"
    " size_bytes INTEGER NOT NULL, created_ms INTEGER NOT NULL) STRICT;"
    "CREATE UNIQUE INDEX datasets_by_name ON datasets (owner, name) WHERE NOT temporary;"
    "CREATE INDEX datasets_temporary ON datasets (id) WHERE temporary;"

    "CREATE TABLE fields ("
    " dataset INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE, position INTEGER NOT NULL,"
    " name TEXT NOT NULL, is_label INTEGER NOT NULL, dtype INTEGER NOT NULL, dims TEXT NOT NULL,"
    " scale REAL NOT NULL, min REAL NOT NULL, max REAL NOT NULL,"
    " PRIMARY KEY (dataset, position)) STRICT, WITHOUT ROWID;";

/* Version 2: sample ids and caps, quotas and publishing, background runs and standing orders. */
static const char service_tables[] =
    /* Sample `id` is record `id - base_id - 1` of its dataset's file. `next_base_id` is what
     * `base_id` becomes when a shortened file has replaced that one. A cap of 0 is none. */
    "ALTER TABLE datasets ADD COLUMN first_id INTEGER NOT NULL DEFAULT 1;"
    "ALTER TABLE datasets ADD COLUMN last_id INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE datasets ADD COLUMN base_id INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE datasets ADD COLUMN next_base_id INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE datasets ADD COLUMN forgotten INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE datasets ADD COLUMN max_samples INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE datasets ADD COLUMN max_bytes INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE datasets ADD COLUMN max_age_ms INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE datasets ADD COLUMN file_bytes INTEGER"
    " AS ((last_id - base_id) * (record_bytes + 8));"
    "UPDATE datasets SET last_id = samples;"

    /* The samples from `first_id` up to the next row's came at that time. */
    "CREATE TABLE sample_arrivals ("
    " dataset INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE, first_id INTEGER NOT NULL,"
    " arrived_ms INTEGER NOT NULL, PRIMARY KEY (dataset, first_id)) STRICT, WITHOUT ROWID;"
    "INSERT INTO sample_arrivals SELECT id, 1, created_ms FROM datasets;"

    /* Runs of forgotten ids. They never touch each other. */
    "CREATE TABLE sample_gaps ("
    " dataset INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE, first_id INTEGER NOT NULL,"
    " last_id INTEGER NOT NULL, erased INTEGER NOT NULL DEFAULT 0,"
    " PRIMARY KEY (dataset, first_id)) STRICT, WITHOUT ROWID;"

    "CREATE TABLE chunk_totals (owner INTEGER PRIMARY KEY, size_bytes INTEGER NOT NULL) STRICT;"
    "INSERT INTO chunk_totals SELECT owner, sum(length(data)) FROM chunks GROUP BY owner;"
    "CREATE TRIGGER count_chunk AFTER INSERT ON chunks BEGIN"
    " INSERT INTO chunk_totals VALUES (new.owner, length(new.data))"
    " ON CONFLICT DO UPDATE SET size_bytes = size_bytes + excluded.size_bytes; END;"
    "CREATE TRIGGER discount_chunk AFTER DELETE ON chunks BEGIN"
    " UPDATE chunk_totals SET size_bytes = max(size_bytes - length(old.data), 0)"
    " WHERE owner = old.owner; END;"
    "CREATE TABLE publishers (owner INTEGER PRIMARY KEY) STRICT;"

    "ALTER TABLE run_sources ADD COLUMN selection BLOB;"
    "ALTER TABLE runs ADD COLUMN background INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE runs ADD COLUMN paused INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE runs ADD COLUMN limit_reached INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE runs ADD COLUMN trained_seconds REAL NOT NULL DEFAULT 0;"
    "ALTER TABLE runs ADD COLUMN written_bytes INTEGER NOT NULL DEFAULT 0;"

    "CREATE TABLE verdicts ("
    " run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,"
    " promoted INTEGER NOT NULL, explanation TEXT NOT NULL,"
    " result INTEGER NOT NULL,"
    " result_valid_loss REAL, result_valid_accuracy REAL, result_valid_samples INTEGER NOT NULL,"
    " result_guard_loss REAL, result_guard_accuracy REAL, result_guard_samples INTEGER NOT NULL,"
    " previous INTEGER NOT NULL,"
    " previous_valid_loss REAL, previous_valid_accuracy REAL, previous_valid_samples INTEGER NOT "
    "NULL,"
    " previous_guard_loss REAL, previous_guard_accuracy REAL, previous_guard_samples INTEGER NOT "
    "NULL"
    ") STRICT;"

    "CREATE TABLE daily_writes (day INTEGER PRIMARY KEY, size_bytes INTEGER NOT NULL) STRICT;"

    "CREATE TABLE orders ("
    " id INTEGER PRIMARY KEY AUTOINCREMENT, owner INTEGER NOT NULL, name TEXT NOT NULL,"
    " created_ms INTEGER NOT NULL, seen_model INTEGER, seen_dataset INTEGER,"
    " seen_appended INTEGER, run INTEGER, request BLOB NOT NULL,"
    " UNIQUE (owner, name)) STRICT;"

    "CREATE TABLE decisions ("
    " id INTEGER PRIMARY KEY, standing_order INTEGER NOT NULL REFERENCES orders ON DELETE CASCADE,"
    " outcome INTEGER NOT NULL, run INTEGER NOT NULL, checkpoint INTEGER NOT NULL,"
    " replaced INTEGER NOT NULL, made_ms INTEGER NOT NULL, details BLOB) STRICT;"
    "CREATE INDEX decisions_by_order ON decisions (standing_order);";

/* Version 3: preprocessing, each epoch's memory, and checksums. */
static const char insight_tables[] =
    /* Not a column of `datasets`, whose row every append rewrites. */
    "CREATE TABLE preprocessings ("
    " dataset INTEGER PRIMARY KEY REFERENCES datasets ON DELETE CASCADE,"
    " message BLOB NOT NULL) STRICT;"

    "ALTER TABLE epochs ADD COLUMN peak_rss_bytes INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE runs ADD COLUMN recovery TEXT;"

    "ALTER TABLE models ADD COLUMN checksum INTEGER;"
    "ALTER TABLE checkpoints ADD COLUMN checksum INTEGER;"
    "ALTER TABLE runs ADD COLUMN checksum INTEGER;"
    "ALTER TABLE datasets ADD COLUMN checksum INTEGER;"
    "ALTER TABLE datasets ADD COLUMN preprocessing_checksum INTEGER;"
    "UPDATE models SET checksum = " NNT_MODEL_CHECKSUM ";"
    "UPDATE checkpoints SET checksum = " NNT_CHECKPOINT_CHECKSUM ";"
    "UPDATE runs SET checksum = " NNT_RUN_CHECKSUM " WHERE ending IS NULL;"
    "UPDATE datasets SET checksum = " NNT_DATASET_CHECKSUM ","
    " preprocessing_checksum = " NNT_PREPROCESSING_CHECKSUM ";";

/* Datasets change in many places, so triggers keep their checksums. These are the connection's and
 * not the file's, since no other program has the functions. A row is verified before it changes. */
// clang-format off
#define SUM_DATASET(name, event, column, checksum, id)                                             \
    "CREATE TEMP TRIGGER " name " AFTER " event " BEGIN"                                           \
    " UPDATE datasets SET " column " = " checksum " WHERE id = " id "; END;"
static const char dataset_triggers[] =
    SUM_DATASET("sum_counts", "UPDATE OF " NNT_DATASET_COLUMNS " ON datasets",
                "checksum", NNT_DATASET_CHECKSUM, "new.id")
    SUM_DATASET("sum_new_field", "INSERT ON fields",
                "checksum", NNT_DATASET_CHECKSUM, "new.dataset")
    SUM_DATASET("sum_field", "UPDATE ON fields",
                "checksum", NNT_DATASET_CHECKSUM, "new.dataset")
    SUM_DATASET("sum_no_preprocessing", "INSERT ON datasets",
                "preprocessing_checksum", NNT_PREPROCESSING_CHECKSUM, "new.id")
    SUM_DATASET("sum_preprocessing", "INSERT ON preprocessings",
                "preprocessing_checksum", NNT_PREPROCESSING_CHECKSUM, "new.dataset");
// clang-format on

/* migrations[n] takes version n to n + 1. Add to the end, and never edit a released one. */
static const char *const migrations[] = {
    first_tables,
    service_tables,
    insight_tables,
};

static int migrate(nnt_db *db, size_t from, nnt_error *err)
{
    char set_version[64];
    snprintf(set_version, sizeof set_version, "PRAGMA user_version = %zu", from + 1);

    NNT_TRANSACTION(db, NNT_DB_DURABLE, err);
    NNT_TRY(nnt_db_script(db, migrations[from], err));
    NNT_TRY(nnt_db_script(db, set_version, err));
    return nnt_db_commit(db, err);
}

int nnt_schema_check_version(uint64_t version, nnt_error *err)
{
    if (version > NNT_COUNT(migrations))
        return nnt_fail(err, -EPROTO,
                        "a newer version of nnt wrote it: its format is %" PRIu64
                        ", and this version reads up to %zu",
                        version, NNT_COUNT(migrations));
    return 0;
}

int nnt_schema_prepare(nnt_db *db, nnt_error *err)
{
    uint64_t version;
    NNT_TRY(nnt_db_integer(db, SQL("PRAGMA user_version"), &version, err));
    NNT_TRY(nnt_schema_check_version(version, err));
    if (version == 0)
        NNT_TRY(nnt_db_script(db, file_settings, err));
    NNT_TRY(nnt_db_script(db, connection_settings, err));
    for (size_t from = (size_t)version; from < NNT_COUNT(migrations); from++)
        NNT_TRY(migrate(db, from, err));
    return nnt_db_script(db, dataset_triggers, err);
}
