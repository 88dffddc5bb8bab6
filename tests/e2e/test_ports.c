/* Models with several inputs, labels and outputs, from the command line. */
#include "base/alloc.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

static const float a[] = {1, 2, 3, 4, 5, 6};
static const float b[] = {10, 20, 30};
static const float p[] = {1, 0, 1};
static const float q[] = {0, 1, 2, 3, 4, 5};

/* p = a0 + 2 a1 + 3, and q = (4b + 6, 5b + 7). */
static void add_model(nnt_test_daemon *d)
{
    nnt_test_write_text(d, "two.ini",
                        "[model]\nloss = mse\ninput_layers = a, b\nlabel_layers = p, q\n"
                        "[optimizer]\ntype = sgd\n"
                        "[b]\ntype = input\ninput_shape = 1\n"
                        "[q]\ntype = fully_connected\nunit = 2\n"
                        "[a]\ntype = input\ninput_shape = 2\n"
                        "[p]\ntype = fully_connected\nunit = 1\n");
    static const float weights[] = {1, 2, 3, 4, 5, 6, 7};
    nnt_test_write(d, "two.bin", weights, sizeof weights);
    ctl(d, "model", "add", "m", "two.ini", "--weights", "two.bin");
    write_npy(d, "a.npy", "<f4", "(3, 2)", a, sizeof a);
    write_npy(d, "b.npy", "<f4", "(3, 1)", b, sizeof b);
    write_npy(d, "p.npy", "<f4", "(3, 1)", p, sizeof p);
    write_npy(d, "q.npy", "<f4", "(3, 2)", q, sizeof q);
}

DAEMON_TEST(each_output_goes_to_its_own_file)
{
    add_model(d);
    assert_mentions(ctl(d, "model", "show", "m"), "a  1:1:2\n", "q  1:1:2\n");
    const char *json = ctl_json(d, "infer", "m", "a.npy", "b.npy", "-o", "0.npy", "-o", "1.npy");
    assert_string_equal(text_at(d, json, "outputs.1.file"), "1.npy");
    assert_true(same_bits(read_npy(d, "0.npy"), (floats){(float[]){8, 14, 20}, 3}));
    assert_true(same_bits(read_npy(d, "1.npy"), (floats){(float[]){46, 57, 86, 107, 126, 157}, 6}));
    assert_mentions(ctl_error(d, "infer", "m", "a.npy", "b.npy", "-o", "0", "-o", "1", "-o", "2"),
                    "3 outputs", "has 2");
}

DAEMON_TEST(one_file_for_each_equals_raw_records)
{
    add_model(d);
    static const float records[] = {1, 2, 10, 1, 0, 1, 3, 4, 20, 0, 2, 3, 5, 6, 30, 1, 4, 5};
    nnt_test_write(d, "all,in,one.dat", records, sizeof records);
    const char *score = ctl_json(d, "eval", "m", "--data", "all,in,one.dat");
    assert_string_equal(
        ctl_json(d, "eval", "m", "--data", "a.npy,b.npy", "--labels", "p.npy,q.npy"), score);
    const char *dataset =
        ctl_json(d, "dataset", "add", "d", "a.npy,b.npy", "--labels", "p.npy,q.npy");
    assert_string_equal(text_at(d, dataset, "fields.3.name"), "y1");
    assert_string_equal(ctl_json(d, "eval", "m", "--data", "d"), score);
    ctl(d, "train", "m", "--data", "d");
    assert_true(number_at(ctl_json(d, "eval", "m", "--data", "d"), "loss") <
                number_at(score, "loss"));
}

DAEMON_TEST(a_list_of_files_is_checked_as_a_whole)
{
    add_model(d);
    write_npy(d, "short.npy", "<f4", "(2, 1)", b, 2 * sizeof *b);
    assert_mentions(ctl_error(d, "dataset", "add", "d", "a.npy,short.npy"), "a.npy has 3",
                    "short.npy has 2");
    assert_mentions(ctl_error(d, "dataset", "add", "d", "a.npy,"), "empty name");
    assert_mentions(ctl_error(d, "dataset", "add", "d", "a.npy,gone.npy"), "gone.npy");
    assert_int_equal(length_at(ctl_json(d, "dataset", "list"), ""), 0);

    write_npy(d, "with,comma.npy", "<f4", "(3, 1)", b, sizeof b);
    assert_int_equal(length_at(ctl_json(d, "dataset", "add", "d", "with,comma.npy"), "fields"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(each_output_goes_to_its_own_file),
        with_own_daemon(one_file_for_each_equals_raw_records),
        with_own_daemon(a_list_of_files_is_checked_as_a_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
