/* A state folder that cannot be used is refused, and stays as it was to the last byte. */
#include <sqlite3.h>

#include "base/alloc.h"
#include "tests/damage/harm.h"

static const char *inventory(nnt_test_daemon *d)
{
    return shell(d, text_of(d,
                            "cd '%s'; find . -printf '%%p %%s %%m %%T@\\n' | sort;"
                            " find . -type f | sort | xargs cksum",
                            d->state_dir));
}

static void expect_refusal(nnt_test_daemon *d, const char *why)
{
    const char *before = inventory(d);
    const char *const *argv =
        NNT_TEST_ARGV("nntd", "--socket", d->socket, "--state-dir", d->state_dir);
    assert_mentions(ctl_expect(d, 1, argv).err, d->state_dir, why);
    assert_string_equal(inventory(d), before);
}

static void fill_and_stop(nnt_test_daemon *d)
{
    add_classifier(d, "m");
    add_blobs(d, "d", 8);
    nnt_test_daemon_stop(d);
    nnt_test_write_text(d, state_file(d, "staging/7"), "half an upload");
    nnt_test_write_text(d, state_file(d, "reserve"), "short");
}

static void make_newer(nnt_test_daemon *d, bool only_in_log)
{
    sqlite3 *db;
    assert_int_equal(sqlite3_open(state_file(d, "nnt.db"), &db), SQLITE_OK);
    sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, only_in_log, NULL);
    assert_int_equal(sqlite3_exec(db, "PRAGMA user_version = 99", NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

DAEMON_TEST(newer_state_is_refused_untouched)
{
    fill_and_stop(d);
    make_newer(d, false);
    expect_refusal(d, "a newer version of nnt wrote it");
    shell(d, text_of(d, "cd '%s'; rm -r lock reserve staging frozen", d->state_dir));
    expect_refusal(d, "a newer version of nnt wrote it");
}

DAEMON_TEST(newer_state_that_is_still_in_the_log_is_refused_untouched)
{
    fill_and_stop(d);
    make_newer(d, true);
    expect_refusal(d, "a newer version of nnt wrote it");
    shell(d, text_of(d, "rm '%s'", state_file(d, "nnt.db-shm")));
    expect_refusal(d, "a newer version of nnt wrote it");
}

DAEMON_TEST(a_database_that_cannot_be_opened_is_refused_untouched)
{
    fill_and_stop(d);
    const char *path = state_file(d, "nnt.db");
    const uint64_t magic_and_schema[] = {3, 100};
    for (size_t i = 0; i < NNT_COUNT(magic_and_schema); i++) {
        flip_bit(path, magic_and_schema[i], 6);
        expect_refusal(d, "the database is damaged");
        flip_bit(path, magic_and_schema[i], 6);
    }
    shell(d, text_of(d, "truncate -s 9000 '%s'", path));
    expect_refusal(d, "restore a backup");
    shell(d, text_of(d, "truncate -s 0 '%s'", path));
    expect_refusal(d, "missing or empty");
    shell(d, text_of(d, "rm '%s'", path));
    expect_refusal(d, "missing or empty");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(newer_state_is_refused_untouched),
        with_own_daemon(newer_state_that_is_still_in_the_log_is_refused_untouched),
        with_own_daemon(a_database_that_cannot_be_opened_is_refused_untouched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
