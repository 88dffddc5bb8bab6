/* Outputs, losses and trained weights match those recorded from NNTrainer. */
#include "base/alloc.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

static const char *const cases[] = {
    "adam",
    "batch_norm_dense",
    "batch_norm_image",
    "conv2d",
    "conv2d_same_stride",
    "dense",
    "dense_frozen",
    "dense_sigmoid_cross",
    "dense_softmax_cross",
    "pool_average_same",
    "pool_global_average",
    "pool_max",
    "residual",
};

static const double tolerance = 1e-4;

/* One daemon serves every case, since a test's own state is its name. */
static nnt_test_daemon *d;

static const char *case_file(const char *name, const char *file)
{
    return text_of(d, "%s/cases/nntrainer/%s/%s", NNT_TEST_DATA, name, file);
}

static void assert_first_close(floats got, floats want, size_t count)
{
    assert_true(count > 0 && got.count >= count && want.count >= count);
    for (size_t i = 0; i < count; i++)
        assert_close(got.values[i], want.values[i], tolerance);
}

static void assert_losses_match(const char *run, const char *recorded)
{
    size_t epochs = length_at(recorded, "losses");
    assert_int_equal(length_at(run, "epochs"), epochs);
    for (size_t i = 0; i < epochs; i++)
        assert_close(number_at(run, text_of(d, "epochs.%zu.train.loss", i)),
                     number_at(recorded, text_of(d, "losses.%zu", i)), tolerance);
}

static void case_matches_its_record(void **state)
{
    const char *name = *state;
    ctl(d, "model", "add", name, case_file(name, "model.ini"), "--weights",
        case_file(name, "init.bin"));

    floats outputs = outputs_of(d, name, case_file(name, "input.npy"));
    floats recorded_outputs = read_npy(d, case_file(name, "output.npy"));
    assert_int_equal(outputs.count, recorded_outputs.count);
    assert_first_close(outputs, recorded_outputs, outputs.count);

    const char *recorded = nnt_test_read(d, case_file(name, "case.json"), NULL);
    const char *run = ctl_json(d, "train", name, "--data", case_file(name, "train.dat"));
    if (has_key(recorded, "losses"))
        assert_losses_match(run, recorded);
    assert_first_close(weights_of(d, name), read_floats(d, case_file(name, "final.bin")),
                       (size_t)number_at(recorded, "weights"));
}

int main(void)
{
    struct CMUnitTest tests[NNT_COUNT(cases)];
    for (size_t i = 0; i < NNT_COUNT(cases); i++) {
        tests[i] = (struct CMUnitTest){
            .name = cases[i],
            .test_func = case_matches_its_record,
            .initial_state = (void *)cases[i],
        };
    }
    d = nnt_test_daemon_new();
    nnt_test_daemon_start(d);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    nnt_test_daemon_free(d);
    return failures;
}
