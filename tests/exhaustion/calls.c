/* Sweeps the library's calls. */
#include "tests/exhaustion/calls.h"

#include <nnt/nnt.h>
#include <poll.h>

#include "base/alloc.h"

#define CORPUS NNT_TEST_DATA "/../fuzz/corpus"

#define CALL(name) static int name(const void *argument __attribute__((unused)), nnt_error *err)

NNT_DEFINE_AUTO(nnt_builder, nnt_builder_free)
NNT_DEFINE_AUTO(nnt_loop, nnt_loop_free)
NNT_DEFINE_AUTO(nnt_trainer, nnt_trainer_close)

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

void sweep_big_runs(shortage *lack, unsigned long share)
{
    const operation operations[] = {
        {"big swap", train, NNT_OPTIONS("data=d", "fsu=true", "frozen.trainable=true", SEEDED)},
        {"big frozen", train, NNT_OPTIONS("data=d", "fsu=true", "cache_frozen=false", SEEDED)},
        {"big prefix", train, NNT_OPTIONS("data=d", "cache_frozen=true", SEEDED)},
    };
    sweep(lack, &big_model_state, operations, NNT_COUNT(operations), share);
}
