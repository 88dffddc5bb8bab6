/* The folders in which releases are recorded. */
#include "tests/compat/recording.h"

#include <glob.h>
#include <sqlite3.h>
#include <unistd.h>

#include "storage/checksums.h"
#include "storage/sql_checksum.h"

void for_each_release(void (*check)(nnt_test_daemon *d, const char *release))
{
    glob_t found;
    assert_int_equal(glob(NNT_TEST_SOURCE "/tests/compat/[0-9]*", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        print_message("release %s\n", strrchr(found.gl_pathv[i], '/') + 1);
        nnt_test_daemon *d = nnt_test_daemon_new();
        check(d, found.gl_pathv[i]);
        nnt_test_daemon_free(d);
    }
    globfree(&found);
}

static void unpack(nnt_test_daemon *d, const char *release, const char *archive)
{
    const char *path = text_of(d, "%s/%s", release, archive);
    ctl_expect(d, 0, NNT_TEST_ARGV("/bin/tar", "--no-same-owner", "-xzf", path));
}

static void execute(sqlite3 *db, const char *script)
{
    if (sqlite3_exec(db, script, NULL, NULL, NULL) != SQLITE_OK)
        fail_msg("%s: %s", script, sqlite3_errmsg(db));
}

/* In every table that has owners, but for that of the published models. */
static void change_owners(nnt_test_daemon *d, sqlite3 *db)
{
    static const char make_script[] =
        "SELECT group_concat(format('UPDATE %s SET owner = %d WHERE owner != 4294967295;',"
        " t.name, ?), '') FROM sqlite_schema t, pragma_table_info(t.name) c"
        " WHERE t.type = 'table' AND c.name = 'owner'";
    sqlite3_stmt *query = NULL;
    assert_int_equal(sqlite3_prepare_v2(db, make_script, -1, &query, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_bind_int64(query, 1, geteuid()), SQLITE_OK);
    assert_int_equal(sqlite3_step(query), SQLITE_ROW);
    const char *script = copy_of(d, sqlite3_column_text(query, 0));
    sqlite3_finalize(query);
    execute(db, script);
}

/* Gives what the recording user owned to the one who runs the tests. Some checksums cover the
 * owner. Only those that were right are made right again, so a changed formula still shows. */
static void adopt_state(nnt_test_daemon *d)
{
    static const char verify[] = "UPDATE models SET checksum = checksum = " NNT_MODEL_CHECKSUM ";"
                                 "UPDATE datasets SET checksum = checksum = " NNT_DATASET_CHECKSUM;
    static const char renew[] =
        "UPDATE models SET checksum = " NNT_MODEL_CHECKSUM " WHERE checksum;"
        "UPDATE datasets SET checksum = " NNT_DATASET_CHECKSUM " WHERE checksum";
    sqlite3 *db = NULL;
    assert_int_equal(sqlite3_open(nnt_test_path(d, "state/nnt.db"), &db), SQLITE_OK);
    assert_int_equal(nnt_sql_checksum_register(db), SQLITE_OK);
    execute(db, "BEGIN");
    bool has_checksums = sqlite3_table_column_metadata(db, NULL, "models", "checksum", NULL, NULL,
                                                       NULL, NULL, NULL) == SQLITE_OK;
    execute(db, has_checksums ? verify : "");
    change_owners(d, db);
    execute(db, has_checksums ? renew : "");
    execute(db, "COMMIT");
    assert_int_equal(sqlite3_close(db), SQLITE_OK);
}

json_t *start_on_recording(nnt_test_daemon *d, const char *release, const char *list)
{
    unpack(d, release, "state.tar.gz");
    unpack(d, release, "session.tar.gz");
    adopt_state(d);
    d->option = "--threads=1";
    nnt_test_daemon_start(d);

    json_t *items = json_load_file(nnt_test_path(d, list), 0, NULL);
    assert_true(json_array_size(items) > 0);
    return items;
}

uint8_t *bytes_of(nnt_test_daemon *d, const json_t *hex, size_t *size_bytes)
{
    const char *digits = json_string_value(hex);
    assert_non_null(digits);
    *size_bytes = strlen(digits) / 2;
    uint8_t *bytes = nnt_region_alloc(&d->region, *size_bytes + 1, 1);
    assert_non_null(bytes);
    for (size_t i = 0; i < *size_bytes; i++) {
        const char pair[] = {digits[2 * i], digits[2 * i + 1], '\0'};
        bytes[i] = (uint8_t)strtoul(pair, NULL, 16);
    }
    return bytes;
}
