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

int main(void)
{
    int failed = test_each_file("cases/onnx/*", network_keeps_its_outputs);
    return failed | test_each_file("cases/nntrainer/lstm*", ini_model_keeps_its_outputs);
}
