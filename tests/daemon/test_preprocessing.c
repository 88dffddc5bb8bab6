/* Class names and standardisation stay with datasets and weights, and take effect in every job. */
#include <math.h>

#include "base/io.h"
#include "tests/daemon/wire.h"

#define LIST(type, field, ...)                                                                     \
    .field = (type[]){__VA_ARGS__}, .n_##field = NNT_COUNT(((type[]){__VA_ARGS__}))
#define PREPROCESSING(...) PB(Preprocessing, preprocessing, __VA_ARGS__)
#define CLASSES(...) PREPROCESSING(LIST(char *, classes, __VA_ARGS__))
#define COLUMNS(...) PB(TableReading, table_reading, LIST(char *, inputs, __VA_ARGS__))
#define FIGURES(...) PB(Standardisation, standardisation, __VA_ARGS__)
#define SOURCE(name)                                                                               \
    PB(DataSource, data_source, .source_case = NNT__PB__DATA_SOURCE__SOURCE_DATASET,               \
       .dataset = (name))
#define EVAL(name, source) REQUEST(EVAL, PB(Eval, eval, .model = (name), .data = SOURCE(source)))
#define TRAIN(name, source, ...)                                                                   \
    REQUEST(TRAIN, PB(Train, train, .model = (name), .data = SOURCE(source), .has_seed = true,     \
                      .seed = 1, __VA_ARGS__))
#define assert_same(found, expected) assert_close((found), (expected), 1e-5)
#define ctl(...) assert_string_equal(nnt_test_run(nntd, "nntctl", __VA_ARGS__).err, "")

enum {
    SAMPLES = 6,
    VALUES = 12, /* 2:2:3 */
    OUTPUTS = 3,
};

typedef struct {
    float values[VALUES];
    float label;
} sample;

static nnt_test_daemon *nntd;
static int fd;

static double means[] = {100, -20};
static double deviations[] = {8, 0.25};

static int setup(void **state)
{
    nnt_test_daemon_setup(state);
    nntd = *state;
    fd = wire_open(nntd);
    nnt_test_write_text(nntd, "m.ini",
                        "[model]\ntype=NeuralNetwork\nloss=cross\nbatch_size=4\nepochs=2\n"
                        "[optimizer]\ntype=sgd\nlearning_rate=0.05\n"
                        "[in]\ntype=input\ninput_shape=2:2:3\n"
                        "[conv]\ntype=conv2d\nfilters=2\nkernel_size=1,1\nflatten=true\n"
                        "[fc]\ntype=fully_connected\nunit=3\nactivation=softmax\n");
    return 0;
}

static int teardown(void **state)
{
    nnt_close(&fd);
    return nnt_test_daemon_teardown(state);
}

static void add_model(const char *name)
{
    ctl("model", "add", name, "m.ini", "--seed", "1");
}

/* With a stride, it is the raw sample that `means` and `deviations` turn into the one without. */
static sample make_sample(size_t number, size_t stride)
{
    sample made = {0};
    for (size_t i = 0; i < VALUES; i++) {
        double value = (double)((number * 5 + i * 7) % 11) / 4 - 1;
        made.values[i] =
            (float)(stride ? value * deviations[i / stride % 2] + means[i / stride % 2] : value);
    }
    return made;
}

/* `labels` has a digit for each sample. The request lasts until the next is made. */
static Nnt__Pb__Request *append_request(char *name, size_t stride, const char *labels,
                                        Nnt__Pb__Preprocessing *preprocessing)
{
    static sample samples[SAMPLES];
    static uint64_t dims[] = {2, 2, 3};
    static Nnt__Pb__Field x, y;
    static Nnt__Pb__Field *fields[] = {&x, &y};
    static Nnt__Pb__DatasetOpen open;
    static Nnt__Pb__Request request;
    for (size_t i = 0; labels[i]; i++) {
        samples[i] = make_sample(i, stride);
        samples[i].label = (float)(labels[i] - '0');
    }
    x = *PB(Field, field, .name = "x", .has_dtype = true, .dtype = NNT_FLOAT32, .n_dims = 3,
            .dims = dims);
    y = *PB(Field, field, .name = "y", .has_dtype = true, .dtype = NNT_FLOAT32,
            .has_is_label = true, .is_label = true);
    open = *PB(DatasetOpen, dataset_open, .name = name, .has_mode = true,
               .mode = NNT__PB__DATASET_OPEN__MODE__APPEND, .n_fields = 2, .fields = fields,
               .preprocessing = preprocessing, .has_records = true,
               .records = {strlen(labels) * sizeof(sample), (uint8_t *)samples});
    request = *REQUEST(DATASET_OPEN, &open);
    return &request;
}

static void append(char *name, const char *labels, Nnt__Pb__Preprocessing *preprocessing)
{
    wire_call(fd, append_request(name, 0, labels, preprocessing));
}

static void refuse_append(char *name, Nnt__Pb__Preprocessing *preprocessing, const char *part)
{
    wire_expect_refusal(fd, append_request(name, 0, "0", preprocessing), EINVAL, part);
}

static void append_raw(char *name, size_t stride)
{
    Nnt__Pb__Standardisation *figures =
        FIGURES(.n_mean = 2, .mean = means, .n_deviation = 2, .deviation = deviations,
                .has_stride = true, .stride = stride);
    wire_call(fd, append_request(name, stride, "012012",
                                 PREPROCESSING(LIST(char *, classes, "ant", "bee", "cat"),
                                               .standardisation = figures)));
}

static const char *joined_classes(const Nnt__Pb__Preprocessing *preprocessing)
{
    const char *text = "";
    for (size_t i = 0; preprocessing && i < preprocessing->n_classes; i++)
        text = nnt_region_format(&nntd->region, "%s%s%s", text, i ? " " : "",
                                 preprocessing->classes[i]);
    return text;
}

static const char *dataset_classes(const char *name)
{
    return joined_classes(wire_call(fd, REQUEST(DATASET_SHOW, NAME(name)))->dataset->preprocessing);
}

static const Nnt__Pb__Model *show(const char *model)
{
    return wire_call(fd, REQUEST(MODEL_SHOW, NAME(model)))->model;
}

static const char *model_classes(const char *model)
{
    return joined_classes(show(model)->preprocessing);
}

static const Nnt__Pb__Run *finish(Nnt__Pb__Request *train)
{
    uint64_t id = wire_call(fd, train)->run->id;
    const Nnt__Pb__Reply *reply = wire_call(fd, REQUEST(RUN_WATCH, ID(id)));
    while (reply->more)
        reply = wire_receive(fd);
    assert_int_equal(reply->run->state, NNT__PB__RUN__STATE__DONE);
    return reply->run;
}

static void train(char *model, char *data)
{
    finish(TRAIN(model, data, ));
}

static double loss_on(char *model, char *data)
{
    return wire_call(fd, EVAL(model, data))->score->loss;
}

/* One output for the first sample. */
static double infer(char *model, size_t stride, size_t output)
{
    sample given = make_sample(0, stride);
    Nnt__Pb__Tensor *input =
        PB(Tensor, tensor, .has_dtype = true, .dtype = NNT_FLOAT32, LIST(uint64_t, dims, 2, 2, 3),
           .has_data = true, .data = {sizeof given.values, (uint8_t *)given.values});
    const Nnt__Pb__Reply *reply = wire_call(
        fd, REQUEST(INFER, PB(Infer, infer, .model = model, .n_inputs = 1, .inputs = &input)));
    float value;
    memcpy(&value, reply->tensors->tensors[0]->data.data + output * sizeof value, sizeof value);
    while (reply->more)
        reply = wire_receive(fd);
    return value;
}

static void assert_twins(char *raw, size_t stride, char *plain)
{
    for (size_t output = 0; output < OUTPUTS; output++)
        assert_same(infer(raw, stride, output), infer(plain, 0, output));
}

TEST(an_append_may_only_add_classes_at_the_end)
{
    append("grown", "01", CLASSES("ant", "bee"));
    append("grown", "2", CLASSES("ant", "bee", "cat"));
    append("grown", "0", CLASSES("ant"));
    append("grown", "1", NULL);
    refuse_append("grown", CLASSES("bee", "ant"), "class 0 is \"bee\"");
    refuse_append("grown",
                  PREPROCESSING(.standardisation =
                                    FIGURES(LIST(double, mean, 0), LIST(double, deviation, 1))),
                  "cannot change the dataset's mean");
    assert_string_equal(dataset_classes("grown"), "ant bee cat");

    append("numbered", "01", NULL);
    append("numbered", "01", CLASSES("0", "1"));
    refuse_append("numbered", CLASSES("ant"), "have only numbers");
}

TEST(of_two_appends_that_name_one_number_the_later_fails)
{
    append("raced", "0", CLASSES("ant"));
    Nnt__Pb__Request *slow = append_request("raced", 0, "1", CLASSES("ant", "bee"));
    slow->dataset_open->has_records = false;
    ProtobufCBinaryData records = slow->dataset_open->records;
    uint64_t upload = wire_call(fd, slow)->upload->id;
    wire_call(fd, REQUEST(UPLOAD_WRITE, PB(UploadWrite, upload_write, .has_upload = true,
                                           .upload = upload, .has_data = true, .data = records)));
    append("raced", "1", CLASSES("ant", "cat"));
    wire_expect_refusal(fd, REQUEST(DATASET_COMMIT, ID(upload)), EINVAL, "try again");
    assert_string_equal(dataset_classes("raced"), "ant cat");
    assert_int_equal(wire_call(fd, REQUEST(DATASET_SHOW, NAME("raced")))->dataset->samples, 2);
}

static void refuse_figures(Nnt__Pb__Standardisation *figures, const char *part)
{
    refuse_append("bad", PREPROCESSING(.standardisation = figures), part);
}

TEST(bad_preprocessing_is_refused)
{
    refuse_append("bad", CLASSES("ant", "bee", "ant"), "\"ant\" is listed twice");
    refuse_append("bad", CLASSES("\xff"), "UTF-8");
    refuse_append("bad", CLASSES(""), "empty");
    refuse_append("bad", PREPROCESSING(.table = COLUMNS("\x1b[2J")), "control characters");
    refuse_figures(FIGURES(LIST(double, mean, 0, 0), LIST(double, deviation, 1)), "as many");
    refuse_figures(FIGURES(LIST(double, mean, NAN), LIST(double, deviation, 1)), "mean 1");
    refuse_figures(FIGURES(LIST(double, mean, 0), LIST(double, deviation, 0)), "above 0");
    refuse_figures(FIGURES(LIST(double, mean, 0), LIST(double, deviation, 1), .has_stride = true),
                   "at least 1");
    refuse_figures(
        FIGURES(LIST(double, mean, 0), LIST(double, deviation, 1), .has_stride = true, .stride = 5),
        "do not fit a sample of 12");
    wire_expect_refusal(fd, REQUEST(DATASET_SHOW, NAME("bad")), ENOENT, "no dataset");
}

TEST(raw_samples_give_what_standardised_ones_give_a_twin)
{
    append("plain", "012012", NULL);
    add_model("twin");
    train("twin", "plain");
    /* By channel, by row, and across the axes. */
    const size_t strides[] = {6, 3, 1};
    for (size_t i = 0; i < NNT_COUNT(strides); i++) {
        char *name = nnt_region_format(&nntd->region, "raw%zu", strides[i]);
        append_raw(name, strides[i]);
        add_model(name);
        train(name, name);
        assert_twins(name, strides[i], "twin");
        assert_same(loss_on(name, name), loss_on("twin", "plain"));
    }

    /* Evaluation ignores the data's own figures, and training without any keeps the weights'. */
    wire_call(fd, append_request("bare", 6, "012012", NULL));
    assert_same(loss_on("raw6", "bare"), loss_on("twin", "plain"));
    assert_same(loss_on("twin", "raw6"), loss_on("twin", "bare"));
    train("raw6", "bare");
    train("twin", "plain");
    assert_twins("raw6", 6, "twin");
    assert_string_equal(model_classes("raw6"), "ant bee cat");
}

TEST(it_follows_the_weights)
{
    append_raw("kept", 6);
    add_model("kept");
    uint64_t untrained = show("kept")->checkpoint;
    train("kept", "kept");
    double expected = infer("kept", 6, 0);

    ctl("model", "copy", "kept", "copied");
    wire_call(fd, REQUEST(VARIABLE_WRITE, PB(VariableWrite, variable_write, .model = "copied",
                                             .has_iteration = true, .iteration = 7)));
    char *files[] = {"k.safetensors", "k.onnx", "k.tflite"};
    for (size_t i = 0; i < NNT_COUNT(files); i++) {
        ctl("export", "copied", files[i]);
        ctl("model", "add", files[i], files[i]);
        assert_same(infer(files[i], 6, 0), expected);
    }
    assert_string_equal(model_classes("k.safetensors"), "ant bee cat");
    ctl("model", "add", "loaded", "m.ini", "--weights", "k.safetensors");
    assert_same(infer("loaded", 6, 0), expected);

    ctl("checkpoint", "restore", "kept", nnt_region_format(&nntd->region, "%d", (int)untrained));
    assert_null(show("kept")->preprocessing);
}

TEST(channels_may_come_last)
{
    append_raw("last raw", 1);
    append("last plain", "012012", NULL);
    char *names[] = {"last raw", "last plain"};
    for (size_t i = 0; i < NNT_COUNT(names); i++) {
        ctl("model", "add", names[i], "m.ini", "--seed", "1", "--set", "tensor_format=nhwc",
            "--set", "in.input_shape=3:2:2");
        train(names[i], names[i]);
    }
    assert_twins("last raw", 1, "last plain");
}

TEST(the_figures_of_a_channel_hold_at_another_size)
{
    nnt_test_write_text(
        nntd, "pooled.ini",
        "[model]\ntype=NeuralNetwork\nloss=mse\nbatch_size=2\n[optimizer]\ntype=sgd\n"
        "[in]\ntype=input\ninput_shape=2:2:3\n"
        "[pool]\ntype=pooling2d\npooling=global_average\nflatten=true\n"
        "[fc]\ntype=fully_connected\nunit=3\n");
    Nnt__Pb__Standardisation *figures =
        FIGURES(.n_mean = 2, .mean = means, .n_deviation = 2, .deviation = deviations,
                .has_stride = true, .stride = 6);
    Nnt__Pb__ImageReading *image =
        PB(ImageReading, image_reading, .has_channels = true, .channels = 2, .has_height = true,
           .height = 2, .has_width = true, .width = 3);
    wire_call(fd, append_request("photos", 6, "012",
                                 PREPROCESSING(.standardisation = figures, .image = image)));
    ctl("model", "add", "small", "pooled.ini");
    train("small", "photos");
    ctl("export", "small", "small.safetensors");
    ctl("model", "add", "large", "small.safetensors", "--set", "in.input_shape=2:4:6");
    assert_int_equal(show("large")->preprocessing->standardisation->stride, 24);
    assert_null(show("large")->preprocessing->image);
}

TEST(a_custom_loop_commits_it)
{
    append_raw("looped", 6);
    add_model("looped");
    train("looped", "looped");
    uint64_t before = show("looped")->checkpoint;
    Nnt__Pb__Request *open =
        REQUEST(TRAINER_OPEN, PB(TrainerOpen, trainer_open, .model = "looped"));
    NNT_AUTO_CLOSE int loop = wire_open(nntd);
    uint64_t trainer = wire_call(loop, open)->trainer->trainer;
    wire_call(loop, REQUEST(TRAINER_CALL,
                            PB(TrainerCall, trainer_call, .has_trainer = true, .trainer = trainer,
                               .body_case = NNT__PB__TRAINER_CALL__BODY_COMMIT,
                               .commit = PB(TrainerCommit, trainer_commit, ))));
    assert_int_not_equal(show("looped")->checkpoint, before);
    assert_string_equal(model_classes("looped"), "ant bee cat");
}

TEST(an_imported_network_is_standardised_too)
{
    add_model("exported");
    ctl("export", "exported", "e.onnx");
    append_raw("net raw", 6);
    append("net plain", "012012", NULL);
    char *names[] = {"net raw", "net plain"};
    for (size_t i = 0; i < NNT_COUNT(names); i++) {
        ctl("model", "add", names[i], "e.onnx");
        finish(TRAIN(names[i], names[i],
                     LIST(char *, settings, "loss=mse", "optimizer.type=sgd", "batch_size=2")));
    }
    assert_twins("net raw", 6, "net plain");
}

TEST(classes_are_matched_by_name)
{
    append("three", "012012", CLASSES("ant", "bee", "cat"));
    append("cats", "0", CLASSES("cat", "dog"));
    append("dogs", "01", CLASSES("cat", "dog"));
    append("four", "0123", CLASSES("a", "b", "c", "d"));
    add_model("named");
    wire_expect_refusal(fd, EVAL("named", "four"), EINVAL, "4 classes");
    wire_expect_refusal(fd, TRAIN("named", "four", ), EINVAL, "4 classes");
    wire_expect_refusal(fd, TRAIN("named", "three", .valid = SOURCE("dogs")), EINVAL, "\"dog\"");

    uint64_t id = finish(TRAIN("named", "three", .valid = SOURCE("cats")))->id;
    const Nnt__Pb__Run *run = wire_call(fd, REQUEST(RUN_SHOW, ID(id)))->run;
    assert_true(run->n_epochs > 0);
    double validation = run->epochs[run->n_epochs - 1]->valid->loss;
    assert_same(validation, -log(infer("named", 0, 2)));
    assert_same(loss_on("named", "cats"), validation);
    wire_expect_refusal(fd, EVAL("named", "dogs"), EINVAL, "class \"dog\" is not one");
}

TEST(further_training_keeps_the_numbers_while_outputs_remain)
{
    append("first", "01", CLASSES("bee", "cat"));
    append("subset", "0", CLASSES("cat"));
    append("more", "01", CLASSES("ant", "cat"));
    append("other", "01", CLASSES("cat", "dog"));
    add_model("tuned");
    train("tuned", "first");
    train("tuned", "subset");
    assert_string_equal(model_classes("tuned"), "bee cat");
    train("tuned", "more");
    assert_string_equal(model_classes("tuned"), "bee cat ant");
    train("tuned", "other");
    assert_string_equal(model_classes("tuned"), "cat dog");
}

TEST(whole_numbers_name_their_own_outputs)
{
    append("gap", "1", CLASSES("0", "2"));
    append("from one", "012", CLASSES("1", "2", "3"));
    add_model("digits");
    assert_same(loss_on("digits", "gap"), -log(infer("digits", 0, 2)));
    train("digits", "gap");
    assert_string_equal(model_classes("digits"), "0 1 2");
    train("digits", "from one");
    assert_string_equal(model_classes("digits"), "1 2 3");
}

TEST(one_sigmoid_output_tells_two_classes_apart)
{
    append("pair", "0101", CLASSES("no", "yes"));
    append("yes", "0", CLASSES("yes"));
    ctl("model", "add", "binary", "m.ini", "--set", "fc.unit=1", "--set", "fc.activation=sigmoid");
    train("binary", "pair");
    assert_same(loss_on("binary", "yes"), -log(infer("binary", 0, 0)));
}

TEST(other_columns_are_never_misread)
{
    Nnt__Pb__TableReading *windowed = COLUMNS("x", "y");
    NNT_PB_SET(windowed, window, 6);
    Nnt__Pb__Standardisation *figures = FIGURES(LIST(double, mean, 1), LIST(double, deviation, 2));
    append("xy", "012", PREPROCESSING(.table = COLUMNS("x", "y"), .standardisation = figures));
    append("yx", "012", PREPROCESSING(.table = COLUMNS("y", "x")));
    append("windows", "012", PREPROCESSING(.table = windowed));
    refuse_append("xy", PREPROCESSING(.table = COLUMNS("y", "x")), "column 1 is \"y\"");
    add_model("table");
    wire_expect_refusal(fd, TRAIN("table", "xy", .valid = SOURCE("yx")), EINVAL,
                        "that of the training data is \"x\"");
    train("table", "xy");
    wire_expect_refusal(fd, EVAL("table", "windows"), EINVAL, "window has 6 rows");
    train("table", "yx");
    assert_null(show("table")->preprocessing->standardisation);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_append_may_only_add_classes_at_the_end),
        cmocka_unit_test(of_two_appends_that_name_one_number_the_later_fails),
        cmocka_unit_test(bad_preprocessing_is_refused),
        cmocka_unit_test(raw_samples_give_what_standardised_ones_give_a_twin),
        cmocka_unit_test(it_follows_the_weights),
        cmocka_unit_test(channels_may_come_last),
        cmocka_unit_test(the_figures_of_a_channel_hold_at_another_size),
        cmocka_unit_test(a_custom_loop_commits_it),
        cmocka_unit_test(an_imported_network_is_standardised_too),
        cmocka_unit_test(classes_are_matched_by_name),
        cmocka_unit_test(further_training_keeps_the_numbers_while_outputs_remain),
        cmocka_unit_test(whole_numbers_name_their_own_outputs),
        cmocka_unit_test(one_sigmoid_output_tells_two_classes_apart),
        cmocka_unit_test(other_columns_are_never_misread),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}
