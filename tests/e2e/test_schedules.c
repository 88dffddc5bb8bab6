/* The keys that steer a run: accumulation, loss scaling, continuing, the best epoch and stopping.
 */
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

#define LAYERS                                                                                     \
    "[in]\ntype = input\ninput_shape = 4\n"                                                        \
    "[out]\ntype = fully_connected\nunit = 3\nactivation = softmax\n"

#define TRAIN(model) "train", (model), "--data", "blobs", "--seed", "7", "--threads", "1"
#define train(d, model, ...) ctl_json((d), TRAIN(model), __VA_ARGS__)

/* Labels of the wrong classes, so that learning makes the validation loss worse. */
static void add_contrary(nnt_test_daemon *d)
{
    enum {
        SAMPLES = 12
    };
    int32_t labels[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        labels[i] = (i + 1) % BLOB_CLASSES;
    write_blobs(d, "contrary", SAMPLES);
    write_npy(d, "contrary-labels.npy", "<i4", "(12,)", labels, sizeof labels);
    ctl(d, "dataset", "add", "contrary", "contrary.npy", "--labels", "contrary-labels.npy");
}

/* Adds the same model as "a" and "b". It has no dropout, and no statistics of a batch. */
static void add_twins(nnt_test_daemon *d, const char *settings)
{
    nnt_test_write_text(d, "twin.ini", text_of(d, "[model]\nloss = cross\n%s\n" LAYERS, settings));
    ctl(d, "model", "add", "a", "twin.ini", "--seed", "1");
    ctl(d, "model", "copy", "a", "b");
    add_blobs(d, "blobs", 43);
}

static void assert_same_outputs(nnt_test_daemon *d, const char *a, const char *b, double tolerance)
{
    floats of_a = outputs_of(d, a, "blobs.npy");
    floats of_b = outputs_of(d, b, "blobs.npy");
    for (size_t i = 0; i < of_a.count; i++)
        assert_close(of_a.values[i], of_b.values[i], tolerance);
}

static double last_rate(nnt_test_daemon *d, const char *run)
{
    return number_at(run, text_of(d, "epochs.%zu.learning_rate", length_at(run, "epochs") - 1));
}

DAEMON_TEST(accumulated_batches_equal_one_large_batch)
{
    add_twins(d, "epochs = 3\nclip_grad_by_norm = 1\n[optimizer]\ntype = sgd\nmomentum = 0.5\n"
                 "learning_rate = 0.3\ndecay_rate = 0.5\ndecay_steps = 4");
    train(d, "a", "--set", "batch_size=12");
    train(d, "b", "--set", "batch_size=4", "--set", "gradient_accumulation=3");
    assert_same_outputs(d, "a", "b", 1e-5);

    train(d, "a", "--set", "batch_size=8", "--steps", "1");
    train(d, "b", "--set", "batch_size=4", "--set", "gradient_accumulation=3", "--steps", "2");
    assert_same_outputs(d, "a", "b", 1e-5);
}

DAEMON_TEST(options_reach_an_optimizer_given_by_legacy_keys_or_of_another_type)
{
    add_twins(d, "optimizer = adam\nlearning_rate = 0.25\nbeta1 = 0.5");
    assert_close(last_rate(d, train(d, "a", "--steps", "1")), 0.25, 0);
    assert_close(last_rate(d, train(d, "a", "--steps", "1", "--set", "learning_rate=0.5")), 0.5, 0);
    const char *run = train(d, "a", "--steps", "1", "--set", "optimizer.type=sgd", "--set",
                            "optimizer.momentum=0.5");
    assert_close(last_rate(d, run), 0.25, 0);
    assert_mentions(
        ctl_error(d, TRAIN("a"), "--set", "optimizer.type=sgd", "--set", "optimizer.beta2=0.5"),
        "beta2", "unknown key");

    ctl(d, "model", "add", "c", "twin.ini", "--set", "optimizer.type=sgd", "--set",
        "learning_rate=0.125");
    assert_close(last_rate(d, train(d, "c", "--steps", "1")), 0.125, 0);
    run = train(d, "c", "--steps", "1", "--set", "learningratescheduler.type=linear", "--set",
                "learningratescheduler.min_learning_rate=0", "--set",
                "learningratescheduler.decay_steps=9", "--set", "learning_rate=0.5");
    assert_close(last_rate(d, run), 0.5, 0);
}

DAEMON_TEST(a_continued_run_ends_with_the_bits_of_one_long_run)
{
    add_classifier(d, "a");
    add_classifier(d, "b");
    add_blobs(d, "blobs", 43);
    train(d, "a", "--set", "epochs=5");
    train(d, "b", "--set", "epochs=2");
    const char *run = train(d, "b", "--set", "epochs=5", "--set", "continue_train=true");
    assert_int_equal(length_at(run, "epochs"), 3);
    assert_int_equal(number_at(run, "epochs.0.epoch"), 3);
    assert_true(same_bits(weights_of(d, "a"), weights_of(d, "b")));

    assert_mentions(ctl_error(d, TRAIN("b"), "--set", "epochs=5", "--set", "continue_train=true"),
                    "nothing is left to train", "after epoch 5");
}

DAEMON_TEST(a_loss_scale_that_overflows_is_lowered_and_changes_no_result)
{
    static const float inputs[][4] = {{1e9F, 2e9F, 0, 1e9F}, {3e9F, 0, 1e9F, 2e9F}};
    static const int32_t labels[] = {0, 1};
    add_twins(d, "batch_size = 2\nepochs = 3\noptimizer = adam");
    write_npy(d, "huge.npy", "<f4", "(2, 4)", inputs, sizeof inputs);
    write_npy(d, "huge-labels.npy", "<i4", "(2,)", labels, sizeof labels);
    ctl(d, "dataset", "add", "huge", "huge.npy", "--labels", "huge-labels.npy");
    floats before = weights_of(d, "a");
    ctl(d, "train", "a", "--data", "huge", "--seed", "1");
    ctl(d, "train", "b", "--data", "huge", "--seed", "1", "--set", "loss_scale=1e30");
    assert_false(same_bits(before, weights_of(d, "b")));
    assert_same_outputs(d, "a", "b", 1e-5);
}

DAEMON_TEST(fp16_training_finds_a_loss_scale_that_fits)
{
    add_twins(d, "batch_size = 4\ngradient_accumulation = 2\noptimizer = sgd\nlearning_rate = 0.2");
    train(d, "a", "--set", "epochs=3");
    train(d, "b", "--set", "epochs=3", "--set", "model_tensor_type=FP16-FP16", "--set",
          "loss_scale=1e9");
    assert_same_outputs(d, "a", "b", 5e-3);
}

DAEMON_TEST(early_stopping_ends_a_run_whose_best_epoch_becomes_current)
{
    add_twins(d, "batch_size = 4\nbest_by = loss\noptimizer = sgd\nlearning_rate = 0.5");
    add_contrary(d);
    const char *run =
        train(d, "a", "--valid", "contrary", "--test", "blobs", "--checkpoint-every", "5", "--set",
              "epochs=50", "--set", "keep_best=true", "--set", "early_stopping_patience=4");
    assert_int_equal(length_at(run, "epochs"), 5);
    assert_int_equal(number_at(run, "best_epoch"), 1);
    assert_string_equal(text_at(d, run, "stopped_early"), "true");
    assert_true(number_at(run, "epochs.4.test.loss") < number_at(run, "epochs.0.test.loss"));
    train(d, "b", "--set", "epochs=1");
    assert_same_outputs(d, "a", "b", 0);

    run = train(d, "a", "--valid", "blobs", "--set", "epochs=50", "--set",
                "early_stopping_patience=2", "--set", "early_stopping_min_delta=100");
    assert_int_equal(length_at(run, "epochs"), 3);
}

DAEMON_TEST(save_best_path_gets_the_best_epoch_and_the_last_stays_current)
{
    add_twins(d, "batch_size = 4\nbest_by = loss\nsave_best_path = best.bin\noptimizer = "
                 "sgd\nlearning_rate = 0.5");
    add_contrary(d);
    const char *run =
        train(d, "a", "--valid", "contrary", "--checkpoint-every", "5", "--set", "epochs=4");
    assert_string_equal(text_at(d, run, "stopped_early"), "false");
    floats best = read_floats(d, "best.bin");
    train(d, "b", "--set", "epochs=1");
    assert_true(same_bits(best, weights_of(d, "b")));
    train(d, "b", "--set", "epochs=4", "--set", "continue_train=true");
    assert_same_outputs(d, "a", "b", 0);
}

DAEMON_TEST(judging_without_validation_data_is_refused)
{
    add_twins(d, "");
    assert_mentions(ctl_error(d, TRAIN("a"), "--set", "keep_best=true"), "keep_best",
                    "validation data");
    assert_mentions(ctl_error(d, TRAIN("a"), "--set", "early_stopping_patience=1"),
                    "early_stopping_patience", "validation data");
}

/* The threshold lets the loss improve only at first, so the run ends just after its patience. */
static const char *start_elaborate_run(nnt_test_daemon *d, const char *model, unsigned patience)
{
    add_classifier(d, model);
    const char *started = train(d, model, "--valid", "blobs", "--checkpoint-every", "7", "--detach",
                                "--set", "epochs=99999", "--set", "optimizer.type=sgd", "--set",
                                "optimizer.momentum=0.9", "--set", "loss_scale=1024", "--set",
                                "gradient_accumulation=4", "--set", "clip_grad_by_norm=1", "--set",
                                "keep_best=true", "--set", "early_stopping_min_delta=0.05", "--set",
                                text_of(d, "early_stopping_patience=%u", patience));
    return text_at(d, started, "run");
}

/* Returns whether the run was still under way. */
static bool crash_during(nnt_test_daemon *d, const char *run)
{
    nnt_test_wait_until(number_at(ctl_json(d, "run", "show", run), "steps") > 30);
    nnt_test_daemon_kill(d);
    nnt_test_daemon_start(d);
    return strcmp(show_run(d, run, "state"), "done") != 0;
}

DAEMON_TEST(all_of_it_survives_kill_9_with_the_same_bits)
{
    add_blobs(d, "blobs", 43);
    unsigned patience = 10;
    const char *model;
    const char *run;
    do {
        patience *= 4;
        assert_true(patience < 50000);
        model = text_of(d, "m%u", patience);
        run = start_elaborate_run(d, model, patience);
    } while (!crash_during(d, run));

    const char *resumed = ctl_json(d, "run", "wait", run);
    const char *undisturbed = ctl_json(d, "run", "wait", start_elaborate_run(d, "calm", patience));
    assert_int_equal(number_at(resumed, "best_epoch"), number_at(undisturbed, "best_epoch"));
    size_t epochs = length_at(undisturbed, "epochs");
    assert_int_equal(length_at(resumed, "epochs"), epochs);
    for (size_t i = 0; i < epochs; i++) {
        const char *path = text_of(d, "epochs.%zu.valid", i);
        assert_string_equal(text_at(d, resumed, path), text_at(d, undisturbed, path));
    }
    assert_true(same_bits(weights_of(d, model), weights_of(d, "calm")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(accumulated_batches_equal_one_large_batch),
        with_own_daemon(options_reach_an_optimizer_given_by_legacy_keys_or_of_another_type),
        with_own_daemon(a_continued_run_ends_with_the_bits_of_one_long_run),
        with_own_daemon(a_loss_scale_that_overflows_is_lowered_and_changes_no_result),
        with_own_daemon(fp16_training_finds_a_loss_scale_that_fits),
        with_own_daemon(early_stopping_ends_a_run_whose_best_epoch_becomes_current),
        with_own_daemon(save_best_path_gets_the_best_epoch_and_the_last_stays_current),
        with_own_daemon(judging_without_validation_data_is_refused),
        with_own_daemon(all_of_it_survives_kill_9_with_the_same_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
