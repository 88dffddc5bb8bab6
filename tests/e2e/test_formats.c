/* Models that leave as files and come back, in float32 and FP16. */
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

/* The classifier has 64 + 16, 4 * 16 and 48 + 3 values, of which 2 * 16 are statistics. */
enum {
    VALUES = 195,
    TRAINED_VALUES = 163,
    TAG_AND_TRAILER_BYTES = 12
};

static const char *classifier_with(nnt_test_daemon *d, const char *keys)
{
    write_classifier(d);
    const char *text = nnt_test_read(d, "classifier.ini", NULL);
    return nnt_test_write_text(d, "changed.ini", text_of(d, "%s[model]\n%s\n", text, keys));
}

static void add_model(nnt_test_daemon *d, const char *name, const char *keys)
{
    ctl(d, "model", "add", name, classifier_with(d, keys), "--seed", "1");
}

/* Returns the loss of the last of its epochs. */
static double train(nnt_test_daemon *d, const char *model, const char *epochs)
{
    const char *started = ctl_json(d, "train", model, "--data", "blobs", "--epochs", epochs,
                                   "--seed", "7", "--detach");
    const char *run = ctl_json(d, "run", "wait", text_at(d, started, "run"));
    return number_at(run, text_of(d, "epochs.%zu.train.loss", length_at(run, "epochs") - 1));
}

static size_t size_of(nnt_test_daemon *d, const char *name)
{
    size_t size_bytes;
    nnt_test_read(d, name, &size_bytes);
    return size_bytes;
}

static void assert_same_file(nnt_test_daemon *d, const char *a, const char *b)
{
    assert_int_equal(size_of(d, a), size_of(d, b));
    assert_memory_equal(nnt_test_read(d, a, NULL), nnt_test_read(d, b, NULL), size_of(d, a));
}

DAEMON_TEST(training_goes_on_from_a_file_with_moments_as_if_it_never_left)
{
    add_blobs(d, "blobs", 40);
    add_model(d, "m", "epochs = 2\ncontinue_train = true");
    train(d, "m", "2");
    ctl(d, "export", "m", "first.bin", "--moments");
    assert_int_equal(size_of(d, "first.bin"),
                     (VALUES + 2 * TRAINED_VALUES) * sizeof(float) + TAG_AND_TRAILER_BYTES);
    const char *bytes = nnt_test_read(d, "first.bin", NULL);
    const uint32_t after_two_epochs[] = {3, 10};
    assert_memory_equal(bytes + size_of(d, "first.bin") - 8, after_two_epochs, 8);

    ctl(d, "model", "add", "loaded", "changed.ini", "--weights", "first.bin");
    ctl(d, "export", "loaded", "second.bin", "--moments");
    assert_same_file(d, "first.bin", "second.bin");

    train(d, "m", "4");
    train(d, "loaded", "4");
    assert_true(same_bits(weights_of(d, "m"), weights_of(d, "loaded")));
}

DAEMON_TEST(an_exported_ini_is_the_same_model_to_the_last_digit)
{
    add_blobs(d, "blobs", 40);
    add_model(d, "m",
              "type = \"it's #1; a label\"\n[optimizer]\nepsilon = 1.2345678e-9\n"
              "[learningratescheduler]\ntype = step\nlearning_rate = 0.0123456789, 1e-7\n"
              "iteration = 6");
    ctl(d, "export", "m", "first.ini");
    assert_mentions(nnt_test_read(d, "first.ini", NULL), "type = \"it's #1; a label\"\n",
                    "1.2345678e-9");
    ctl(d, "model", "add", "loaded", "first.ini", "--seed", "1");
    ctl(d, "export", "loaded", "second.ini");
    assert_same_file(d, "first.ini", "second.ini");

    train(d, "m", "2");
    train(d, "loaded", "2");
    assert_true(same_bits(weights_of(d, "m"), weights_of(d, "loaded")));
}

DAEMON_TEST(an_fp16_model_learns_nearly_as_in_float32)
{
    add_blobs(d, "blobs", 120);
    add_model(d, "full", "");
    add_model(d, "half", "model_tensor_type = FP16-FP16\nloss_scale = 1024");
    double full_loss = train(d, "full", "5");
    double half_loss = train(d, "half", "5");
    assert_true(half_loss < 0.3 && half_loss != full_loss);
    assert_float_equal(half_loss, full_loss, 0.02);

    ctl(d, "export", "half", "half.bin");
    assert_int_equal(size_of(d, "half.bin"), VALUES * sizeof(uint16_t) + TAG_AND_TRAILER_BYTES);
    ctl(d, "model", "add", "loaded", "changed.ini", "--weights", "half.bin");
    assert_true(
        same_bits(outputs_of(d, "half", "blobs.npy"), outputs_of(d, "loaded", "blobs.npy")));
    assert_mentions(
        ctl_error(d, "model", "add", "wrong", "classifier.ini", "--weights", "half.bin"),
        "half.bin", "needs 780");
}

DAEMON_TEST(checkpoints_keep_the_float32_masters_of_fp16_weights)
{
    add_blobs(d, "blobs", 40);
    add_model(d, "whole", "model_tensor_type = FP16-FP16\ncontinue_train = true");
    ctl(d, "model", "copy", "whole", "parts");
    train(d, "whole", "4");
    train(d, "parts", "2");
    train(d, "parts", "4");
    ctl(d, "export", "whole", "whole.bin", "--moments");
    ctl(d, "export", "parts", "parts.bin", "--moments");
    assert_same_file(d, "whole.bin", "parts.bin");
}

DAEMON_TEST(an_export_that_cannot_be_made_says_why)
{
    add_model(d, "m", "[optimizer]\ntype = sgd");
    assert_mentions(ctl_error(d, "export", "m", "m.bin", "--moments"), "adam", "sgd");
    assert_mentions(ctl_error(d, "export", "m", "m.txt"), ".bin or .ini");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(training_goes_on_from_a_file_with_moments_as_if_it_never_left),
        with_own_daemon(an_exported_ini_is_the_same_model_to_the_last_digit),
        with_own_daemon(an_fp16_model_learns_nearly_as_in_float32),
        with_own_daemon(checkpoints_keep_the_float32_masters_of_fp16_weights),
        with_own_daemon(an_export_that_cannot_be_made_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
