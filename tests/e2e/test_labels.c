/* Class numbers for logits, and which field of a dataset goes to which input. */
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

static const char tagger[] =
    "[model]\nloss = cross\nbatch_size = 2\n"
    "[optimizer]\ntype = sgd\nlearning_rate = 0.5\n"
    "[in]\ntype = input\ninput_shape = 1:3:2\n"
    "[out]\ntype = fully_connected\nunit = 4\nweight_initializer = zeros\n";

static void add_tagger(nnt_test_daemon *d)
{
    static const float tokens[3][3][2] = {{{1, 0}, {0, 1}, {1, 0}}, {{0, 1}}, {{1, 0}, {0, 1}}};
    static const int64_t tags[3][3] = {{0, 3, 0}, {3, -100, -100}, {0, 3, -100}};
    static const int64_t strays[3][3] = {{0, 3, 0}, {3, 4, -100}, {0, 3, -100}};
    write_npy(d, "x.npy", "<f4", "(3, 3, 2)", tokens, sizeof tokens);
    write_npy(d, "y.npy", "<i8", "(3, 3)", tags, sizeof tags);
    write_npy(d, "strays.npy", "<i8", "(3, 3)", strays, sizeof strays);
    nnt_test_write_text(d, "tagger.ini", tagger);
    ctl(d, "model", "add", "m", "tagger.ini");
}

static const char *evaluate(nnt_test_daemon *d, const char *batch)
{
    return ctl_json(d, "eval", "m", "--data", "x.npy", "--labels", "y.npy", "--batch-size", batch);
}

DAEMON_TEST(tokens_are_scored_without_their_padding)
{
    add_tagger(d);
    const char *before = evaluate(d, "2");
    assert_true(fabs(number_at(before, "loss") - log(4)) < 1e-5);
    assert_true(number_at(before, "accuracy") == 0.5);

    const char *run =
        ctl_json(d, "train", "m", "--data", "x.npy", "--labels", "y.npy", "--epochs", "5");
    assert_true(number_at(run, "epochs.4.train.accuracy") == 1);
    double loss = number_at(evaluate(d, "3"), "loss");
    assert_true(loss < 1);
    assert_true(fabs(number_at(evaluate(d, "1"), "loss") - loss) < 1e-5);

    assert_mentions(ctl_error(d, "eval", "m", "--data", "x.npy", "--labels", "strays.npy"),
                    "sample 1", "label 4 is out of range");
    assert_true(number_at(ctl_json(d, "eval", "m", "--data", "random:8"), "loss") > 1);
}

static void add_pair(nnt_test_daemon *d, const char *name, const char *first, const char *second)
{
    const char *text = text_of(d,
                               "[model]\nloss = mse\ninput_layers = %s,%s\n"
                               "[%s]\ntype = input\ninput_shape = 1\n"
                               "[%s]\ntype = input\ninput_shape = 1\n"
                               "[out]\ntype = subtract\ninput_layers = %s,%s\n",
                               first, second, first, second, first, second);
    nnt_test_write_text(d, "pair.ini", text);
    ctl(d, "model", "add", name, "pair.ini");
}

DAEMON_TEST(fields_go_to_inputs_by_name_only_if_all_match)
{
    write_npy(d, "a.npy", "<f4", "(1, 1)", &(float){3}, sizeof(float));
    write_npy(d, "b.npy", "<f4", "(1, 1)", &(float){1}, sizeof(float));
    write_npy(d, "y.npy", "<f4", "(1, 1)", &(float){2}, sizeof(float));
    ctl(d, "dataset", "add", "pairs", "a.npy,b.npy", "--labels", "y.npy");
    add_pair(d, "named", "x1", "x0");
    add_pair(d, "ordered", "x1", "x2");
    assert_true(number_at(ctl_json(d, "eval", "named", "--data", "pairs"), "loss") == 16);
    assert_true(number_at(ctl_json(d, "eval", "ordered", "--data", "pairs"), "loss") == 0);
}

DAEMON_TEST(names_that_rest_on_a_guess_get_a_warning)
{
    nnt_test_write_text(d, "old.csv", "x;label\n1;\xbf\xf3\xb3ty\n2;bia\xb3y\n");
    nnt_test_write_text(d, "titled.csv", "Hall 3, 20 \xb0\nx;label\n1;cat\n2;dog\n");
    nnt_test_write_text(d, "new.csv", "x;label\n1;żółty\n2;biały\n");
    assert_mentions(ctl_exits(d, 0, "dataset", "add", "guessed", "old.csv").err,
                    "old.csv is not UTF-8", "encoding option");
    assert_string_equal(ctl_exits(d, 0, "dataset", "add", "titled", "titled.csv").err, "");
    assert_string_equal(ctl_exits(d, 0, "dataset", "add", "new", "new.csv").err, "");
    assert_string_equal(
        ctl_exits(d, 0, "dataset", "add", "named", "old.csv", "--encoding", "cp1250").err, "");
    assert_mentions(ctl(d, "dataset", "show", "named"), "biały, żółty");

    assert_string_equal(ctl_exits(d, 0, "dataset", "append", "named", "titled.csv").err, "");
    nnt_test_write_text(d, "more.csv", "x;label\n3;caf\xe9\n");
    assert_mentions(ctl_exits(d, 0, "dataset", "append", "named", "more.csv").err, "\"café\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(tokens_are_scored_without_their_padding),
        with_own_daemon(fields_go_to_inputs_by_name_only_if_all_match),
        with_own_daemon(names_that_rest_on_a_guess_get_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
