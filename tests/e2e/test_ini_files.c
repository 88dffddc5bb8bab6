/* A folder of NNTrainer's files works as it is: backbones, datasets and saved weights. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

#define HEAD "[model]\nloss = mse\nbatch_size = 2\n"
#define OPTIMIZER "[optimizer]\ntype = adam\nlearning_rate = 0.05\n"
#define INPUT "[in]\ntype = input\ninput_shape = 1:1:2\n"
#define HIDDEN "[hidden]\ntype = fully_connected\nunit = 3\nactivation = tanh\n"
#define OUTPUT "[out]\ntype = fully_connected\nunit = 1\n"
#define BODY OPTIMIZER INPUT HIDDEN OUTPUT

enum {
    WEIGHTS = 2 * 3 + 3 + 3 + 1,
    MAX_RECORDS = 8,
};

/* Records of two inputs and a label, which is their sum times `slope`. */
static void write_records(nnt_test_daemon *d, const char *name, size_t count, float slope)
{
    float records[MAX_RECORDS][3];
    for (size_t i = 0; i < count; i++) {
        records[i][0] = (float)i / 8;
        records[i][1] = (float)(i % 3) / 2;
        records[i][2] = slope * (records[i][0] + records[i][1]);
    }
    nnt_test_write(d, name, records, count * sizeof records[0]);
}

/* The INI lies in app/, and so not in the working directory. */
static const char *write_ini(nnt_test_daemon *d, const char *text)
{
    assert_true(mkdir(nnt_test_path(d, "app"), 0700) == 0 || errno == EEXIST);
    nnt_test_write_text(d, "app/model.ini", text);
    return "app/model.ini";
}

static void add(nnt_test_daemon *d, const char *name, const char *text)
{
    ctl(d, "model", "add", name, write_ini(d, text), "--seed", "1");
}

static bool exists(nnt_test_daemon *d, const char *name)
{
    return access(nnt_test_path(d, name), F_OK) == 0;
}

static bool same_weights(floats a, floats b)
{
    assert_true(a.count >= WEIGHTS && b.count >= WEIGHTS);
    return same_bits((floats){a.values, WEIGHTS}, (floats){b.values, WEIGHTS});
}

DAEMON_TEST(untidy_files_and_their_backbones_give_the_tidy_model)
{
    add(d, "tidy", HEAD BODY);
    nnt_test_write_text(d, "app/outer.ini",
                        "\xEF\xBB\xBF; saved on Windows\r\n[Model]\r\nLoss = cross\r\n"
                        "[Inner]\r\n\tBackbone = \"Inner Part.ini\" ; nested\r\n");
    nnt_test_write_text(d, "app/Inner Part.ini",
                        text_of(d,
                                "\xEF\xBB\xBF  [HIDDEN]\r\n    Type = Fully_Connected # %20000s\r\n"
                                "    UNIT = %5000s\r\n    Activation = \\\r\n TanH",
                                "a long remark", "3"));
    add(d, "untidy",
        "\xEF\xBB\xBF[MODEL]\r\n  Loss = MSE ; the usual\r\n  Batch_Size = 2\r\n" OPTIMIZER INPUT
        "[Base]\r\n  BACKBONE = outer.ini # shared\r\n" OUTPUT);

    ctl(d, "export", "tidy", "tidy.bin");
    ctl(d, "model", "add", "loaded", "app/model.ini", "--weights", "tidy.bin");
    write_records(d, "data.dat", 6, 1);
    ctl(d, "train", "tidy", "--data", "data.dat", "--seed", "1");
    ctl(d, "train", "loaded", "--data", "data.dat", "--seed", "1");
    assert_true(same_bits(weights_of(d, "tidy"), weights_of(d, "loaded")));
}

DAEMON_TEST(a_mistake_in_a_backbone_names_its_own_file)
{
    const char *path = write_ini(d, HEAD INPUT "[base]\nbackbone = part.ini\n");
    nnt_test_write_text(d, "app/part.ini", "[fc]\ntype = fully_connected\nunit = many\n");
    assert_mentions(ctl_error(d, "model", "add", "m", path), "part.ini:3: [fc] unit", "many");
    assert_mentions(ctl_error(d, "model", "add", "m", path, "--set", "base.backbone=other.ini"),
                    "only the INI file");
}

static double samples_in(nnt_test_daemon *d, const char *run, const char *set)
{
    return number_at(run, text_of(d, "epochs.0.%s.samples", set));
}

DAEMON_TEST(dataset_sections_apply_when_no_data_is_given)
{
    add(d, "m",
        HEAD BODY "[Train_Set]\nType = File\nPath = Train.raw\nbuffer_size = 100\n"
                  "[valid_set]\ntype = file\npath = valid.dat\n"
                  "[test_set]\ntype = file\npath = test.dat\n"
                  "[dataset]\ntraindata = overridden.dat\n");
    write_records(d, "Train.raw", 6, 1);
    write_records(d, "valid.dat", 4, 1);
    write_records(d, "test.dat", 3, 1);
    const char *run = ctl_json(d, "train", "m");
    assert_int_equal(samples_in(d, run, "train"), 6);
    assert_int_equal(samples_in(d, run, "valid"), 4);
    assert_int_equal(samples_in(d, run, "test"), 3);
    assert_int_equal(number_at(ctl_json(d, "eval", "m"), "samples"), 3);

    run = ctl_json(d, "train", "m", "--set", "train_set.path=test.dat", "--valid", "random:5");
    assert_int_equal(samples_in(d, run, "train"), 3);
    assert_int_equal(samples_in(d, run, "valid"), 5);
    assert_false(has_key(ctl_json(d, "train", "m", "--data", "test.dat"), "epochs.0.valid"));

    assert_int_equal(unlink(nnt_test_path(d, "valid.dat")), 0);
    assert_mentions(ctl_error(d, "train", "m"), "model.ini:", "[valid_set] path", "valid.dat");
}

DAEMON_TEST(legacy_data_lies_beside_the_real_ini_file)
{
    write_ini(d, HEAD BODY "[DataSet]\nBufferSize = 100\nTrainData = train.dat\n"
                           "ValidData = valid.dat\nLabelData = label.dat\n");
    write_records(d, "app/train.dat", 6, 1);
    write_records(d, "app/valid.dat", 4, 1);
    assert_int_equal(symlink("app/model.ini", nnt_test_path(d, "link.ini")), 0);
    ctl(d, "model", "add", "m", "link.ini");
    assert_int_equal(samples_in(d, ctl_json(d, "train", "m"), "train"), 6);
    assert_int_equal(number_at(ctl_json(d, "eval", "m"), "samples"), 4);

    add(d, "bare", HEAD BODY);
    assert_mentions(ctl_error(d, "train", "bare"), "no data", "[train_set]");
    assert_mentions(ctl_error(d, "eval", "bare"), "no data", "[test_set]");
}

DAEMON_TEST(mistakes_in_those_keys_say_where_they_are)
{
    static const char *const mistakes[][3] = {
        {"[train_set]\ntype = dir\npath = a\n", ":2: [train_set] type", "expected file"},
        {"[valid_set]\ntype = file\n", ":1: [valid_set]", "\"path\" is missing"},
        {"[test_set]\npath = a\n", ":1: [test_set]", "\"type\" is missing"},
        {"[test_set]\ntype = file\npaht = a\n", ":3: [test_set] paht", "did you mean \"path\""},
        {"[dataset]\nvaliddata = a\n", ":1: [dataset]", "\"traindata\" is missing"},
        {"[dataset]\ntraindata = a\nbuffersize = x\n", ":3: [dataset] buffersize", "whole number"},
        {"[model]\nsave_path =\n", ":2: [model] save_path", "a file's path"},
    };
    for (size_t i = 0; i < NNT_COUNT(mistakes); i++) {
        const char *path = write_ini(d, text_of(d, "%s" HEAD BODY, mistakes[i][0]));
        assert_mentions(ctl_error(d, "model", "add", "m", path), path, mistakes[i][1],
                        mistakes[i][2]);
    }
}

DAEMON_TEST(save_path_is_written_by_whoever_waits)
{
    add(d, "m", HEAD "save_path = Saved.bin\n" BODY);
    assert_mentions(ctl(d, "train", "m", "--data", "random:4"), "app/Saved.bin");
    assert_true(same_weights(read_floats(d, "app/Saved.bin"), weights_of(d, "m")));

    nnt_test_outcome detached =
        ctl_exits(d, 0, "train", "m", "--data", "random:4", "--set", "save_path=other", "--detach");
    assert_mentions(detached.err, "other", "run wait 2");
    nnt_test_wait_until(strcmp(show_run(d, "2", "state"), "done") == 0);
    assert_false(exists(d, "other"));
    ctl(d, "run", "wait", "2");
    assert_true(same_weights(read_floats(d, "other"), weights_of(d, "m")));

    floats saved = read_floats(d, "app/Saved.bin");
    assert_false(same_weights(saved, weights_of(d, "m")));
    ctl(d, "train", "m", "--data", "random:4", "--set", "save_path=");
    ctl(d, "train", "m", "--data", "random:4", "--set", "save_path=sgd.bin", "--set",
        "optimizer.type=sgd");
    assert_true(same_weights(read_floats(d, "sgd.bin"), weights_of(d, "m")));
    ctl(d, "model", "add", "off", "app/model.ini", "--set", "save_path=");
    ctl(d, "train", "off", "--data", "random:4");
    const char *run = start_endless_run(d, "m");
    ctl(d, "run", "cancel", run);
    assert_mentions(ctl_error(d, "run", "wait", run), "cancelled");
    assert_true(same_bits(saved, read_floats(d, "app/Saved.bin")));
}

DAEMON_TEST(a_path_that_cannot_be_written_is_refused_before_training)
{
    add(d, "m", HEAD "save_path = gone/saved.bin\n" BODY);
    assert_mentions(ctl_error(d, "train", "m", "--data", "random:4"),
                    "model.ini:4: [model] save_path", "cannot write");
    assert_int_equal(length_at(ctl_json(d, "run", "list"), ""), 0);
}

DAEMON_TEST(save_best_path_gets_the_best_epoch)
{
    /* The two sets disagree, so the more it learns, the worse it validates. */
    add(d, "m", HEAD "save_path = last.bin\nsave_best_path = best.bin\nepochs = 6\n" BODY);
    write_records(d, "train.dat", 8, 5);
    write_records(d, "valid.dat", 8, -5);
    const char *run = ctl_json(d, "train", "m", "--data", "train.dat", "--valid", "valid.dat");
    assert_int_equal(number_at(run, "best_epoch"), 1);
    assert_mentions(ctl(d, "run", "show", "1"), "epoch 1, checkpoint");

    ctl(d, "export", "m", "exported.bin", "--checkpoint", text_at(d, run, "best_checkpoint"));
    assert_true(same_weights(read_floats(d, "best.bin"), read_floats(d, "exported.bin")));
    assert_false(same_weights(read_floats(d, "best.bin"), read_floats(d, "app/last.bin")));
}

DAEMON_TEST(continue_train_goes_on_from_the_saved_file)
{
    /* One batch an epoch, so that the order of the samples does not matter. */
    write_records(d, "train.dat", 1, 1);
    add(d, "whole", HEAD BODY);
    ctl(d, "train", "whole", "--data", "train.dat", "--epochs", "4");

    add(d, "first", HEAD "continue_train = true\nsave_path = state\n" BODY);
    ctl(d, "train", "first", "--data", "train.dat", "--epochs", "2");
    assert_mentions(ctl_exits(d, 0, "model", "add", "fresh", "app/model.ini").err, "was not read");
    assert_false(same_weights(weights_of(d, "fresh"), weights_of(d, "first")));
    ctl(d, "model", "add", "second", "app/model.ini", "--with-weights");
    ctl(d, "train", "second", "--data", "train.dat", "--epochs", "4");
    assert_true(same_weights(weights_of(d, "second"), weights_of(d, "whole")));
}

DAEMON_TEST(an_ini_with_its_bin_can_be_moved_and_loaded)
{
    add(d, "m", HEAD BODY);
    ctl(d, "train", "m", "--data", "random:4");
    ctl(d, "export", "m", "app/pair.ini", "--with-weights", "--moments");
    assert_int_equal(read_floats(d, "app/pair.bin").count, 3 * WEIGHTS + 3);
    assert_int_equal(rename(nnt_test_path(d, "app"), nnt_test_path(d, "moved")), 0);
    ctl(d, "model", "add", "n", "moved/pair.ini", "--with-weights");
    assert_true(same_bits(weights_of(d, "m"), weights_of(d, "n")));

    assert_mentions(ctl_error(d, "export", "m", "out.bin", "--with-weights"), ".ini");
    assert_mentions(ctl_error(d, "model", "add", "o", "moved/model.ini", "--with-weights"),
                    "save_path");
    assert_int_equal(unlink(nnt_test_path(d, "moved/pair.bin")), 0);
    assert_mentions(ctl_error(d, "model", "add", "o", "moved/pair.ini", "--with-weights"),
                    "[model] save_path", "moved/pair.bin");
}

DAEMON_TEST(only_its_own_checkpoints_are_exported_from_a_model)
{
    add(d, "m", HEAD BODY);
    add(d, "other", HEAD BODY);
    floats untrained = weights_of(d, "m");
    ctl(d, "train", "m", "--data", "random:4");
    ctl(d, "export", "m", "first.bin", "--checkpoint", "1");
    assert_true(same_bits(read_floats(d, "first.bin"), untrained));
    assert_mentions(ctl_error(d, "export", "m", "no.bin", "--checkpoint", "2"), "no checkpoint 2");
    assert_false(exists(d, "no.bin"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(untidy_files_and_their_backbones_give_the_tidy_model),
        with_own_daemon(a_mistake_in_a_backbone_names_its_own_file),
        with_own_daemon(dataset_sections_apply_when_no_data_is_given),
        with_own_daemon(legacy_data_lies_beside_the_real_ini_file),
        with_own_daemon(mistakes_in_those_keys_say_where_they_are),
        with_own_daemon(save_path_is_written_by_whoever_waits),
        with_own_daemon(a_path_that_cannot_be_written_is_refused_before_training),
        with_own_daemon(save_best_path_gets_the_best_epoch),
        with_own_daemon(continue_train_goes_on_from_the_saved_file),
        with_own_daemon(an_ini_with_its_bin_can_be_moved_and_loaded),
        with_own_daemon(only_its_own_checkpoints_are_exported_from_a_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
