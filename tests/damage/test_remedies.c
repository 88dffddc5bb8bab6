/* Each kind of damage is refused, is named by `check`, and goes away with its remedy. */
#include <glob.h>
#include <sqlite3.h>
#include <unistd.h>

#include "tests/damage/harm.h"

#define TRAIN(model) "train", (model), "--data", "d", "--seed", "3", "--threads", "1"

/* Expects exactly one finding, and gives its remedy. */
static const char *expect_damage(nnt_test_daemon *d, const char *kind, const char *name,
                                 const char *id)
{
    const char *check = ctl_exits(d, 1, "check", "--json").out;
    if (length_at(check, "damaged") != 1)
        fail_msg("expected one damaged thing: %s", check);
    assert_string_equal(text_at(d, check, "damaged.0.kind"), kind);
    assert_string_equal(text_at(d, check, "damaged.0.name"), name);
    assert_string_equal(text_at(d, check, "damaged.0.id"), id);
    return text_at(d, check, "damaged.0.remedy");
}

static void add_trained_model(nnt_test_daemon *d)
{
    add_classifier(d, "m");
    add_blobs(d, "d", 24);
    ctl(d, TRAIN("m"));
}

DAEMON_TEST(a_damaged_current_checkpoint_is_refused_and_a_good_one_is_named)
{
    add_trained_model(d);
    floats second = outputs_of(d, "m", "d.npy");
    ctl(d, TRAIN("m"));
    damage_checkpoint(d, "3");
    assert_mentions(ctl_error(d, "infer", "m", "d.npy"), "checkpoint 3 of model \"m\" is damaged",
                    "nntctl checkpoint restore m 2");
    assert_contains(ctl_error(d, TRAIN("m")), "restore m 2");
    assert_contains(ctl_error(d, "export", "m", "m.bin"), "restore m 2");
    assert_contains(ctl_error(d, "model", "copy", "m", "n"), "restore m 2");
    assert_contains(expect_damage(d, "checkpoint", "m", "3"), "restore m 2");

    ctl(d, "checkpoint", "restore", "m", "2");
    assert_true(same_bits(second, outputs_of(d, "m", "d.npy")));
    assert_contains(ctl_error(d, "checkpoint", "restore", "m", "3"), "damaged");
    assert_mentions(ctl_exits(d, 1, "check").out, "checkpoint 3 of model \"m\"", "checkpoint rm 3");
    ctl(d, "checkpoint", "rm", "3");
    ctl(d, "check");
}

DAEMON_TEST(a_damaged_state_or_description_is_refused)
{
    add_trained_model(d);
    damage_value(d, "SELECT state FROM checkpoints WHERE id = 2");
    assert_mentions(ctl_error(d, "infer", "m", "d.npy"), "checkpoint 2", "state", "restore m 1");
    ctl(d, "checkpoint", "restore", "m", "1");
    ctl(d, "checkpoint", "rm", "2");

    damage_value(d, "SELECT description FROM models");
    assert_mentions(ctl_error(d, "infer", "m", "d.npy"), "model \"m\" is damaged", "remove");
    expect_damage(d, "model", "m", "1");
    ctl(d, "model", "rm", "m");
    ctl(d, "check");
}

DAEMON_TEST(storing_the_same_weights_again_heals_a_chunk)
{
    add_classifier(d, "m");
    floats weights = weights_of(d, "m");
    damage_checkpoint(d, "1");
    assert_contains(expect_damage(d, "checkpoint", "m", "1"), "no good checkpoint");
    add_classifier(d, "twin");
    ctl(d, "check");
    assert_true(same_bits(weights, weights_of(d, "m")));
}

DAEMON_TEST(damaged_samples_can_be_forgotten)
{
    add_trained_model(d);
    ctl(d, "dataset", "forget", "d", "1", "8");
    uint64_t stride = (uint64_t)number_at(ctl_json(d, "dataset", "show", "d"), "size_bytes") / 22;
    flip_bit(state_file(d, "datasets/1"), 4 * stride, 3);
    flip_bit(state_file(d, "datasets/1"), 6 * stride - 1, 3);
    assert_mentions(ctl_error(d, TRAIN("m")), "of data \"d\"", "damaged", "nntctl check");
    assert_mentions(ctl_error(d, TRAIN("m"), "--valid-split", "0.2"), "\"d\"", "damaged");
    assert_contains(expect_damage(d, "samples", "d", "5"), "dataset forget d 5");
    assert_contains(ctl_exits(d, 1, "check").out, "samples 5 to 6 of dataset \"d\"");

    ctl(d, "dataset", "forget", "d", "5", "6");
    assert_true(number_at(ctl_json(d, "check"), "samples") == 20);
    ctl(d, TRAIN("m"));
    assert_int_equal(unlink(state_file(d, "datasets/1")), 0);
    expect_damage(d, "dataset", "d", "1");
}

DAEMON_TEST(damaged_preprocessing_is_refused)
{
    nnt_test_write_text(d, "table.csv", "width,height,kind\n1,2,apple\n3,5,pear\n2,2,plum\n");
    ctl(d, "dataset", "add", "d", "table.csv", "--labels", "kind");
    damage_value(d, "SELECT message FROM preprocessings");
    assert_mentions(ctl_error(d, "dataset", "show", "d"), "\"d\" is damaged", "preprocessing");
    expect_damage(d, "dataset", "d", "1");
    ctl(d, "dataset", "rm", "d");
    ctl(d, "check");
}

DAEMON_TEST(a_damaged_file_of_frozen_weights_is_deleted)
{
    nnt_test_write_text(d, "frozen.ini",
                        "[model]\nloss=mse\nbatch_size=2\n[optimizer]\ntype=sgd\n"
                        "[first]\ntype=fully_connected\ninput_shape=1:1:4\nunit=768\n"
                        "[deep]\ntype=fully_connected\nunit=3072\ntrainable=false\n"
                        "[head]\ntype=fully_connected\nunit=1\n");
    ctl(d, "model", "add", "m", "frozen.ini");
    ctl(d, "train", "m", "--data", "random:2", "--threads", "1", "--memory", "15M");
    ctl(d, "check");
    glob_t found;
    assert_int_equal(glob(state_file(d, "frozen/*"), 0, NULL, &found), 0);
    flip_bit(found.gl_pathv[0], 5 << 20, 0);
    globfree(&found);
    expect_damage(d, "cache", "m", "1");
    ctl(d, "check");
}

#define LONG_RUN(model)                                                                            \
    TRAIN(model), "--epochs", "40", "--checkpoint-every", "50", "--set", "keep_best=true",         \
        "--valid", "d"

static void change_database(nnt_test_daemon *d, const char *script)
{
    sqlite3 *db;
    assert_int_equal(sqlite3_open(state_file(d, "nnt.db"), &db), SQLITE_OK);
    sqlite3_busy_timeout(db, 60 * 1000);
    assert_int_equal(sqlite3_exec(db, script, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

/* Leaves run 1 as a power cut just before its end would, by keeping that from being stored. */
static const char *interrupt_run(nnt_test_daemon *d)
{
    add_classifier(d, "m");
    add_blobs(d, "d", 24);
    change_database(d, "CREATE TRIGGER hold BEFORE UPDATE OF ending ON runs"
                       " BEGIN SELECT raise(ABORT, 'held'); END");
    ctl(d, LONG_RUN("m"), "--detach");
    nnt_test_wait_until(strstr(show_run(d, "1", "reason"), "held"));
    const char *latest = show_run(d, "1", "checkpoint");
    nnt_test_daemon_kill(d);
    change_database(d, "DROP TRIGGER hold; UPDATE runs SET paused = 1");
    return latest;
}

static void expect_recovery(nnt_test_daemon *d, const char *how)
{
    ctl_exits(d, 1, "check");
    ctl(d, "run", "resume", "1");
    const char *run = ctl_json(d, "run", "wait", "1");
    assert_mentions(text_at(d, run, "recovery"), "was damaged", how);
    assert_int_equal(length_at(run, "epochs"), 40);
    assert_contains(ctl(d, "run", "show", "1"), how);
    assert_contains((const char *)nnt_test_read(d, d->log, NULL), how);
    ctl(d, "check");

    add_classifier(d, "twin");
    const char *twin = ctl_json(d, LONG_RUN("twin"));
    assert_true(number_at(run, "best_epoch") == number_at(twin, "best_epoch"));
    assert_true(same_bits(weights_of(d, "m"), weights_of(d, "twin")));
}

DAEMON_TEST(a_run_falls_back_to_its_last_good_checkpoint)
{
    damage_checkpoint(d, interrupt_run(d));
    expect_recovery(d, "fell back to checkpoint");
}

DAEMON_TEST(a_run_with_no_good_checkpoint_falls_back_to_its_start)
{
    interrupt_run(d);
    nnt_test_daemon_start(d);
    const char *list = ctl_json(d, "checkpoint", "list", "m");
    for (size_t i = 1; i < length_at(list, ""); i++)
        damage_checkpoint(d, text_at(d, list, text_of(d, "%zu.id", i)));
    expect_recovery(d, "fell back to its start, checkpoint 1");
}

DAEMON_TEST(a_run_that_resumes_from_damage_goes_on)
{
    add_classifier(d, "m");
    const char *run = start_endless_run(d, "m");
    const char *latest = text_at(d, ctl_json(d, "run", "pause", run), "checkpoint");
    damage_checkpoint(d, latest);
    assert_contains(expect_damage(d, "checkpoint", "m", latest), "resume its run");
    ctl(d, "run", "resume", run);
    nnt_test_wait_until(strstr(show_run(d, run, "recovery"), "fell back"));
    nnt_test_wait_until(nnt_test_run(d, "nntctl", "checkpoint", "save", run).status == 0);
    ctl(d, "run", "cancel", run);
    ctl(d, "check");
}

DAEMON_TEST(nobody_waits_for_a_run_whose_end_meets_damage)
{
    add_trained_model(d);
    damage_value(d, "SELECT 'DELETE FROM chunks'");
    assert_contains(ctl_error(d, TRAIN("m")), "the database is damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(a_damaged_current_checkpoint_is_refused_and_a_good_one_is_named),
        with_own_daemon(a_damaged_state_or_description_is_refused),
        with_own_daemon(storing_the_same_weights_again_heals_a_chunk),
        with_own_daemon(damaged_samples_can_be_forgotten),
        with_own_daemon(damaged_preprocessing_is_refused),
        with_own_daemon(a_damaged_file_of_frozen_weights_is_deleted),
        with_own_daemon(a_run_falls_back_to_its_last_good_checkpoint),
        with_own_daemon(a_run_with_no_good_checkpoint_falls_back_to_its_start),
        with_own_daemon(a_run_that_resumes_from_damage_goes_on),
        with_own_daemon(nobody_waits_for_a_run_whose_end_meets_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
