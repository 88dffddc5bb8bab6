/* Jobs that share the daemon's allowance of memory. */
#include <signal.h>

#include "base/alloc.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

/* Adds the models "a" and "b", and restarts the daemon with that multiple of the least that either
 * trains in. Returns the allowance. */
static double allow(nnt_test_daemon *d, double factor)
{
    add_heavy_model(d, "a");
    ctl(d, "model", "copy", "a", "b");
    write_blobs(d, "blobs", 3);
    double least_bytes = number_at(ctl_json(d, "plan", "a", "--threads", "1"), "min_memory_bytes");
    nnt_test_daemon_stop(d);
    nnt_test_write_text(d, "nntd.ini",
                        text_of(d, "threads = 1\nmemory = %.0f\n", factor * least_bytes));
    d->option = "--config=nntd.ini";
    nnt_test_daemon_start(d);
    return factor * least_bytes;
}

static double status_of(nnt_test_daemon *d, const char *key)
{
    const char *status = ctl_json(d, "status");
    assert_true(number_at(status, "reserved_bytes") <= number_at(status, "allowance_bytes"));
    return number_at(status, key);
}

static const char *start_short_run(nnt_test_daemon *d, const char *model)
{
    return text_at(
        d, ctl_json(d, "train", model, "--data", "random:8", "--threads", "1", "--detach"), "run");
}

DAEMON_TEST(a_run_without_a_budget_is_fitted_to_the_allowance)
{
    double allowance_bytes = allow(d, 1.125);
    assert_true(status_of(d, "allowance_bytes") == allowance_bytes);
    assert_true(number_at(ctl_json(d, "plan", "a", "--threads", "1"), "memory_bytes") <=
                allowance_bytes);
    const char *run = ctl_json(d, "run", "wait", start_short_run(d, "a"));
    assert_true(number_at(run, "swap_written_bytes") > 0);
#ifndef __SANITIZE_ADDRESS__
    assert_true(number_at(run, "peak_rss_bytes") <= allowance_bytes);
#endif
    assert_true(status_of(d, "reserved_bytes") == 0);
}

DAEMON_TEST(a_resumed_run_is_split_anew_if_the_allowance_has_shrunk)
{
    nnt_test_write_text(d, "broad.ini",
                        "[model]\nloss = mse\nbatch_size = 256\n"
                        "[a]\ntype = fully_connected\ninput_shape = 2\nunit = 20000\n"
                        "[b]\ntype = fully_connected\nunit = 1\n");
    ctl(d, "model", "add", "broad", "broad.ini");
    const char *run = start_endless_run(d, "broad");
    nnt_test_daemon_stop(d);
    d->option = "--memory=24M";
    nnt_test_daemon_start(d);
    double steps = strtod(show_run(d, run, "steps"), NULL);
    nnt_test_wait_until(strtod(show_run(d, run, "steps"), NULL) > steps);
    assert_string_equal(show_run(d, run, "state"), "running");
}

DAEMON_TEST(a_job_that_could_never_fit_is_refused)
{
    allow(d, 0.5);
    assert_mentions(ctl_error(d, "train", "a", "--data", "random:8"), "at least", "nntd --memory");
    assert_mentions(ctl_error(d, "train", "a", "--data", "random:8", "--memory", "1G"),
                    "nntd --memory");
    assert_int_equal(length_at(ctl_json(d, "run", "list"), ""), 0);
}

DAEMON_TEST(a_run_is_queued_until_there_is_memory_for_it)
{
    allow(d, 1.5);
    const char *first = start_endless_run(d, "a");
    const char *dropped = start_short_run(d, "b");
    assert_string_equal(text_at(d, ctl_json(d, "run", "cancel", dropped), "state"), "cancelled");

    const char *second = start_short_run(d, "b");
    assert_string_equal(show_run(d, second, "state"), "queued");
    assert_mentions(show_run(d, second, "reason"), "waiting for memory");
    assert_true(status_of(d, "runs_queued") == 1);
    assert_true(status_of(d, "jobs_awaiting_memory") == 1);
    assert_string_equal(text_at(d, ctl_json(d, "run", "budget", second, "1G"), "state"), "queued");

    nnt_test_daemon_stop(d);
    nnt_test_daemon_start(d);
    ctl(d, "run", "cancel", first);
    assert_string_equal(text_at(d, ctl_json(d, "run", "wait", second), "state"), "done");
}

DAEMON_TEST(inference_does_not_wait_for_a_run_that_took_all_it_could)
{
    allow(d, 6);
    ctl(d, "train", "a", "--data", "random:100000000", "--batch-size", "16384", "--threads", "1",
        "--detach");
    assert_mentions(ctl(d, "infer", "b", "blobs.npy"), "sample 2");
    assert_true(status_of(d, "runs_running") == 1);
    nnt_test_daemon_kill(d);
}

DAEMON_TEST(an_idle_inference_runner_gives_way)
{
    allow(d, 1.5);
    ctl(d, "infer", "b", "blobs.npy");
    assert_true(status_of(d, "runners") == 1);
    ctl(d, "run", "wait", start_short_run(d, "a"));
    nnt_test_wait_until(status_of(d, "runners") == 0);
    assert_mentions(ctl(d, "infer", "b", "blobs.npy"), "sample 2");
}

DAEMON_TEST(a_job_that_waits_for_memory_ends_with_its_client)
{
    /* Enough for inference, whose buffers outweigh the least step of so small a model. */
    allow(d, 1.25);
    start_endless_run(d, "a");
    nnt_test_process clients[] = {
        nnt_test_spawn(d, NNT_TEST_ARGV("nntctl", "infer", "b", "blobs.npy")),
        nnt_test_spawn(d, NNT_TEST_ARGV("nntctl", "eval", "b", "--data", "random:8")),
    };
    nnt_test_wait_until(status_of(d, "jobs_awaiting_memory") == 2);
    for (size_t i = 0; i < NNT_COUNT(clients); i++) {
        assert_int_equal(kill(clients[i].pid, SIGKILL), 0);
        nnt_test_finish(d, clients[i]);
    }
    nnt_test_wait_until(status_of(d, "jobs_awaiting_memory") == 0);
}

DAEMON_TEST(jobs_that_come_together_all_get_their_turn)
{
    allow(d, 2.5);
    nnt_test_process clients[] = {
        nnt_test_spawn(d, NNT_TEST_ARGV("nntctl", "train", "a", "--data", "random:8")),
        nnt_test_spawn(d, NNT_TEST_ARGV("nntctl", "train", "b", "--data", "random:8")),
        nnt_test_spawn(d, NNT_TEST_ARGV("nntctl", "infer", "a", "blobs.npy")),
        nnt_test_spawn(d, NNT_TEST_ARGV("nntctl", "infer", "b", "blobs.npy")),
        nnt_test_spawn(d, NNT_TEST_ARGV("nntctl", "eval", "a", "--data", "random:8")),
        nnt_test_spawn(d, NNT_TEST_ARGV("nntctl", "export", "b", "b.bin")),
    };
    for (size_t i = 0; i < NNT_COUNT(clients); i++) {
        assert_int_equal(nnt_test_finish(d, clients[i]).status, 0);
        status_of(d, "runners");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(a_run_without_a_budget_is_fitted_to_the_allowance),
        with_own_daemon(a_resumed_run_is_split_anew_if_the_allowance_has_shrunk),
        with_own_daemon(a_job_that_could_never_fit_is_refused),
        with_own_daemon(a_run_is_queued_until_there_is_memory_for_it),
        with_own_daemon(inference_does_not_wait_for_a_run_that_took_all_it_could),
        with_own_daemon(an_idle_inference_runner_gives_way),
        with_own_daemon(a_job_that_waits_for_memory_ends_with_its_client),
        with_own_daemon(jobs_that_come_together_all_get_their_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
