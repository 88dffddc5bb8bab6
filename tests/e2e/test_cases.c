/* Outputs, losses and trained weights match those recorded from NNTrainer and PyTorch. */
#include "tests/e2e/each_file.h"
#include "tests/e2e/samples.h"

static const double tolerance = 1e-4;

static const char *file_in(nnt_test_daemon *d, const char *folder, const char *file)
{
    return text_of(d, "%s/%s", folder, file);
}

static void assert_first_close(floats got, floats want, size_t count)
{
    assert_true(count > 0 && got.count >= count && want.count >= count);
    for (size_t i = 0; i < count; i++)
        assert_close(got.values[i], want.values[i], tolerance);
}

static void assert_losses_match(nnt_test_daemon *d, const char *run, const char *recorded)
{
    size_t epochs = length_at(recorded, "losses");
    assert_int_equal(length_at(run, "epochs"), epochs);
    for (size_t i = 0; i < epochs; i++)
        assert_close(number_at(run, text_of(d, "epochs.%zu.train.loss", i)),
                     number_at(recorded, text_of(d, "losses.%zu", i)), tolerance);
}

static void assert_outputs_match(nnt_test_daemon *d, const char *name, const char *folder,
                                 const char *file)
{
    floats outputs = outputs_of(d, name, file_in(d, folder, "input.npy"));
    floats recorded = read_npy(d, file_in(d, folder, file));
    assert_int_equal(outputs.count, recorded.count);
    assert_first_close(outputs, recorded, outputs.count);
}

static void onnx_case_matches_its_record(nnt_test_daemon *d, const char *name, const char *folder)
{
    ctl(d, "model", "add", name, file_in(d, folder, "model.onnx"), "--set", "loss=cross", "--set",
        "batch_size=4", "--set", "epochs=3", "--set", "optimizer.type=sgd", "--set",
        "optimizer.learning_rate=0.03");
    assert_outputs_match(d, name, folder, "output.npy");
    const char *run = ctl_json(d, "train", name, "--data", file_in(d, folder, "train.npz"));
    assert_losses_match(d, run, nnt_test_read(d, file_in(d, folder, "case.json"), NULL));
    assert_outputs_match(d, name, folder, "trained_output.npy");
}

static void case_matches_its_record(nnt_test_daemon *d, const char *name, const char *folder)
{
    ctl(d, "model", "add", name, file_in(d, folder, "model.ini"), "--weights",
        file_in(d, folder, "init.bin"));
    assert_outputs_match(d, name, folder, "output.npy");

    const char *recorded = nnt_test_read(d, file_in(d, folder, "case.json"), NULL);
    const char *run = ctl_json(d, "train", name, "--data", file_in(d, folder, "train.dat"));
    if (has_key(recorded, "losses"))
        assert_losses_match(d, run, recorded);
    assert_first_close(weights_of(d, name), read_floats(d, file_in(d, folder, "final.bin")),
                       (size_t)number_at(recorded, "weights"));
}

int main(void)
{
    int status = test_each_file("cases/nntrainer/*", case_matches_its_record);
    return test_each_file("cases/onnx/*", onnx_case_matches_its_record) || status;
}
