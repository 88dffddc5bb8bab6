/* Planted NaNs and infinities, and whom a run's error blames for them. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

enum {
    SAMPLES = 40,
    ODD_SAMPLE = 17,
};

#define ADAM "[optimizer]\ntype = adam\nlearning_rate = 0.0001\n"
#define DENSE(name, units) "[" name "]\ntype = fully_connected\nunit = " #units "\n"
#define POSITIVE "weight_initializer = ones\ndisable_bias = true\n"
/* Its neighbours would share one op with it. */
#define ROOT "[root]\ntype = sqrt\n[after]\ntype = negative\n"

static void add_model(nnt_test_daemon *d, const char *name, const char *head, const char *layers)
{
    nnt_test_write_text(d, "model.ini",
                        text_of(d,
                                "[model]\nloss = mse\nbatch_size = 4\n%s"
                                "[in]\ntype = input\ninput_shape = 1:1:2\n%s" DENSE("out", 1),
                                head, layers));
    ctl(d, "model", "add", name, "model.ini", "--seed", "1");
}

/* All samples are ones, but for one. */
static void add_data(nnt_test_daemon *d, const char *name, float odd)
{
    float x[SAMPLES][2];
    float y[SAMPLES] = {0};
    for (size_t i = 0; i < SAMPLES; i++)
        x[i][0] = x[i][1] = i == ODD_SAMPLE ? odd : 1;
    write_npy(d, "x.npy", "<f4", "(40, 2)", x, sizeof x);
    write_npy(d, "y.npy", "<f4", "(40, 1)", y, sizeof y);
    ctl(d, "dataset", "add", name, "x.npy", "--labels", "y.npy");
}

static int add_examples(void **state)
{
    nnt_test_daemon_setup(state);
    nnt_test_daemon *d = *state;
    add_model(d, "small", ADAM, DENSE("first", 3) POSITIVE ROOT);
    add_data(d, "ones", 1);
    add_data(d, "negative", -1);
    add_data(d, "zero", 0); /* Its root is finite, but has no slope. */
    return 0;
}

#define failure_of(d, model, data, ...)                                                            \
    ctl_error((d), "train", (model), "--data", (data), "--seed", "1", __VA_ARGS__)

#define FORWARD "op sqrt of layer \"root\", in the forward pass"
#define BACKWARD "of layer \"root\", in the backward pass"

DAEMON_TEST(a_nan_in_the_forward_pass_is_blamed_on_its_layer)
{
    assert_mentions(failure_of(d, "small", "negative", "--epochs", "1"), "training diverged",
                    FORWARD);
}

DAEMON_TEST(a_nan_in_validation_is_blamed_on_its_layer)
{
    assert_mentions(failure_of(d, "small", "ones", "--valid", "negative"), "validation loss",
                    FORWARD);
}

DAEMON_TEST(a_bad_gradient_is_blamed_whether_a_loss_or_a_checkpoint_shows_it)
{
    const char *by_loss = failure_of(d, "small", "zero", "--epochs", "2");
    assert_mentions(by_loss, "training diverged: the loss", BACKWARD);
    const char *by_checkpoint = failure_of(d, "small", "zero", "--checkpoint-every", "1");
    assert_mentions(by_checkpoint, "holds NaN or infinity", BACKWARD);
    assert_string_equal(strstr(by_loss, BACKWARD), strstr(by_checkpoint, BACKWARD));
}

DAEMON_TEST(an_infinity_in_the_data_is_blamed_on_its_sample)
{
    /* A dataset takes only finite values, but their scale may overflow. */
    add_data(d, "vast", 1e30F);
    assert_mentions(failure_of(d, "small", "x.npy", "--labels", "y.npy", "--scale", "1e10"),
                    "training diverged", "the input sample already held infinity: sample 18,");
}

/* Exports a model whose first weight is all ones, and makes one of those a NaN. */
static void export_with_nan(nnt_test_daemon *d, const char *name)
{
    static const float ones[6] = {1, 1, 1, 1, 1, 1};
    ctl(d, "export", "sound", name);
    FILE *file = fopen(text_of(d, "%s/%s", d->folder, name), "r+");
    assert_non_null(file);
    char bytes[4096];
    const char *weight = memmem(bytes, fread(bytes, 1, sizeof bytes, file), ones, sizeof ones);
    assert_non_null(weight);
    assert_int_equal(fseek(file, weight - bytes, SEEK_SET), 0);
    assert_int_equal(fwrite(&(float){NAN}, sizeof(float), 1, file), 1);
    assert_int_equal(fclose(file), 0);
}

DAEMON_TEST(a_nan_in_a_file_of_weights_is_refused_and_not_blamed_on_training)
{
    add_model(d, "sound", ADAM, DENSE("first", 3) POSITIVE);
    export_with_nan(d, "spoilt.bin");
    assert_mentions(ctl_error(d, "model", "add", "spoilt", "model.ini", "--weights", "spoilt.bin"),
                    "spoilt.bin", "first:weight is not a finite number");
    export_with_nan(d, "spoilt.onnx");
    const char *refusal = ctl_error(d, "model", "add", "spoilt", "spoilt.onnx");
    assert_mentions(refusal, "first_weight holds NaN");
    assert_null(strstr(refusal, "training"));
}

DAEMON_TEST(an_evaluation_that_meets_a_nan_points_to_the_trace)
{
    const char *report = ctl(d, "eval", "small", "--data", "negative");
    assert_mentions(report, "not finite", "nntctl trace");
    assert_null(strstr(report, "confusion"));
}

DAEMON_TEST(an_update_that_overflows_is_blamed)
{
    add_model(d, "rash", "[optimizer]\ntype = sgd\nlearning_rate = 1e30\n", "");
    add_data(d, "large", 1e10F);
    assert_mentions(failure_of(d, "rash", "large", "--batch-size", "40", "--steps", "2"),
                    "of layer \"out\", in the update of step 1");
}

DAEMON_TEST(overflows_that_loss_scaling_cures_are_not_blamed)
{
    add_model(d, "scaled", "model_tensor_type = FP16-FP16\nloss_scale = 65536\n" ADAM,
              DENSE("first", 3) POSITIVE ROOT);
    ctl(d, "train", "scaled", "--data", "ones", "--steps", "2");
    assert_mentions(failure_of(d, "scaled", "negative", "--epochs", "1"), FORWARD);
    assert_mentions(failure_of(d, "scaled", "zero", "--epochs", "1"), "the gradient", BACKWARD);
}

DAEMON_TEST(blame_is_found_under_the_least_budget)
{
    add_model(d, "heavy", ADAM,
              DENSE("first", 512) POSITIVE ROOT DENSE("second", 512) DENSE("third", 512));
    const char *refusal = failure_of(d, "heavy", "ones", "--memory", "1M");
    assert_contains(refusal, "the least that works is ");
    const char *least = text_of(d, "%ldM", strtol(strstr(refusal, "works is ") + 9, NULL, 10));
    assert_mentions(failure_of(d, "heavy", "negative", "--memory", least), FORWARD);
    assert_mentions(failure_of(d, "heavy", "zero", "--memory", least), BACKWARD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_nan_in_the_forward_pass_is_blamed_on_its_layer),
        cmocka_unit_test(a_nan_in_validation_is_blamed_on_its_layer),
        cmocka_unit_test(a_bad_gradient_is_blamed_whether_a_loss_or_a_checkpoint_shows_it),
        cmocka_unit_test(an_infinity_in_the_data_is_blamed_on_its_sample),
        cmocka_unit_test(a_nan_in_a_file_of_weights_is_refused_and_not_blamed_on_training),
        cmocka_unit_test(an_evaluation_that_meets_a_nan_points_to_the_trace),
        cmocka_unit_test(an_update_that_overflows_is_blamed),
        cmocka_unit_test(overflows_that_loss_scaling_cures_are_not_blamed),
        cmocka_unit_test(blame_is_found_under_the_least_budget),
    };
    return cmocka_run_group_tests(tests, add_examples, nnt_test_daemon_teardown);
}
