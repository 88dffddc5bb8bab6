/* Exports models to TFLite, loads the files again, and loads damaged ones. */
#include "tests/engine/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"
#include "engine/formats/flatbuffer.h"
#include "engine/formats/tflite/graph.h"
#include "engine/formats/tflite/tflite.h"
#include "tests/engine/layer_cases/cases.h"

enum {
    LEAD_BYTES = 5, /* A file need not start where its descriptor does. */
    MAX_OUTPUTS = 16,
    BATCH = 3,
};

static const char mobile[] =
    "[in] type=input input_shape=3:9:8 "
    "[stem] type=conv2d filters=12 kernel_size=3,3 stride=2,2 padding=1,1 activation=relu "
    "[norm] type=batch_normalization "
    "[wide] type=conv2d filters=12 kernel_size=3,3 padding=same "
    "[sum] type=addition input_layers=wide,norm activation=relu "
    "[pool] type=pooling2d pooling=average pool_size=3,3 stride=2,2 padding=1,1 flatten=true "
    "[out] type=fully_connected unit=4 activation=softmax";

typedef struct {
    uint8_t *data;
    size_t size_bytes, capacity;
} bytes;

static int append(void *context, const void *data, size_t size_bytes, nnt_error *err)
{
    (void)err;
    bytes *file = context;
    assert_true(nnt_reserve(&file->data, &file->capacity, file->size_bytes + size_bytes, 1) == 0);
    memcpy(file->data + file->size_bytes, data, size_bytes);
    file->size_bytes += size_bytes;
    return 0;
}

static nnt_session *random_session(const nnt_model *model)
{
    nnt_session *session = harness_session(model, true);
    harness_randomize(nnt_session_machine(session)->arena, &model->variables);
    return session;
}

static bytes exported(const nnt_session *session, size_t batch)
{
    bytes file = {0};
    nnt_error err;
    assert_ok(nnt_tflite_write(session, batch, &(nnt_writer){append, &file}, &err), err);
    return file;
}

static bytes exported_text(const char *text)
{
    NNT_AUTO(nnt_model) model = harness_model(text);
    NNT_AUTO(nnt_session) session = random_session(model);
    return exported(session, 1);
}

static int descriptor_of(bytes file)
{
    int fd = memfd_create("tflite", MFD_CLOEXEC);
    assert_true(fd >= 0 && nnt_pwrite_all(fd, file.data, file.size_bytes, LEAD_BYTES) == 0);
    return fd;
}

static int read_model(int fd, size_t size_bytes, const char *keys, nnt_model **out, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    nnt_network_file file = {.fd = fd, .range = {LEAD_BYTES, size_bytes}};
    nnt_skeleton skeleton;
    NNT_TRY(nnt_tflite_skeleton(&file, &region, &skeleton, err));
    nnt_description *description = harness_description(nnt_region_format(
        &region, "[model] loss=mse batch_size=3 [optimizer] type=sgd [net] backbone=n.tflite %s",
        keys));
    nnt_description_find(description, "net")->network = skeleton;
    return nnt_model_new(description, NULL, out, err);
}

typedef struct {
    nnt_model *model;
    nnt_session *session;
} loaded;

static void unload(loaded *copy)
{
    nnt_session_free(copy->session);
    nnt_model_free(copy->model);
}

#define AUTO_LOADED __attribute__((cleanup(unload))) loaded

/* Frees the bytes. */
static loaded load_with(const char *what, bytes file, const char *keys)
{
    NNT_AUTO_CLOSE int fd = descriptor_of(file);
    free(file.data);
    loaded copy = {0};
    nnt_error err;
    if (read_model(fd, file.size_bytes, keys, &copy.model, &err) < 0)
        fail_msg("%s: %s", what, err.message);
    assert_non_null(copy.model);
    copy.session = harness_session(copy.model, true);
    for (size_t i = 0; i < copy.model->variables.count; i++) {
        const nnt_variable *variable = copy.model->variables.items[i];
        size_t count = nnt_shape_count(&variable->type.shape);
        NNT_AUTO_FREE float *values = nnt_calloc(count, sizeof *values);
        assert_ok(nnt_stored_array_load(variable->stored, fd, 0, count, values, &err), err);
        nnt_arena_write(nnt_session_machine(copy.session)->arena, variable, 0, count, values);
    }
    return copy;
}

static loaded load(const char *what, bytes file)
{
    return load_with(what, file, "");
}

static void expect_refusal(bytes file, const char *cause)
{
    NNT_AUTO_CLOSE int fd = descriptor_of(file);
    NNT_AUTO(nnt_model) model = NULL;
    nnt_error err;
    assert_true(read_model(fd, file.size_bytes, "", &model, &err) < 0);
    assert_contains(err.message, cause);
}

/* All outputs, one after another, for the caller to free(). */
static float *infer(nnt_session *session, const harness_source *samples, size_t batch,
                    size_t *count)
{
    const nnt_model *model = nnt_session_model(session);
    assert_true(model->n_outputs <= MAX_OUTPUTS);
    size_t starts[MAX_OUTPUTS + 1] = {0};
    for (size_t i = 0; i < model->n_outputs; i++)
        starts[i + 1] = starts[i] + batch * nnt_shape_count(&model->outputs[i].shape);
    *count = starts[model->n_outputs];
    float *all = nnt_calloc(*count, sizeof *all);
    float *outputs[MAX_OUTPUTS];
    for (size_t i = 0; i < model->n_outputs; i++)
        outputs[i] = all + starts[i];
    nnt_step step = {.source = &samples->source, .outputs = outputs};
    nnt_error err;
    assert_ok(nnt_session_run(session, NNT_MODE_INFER, batch, &step, &err), err);
    return all;
}

static void check_round_trip(const char *text, size_t file_batch, size_t batch)
{
    NNT_AUTO(nnt_model) model = harness_model(text);
    NNT_AUTO(nnt_session) session = random_session(model);
    harness_source samples = harness_samples(model->slots);
    size_t count;
    size_t copy_count;
    NNT_AUTO_FREE float *want = infer(session, &samples, batch, &count);
    AUTO_LOADED copy = load(text, exported(session, file_batch));
    NNT_AUTO_FREE float *got = infer(copy.session, &samples, batch, &copy_count);
    assert_int_equal(copy_count, count);
    for (size_t i = 0; i < count; i++) {
        if (!(fabsf(got[i] - want[i]) <= 1e-4F * (1 + fabsf(want[i]))))
            fail_msg("%s: output %zu is %g, expected %g", text, i, got[i], want[i]);
    }
    for (size_t i = 0; i < model->n_outputs; i++) {
        assert_string_equal(copy.model->outputs[i].name, model->outputs[i].name);
        assert_true(nnt_shape_equal(&copy.model->outputs[i].shape, &model->outputs[i].shape));
    }
}

static bool can_be_exported(const char *text)
{
    bool dilated_transpose = strstr(text, "transpose") && strstr(text, "dilation");
    return !dilated_transpose && !strstr(text, "mol_attention") && !strstr(text, "centroid_knn");
}

TEST(every_layer_gives_the_same_outputs_after_a_round_trip)
{
    for (size_t i = 0; layer_case_lists[i]; i++) {
        if (layer_case_lists[i] == precision_layer_cases)
            continue;
        for (const char *const *text = layer_case_lists[i]; *text; text++) {
            if (can_be_exported(*text))
                check_round_trip(*text, BATCH, BATCH);
        }
    }
}

TEST(a_file_for_one_sample_runs_on_several)
{
    check_round_trip(mobile, 1, BATCH);
    check_round_trip(SEQUENCE "[x] type=lstm unit=5 return_sequences=true", 1, BATCH);
    check_round_trip(SEQUENCE "[x] type=gru unit=5", 1, BATCH);
}

TEST(a_weight_in_tiles_is_written_whole)
{
    check_round_trip("[in] type=input input_shape=1030 [x] type=fully_connected unit=2040", 1, 1);
}

static size_t count_nodes(bytes file, const char *type)
{
    NNT_AUTO_CLOSE int fd = descriptor_of(file);
    NNT_AUTO_REGION region = {0};
    NNT_AUTO(nnt_network) network = NULL;
    nnt_network_file given = {.fd = fd, .range = {LEAD_BYTES, file.size_bytes}};
    nnt_skeleton skeleton;
    nnt_error err;
    assert_ok(nnt_tflite_skeleton(&given, &region, &skeleton, &err), err);
    assert_ok(nnt_network_new(skeleton.data, skeleton.size_bytes, &network, &err), err);
    size_t count = 0;
    for (size_t i = 0; i < network->n_nodes; i++) {
        const nnt_network_node *node = &network->nodes[i];
        count += strcmp(node->type, type) == 0 && !network->values[node->inputs[0]].stored;
    }
    return count;
}

TEST(images_are_not_transposed_between_convolutions)
{
    bytes file = exported_text(IMAGE "[x] type=conv2d filters=3 kernel_size=3,3 activation=tanh "
                                     "[pool] type=pooling2d pooling=max pool_size=2,1");
    assert_int_equal(count_nodes(file, "Conv"), 2);
    assert_int_equal(count_nodes(file, "Transpose"), 0);
    free(file.data);
}

TEST(the_weights_of_a_loaded_file_train)
{
    AUTO_LOADED copy = load("", exported_text(IMAGE "[x] type=conv2d filters=3 kernel_size=3,3 "
                                                    "[out] type=fully_connected unit=2"));
    const nnt_variables *variables = &copy.model->variables;
    assert_int_equal(variables->count, 6);
    for (size_t i = 0; i < variables->count; i++)
        assert_true(variables->items[i]->trained);
    harness_source samples = harness_samples(copy.model->slots);
    nnt_program *program;
    nnt_error err;
    assert_ok(nnt_session_program(copy.session, NNT_MODE_TRAIN, BATCH, &program, &err), err);
    harness_check_gradients("tflite", program, nnt_session_machine(copy.session)->arena, variables,
                            &samples.source);
}

TEST(ops_that_cannot_be_exported_are_all_listed)
{
    NNT_AUTO(nnt_model)
    model = harness_model("[in] type=input input_shape=4 "
                          "[a] type=centroid_knn num_class=2 input_layers=in "
                          "[b] type=centroid_knn num_class=3 input_layers=in");
    NNT_AUTO(nnt_session) session = harness_session(model, true);
    bytes file = {0};
    nnt_error err;
    assert_int_equal(nnt_tflite_write(session, 1, &(nnt_writer){append, &file}, &err), -ENOTSUP);
    assert_contains(err.message, "centroid_scores in layer \"a\"");
    assert_contains(err.message, "centroid_scores in layer \"b\"");
    assert_int_equal(file.size_bytes, 0);
}

static nnt_tfl_tensor *add_input(nnt_tfl_graph *graph, nnt_tfl_type type, nnt_shape shape)
{
    nnt_tfl_tensor *x = nnt_tfl_tensor_new(graph, type, shape);
    x->name = "x";
    graph->layer = "made";
    nnt_tfl_append(graph, &graph->inputs, x);
    return x;
}

/* Clears the graph. */
static bytes file_giving(nnt_tfl_graph *graph, nnt_tfl_tensor *y)
{
    nnt_tfl_append(graph, &graph->outputs, y);
    nnt_tfl_tidy(graph);
    bytes file = {0};
    nnt_error err;
    assert_ok(nnt_tfl_write(graph, &(nnt_writer){append, &file}, &err), err);
    nnt_tfl_graph_clear(graph);
    return file;
}

static nnt_flat_table tensor_table(nnt_flat_reader *reader, size_t index)
{
    nnt_flat_vector graphs = nnt_flat_list(nnt_flat_root(reader), NNT_TFL_MODEL_SUBGRAPHS);
    return nnt_flat_table_at(nnt_flat_list(nnt_flat_table_at(graphs, 0), NNT_TFL_SUBGRAPH_TENSORS),
                             index);
}

TEST(float16_weights_are_read_through_dequantize)
{
    static const uint16_t halves[] = {0x3c00, 0xc000}; /* 1 and -2 */
    nnt_tfl_graph graph = {0};
    nnt_tfl_tensor *x = add_input(&graph, NNT_TFL_FLOAT32, NNT_SHAPE(1, 2));
    nnt_tfl_tensor *w = nnt_tfl_constant(&graph, NNT_TFL_FLOAT16, NNT_SHAPE(1, 1), halves);
    w = NNT_TFL_EMIT(&graph, NNT_TFL_DEQUANTIZE, NNT_TFL_NO_OPTIONS, NNT_SHAPE(1, 2), w);
    w->type = NNT_TFL_FLOAT32;
    bytes file = file_giving(&graph, nnt_tfl_dense(&graph, x, w, NULL));
    /* The writer took the two halves for one element of four bytes. */
    nnt_flat_reader reader = {file.data, file.size_bytes, false};
    nnt_flat_vector dims = nnt_flat_list(tensor_table(&reader, 1), NNT_TFL_TENSOR_SHAPE);
    expect_refusal(file, "has 4 bytes, which do not fit its shape 1:1");
    file.data[nnt_flat_slot(dims.at, 1)] = 2;

    AUTO_LOADED copy = load("float16", file);
    harness_source samples = harness_samples(copy.model->slots);
    samples.fixed = (const float *const[]){(const float[]){3, 5}};
    size_t count;
    NNT_AUTO_FREE float *y = infer(copy.session, &samples, 1, &count);
    assert_close(y[0], -7, 0);
}

/* Describes a computed tensor as TensorFlow's converter does: an axis that is -1 in the signature
 * is said to have length 1. */
static void make_dynamic(bytes *file, size_t index, const int32_t *signature, size_t rank)
{
    nnt_flat_reader reader = {file->data, file->size_bytes, false};
    nnt_flat_vector graphs = nnt_flat_list(nnt_flat_root(&reader), NNT_TFL_MODEL_SUBGRAPHS);
    nnt_flat_vector tensors = nnt_flat_list(nnt_flat_table_at(graphs, 0), NNT_TFL_SUBGRAPH_TENSORS);
    int32_t stated[NNT_MAX_RANK];
    for (size_t axis = 0; axis < rank; axis++)
        stated[axis] = abs(signature[axis]);
    nnt_flat_writer writer = {file->data, file->size_bytes, file->capacity, false};
    uint32_t fields[NNT_TFL_TENSOR_SHAPE_SIGNATURE + 1] = {0};
    size_t table =
        nnt_flat_add_table(&writer, nnt_flat_slot(tensors.at, index), fields, NNT_COUNT(fields),
                           1U << NNT_TFL_TENSOR_SHAPE | 1U << NNT_TFL_TENSOR_SHAPE_SIGNATURE);
    nnt_flat_add_list(&writer, nnt_flat_slot(table, NNT_TFL_TENSOR_SHAPE), stated, rank);
    nnt_flat_add_list(&writer, nnt_flat_slot(table, NNT_TFL_TENSOR_SHAPE_SIGNATURE), signature,
                      rank);
    assert_false(writer.failed);
    *file = (bytes){writer.data, writer.size_bytes, writer.capacity};
}

static nnt_tfl_tensor *numbers(nnt_tfl_graph *graph, nnt_shape shape, const int32_t *elements)
{
    return nnt_tfl_constant(graph, NNT_TFL_INT32, shape, elements);
}

/* Runs two samples of six numbers, counting from 1, through a file that is made for one. */
static void expect_outputs(bytes file, const float *want, size_t want_count)
{
    AUTO_LOADED copy = load("made", file);
    harness_source samples = harness_samples(copy.model->slots);
    samples.fixed = (const float *const[]){(const float[]){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}};
    size_t count;
    NNT_AUTO_FREE float *got = infer(copy.session, &samples, 2, &count);
    assert_int_equal(count, want_count);
    for (size_t i = 0; i < count; i++)
        assert_close(got[i], want[i], 0);
}

TEST(the_stated_lengths_of_dynamic_axes_are_not_believed)
{
    static const int32_t pairs[] = {-1, 2};
    static const float swap[] = {0, 1, 1, 0};
    nnt_tfl_graph graph = {0};
    nnt_tfl_tensor *x = add_input(&graph, NNT_TFL_FLOAT32, NNT_SHAPE(1, 3, 2));
    nnt_tfl_tensor *sizes =
        NNT_TFL_EMIT(&graph, NNT_TFL_SHAPE, NNT_TFL_NO_OPTIONS, NNT_SHAPE(3), x);
    sizes->type = NNT_TFL_INT32;
    nnt_tfl_tensor *y = NNT_TFL_EMIT(&graph, NNT_TFL_RESHAPE, NNT_TFL_NO_OPTIONS, NNT_SHAPE(3, 2),
                                     x, numbers(&graph, NNT_SHAPE(2), pairs));
    y = nnt_tfl_dense(&graph, y, nnt_tfl_constant(&graph, NNT_TFL_FLOAT32, NNT_SHAPE(2, 2), swap),
                      NULL);
    y = NNT_TFL_EMIT(&graph, NNT_TFL_RESHAPE, NNT_TFL_NO_OPTIONS, x->shape, y, sizes);
    nnt_tfl_tensor *tens = NNT_TFL_EMIT(&graph, NNT_TFL_FILL, NNT_TFL_NO_OPTIONS, x->shape, sizes,
                                        nnt_tfl_scalar(&graph, 10));
    tens->type = NNT_TFL_FLOAT32;
    y = nnt_tfl_binary(&graph, NNT_TFL_MUL, y, tens);
    bytes file = file_giving(&graph, y);

    nnt_flat_reader reader = {file.data, file.size_bytes, false};
    size_t first_rows = 1;
    while (nnt_flat_list(tensor_table(&reader, first_rows), NNT_TFL_TENSOR_SHAPE).count != 2)
        first_rows++;
    make_dynamic(&file, first_rows, (int32_t[]){-1, -1}, 2);
    make_dynamic(&file, first_rows + 2, (int32_t[]){-1, 2}, 2);
    make_dynamic(&file, first_rows + 3, (int32_t[]){-1, -1, -1}, 3);
    expect_outputs(file, (float[]){20, 10, 40, 30, 60, 50, 80, 70, 100, 90, 120, 110}, 12);
}

TEST(blocks_go_to_the_batch_and_back)
{
    static const int32_t block[] = {2};
    static const int32_t pads[] = {2, 0};
    static const int32_t crops[] = {0, 1};
    static const int32_t time_axis[] = {1};
    nnt_tfl_graph graph = {0};
    nnt_tfl_tensor *y = add_input(&graph, NNT_TFL_FLOAT32, NNT_SHAPE(1, 6, 1));
    y = NNT_TFL_EMIT(&graph, NNT_TFL_SPACE_TO_BATCH_ND, NNT_TFL_NO_OPTIONS, NNT_SHAPE(2, 4, 1), y,
                     numbers(&graph, NNT_SHAPE(1), block), numbers(&graph, NNT_SHAPE(1, 2), pads));
    y = NNT_TFL_EMIT(&graph, NNT_TFL_REVERSE_V2, NNT_TFL_NO_OPTIONS, y->shape, y,
                     numbers(&graph, NNT_SHAPE(1), time_axis));
    y = NNT_TFL_EMIT(&graph, NNT_TFL_BATCH_TO_SPACE_ND, NNT_TFL_NO_OPTIONS, NNT_SHAPE(1, 7, 1), y,
                     numbers(&graph, NNT_SHAPE(1), block), numbers(&graph, NNT_SHAPE(1, 2), crops));
    expect_outputs(file_giving(&graph, y), (float[]){5, 6, 3, 4, 1, 2, 0, 11, 12, 9, 10, 7, 8, 0},
                   14);
}

TEST(a_fused_tensor_also_goes_by_the_first_of_its_names)
{
    static const char *const names[] = {"relu;add", "relu;add1", "x;taken"};
    nnt_tfl_graph graph = {0};
    nnt_tfl_tensor *y = add_input(&graph, NNT_TFL_FLOAT32, NNT_SHAPE(1, 6));
    for (size_t i = 0; i < NNT_COUNT(names); i++) {
        y = nnt_tfl_with_scalar(&graph, NNT_TFL_MUL, y, 2);
        y->name = names[i];
    }
    bytes file = file_giving(&graph, nnt_tfl_unary(&graph, NNT_TFL_NEG, y));
    AUTO_LOADED copy = load_with("cut", file, "outputs=relu");
    harness_source samples = harness_samples(copy.model->slots);
    samples.fixed = (const float *const[]){(const float[]){1, 2, 3, 4, 5, 6}};
    size_t count;
    NNT_AUTO_FREE float *got = infer(copy.session, &samples, 1, &count);
    assert_close(got[2], 12, 0);
}

TEST(unsupported_operators_are_all_listed)
{
    nnt_tfl_graph graph = {0};
    nnt_tfl_tensor *y = add_input(&graph, NNT_TFL_FLOAT32, NNT_SHAPE(1, 2));
    y = nnt_tfl_unary(&graph, NNT_TFL_SVDF, y);
    y = nnt_tfl_unary(&graph, NNT_TFL_RELU, y);
    bytes file = file_giving(&graph, nnt_tfl_unary(&graph, NNT_TFL_RFFT2D, y));
    expect_refusal(file, "unsupported operators: SVDF (at \"made/1\"), RFFT2D (at \"made/3\")");
    free(file.data);
}

TEST(a_cut_file_is_refused)
{
    bytes file = exported_text(mobile);
    for (size_t size_bytes = 8; size_bytes < file.size_bytes; size_bytes += 37)
        expect_refusal((bytes){file.data, size_bytes, 0}, "truncated or damaged");
    expect_refusal((bytes){file.data, file.size_bytes - 1, 0}, "truncated or damaged");
    expect_refusal((bytes){file.data, 7, 0}, "not a TFLite file");
    expect_refusal((bytes){file.data, 0, 0}, "empty");
    free(file.data);
}

TEST(a_corrupted_file_loads_or_is_refused)
{
    static const uint8_t changes[] = {0x01, 0x04, 0x80, 0xff};
    bytes file = exported_text(IMAGE "[x] type=conv2d filters=2 kernel_size=3,3 stride=2,2 "
                                     "padding=1,1 [up] type=upsample2d upsample=nearest "
                                     "kernel_size=2,2 [out] type=fully_connected unit=2");
    NNT_AUTO_CLOSE int fd = descriptor_of(file);
    size_t refusals = 0;
    for (size_t i = 0; i < file.size_bytes; i++) {
        uint8_t changed = file.data[i] ^ changes[(i + i / 4) % NNT_COUNT(changes)];
        assert_true(nnt_pwrite_all(fd, &changed, 1, LEAD_BYTES + i) == 0);
        NNT_AUTO(nnt_model) model = NULL;
        nnt_error err = {0};
        bool refused = read_model(fd, file.size_bytes, "", &model, &err) < 0;
        assert_true(refused ? *err.message != '\0' : model != NULL);
        refusals += refused;
        assert_true(nnt_pwrite_all(fd, &file.data[i], 1, LEAD_BYTES + i) == 0);
    }
    assert_true(refusals > file.size_bytes / 4);
    free(file.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layer_gives_the_same_outputs_after_a_round_trip),
        cmocka_unit_test(a_file_for_one_sample_runs_on_several),
        cmocka_unit_test(a_weight_in_tiles_is_written_whole),
        cmocka_unit_test(images_are_not_transposed_between_convolutions),
        cmocka_unit_test(the_weights_of_a_loaded_file_train),
        cmocka_unit_test(ops_that_cannot_be_exported_are_all_listed),
        cmocka_unit_test(float16_weights_are_read_through_dequantize),
        cmocka_unit_test(the_stated_lengths_of_dynamic_axes_are_not_believed),
        cmocka_unit_test(blocks_go_to_the_batch_and_back),
        cmocka_unit_test(a_fused_tensor_also_goes_by_the_first_of_its_names),
        cmocka_unit_test(unsupported_operators_are_all_listed),
        cmocka_unit_test(a_cut_file_is_refused),
        cmocka_unit_test(a_corrupted_file_loads_or_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
