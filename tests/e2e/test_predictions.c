/* Tables and named arrays on their way through dataset, train, eval and infer. */
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

#define SIDES "a,b,side\n101,7,left\n103,8,left\n107,7,right\n109,8,right\n"

/* One dense layer on two inputs. */
static void add_model(nnt_test_daemon *d, const char *name, const char *loss, int units,
                      const char *activation)
{
    nnt_test_write_text(d, "m.ini",
                        text_of(d,
                                "[model]\nloss=%s\nbatch_size=4\nepochs=120\n"
                                "[optimizer]\ntype=adam\nlearning_rate=0.1\n"
                                "[in]\ntype=input\ninput_shape=1:1:2\n"
                                "[out]\ntype=fully_connected\nunit=%d\nactivation=%s\n",
                                loss, units, activation));
    ctl(d, "model", "add", name, "m.ini", "--seed", "1");
}

static void write_points(nnt_test_daemon *d)
{
    const float points[] = {-1, 0, -2, 1, 1, 0, 2, 1};
    write_npy(d, "x.npy", "<f4", "(4, 2)", points, sizeof points);
}

DAEMON_TEST(every_form_of_two_class_output_gives_both_names_and_probabilities)
{
    static const struct {
        const char *loss;
        int units;
        const char *activation;
    } forms[] = {
        {"cross", 2, "softmax"}, {"cross", 2, "none"},  {"cross", 1, "sigmoid"},
        {"cross", 1, "none"},    {"mse", 1, "sigmoid"},
    };
    nnt_test_write_text(d, "sides.csv", SIDES);
    nnt_test_write_text(d, "asked.csv", "b;a\n7;100\n8;110\n");
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        const char *model = text_of(d, "two%zu", i);
        add_model(d, model, forms[i].loss, forms[i].units, forms[i].activation);
        ctl(d, "train", model, "--data", "sides.csv", "--labels", "side", "--standardize");
        const char *json = ctl_json(d, "infer", model, "asked.csv");
        assert_string_equal(text_at(d, json, "0.top.0.name"), "left");
        assert_string_equal(text_at(d, json, "1.top.0.name"), "right");
        assert_string_equal(text_at(d, json, "1.origin"), "asked.csv, row 3");
        double best = number_at(json, "1.top.0.score");
        assert_true(best > 0.9 && best <= 1);
        assert_true(fabs(best + number_at(json, "1.top.1.score") - 1) < 1e-4);
    }
}

DAEMON_TEST(a_regression_model_prints_its_values)
{
    nnt_test_write_text(d, "sums.csv", "a,b,sum\n0,0,0\n0,1,1\n1,0,1\n1,1,2\n");
    nnt_test_write_text(d, "question.csv", "a,b\n2,1\n");
    add_model(d, "sum", "mse", 1, "none");
    ctl(d, "train", "sum", "--data", "sums.csv", "--label", "sum");
    assert_true(fabs(number_at(ctl_json(d, "infer", "sum", "question.csv"), "0.values.0") - 3) <
                0.1);
    const char *text = ctl(d, "infer", "sum", "question.csv");
    assert_mentions(text, "question.csv, row 2: ");
    assert_null(strstr(text, "class"));
    ctl(d, "infer", "sum", "question.csv", "sums.csv", "-o", "out.npy");
    assert_int_equal(read_npy(d, "out.npy").count, 5);
}

DAEMON_TEST(an_image_is_not_squeezed_into_a_model_of_a_table)
{
    /* A BMP file of one black pixel. */
    const uint8_t image[58] = {
        'B', 'M', 58, [10] = 54, [14] = 40, [18] = 1, [22] = 1, [26] = 1, [28] = 24};
    nnt_test_write(d, "dot.bmp", image, sizeof image);
    assert_int_equal(mkdir(nnt_test_path(d, "dots"), 0700), 0);
    assert_int_equal(mkdir(nnt_test_path(d, "dots/left"), 0700), 0);
    nnt_test_write(d, "dots/left/dot.bmp", image, sizeof image);
    nnt_test_write_text(d, "sides.csv", SIDES);
    add_model(d, "rows", "cross", 2, "softmax");
    ctl(d, "train", "rows", "--data", "sides.csv", "--label", "side", "--steps", "1");
    assert_mentions(ctl_error(d, "infer", "rows", "dot.bmp", "--shape", "1:1:2"), "from a table");
    assert_mentions(ctl_error(d, "eval", "rows", "--data", "dots", "--shape", "1:1:1:2"),
                    "from a table");
}

DAEMON_TEST(later_files_are_read_as_the_first_was)
{
    nnt_test_write_text(d, "sides.csv", SIDES);
    nnt_test_write_text(d, "right.csv", "side,b,a\nright,7,108\n");
    ctl(d, "dataset", "add", "sides", "sides.csv", "--label", "side", "--mean", "105,7", "--std",
        "3,1");
    ctl(d, "dataset", "append", "sides", "right.csv");
    assert_mentions(ctl(d, "dataset", "show", "sides"), "left", "right", "105", "side");

    add_model(d, "later", "cross", 2, "softmax");
    ctl(d, "train", "later", "--data", "sides", "--valid", "right.csv");
    assert_true(number_at(ctl_json(d, "eval", "later", "--data", "right.csv"), "accuracy") == 1);
}

DAEMON_TEST(arrays_take_names_from_strings_or_from_the_classes_option)
{
    write_points(d);
    const uint32_t wide[] = {0xE9, 0, 0xE9, 0, 'o', 'k', 'o', 'k'};
    const uint8_t numbers[] = {1, 1, 0, 0};
    write_npy(d, "wide.npy", "<U2", "(4,)", wide, sizeof wide);
    write_npy(d, "narrow.npy", "|S2", "(4, 1)", "nonoy\0y\0", 8);
    write_npy(d, "numbers.npy", "|u1", "(4,)", numbers, sizeof numbers);

    add_model(d, "named", "cross", 2, "softmax");
    ctl(d, "train", "named", "--data", "x.npy", "--labels", "wide.npy");
    nnt_test_write_text(d, "\033[2J.csv", "1,0\n");
    const char *text = ctl(d, "infer", "named", "x.npy", "\033[2J.csv", "--top", "1");
    assert_mentions(text, "x.npy, sample 0: \xC3\xA9 (", "sample 3: ok (", "2J.csv, row 1: ok (");
    assert_null(strchr(text, 0x1B));

    ctl(d, "train", "named", "--data", "x.npy", "--labels", "numbers.npy", "--classes", "y,no");
    const char *json = ctl_json(d, "eval", "named", "--data", "x.npy", "--labels", "narrow.npy");
    assert_true(number_at(json, "accuracy") == 1);

    assert_mentions(
        ctl_error(d, "dataset", "add", "a", "x.npy", "--labels", "numbers.npy", "--classes", "one"),
        "sample 0", "no name");
    assert_mentions(ctl_error(d, "dataset", "add", "a", "wide.npy"), "wide.npy holds text");
}

DAEMON_TEST(labels_that_count_from_one_name_the_outputs)
{
    nnt_test_write_text(d, "ones.csv", "a,b,class\n-1,0,1\n-2,1,1\n1,0,2\n2,1,2\n");
    nnt_test_write_text(d, "first.csv", "a,b,class\n-1,0,1\n");
    nnt_test_write_text(d, "zero.csv", "a,b,class\n-1,0,0\n");
    ctl(d, "dataset", "add", "ones", "ones.csv");
    ctl(d, "dataset", "add", "first", "first.csv");
    ctl(d, "dataset", "add", "zero", "zero.csv");
    static const char *const sources[] = {"ones", "ones.csv"};
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        const char *model = text_of(d, "ones%zu", i);
        add_model(d, model, "cross", 2, "softmax");
        ctl(d, "train", model, "--data", sources[i], "--valid", "ones.csv", "--steps", "20");
        assert_mentions(ctl(d, "infer", model, "ones.csv"), "row 2: 1 (", "row 5: 2 (");
        assert_true(number_at(ctl_json(d, "eval", model, "--data", "first"), "accuracy") == 1);
        assert_mentions(ctl_error(d, "eval", model, "--data", "zero"), "1 to 2");
    }
}

DAEMON_TEST(arrays_are_standardised_by_column_or_channel)
{
    const float far[] = {999, 5, 999, 9, 1001, 5, 1001, 9};
    const uint8_t numbers[] = {0, 0, 1, 1};
    write_npy(d, "far.npy", "<f4", "(4, 2)", far, sizeof far);
    write_npy(d, "planes.npy", "<f4", "(1, 2, 2, 2)", far, sizeof far);
    write_npy(d, "sides.npy", "|u1", "(4,)", numbers, sizeof numbers);
    ctl(d, "dataset", "add", "planes", "planes.npy", "--standardise");
    assert_mentions(ctl(d, "dataset", "show", "planes"), "mean=503,504");

    add_model(d, "far", "cross", 2, "softmax");
    ctl(d, "train", "far", "--data", "far.npy", "--labels", "sides.npy", "--classes", "low,high",
        "--standardise", "--steps", "20");
    assert_mentions(ctl(d, "model", "show", "far"), "mean=1000,7", "deviation=1,2");
    assert_mentions(ctl(d, "infer", "far", "far.npy"), "sample 0: low (", "sample 3: high (");
}

DAEMON_TEST(an_array_is_one_sample_or_many_batches)
{
    enum {
        SAMPLES = 300000
    };
    float *points = nnt_region_alloc(&d->region, SAMPLES, 2 * sizeof *points);
    const float last[] = {3, -4};
    memcpy(points + 2 * (size_t)(SAMPLES - 1), last, sizeof last);
    write_npy(d, "many.npy", "<f4", text_of(d, "(%d, 2)", SAMPLES), points, SAMPLES * sizeof last);
    write_npy(d, "one.npy", "<f4", "(2,)", last, sizeof last);
    add_model(d, "plain", "mse", 2, "none");
    /* In larger batches, for speed. */
    ctl(d, "model", "add", "wide", "m.ini", "--set", "batch_size=4096");

    floats many = outputs_of(d, "wide", "many.npy");
    floats one = outputs_of(d, "wide", "one.npy");
    assert_int_equal(many.count, 2 * SAMPLES);
    assert_int_equal(one.count, 2);
    assert_true(one.values[1] != 0 && fabsf(many.values[many.count - 1] - one.values[1]) < 1e-5);
}

DAEMON_TEST(an_inference_starts_again_if_the_weights_change)
{
    /* An IDX file of one sample. */
    static const uint8_t sample[] = {0, 0, 8, 2, 0, 0, 0, 1, 0, 0, 0, 2, 50, 200};
    write_points(d);
    add_model(d, "moving", "cross", 2, "softmax");
    nnt_test_write(d, "sample.idx", sample, sizeof sample);
    const char *late = nnt_test_path(d, "late.idx");
    assert_int_equal(mkfifo(late, 0600), 0);
    nnt_test_process inference =
        nnt_test_spawn(d, NNT_TEST_ARGV("nntctl", "infer", "moving", "x.npy", "late.idx"));

    /* This waits until the first file is done. */
    int fd = open(late, O_WRONLY | O_CLOEXEC);
    assert_int_equal(rename(nnt_test_path(d, "sample.idx"), late), 0);
    ctl(d, "train", "moving", "--data", "random:8", "--steps", "2");
    assert_int_equal(write(fd, sample, sizeof sample), sizeof sample);
    close(fd);
    assert_string_equal(nnt_test_finish(d, inference).out,
                        ctl(d, "infer", "moving", "x.npy", "late.idx"));
}

DAEMON_TEST(an_option_that_does_not_apply_is_refused)
{
    write_points(d);
    nnt_test_write_text(d, "sides.csv", SIDES);
    add_model(d, "strict", "cross", 2, "softmax");
    assert_mentions(ctl_error(d, "dataset", "add", "a", "x.npy", "--window", "2"), "window");
    assert_mentions(ctl_error(d, "dataset", "add", "a", "x.npy", "--classes", "a,b"), "classes");
    assert_mentions(
        ctl_error(d, "dataset", "add", "a", "sides.csv", "--label", "side", "--resize", "crop"),
        "resize");
    assert_mentions(ctl_error(d, "train", "strict", "--data", "random:4", "--label", "a"), "label");
    assert_mentions(ctl_error(d, "train", "strict", "--data", "sides.csv", "--ignore", "side"),
                    "label option");
    assert_mentions(ctl_error(d, "infer", "strict", "x.npy", "--stride", "2"), "stride");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_two_class_output_gives_both_names_and_probabilities),
        cmocka_unit_test(a_regression_model_prints_its_values),
        cmocka_unit_test(an_image_is_not_squeezed_into_a_model_of_a_table),
        cmocka_unit_test(later_files_are_read_as_the_first_was),
        cmocka_unit_test(arrays_take_names_from_strings_or_from_the_classes_option),
        cmocka_unit_test(labels_that_count_from_one_name_the_outputs),
        cmocka_unit_test(arrays_are_standardised_by_column_or_channel),
        cmocka_unit_test(an_array_is_one_sample_or_many_batches),
        cmocka_unit_test(an_inference_starts_again_if_the_weights_change),
        cmocka_unit_test(an_option_that_does_not_apply_is_refused),
    };
    return cmocka_run_group_tests(tests, nnt_test_daemon_setup, nnt_test_daemon_teardown);
}
