/* The example plugins, and faulty ones, through a real daemon. */
#include "base/alloc.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

static void restart_with(nnt_test_daemon *d, const char *plugin_dir)
{
    nnt_test_daemon_stop(d);
    d->plugin_dir = plugin_dir;
    nnt_test_daemon_start(d);
}

/* One sample, x = -2 and y = 1, for a model of one layer. */
static void write_model(nnt_test_daemon *d, const char *type, const char *optimizer)
{
    static const float sample[] = {-2, 1};
    nnt_test_write(d, "one.dat", sample, sizeof sample);
    nnt_test_write_text(d, "m.ini",
                        text_of(d,
                                "[model]\nloss = mse\n[optimizer]\ntype = %s\nlearning_rate = 0.1\n"
                                "[x]\ntype = %s\ninput_shape = 1\nweight_initializer = zeros\n",
                                optimizer, type));
}

DAEMON_TEST(a_custom_layer_and_optimizer_train_by_their_formulas)
{
    restart_with(d, EXAMPLE_PLUGINS);
    write_model(d, "PReLU", "rmsprop");
    ctl(d, "model", "add", "m", "m.ini", "--set", "x.slope=0.5", "--set", "optimizer.rho=0.75");
    const char *run = ctl_json(d, "train", "m", "--data", "one.dat", "--epochs", "2");

    /* The output is -2 (0.5 + w), so the gradient is 8 at w = 0, and 6.4 at w = -0.2. */
    assert_close(number_at(run, "epochs.0.train.loss"), 4, 1e-6);
    assert_close(number_at(run, "epochs.1.train.loss"), 1.6 * 1.6, 1e-6);
    double mean_square = 0.75 * 16 + 0.25 * 6.4 * 6.4;
    assert_close(weights_of(d, "m").values[0], -0.2 - 0.1 * 6.4 / sqrt(mean_square), 1e-6);

    const char *maps = nnt_test_run(d, "/bin/cat", text_of(d, "/proc/%d/maps", d->pid)).out;
    assert_contains(maps, "nntd");
    assert_null(strstr(maps, "prelu.so"));
    assert_mentions(ctl_error(d, "model", "add", "n", "m.ini", "--set", "x.slop=1"), "\"slope\"");
}

DAEMON_TEST(plugins_come_only_from_the_configured_folder)
{
    write_model(d, "prelu", "sgd");
    assert_mentions(ctl_error(d, "model", "add", "m", "m.ini"), "[x] type", "\"prelu\"");
    restart_with(d, FAULTY_PLUGINS);
    write_model(d, "../../plugins/prelu", "sgd");
    assert_mentions(ctl_error(d, "model", "add", "m", "m.ini"), "[x] type", "../../plugins/prelu");
}

DAEMON_TEST(a_faulty_plugin_fails_only_its_job)
{
    restart_with(d, FAULTY_PLUGINS);
    write_model(d, "future", "sgd");
    assert_mentions(ctl_error(d, "model", "add", "m", "m.ini"), "interface version 999");
    write_model(d, "crashing", "crashing");
    assert_mentions(ctl_error(d, "model", "add", "m", "m.ini"), "no usable optimizer");
    write_model(d, "crashing", "sgd");
    ctl(d, "model", "add", "m", "m.ini");
    assert_mentions(ctl_error(d, "train", "m", "--data", "one.dat"), "SIGKILL");
    assert_int_equal(length_at(ctl_json(d, "model", "list"), ""), 1);
}

DAEMON_TEST(a_plugin_may_go_to_its_limits_and_no_further)
{
    restart_with(d, FAULTY_PLUGINS);
    write_model(d, "greedy", "greedy");
    assert_mentions(ctl_error(d, "model", "add", "m", "m.ini"), "3 values", "limit is 2");
    nnt_test_write_text(d, "m.ini",
                        "[model]\nloss = mse\n[optimizer]\ntype = sgd\n"
                        "[in]\ntype = input\ninput_shape = 1\n"
                        "[x]\ntype = greedy\ninput_layers = in,in,in,in\nweights = 8\nk16 = 5\n");
    ctl(d, "model", "add", "m", "m.ini");
    assert_close(number_at(ctl_json(d, "train", "m", "--data", "one.dat"), "epochs.0.train.loss"),
                 4, 0);
    ctl(d, "model", "add", "roomy", "m.ini", "--set=x.scratch=1073741824");

    static const char *const beyond[][2] = {
        {"x.input_layers=in,in,in,in,in", "at most 4 inputs"},
        {"x.weights=9", "9 weights, and the limit is 8"},
        {"x.scratch=1073741825", "the limit is 1 GiB"},
    };
    for (size_t i = 0; i < NNT_COUNT(beyond); i++)
        assert_mentions(ctl_error(d, "model", "add", "n", "m.ini", "--set", beyond[i][0]),
                        beyond[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(a_custom_layer_and_optimizer_train_by_their_formulas),
        with_own_daemon(plugins_come_only_from_the_configured_folder),
        with_own_daemon(a_faulty_plugin_fails_only_its_job),
        with_own_daemon(a_plugin_may_go_to_its_limits_and_no_further),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
