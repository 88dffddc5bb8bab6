/* Which samples --valid-split takes. The model never learns, and sample i's loss is 2^i, so the
 * sum of a side's losses is the set of its samples, as bits. */
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

enum {
    SAMPLES = 16,
    ALL = (1 << SAMPLES) - 1,
};

static void add_probe(nnt_test_daemon *d, const char *name, int outputs)
{
    nnt_test_write_text(d, "probe.ini",
                        text_of(d,
                                "[model]\nloss = mse\nbatch_size = 4\n"
                                "[optimizer]\ntype = sgd\nlearning_rate = 1e-30\n"
                                "[in]\ntype = input\ninput_shape = 1\n"
                                "[out]\ntype = fully_connected\nunit = %d\n"
                                "weight_initializer = ones\nbias_initializer = zeros\n",
                                outputs));
    ctl(d, "model", "add", name, "probe.ini");
}

static void write_samples(nnt_test_daemon *d, const float labels[SAMPLES])
{
    float inputs[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        inputs[i] = labels[i] + sqrtf(ldexpf(1, i));
    write_npy(d, "x.npy", "<f4", "(16, 1)", inputs, sizeof inputs);
    write_npy(d, "y.npy", "<f4", "(16, 1)", labels, sizeof inputs);
}

static unsigned side_of(nnt_test_daemon *d, const char *run, const char *side)
{
    double samples = number_at(run, text_of(d, "epochs.0.%s.samples", side));
    unsigned set = (unsigned)lround(samples * number_at(run, text_of(d, "epochs.0.%s.loss", side)));
    assert_int_equal(__builtin_popcount(set), (int)samples);
    return set;
}

/* Gives the validation side, having checked that training got exactly the rest. */
static unsigned split(nnt_test_daemon *d, const char *share, const char *seed)
{
    const char *run = ctl_json(d, "train", "m", "--data=x.npy", "--labels=y.npy", "--valid-split",
                               share, "--seed", seed);
    unsigned valid = side_of(d, run, "valid");
    assert_int_equal(side_of(d, run, "train"), ALL ^ valid);
    return valid;
}

static const float uneven[SAMPLES] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 5, 5, 5, 5};

#define assert_takes(set, samples, count)                                                          \
    assert_int_equal(__builtin_popcount((set) & (samples)), count)

DAEMON_TEST(each_class_gives_its_share_as_the_seed_decides)
{
    add_probe(d, "m", 1);
    write_samples(d, uneven);
    unsigned sets[] = {split(d, "0.25", "1"), split(d, "0.25", "2"), split(d, "0.25", "3")};
    for (size_t i = 0; i < 3; i++) {
        assert_takes(sets[i], 0x00ff, 2);
        assert_takes(sets[i], 0x0f00, 1);
        assert_takes(sets[i], 0xf000, 1);
    }
    assert_int_not_equal(sets[0], sets[1]);

    ctl(d, "dataset", "add", "stored", "x.npy", "--labels=y.npy");
    const char *run = ctl_json(d, "train", "m", "--data=stored", "--valid-split=0.25", "--seed=1");
    assert_int_equal(side_of(d, run, "valid"), sets[0]);
}

DAEMON_TEST(a_tiny_class_is_trained_on_and_if_it_can_be_validated_on)
{
    add_probe(d, "m", 1);
    write_samples(d, (float[SAMPLES]){1, 2, 2});
    unsigned few = split(d, "0.2", "1");
    assert_takes(few, 0x0001, 0);
    assert_takes(few, 0x0006, 1);
    assert_takes(few, ALL, 3);
    unsigned most = split(d, "0.99", "1");
    assert_takes(most, 0x0007, 1);
    assert_takes(most, ALL, 13);
    assert_takes(split(d, "0.001", "1"), ALL, 1);
}

DAEMON_TEST(one_hot_rows_are_classes_and_quantities_are_not)
{
    add_probe(d, "m", 1);
    write_samples(d, (float[SAMPLES]){0, 1, 0.5F, -3});
    assert_takes(split(d, "0.3", "1"), ALL, 5);

    ctl(d, "model", "rm", "m");
    add_probe(d, "m", 2);
    float inputs[SAMPLES];
    uint8_t rows[SAMPLES][2] = {0};
    for (int i = 0; i < SAMPLES; i++) {
        inputs[i] = 0.5F + sqrtf(ldexpf(1, i) - 0.25F);
        rows[i][i < 4] = 1;
    }
    write_npy(d, "x.npy", "<f4", "(16, 1)", inputs, sizeof inputs);
    write_npy(d, "y.npy", "|u1", "(16, 2)", rows, sizeof rows);
    for (int seed = 1; seed <= 3; seed++) {
        unsigned valid = split(d, "0.5", text_of(d, "%d", seed));
        assert_takes(valid, 0x000f, 2);
        assert_takes(valid, 0xfff0, 6);
    }
}

DAEMON_TEST(a_run_keeps_its_split_through_changes_to_the_dataset_and_a_crash)
{
    add_probe(d, "m", 1);
    write_samples(d, uneven);
    unsigned valid = split(d, "0.25", "7");
    ctl(d, "dataset", "add", "stored", "x.npy", "--labels=y.npy");
    const char *blocker = start_endless_run(d, "m");
    const char *queued =
        ctl_json(d, "train", "m", "--data=stored", "--valid-split=0.25", "--seed=7", "--detach");

    ctl(d, "dataset", "append", "stored", "x.npy", "--labels=y.npy");
    ctl(d, "dataset", "forget", "stored", text_of(d, "%d", __builtin_ctz(~valid) + 1));
    nnt_test_daemon_kill(d);
    nnt_test_daemon_start(d);
    ctl(d, "run", "cancel", blocker);
    const char *run = ctl_json(d, "run", "wait", text_at(d, queued, "run"));
    assert_int_equal(side_of(d, run, "valid"), valid);
    assert_int_equal(number_at(run, "epochs.0.train.samples"), 12);
}

DAEMON_TEST(a_split_serves_wherever_validation_data_does)
{
    add_classifier(d, "m");
    add_blobs(d, "blobs", 60);
    const char *run = ctl_json(d, "train", "m", "--data=blobs", "--valid-split=0.2", "--epochs=3",
                               "--set=save_best_path=best.bin", "--set=early_stopping_patience=2");
    assert_true(number_at(run, "best_epoch") >= 1);
    assert_true(read_floats(d, "best.bin").count > 0);

    run = ctl_json(d, "train", "m", "--data=random:50", "--valid-split=0.1");
    assert_int_equal(number_at(run, "epochs.0.train.samples"), 45);
    assert_int_equal(number_at(run, "epochs.0.valid.samples"), 5);

    assert_mentions(
        ctl_misuse(d, "train", "m", "--data=blobs", "--valid-split=0.2", "--valid=blobs"),
        "only one of");
    assert_mentions(
        ctl_misuse(d, "train", "m", "--data=blobs", "--valid-split=0.2", "--holdout=0.2"),
        "only one of");
    assert_mentions(ctl_error(d, "train", "m", "--data=blobs", "--valid-split=1"), "below 1");
    assert_mentions(ctl_error(d, "train", "m", "--data=random:1", "--valid-split=0.5"), "too few");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(each_class_gives_its_share_as_the_seed_decides),
        with_own_daemon(a_tiny_class_is_trained_on_and_if_it_can_be_validated_on),
        with_own_daemon(one_hot_rows_are_classes_and_quantities_are_not),
        with_own_daemon(a_run_keeps_its_split_through_changes_to_the_dataset_and_a_crash),
        with_own_daemon(a_split_serves_wherever_validation_data_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
