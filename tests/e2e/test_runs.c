/* The life of a run: watching, cancelling, crashes and restarts. */
#include <glob.h>
#include <signal.h>
#include <stdio.h>

#include "base/alloc.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

/* The daemon's child, or 0 unless it has exactly one. */
static pid_t only_runner(const nnt_test_daemon *d)
{
    glob_t files;
    assert_int_equal(glob("/proc/[0-9]*/status", GLOB_NOSORT, NULL, &files), 0);
    char parent_line[32];
    snprintf(parent_line, sizeof parent_line, "\nPPid:\t%d\n", d->pid);

    pid_t runner = 0;
    size_t count = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        FILE *file = fopen(files.gl_pathv[i], "re");
        if (!file)
            continue;
        char status[512];
        status[fread(status, 1, sizeof status - 1, file)] = '\0';
        fclose(file);
        if (strstr(status, parent_line)) {
            runner = (pid_t)strtol(files.gl_pathv[i] + strlen("/proc/"), NULL, 10);
            count++;
        }
    }
    globfree(&files);
    return count == 1 ? runner : 0;
}

/* Also ends the runners that were kept warm, so that the next job's is the only one. */
static void restart(nnt_test_daemon *d)
{
    nnt_test_daemon_stop(d);
    nnt_test_daemon_start(d);
}

static const char *start_run(nnt_test_daemon *d, const char *model, unsigned steps)
{
    const char *started =
        ctl_json(d, "train", model, "--data", "blobs", "--steps", text_of(d, "%u", steps), "--seed",
                 "7", "--threads", "2", "--checkpoint-every", "37", "--detach");
    return text_at(d, started, "run");
}

static bool has_checkpoint(nnt_test_daemon *d, const char *run)
{
    const char *shown = ctl_json(d, "run", "show", run);
    assert_string_not_equal(text_at(d, shown, "state"), "failed");
    return number_at(shown, "steps") > 0 && strcmp(text_at(d, shown, "checkpoint"), "null") != 0;
}

typedef struct {
    const char *model;
    const char *id;
    unsigned steps;
    pid_t runner;
} frozen_run;

/* Trains a copy of the model "m", and stops its runner with SIGSTOP after a checkpoint and before
 * half-way. If the run is too quick for that, it tries a longer one. */
static frozen_run freeze_a_run(nnt_test_daemon *d)
{
    for (unsigned steps = 1000;; steps *= 4) {
        frozen_run run = {.model = text_of(d, "m%u", steps), .steps = steps};
        ctl(d, "model", "copy", "m", run.model);
        run.id = start_run(d, run.model, steps);
        nnt_test_wait_until(has_checkpoint(d, run.id));

        run.runner = only_runner(d);
        if (run.runner && kill(run.runner, SIGSTOP) == 0) {
            if (2 * number_at(ctl_json(d, "run", "show", run.id), "steps") < steps)
                return run;
            kill(run.runner, SIGCONT);
        }
        ctl(d, "run", "wait", run.id);
        assert_true(steps < 1000000);
    }
}

static void prepare(nnt_test_daemon *d)
{
    add_classifier(d, "m");
    add_blobs(d, "blobs", 803);
}

static void assert_ends_as_if_undisturbed(nnt_test_daemon *d, frozen_run run)
{
    const char *resumed = ctl_json(d, "run", "wait", run.id);
    const char *undisturbed = ctl_json(d, "run", "wait", start_run(d, "m", run.steps));
    assert_true(same_bits(weights_of(d, run.model), weights_of(d, "m")));

    size_t epochs = length_at(undisturbed, "epochs");
    assert_int_equal(length_at(resumed, "epochs"), epochs);
    for (size_t i = 0; i < epochs; i++) {
        const char *path = text_of(d, "epochs.%zu.train", i);
        assert_string_equal(text_at(d, resumed, path), text_at(d, undisturbed, path));
    }
}

DAEMON_TEST(a_run_resumes_after_kill_9_and_ends_with_the_same_bits)
{
    prepare(d);
    frozen_run run = freeze_a_run(d);
    nnt_test_daemon_kill(d);
    nnt_test_daemon_start(d);
    assert_ends_as_if_undisturbed(d, run);
}

DAEMON_TEST(a_run_resumes_after_sigterm_and_ends_with_the_same_bits)
{
    prepare(d);
    frozen_run run = freeze_a_run(d);
    assert_int_equal(kill(run.runner, SIGCONT), 0);
    restart(d);
    assert_ends_as_if_undisturbed(d, run);
}

DAEMON_TEST(sigterm_loses_no_steps)
{
    add_classifier(d, "m");
    const char *run = start_endless_run(d, "m");
    double steps = number_at(ctl_json(d, "run", "show", run), "steps");
    restart(d);

    const char *saved = ctl_json(d, "checkpoint", "list", "m");
    assert_true(number_at(saved, text_of(d, "%zu.step", length_at(saved, "") - 1)) >= steps);
    nnt_test_wait_until(strcmp(show_run(d, run, "state"), "running") == 0);
}

DAEMON_TEST(inference_serves_the_old_weights_until_the_run_succeeds)
{
    prepare(d);
    frozen_run run = freeze_a_run(d);
    floats untrained = outputs_of(d, "m", "blobs.npy");
    assert_true(same_bits(untrained, outputs_of(d, run.model, "blobs.npy")));

    assert_int_equal(kill(run.runner, SIGCONT), 0);
    ctl(d, "run", "wait", run.id);
    assert_false(same_bits(untrained, outputs_of(d, run.model, "blobs.npy")));
}

DAEMON_TEST(cancelling_ends_the_waits_and_leaves_the_weights)
{
    add_classifier(d, "m");
    floats before = weights_of(d, "m");
    const char *run = start_endless_run(d, "m");
    nnt_test_process followers[] = {
        nnt_test_spawn(d, NNT_TEST_ARGV("nntctl", "run", "wait", run)),
        nnt_test_spawn(d, NNT_TEST_ARGV("nntctl", "run", "watch", run)),
    };
    nnt_test_wait_until(number_at(ctl_json(d, "status"), "connections") >= 3);

    assert_string_equal(text_at(d, ctl_json(d, "run", "cancel", run), "state"), "cancelled");
    for (size_t i = 0; i < NNT_COUNT(followers); i++) {
        nnt_test_outcome outcome = nnt_test_finish(d, followers[i]);
        assert_int_equal(outcome.status, 1);
        assert_contains(outcome.err, "cancelled");
    }
    assert_true(same_bits(before, weights_of(d, "m")));

    restart(d);
    assert_string_equal(show_run(d, run, "state"), "cancelled");
}

DAEMON_TEST(watching_a_finished_run_replays_its_epochs)
{
    add_classifier(d, "m");
    const char *started = ctl_json(d, "train", "m", "--data=random:16", "--epochs=2", "--detach");
    const char *run = text_at(d, started, "run");
    assert_null(strstr(ctl(d, "run", "wait", run), "epoch"));
    assert_mentions(ctl(d, "run", "watch", run), "epoch 1/2", "epoch 2/2", "done");
}

DAEMON_TEST(ctrl_c_leaves_the_run_going)
{
    add_classifier(d, "m");
    nnt_test_process client = nnt_test_spawn(
        d, NNT_TEST_ARGV("nntctl", "train", "m", "--data=random:100000000", "--threads=1"));
    nnt_test_wait_until(length_at(ctl_json(d, "run", "list"), "") == 1);
    const char *run = text_at(d, ctl_json(d, "run", "list"), "0.run");

    assert_int_equal(kill(client.pid, SIGINT), 0);
    nnt_test_outcome outcome = nnt_test_finish(d, client);
    assert_int_equal(outcome.status, 128 + SIGINT);
    assert_mentions(outcome.err, text_of(d, "nntctl run watch %s", run),
                    text_of(d, "nntctl run cancel %s", run));

    const char *steps = show_run(d, run, "steps");
    nnt_test_wait_until(strcmp(show_run(d, run, "steps"), steps) != 0);
}

DAEMON_TEST(a_killed_runner_fails_only_its_job)
{
    add_classifier(d, "victim");
    add_classifier(d, "other");
    floats before = weights_of(d, "victim");
    restart(d);
    const char *victim = start_endless_run(d, "victim");
    pid_t runner = only_runner(d);
    assert_true(runner > 0);
    const char *other = ctl_json(d, "train", "other", "--data=random:4000", "--detach");

    assert_int_equal(kill(runner, SIGKILL), 0);
    assert_mentions(ctl_error(d, "run", "wait", victim), "failed", "runner");
    ctl(d, "run", "wait", text_at(d, other, "run"));
    assert_true(same_bits(before, weights_of(d, "victim")));
}

DAEMON_TEST(a_second_daemon_on_the_same_state_is_refused)
{
    nnt_test_outcome second =
        nnt_test_run(d, "nntd", "--socket", nnt_test_path(d, "other"), "--state-dir", d->state_dir);
    assert_int_equal(second.status, 1);
    assert_contains(second.err, d->state_dir);
    assert_int_equal(number_at(ctl_json(d, "status"), "pid"), d->pid);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(a_run_resumes_after_kill_9_and_ends_with_the_same_bits),
        with_own_daemon(a_run_resumes_after_sigterm_and_ends_with_the_same_bits),
        with_own_daemon(sigterm_loses_no_steps),
        with_own_daemon(inference_serves_the_old_weights_until_the_run_succeeds),
        with_own_daemon(cancelling_ends_the_waits_and_leaves_the_weights),
        with_own_daemon(watching_a_finished_run_replays_its_epochs),
        with_own_daemon(ctrl_c_leaves_the_run_going),
        with_own_daemon(a_killed_runner_fails_only_its_job),
        with_own_daemon(a_second_daemon_on_the_same_state_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
