/* Sweeps the library's calls, and checks what the daemon holds after each. */
#include "tests/exhaustion/calls.h"

#include <ftw.h>
#include <nnt/nnt.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "tests/client/image_files.h"

#define CORPUS NNT_TEST_DATA "/../fuzz/corpus"
#define SEEDED "seed=1", "threads=2"

#define CALL(name) static int name(const void *argument __attribute__((unused)), nnt_error *err)
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a variable. */
#define RESULT(type, name) __attribute__((cleanup(free_result))) type *name = NULL
#define TENSOR(name) __attribute__((cleanup(nnt_tensor_clear))) nnt_tensor name = {0}
#define OK(call) assert_ok(call, problem)

NNT_DEFINE_AUTO(nnt_builder, nnt_builder_free)
NNT_DEFINE_AUTO(nnt_loop, nnt_loop_free)
NNT_DEFINE_AUTO(nnt_trainer, nnt_trainer_close)

nnt_test_daemon *server;
fault_plan *server_plan;

static nnt_client *nnt;
static nnt_error problem;
static uint64_t ended_run;

static const float values[12] = {1, 0, 0, 2, 0, 1, 3, 0, 1, 1, 0, 4};
static const float one_hot[9] = {1, 0, 0, 0, 1, 0, 0, 0, 1};
static const nnt_tensor sample = {values, NNT_FLOAT32, 1, {1, {4}}};
static const nnt_tensor label = {values, NNT_FLOAT32, 1, {1, {3}}};
static const nnt_tensor samples = {values, NNT_FLOAT32, 1, {2, {3, 4}}};
static const nnt_tensor labels = {one_hot, NNT_FLOAT32, 1, {2, {3, 3}}};

static void free_result(void *address)
{
    nnt_free(*(void **)address);
}

static void note_tensor(const nnt_tensor *tensor)
{
    note(tensor->data, nnt_shape_count(&tensor->shape) * (tensor->dtype == NNT_UINT8 ? 1 : 4));
}

/* The daemon's state. */

static bool is_quiet(void)
{
    RESULT(nnt_status_info, status);
    OK(nnt_status(nnt, &status, &problem));
    return status->staged_bytes == 0 && status->runs_running == 0 && status->runs_queued == 0;
}

static void note_model_state(const char *name)
{
    RESULT(nnt_checkpoint_list, list);
    OK(nnt_list_checkpoints(nnt, name, &list, &problem));
    note_text(name);
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i]->current)
            note_number((double)(list->items[i]->step + list->items[i]->size_bytes));
    }
    if (strcmp(name, "m") == 0) {
        TENSOR(bias);
        OK(nnt_variable_read(nnt, name, "out:bias", NULL, &bias, &problem));
        note_tensor(&bias);
    }
}

static void note_dataset_state(const char *name)
{
    RESULT(nnt_dataset_info, data);
    OK(nnt_dataset_show(nnt, name, &data, &problem));
    note_text(name);
    note_number((double)data->size_bytes);
    for (size_t i = 0; i < data->n_fields; i++) {
        note_number(data->fields[i]->min);
        note_number(data->fields[i]->max);
    }
    for (size_t i = 0; i < data->preprocessing.n_classes; i++)
        note_text(data->preprocessing.classes[i]);
    for (size_t i = 0; i < data->preprocessing.n_settings; i++)
        note_text(data->preprocessing.settings[i]);
}

static void note_daemon(void)
{
    nnt_test_wait_until(is_quiet());
    RESULT(nnt_model_list, models);
    RESULT(nnt_model_list, published);
    RESULT(nnt_dataset_list, datasets);
    RESULT(nnt_tune_order_list, orders);
    OK(nnt_list_models(nnt, &models, &problem));
    OK(nnt_list_published_models(nnt, &published, &problem));
    OK(nnt_list_datasets(nnt, &datasets, &problem));
    OK(nnt_list_tune_orders(nnt, &orders, &problem));
    for (size_t i = 0; i < models->count; i++)
        note_model_state(models->items[i]->name);
    for (size_t i = 0; i < datasets->count; i++)
        note_dataset_state(datasets->items[i]->name);
    note_number((double)(published->count * 10 + orders->count));
}

static void expect_gone(int rc)
{
    if (rc < 0 && rc != -ENOENT)
        fail_msg("%s", problem.message);
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *place)
{
    (void)about;
    (void)type;
    (void)place;
    return remove(path);
}

/* Operations make things called "new", and change the model "m" and the dataset "d". */
static void reset_to(const char *model)
{
    nftw("backup", remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    expect_gone(nnt_tune_remove(nnt, "new", &problem));
    expect_gone(nnt_model_unpublish(nnt, "new", &problem));
    expect_gone(nnt_model_remove(nnt, "new", &problem));
    expect_gone(nnt_model_remove(nnt, "m", &problem));
    expect_gone(nnt_dataset_remove(nnt, "new", &problem));
    expect_gone(nnt_dataset_remove(nnt, "d", &problem));
    OK(nnt_model_copy(nnt, model, "m", NULL, &problem));
    OK(nnt_dataset_add_tensors(nnt, "d", &samples, 1, &labels, 1, NULL, NULL, &problem));
}

static void reset_daemon(const void *argument)
{
    (void)argument;
    reset_to("base");
}

static const subject daemon_state = {reset_daemon, note_daemon};

/* Readers. */

static int add_dataset(const void *words, nnt_error *err)
{
    nnt_options source = words;
    RESULT(nnt_dataset_info, data);
    NNT_TRY(nnt_dataset_add(nnt, "new", source[0], source + 1, &data, err));
    note_number((double)data->samples);
    return 0;
}

static int copy_tensor_file(const void *path, nnt_error *err)
{
    TENSOR(tensor);
    NNT_TRY(nnt_tensor_load(path, NULL, &tensor, err));
    note_tensor(&tensor);
    return nnt_tensor_save("copy.npy", &tensor, err);
}

void sweep_readers(shortage *lack, unsigned long share)
{
    lack->leaking = "@(npz *|images)"; /* See __lsan_default_suppressions(). */
    const operation operations[] = {
        {"npy", add_dataset, NNT_OPTIONS("x.npy", "labels=y.npy", "model=m")},
        {"npy list", add_dataset, NNT_OPTIONS("x.npy,x.npy", "labels=y.npy")},
        {"idx", add_dataset, NNT_OPTIONS(CORPUS "/idx/images.gz")},
        {"npz stored", add_dataset, NNT_OPTIONS(CORPUS "/npz/stored.npz")},
        {"npz deflated", add_dataset, NNT_OPTIONS(CORPUS "/npz/deflated.npz")},
        {"raw", add_dataset, NNT_OPTIONS("raw.dat", "model=m")},
        {"random", add_dataset, NNT_OPTIONS("random:5", "model=m", "seed=1")},
        {"table", add_dataset, NNT_OPTIONS("table.csv", "standardise=true")},
        {"table windows", add_dataset, NNT_OPTIONS("table.csv", "window=2")},
        {"images", add_dataset, NNT_OPTIONS("images", "shape=3:3:2", "standardise=true")},
        {"tensor npy", copy_tensor_file, CORPUS "/npy/floats.npy.gz"},
    };
    sweep(lack, &daemon_state, operations, NNT_COUNT(operations), share);
}

/* Requests. */

static void note_model(const nnt_model_info *model)
{
    note_number((double)model->parameters);
    for (size_t i = 0; i < model->n_layers; i++) {
        note_text(model->layers[i]->name);
        for (size_t k = 0; k < model->layers[i]->n_settings; k++)
            note_text(model->layers[i]->settings[k]);
    }
}

CALL(show_everything)
{
    RESULT(nnt_status_info, status);
    RESULT(nnt_model_info, model);
    RESULT(nnt_class_count_list, classes);
    RESULT(nnt_run_list, runs);
    RESULT(nnt_run_info, run);
    RESULT(nnt_checkpoint_list, checkpoints);
    RESULT(nnt_dataset_list, datasets);
    NNT_TRY(nnt_status(nnt, &status, err));
    NNT_TRY(nnt_model_show(nnt, "m", &model, err));
    NNT_TRY(nnt_dataset_count_classes(nnt, "d", &classes, err));
    NNT_TRY(nnt_list_runs(nnt, "base", &runs, err));
    NNT_TRY(nnt_run_show(nnt, ended_run, &run, err));
    NNT_TRY(nnt_list_checkpoints(nnt, "base", &checkpoints, err));
    NNT_TRY(nnt_list_datasets(nnt, &datasets, err));
    note_model(model);
    size_t counts[] = {status->models, classes->count,     runs->count,
                       run->n_epochs,  checkpoints->count, datasets->count};
    note(counts, sizeof counts);
    return 0;
}

CALL(read_weight)
{
    TENSOR(weight);
    NNT_TRY(nnt_variable_read(nnt, "m", "out:bias", NULL, &weight, err));
    note_tensor(&weight);
    return 0;
}

CALL(check_state)
{
    RESULT(nnt_check_info, check);
    NNT_TRY(nnt_check(nnt, &check, err));
    uint64_t counts[] = {check->n_damaged, check->models, check->datasets, check->samples};
    note(counts, sizeof counts);
    return 0;
}

CALL(back_up)
{
    RESULT(nnt_backup_info, backup);
    NNT_TRY(nnt_backup(nnt, "backup", &backup, err));
    note_number((double)backup->files);
    return 0;
}

CALL(export_run)
{
    NNT_TRY(nnt_run_export_csv(nnt, ended_run, "run.csv", err));
    return nnt_run_export_tensorboard(nnt, ended_run, "board", NULL, NULL, NULL, NULL, err);
}

#define DEFINE_CALL(name, ...)                                                                     \
    CALL(name)                                                                                     \
    {                                                                                              \
        return nnt_##name(nnt, __VA_ARGS__, err);                                                  \
    }
#define ROW(name, ...) {#name, name, NULL},

#define REQUESTS(X)                                                                                \
    X(model_copy, "m", "new", NULL)                                                                \
    X(model_publish, "m", "new", NULL)                                                             \
    X(model_remove, "m")                                                                           \
    X(dataset_add_tensors, "new", &samples, 1, &labels, 1, NULL, NULL)                             \
    X(dataset_append, "d", &sample, &label)                                                        \
    X(dataset_limit, "d", NNT_OPTIONS("max_samples=1"), NULL)                                      \
    X(dataset_forget, "d", (uint64_t[]){2}, 1, NULL)                                               \
    X(dataset_remove, "d")                                                                         \
    X(variables_write, "m", NNT_OPTIONS("out:bias"), &label, 1, NULL, NULL)
REQUESTS(DEFINE_CALL)

void sweep_requests(shortage *lack, unsigned long share)
{
    static const operation operations[] = {ROW(show_everything, ) ROW(read_weight, )
                                               ROW(check_state, ) ROW(back_up, ) REQUESTS(ROW)};
    sweep(lack, &daemon_state, operations, NNT_COUNT(operations), share);
}

/* Jobs. */

static int add_model(const void *words, nnt_error *err)
{
    nnt_options source = words;
    RESULT(nnt_model_info, model);
    NNT_TRY(nnt_model_add(nnt, "new", source[0], source + 1, &model, err));
    note_model(model);
    return 0;
}

CALL(build_model)
{
    NNT_AUTO(nnt_builder) builder = NULL;
    NNT_TRY(nnt_builder_new("m.ini", &builder, err));
    NNT_TRY(nnt_builder_insert_layer(builder, "out", "flatten", "flat", NULL, err));
    NNT_TRY(nnt_builder_set(builder, "model", NNT_OPTIONS("epochs=3"), err));
    RESULT(nnt_model_info, model);
    NNT_TRY(nnt_model_build(nnt, "new", builder, NULL, &model, err));
    note_model(model);
    return 0;
}

static int export_model(const void *path, nnt_error *err)
{
    return nnt_model_export(nnt, "m", path, NULL, err);
}

/* A run waits for as long as the daemon cannot store its end, so a lasting shortage has to pass. */
static int end_long_shortage(void *since_seconds, const nnt_run_info *run)
{
    bool has_begun = server_plan->seen >= server_plan->first;
    bool is_long = nnt_clock_seconds() - *(double *)since_seconds > 1;
    if (has_begun && (run->state == NNT_RUN_PAUSED || is_long))
        fault_disarm(server_plan);
    return 0;
}

static int train_model(const char *model, nnt_options options, uint64_t *id, nnt_error *err)
{
    NNT_TRY(nnt_train(nnt, model, options, id, err));
    RESULT(nnt_run_info, run);
    double since_seconds = nnt_clock_seconds();
    NNT_TRY(nnt_run_watch(nnt, *id, end_long_shortage, &since_seconds, &run, err));
    if (run->state != NNT_RUN_DONE)
        return nnt_fail(err, -ECANCELED, "%s", run->reason);
    note_number(run->train->loss);
    return 0;
}

static int train(const void *options, nnt_error *err)
{
    return train_model("m", options, &(uint64_t){0}, err);
}

CALL(evaluate)
{
    RESULT(nnt_score, score);
    NNT_TRY(nnt_eval(nnt, "m", NNT_OPTIONS("data=d", SEEDED), &score, err));
    note_number(score->loss);
    note_number(score->classes ? (double)score->classes->count : 0);
    return 0;
}

CALL(infer)
{
    TENSOR(output);
    NNT_TRY(nnt_infer(nnt, "m", &samples, 1, &output, 1, err));
    note_tensor(&output);
    return 0;
}

static int note_prediction(void *context, const nnt_prediction *prediction)
{
    (void)context;
    note_tensor(prediction->outputs);
    return 0;
}

CALL(infer_files)
{
    return nnt_infer_files(nnt, "m", NNT_OPTIONS("x.npy"), 1, NULL, note_prediction, NULL, err);
}

static int note_op(void *context, const nnt_trace_op *op)
{
    (void)context;
    note_text(op->name);
    return 0;
}

CALL(trace)
{
    nnt_options options = NNT_OPTIONS("data=d", "filter=out", "dump=dump", SEEDED);
    return nnt_trace(nnt, "m", options, note_op, NULL, err);
}

CALL(plan_and_draw)
{
    RESULT(nnt_plan_info, plan);
    RESULT(nnt_graph_info, graph);
    NNT_TRY(nnt_plan(nnt, "m", NULL, &plan, err));
    NNT_TRY(nnt_model_graph(nnt, "m", NULL, &graph, err));
    note_number((double)(plan->arena_bytes + graph->n_nodes));
    return 0;
}

CALL(train_by_hand)
{
    NNT_AUTO(nnt_trainer) trainer = NULL;
    NNT_TRY(nnt_trainer_open(nnt, "m", NNT_OPTIONS(SEEDED), &trainer, err));
    nnt_trainer_batch batch = {&sample, 1, &label, 1, NULL};
    TENSOR(output);
    TENSOR(gradient);
    NNT_TRY(nnt_trainer_forward(trainer, &batch, NULL, &output, 1, NULL, err));
    NNT_TRY(nnt_trainer_backward(trainer, NULL, 0, NULL, err));
    NNT_TRY(nnt_trainer_gradient(trainer, "out:bias", &gradient, err));
    note_tensor(&gradient);
    NNT_TRY(nnt_trainer_update(trainer, 0.1, err));
    return nnt_trainer_commit(trainer, NULL, NULL, err);
}

DEFINE_CALL(tune_add, "new", "m", NNT_OPTIONS("data=d", "valid=held"), NULL)

void sweep_jobs(shortage *lack, unsigned long share)
{
    const operation operations[] = {
        {"add ini", add_model, NNT_OPTIONS("outer.ini", "epochs=3")},
        {"add weights", add_model, NNT_OPTIONS("m.ini", "weights=m.bin")},
        {"add onnx", add_model, NNT_OPTIONS(CORPUS "/onnx/pool_max.onnx")},
        {"export bin", export_model, "out.bin"},
        {"export ini", export_model, "out.ini"},
        {"train stored", train, NNT_OPTIONS("data=d", "valid=d", "checkpoint_every=1", SEEDED)},
        {"train file", train, NNT_OPTIONS("data=x.npy", "labels=y.npy", SEEDED)},
        ROW(build_model, ) ROW(evaluate, ) ROW(infer, ) ROW(infer_files, ) ROW(trace, )
            ROW(plan_and_draw, ) ROW(tune_add, )};
    sweep(lack, &daemon_state, operations, NNT_COUNT(operations), share);

    static const operation connecting[] = {ROW(train_by_hand, ) ROW(export_run, )};
    sweep(lack, &daemon_state, connecting, NNT_COUNT(connecting), share);
}

/* The event loop. */

static void keep_failure(void *outcome, const nnt_error *failure)
{
    if (failure)
        *(nnt_error *)outcome = *failure;
}

/* The calls have keep_failure() put their outcome in `err`. */
static int drain(nnt_loop *loop, nnt_error *err)
{
    while (nnt_loop_pending(loop)) {
        poll(&(struct pollfd){.fd = nnt_loop_fd(loop), .events = POLLIN}, 1, -1);
        NNT_TRY(nnt_loop_dispatch(loop, err));
    }
    return err->code;
}

#define AWAIT(name, ...)                                                                           \
    do {                                                                                           \
        NNT_AUTO(nnt_loop) loop = NULL;                                                            \
        NNT_TRY(nnt_loop_new(nnt, &loop, err));                                                    \
        NNT_TRY(nnt_##name##_async(loop, __VA_ARGS__, keep_failure, err, NULL, err));              \
        NNT_TRY(drain(loop, err));                                                                 \
    } while (0)

CALL(loop_infer)
{
    TENSOR(output);
    AWAIT(infer, "m", NULL, &samples, 1, &output, 1);
    note_tensor(&output);
    return 0;
}

CALL(loop_append)
{
    AWAIT(dataset_append, "d", &sample, &label);
    return 0;
}

CALL(loop_add_tensors)
{
    AWAIT(dataset_add_tensors, "new", &samples, 1, &labels, 1, NNT_OPTIONS("max_samples=9"), NULL);
    return 0;
}

CALL(loop_evaluate)
{
    RESULT(nnt_score, score);
    AWAIT(eval, "m", NNT_OPTIONS("data=d", SEEDED), &score);
    note_number(score->loss);
    return 0;
}

CALL(loop_follow)
{
    RESULT(nnt_run_info, run);
    AWAIT(run_follow, ended_run, NULL, &run);
    note_number(run->train->loss);
    return 0;
}

void sweep_loop_calls(shortage *lack, unsigned long share)
{
    static const operation operations[] = {ROW(loop_infer, ) ROW(loop_append, ) ROW(
        loop_add_tensors, ) ROW(loop_evaluate, ) ROW(loop_follow, )};
    sweep(lack, &daemon_state, operations, NNT_COUNT(operations), share);
}

static void reset_to_big_model(const void *argument)
{
    (void)argument;
    reset_to("big");
}

void sweep_big_runs(shortage *lack, unsigned long share)
{
    const operation operations[] = {
        {"big swap", train, NNT_OPTIONS("data=d", "fsu=true", "frozen.trainable=true", SEEDED)},
        {"big frozen", train, NNT_OPTIONS("data=d", "fsu=true", "cache_frozen=false", SEEDED)},
        {"big prefix", train, NNT_OPTIONS("data=d", "cache_frozen=true", SEEDED)},
    };
    subject target = {reset_to_big_model, note_daemon};
    sweep(lack, &target, operations, NNT_COUNT(operations), share);
}

/* The fixture. */

#define SETTINGS "[model]\nloss=cross\nbatch_size=2\nepochs=2\n[optimizer]\ntype=adam\n"
#define INPUT "[in]\ntype=input\ninput_shape=1:1:4\n"
#define OUTPUT "[out]\ntype=fully_connected\nunit=3\nactivation=softmax\n"

static void write_files(void)
{
    nnt_test_write_text(server, "m.ini", SETTINGS INPUT OUTPUT);
    nnt_test_write_text(server, "inner.ini", OUTPUT);
    nnt_test_write_text(server, "outer.ini", SETTINGS INPUT "[b]\nbackbone=inner.ini\n");
    nnt_test_write_text(server, "big.ini",
                        SETTINGS INPUT
                        "[frozen]\ntype=fully_connected\nunit=8192\ntrainable=false\n" OUTPUT);
    nnt_test_write_text(server, "table.csv",
                        "a,b,label\n1,\"2.5\",cat\n3,4,caf\xe9\n5,7,cat\n6,1,dog\n");
    nnt_test_write(server, "raw.dat", values, 7 * sizeof *values);
    OK(nnt_tensor_save("x.npy", &samples, &problem));
    OK(nnt_tensor_save("y.npy", &labels, &problem));
    static const char bitmap[58] =
        "BM\x3a\0\0\0\0\0\0\0\x36\0\0\0\x28\0\0\0\1\0\0\0\1\0\0\0\1\0\x18";
    nnt_test_write(server, place_file(server, "images/dog/c.bmp"), bitmap, sizeof bitmap);
    const char *pixels = "three rows of four RGB pixels in all";
    write_png(server, "images/cat/a.png",
              (test_image){4, 3, PNG_COLOR_TYPE_RGB, pixels, .orientation = 6});
    write_jpeg(server, "images/dog/b.jpg", (test_image){4, 3, TJPF_RGB, pixels, .orientation = 6});
}

int calls_setup(void **state)
{
    (void)state;
    server = nnt_test_daemon_new();
    assert_int_equal(chdir(server->folder), 0);
    const char *plan_path = nnt_test_path(server, "faults");
    server_plan = fault_plan_map(plan_path);
    setenv(FAULT_PLAN_VARIABLE, plan_path, 1);
    nnt_test_daemon_start(server);
    write_files();
    OK(nnt_connect(server->socket, &nnt, &problem));
    nnt_set_timeout(nnt, 60000);
    OK(nnt_model_add(nnt, "base", "m.ini", NNT_OPTIONS("seed=1"), NULL, &problem));
    OK(nnt_model_add(nnt, "big", "big.ini", NNT_OPTIONS("seed=1"), NULL, &problem));
    OK(nnt_dataset_add_tensors(nnt, "held", &samples, 1, &labels, 1, NULL, NULL, &problem));
    OK(nnt_model_export(nnt, "base", "m.bin", NULL, &problem));
    OK(train_model("base", NNT_OPTIONS("data=random:4", SEEDED), &ended_run, &problem));
    return 0;
}

int calls_teardown(void **state)
{
    (void)state;
    nnt_disconnect(nnt);
    nnt_test_daemon_free(server);
    return 0;
}
