/* The engine, with each of its allocations failing in turn. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"
#include "engine/formats/bin.h"
#include "engine/formats/ini.h"
#include "engine/formats/onnx/onnx.h"
#include "engine/formats/safetensors/safetensors.h"
#include "engine/formats/tflite/tflite.h"
#include "engine/runtime/merge.h"
#include "engine/runtime/stepper.h"
#include "engine/runtime/trace.h"
#include "tests/engine/harness.h"
#include "tests/engine/layer_cases/cases.h"
#include "tests/exhaustion/sweep.h"

enum {
    BATCH = 2,
    SHARE = 30,
    MAX_VALUES = 4096, /* Of any variable or output here. */
};

#define ADAM "[optimizer] type=adam "

static const char images[] =
    "[model] loss=cross batch_size=2 " ADAM "[in] type=input input_shape=2:6:6 "
    "[a] type=conv2d filters=4 kernel_size=3,3 padding=same [n] type=batch_normalization "
    "activation=relu [b] type=conv2d filters=4 kernel_size=1,1 [sum] type=addition "
    "input_layers=n,b [p] type=pooling2d pooling=max pool_size=2,2 flatten=true "
    "[d] type=dropout dropout_rate=0.2 [out] type=fully_connected unit=3 activation=softmax";
static const char sequences[] =
    "[model] loss=mse batch_size=2 " ADAM "[index] type=input input_shape=1:1:3 "
    "[e] type=embedding in_dim=3 out_dim=4 "
    "[a] type=multi_head_attention num_heads=2 input_layers=e,e,e "
    "[n] type=layer_normalization axis=3 [l] type=lstm unit=2";
/* A sweep's time grows with the square of a network, and these grow manyfold in an export. */
static const char attentive[] =
    "[model] loss=mse batch_size=2 [index] type=input input_shape=1:1:2 "
    "[e] type=embedding in_dim=3 out_dim=4 "
    "[a] type=multi_head_attention num_heads=2 input_layers=e,e,e "
    "[n] type=layer_normalization axis=3";
static const char recurrent[] =
    "[model] loss=mse batch_size=2 [in] type=input input_shape=1:2:2 [l] type=lstm unit=2";
static const char adapted[] = "[model] loss=mse batch_size=2 lora=front lora_rank=2 " ADAM VECTOR
                              "[x] type=fully_connected unit=2 activation=gelu";
static const char unrolled[] =
    "[model] loss=mse batch_size=2 [in] type=input input_shape=1:1:3 [b] input_layers=in "
    "unroll_for=2 recurrent_input=one recurrent_output=one start_layers=one end_layers=one "
    "{ [one] type=fully_connected unit=3 }";
static const char halves[] =
    "[model] loss=mse batch_size=2 model_tensor_type=FP16-FP16 " ADAM VECTOR
    "[x] type=fully_connected unit=2 clip_grad_by_norm=1";

/* What each operation starts from. */
static nnt_description *description;
static nnt_model *model;
static nnt_session *session;

static void clear(void)
{
    nnt_description_free(NNT_MOVE(description));
    nnt_session_free(NNT_MOVE(session));
    nnt_model_free(NNT_MOVE(model));
}

static int teardown(void **state)
{
    (void)state;
    clear();
    return 0;
}

static void note_weights(const nnt_session *from)
{
    static float values[MAX_VALUES];
    const nnt_variables *variables = &nnt_session_model(from)->variables;
    for (size_t i = 0; i < variables->count; i++) {
        size_t count = nnt_shape_count(&variables->items[i]->type.shape);
        assert_true(count <= MAX_VALUES);
        nnt_arena_read(nnt_session_machine(from)->arena, variables->items[i], 0, count, values);
        note(values, count * sizeof *values);
    }
}

static int take_step(nnt_session *on, nnt_error *err)
{
    harness_source samples = harness_samples(nnt_session_model(on)->slots);
    nnt_step step = {.source = &samples.source, .learning_rate = 0.1};
    NNT_TRY(nnt_session_run(on, NNT_MODE_TRAIN, BATCH, &step, err));
    note_number(step.loss);
    note_weights(on);
    return nnt_arena_flush(nnt_session_machine(on)->arena, err);
}

/* From a description to a step. */

static void describe(const void *text)
{
    clear();
    description = harness_description(text);
}

/* A model takes its description, so one that failed needs another. */
static const char *described;

static void describe_and_remember(const void *text)
{
    described = text;
    describe(text);
}

static void describe_again(void)
{
    describe(described);
}

static int train_with(nnt_description *taken, nnt_error *err)
{
    NNT_AUTO(nnt_model) made = NULL;
    NNT_TRY(nnt_model_new(taken, NULL, &made, err));
    nnt_session_options options = {harness_kernels(), .threads = 2};
    NNT_AUTO(nnt_session) own = NULL;
    NNT_TRY(nnt_session_new(made, &options, &own, err));
    nnt_session_initialize(own, 1);
    return take_step(own, err);
}

static int train(const void *text, nnt_error *err)
{
    (void)text;
    return train_with(NNT_MOVE(description), err);
}

static void sweep_memory(const char *area, const subject *target, const operation *operations,
                         size_t count)
{
    shortage lack = memory_shortage(area, fault_own_plan);
    sweep(&lack, target, operations, count, SHARE);
    sweep_conclude(&lack);
}

static const subject descriptions = {describe_and_remember, describe_again};

TEST(models_are_checked_compiled_and_trained)
{
    static const operation operations[] = {
        {"images", train, images},     {"sequences", train, sequences}, {"adapted", train, adapted},
        {"unrolled", train, unrolled}, {"halves", train, halves},
    };
    sweep_memory("engine, models", &descriptions, operations, NNT_COUNT(operations));
}

TEST(every_kind_of_layer_is_trained)
{
    NNT_AUTO_REGION region = {0};
    operation operations[256];
    size_t count = 0;
    for (const char *const *const *list = layer_case_lists; *list; list++) {
        for (const char *const *text = *list; *text; text++) {
            assert_true(count < NNT_COUNT(operations));
            operations[count++] =
                (operation){*text, train, nnt_region_format(&region, "[model] loss=mse %s", *text)};
        }
    }
    sweep_memory("engine, layers", &descriptions, operations, count);
}

/* Work on a session. */

static void open_session(const void *text)
{
    clear();
    model = harness_model(text);
    session = harness_session(model, true);
}

static nnt_fit_request request_for(nnt_mode mode)
{
    return (nnt_fit_request){.model = model,
                             .target = {.kernels = harness_kernels(), .threads = 1},
                             .mode = mode,
                             .batch = BATCH,
                             .arena_bytes = NNT_NO_LIMIT};
}

static int open_fitted(const nnt_fit *fit, nnt_session **out, nnt_error *err)
{
    nnt_session_options options = {harness_kernels(), 1, .fit = fit, .swap_dir = "/tmp"};
    NNT_TRY(nnt_session_new(model, &options, out, err));
    nnt_session_initialize(*out, 1);
    return 0;
}

static int train_in_least_memory(const void *text, nnt_error *err)
{
    (void)text;
    nnt_fit_request request = request_for(NNT_MODE_TRAIN);
    NNT_AUTO(nnt_fit) loose = NULL;
    NNT_TRY(nnt_fit_new(&request, &loose, err));
    request.arena_bytes = loose->least_bytes;
    NNT_AUTO(nnt_fit) tight = NULL;
    NNT_TRY(nnt_fit_new(&request, &tight, err));
    note_number((double)tight->least_bytes);

    NNT_AUTO(nnt_session) own = NULL;
    NNT_TRY(open_fitted(tight, &own, err));
    return take_step(own, err);
}

static int step_once(const void *text, nnt_error *err)
{
    (void)text;
    return take_step(session, err);
}

static int step_by_hand(const void *text, nnt_error *err)
{
    (void)text;
    nnt_fit_request request = request_for(nnt_stepper_mode(model, true));
    NNT_AUTO(nnt_fit) fit = NULL;
    NNT_TRY(nnt_fit_new(&request, &fit, err));
    NNT_AUTO(nnt_session) own = NULL;
    NNT_TRY(open_fitted(fit, &own, err));
    NNT_AUTO(nnt_stepper) stepper = NULL;
    NNT_TRY(nnt_stepper_new(own, 1, true, &stepper, err));
    double loss;
    NNT_TRY(nnt_stepper_forward(stepper, &(nnt_forward){BATCH, .has_labels = true}, &loss, err));
    note_number(loss);
    NNT_TRY(nnt_stepper_backward(stepper, &(nnt_backward){.from_loss = true, .scale = 1}, err));
    NNT_TRY(nnt_stepper_update(stepper, 0.1, err));
    note_weights(own);
    return 0;
}

static int trace(const void *text, nnt_error *err)
{
    (void)text;
    nnt_program *program;
    nnt_mode mode = NNT_TRACES | NNT_TAKES_LABELS | NNT_LEARNS;
    NNT_TRY(nnt_session_program(session, mode, BATCH, &program, err));
    NNT_AUTO_REGION region = {0};
    nnt_trace_entries entries;
    NNT_TRY(nnt_trace_list(nnt_program_graph(program), &region, &entries, err));
    for (size_t i = 0; i < entries.count; i++) {
        note_text(entries.items[i].name);
        note_number((double)(entries.items[i].inputs.count + entries.items[i].gradient_of.count));
    }
    return nnt_trace_choose(entries, "front", err);
}

static int merge(const void *text, nnt_error *err)
{
    (void)text;
    return nnt_session_merge_adapters(session, NNT_MERGE_ALL_ADAPTERS, err);
}

static void note_session(void)
{
    note_weights(session);
}

static const subject sessions = {open_session, note_session};

TEST(sessions_plan_step_trace_and_merge)
{
    static const operation operations[] = {
        {"budget", train_in_least_memory, images},
        {"step", step_once, adapted},
        {"stepper", step_by_hand, adapted},
        {"trace", trace, adapted},
        {"merge", merge, adapted},
    };
    sweep_memory("engine, sessions", &sessions, operations, NNT_COUNT(operations));
}

/* Files. */

static int write_and_note(void *fd, const void *data, size_t size_bytes, nnt_error *err)
{
    note(data, size_bytes);
    int rc = nnt_write_all(*(int *)fd, data, size_bytes);
    return rc < 0 ? nnt_fail(err, rc, "cannot write") : 0;
}

#define SCRATCH_FILE(fd, writer)                                                                   \
    NNT_AUTO_CLOSE int fd = memfd_create("file", MFD_CLOEXEC);                                     \
    const nnt_writer writer = {write_and_note, &(fd)}

static int through_bin(const void *text, nnt_error *err)
{
    (void)text;
    SCRATCH_FILE(fd, writer);
    NNT_TRY(nnt_bin_write(session, &(nnt_bin_tail){.moments = true}, &writer, err));
    NNT_TRY(nnt_bin_read(session, fd, &(nnt_bin_tail){0}, err));
    return nnt_ini_write(model->description, "m.bin", &writer, err);
}

static int through_safetensors(const void *text, nnt_error *err)
{
    (void)text;
    SCRATCH_FILE(fd, writer);
    nnt_safetensors_note extra = {"note", 4};
    NNT_TRY(nnt_safetensors_write(session, NNT_SAFETENSORS_MODEL, extra, &writer, err));
    NNT_TRY(nnt_safetensors_read(session, fd, false, &(nnt_safetensors_warnings){0}, err));
    NNT_AUTO_REGION region = {0};
    NNT_TRY(nnt_safetensors_read_note(fd, &region, &extra, err));
    note(extra.data, extra.size_bytes);
    NNT_AUTO(nnt_description) read = nnt_description_new();
    if (!read)
        return nnt_fail_memory(err);
    NNT_TRY(nnt_safetensors_read_description(fd, "m.safetensors", read, err));
    return nnt_ini_write(read, NULL, &writer, err);
}

static int train_network(__typeof__(nnt_onnx_skeleton) *read, int fd, nnt_error *err)
{
    nnt_network_file file = {.fd = fd, .range = {0, (uint64_t)lseek(fd, 0, SEEK_END)}};
    NNT_AUTO_REGION region = {0};
    nnt_skeleton skeleton;
    NNT_TRY(read(&file, &region, &skeleton, err));
    NNT_AUTO(nnt_description) own = nnt_description_new();
    if (!own)
        return nnt_fail_memory(err);
    nnt_origin origin = {"m.ini", 1};
    nnt_section *section;
    NNT_TRY(nnt_description_open(own, "net", origin, &section, err));
    NNT_TRY(nnt_description_set(own, section, "backbone", "file", origin, err));
    NNT_TRY(nnt_description_set(own, section, "trainable", "true", origin, err));
    section->network = skeleton;
    NNT_TRY(nnt_description_override(own, "loss=mse", err));
    return train_with(NNT_MOVE(own), err);
}

static int through_onnx(const void *text, nnt_error *err)
{
    (void)text;
    SCRATCH_FILE(fd, writer);
    NNT_TRY(nnt_onnx_export(session, &writer, err));
    return train_network(nnt_onnx_skeleton, fd, err);
}

static int through_tflite(const void *text, nnt_error *err)
{
    (void)text;
    SCRATCH_FILE(fd, writer);
    NNT_TRY(nnt_tflite_write(session, BATCH, &writer, err));
    return train_network(nnt_tflite_skeleton, fd, err);
}

TEST(files_are_written_and_read_back)
{
    static const operation operations[] = {
        {"bin", through_bin, images},
        {"safetensors", through_safetensors, adapted},
        {"onnx images", through_onnx, images},
        {"onnx attentive", through_onnx, attentive},
        {"onnx recurrent", through_onnx, recurrent},
        {"tflite images", through_tflite, images},
        {"tflite attentive", through_tflite, attentive},
        {"tflite recurrent", through_tflite, recurrent},
    };
    sweep_memory("engine, files", &sessions, operations, NNT_COUNT(operations));
}

static int train_onnx_file(const void *path, nnt_error *err)
{
    NNT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return train_network(nnt_onnx_skeleton, fd, err);
}

TEST(networks_from_pytorch_are_trained)
{
    static const operation operations[] = {
        {"mobile_block", train_onnx_file, NNT_TEST_DATA "/cases/onnx/mobile_block/model.onnx"},
        {"text_encoder", train_onnx_file, NNT_TEST_DATA "/cases/onnx/text_encoder/model.onnx"},
    };
    sweep_memory("engine, networks", &(subject){0}, operations, NNT_COUNT(operations));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(models_are_checked_compiled_and_trained),
        cmocka_unit_test(every_kind_of_layer_is_trained),
        cmocka_unit_test(sessions_plan_step_trace_and_merge),
        cmocka_unit_test(files_are_written_and_read_back),
        cmocka_unit_test(networks_from_pytorch_are_trained),
    };
    return cmocka_run_group_tests(tests, NULL, teardown);
}
