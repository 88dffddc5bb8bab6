/* Networks as layers: their ports, keys, shape operators and batches. */
#include "tests/engine/network_text.h"

#include "engine/ops/movement.h"
#include "engine/passes/lower.h"

enum {
    MAX_FLOATS = 512
};

static void expect_refusal(const char *network, const char *settings, const char *cause)
{
    NNT_AUTO(nnt_model) model = NULL;
    nnt_error err;
    if (network_text_read(network, settings, &model, &err) == 0)
        fail_msg("accepted: %s", network);
    assert_contains(err.message, cause);
}

static void expect_port(const nnt_port *port, const char *name, const char *shape)
{
    assert_string_equal(port->name, name);
    assert_string_equal(NNT_SHAPE_TEXT(port->shape), shape);
}

static nnt_session *random_session(const nnt_model *model)
{
    nnt_session *session = harness_session(model, false);
    harness_randomize(nnt_session_machine(session)->arena, &model->variables);
    return session;
}

static void infer(nnt_session *session, const nnt_source *source, size_t first, size_t batch,
                  float *out)
{
    float *outputs[] = {out};
    nnt_step step = {.source = source, .position = first, .outputs = outputs};
    nnt_error err;
    assert_ok(nnt_session_run(session, NNT_MODE_INFER, batch, &step, &err), err);
}

static void check_gradients(const char *network, size_t batch)
{
    NNT_AUTO(nnt_model)
    model = network_text_model(network, "[model] loss=mse [optimizer] type=sgd");
    NNT_AUTO(nnt_session) session = random_session(model);
    harness_source samples = harness_samples(model->slots);
    nnt_program *program;
    nnt_error err;
    assert_ok(nnt_session_program(session, NNT_MODE_TRAIN, batch, &program, &err), err);
    harness_check_gradients(network, program, nnt_session_machine(session)->arena,
                            &model->variables, &samples.source);
}

static const char encoder[] =
    "integers Ids batch,Tokens; input mask batch,Tokens; weight table:0 9,4; weight w 4,2;"
    "rows = Gather table:0 Ids; m = Unsqueeze mask [2]; Hidden = Mul rows m;"
    "scores = MatMul Hidden w; pooled = ReduceSum scores [1] keepdims=0;"
    "unused = Frobnicate rows; output scores; output pooled;";

TEST(ports_have_the_files_names_order_and_ranks)
{
    NNT_AUTO(nnt_model) model = network_text_model(encoder, "axes=Tokens:5 [model] loss=mse");
    assert_int_equal(model->n_inputs, 2);
    assert_int_equal(model->n_outputs, 2);
    expect_port(&model->slots[0], "Ids", "5");
    expect_port(&model->slots[1], "mask", "5");
    expect_port(&model->slots[3], "pooled", "2");
    expect_port(&model->outputs[0], "scores", "5:2");
    assert_true(model->slots[0].integer && !model->slots[1].integer);
    assert_int_equal(model->slots[0].bound, 9);
    assert_string_equal(nnt_variables_find(&model->variables, "net:table_0")->file_name, "table:0");
}

TEST(dynamic_axes_must_be_bound)
{
    expect_refusal(encoder, "", "--set net.axes=Tokens:LENGTH");
    expect_refusal(encoder, "axes=Token:5", "did you mean \"Tokens\"?");
    expect_refusal(encoder, "axes=batch:5", "batch_size");
    expect_refusal(encoder, "axes=Tokens:0", "expected NAME:LENGTH");
    expect_refusal("input x n,?; y = Relu x; output y", "", "--set net.input_shape=");
    expect_refusal("input x n,3; y = Relu x; output y", "input_shape=4", "samples of shape 3");
    NNT_AUTO(nnt_model) model = network_text_model(encoder, "input_shape=6,6");
    expect_port(&model->outputs[0], "scores", "6:2");
}

TEST(a_cut_network_takes_a_new_head)
{
    NNT_AUTO(nnt_model)
    model = network_text_model(encoder, "axes=Tokens:5 outputs=Hidden trainable=false "
                                        "[head] type=fully_connected unit=3");
    expect_port(&model->outputs[0], "head", "1:5:3");
    assert_null(nnt_variables_find(&model->variables, "net:w"));
    assert_false(nnt_variables_find(&model->variables, "net:table_0")->trained);
    expect_refusal(encoder, "outputs=Hiden", "did you mean \"Hidden\"?");
}

TEST(unsupported_operators_are_listed_together)
{
    expect_refusal("input x n,3; a = Foo x; b = Bar a; c = Foo b; output c", "",
                   "Foo (node \"a\", \"c\"), Bar (node \"b\")");
}

TEST(a_mistake_names_its_node)
{
    static const char *const cases[][2] = {
        {"Reshape x [0,4]", "cannot reshape"},
        {"Reshape x [0,1,1,1,1,1,3]", "limit of 6 axes"},
        {"Reshape x x", "constants and shapes alone"},
        {"Transpose x perm=0,0", "twice"},
        {"Gather x #3 axis=1", "index 3"},
        {"Slice x [0] [1] [1] [0]", "step"},
        {"Split x [2] axis=1", "parts"},
        {"Pad x [0,-9,0,0]", "cannot pad"},
        {"Concat x [1] axis=1", "cannot join"},
        {"Squeeze x [5]", "no axis 5"},
        {"Tile x [1,2000000000]", "limit"},
        {"Identity x colour=1", "attribute colour"},
        {"Expand x", "input 1 is missing"},
    };
    for (size_t i = 0; i < NNT_COUNT(cases); i++) {
        NNT_AUTO_FREE char *network = nnt_format("input x n,3; y = %s; output y", cases[i][0]);
        expect_refusal(network, "", "node \"y\"");
        expect_refusal(network, "", cases[i][1]);
    }
}

TEST(a_tied_table_is_never_transposed)
{
    static const char tied[] = "integers index n,2; weight table 3,4; h = Gather table index;"
                               "t = Transpose table; y = MatMul h t; output y";
    NNT_AUTO(nnt_model) model = network_text_model(tied, "[optimizer] type=sgd");
    NNT_AUTO(nnt_graph) graph = NULL;
    nnt_error err;
    assert_ok(nnt_lower(model, NNT_MODE_INFER, 2, &graph, &err), err);
    for (size_t n = 0; n < graph->nodes.count; n++)
        assert_ptr_not_equal(graph->nodes.items[n]->op, &nnt_op_permute);
    assert_int_equal(model->variables.count, 1);
    check_gradients(tied, 2);
}

TEST(weights_that_pytorch_stored_once_train_apart)
{
    NNT_AUTO(nnt_model)
    model =
        network_text_model("input x n,3; weight a 3; Identity_1 = Identity a; same = Identity a;"
                           "y = Sum x a Identity_1 same; output y",
                           "[optimizer] type=sgd");
    assert_int_equal(model->variables.count, 2);
}

TEST(an_exporters_scale_and_mask_do_not_train)
{
    NNT_AUTO(nnt_model)
    model = network_text_model(
        "input x n,3; weight val_7 1; weight gain 1; s = Mul x val_7;"
        "weight val_8 1,3; g = Mul s gain; a = Add g val_8; y = Softmax a; output y",
        "[optimizer] type=sgd");
    assert_int_equal(model->variables.count, 1);
    assert_string_equal(model->variables.items[0]->name, "net:gain");
}

#define NAMED_CONSTANTS                                                                            \
    "input x n,3; weight pixel_mean 3; weight std 3; weight zeros_like_1 3; weight val_3 3;"       \
    "weight bn.running_var 3; weight full_gain 3; c = Sub x pixel_mean; s = Div c std;"            \
    "a = Add s zeros_like_1; n = LayerNormalization a val_3; v = Mul n bn.running_var;"            \
    "y = Mul v full_gain; output y"

TEST(fillers_and_statistics_train_only_in_models_stored_by_version_0_2)
{
    NNT_AUTO(nnt_model)
    model = network_text_model("revision 1;" NAMED_CONSTANTS, "[optimizer] type=sgd");
    assert_int_equal(model->variables.count, 1);
    assert_string_equal(model->variables.items[0]->name, "net:full_gain");
    NNT_AUTO(nnt_model) stored = network_text_model(NAMED_CONSTANTS, "[optimizer] type=sgd");
    assert_int_equal(stored->variables.count, 6);
}

TEST(computed_indices_may_count_from_the_end)
{
    NNT_AUTO(nnt_model)
    model = network_text_model("integers i n,3; y = Gather [10,20,30] i; output y", "");
    NNT_AUTO(nnt_session) session = random_session(model);
    harness_source samples = harness_samples(model->slots);
    samples.fixed = (const float *[]){(float[]){-1, 0, -2}};
    float y[3];
    infer(session, &samples.source, 0, 1, y);
    assert_memory_equal(y, ((float[]){30, 10, 20}), sizeof y);
}

TEST(shape_operators_pass_gradients)
{
    static const char *const nodes[] = {
        "y = Slice h [-1,0] [-9,3] [2,3] [-1,2]",
        "y = Pad h [0,0,1,2,0,0,-1,1] mode=reflect",
        "y = Pad h [0,1,0,0,0,0,2,0]",
        "y = Tile h [1,1,9,2]",
        "y = Gather h [3,0,-1,3,1,0,2,2,1,0] axis=1",
        "y = Gather w index axis=2",
        "a,b = Split h [1,3] axis=1; y = Concat b a b axis=1",
        "y = Trilu h #1",
        "y = Einsum h w equation=bijk,ijl->blk",
        "y = Einsum h h equation=b...ij,b...kj->b...ik",
        "y = DepthToSpace h blocksize=2",
        "s = Transpose h perm=0,2,3,1; y = SpaceToDepth s blocksize=1",
        "i = Unsqueeze index [2]; y = GatherND h i batch_dims=1",
    };
    for (size_t i = 0; i < NNT_COUNT(nodes); i++) {
        NNT_AUTO_FREE char *network = nnt_format(
            "input x n,4,2,3; integers index n,2; weight w 4,2,3; h = Mul x w; %s; output y",
            nodes[i]);
        check_gradients(network, 2);
    }
}

/* Networks whose constants hold their batch, with that batch. */
static const struct {
    size_t batch;
    const char *network;
} fixed_networks[] = {
    {1, "input x 1,2,3; weight w 6,2; f = Reshape x [1,-1]; y = MatMul f w; output y"},
    /* Attention, through batch times heads and then sequence times batch. */
    {1, "input x 1,3,4; weight w 4,4; s = Transpose x perm=1,0,2; h = Reshape s [3,2,2];"
        "q = Transpose h perm=1,0,2; k = Transpose h perm=1,2,0; p = MatMul q k; a = Softmax p;"
        "v = MatMul a q; t = Transpose v perm=1,0,2; r = Reshape t [3,4]; g = Gemm r w;"
        "u = Reshape g [3,1,4]; y = Transpose u perm=1,0,2; output y"},
    /* A class token. */
    {1, "input x 1,3,2; weight token 1,1,2; e = Expand token [1,1,2]; y = Concat e x axis=1;"
        "output y"},
    {2, "input x 2,3,2; weight token 1,1,2; e = Expand token [2,1,2]; c = Concat e x axis=1;"
        "s = Shape c; y = Reshape c s; output y"},
    /* The batch is squeezed away, or is not the output's first axis. */
    {1, "input x 1,3; weight w 3; s = Squeeze x; u = Unsqueeze s [0]; y = Mul u w; output y"},
    {2, "input x 2,3,2; weight w 2; m = Mul x w; y = Transpose m perm=1,0,2; output y"},
    /* Assignments to a slice, of computed values and of a constant. */
    {2, "input x 2,3; weight w 3; m = Mul x w; i = Reshape [0,2,1,2] [2,1,2];"
        "u = Gather m [0] axis=1; y = ScatterND m i u; output y"},
    {1, "input x 1,3; weight w 3; m = Mul x w; i = Reshape [0,1] [1,1,2];"
        "u = ConstantOfShape [1,1]; y = ScatterND m i u; output y"},
    {1, "input x 1,3,2; weight w 2,4; y = Einsum x w equation=btd,de->bet; output y"},
    /* Each sample picks from its own part of a flattened batch. */
    {2, "input x 2,3; weight w 3; m = Mul x w; f = Reshape m [6]; g = Gather f [2,0,5,3];"
        "y = Reshape g [2,2]; output y"},
};

TEST(a_fixed_export_gives_each_sample_the_same_at_any_batch)
{
    enum {
        SAMPLES = 6
    };
    for (size_t i = 0; i < NNT_COUNT(fixed_networks); i++) {
        NNT_AUTO(nnt_model) model = network_text_model(fixed_networks[i].network, "");
        NNT_AUTO(nnt_session) session = random_session(model);
        harness_source samples = harness_samples(model->slots);
        size_t each = nnt_shape_count(&model->outputs[0].shape);
        float together[MAX_FLOATS];
        float as_exported[MAX_FLOATS];
        infer(session, &samples.source, 0, SAMPLES, together);
        for (size_t first = 0; first < SAMPLES; first += fixed_networks[i].batch)
            infer(session, &samples.source, first, fixed_networks[i].batch,
                  as_exported + first * each);
        for (size_t k = 0; k < SAMPLES * each; k++)
            assert_close(together[k], as_exported[k], 1e-5);
        check_gradients(fixed_networks[i].network, 3);
    }
}

TEST(a_node_that_ties_the_batch_down_is_named)
{
    static const char *const nodes[] = {
        "y = Softmax x axis=0",
        "t = Transpose x; y = MatMul x t",
        "weight w 2,3; y = Add x w",
        "y = Gather x [1,0]",
        "y = Reshape x [3,2]",
        "y = Einsum x x equation=bi,ci->bi",
        "i = Reshape [1] [1,1]; u = ConstantOfShape [1,3]; y = ScatterND x i u",
    };
    for (size_t i = 0; i < NNT_COUNT(nodes); i++) {
        NNT_AUTO_FREE char *network = nnt_format("input x 2,3; %s; output y", nodes[i]);
        expect_refusal(network, "[model] batch_size=4",
                       "exported for a batch of 2, and cannot run at a batch of 4: node \"y\"");
    }
}

TEST(an_output_that_grows_with_the_batch_keeps_to_the_models)
{
    NNT_AUTO(nnt_model)
    model = network_text_model("input x n,3; t = Transpose x; y = MatMul x t; output y", "");
    NNT_AUTO(nnt_graph) graph = NULL;
    nnt_error err;
    assert_int_equal(nnt_lower(model, NNT_MODE_INFER, 2, &graph, &err), -EINVAL);
    assert_contains(err.message, "has samples of shape 2 at a batch of 2");
}

static bool needs_whole_batch(const char *network)
{
    NNT_AUTO(nnt_model) model = network_text_model(network, "[model] batch_size=4");
    NNT_AUTO(nnt_graph) graph = NULL;
    nnt_error err;
    assert_ok(nnt_lower(model, NNT_MODE_INFER, 4, &graph, &err), err);
    return graph->whole_batch;
}

TEST(a_batch_is_split_only_if_its_samples_stay_apart)
{
    assert_false(needs_whole_batch("input x n,3; y = Softmax x axis=1; output y"));
    assert_false(needs_whole_batch("input x n,3; y = Reshape x [1,3]; output y"));
    assert_true(needs_whole_batch("input x n,3; y = Softmax x axis=0; output y"));
    assert_true(needs_whole_batch("input x 4,3; m = ReduceMean x [0]; y = Sub x m; output y"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ports_have_the_files_names_order_and_ranks),
        cmocka_unit_test(dynamic_axes_must_be_bound),
        cmocka_unit_test(a_cut_network_takes_a_new_head),
        cmocka_unit_test(unsupported_operators_are_listed_together),
        cmocka_unit_test(a_mistake_names_its_node),
        cmocka_unit_test(a_tied_table_is_never_transposed),
        cmocka_unit_test(weights_that_pytorch_stored_once_train_apart),
        cmocka_unit_test(an_exporters_scale_and_mask_do_not_train),
        cmocka_unit_test(fillers_and_statistics_train_only_in_models_stored_by_version_0_2),
        cmocka_unit_test(computed_indices_may_count_from_the_end),
        cmocka_unit_test(shape_operators_pass_gradients),
        cmocka_unit_test(a_fixed_export_gives_each_sample_the_same_at_any_batch),
        cmocka_unit_test(a_node_that_ties_the_batch_down_is_named),
        cmocka_unit_test(an_output_that_grows_with_the_batch_keeps_to_the_models),
        cmocka_unit_test(a_batch_is_split_only_if_its_samples_stay_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
