/* Bad input gets an error that names its cause, stores nothing, and leaves the daemon going. */
#include <ftw.h>
#include <signal.h>

#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

/* Lines 1 to 5 of each bad model. */
#define PREAMBLE "[model]\nloss = mse\n[in]\ntype = input\ninput_shape = 1:1:4\n"

/* Each test starts with the model "m" and the dataset "blobs". */
static int setup(void **state)
{
    nnt_test_daemon_setup(state);
    add_classifier(*state, "m");
    add_blobs(*state, "blobs", 12);
    return 0;
}

static int teardown(void **state)
{
    nnt_test_daemon *d = *state;
    assert_int_equal(length_at(ctl_json(d, "model", "list"), ""), 1);
    assert_int_equal(length_at(ctl_json(d, "checkpoint", "list", "m"), ""), 1);
    assert_int_equal(length_at(ctl_json(d, "dataset", "list"), ""), 1);
    assert_int_equal(number_at(ctl_json(d, "eval", "m", "--data", "blobs"), "samples"), 12);
    return nnt_test_daemon_teardown(state);
}

static const char *refusal_of_model(nnt_test_daemon *d, const char *ini)
{
    nnt_test_write_text(d, "bad.ini", ini);
    return ctl_error(d, "model", "add", "bad", "bad.ini");
}

static void write_truncated(nnt_test_daemon *d, const char *name, const char *original)
{
    size_t size_bytes = 0;
    const void *data = nnt_test_read(d, original, &size_bytes);
    nnt_test_write(d, name, data, size_bytes / 4 * 3 + 1);
}

DAEMON_TEST(an_unknown_layer_or_key_gets_a_suggestion)
{
    assert_mentions(refusal_of_model(d, PREAMBLE "[fc]\ntype = fully_conected\nunit = 2\n"),
                    "bad.ini:7", "fully_conected", "did you mean \"fully_connected\"");
    assert_mentions(
        refusal_of_model(d, PREAMBLE "[fc]\ntype = fully_connected\nunit = 2\nactivaton = relu\n"),
        "bad.ini:9", "activaton", "did you mean \"activation\"");
    assert_mentions(
        ctl_error(d, "train", "m", "--data", "blobs", "--set", "hidden.trainabel=false"),
        "did you mean \"trainable\"");
}

DAEMON_TEST(a_line_that_is_not_ini_is_located)
{
    assert_mentions(refusal_of_model(d, PREAMBLE "what is this\n"), "bad.ini:6");
}

DAEMON_TEST(layers_whose_shapes_differ_are_named)
{
    assert_mentions(refusal_of_model(d, PREAMBLE "[fc]\ntype = fully_connected\nunit = 3\n"
                                                 "[sum]\ntype = addition\ninput_layers = in, fc\n"),
                    "sum", "1:1:3", "1:1:4");
}

DAEMON_TEST(a_cycle_is_refused)
{
    assert_mentions(refusal_of_model(d, PREAMBLE "[sum]\ntype = addition\ninput_layers = in, fc\n"
                                                 "[fc]\ntype = fully_connected\nunit = 4\n"
                                                 "[out]\ntype = flatten\n"),
                    "cycle");
}

DAEMON_TEST(samples_of_the_wrong_shape_are_refused)
{
    static const float zeros[12 * 5];
    write_npy(d, "wide.npy", "<f4", "(12, 5)", zeros, sizeof zeros);
    assert_mentions(ctl_error(d, "infer", "m", "wide.npy"), "5", "1:1:4");
    assert_mentions(ctl_error(d, "train", "m", "--data=wide.npy", "--labels=blobs-labels.npy"), "5",
                    "1:1:4");
    assert_mentions(
        ctl_error(d, "dataset", "append", "blobs", "wide.npy", "--labels", "blobs-labels.npy"),
        "blobs");
}

DAEMON_TEST(a_truncated_weight_file_is_refused)
{
    ctl(d, "export", "m", "whole.bin");
    nnt_test_write(d, "cut.bin", nnt_test_read(d, "whole.bin", NULL), 100);
    assert_mentions(ctl_error(d, "model", "add", "bad", "classifier.ini", "--weights", "cut.bin"),
                    "cut.bin", "100");
}

DAEMON_TEST(a_truncated_data_file_is_refused)
{
    static const unsigned char idx_of_12_by_4[] = {0, 0, 8, 2, 0, 0, 0, 12, 0, 0, 0, 4, 1, 2, 3};
    static const float record_and_a_bit[BLOB_FEATURES + BLOB_CLASSES + 1];
    write_truncated(d, "cut.npy", "blobs.npy");
    nnt_test_write(d, "cut-idx", idx_of_12_by_4, sizeof idx_of_12_by_4);
    nnt_test_write(d, "cut.dat", record_and_a_bit, sizeof record_and_a_bit);

    assert_mentions(ctl_error(d, "dataset", "add", "bad", "cut.npy"), "cut.npy");
    assert_mentions(ctl_error(d, "dataset", "add", "bad", "cut-idx"), "cut-idx");
    assert_mentions(ctl_error(d, "dataset", "add", "bad", "cut.dat", "--model", "m"), "cut.dat");
    assert_mentions(
        ctl_error(d, "dataset", "append", "blobs", "cut.npy", "--labels", "blobs-labels.npy"),
        "cut.npy");
}

DAEMON_TEST(labels_must_be_as_many_as_the_samples)
{
    write_blobs(d, "fewer", 11);
    assert_mentions(
        ctl_error(d, "dataset", "add", "bad", "blobs.npy", "--labels", "fewer-labels.npy"), "11",
        "12");
}

DAEMON_TEST(a_label_out_of_range_is_named)
{
    static const int32_t too_high[12] = {[5] = 77};
    static const int32_t negative[12] = {[5] = -9};
    write_npy(d, "high.npy", "<i4", "(12,)", too_high, sizeof too_high);
    write_npy(d, "negative.npy", "<i4", "(12,)", negative, sizeof negative);

    assert_mentions(ctl_error(d, "train", "m", "--data=blobs.npy", "--labels=high.npy"), "77");
    assert_mentions(ctl_error(d, "eval", "m", "--data=blobs.npy", "--labels=negative.npy"), "-9");
    assert_mentions(
        ctl_error(d, "train", "m", "--data=blobs", "--test=blobs.npy", "--test-labels=high.npy"),
        "77");
}

DAEMON_TEST(what_is_missing_or_taken_is_named)
{
    assert_mentions(ctl_error(d, "model", "add", "bad", "absent.ini"), "absent.ini");
    assert_mentions(ctl_error(d, "train", "absent", "--data", "blobs"), "absent");
    assert_mentions(ctl_error(d, "train", "m", "--data", "absent"), "absent");
    assert_mentions(ctl_error(d, "run", "wait", "987"), "987");
    assert_mentions(ctl_error(d, "export", "m", "weights.xyz"), "xyz");
    assert_mentions(ctl_error(d, "model", "add", "m", "classifier.ini"), "exists");
    assert_mentions(ctl_error(d, "dataset", "add", "blobs", "blobs.npy"), "exists");
}

static long long counted_bytes; /* nftw() passes no context. */

static int count_bytes(const char *path, const struct stat *about, int type, struct FTW *walk)
{
    (void)path;
    (void)walk;
    if (type == FTW_F)
        counted_bytes += about->st_size;
    return 0;
}

static long long state_bytes(const nnt_test_daemon *d)
{
    counted_bytes = 0;
    nftw(d->state_dir, count_bytes, 16, FTW_PHYS);
    return counted_bytes;
}

DAEMON_TEST(a_client_that_vanishes_mid_upload_leaves_nothing)
{
    const long long mib = 1 << 20;
    long long before = state_bytes(d);
    nnt_test_process client = nnt_test_spawn(
        d, NNT_TEST_ARGV("nntctl", "dataset", "add", "huge", "random:30000000", "--model", "m"));
    nnt_test_wait_until(state_bytes(d) > before + 2 * mib);

    assert_int_equal(kill(client.pid, SIGKILL), 0);
    assert_int_equal(nnt_test_finish(d, client).status, 128 + SIGKILL);
    nnt_test_wait_until(state_bytes(d) < before + mib);
}

#define bad_input_test(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        bad_input_test(an_unknown_layer_or_key_gets_a_suggestion),
        bad_input_test(a_line_that_is_not_ini_is_located),
        bad_input_test(layers_whose_shapes_differ_are_named),
        bad_input_test(a_cycle_is_refused),
        bad_input_test(samples_of_the_wrong_shape_are_refused),
        bad_input_test(a_truncated_weight_file_is_refused),
        bad_input_test(a_truncated_data_file_is_refused),
        bad_input_test(labels_must_be_as_many_as_the_samples),
        bad_input_test(a_label_out_of_range_is_named),
        bad_input_test(what_is_missing_or_taken_is_named),
        bad_input_test(a_client_that_vanishes_mid_upload_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
