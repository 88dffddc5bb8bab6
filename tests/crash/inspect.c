/* Describes a state folder, and looks for what should not be in it. */
#include "tests/crash/inspect.h"

#include <fcntl.h>
#include <glob.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/io.h"
#include "storage/seal.h"
#include "tests/e2e/ctl.h"

NNT_DEFINE_AUTO(sqlite3, sqlite3_close)
NNT_DEFINE_AUTO(sqlite3_stmt, sqlite3_finalize)

enum {
    BUSY_TIMEOUT_MS = 60000
};

/* Each record in each dataset's file, and whether it should hold a sample. */
#define WITH_RECORDS                                                                               \
    "WITH RECURSIVE ids (dataset, sample) AS (SELECT id, base_id + 1 FROM datasets"                \
    "  UNION ALL SELECT dataset, sample + 1 FROM ids JOIN datasets ON id = dataset"                \
    "  WHERE sample < last_id ORDER BY 1, 2),"                                                     \
    " records AS (SELECT name, temporary, sample, record_bytes + 8 AS size,"                       \
    "  read_file('datasets/' || id, (sample - base_id - 1) * (record_bytes + 8),"                  \
    "   record_bytes + 8) AS bytes,"                                                               \
    "  sample >= first_id AND NOT EXISTS (SELECT 1 FROM sample_gaps g WHERE g.dataset = id"        \
    "   AND sample BETWEEN g.first_id AND g.last_id) AS present"                                   \
    "  FROM ids JOIN datasets ON id = dataset) "

/* A resumed run may number its checkpoints differently, and has other timings in their state. */
static const char *const descriptions[] = {
    "SELECT 'model', name, parameters, hash(description), hash(summary) FROM models ORDER BY id",
    "SELECT 'checkpoint', m.name, run, step, kept, c.id = m.checkpoint,"
    " iif(run AND NOT kept, length(state) > 0, hash(state)),"
    " (SELECT hash(group_concat(part)) FROM (SELECT t.name || dims || hash(data) AS part"
    "  FROM tensors t JOIN tensor_chunks ON tensor = t.id JOIN chunks k ON k.id = chunk"
    "  WHERE t.checkpoint = c.id ORDER BY t.name, position))"
    " FROM checkpoints c JOIN models m ON m.id = model"
    " WHERE kept OR ifnull(run, 0) NOT IN (SELECT id FROM unfinished_runs) ORDER BY c.id",
    "SELECT 'run', id, model, seed, hash(request), paused, budget_bytes,"
    " iif(ending, state || ' at ' || ifnull(steps, 0), 'unfinished') FROM runs ORDER BY id",
    "SELECT 'epoch', run, e.epoch, e.train_loss, valid_loss FROM epochs e JOIN runs ON id = run"
    " WHERE ending ORDER BY 2, 3",
    "SELECT 'verdict', run, promoted, result_valid_loss, previous_valid_loss FROM verdicts",
    "SELECT 'order', name, hash(request) FROM orders ORDER BY id",
    "SELECT 'decision', standing_order, outcome, run FROM decisions ORDER BY id",
    "SELECT 'dataset', name, samples, first_id, last_id, forgotten, max_samples, max_bytes,"
    " max_age_ms, (SELECT hash(message) FROM preprocessings WHERE dataset = id),"
    " (SELECT group_concat(f.name || dims || min || max) FROM fields f WHERE dataset = id)"
    " FROM datasets WHERE NOT temporary ORDER BY id",
    WITH_RECORDS "SELECT 'samples', name, count(*), hash(group_concat(sample || hash(bytes)))"
                 " FROM records WHERE present AND NOT temporary GROUP BY name",
};

/* Each finds no row in a sound folder. */
static const char *const flaws[] = {
    "SELECT 'damaged database', * FROM pragma_integrity_check WHERE integrity_check != 'ok'",
    "SELECT 'broken reference', * FROM pragma_foreign_key_check",
    "SELECT 'half-made checkpoint', id FROM checkpoints WHERE model IS NULL",
    "SELECT 'incomplete tensor', name FROM tensors t WHERE size_bytes != (SELECT"
    " total(length(data)) FROM tensor_chunks JOIN chunks k ON k.id = chunk WHERE tensor = t.id)",
    "SELECT 'orphan chunk', id FROM chunks WHERE id NOT IN (SELECT chunk FROM tensor_chunks)",
    "SELECT 'miscounted chunks', owner FROM chunk_totals t WHERE size_bytes !="
    " (SELECT total(length(data)) FROM chunks WHERE owner = t.owner)",
    "SELECT 'unfinished erasure', checkpoint FROM erasures",
    "SELECT 'temporary dataset', id FROM datasets WHERE temporary",
    "SELECT 'file of the wrong length', name FROM datasets WHERE base_id != next_base_id"
    " OR length(read_file('datasets/' || id, file_bytes - 1, 2)) IS NOT 1",
    WITH_RECORDS "SELECT 'removed sample still in the file', name, sample FROM records"
                 " WHERE NOT present AND bytes != zeroblob(size)",
};

/* The names that belong in the folder, as patterns. */
static const char belongs[] =
    "SELECT 1 WHERE ?1 IN ('nnt.db', 'nnt.db-wal', 'nnt.db-shm', 'lock', 'reserve', 'datasets',"
    "  'staging', 'frozen', 'swap')"
    " OR ?1 IN (SELECT 'datasets/' || id FROM datasets)"
    " OR EXISTS (SELECT 1 FROM models WHERE ?1 GLOB 'frozen/*-' || id || '-*')";

static void sql_hash(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const void *data = sqlite3_value_blob(values[0]);
    XXH64_hash_t hash = XXH3_64bits(data, (size_t)sqlite3_value_bytes(values[0]));
    sqlite3_result_int64(context, (sqlite3_int64)(hash >> 1));
}

/* read_file(name, offset, size) gives as much as there is, or NULL. */
static void sql_read_file(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const nnt_test_daemon *d = sqlite3_user_data(context);
    size_t size_bytes = (size_t)sqlite3_value_int64(values[2]);
    NNT_AUTO_FREE char *path = nnt_format("%s/%s", d->state_dir, sqlite3_value_text(values[0]));
    char *data = nnt_malloc(size_bytes);
    assert_true(path && data);
    NNT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t done = pread(fd, data, size_bytes, sqlite3_value_int64(values[1]));
    if (done < 0)
        free(data);
    else
        sqlite3_result_blob(context, data, (int)done, free);
}

static sqlite3 *open_database(nnt_test_daemon *d)
{
    sqlite3 *db;
    const char *path = text_of(d, "%s/nnt.db", d->state_dir);
    assert_int_equal(sqlite3_open_v2(path, &db, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
    sqlite3_create_function(db, "hash", 1, SQLITE_UTF8, NULL, sql_hash, NULL, NULL);
    sqlite3_create_function(db, "read_file", 3, SQLITE_UTF8, d, sql_read_file, NULL, NULL);
    return db;
}

/* A line for each row, and one for an error. */
static const char *query(nnt_test_daemon *d, sqlite3 *db, const char *sql, const char *argument)
{
    NNT_AUTO(sqlite3_stmt) statement = NULL;
    const char *text = "";
    int result = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    if (argument)
        sqlite3_bind_text(statement, 1, argument, -1, SQLITE_STATIC);
    while (statement && (result = sqlite3_step(statement)) == SQLITE_ROW) {
        const char *line = "";
        for (int i = 0; i < sqlite3_column_count(statement); i++) {
            const char *value = (const char *)sqlite3_column_text(statement, i);
            line = text_of(d, "%s%s ", line, value ? value : "-");
        }
        text = text_of(d, "%s%s\n", text, line);
    }
    if (result == SQLITE_ERROR)
        fail_msg("%s in: %s", sqlite3_errmsg(db), sql);
    return result == SQLITE_DONE ? text : text_of(d, "%s%s\n", text, sqlite3_errmsg(db));
}

const char *inspect_contents(nnt_test_daemon *d)
{
    NNT_AUTO(sqlite3) db = open_database(d);
    const char *text = query(d, db, "BEGIN", NULL);
    for (size_t i = 0; i < NNT_COUNT(descriptions); i++)
        text = text_of(d, "%s%s", text, query(d, db, descriptions[i], NULL));
    return text;
}

bool inspect_is_settled(nnt_test_daemon *d)
{
    NNT_AUTO(sqlite3) db = open_database(d);
    return !*query(d, db, "SELECT 1 FROM unfinished_runs UNION SELECT 1 FROM orders WHERE run",
                   NULL);
}

static bool is_sealed(const char *path)
{
    struct stat about;
    NNT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fstat(fd, &about) == 0 && about.st_size >= NNT_SEAL_BYTES &&
           nnt_seal_is_intact(fd, (uint64_t)about.st_size - NNT_SEAL_BYTES);
}

static const char *find_stray_file(nnt_test_daemon *d, sqlite3 *db)
{
    glob_t found = {0};
    glob(text_of(d, "%s/{*,*/*}", d->state_dir), GLOB_BRACE, NULL, &found);
    const char *flaw = NULL;
    for (size_t i = 0; !flaw && i < found.gl_pathc; i++) {
        const char *name = found.gl_pathv[i] + strlen(d->state_dir) + 1;
        if (!*query(d, db, belongs, name))
            flaw = text_of(d, "stray file %s", name);
        else if (strstr(name, "frozen/") && !is_sealed(found.gl_pathv[i]))
            flaw = text_of(d, "half-made file %s", name);
    }
    globfree(&found);
    return flaw;
}

const char *inspect_flaws(nnt_test_daemon *d)
{
    NNT_AUTO(sqlite3) db = open_database(d);
    for (size_t i = 0; i < NNT_COUNT(flaws); i++) {
        const char *found = query(d, db, flaws[i], NULL);
        if (*found)
            return found;
    }
    return find_stray_file(d, db);
}
