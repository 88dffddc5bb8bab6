/* A model that is exported as ONNX and added again gives the same outputs. `./dev interop` checks
 * every case, in another runtime. */
#include "tests/e2e/each_file.h"
#include "tests/e2e/samples.h"

static void expect_same_again(nnt_test_daemon *d, const char *name, const char *folder)
{
    const char *file = text_of(d, "%s.onnx", name);
    const char *copy = text_of(d, "%s_again", name);
    ctl(d, "export", name, file);
    ctl(d, "model", "add", copy, file);

    floats got = outputs_of(d, copy, text_of(d, "%s/input.npy", folder));
    floats want = read_npy(d, text_of(d, "%s/output.npy", folder));
    assert_int_equal(got.count, want.count);
    for (size_t i = 0; i < want.count; i++)
        assert_close(got.values[i], want.values[i], 1e-4);
}

static void network_keeps_its_outputs(nnt_test_daemon *d, const char *name, const char *folder)
{
    ctl(d, "model", "add", name, text_of(d, "%s/model.onnx", folder));
    expect_same_again(d, name, folder);
}

static void ini_model_keeps_its_outputs(nnt_test_daemon *d, const char *name, const char *folder)
{
    ctl(d, "model", "add", name, text_of(d, "%s/model.ini", folder), "--weights",
        text_of(d, "%s/init.bin", folder));
    expect_same_again(d, name, folder);
}

static double loss_of(nnt_test_daemon *d, const char *model)
{
    return number_at(ctl_json(d, "eval", model, "--data", "points"), "loss");
}

DAEMON_TEST(an_exported_classifier_can_be_added_again_and_trained)
{
    const char *model = NNT_TEST_DATA "/../../examples/quadrants.ini";
    ctl(d, "model", "add", "m", model, "--seed", "1");
    ctl(d, "dataset", "add", "points", "random:32", "--model", "m", "--seed", "1");
    double before = loss_of(d, "m");
    for (const char *const *file = NNT_TEST_ARGV("m.onnx", "m.tflite"); *file; file++) {
        ctl(d, "export", "m", *file);
        ctl(d, "model", "add", *file, *file, "--set", "loss=cross", "--set", "batch_size=32");
        assert_close(loss_of(d, *file), before, 1e-4);
        ctl(d, "train", *file, "--data", "points", "--steps", "5", "--seed", "1");
        assert_true(loss_of(d, *file) < before - 1e-3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(an_exported_classifier_can_be_added_again_and_trained),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    failed |= test_each_file("cases/onnx/*", network_keeps_its_outputs);
    return failed | test_each_file("cases/nntrainer/lstm*", ini_model_keeps_its_outputs);
}
