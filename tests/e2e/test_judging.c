/* What happens between a background run's two scores, and before its verdict. */
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

typedef struct {
    const char *id;
    const char *good_checkpoint; /* Better than its result, and not current. */
} judged_run;

/* The guard set is there to make the scoring last. */
static judged_run start_judging(nnt_test_daemon *d, unsigned guard_samples)
{
    add_classifier(d, "m");
    const char *untrained = text_at(d, ctl_json(d, "model", "show", "m"), "checkpoint");
    const char *good = ctl_json(d, "train", "m", "--data=blobs", "--epochs=20", "--seed=1");
    ctl(d, "checkpoint", "restore", "m", untrained);
    const char *started = ctl_json(d, "train", "m", "--background", "--detach", "--seed=3",
                                   "--threads=1", "--data=blobs", "--valid=trusted", "--steps=8",
                                   "--guard", text_of(d, "random:%u", guard_samples));
    judged_run run = {text_at(d, started, "run"), text_at(d, good, "checkpoint")};
    const char *line = text_of(d, "run %s is scoring the current weights", run.id);
    nnt_test_wait_until(strstr(nnt_test_read(d, d->log, NULL), line));
    return run;
}

static bool pause_run(nnt_test_daemon *d, judged_run run)
{
    nnt_test_run(d, "nntctl", "run", "pause", run.id);
    return strcmp(show_run(d, run.id, "state"), "paused") == 0;
}

static bool restore_good_weights(nnt_test_daemon *d, judged_run run)
{
    ctl(d, "checkpoint", "restore", "m", run.good_checkpoint);
    return strcmp(show_run(d, run.id, "state"), "done") != 0;
}

/* Tries a longer scoring for as long as `disturb` says that it came too late. */
static judged_run disturb_judging(nnt_test_daemon *d,
                                  bool (*disturb)(nnt_test_daemon *, judged_run))
{
    add_blobs(d, "blobs", 90);
    add_blobs(d, "trusted", 3);
    for (unsigned guard_samples = 50000;; guard_samples *= 4) {
        judged_run run = start_judging(d, guard_samples);
        if (disturb(d, run))
            return run;
        ctl(d, "model", "rm", "m");
    }
}

DAEMON_TEST(weights_that_become_current_meanwhile_are_the_ones_to_beat)
{
    judged_run run = disturb_judging(d, restore_good_weights);
    const char *ended = ctl_json(d, "run", "wait", run.id);
    assert_string_equal(text_at(d, ended, "verdict.previous.checkpoint"), run.good_checkpoint);
    assert_string_equal(text_at(d, ended, "verdict.promoted"), "false");
    assert_string_equal(text_at(d, ctl_json(d, "model", "show", "m"), "checkpoint"),
                        run.good_checkpoint);
}

static void expect_loss_on_what_is_left(nnt_test_daemon *d, const char *trial)
{
    ctl(d, "checkpoint", "restore", "m", text_at(d, trial, "checkpoint"));
    assert_float_equal(number_at(trial, "valid.loss"),
                       number_at(ctl_json(d, "eval", "m", "--data=trusted"), "loss"), 1e-4);
}

DAEMON_TEST(samples_forgotten_during_a_pause_count_for_neither_side)
{
    judged_run run = disturb_judging(d, pause_run);
    ctl(d, "dataset", "forget", "trusted", "1", "2");
    ctl(d, "run", "resume", run.id);
    const char *ended = ctl_json(d, "run", "wait", run.id);
    expect_loss_on_what_is_left(d, text_at(d, ended, "verdict.result"));
    expect_loss_on_what_is_left(d, text_at(d, ended, "verdict.previous"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(weights_that_become_current_meanwhile_are_the_ones_to_beat),
        with_own_daemon(samples_forgotten_during_a_pause_count_for_neither_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
