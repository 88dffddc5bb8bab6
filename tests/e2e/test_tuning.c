/* Standing orders, through nntctl and a real daemon. */
#include <libgen.h>
#include <stdio.h>

#include "base/paths.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

enum {
    SAMPLES = 60
};

static void put(nnt_test_daemon *d, const char *name, const char *text)
{
    nnt_error err;
    char *path = nnt_region_format(&d->region, "%s", nnt_test_path(d, name));
    assert_ok(nnt_make_dirs(dirname(path), &err), err);
    /* The daemon must never see the file empty. */
    assert_int_equal(rename(nnt_test_write_text(d, "staged", text), nnt_test_path(d, name)), 0);
}

static void set_plugged(nnt_test_daemon *d, bool plugged)
{
    put(d, "sys/class/power_supply/BAT0/type", "Battery\n");
    put(d, "sys/class/power_supply/BAT0/status", plugged ? "Charging\n" : "Discharging\n");
}

/* The model m, and the datasets d and v. */
static void add_inputs(nnt_test_daemon *d)
{
    add_classifier(d, "m");
    add_blobs(d, "d", SAMPLES);
    add_blobs(d, "v", SAMPLES / 2);
}

static void append(nnt_test_daemon *d)
{
    ctl(d, "dataset", "append", "d", "d.npy", "--labels", "d-labels.npy");
}

#define ORDER "tune", "add", "o", "--model", "m", "--data", "d", "--seed", "1", "--threads", "1"

static const char *show(nnt_test_daemon *d)
{
    return ctl_json(d, "tune", "show", "o");
}

static bool order_has(nnt_test_daemon *d, const char *path, const char *value)
{
    const char *json = show(d);
    return has_key(json, path) && strcmp(text_at(d, json, path), value) == 0;
}

static const char *await_run(nnt_test_daemon *d)
{
    nnt_test_wait_until(order_has(d, "state", "running"));
    return text_at(d, show(d), "run");
}

static void await_run_state(nnt_test_daemon *d, const char *run, const char *state,
                            const char *reason)
{
    nnt_test_wait_until(strcmp(show_run(d, run, "state"), state) == 0 &&
                        (!reason || strstr(show_run(d, run, "reason"), reason)));
}

/* It sleeps through a run, since polling would take the idle time that the run needs. */
static bool has_decided(nnt_test_daemon *d, size_t count)
{
    const char *order = show(d);
    if (strcmp(text_at(d, order, "state"), "running") != 0)
        return length_at(order, "decisions") >= count;
    nnt_test_run(d, "nntctl", "run", "wait", text_at(d, order, "run"));
    return length_at(show(d), "decisions") >= count;
}

static const char *await_decisions(nnt_test_daemon *d, size_t count)
{
    nnt_test_wait_until(has_decided(d, count));
    return show(d);
}

static size_t count_runs(nnt_test_daemon *d)
{
    return length_at(ctl_json(d, "run", "list"), "");
}

DAEMON_TEST(appends_make_an_order_due_and_one_command_rolls_it_back)
{
    add_inputs(d);
    floats shipped = weights_of(d, "m");
    ctl(d, ORDER, "--valid", "v", "--min-samples", "100", "--epochs", "5");
    assert_mentions(ctl(d, "tune", "run"), "started 0 runs", "60 of 100 new samples");
    assert_mentions(ctl_error(d, "tune", "rollback", "o"), "nothing to roll back");

    append(d);
    const char *order = await_decisions(d, 1);
    assert_string_equal(text_at(d, order, "decisions.0.outcome"), "promoted");
    assert_int_equal(number_at(order, "new_samples"), 0);
    double after = number_at(order, "decisions.0.verdict.result.valid.loss");
    assert_true(after < number_at(order, "decisions.0.verdict.previous.valid.loss"));
    assert_close(number_at(ctl_json(d, "eval", "m", "--data", "v"), "loss"), after, 1e-6);

    floats tuned = outputs_of(d, "m", "v.npy");
    order = ctl_json(d, "tune", "rollback", "o");
    assert_string_equal(text_at(d, order, "decisions.1.outcome"), "rolled_back");
    assert_true(same_bits(weights_of(d, "m"), shipped));
    assert_false(same_bits(outputs_of(d, "m", "v.npy"), tuned));
    assert_mentions(ctl_error(d, "tune", "rollback", "o"), "nothing to roll back");
}

DAEMON_TEST(rejected_samples_are_not_tried_again_until_more_come)
{
    add_inputs(d);
    ctl(d, "train", "m", "--data", "d", "--epochs", "10", "--seed", "1");
    floats good = weights_of(d, "m");
    int32_t wrong[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        wrong[i] = (i + 1) % BLOB_CLASSES;
    write_npy(d, "wrong.npy", "<i4", text_of(d, "(%d,)", SAMPLES), wrong, sizeof wrong);
    ctl(d, "dataset", "add", "w", "d.npy", "--labels", "wrong.npy");

    ctl(d, "tune", "add", "o", "--model", "m", "--data", "w", "--valid", "v", "--epochs", "10",
        "--seed", "1");
    assert_mentions(ctl(d, "tune", "run", "--wait"), "rejected");
    assert_true(same_bits(weights_of(d, "m"), good));

    nnt_test_daemon_stop(d);
    nnt_test_daemon_start(d);
    assert_int_equal(number_at(ctl_json(d, "tune", "run", "--all-users"), "started"), 0);
    assert_int_equal(count_runs(d), 2);
    ctl(d, "tune", "run", "o", "--force", "--wait");
    assert_int_equal(length_at(show(d), "decisions"), 2);
}

DAEMON_TEST(a_failed_run_is_recorded_and_not_repeated)
{
    add_inputs(d);
    ctl(d, ORDER, "--min-samples", "1000", "--epochs", "50", "--set", "optimizer.type=sgd", "--set",
        "optimizer.learning_rate=1e30");
    ctl(d, "tune", "run", "o", "--force");
    const char *order = await_decisions(d, 1);
    assert_string_equal(text_at(d, order, "decisions.0.outcome"), "failed");
    assert_mentions(text_at(d, order, "decisions.0.reason"), "loss");
    assert_int_equal(number_at(order, "new_samples"), 0);
}

DAEMON_TEST(mistakes_are_refused_when_the_order_is_added)
{
    add_inputs(d);
    float wide[2][BLOB_FEATURES + 1] = {{0}};
    write_npy(d, "wide.npy", "<f4", "(2, 5)", wide, sizeof wide);
    write_blobs(d, "two", 2);
    ctl(d, "dataset", "add", "wide", "wide.npy", "--labels", "two-labels.npy");

    assert_mentions(ctl_misuse(d, "tune", "add", "o", "--data", "d"), "--model");
    assert_mentions(ctl_misuse(d, ORDER, "--valid", "v", "--holdout", "0.1"), "not both");
    assert_mentions(ctl_misuse(d, "tune", "run", "--force"), "name");
    assert_mentions(ctl_error(d, ORDER, "--model", "none"), "no model named");
    assert_mentions(ctl_error(d, ORDER, "--data", "random:9"), "stored dataset");
    assert_mentions(ctl_error(d, ORDER, "--guard", "none"), "none");
    assert_mentions(ctl_error(d, ORDER, "--valid", "d"), "trains on");
    assert_mentions(ctl_error(d, ORDER, "--holdout", "1"), "share");
    assert_mentions(ctl_error(d, ORDER, "--guard", "wide"), "wide");
    assert_mentions(ctl_error(d, ORDER, "--set", "epocs=3"), "epocs");
    assert_mentions(ctl_error(d, ORDER, "--memory", "1M"), "least");
    assert_int_equal(length_at(ctl_json(d, "tune", "list"), ""), 0);

    ctl(d, ORDER, "--min-samples", "1000");
    assert_mentions(ctl_error(d, ORDER), "already exists");
    assert_mentions(ctl_error(d, "tune", "show", "p"), "no order named");
}

DAEMON_TEST(an_order_has_one_run_and_one_decision_across_crashes)
{
    add_inputs(d);
    set_plugged(d, false);
    ctl(d, ORDER, "--epochs", "5");
    const char *run = await_run(d);
    assert_int_equal(number_at(ctl_json(d, "tune", "run", "o", "--force"), "started"), 0);

    nnt_test_daemon_kill(d);
    nnt_test_daemon_start(d);
    assert_string_equal(await_run(d), run);
    set_plugged(d, true);
    ctl(d, "run", "wait", run);
    nnt_test_daemon_kill(d);
    nnt_test_daemon_start(d);

    const char *order = show(d);
    assert_int_equal(length_at(order, "decisions"), 1);
    assert_string_equal(text_at(d, order, "decisions.0.run"), run);
    assert_string_equal(text_at(d, order, "decisions.0.outcome"), "promoted");
    assert_int_equal(count_runs(d), 1);
}

DAEMON_TEST(a_daemon_starts_what_is_due_when_it_starts)
{
    nnt_test_daemon_stop(d);
    d->option = "--poll-interval=3600";
    nnt_test_daemon_start(d);
    add_inputs(d);
    ctl(d, ORDER);
    assert_true(order_has(d, "state", "due"));
    nnt_test_daemon_kill(d);
    nnt_test_daemon_start(d);
    await_decisions(d, 1);
}

DAEMON_TEST(an_order_waits_for_a_model_or_dataset_that_was_removed)
{
    add_inputs(d);
    ctl(d, ORDER);
    await_decisions(d, 1);
    ctl(d, "model", "rm", "m");
    assert_true(order_has(d, "state", "blocked"));
    assert_mentions(ctl_error(d, "tune", "run", "o"), "no model named \"m\"");
    assert_mentions(ctl(d, "tune", "run"), "started 0 runs");
    add_classifier(d, "m");
    await_decisions(d, 2);

    ctl(d, "dataset", "rm", "d");
    assert_mentions(ctl(d, "tune", "show", "o"), "blocked: no dataset named \"d\"");
    append(d);
    await_decisions(d, 3);
}

static bool has_runner(nnt_test_daemon *d)
{
    FILE *children = fopen(text_of(d, "/proc/%d/task/%d/children", d->pid, d->pid), "re");
    assert_non_null(children);
    bool any = fgetc(children) != EOF;
    fclose(children);
    return any;
}

static void expect_pause(nnt_test_daemon *d, const char *run, const char *reason)
{
    await_run_state(d, run, "paused", reason);
    nnt_test_wait_until(!has_runner(d));
}

DAEMON_TEST(a_run_pauses_for_the_device_and_goes_on_by_itself)
{
    add_inputs(d);
    ctl(d, ORDER, "--steps", "1000000000");
    const char *run = await_run(d);
    await_run_state(d, run, "running", NULL);

    set_plugged(d, false);
    expect_pause(d, run, "battery");
    set_plugged(d, true);
    await_run_state(d, run, "running", NULL);

    put(d, "sys/class/thermal/thermal_zone0/trip_point_0_type", "passive\n");
    put(d, "sys/class/thermal/thermal_zone0/trip_point_0_temp", "80000\n");
    put(d, "sys/class/thermal/thermal_zone0/temp", "85000\n");
    expect_pause(d, run, "hot");
    put(d, "proc/pressure/memory", "some avg10=50.00 avg60=0.00 avg300=0.00 total=0\n");
    put(d, "sys/class/thermal/thermal_zone0/temp", "50000\n");
    expect_pause(d, run, "memory pressure");
    put(d, "proc/pressure/memory", "some avg10=0.00 avg60=0.00 avg300=0.00 total=0\n");
    await_run_state(d, run, "running", NULL);

    ctl(d, "tune", "rm", "o");
    assert_string_equal(show_run(d, run, "state"), "cancelled");
    ctl(d, "model", "rm", "m");
}

DAEMON_TEST(a_rollback_cancels_the_run_that_builds_on_what_it_undoes)
{
    add_inputs(d);
    floats shipped = weights_of(d, "m");
    ctl(d, ORDER, "--epochs", "5");
    await_decisions(d, 1);
    set_plugged(d, false);
    append(d);
    await_run(d);

    const char *order = ctl_json(d, "tune", "rollback", "o");
    assert_string_equal(text_at(d, order, "decisions.1.outcome"), "cancelled");
    assert_string_equal(text_at(d, order, "decisions.2.outcome"), "rolled_back");
    assert_true(same_bits(weights_of(d, "m"), shipped));
}

static long percent_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    assert_non_null(found);
    return strtol(found + strlen(label), NULL, 10);
}

DAEMON_TEST(the_example_gets_better_and_is_not_misled)
{
    nnt_test_outcome app =
        nnt_test_run(d, "personalise", NNT_TEST_DATA "/../../examples/personalise/swipes.ini");
    assert_string_equal(app.err, "");
    assert_int_equal(app.status, 0);
    assert_mentions(app.out, "order everyday: promoted", "order mislabelled: rejected");
    assert_true(percent_after(app.out, "as shipped: ") < 70);
    assert_true(percent_after(app.out, "after tuning: ") >= 95);
    assert_true(percent_after(app.out, "after wrong labels: ") >= 95);

    /* Its held-out labels are as wrong as the rest, so it was the guard set that told. */
    const char *order = ctl_json(d, "tune", "show", "mislabelled");
    assert_true(number_at(order, "decisions.0.verdict.result.valid.accuracy") >
                number_at(order, "decisions.0.verdict.previous.valid.accuracy"));
    assert_true(number_at(order, "decisions.0.verdict.result.guard.accuracy") <
                number_at(order, "decisions.0.verdict.previous.guard.accuracy"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(appends_make_an_order_due_and_one_command_rolls_it_back),
        with_own_daemon(rejected_samples_are_not_tried_again_until_more_come),
        with_own_daemon(a_failed_run_is_recorded_and_not_repeated),
        with_own_daemon(mistakes_are_refused_when_the_order_is_added),
        with_own_daemon(an_order_has_one_run_and_one_decision_across_crashes),
        with_own_daemon(a_daemon_starts_what_is_due_when_it_starts),
        with_own_daemon(an_order_waits_for_a_model_or_dataset_that_was_removed),
        with_own_daemon(a_run_pauses_for_the_device_and_goes_on_by_itself),
        with_own_daemon(a_rollback_cancels_the_run_that_builds_on_what_it_undoes),
        with_own_daemon(the_example_gets_better_and_is_not_misled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
