/* What training computes and reports. */
#include "base/alloc.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

/* y = wx + b from w = 1 and b = 0, and five points of y = 2x. */
static void add_line(nnt_test_daemon *d)
{
    static const float weights[] = {1, 0};
    static const float points[] = {1, 2, 2, 4, 3, 6, 4, 8, 5, 10};
    nnt_test_write_text(d, "line.ini",
                        "[model]\nloss = mse\nbatch_size = 4\n"
                        "[optimizer]\ntype = sgd\nlearning_rate = 0.01\n"
                        "[fit]\ntype = fully_connected\ninput_shape = 1:1:1\nunit = 1\n");
    nnt_test_write(d, "line.bin", weights, sizeof weights);
    nnt_test_write(d, "line.dat", points, sizeof points);
    ctl(d, "model", "add", "line", "line.ini", "--weights", "line.bin");
}

DAEMON_TEST(a_classifier_learns_and_names_the_classes)
{
    add_classifier(d, "m");
    add_blobs(d, "blobs", 96);
    const char *report = ctl(d, "train", "m", "--data", "blobs", "--epochs", "5", "--seed", "1");
    assert_mentions(report, "epoch 1/5", "epoch 5/5");
    assert_null(strpbrk(report, "\r\033"));

    const char *score = ctl_json(d, "eval", "m", "--data", "blobs");
    assert_true(number_at(score, "accuracy") > 0.95);
    assert_int_equal(number_at(score, "samples"), 96);

    const char *found = ctl_json(d, "infer", "m", "blobs.npy", "--limit", "5", "--top", "2");
    assert_int_equal(length_at(found, ""), 5);
    for (int i = 0; i < 5; i++) {
        const char *top = text_at(d, found, text_of(d, "%d.top", i));
        assert_int_equal(length_at(top, ""), 2);
        assert_int_equal(number_at(top, "0.class"), i % BLOB_CLASSES);
        assert_true(number_at(top, "0.score") > number_at(top, "1.score"));
    }
}

DAEMON_TEST(evaluation_counts_every_sample_whatever_the_batch_size)
{
    static const char *const sizes[] = {"1", "2", "4", "5", "64"};
    add_line(d);
    for (size_t i = 0; i < NNT_COUNT(sizes); i++) {
        const char *score =
            ctl_json(d, "eval", "line", "--data", "line.dat", "--batch-size", sizes[i]);
        assert_int_equal(number_at(score, "samples"), 5);
        assert_close(number_at(score, "loss"), (1 + 4 + 9 + 16 + 25) / 5.0, 1e-6);
    }
}

DAEMON_TEST(a_short_last_batch_is_trained_on_and_counted)
{
    /* The points are all (1, 2), so that their order cannot matter. The batch of four has loss 1
     * and adds 0.02 to w and b; the batch of one then has loss 0.96^2 and adds 0.0192. */
    static const float points[] = {1, 2, 1, 2, 1, 2, 1, 2, 1, 2};
    add_line(d);
    nnt_test_write(d, "same.dat", points, sizeof points);

    const char *run = ctl_json(d, "train", "line", "--data", "same.dat");
    assert_int_equal(number_at(run, "steps"), 2);
    assert_int_equal(number_at(run, "epochs.0.train.samples"), 5);
    assert_close(number_at(run, "epochs.0.train.loss"), (4 + 0.96 * 0.96) / 5, 1e-6);

    floats weights = weights_of(d, "line");
    assert_close(weights.values[0], 1.0392, 1e-6);
    assert_close(weights.values[1], 0.0392, 1e-6);
}

DAEMON_TEST(steps_are_exact_over_as_many_epochs_as_they_take)
{
    add_classifier(d, "m");
    const char *run =
        ctl_json(d, "train", "m", "--data", "random:20", "--steps", "7", "--batch-size", "10");
    assert_string_equal(text_at(d, run, "state"), "done");
    assert_int_equal(number_at(run, "steps"), 7);
    assert_int_equal(length_at(run, "epochs"), 4);
    assert_int_equal(number_at(run, "epochs.3.train.samples"), 10);
    assert_true(number_at(run, "step_ms") > 0);
    assert_true(number_at(run, "peak_rss_bytes") > 0);
}

DAEMON_TEST(validation_follows_each_epoch_and_the_test_follows_the_last)
{
    add_classifier(d, "m");
    add_blobs(d, "train", 40);
    write_blobs(d, "valid", 13);
    add_blobs(d, "test", 7);
    const char *run =
        ctl_json(d, "train", "m", "--data", "train", "--valid", "valid.npy", "--valid-labels",
                 "valid-labels.npy", "--test", "test", "--epochs=2");
    assert_int_equal(number_at(run, "epochs.0.valid.samples"), 13);
    assert_false(has_key(run, "epochs.0.test"));

    const char *valid =
        ctl_json(d, "eval", "m", "--data", "valid.npy", "--labels", "valid-labels.npy");
    const char *test = ctl_json(d, "eval", "m", "--data", "test");
    assert_close(number_at(run, "epochs.1.valid.loss"), number_at(valid, "loss"), 1e-6);
    assert_close(number_at(run, "epochs.1.test.loss"), number_at(test, "loss"), 1e-6);
    assert_close(number_at(run, "epochs.1.test.accuracy"), number_at(test, "accuracy"), 1e-6);

    nnt_test_daemon_stop(d);
    nnt_test_daemon_start(d);
    assert_string_equal(show_run(d, text_at(d, run, "run"), "epochs"), text_at(d, run, "epochs"));
}

static floats train_with_seed(nnt_test_daemon *d, const char *model, const char *seed)
{
    add_classifier(d, model);
    ctl(d, "train", model, "--data", "blobs", "--seed", seed);
    return weights_of(d, model);
}

DAEMON_TEST(the_seed_decides_the_result)
{
    add_blobs(d, "blobs", 40);
    floats first = train_with_seed(d, "first", "1");
    assert_true(same_bits(first, train_with_seed(d, "again", "1")));
    assert_false(same_bits(first, train_with_seed(d, "other", "2")));
}

DAEMON_TEST(a_setting_applies_to_its_run_alone)
{
    enum {
        HIDDEN_WEIGHTS = BLOB_FEATURES * 16
    };
    add_classifier(d, "m");
    floats before = {weights_of(d, "m").values, HIDDEN_WEIGHTS};

    ctl(d, "train", "m", "--data", "random:16", "--set", "hidden.trainable=false");
    assert_true(same_bits(before, (floats){weights_of(d, "m").values, HIDDEN_WEIGHTS}));
    ctl(d, "train", "m", "--data", "random:16");
    assert_false(same_bits(before, (floats){weights_of(d, "m").values, HIDDEN_WEIGHTS}));
}

DAEMON_TEST(a_loss_that_is_not_finite_fails_the_run_and_leaves_the_weights)
{
    add_line(d);
    floats before = weights_of(d, "line");
    nnt_test_outcome outcome =
        ctl_exits(d, 1, "train", "line", "--data", "line.dat", "--epochs", "100",
                  "--checkpoint-every", "1", "--set", "optimizer.learning_rate=1000", "--json");
    assert_string_equal(text_at(d, outcome.out, "state"), "failed");
    assert_mentions(outcome.err, "loss", text_at(d, outcome.out, "reason"));
    assert_true(same_bits(before, weights_of(d, "line")));
}

DAEMON_TEST(appended_samples_join_their_dataset)
{
    add_classifier(d, "m");
    add_blobs(d, "blobs", 10);
    ctl(d, "dataset", "append", "blobs", "blobs.npy", "--labels", "blobs-labels.npy");
    assert_int_equal(number_at(ctl_json(d, "eval", "m", "--data", "blobs"), "samples"), 20);
}

DAEMON_TEST(bytes_are_scaled_to_one_unless_told_otherwise)
{
    static const uint8_t pixel = 51;
    static const float zero = 0;
    add_line(d);
    write_npy(d, "x.npy", "|u1", "(1, 1)", &pixel, sizeof pixel);
    write_npy(d, "y.npy", "<f4", "(1, 1)", &zero, sizeof zero);
    assert_close(outputs_of(d, "line", "x.npy").values[0], 0.2, 1e-6);

    ctl(d, "dataset", "add", "doubled", "x.npy", "--labels", "y.npy", "--scale", "2");
    assert_close(number_at(ctl_json(d, "eval", "line", "--data", "doubled"), "loss"), 102 * 102,
                 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(a_classifier_learns_and_names_the_classes),
        with_own_daemon(evaluation_counts_every_sample_whatever_the_batch_size),
        with_own_daemon(a_short_last_batch_is_trained_on_and_counted),
        with_own_daemon(steps_are_exact_over_as_many_epochs_as_they_take),
        with_own_daemon(validation_follows_each_epoch_and_the_test_follows_the_last),
        with_own_daemon(the_seed_decides_the_result),
        with_own_daemon(a_setting_applies_to_its_run_alone),
        with_own_daemon(a_loss_that_is_not_finite_fails_the_run_and_leaves_the_weights),
        with_own_daemon(appended_samples_join_their_dataset),
        with_own_daemon(bytes_are_scaled_to_one_unless_told_otherwise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
