/* The cache of a frozen prefix's outputs. */
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

enum {
    SAMPLES = 10,
    ENTRY_BYTES = 4096,
};

/* The frozen layers take 10 million operations for each sample, and give 32 numbers. */
static const char model[] = "[model]\nloss = cross\nbatch_size = 4\nepochs = 3\n"
                            "[optimizer]\ntype = sgd\nlearning_rate = 0.5\n"
                            "[in]\ntype = input\ninput_shape = 4\n"
                            "[spread]\ntype = fully_connected\nunit = 4096\ntrainable = false\n"
                            "[image]\ntype = reshape\ntarget_shape = 16:16:16\n"
                            "[first]\ntype = conv2d\nfilters = 48\nkernel_size = 3,3\n"
                            "padding = same\nactivation = relu\ntrainable = false\n"
                            "[second]\ntype = conv2d\nfilters = 32\nkernel_size = 3,3\n"
                            "padding = same\ntrainable = false\n"
                            "[pool]\ntype = pooling2d\npooling = global_max\nflatten = true\n"
                            "[drop]\ntype = dropout\ndropout_rate = 0.2\n"
                            "[head]\ntype = fully_connected\nunit = 3\nactivation = softmax\n";

static const char *train(nnt_test_daemon *d, const char *name, const char *setting)
{
    ctl(d, "model", "add", name, "m.ini", "--seed", "1");
    return ctl_json(d, "train", name, "--data", "d", "--valid", "d", "--seed", "1", "--threads",
                    "2", "--set", setting);
}

static void prepare(nnt_test_daemon *d)
{
    nnt_test_write_text(d, "m.ini", model);
    add_blobs(d, "d", SAMPLES);
}

DAEMON_TEST(each_sample_is_computed_once_and_training_is_unchanged)
{
    prepare(d);
    const char *cached = train(d, "cached", "cache_frozen=true");
    const char *plain = train(d, "plain", "cache_frozen=false");
    assert_true(number_at(cached, "swap_written_bytes") == 2 * SAMPLES * ENTRY_BYTES);
    assert_true(number_at(plain, "swap_written_bytes") == 0);
    assert_close(number_at(cached, "epochs.2.train.loss"), number_at(plain, "epochs.2.train.loss"),
                 1e-5);
    assert_close(number_at(cached, "epochs.2.valid.loss"), number_at(plain, "epochs.2.valid.loss"),
                 1e-5);

    /* Behind a layer that learns, nothing is fixed. */
    assert_true(number_at(train(d, "open", "spread.trainable=true"), "swap_written_bytes") == 0);
}

/* The quota has room for one of the two caches. */
DAEMON_TEST(caches_stay_within_the_disk_quota)
{
    enum {
        MANY = 100
    };
    nnt_test_daemon_stop(d);
    d->option = "--user-disk=600K";
    nnt_test_daemon_start(d);
    nnt_test_write_text(d, "m.ini", model);
    add_blobs(d, "d", MANY);
    assert_true(number_at(train(d, "m", "epochs=2"), "swap_written_bytes") == MANY * ENTRY_BYTES);
}

/* The new runner computes each sample beside others than the first did. */
DAEMON_TEST(a_resumed_run_fills_its_cache_again_to_the_same_bits)
{
    prepare(d);
    ctl(d, "model", "add", "paused", "m.ini", "--seed", "1");
    ctl(d, "model", "copy", "paused", "whole");
    ctl(d, "train", "paused", "--data", "d", "--seed", "1", "--steps", "100000000", "--detach");
    nnt_test_wait_until(number_at(ctl_json(d, "run", "show", "1"), "steps") > SAMPLES);
    double paused_at = number_at(ctl_json(d, "run", "pause", "1"), "steps");
    ctl(d, "run", "resume", "1");
    nnt_test_wait_until(number_at(ctl_json(d, "run", "show", "1"), "steps") > paused_at + SAMPLES);
    const char *run = ctl_json(d, "run", "cancel", "1");
    ctl(d, "checkpoint", "restore", "paused", text_at(d, run, "checkpoint"));

    ctl(d, "train", "whole", "--data", "d", "--seed", "1", "--steps", text_at(d, run, "steps"));
    assert_true(same_bits(weights_of(d, "paused"), weights_of(d, "whole")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(each_sample_is_computed_once_and_training_is_unchanged),
        with_own_daemon(caches_stay_within_the_disk_quota),
        with_own_daemon(a_resumed_run_fills_its_cache_again_to_the_same_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
