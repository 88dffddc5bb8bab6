/* Frozen weights: streamed under a budget, and kept narrow. */
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "base/io.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

enum {
    MIB = 1 << 20,
    FROZEN_BYTES = 9 * MIB, /* The weight of [deep], which is large enough for tiles. */
};

#define TIGHT "--memory", "15M"
#define TRAIN "train", "m", "--data", "random:4", "--threads", "1"

/* The gradient passes through the frozen layer. */
static void add_frozen_model(nnt_test_daemon *d, const char *name)
{
    const char *ini = "[model]\nloss=mse\nbatch_size=2\n[optimizer]\ntype=sgd\nlearning_rate=0.01\n"
                      "[first]\ntype=fully_connected\ninput_shape=1:1:4\nunit=768\n"
                      "[deep]\ntype=fully_connected\nunit=3072\ntrainable=false\n"
                      "[head]\ntype=fully_connected\nunit=1\n";
    nnt_test_write_text(d, "frozen.ini", ini);
    ctl(d, "model", "add", name, "frozen.ini", "--seed", "1");
}

/* How many files of frozen weights there are. With `damage`, a byte of each is changed. */
static size_t visit_files(nnt_test_daemon *d, bool damage)
{
    glob_t found = {0};
    glob(text_of(d, "%s/frozen/*", d->state_dir), 0, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; damage && i < count; i++) {
        NNT_AUTO_CLOSE int fd = open(found.gl_pathv[i], O_RDWR | O_CLOEXEC);
        char byte;
        assert_int_equal(pread(fd, &byte, 1, FROZEN_BYTES - 1), 1);
        byte ^= 0x40;
        assert_int_equal(pwrite(fd, &byte, 1, FROZEN_BYTES - 1), 1);
    }
    globfree(&found);
    return count;
}

static double stored_bytes(nnt_test_daemon *d)
{
    return number_at(ctl_json(d, "status"), "stored_bytes");
}

static double written_by(const char *run)
{
    return number_at(run, "swap_written_bytes");
}

DAEMON_TEST(streamed_weights_are_written_once_and_go_with_their_model)
{
    add_frozen_model(d, "m");
    add_frozen_model(d, "twin");
    double before_bytes = stored_bytes(d);
    assert_true(written_by(ctl_json(d, TRAIN, "--seed", "2", TIGHT)) == FROZEN_BYTES);
    assert_true(stored_bytes(d) >= before_bytes + FROZEN_BYTES);

    const char *again = ctl_json(d, TRAIN, "--seed", "2", TIGHT);
    assert_true(written_by(again) == 0);
    assert_true(number_at(again, "swap_read_bytes") >= FROZEN_BYTES);
#ifndef __SANITIZE_ADDRESS__
    assert_true(number_at(again, "peak_rss_bytes") <= number_at(again, "budget_bytes"));
#endif
    visit_files(d, true);
    assert_true(written_by(ctl_json(d, TRAIN, "--seed", "2", TIGHT)) == FROZEN_BYTES);
    for (int i = 0; i < 3; i++)
        ctl(d, "train", "twin", "--data", "random:4", "--threads", "1", "--seed", "2");
    assert_true(same_bits(weights_of(d, "m"), weights_of(d, "twin")));

    ctl(d, "eval", "m", "--data", "random:4", "--memory", "16M");
    assert_int_equal(visit_files(d, false), 1);
    ctl(d, TRAIN, TIGHT, "--set", "frozen_type=fp16");
    ctl(d, TRAIN, "--set", "frozen_type=int8", "--set", "fsu=true");
    assert_int_equal(visit_files(d, false), 2);
    ctl(d, "model", "rm", "m");
    assert_int_equal(visit_files(d, false), 0);
}

DAEMON_TEST(a_user_at_the_quota_still_trains_and_stores)
{
    nnt_test_daemon_stop(d);
    d->option = "--user-disk=20M";
    nnt_test_daemon_start(d);
    add_frozen_model(d, "m");
    ctl(d, TRAIN, TIGHT);
    assert_int_equal(visit_files(d, false), 1);
    ctl(d, "model", "add", "other", "frozen.ini", "--seed", "7");
    assert_int_equal(visit_files(d, false), 0);
    assert_true(written_by(ctl_json(d, TRAIN, TIGHT)) > 0);
    assert_int_equal(visit_files(d, false), 0);
}

DAEMON_TEST(checkpoints_keep_the_exact_values_of_narrow_weights)
{
    add_frozen_model(d, "m");
    floats before = weights_of(d, "m");
    ctl(d, "model", "add", "narrow", "frozen.ini", "--seed", "1", "--set", "frozen_type=int8");
    ctl(d, "train", "narrow", "--data", "random:4");
    floats after = weights_of(d, "narrow");
    size_t first_of_deep = (size_t)(BLOB_FEATURES + 1) * 768;
    assert_memory_not_equal(before.values, after.values, first_of_deep * sizeof(float));
    assert_true(same_bits((floats){before.values + first_of_deep, FROZEN_BYTES / sizeof(float)},
                          (floats){after.values + first_of_deep, FROZEN_BYTES / sizeof(float)}));
    assert_mentions(ctl_error(d, TRAIN, "--set", "frozen_type=int4"), "frozen_type", "int8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(streamed_weights_are_written_once_and_go_with_their_model),
        with_own_daemon(a_user_at_the_quota_still_trains_and_stores),
        with_own_daemon(checkpoints_keep_the_exact_values_of_narrow_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
