/* A dataset's class counts, and eval's class report against one worked out from infer's outputs. */
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

enum {
    SAMPLES = 45,
    MOST_CLASSES = 30,
    PADDING = -100,
};

static void expect_counts(nnt_test_daemon *d, const char *dataset, const char *expected)
{
    const char *shown = ctl_json(d, "dataset", "show", dataset);
    const char *found = "";
    for (size_t i = 0; i < length_at(shown, "class_counts"); i++)
        found =
            text_of(d, "%s%g:%g ", found, number_at(shown, text_of(d, "class_counts.%zu.class", i)),
                    number_at(shown, text_of(d, "class_counts.%zu.samples", i)));
    assert_string_equal(found, expected);
}

DAEMON_TEST(counts_follow_appends_caps_and_forgetting)
{
    add_blobs(d, "blobs", 10);
    expect_counts(d, "blobs", "0:4 1:3 2:3 ");
    write_blobs(d, "more", 30000);
    ctl(d, "dataset", "append", "blobs", "more.npy", "--labels=more-labels.npy");
    expect_counts(d, "blobs", "0:10004 1:10003 2:10003 ");
    ctl(d, "dataset", "forget", "blobs", "1", "4", "5", "30008");
    expect_counts(d, "blobs", "0:10001 1:10002 2:10003 ");
    ctl(d, "dataset", "limit", "blobs", "--max-samples=3");
    expect_counts(d, "blobs", "1:1 2:2 ");
    assert_mentions(ctl(d, "dataset", "show", "blobs"), "CLASS  SAMPLES\n1            1\n");
}

static void expect_no_counts(nnt_test_daemon *d, const char *name, const char *shape,
                             const float labels[SAMPLES])
{
    write_npy(d, "y.npy", "<f4", shape, labels, SAMPLES * sizeof *labels);
    ctl(d, "dataset", "add", name, "y.npy", "--labels=y.npy");
    assert_string_equal(text_at(d, ctl_json(d, "dataset", "show", name), "class_counts"), "null");
}

DAEMON_TEST(quantities_have_no_counts)
{
    float years[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        years[i] = (float)(1950 + i);
    expect_no_counts(d, "years", "(45,)", years);
    expect_no_counts(d, "fractions", "(45,)", (float[SAMPLES]){0, 1, 0.5F});
    expect_no_counts(d, "rows", "(15, 3)", (float[SAMPLES]){0, 1, 0, 1, 1, 0});
}

typedef struct {
    const char *loss;
    const char *activation;
    int tokens;
    int outputs;
} head;

static int classes_of(head kind)
{
    return kind.outputs == 1 ? 2 : kind.outputs;
}

/* Adds the model "m", and writes x.npy and y.npy. Returns the labels. */
static const int32_t *prepare(nnt_test_daemon *d, head kind)
{
    nnt_test_write_text(d, "m.ini",
                        text_of(d,
                                "[model]\nloss = %s\nbatch_size = 8\n"
                                "[in]\ntype = input\ninput_shape = 1:%d:4\n"
                                "[out]\ntype = fully_connected\nunit = %d\nactivation = %s\n",
                                kind.loss, kind.tokens, kind.outputs, kind.activation));
    ctl(d, "model", "add", "m", "m.ini", "--seed=1");

    size_t count = (size_t)SAMPLES * (size_t)kind.tokens;
    float *inputs = nnt_region_alloc(&d->region, 4 * count, sizeof *inputs);
    int32_t *labels = nnt_region_alloc(&d->region, count, sizeof *labels);
    assert_true(inputs && labels);
    unsigned short seed[3] = {1, 2, 3};
    for (size_t i = 0; i < 4 * count; i++)
        inputs[i] = (float)(4 * erand48(seed) - 2);
    for (size_t i = 0; i < count; i++)
        labels[i] =
            kind.tokens > 1 && i % 4 == 3 ? PADDING : (int32_t)(nrand48(seed) % classes_of(kind));
    write_npy(d, "x.npy", "<f4", text_of(d, "(%d, %d, 4)", SAMPLES, kind.tokens), inputs,
              4 * count * sizeof *inputs);
    write_npy(d, "y.npy", "<i4", text_of(d, "(%d, %d)", SAMPLES, kind.tokens), labels,
              count * sizeof *labels);
    return labels;
}

static int prediction_of(const float *outputs, int count)
{
    int best = 0;
    for (int i = 1; i < count; i++)
        best = outputs[i] > outputs[best] ? i : best;
    return count == 1 ? outputs[0] >= 0.5F : best;
}

typedef struct {
    int cells[MOST_CLASSES][MOST_CLASSES];
} matrix;

static void expect_figure(nnt_test_daemon *d, const char *score, int number, const char *key,
                          double expected)
{
    assert_true(fabs(number_at(score, text_of(d, "class_scores.%d.%s", number, key)) - expected) <
                1e-6);
}

static void expect_class(nnt_test_daemon *d, const char *score, const matrix *expected, int number,
                         int classes)
{
    double support = 0;
    double predicted = 0;
    for (int i = 0; i < classes; i++) {
        support += expected->cells[number][i];
        predicted += expected->cells[i][number];
        assert_int_equal(number_at(score, text_of(d, "confusion.%d.%d", number, i)),
                         expected->cells[number][i]);
    }
    double correct = expected->cells[number][number];
    expect_figure(d, score, number, "support", support);
    expect_figure(d, score, number, "precision", correct > 0 ? correct / predicted : 0);
    expect_figure(d, score, number, "recall", correct > 0 ? correct / support : 0);
    expect_figure(d, score, number, "f1",
                  correct > 0 ? 2 / (predicted / correct + support / correct) : 0);
}

static void expect_report(nnt_test_daemon *d, head kind)
{
    const int32_t *labels = prepare(d, kind);
    const float *outputs = outputs_of(d, "m", "x.npy").values;
    matrix expected = {0};
    for (int i = 0; i < SAMPLES * kind.tokens; i++, outputs += kind.outputs) {
        if (labels[i] != PADDING)
            expected.cells[labels[i]][prediction_of(outputs, kind.outputs)]++;
    }
    const char *score = ctl_json(d, "eval", "m", "--data=x.npy", "--labels=y.npy");
    assert_int_equal(length_at(score, "class_scores"), classes_of(kind));
    for (int i = 0; i < classes_of(kind); i++)
        expect_class(d, score, &expected, i, classes_of(kind));
    ctl(d, "model", "rm", "m");
}

DAEMON_TEST(reports_agree_with_inference)
{
    expect_report(d, (head){"cross", "softmax", 1, 4});
    expect_report(d, (head){"cross", "none", 1, 4});
    expect_report(d, (head){"cross", "sigmoid", 1, 1});
    expect_report(d, (head){"cross", "none", 3, 5});
    expect_report(d, (head){"mse", "softmax", 1, 3});
}

DAEMON_TEST(a_regression_has_no_report)
{
    prepare(d, (head){"mse", "none", 1, 4});
    const char *score = ctl_json(d, "eval", "m", "--data=x.npy", "--labels=x.npy");
    assert_string_equal(text_at(d, score, "class_scores"), "null");
    assert_string_equal(text_at(d, score, "confusion"), "null");
}

DAEMON_TEST(many_classes_get_a_list_of_mistakes_and_then_no_matrix)
{
    prepare(d, (head){"cross", "softmax", 1, 60});
    assert_mentions(ctl(d, "eval", "m", "--data=x.npy", "--labels=y.npy"), "TAKEN FOR");
    ctl(d, "model", "rm", "m");

    prepare(d, (head){"cross", "softmax", 1, 257});
    const char *score = ctl_json(d, "eval", "m", "--data=x.npy", "--labels=y.npy");
    assert_int_equal(length_at(score, "class_scores"), 257);
    assert_string_equal(text_at(d, score, "confusion"), "null");
    assert_mentions(ctl(d, "eval", "m", "--data=x.npy", "--labels=y.npy"), "--json lists them all");
}

DAEMON_TEST(the_least_budget_gives_the_same_report)
{
    add_heavy_model(d, "m");
    add_blobs(d, "blobs", 20);
    const char *refusal = ctl_error(d, "eval", "m", "--data=blobs", "--threads=1", "--memory=1M");
    const char *least = text_of(d, "%ldM", strtol(strrchr(refusal, ' '), NULL, 10));
    const char *tight = ctl_json(d, "eval", "m", "--data=blobs", "--threads=1", "--memory", least);
    const char *loose = ctl_json(d, "eval", "m", "--data=blobs");
    assert_int_equal(number_at(tight, "class_scores.0.support"), 7);
    assert_string_equal(text_at(d, tight, "confusion"), text_at(d, loose, "confusion"));
}

DAEMON_TEST(classes_go_by_their_names_which_stay_text)
{
    nnt_test_write_text(d, "all.csv",
                        "a,b,c,d,kind\n1,0,0,0,ant\n0,1,0,0,b\xc3\xa9%s\n"
                        "0,0,1,0,cat-with-a-name-that-goes-on-and-on\n1,0,0,1,ant\n");
    nnt_test_write_text(d, "one.csv", "a,b,c,d,kind\n0,1,0,0,b\xc3\xa9%s\n");
    ctl(d, "dataset", "add", "all", "all.csv", "--label=kind");
    const char *shown = ctl_json(d, "dataset", "show", "all");
    assert_string_equal(text_at(d, shown, "class_counts.0.name"), "ant");
    expect_counts(d, "all", "0:2 1:1 2:1 ");

    add_classifier(d, "m");
    ctl(d, "train", "m", "--data=all");
    ctl(d, "dataset", "add", "one", "one.csv", "--label=kind");
    const char *score = ctl_json(d, "eval", "m", "--data=one");
    assert_string_equal(text_at(d, score, "class_scores.1.name"), "b\xc3\xa9%s");
    assert_int_equal(number_at(score, "class_scores.1.support"), 1);
    const char *text = ctl(d, "eval", "m", "--data=all");
    assert_mentions(text, "PRECISION", "a row for each true class", "\n1 b\xc3\xa9%s ", "...");
    assert_null(strstr(text, "on-and-on"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(counts_follow_appends_caps_and_forgetting),
        with_own_daemon(quantities_have_no_counts),
        with_own_daemon(reports_agree_with_inference),
        with_own_daemon(a_regression_has_no_report),
        with_own_daemon(many_classes_get_a_list_of_mistakes_and_then_no_matrix),
        with_own_daemon(classes_go_by_their_names_which_stay_text),
        with_own_daemon(the_least_budget_gives_the_same_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
