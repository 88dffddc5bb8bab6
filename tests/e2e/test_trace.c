/* nntctl trace, against values that are worked out here. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

static const float inputs[2][3] = {{1, -2, 0.5F}, {0.25F, 3, -1}};
static const float targets[2][2] = {{1, 0}, {-1, 2}};

#define trace_dense(d, ...)                                                                        \
    ctl_json((d), "trace", "dense", "--data", "x.npy", "--labels", "y.npy", __VA_ARGS__)

static int add_models(void **state)
{
    nnt_test_daemon_setup(state);
    nnt_test_daemon *d = *state;
    nnt_test_write_text(d, "dense.ini",
                        "[model]\nloss = mse\nbatch_size = 2\n"
                        "[optimizer]\ntype = sgd\nlearning_rate = 0.1\n"
                        "[in]\ntype = input\ninput_shape = 1:1:3\n"
                        "[dense]\ntype = fully_connected\nunit = 2\nbias_initializer = ones\n"
                        "[act]\ntype = activation\nactivation = relu\n"
                        "[same]\ntype = identity\n");
    ctl(d, "model", "add", "dense", "dense.ini", "--seed", "1");
    write_npy(d, "x.npy", "<f4", "(2, 3)", inputs, sizeof inputs);
    write_npy(d, "y.npy", "<f4", "(2, 2)", targets, sizeof targets);
    add_classifier(d, "classifier");
    return 0;
}

/* The path of the last op whose `key` reads as `text`. */
static const char *find_op(nnt_test_daemon *d, const char *json, const char *key, const char *text)
{
    for (size_t i = length_at(json, "ops"); i-- > 0;) {
        const char *path = text_of(d, "ops.%zu.%s", i, key);
        if (has_key(json, path) && strcmp(text_at(d, json, path), text) == 0)
            return text_of(d, "ops.%zu", i);
    }
    fail_msg("no op has the %s %s", key, text);
    return "";
}

static void expect_values(nnt_test_daemon *d, const char *json, const char *op, const double *want,
                          size_t count)
{
    double min = INFINITY;
    double max = -INFINITY;
    double mean = 0;
    double mean_square = 0;
    for (size_t i = 0; i < count; i++) {
        assert_close(number_at(json, text_of(d, "%s.values.%zu", op, i)), want[i], 1e-5);
        min = fmin(min, want[i]);
        max = fmax(max, want[i]);
        mean += want[i] / (double)count;
        mean_square += want[i] * want[i] / (double)count;
    }
    assert_close(number_at(json, text_of(d, "%s.min", op)), min, 1e-5);
    assert_close(number_at(json, text_of(d, "%s.max", op)), max, 1e-5);
    assert_close(number_at(json, text_of(d, "%s.mean", op)), mean, 1e-5);
    assert_close(number_at(json, text_of(d, "%s.rms", op)), sqrt(mean_square), 1e-5);
    assert_close(number_at(json, text_of(d, "%s.deviation", op)), sqrt(mean_square - mean * mean),
                 1e-5);
}

DAEMON_TEST(every_layer_and_gradient_has_the_values_of_the_formulas)
{
    const float *w = weights_of(d, "dense").values;
    double sums[4];
    double outputs[4];
    double weight_gradient[6] = {0};
    for (size_t i = 0; i < 4; i++) {
        size_t sample = i / 2;
        size_t unit = i % 2;
        sums[i] = w[6 + unit];
        for (size_t k = 0; k < 3; k++)
            sums[i] += inputs[sample][k] * w[2 * k + unit];
        outputs[i] = fmax(sums[i], 0);
        double slope = sums[i] > 0 ? (outputs[i] - targets[sample][unit]) / 2 : 0;
        for (size_t k = 0; k < 3; k++)
            weight_gradient[2 * k + unit] += inputs[sample][k] * slope;
    }

    const char *json = trace_dense(d, "--backward");
    expect_values(d, json, find_op(d, json, "name", "dense/matmul"), sums, 4);
    expect_values(d, json, find_op(d, json, "name", "act/relu"), outputs, 4);
    expect_values(d, json, find_op(d, json, "name", "same/identity"), outputs, 4);
    expect_values(d, json, find_op(d, json, "gradient_of.0", "dense:weight"), weight_gradient, 6);
    const char *relu = find_op(d, json, "name", "act/relu");
    assert_string_equal(text_at(d, json, text_of(d, "%s.inputs.0", relu)), "dense/matmul");
}

DAEMON_TEST(a_dump_is_in_logical_order_and_under_a_plain_name)
{
    nnt_test_write_text(d, "conv.ini",
                        "[model]\nbatch_size = 1\n[in]\ntype = input\ninput_shape = 2:2:3\n"
                        "[a/conv]\ntype = conv2d\nfilters = 3\nkernel_size = 1,1\n");
    ctl(d, "model", "add", "conv", "conv.ini", "--seed", "1");
    const float image[12] = {1, 2, 3, 4, 5, 6, -1, 0, 7, 2, -3, 9};
    write_npy(d, "image.npy", "<f4", "(1, 2, 2, 3)", image, sizeof image);
    const float *w = weights_of(d, "conv").values;
    double want[18];
    for (size_t i = 0; i < 18; i++)
        want[i] = w[i / 6 * 2] * image[i % 6] + w[i / 6 * 2 + 1] * image[6 + i % 6];

    const char *json =
        ctl_json(d, "trace", "conv", "--data", "image.npy", "--values", "99", "--dump", "out");
    const char *op = find_op(d, json, "op", "conv");
    expect_values(d, json, op, want, 18);
    assert_close(number_at(json, text_of(d, "%s.strides.1", op)), 1, 0);
    const char *file = text_at(d, json, text_of(d, "%s.file", op));
    assert_contains(file, "-a_conv_conv.npy");
    floats dumped = read_npy(d, file);
    assert_int_equal(dumped.count, 18);
    for (size_t i = 0; i < 18; i++)
        assert_close(dumped.values[i], want[i], 1e-5);
}

DAEMON_TEST(a_tensor_larger_than_a_frame_is_dumped_whole)
{
    nnt_test_write_text(d, "wide.ini",
                        "[model]\nbatch_size = 1\n[in]\ntype = input\ninput_shape = 1:2100:2000\n");
    ctl(d, "model", "add", "wide", "wide.ini");
    const char *json = ctl_json(d, "trace", "wide", "--data", "random:1", "--dump", "out");
    floats dumped = read_npy(d, text_at(d, json, "ops.0.file"));
    assert_int_equal(dumped.count, 2100 * 2000);
    double sum = 0;
    for (size_t i = 0; i < dumped.count; i++)
        sum += dumped.values[i];
    assert_close(number_at(json, "ops.0.mean"), sum / (double)dumped.count, 1e-8);
}

DAEMON_TEST(values_that_are_not_finite_are_counted_apart)
{
    nnt_test_write_text(d, "root.ini",
                        "[model]\nbatch_size = 2\n[root]\ntype = sqrt\ninput_shape = 1:1:3\n");
    ctl(d, "model", "add", "root", "root.ini");
    const char *json = ctl_json(d, "trace", "root", "--data", "x.npy", "--filter", "sqrt");
    assert_close(number_at(json, "ops.0.nans"), 2, 0);
    assert_close(number_at(json, "ops.0.min"), 0.5, 1e-6);
    assert_mentions(ctl(d, "trace", "root", "--data", "x.npy"), "2 NaN, 0 infinite");
}

DAEMON_TEST(a_filter_chooses_by_layer_or_op_and_must_match)
{
    assert_int_equal(length_at(trace_dense(d, "--filter", "ACT"), "ops"), 1);
    assert_string_equal(text_at(d, trace_dense(d, "--filter", "mat*"), "ops.0.layer"), "dense");
    assert_mentions(ctl_error(d, "trace", "dense", "--data", "random:2", "--filter", "dnese"),
                    "matches no layer or op", "did you mean \"dense\"");
}

DAEMON_TEST(a_trace_leaves_the_model_as_it_was)
{
    floats before = weights_of(d, "classifier");
    assert_mentions(ctl(d, "trace", "classifier", "--data", "random:8", "--backward"),
                    "gradient of hidden:weight", "drop/dropout", "out/softmax");
    assert_true(same_bits(before, weights_of(d, "classifier")));
}

DAEMON_TEST(the_least_budget_gives_the_same_trace)
{
    add_heavy_model(d, "heavy");
    const char *refusal =
        ctl_error(d, "trace", "heavy", "--data", "random:8", "--backward", "--memory", "1M");
    assert_contains(refusal, "the least that works is ");
    const char *least = text_of(d, "%ldM", strtol(strrchr(refusal, ' '), NULL, 10));
    assert_string_equal(
        ctl(d, "trace", "heavy", "--data", "random:8", "--backward", "--memory", least),
        ctl(d, "trace", "heavy", "--data", "random:8", "--backward"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layer_and_gradient_has_the_values_of_the_formulas),
        cmocka_unit_test(a_dump_is_in_logical_order_and_under_a_plain_name),
        cmocka_unit_test(a_tensor_larger_than_a_frame_is_dumped_whole),
        cmocka_unit_test(values_that_are_not_finite_are_counted_apart),
        cmocka_unit_test(a_filter_chooses_by_layer_or_op_and_must_match),
        cmocka_unit_test(a_trace_leaves_the_model_as_it_was),
        cmocka_unit_test(the_least_budget_gives_the_same_trace),
    };
    return cmocka_run_group_tests(tests, add_models, nnt_test_daemon_teardown);
}
