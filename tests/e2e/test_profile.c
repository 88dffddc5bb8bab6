/* Profiles of training runs. */
#include "base/alloc.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

enum {
    BATCH = 4,
    INPUTS = 6,
    UNITS = 5,
};

static void add_linear_model(nnt_test_daemon *d)
{
    const char *ini = text_of(d,
                              "[model]\nloss = mse\nbatch_size = %d\n"
                              "[optimizer]\ntype = sgd\nlearning_rate = 0.01\n"
                              "[in]\ntype = input\ninput_shape = 1:1:%d\n"
                              "[dense]\ntype = fully_connected\nunit = %d\n",
                              BATCH, INPUTS, UNITS);
    nnt_test_write_text(d, "linear.ini", ini);
    ctl(d, "model", "add", "m", "linear.ini");
}

/* The sum of `key` over the lines of a view: those of one phase, or with NULL all. */
static double sum_of(nnt_test_daemon *d, const char *run, const char *view, const char *phase,
                     const char *key)
{
    double sum = 0;
    for (size_t i = 0; i < length_at(run, text_of(d, "profile.%s", view)); i++) {
        const char *line = text_at(d, run, text_of(d, "profile.%s.%zu", view, i));
        if (!phase || strcmp(text_at(d, line, "phase"), phase) == 0)
            sum += number_at(line, key);
    }
    return sum;
}

DAEMON_TEST(a_profile_counts_one_step_and_leaves_validation_out)
{
    add_linear_model(d);
    const char *run =
        ctl_json(d, "train", "m", "--data=random:8", "--valid=random:40", "--steps=5", "--profile");
    assert_true(number_at(run, "profile.steps") == 4);
    const char *views[] = {"phases", "ops", "layers", "entries"};
    for (size_t i = 0; i < NNT_COUNT(views); i++) {
        assert_true(sum_of(d, run, views[i], "forward", "flops") == 2 * BATCH * INPUTS * UNITS);
        assert_true(sum_of(d, run, views[i], "input", "bytes") ==
                    sizeof(float) * BATCH * (INPUTS + UNITS));
        assert_true(sum_of(d, run, views[i], "backward", "calls") > 0);
        assert_true(sum_of(d, run, views[i], "update", "calls") > 0);
        assert_true(sum_of(d, run, views[i], "swap", "calls") == 0);
        double share = sum_of(d, run, views[i], NULL, "share");
        assert_true(share > 0 && share <= 1);
    }
}

DAEMON_TEST(tables_name_ops_and_layers_and_outlast_the_daemon)
{
    add_linear_model(d);
    const char *said = ctl(d, "train", "m", "--data=random:8", "--steps=1", "--profile");
    assert_mentions(said, "mean of 1 step", "GFLOP/S", "\ninput ", "\ndense  forward",
                    "\ndense  update");
    nnt_test_daemon_stop(d);
    nnt_test_daemon_start(d);
    assert_mentions(ctl(d, "run", "show", "1"), strstr(said, "a step takes"));

    const char *next =
        ctl_json(d, "train", "m", "--data=random:8", "--steps=2", "--set=continue_train=true");
    assert_string_equal(text_at(d, next, "profile"), "null");
}

DAEMON_TEST(under_a_budget_it_shows_swap_and_changes_no_weight)
{
    add_heavy_model(d, "plain");
    ctl(d, "model", "copy", "plain", "profiled");
    double least = number_at(ctl_json(d, "plan", "plain", "--threads=1"), "min_memory_bytes");
    const char *budget = text_of(d, "--memory=%.0f", least);
    ctl(d, "train", "plain", "--data=random:16", "--steps=2", "--seed=1", "--threads=1", budget);
    const char *run = ctl_json(d, "train", "profiled", "--data=random:16", "--steps=2", "--seed=1",
                               "--threads=1", budget, "--profile");
    assert_true(sum_of(d, run, "phases", "swap", "calls") > 0);
    assert_true(same_bits(weights_of(d, "plain"), weights_of(d, "profiled")));
}

static double steps_of(nnt_test_daemon *d)
{
    return number_at(ctl_json(d, "run", "show", "1"), "steps");
}

DAEMON_TEST(a_resumed_run_adds_to_its_profile)
{
    add_linear_model(d);
    ctl(d, "train", "m", "--data=random:400000", "--steps=1000000000", "--profile", "--detach");
    nnt_test_wait_until(steps_of(d) > 1);
    double before = number_at(ctl_json(d, "run", "pause", "1"), "steps");
    ctl(d, "run", "resume", "1");
    nnt_test_wait_until(steps_of(d) > before + 1);
    ctl(d, "run", "pause", "1");

    const char *run = ctl_json(d, "run", "show", "1");
    assert_true(number_at(run, "profile.steps") == number_at(run, "steps") - 2);
    assert_true(sum_of(d, run, "phases", "forward", "flops") == 2 * BATCH * INPUTS * UNITS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(a_profile_counts_one_step_and_leaves_validation_out),
        with_own_daemon(tables_name_ops_and_layers_and_outlast_the_daemon),
        with_own_daemon(under_a_budget_it_shows_swap_and_changes_no_weight),
        with_own_daemon(a_resumed_run_adds_to_its_profile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
