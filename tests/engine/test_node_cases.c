/* Runs the ONNX standard's node cases for every operator in the tables, from libonnx-testdata. */
#include "tests/engine/harness.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>

#include "engine/network/import_walk.h"
#include "engine/onnx/onnx.h"
#include "engine/ops/boundary.h"
#include "engine/ops/constant.h"

#define CASES "/usr/share/libonnx-testdata/data/node"
#define MANUAL NNT_TEST_DATA "/../../docs/onnx-operators.md"

enum {
    MAX_OPERATORS = 256,
    MAX_PORTS = 16,
};

/* The cases that we do not pass. Each must be refused with a message that contains `refusal`; one
 * without is not run. */
static const struct {
    const char *names, *refusal, *reason;
} exceptions[] = {
    {"*STRING*", NULL, "strings are not supported"},
    {"identity_@(opt|sequence)", "not a tensor", "only tensors are supported"},
    {"nllloss_NCd1d2d3d4d5_*", "7 axes", "a tensor has at most six axes"},
    {"@(*pool|convtranspose)_3d*", "only 1-D and 2-D", "windows have at most two axes"},
    {"maxpool_2d_dilations", "dilations", "pooling has no dilation"},
    {"maxpool_with_argmax_*", "Indices", "pooling gives no indices"},
    {"batchnorm_*_training_mode", "training_mode", "running statistics never change"},
    {"einsum_batch_diagonal", "letters that all differ", "Einsum takes no diagonals"},
    {"scatternd_@(add|multiply)", "reduction", "ScatterND only replaces"},
    {"lstm_with_peepholes", "peepholes", "an LSTM has no peepholes"},
    {"resize_*cubic*", "mode = cubic", "resizing is nearest or linear"},
    {"resize_tf_crop_and_resize", "tf_crop_and_resize", "resizing does not crop"},
    {"training_dropout?(_default)_mask", "mask", "a random mask is never stored"},
    {"training_dropout?(_default)", NULL, "it expects NumPy's random numbers"},
    {"*BFLOAT16*", NULL, "its files give bfloat16 values the type uint16"},
    {"*window*_expanded", NULL, "its expected values take pi to be 3.1415"},
    {"resize_downsample_scales_linear_align_corners", NULL,
     "it aligns to a fractional length, and PyTorch and ONNX Runtime to the real last output"},
};

static const nnt_operator *const families[] = {nnt_shape_operators, nnt_math_operators,
                                               nnt_layer_operators};

typedef struct {
    const char *type;
    size_t cases, passes;
} tally;

/* Lists the operators in the tables, ending with a zeroed row. */
static void list_operators(tally *operators)
{
    size_t count = 0;
    for (size_t i = 0; i < NNT_COUNT(families); i++) {
        for (const nnt_operator *row = families[i]; row->type; row++) {
            assert_true(count + 1 < MAX_OPERATORS);
            operators[count++] = (tally){.type = row->type};
        }
    }
    operators[count] = (tally){0};
}

static tally *find_operator(tally *operators, const char *type)
{
    while (operators->type && strcmp(operators->type, type) != 0)
        operators++;
    return operators->type ? operators : NULL;
}

/* The file's bytes, followed by a zero. */
static char *read_file(nnt_region *region, const char *path, size_t *size_bytes)
{
    struct stat status;
    FILE *file = fopen(path, "rbe");
    assert_non_null(file);
    assert_int_equal(fstat(fileno(file), &status), 0);
    *size_bytes = (size_t)status.st_size;
    char *bytes = nnt_region_alloc(region, *size_bytes + 1, 1);
    assert_non_null(bytes);
    assert_int_equal(fread(bytes, 1, *size_bytes, file), *size_bytes);
    fclose(file);
    return bytes;
}

typedef struct {
    nnt_region region;
    const char *folder;
    nnt_network *network;
    nnt_stored_array inputs[MAX_PORTS];
    nnt_stored_array outputs[MAX_PORTS];
} node_case;

static nnt_stored_array read_array(node_case *c, const char *kind, size_t index,
                                   const nnt_network_port *port)
{
    size_t size_bytes;
    const char *path =
        nnt_region_format(&c->region, "%s/test_data_set_0/%s_%zu.pb", c->folder, kind, index);
    const char *bytes = read_file(&c->region, path, &size_bytes);
    Nnt__Onnx__Tensor *tensor;
    nnt_error err;
    assert_ok(nnt_onnx_parse(&nnt__onnx__tensor__descriptor, bytes, size_bytes, &c->region, &tensor,
                             &err),
              err);
    nnt_stored_array array = {port->element, .stored_type = tensor->data_type,
                              .is_initializer = true, .data = tensor->raw_data.data};
    assert_true(tensor->n_dims <= NNT_MAX_RANK);
    for (size_t axis = 0; axis < tensor->n_dims; axis++)
        array.shape.dims[array.shape.rank++] = (size_t)tensor->dims[axis];
    assert_true(array.data || !nnt_shape_count(&array.shape));
    return array;
}

static double *elements_of(node_case *c, const nnt_stored_array *array)
{
    size_t count = nnt_shape_count(&array->shape);
    double *elements = nnt_region_alloc(&c->region, count + 1, sizeof *elements);
    assert_non_null(elements);
    if (count)
        nnt_stored_array_read(array, 0, count, elements);
    return elements;
}

/* The first `computed` inputs are tensors of the program, and the rest are initializers. */
static int lower_case(node_case *c, size_t computed, nnt_graph *graph, nnt_value *outputs,
                      nnt_error *err)
{
    const nnt_network *network = c->network;
    nnt_value inputs[MAX_PORTS];
    for (size_t i = 0; i < network->n_inputs; i++) {
        const nnt_stored_array *array = &c->inputs[i];
        inputs[i] = (nnt_value){array->element, array->shape, .name = "input"};
        if (i < computed && nnt_shape_count(&array->shape))
            inputs[i].tensor = nnt_emit_constant(graph, array->shape, elements_of(c, array));
        else
            inputs[i].stored = array;
    }
    size_t wanted[MAX_PORTS];
    for (size_t i = 0; i < network->n_outputs; i++)
        wanted[i] = network->outputs[i].value;

    NNT_AUTO(nnt_model) model = harness_model("[in] type=input input_shape=1");
    nnt_lowering at = {graph, model, .layer = model->layers[0], .mode = NNT_MODE_INFER, .batch = 1};
    nnt_import_job job = {network, inputs, wanted, network->n_outputs, .outputs = outputs};
    nnt_import_network(&at, &job);
    for (size_t i = 0; i < network->n_outputs && !graph->failure.code; i++) {
        if (outputs[i].tensor)
            NNT_EMIT(graph, &nnt_op_output, &i, outputs[i].tensor);
    }
    return nnt_graph_status(graph, err);
}

/* Takes the graph. */
static int run_graph(nnt_graph *graph, float *const *outputs, nnt_error *err)
{
    nnt_variables none = {0};
    NNT_AUTO(nnt_arena) arena = NULL;
    assert_ok(nnt_arena_new(&none, NULL, NULL, &arena, err), *err);
    assert_ok(nnt_compile(graph, &(nnt_compile_options){0}, err), *err);
    nnt_machine machine = {harness_kernels(), .arena = arena};
    NNT_AUTO(nnt_program) program = NULL;
    NNT_TRY(nnt_program_new(graph, false, &machine, &program, err));
    return nnt_program_run(program, &(nnt_step){.outputs = outputs}, err);
}

static int compare(node_case *c, size_t output, const float *got, nnt_error *err)
{
    const nnt_stored_array *array = &c->outputs[output];
    const double *wanted = elements_of(c, array);
    /* We keep more bits than float16 does. */
    double tolerance = array->stored_type == NNT_ONNX_FLOAT16 ? 1e-3
                       : array->element == NNT_ELEMENT_FLOAT  ? 2e-5
                                                              : 0;
    for (size_t i = 0; i < nnt_shape_count(&array->shape); i++) {
        bool same = got[i] == (float)wanted[i] || (isnan(got[i]) && isnan(wanted[i]));
        bool close = fabs(got[i] - wanted[i]) <= tolerance * (1 + fabs(wanted[i]));
        if (!same && !(close && isfinite(wanted[i])))
            return nnt_fail(err, -EDOM, "output %zu has %.9g at %zu, expected %.9g", output, got[i],
                            i, wanted[i]);
    }
    return 0;
}

static int run_with(node_case *c, size_t computed, nnt_error *err)
{
    NNT_AUTO(nnt_graph) graph = nnt_graph_new();
    assert_non_null(graph);
    nnt_value outputs[MAX_PORTS];
    NNT_TRY(lower_case(c, computed, graph, outputs, err));
    float *got[MAX_PORTS] = {0};
    size_t count = c->network->n_outputs;
    for (size_t i = 0; i < count; i++) {
        const nnt_stored_array *wanted = &c->outputs[i];
        if (!nnt_shape_equal(&outputs[i].shape, &wanted->shape))
            return nnt_fail(err, -EDOM, "output %zu has the shape %s, expected %s", i,
                            NNT_SHAPE_TEXT(outputs[i].shape), NNT_SHAPE_TEXT(wanted->shape));
        if (outputs[i].element != wanted->element)
            return nnt_fail(err, -EDOM, "output %zu has the wrong kind of element", i);
        got[i] = nnt_region_alloc(&c->region, nnt_shape_count(&wanted->shape) + 1, sizeof(float));
        assert_non_null(got[i]);
    }
    NNT_TRY(run_graph(NNT_MOVE(graph), got, err));
    for (size_t i = 0; i < count; i++)
        NNT_TRY(compare(c, i, got[i], err));
    return 0;
}

/* Runs it with as many inputs computed as its operator allows, and again with none, to fold. */
static int run_case(node_case *c, const void *model, size_t size_bytes, nnt_error *err)
{
    NNT_AUTO(nnt_network) network = NULL;
    NNT_TRY(nnt_network_new(model, size_bytes, &network, err));
    c->network = network;
    assert_true(network->n_inputs <= MAX_PORTS && network->n_outputs <= MAX_PORTS);
    for (size_t i = 0; i < network->n_inputs; i++)
        c->inputs[i] = read_array(c, "input", i, &network->inputs[i]);
    for (size_t i = 0; i < network->n_outputs; i++)
        c->outputs[i] = read_array(c, "output", i, &network->outputs[i]);

    size_t computed = network->n_inputs;
    int rc = run_with(c, computed, err);
    while (rc < 0 && computed && strstr(err->message, "must follow from constants"))
        rc = run_with(c, --computed, err);
    return rc < 0 || !computed ? rc : run_with(c, 0, err);
}

typedef struct {
    tally operators[MAX_OPERATORS];
    size_t uses[NNT_COUNT(exceptions)];
    size_t passes, failures;
} results;

static bool is_claimed(results *all, const Nnt__Onnx__Graph *graph)
{
    for (size_t i = 0; i < graph->n_node; i++) {
        if (!find_operator(all->operators, graph->node[i]->op_type))
            return false;
    }
    return true;
}

/* Returns whether it passed. Failures are printed and counted, so that one run shows them all. */
static bool judge(results *all, node_case *c, const void *model, size_t size_bytes)
{
    const char *name = c->folder + strlen(CASES "/test_");
    size_t row = 0;
    while (row < NNT_COUNT(exceptions) && fnmatch(exceptions[row].names, name, FNM_EXTMATCH) != 0)
        row++;
    bool excepted = row < NNT_COUNT(exceptions);
    if (excepted)
        all->uses[row]++;
    if (excepted && !exceptions[row].refusal)
        return false;

    nnt_error err = {.message = "it passes, but is listed as an exception"};
    int rc = run_case(c, model, size_bytes, &err);
    bool as_expected = excepted ? rc < 0 && strstr(err.message, exceptions[row].refusal) : rc == 0;
    if (!as_expected) {
        print_error("%s: %s\n", name, err.message);
        all->failures++;
    }
    return rc == 0;
}

static void check_folder(results *all, const char *folder)
{
    node_case c = {.folder = folder};
    size_t size_bytes;
    const char *bytes =
        read_file(&c.region, nnt_region_format(&c.region, "%s/model.onnx", folder), &size_bytes);
    Nnt__Onnx__Model *model;
    nnt_error err;
    assert_ok(
        nnt_onnx_parse(&nnt__onnx__model__descriptor, bytes, size_bytes, &c.region, &model, &err),
        err);
    if (is_claimed(all, model->graph)) {
        bool passed = judge(all, &c, bytes, size_bytes);
        all->passes += passed;
        for (size_t i = 0; i < model->graph->n_node; i++) {
            tally *used = find_operator(all->operators, model->graph->node[i]->op_type);
            used->cases++;
            used->passes += passed;
        }
    }
    nnt_region_clear(&c.region);
}

TEST(every_operator_passes_the_standards_cases)
{
    glob_t folders;
    if (glob(CASES "/test_*", 0, NULL, &folders) != 0)
        fail_msg("there are no cases in %s (Debian: libonnx-testdata)", CASES);
    results all = {0};
    list_operators(all.operators);
    for (size_t i = 0; i < folders.gl_pathc; i++)
        check_folder(&all, folders.gl_pathv[i]);
    globfree(&folders);

    print_message("%zu cases pass\n", all.passes);
    assert_int_equal(all.failures, 0);
    for (const tally *used = all.operators; used->type; used++) {
        if (used->cases && !used->passes)
            fail_msg("%s passes none of its %zu cases", used->type, used->cases);
    }
    for (size_t row = 0; row < NNT_COUNT(exceptions); row++) {
        if (!all.uses[row])
            fail_msg("no case is left out because %s", exceptions[row].reason);
    }
}

/* Operators are the quoted words in the first column of the manual's tables. */
TEST(the_manual_lists_exactly_the_operators_in_the_tables)
{
    tally operators[MAX_OPERATORS];
    list_operators(operators);
    NNT_AUTO_REGION region = {0};
    size_t size_bytes;
    char *text = read_file(&region, MANUAL, &size_bytes);
    for (char *line; (line = strsep(&text, "\n"));) {
        if (strncmp(line, "| `", 3) != 0)
            continue;
        char *rest = line + 1;
        char *column = strsep(&rest, "|");
        for (char *name; (name = strsep(&column, " ,`"));) {
            tally *listed = find_operator(operators, name);
            if (listed)
                listed->cases++;
            else if (*name)
                fail_msg("the manual lists %s, which is in no table", name);
        }
    }
    for (const tally *listed = operators; listed->type; listed++) {
        if (listed->cases != 1)
            fail_msg("the manual lists %s %zu times", listed->type, listed->cases);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operator_passes_the_standards_cases),
        cmocka_unit_test(the_manual_lists_exactly_the_operators_in_the_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
