/* What becomes of a background run's result, and the limits on a run. */
#include <sqlite3.h>

#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

enum {
    SAMPLES = 90
};

#define train_behind(d, model, ...)                                                                \
    ctl_json((d), "train", (model), "--background", "--seed=3", "--threads=1", __VA_ARGS__)

static void add_model_and_data(nnt_test_daemon *d)
{
    add_classifier(d, "m");
    add_blobs(d, "blobs", SAMPLES);
}

/* The blobs, each labelled as the next class. */
static void add_wrong_labels(nnt_test_daemon *d)
{
    uint8_t labels[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++)
        labels[i] = (uint8_t)((i + 1) % BLOB_CLASSES);
    write_npy(d, "wrong.npy", "|u1", text_of(d, "(%d,)", SAMPLES), labels, sizeof labels);
    ctl(d, "dataset", "add", "wrong", "blobs.npy", "--labels", "wrong.npy");
}

static void restart_with(nnt_test_daemon *d, const char *option)
{
    nnt_test_daemon_stop(d);
    d->option = option;
    nnt_test_daemon_start(d);
}

static bool waits_for_the_cap(nnt_test_daemon *d, const char *run)
{
    return strstr(show_run(d, run, "reason"), "daily cap") != NULL;
}

DAEMON_TEST(a_better_result_is_promoted_and_can_be_rolled_back)
{
    add_model_and_data(d);
    floats before = weights_of(d, "m");
    floats served = outputs_of(d, "m", "blobs.npy");
    const char *run = train_behind(d, "m", "--data=blobs", "--epochs=4");
    assert_string_equal(text_at(d, run, "verdict.promoted"), "true");
    assert_true(number_at(run, "verdict.result.valid.accuracy") >
                number_at(run, "verdict.previous.valid.accuracy"));
    assert_int_equal(number_at(run, "verdict.result.valid.samples") +
                         number_at(run, "epochs.0.train.samples"),
                     SAMPLES);
    assert_int_equal(number_at(run, "verdict.result.checkpoint"),
                     number_at(run, "best_checkpoint"));
    assert_false(same_bits(served, outputs_of(d, "m", "blobs.npy")));

    for (int i = 0; i < 4; i++)
        ctl(d, "train", "m", "--data=blobs", "--steps=1");
    restart_with(d, NULL);
    const char *previous = text_at(d, run, "verdict.previous.checkpoint");
    assert_mentions(ctl(d, "run", "show", text_at(d, run, "run")), "promoted: its validation",
                    text_of(d, "checkpoint restore m %s", previous));
    ctl(d, "checkpoint", "restore", "m", previous);
    assert_true(same_bits(before, weights_of(d, "m")));
}

DAEMON_TEST(wrong_labels_lose_on_validation_or_on_the_guard_set)
{
    add_model_and_data(d);
    add_wrong_labels(d);
    ctl(d, "train", "m", "--data=blobs", "--epochs=5", "--seed=1");
    floats before = weights_of(d, "m");
    const char *run = train_behind(d, "m", "--data=wrong", "--valid=blobs", "--epochs=5");
    assert_string_equal(text_at(d, run, "verdict.promoted"), "false");
    assert_mentions(text_at(d, run, "verdict.reason"), "validation");

    run = train_behind(d, "m", "--data=wrong", "--guard=blobs", "--epochs=10");
    assert_string_equal(text_at(d, run, "verdict.promoted"), "false");
    assert_mentions(text_at(d, run, "verdict.reason"), "guard");
    assert_true(number_at(run, "verdict.result.guard.accuracy") <
                number_at(run, "verdict.previous.guard.accuracy"));
    assert_true(same_bits(before, weights_of(d, "m")));
}

DAEMON_TEST(the_daily_cap_outlasts_restarts_and_the_result_meets_what_is_current_by_then)
{
    add_model_and_data(d);
    ctl(d, "model", "copy", "m", "straight");
    const char *straight = train_behind(d, "straight", "--data=blobs", "--steps=8");
    restart_with(d, "--daily-writes=600K");
    const char *started =
        train_behind(d, "m", "--data=blobs", "--steps=8", "--checkpoint-every=1", "--detach");
    const char *run = text_at(d, started, "run");
    nnt_test_wait_until(waits_for_the_cap(d, run));
    const char *paused = ctl_json(d, "run", "show", run);
    assert_string_equal(text_at(d, paused, "state"), "paused");
    assert_in_range(number_at(paused, "steps"), 1, 7);
    assert_true(number_at(paused, "written_bytes") + number_at(straight, "written_bytes") <=
                600 << 10);

    nnt_test_daemon_kill(d);
    nnt_test_daemon_start(d);
    nnt_test_wait_until(waits_for_the_cap(d, run));
    assert_string_equal(show_run(d, run, "steps"), text_at(d, paused, "steps"));

    const char *better = ctl_json(d, "train", "m", "--data=blobs", "--epochs=20", "--seed=1");
    restart_with(d, "--daily-writes=none");
    const char *ended = ctl_json(d, "run", "wait", run);
    assert_string_equal(text_at(d, ended, "verdict.result.valid"),
                        text_at(d, straight, "verdict.result.valid"));
    assert_int_equal(number_at(ended, "verdict.previous.checkpoint"),
                     number_at(better, "checkpoint"));
    assert_string_equal(text_at(d, ended, "verdict.promoted"), "false");
}

static void backdate_daily_writes(nnt_test_daemon *d)
{
    sqlite3 *db;
    assert_int_equal(sqlite3_open(text_of(d, "%s/nnt.db", d->state_dir), &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, "UPDATE daily_writes SET day = day - 1", NULL, NULL, NULL),
                     SQLITE_OK);
    assert_int_equal(sqlite3_changes(db), 1);
    sqlite3_close(db);
}

DAEMON_TEST(the_next_day_has_a_cap_of_its_own)
{
    restart_with(d, "--daily-writes=600K");
    add_model_and_data(d);
    const char *started =
        train_behind(d, "m", "--data=blobs", "--steps=99", "--checkpoint-every=1", "--detach");
    const char *run = text_at(d, started, "run");
    nnt_test_wait_until(waits_for_the_cap(d, run));
    double first_day_steps = number_at(ctl_json(d, "run", "show", run), "steps");

    nnt_test_daemon_stop(d);
    backdate_daily_writes(d);
    nnt_test_daemon_start(d);
    nnt_test_wait_until(waits_for_the_cap(d, run));
    assert_int_equal(number_at(ctl_json(d, "run", "show", run), "steps"), 2 * first_day_steps);
}

DAEMON_TEST(at_the_write_limit_what_it_has_is_judged)
{
    add_model_and_data(d);
    const char *run = train_behind(d, "m", "--data=blobs", "--epochs=1000", "--checkpoint-every=4",
                                   "--write-limit=1M");
    assert_string_equal(text_at(d, run, "limit_reached"), "write");
    assert_in_range(number_at(run, "written_bytes"), 1 << 19, 1 << 20);
    assert_string_equal(text_at(d, run, "verdict.promoted"), "true");
}

DAEMON_TEST(swap_counts_towards_the_write_limit)
{
    add_heavy_model(d, "m");
    const char *run = ctl_json(d, "train", "m", "--data=random:8000", "--threads=1", "--memory=13M",
                               "--write-limit=48M");
    assert_string_equal(text_at(d, run, "limit_reached"), "write");
    assert_true(number_at(run, "swap_written_bytes") > 0);
    assert_in_range(number_at(run, "written_bytes"), number_at(run, "swap_written_bytes"),
                    48 << 20);
}

DAEMON_TEST(the_time_limit_ends_an_endless_run)
{
    add_classifier(d, "m");
    const char *run = train_behind(d, "m", "--data=random:1000000000", "--time-limit=1");
    assert_string_equal(text_at(d, run, "limit_reached"), "time");
    assert_true(has_key(run, "verdict.result.valid.loss"));
}

DAEMON_TEST(what_cannot_work_is_refused_at_once)
{
    add_model_and_data(d);
    add_blobs(d, "one", 1);
    assert_mentions(ctl_error(d, "train", "m", "--data=blobs", "--guard=blobs"), "background");
    assert_mentions(ctl_error(d, "train", "m", "--data=blobs", "--holdout=1"), "holdout");
    assert_mentions(ctl_error(d, "train", "m", "--data=blobs", "--valid=blobs", "--holdout=0.5"),
                    "not both");
    assert_mentions(ctl_error(d, "train", "m", "--data=one", "--background"), "one");
    assert_mentions(ctl_error(d, "train", "m", "--data=blobs", "--write-limit=1K"), "write limit");
    assert_mentions(ctl_error(d, "train", "m", "--data=blobs", "--background", "--set=colour=red"),
                    "colour");
    assert_int_equal(length_at(ctl_json(d, "run", "list"), ""), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(a_better_result_is_promoted_and_can_be_rolled_back),
        with_own_daemon(wrong_labels_lose_on_validation_or_on_the_guard_set),
        with_own_daemon(
            the_daily_cap_outlasts_restarts_and_the_result_meets_what_is_current_by_then),
        with_own_daemon(the_next_day_has_a_cap_of_its_own),
        with_own_daemon(at_the_write_limit_what_it_has_is_judged),
        with_own_daemon(swap_counts_towards_the_write_limit),
        with_own_daemon(the_time_limit_ends_an_endless_run),
        with_own_daemon(what_cannot_work_is_refused_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
