/* FP16 weights and activations: what is rounded, what is not, and the memory that it saves. */
#include "tests/engine/harness.h"

#include "tests/engine/layer_cases/cases.h"

#define SCALAR "[in] type=input input_shape=1 "
#define ONE_WEIGHT " type=fully_connected unit=1 disable_bias=true weight_initializer=ones "
#define DENSE " type=fully_connected unit=64 activation=relu "
#define CONV " type=conv2d filters=8 kernel_size=3,3 padding=same "
#define NORM " type=batch_normalization activation=relu "

/* A third in binary16. */
#define THIRD (1365.0F / 4096)

static const char dense_layers[] =
    "[in] type=input input_shape=16 [a]" DENSE "[b]" DENSE "[c]" DENSE "[d]" DENSE "[e]" DENSE
    "[f]" DENSE "[g]" DENSE "[h]" DENSE "[out] type=fully_connected unit=4 activation=softmax";

static const char residual_layers[] =
    "[in] type=input input_shape=3:16:16 [a]" CONV "[an]" NORM "[b]" CONV "[bn]" NORM "[c]" CONV
    "[cn] type=batch_normalization [sum] type=addition input_layers=an,cn "
    "[act] type=activation activation=relu [d]" CONV "activation=tanh [e]" CONV "[en]" NORM
    "[pool] type=pooling2d pooling=max pool_size=2,2 stride=2,2 [flat] type=flatten "
    "[out] type=fully_connected unit=4 activation=softmax";

typedef struct {
    nnt_model *model;
    nnt_session *session;
} subject;

static void subject_clear(subject *s)
{
    nnt_session_free(s->session);
    nnt_model_free(s->model);
}

#define SUBJECT __attribute__((cleanup(subject_clear))) subject

static subject subject_of(const char *types, const char *loss, const char *layers, bool plain)
{
    NNT_AUTO_FREE char *text = nnt_format(
        "[model] loss=%s model_tensor_type=%s [optimizer] type=sgd %s", loss, types, layers);
    nnt_model *model = harness_model(text);
    return (subject){model, harness_session(model, plain)};
}

static float *scalar(const subject *s, const char *name)
{
    const nnt_variable *variable = nnt_variables_find(&s->model->variables, name);
    assert_non_null(variable);
    return nnt_arena_variable(nnt_session_machine(s->session)->arena, variable);
}

/* Runs one sample, training with a rate of 1, and returns the output if inferring. */
static float run_scalar(const subject *s, nnt_mode mode, float x, float label)
{
    harness_source samples = harness_samples(s->model->slots);
    const float *fixed[] = {&x, &label};
    samples.fixed = fixed;
    float y = NAN;
    float *outputs[] = {&y};
    nnt_step step = {.source = &samples.source, .learning_rate = 1, .outputs = outputs};
    nnt_error err;
    assert_ok(nnt_session_run(s->session, mode, 1, &step, &err), err);
    return y;
}

TEST(weights_are_used_rounded_while_small_updates_add_up_in_the_master)
{
    SUBJECT s = subject_of("FP16-FP32", "mse", SCALAR "[a]" ONE_WEIGHT, false);
    *scalar(&s, "a:weight") = 1.0F / 3;
    assert_true(run_scalar(&s, NNT_MODE_INFER, 3, 0) == 3 * THIRD);

    /* Each gradient is -2^-14, an eighth of half the gap between 1 and the next binary16. */
    *scalar(&s, "a:weight") = 1;
    for (int i = 0; i < 8; i++)
        run_scalar(&s, NNT_MODE_TRAIN, 1, 1 + 0x1p-15F);
    assert_true(*scalar(&s, "a:weight") == 1 + 0x1p-11F);
    assert_true(run_scalar(&s, NNT_MODE_INFER, 1, 0) == 1);
    run_scalar(&s, NNT_MODE_TRAIN, 1, 1 + 0x1p-15F);
    assert_true(run_scalar(&s, NNT_MODE_INFER, 1, 0) == 1 + 0x1p-10F);
}

static void expect_rounding_between(const char *types, const char *layers)
{
    SUBJECT s = subject_of(types, "mse", layers, false);
    assert_true(run_scalar(&s, NNT_MODE_INFER, 1.0F / 3, 0) == THIRD);
    assert_true(run_scalar(&s, NNT_MODE_INFER, 70000, 0) == INFINITY);

    run_scalar(&s, NNT_MODE_TRAIN, 1, 5.0F / 6);
    assert_true(*scalar(&s, "a:weight") == 1 - THIRD);
    assert_float_equal(*scalar(&s, "b:weight"), 2.0 / 3, 1e-6);
}

TEST(activations_and_their_gradients_are_rounded_between_layers)
{
    expect_rounding_between("FP32-FP16", SCALAR "[a]" ONE_WEIGHT "[b]" ONE_WEIGHT);
}

TEST(a_cast_rounds_both_ways_in_a_float32_model)
{
    expect_rounding_between("FP32-FP32", SCALAR "[a]" ONE_WEIGHT
                                                "[x] type=cast tensor_dtype=FP16 [b]" ONE_WEIGHT);
}

TEST(inputs_stay_float32_since_they_may_be_indices)
{
    SUBJECT s = subject_of("FP16-FP16", "mse", SCALAR "[a]" ONE_WEIGHT, false);
    *scalar(&s, "a:weight") = 0x1p-10F;
    assert_true(run_scalar(&s, NNT_MODE_INFER, 0x1p20F, 0) == 0x1p10F);
}

static double train_once(const subject *s)
{
    harness_source samples = harness_samples(s->model->slots);
    nnt_step step = {.source = &samples.source, .learning_rate = 1};
    nnt_error err;
    assert_ok(nnt_session_run(s->session, NNT_MODE_TRAIN, 16, &step, &err), err);
    return step.loss;
}

/* The distance between two sessions' variables. */
static double distance(const subject *a, const subject *b)
{
    double sum = 0;
    for (size_t v = 0; v < a->model->variables.count; v++) {
        const nnt_variable *variable = a->model->variables.items[v];
        if (variable->role != NNT_WEIGHT)
            continue;
        const float *x = scalar(a, variable->name);
        const float *y = scalar(b, variable->name);
        for (size_t i = 0; i < nnt_shape_count(&variable->type.shape); i++)
            sum += pow((double)x[i] - y[i], 2);
    }
    return sqrt(sum);
}

static void expect_step_near_float32(const char *layers, const char *types, bool plain)
{
    SUBJECT start = subject_of("FP32-FP32", "cross", layers, false);
    SUBJECT full = subject_of("FP32-FP32", "cross", layers, false);
    SUBJECT half = subject_of(types, "cross", layers, plain);
    double loss = train_once(&full);
    double half_loss = train_once(&half);
    assert_float_equal(half_loss, loss, 2e-3);
    double error = distance(&full, &half) / distance(&full, &start);
    if (!(error > 1e-5 && error < 0.05))
        fail_msg("%s: the step differs from that of float32 by %g of its length", types, error);
}

TEST(a_step_is_near_that_of_float32_but_not_the_same)
{
    static const char *const types[] = {"FP16-FP16", "FP16-FP32", "FP32-FP16"};
    for (size_t i = 0; i < NNT_COUNT(types); i++) {
        expect_step_near_float32(dense_layers, types[i], false);
        expect_step_near_float32(residual_layers, types[i], false);
    }
    expect_step_near_float32(residual_layers, "FP16-FP16", true);
}

static subject randomized(const char *types, const char *layers)
{
    subject s = subject_of(types, "mse", layers, false);
    harness_randomize(nnt_session_machine(s.session)->arena, &s.model->variables);
    return s;
}

static void expect_case_near_float32(const char *layers)
{
    SUBJECT start = randomized("FP32-FP32", layers);
    SUBJECT full = randomized("FP32-FP32", layers);
    SUBJECT half = randomized("FP16-FP16", layers);
    train_once(&full);
    train_once(&half);
    double error = distance(&full, &half) / distance(&full, &start);
    if (!(error < 0.05))
        fail_msg("%s: the step differs from that of float32 by %g of its length", layers, error);
}

TEST(every_layer_trains_in_fp16)
{
    for (size_t i = 0; layer_case_lists[i]; i++) {
        for (const char *const *layers = layer_case_lists[i]; *layers; layers++)
            expect_case_near_float32(*layers);
    }
}

static double workspace_bytes(const char *types, const char *layers, size_t batch)
{
    SUBJECT s = subject_of(types, "cross", layers, false);
    nnt_program *program;
    nnt_error err;
    assert_ok(nnt_session_program(s.session, NNT_MODE_TRAIN, batch, &program, &err), err);
    return (double)nnt_program_plan(program)->size_bytes;
}

static void expect_workspace_within(const char *types, const char *layers, size_t batch,
                                    double most)
{
    double share =
        workspace_bytes(types, layers, batch) / workspace_bytes("FP32-FP32", layers, batch);
    if (share > most)
        fail_msg("%s needs %.2f of the workspace of float32", types, share);
}

TEST(half_activations_shrink_the_workspace)
{
    expect_workspace_within("FP16-FP16", dense_layers, 2048, 0.8);
    expect_workspace_within("FP16-FP16", residual_layers, 256, 0.8);
}

TEST(rounded_weights_are_not_kept_for_the_backward_pass)
{
    double one_weight_bytes = sizeof(float) * 64 * 64;
    assert_true(workspace_bytes("FP16-FP32", dense_layers, 1) <=
                workspace_bytes("FP32-FP32", dense_layers, 1) + one_weight_bytes);
}

TEST(quantised_types_are_refused)
{
    harness_expect_refusal("[model] model_tensor_type=QINT8-FP16 " SCALAR, "quantised");
    harness_expect_refusal("[model] model_tensor_type=FP16 " SCALAR, "FP16-FP16");
    harness_expect_refusal(SCALAR "[a]" ONE_WEIGHT "weight_dtype=QINT4", "[a] weight_dtype");
    harness_expect_refusal(SCALAR "[a] type=cast tensor_dtype=UINT8", "FP32 or FP16");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_are_used_rounded_while_small_updates_add_up_in_the_master),
        cmocka_unit_test(activations_and_their_gradients_are_rounded_between_layers),
        cmocka_unit_test(a_cast_rounds_both_ways_in_a_float32_model),
        cmocka_unit_test(inputs_stay_float32_since_they_may_be_indices),
        cmocka_unit_test(a_step_is_near_that_of_float32_but_not_the_same),
        cmocka_unit_test(every_layer_trains_in_fp16),
        cmocka_unit_test(half_activations_shrink_the_workspace),
        cmocka_unit_test(rounded_weights_are_not_kept_for_the_backward_pass),
        cmocka_unit_test(quantised_types_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
