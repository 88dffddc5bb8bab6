/* Plans, and the budgets of single jobs. */
#include <stdio.h>
#include <sys/stat.h>

#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

enum {
    MIB = 1 << 20
};

/* The word after `lead`, which must be a size in whole MiB. */
static const char *size_after(nnt_test_daemon *d, const char *text, const char *lead)
{
    assert_mentions(text, lead);
    return text_of(d, "%luM", strtoul(strstr(text, lead) + strlen(lead), NULL, 10));
}

static const char *least_budget(nnt_test_daemon *d, const char *model)
{
    return size_after(d, ctl(d, "plan", model, "--threads", "1"), "--memory ");
}

DAEMON_TEST(a_plan_shows_what_a_budget_would_cost)
{
    add_heavy_model(d, "m");
    const char *loose = ctl_json(d, "plan", "m", "--threads", "1");
    double parameters = number_at(ctl_json(d, "model", "show", "m"), "parameters");
    assert_true(number_at(loose, "weight_bytes") >= 4 * parameters);
    assert_true(number_at(loose, "optimizer_state_bytes") >= 8 * parameters);
    assert_true(number_at(loose, "live_peak_bytes") <= number_at(loose, "arena_bytes"));
    assert_true(number_at(loose, "min_memory_bytes") < number_at(loose, "memory_bytes"));
    assert_true(number_at(loose, "swap_write_bytes_per_step") == 0);
    assert_string_equal(text_at(d, loose, "budget_bytes"), "null");
    assert_true(number_at(ctl_json(d, "plan", "m", "--batch-size", "64"), "batch_size") == 64);
    assert_true(number_at(ctl_json(d, "plan", "m", "--set", "optimizer.type=sgd"),
                          "optimizer_state_bytes") == 0);

    const char *least = least_budget(d, "m");
    const char *tight = ctl_json(d, "plan", "m", "--threads", "1", "--memory", least);
    assert_true(number_at(tight, "memory_bytes") <= number_at(tight, "budget_bytes"));
    assert_true(number_at(tight, "swap_write_bytes_per_step") > 0);
    assert_true(number_at(tight, "slowdown") > 1);
    assert_mentions(ctl(d, "plan", "m", "--threads", "1", "--memory", least), "SWAPPED",
                    "\nsecond ");
}

DAEMON_TEST(a_plan_is_drawn_with_names_as_text)
{
    add_classifier(d, "<b>&");
    ctl(d, "plan", "<b>&", "--svg", "plan.svg");
    const char *svg = nnt_test_read(d, "plan.svg", NULL);
    assert_mentions(svg, "<svg ", "&#60;b&#62;&#38;", "hidden", "recomputed", "</svg>");
    assert_null(strstr(svg, "<b>"));
    assert_mentions(ctl_error(d, "plan", "<b>&", "--svg", "absent/plan.svg"), "absent/plan.svg");
}

DAEMON_TEST(a_run_keeps_to_the_least_budget_that_a_plan_names)
{
    add_heavy_model(d, "m");
    const char *run = ctl_json(d, "train", "m", "--data", "random:16", "--steps", "2", "--threads",
                               "1", "--memory", least_budget(d, "m"));
    assert_true(number_at(run, "swap_written_bytes") > 0);
    assert_true(number_at(run, "swap_read_bytes") > 0);
    assert_true(number_at(run, "stalled_seconds") >= 0);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    assert_true(number_at(run, "peak_rss_bytes") <= number_at(run, "budget_bytes"));
#endif
    assert_mentions(ctl(d, "run", "show", text_at(d, run, "run")), "budget", "written", "stalled");
}

DAEMON_TEST(an_impossible_budget_is_refused_and_leaves_no_run)
{
    add_classifier(d, "m");
    write_blobs(d, "blobs", 3);
    assert_mentions(ctl_error(d, "plan", "m", "--memory", "1M"), "least");
    assert_mentions(ctl_error(d, "train", "m", "--data", "random:8", "--memory", "1M"), "least");
    assert_mentions(ctl_error(d, "eval", "m", "--data", "random:8", "--memory", "1M"), "least");
    ctl(d, "infer", "m", "blobs.npy");
    assert_mentions(ctl_error(d, "infer", "m", "blobs.npy", "--memory", "1M"), "least");
    assert_mentions(ctl_misuse(d, "train", "m", "--memory", "lots"), "--memory", "64M", "lots");
    assert_int_equal(length_at(ctl_json(d, "run", "list"), ""), 0);
}

DAEMON_TEST(inference_with_another_budget_has_its_own_runner)
{
    add_heavy_model(d, "m");
    write_blobs(d, "blobs", 3);
    const char *least =
        size_after(d, ctl_error(d, "infer", "m", "blobs.npy", "--memory", "1M"), "works is ");
    const char *classes = ctl(d, "infer", "m", "blobs.npy", "--top", "1");
    double reserved_bytes = number_at(ctl_json(d, "status"), "reserved_bytes");
    for (int i = 0; i < 2; i++)
        assert_string_equal(ctl(d, "infer", "m", "blobs.npy", "--top", "1", "--memory", least),
                            classes);

    const char *status = ctl_json(d, "status");
    assert_true(number_at(status, "runners") == 2);
    assert_true(number_at(status, "reserved_bytes") - reserved_bytes <= strtod(least, NULL) * MIB);
    ctl(d, "model", "rm", "m");
    nnt_test_wait_until(number_at(ctl_json(d, "status"), "reserved_bytes") == 0);
}

DAEMON_TEST(a_run_goes_on_under_a_new_budget_even_after_a_restart)
{
    add_heavy_model(d, "m");
    const char *least = least_budget(d, "m");
    double least_bytes = strtod(least, NULL) * MIB;
    const char *run = start_endless_run(d, "m");
    assert_mentions(ctl_error(d, "run", "budget", run, "1M"), "least");
    assert_string_equal(show_run(d, run, "state"), "running");
    assert_string_equal(show_run(d, run, "budget_bytes"), "null");
    assert_true(number_at(ctl_json(d, "status"), "reserved_bytes") > least_bytes);

    double steps = number_at(ctl_json(d, "run", "show", run), "steps");
    const char *changed = ctl_json(d, "run", "budget", run, least);
    assert_true(number_at(changed, "steps") >= steps);
    assert_true(number_at(changed, "budget_bytes") == least_bytes);
    assert_true(number_at(ctl_json(d, "status"), "reserved_bytes") <= least_bytes);
    nnt_test_wait_until(strcmp(show_run(d, run, "swap_written_bytes"), "0") != 0);

    nnt_test_daemon_kill(d);
    nnt_test_daemon_start(d);
    assert_mentions(ctl_error(d, "run", "budget", run, "1M"), "least");
    steps = number_at(ctl_json(d, "run", "show", run), "steps");
    nnt_test_wait_until(number_at(ctl_json(d, "run", "show", run), "steps") > steps);
    assert_true(number_at(ctl_json(d, "run", "show", run), "budget_bytes") == least_bytes);
    assert_string_equal(text_at(d, ctl_json(d, "run", "budget", run, "none"), "budget_bytes"),
                        "null");
    ctl(d, "run", "cancel", run);
    assert_mentions(ctl_error(d, "run", "budget", run, least), "has ended");
    assert_mentions(ctl_error(d, "run", "budget", "99", least), "no run 99");
    assert_mentions(ctl_misuse(d, "run", "budget", run, "lots"), "lots");
}

DAEMON_TEST(changing_the_budget_loses_and_repeats_no_step)
{
    add_classifier(d, "m");
    ctl(d, "model", "copy", "m", "twin");
    const char *run = start_endless_run(d, "m");
    ctl(d, "run", "budget", run, "1G");
    ctl(d, "run", "budget", run, "none");
    const char *ended = ctl_json(d, "run", "cancel", run);
    ctl(d, "checkpoint", "restore", "m", text_at(d, ended, "checkpoint"));

    ctl(d, "train", "twin", "--data", "random:100000000", "--threads", "1", "--steps",
        text_at(d, ended, "steps"), "--seed", text_at(d, ended, "seed"));
    write_blobs(d, "blobs", 3);
    assert_true(same_bits(outputs_of(d, "m", "blobs.npy"), outputs_of(d, "twin", "blobs.npy")));
}

DAEMON_TEST(swap_goes_to_the_folder_that_the_daemon_was_given)
{
    add_heavy_model(d, "m");
    const char *least = least_budget(d, "m");
    const char *folder = nnt_test_path(d, "elsewhere");
    assert_int_equal(mkdir(folder, 0700), 0);
    nnt_test_daemon_stop(d);
    d->option = "--swap-dir=elsewhere";
    nnt_test_daemon_start(d);
    ctl(d, "train", "m", "--data", "random:8", "--threads", "1", "--memory", least);

    assert_int_equal(remove(folder), 0); /* Which also shows that no file was left. */
    assert_mentions(
        ctl_error(d, "train", "m", "--data", "random:8", "--threads", "1", "--memory", least),
        "elsewhere");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(a_plan_shows_what_a_budget_would_cost),
        with_own_daemon(a_plan_is_drawn_with_names_as_text),
        with_own_daemon(a_run_keeps_to_the_least_budget_that_a_plan_names),
        with_own_daemon(an_impossible_budget_is_refused_and_leaves_no_run),
        with_own_daemon(inference_with_another_budget_has_its_own_runner),
        with_own_daemon(a_run_goes_on_under_a_new_budget_even_after_a_restart),
        with_own_daemon(changing_the_budget_loses_and_repeats_no_step),
        with_own_daemon(swap_goes_to_the_folder_that_the_daemon_was_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
