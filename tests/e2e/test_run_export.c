/* Runs as TensorBoard's events, and as CSV. */
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/e2e/each_file.h"
#include "tests/e2e/events.h"
#include "tests/e2e/samples.h"

enum {
    EPOCHS = 3
};

/* Run 1, of the model "m". */
static int train_classifier(void **state)
{
    nnt_test_daemon_setup(state);
    nnt_test_daemon *d = *state;
    add_classifier(d, "m");
    add_blobs(d, "blobs", 24);
    ctl(d, "train", "m", "--data=blobs", "--valid=blobs", "--test=blobs", "--epochs=3", "--seed=1");
    return 0;
}

static const char *train_briefly(nnt_test_daemon *d, const char *model)
{
    return text_at(d, ctl_json(d, "train", model, "--data=random:8", "--steps=1", "--seed=1"),
                   "run");
}

static events export_run(nnt_test_daemon *d, const char *run, const char *folder)
{
    ctl(d, "run", "export", run, "--tensorboard", folder);
    events all = read_events(d, folder);
    assert_int_equal(all.stray_bytes, 0);
    assert_true(all.count > 0);
    assert_string_equal(text_field(d, all.items[0], 3, 0), "brain.Event:2");
    return all;
}

DAEMON_TEST(the_curves_are_those_of_run_show)
{
    static const struct {
        const char *tag, *key;
        size_t count;
    } curves[] = {
        {"loss/train", "train.loss", EPOCHS},
        {"loss/valid", "valid.loss", EPOCHS},
        {"loss/test", "test.loss", 1},
        {"accuracy/train", "train.accuracy", EPOCHS},
        {"accuracy/valid", "valid.accuracy", EPOCHS},
        {"accuracy/test", "test.accuracy", 1},
        {"learning_rate", "learning_rate", EPOCHS},
        {"memory/peak_rss_bytes", "peak_rss_bytes", EPOCHS},
        {"epoch_seconds", "seconds", EPOCHS},
    };
    events all = export_run(d, "1", "new/folder");
    const char *shown = ctl_json(d, "run", "show", "1");
    assert_in_range(number_at(shown, "epochs.0.peak_rss_bytes"), 1 << 20, 1ULL << 32);
    for (size_t i = 0; i < sizeof curves / sizeof *curves; i++) {
        series found = series_of(d, all, curves[i].tag);
        assert_int_equal(found.count, curves[i].count);
        for (size_t j = 0; j < found.count; j++) {
            size_t index = EPOCHS - found.count + j;
            double want = number_at(shown, text_of(d, "epochs.%zu.%s", index, curves[i].key));
            assert_int_equal(found.steps[j], index + 1);
            assert_close(real_field(found.values[j], 2), want, 1e-7);
        }
    }
}

/* TensorBoard may run as another user. */
DAEMON_TEST(the_folder_follows_the_umask)
{
    mode_t before = umask(022);
    export_run(d, "1", "shared");
    umask(before);
    struct stat status;
    assert_int_equal(stat(nnt_test_path(d, "shared"), &status), 0);
    assert_int_equal(status.st_mode & 0777, 0755);
}

static double item_of(message list, size_t index)
{
    double item;
    memcpy(&item, list.data + index * sizeof item, sizeof item);
    return item;
}

static void check_histogram(message histogram, const float *values, size_t count)
{
    float min = INFINITY;
    float max = -INFINITY;
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        min = fminf(min, values[i]);
        max = fmaxf(max, values[i]);
        sum += values[i];
        squares += (double)values[i] * values[i];
    }
    const double figures[] = {min, max, (double)count, sum, squares};
    for (unsigned i = 0; i < 5; i++)
        assert_close(real_field(histogram, i + 1), figures[i], 1e-9);

    message edges = field_at(histogram, 6, 0);
    message counts = field_at(histogram, 7, 0);
    assert_int_equal(edges.size, counts.size);
    double counted = 0;
    for (size_t bucket = 0; bucket < edges.size / sizeof(double); bucket++) {
        double edge = item_of(edges, bucket);
        size_t below = 0;
        size_t up_to = 0;
        for (size_t i = 0; i < count; i++) {
            below += values[i] < edge - 1e-12;
            up_to += values[i] <= edge + 1e-12;
        }
        counted += item_of(counts, bucket);
        assert_in_range(counted, below, up_to);
    }
    assert_int_equal(counted, count);
}

DAEMON_TEST(a_histogram_counts_all_of_a_weight_that_takes_several_reads)
{
    const size_t units = 1030;
    nnt_test_write_text(
        d, "wide.ini",
        "[model]\nloss=mse\nbatch_size=1\n[optimizer]\ntype=sgd\nlearning_rate=0.01\n"
        "[wide]\ntype=fully_connected\ninput_shape=1:1:1030\nunit=1030\n"
        "bias_initializer=zeros\ntrainable=false\n"
        "[out]\ntype=fully_connected\nunit=1\n");
    ctl(d, "model", "add", "wide", "wide.ini", "--seed=1");
    events all = export_run(d, train_briefly(d, "wide"), "wide");
    floats weights = weights_of(d, "wide");
    series weight = series_of(d, all, "weights/wide:weight");
    series zeros = series_of(d, all, "weights/wide:bias");
    assert_true(weight.count == 1 && zeros.count == 1);
    assert_int_equal(weight.steps[0], 1);
    check_histogram(field_at(weight.values[0], 5, 0), weights.values, units * units);
    check_histogram(field_at(zeros.values[0], 5, 0), weights.values + units * units, units);
    assert_int_equal(series_of(d, all, "accuracy/valid").count, 0);
}

DAEMON_TEST(histograms_leave_out_optimizer_state_and_can_be_left_out)
{
    events all = export_run(d, "1", "with");
    assert_int_equal(series_of(d, all, "weights/out:weight").count, 1);
    assert_int_equal(series_of(d, all, "weights/out:weight:m").count, 0);
    ctl(d, "run", "export", "1", "--tensorboard=without", "--no-histograms");
    assert_int_equal(series_of(d, read_events(d, "without"), "weights/out:weight").count, 0);
}

/* "\nNAME OP <INPUT... SHAPE...\n" for each node. Expects every input to name a node. */
static const char *list_nodes(nnt_test_daemon *d, message graph)
{
    const char *list = "\n";
    for (size_t i = 0; i < field_count(graph, 1); i++) {
        message node = field_at(graph, 1, i);
        assert_null(strstr(list, text_of(d, "\n%s ", text_field(d, node, 1, 0))));
        list = text_of(d, "%s%s %s", list, text_field(d, node, 1, 0), text_field(d, node, 2, 0));
        for (size_t j = 0; j < field_count(node, 3); j++)
            list = text_of(d, "%s <%s", list, text_field(d, node, 3, j));
        message attribute = field_at(node, 5, 0);
        assert_string_equal(text_field(d, attribute, 1, 0), "_output_shapes");
        message shapes = field_at(field_at(attribute, 2, 0), 1, 0);
        for (size_t j = 0; j < field_count(shapes, 7); j++) {
            message shape = field_at(shapes, 7, j);
            for (size_t axis = 0; axis < field_count(shape, 2); axis++)
                list = text_of(d, "%s%c%d", list, axis ? 'x' : ' ',
                               (int)integer_field(field_at(shape, 2, axis), 1));
        }
        list = text_of(d, "%s\n", list);
    }
    for (const char *input = list; (input = strchr(input + 1, '<'));)
        assert_contains(list, text_of(d, "\n%.*s ", (int)strcspn(input + 1, ": "), input + 1));
    return list;
}

DAEMON_TEST(the_graph_has_scopes_edges_and_shapes)
{
    nnt_test_write_text(
        d, "trunk.ini",
        "[in]\ntype=input\ninput_shape=1:1:4\n[fc]\ntype=fully_connected\nunit=6\n");
    nnt_test_write_text(
        d, "forked.ini",
        "[model]\nloss=mse\nbatch_size=2\n[optimizer]\ntype=sgd\nlearning_rate=0.1\n"
        "[base]\nbackbone=trunk.ini\n[halves]\ntype=split\naxis=3\nsplit_number=2\n"
        "[a/b]\ntype=addition\ninput_layers=halves(0),halves(1)\n"
        "[a//b]\ntype=identity\n");
    ctl(d, "model", "add", "forked", "forked.ini");
    events all = export_run(d, train_briefly(d, "forked"), "forked");
    assert_mentions(
        list_nodes(d, graph_of(all)), "\ntrunk/in input -1x1x1x4\n",
        "\ntrunk/fc fully_connected <trunk/in <trunk/fc/weight <trunk/fc/bias -1x1x1x6\n",
        "\ntrunk/fc/weight Variable ", "\nhalves split <trunk/fc -1x1x1x3 -1x1x1x3\n",
        "\na/b addition <halves <halves:1 -1x1x1x3\n", " identity <a/b ");
}

static void exports_the_operators_of_a_network(nnt_test_daemon *d, const char *name,
                                               const char *path)
{
    ctl(d, "model", "add", name, path, "--set", "loss=mse", "--set", "optimizer.type=sgd", "--set",
        "optimizer.learning_rate=0.01");
    events all = export_run(d, train_briefly(d, name), "network");
    assert_mentions(list_nodes(d, graph_of(all)), "\nnet/a/Conv Conv <",
                    "\nnet/Relu Relu <net/a/Conv 1x", "\nnet/a/a.weight Variable ");
}

DAEMON_TEST(exporting_again_adds_nothing_and_mends_a_torn_file)
{
    events first = export_run(d, "1", "twice");
    size_t size;
    const void *before = nnt_test_read(d, first.path, &size);
    assert_int_equal(export_run(d, "1", "twice").count, first.count);
    assert_memory_equal(nnt_test_read(d, first.path, NULL), before, size);

    /* Within the last event, and within that of the second epoch. */
    const size_t cuts[] = {size - 3, first.items[2].data - first.items[0].data + 20};
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(truncate(first.path, (off_t)cuts[i]), 0);
        assert_int_equal(export_run(d, "1", "twice").count, first.count);
        assert_memory_equal(nnt_test_read(d, first.path, NULL), before, size);
    }
}

DAEMON_TEST(a_second_run_gets_a_folder_of_its_own)
{
    export_run(d, "1", "both");
    add_classifier(d, "second");
    const char *run = train_briefly(d, "second");
    assert_int_equal(series_of(d, export_run(d, run, "both"), "loss/train").count, EPOCHS);
    events own = read_events(d, text_of(d, "both/run-%s", run));
    assert_int_equal(series_of(d, own, "loss/train").count, 1);
}

static size_t count_live(nnt_test_daemon *d, const char *tag)
{
    return series_of(d, read_events(d, "live"), tag).count;
}

DAEMON_TEST(following_shows_progress_and_checkpoints_while_the_run_goes_on)
{
    add_classifier(d, "live");
    const char *run = start_endless_run(d, "live");
    const char *const *follow =
        NNT_TEST_ARGV("nntctl", "run", "export", run, "--tensorboard=live", "--follow");
    nnt_test_process first = nnt_test_spawn(d, follow);
    nnt_test_wait_until(count_live(d, "progress/loss") > 0);
    assert_mentions(ctl_error(d, "run", "export", run, "--tensorboard=live"), "another export");
    const char *saved = ctl_json(d, "checkpoint", "save", run);
    nnt_test_wait_until(count_live(d, "weights/out:bias") > 0);
    kill(first.pid, SIGINT);
    assert_mentions(nnt_test_finish(d, first).err, "goes on");

    size_t points = count_live(d, "progress/loss");
    nnt_test_process second = nnt_test_spawn(d, follow);
    nnt_test_wait_until(count_live(d, "progress/loss") > points);
    ctl(d, "run", "cancel", run);
    assert_int_equal(nnt_test_finish(d, second).status, 0);

    events all = read_events(d, "live");
    graph_of(all);
    series histograms = series_of(d, all, "weights/out:bias");
    assert_true(histograms.steps[0] <= number_at(saved, "step"));
    for (size_t i = 1; i < histograms.count; i++)
        assert_true(histograms.steps[i] > histograms.steps[i - 1]);
}

DAEMON_TEST(following_outlasts_a_crash_of_the_daemon)
{
    add_classifier(d, "crashed");
    const char *run = start_endless_run(d, "crashed");
    nnt_test_process follower = nnt_test_spawn(
        d, NNT_TEST_ARGV("nntctl", "run", "export", run, "--tensorboard=crashed", "--follow"));
    nnt_test_wait_until(series_of(d, read_events(d, "crashed"), "progress/loss").count > 0);
    nnt_test_daemon_kill(d);
    nnt_test_daemon_start(d);
    nnt_test_wait_until(nnt_test_run(d, "nntctl", "checkpoint", "save", run).status == 0);
    ctl(d, "run", "cancel", run);
    assert_int_equal(nnt_test_finish(d, follower).status, 0);
    assert_true(series_of(d, read_events(d, "crashed"), "weights/out:bias").count > 0);
}

DAEMON_TEST(following_writes_each_epoch_once)
{
    add_classifier(d, "long");
    const char *run = text_at(d,
                              ctl_json(d, "train", "long", "--data=random:400", "--epochs=200",
                                       "--threads=1", "--detach"),
                              "run");
    ctl(d, "run", "export", run, "--tensorboard=long", "--follow");
    events all = read_events(d, "long");
    series losses = series_of(d, all, "loss/train");
    assert_int_equal(losses.count, 200);
    for (size_t i = 0; i < losses.count; i++)
        assert_int_equal(losses.steps[i], i + 1);
    series histograms = series_of(d, all, "weights/out:bias");
    assert_true(histograms.count > 0);
    assert_int_equal(histograms.steps[histograms.count - 1], 200 * 50);
}

DAEMON_TEST(csv_has_the_figures_of_each_epoch)
{
    static const char *const keys[] = {
        "epoch",         "steps",          "train.loss",     "train.accuracy",
        "valid.loss",    "valid.accuracy", "test.loss",      "test.accuracy",
        "learning_rate", "seconds",        "peak_rss_bytes",
    };
    const char *shown = ctl_json(d, "run", "show", "1");
    const char *csv = ctl(d, "run", "export", "1", "--csv");
    ctl(d, "run", "export", "1", "--csv", "run.csv");
    assert_string_equal(nnt_test_read(d, "run.csv", NULL), csv);

    char *rest = nnt_region_format(&d->region, "%s", csv);
    assert_string_equal(strsep(&rest, "\n"),
                        "epoch,steps,train_loss,train_accuracy,valid_loss,valid_accuracy,test_loss,"
                        "test_accuracy,learning_rate,seconds,peak_rss_bytes,run,model,data");
    for (size_t epoch = 0; epoch < EPOCHS; epoch++) {
        for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
            const char *path = text_of(d, "epochs.%zu.%s", epoch, keys[i]);
            const char *cell = strsep(&rest, ",");
            assert_non_null(cell);
            assert_int_equal(*cell != '\0', has_key(shown, path));
            if (*cell)
                assert_close(strtod(cell, NULL), number_at(shown, path), 1e-9);
        }
        assert_string_equal(strsep(&rest, "\n"), "1,\"m\",\"blobs\"");
    }
    assert_string_equal(rest, "");
}

DAEMON_TEST(csv_keeps_a_file_name_from_becoming_a_formula)
{
    add_classifier(d, "odd");
    write_blobs(d, "=1+\"2\",", 8);
    const char *trained = ctl_json(d, "train", "odd", "--data", "=1+\"2\",.npy", "--labels",
                                   "=1+\"2\",-labels.npy", "--epochs=1");
    assert_mentions(ctl(d, "run", "export", text_at(d, trained, "run"), "--csv"),
                    ",\"odd\",\"'=1+\"\"2\"\",.npy\"\n");
}

DAEMON_TEST(mistakes_are_named_and_leave_nothing_behind)
{
    assert_mentions(ctl_misuse(d, "run", "export", "1"), "--tensorboard DIR or --csv");
    assert_mentions(ctl_misuse(d, "run", "export", "first", "--csv"), "first");
    assert_mentions(ctl_misuse(d, "run", "export", "1", "--csv", "--follow"), "--follow");
    assert_mentions(ctl_misuse(d, "run", "export", "1", "x", "--tensorboard=y"), "FILE");
    assert_mentions(ctl_error(d, "run", "export", "999", "--tensorboard=none"), "no run 999");
    assert_int_equal(access(nnt_test_path(d, "none"), F_OK), -1);
    assert_mentions(ctl_error(d, "run", "export", "1", "--tensorboard=classifier.ini"),
                    "classifier.ini");
    assert_mentions(ctl_error(d, "run", "export", "1", "--csv", "none/run.csv"), "none/run.csv");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_curves_are_those_of_run_show),
        cmocka_unit_test(the_folder_follows_the_umask),
        cmocka_unit_test(a_histogram_counts_all_of_a_weight_that_takes_several_reads),
        cmocka_unit_test(histograms_leave_out_optimizer_state_and_can_be_left_out),
        cmocka_unit_test(the_graph_has_scopes_edges_and_shapes),
        cmocka_unit_test(exporting_again_adds_nothing_and_mends_a_torn_file),
        cmocka_unit_test(a_second_run_gets_a_folder_of_its_own),
        cmocka_unit_test(following_shows_progress_and_checkpoints_while_the_run_goes_on),
        cmocka_unit_test(following_outlasts_a_crash_of_the_daemon),
        cmocka_unit_test(following_writes_each_epoch_once),
        cmocka_unit_test(csv_has_the_figures_of_each_epoch),
        cmocka_unit_test(csv_keeps_a_file_name_from_becoming_a_formula),
        cmocka_unit_test(mistakes_are_named_and_leave_nothing_behind),
    };
    int failed = cmocka_run_group_tests(tests, train_classifier, nnt_test_daemon_teardown);
    return failed |
           test_each_file("cases/onnx/residual_cnn/model.onnx", exports_the_operators_of_a_network);
}
