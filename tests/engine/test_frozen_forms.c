/* Frozen weights in FP16 and int8, against float32. */
#include "tests/engine/harness.h"

#include <math.h>

#include "engine/passes/widen.h"

/* A tiled matrix, a filter, and a matrix whose last block is short. The gradient of [first] passes
 * through them all. */
#define LAYERS                                                                                     \
    "loss=mse batch_size=2 [optimizer] type=sgd "                                                  \
    "[first] type=conv2d input_shape=1:4:4 filters=48 kernel_size=1,1 "                            \
    "[filter] type=conv2d filters=48 kernel_size=3,3 padding=same flatten=true trainable=false "   \
    "[tiled] type=fully_connected unit=2801 trainable=false "                                      \
    "[short] type=fully_connected unit=7 trainable=false"

#define TABLE                                                                                      \
    "loss=mse batch_size=2 [optimizer] type=sgd "                                                  \
    "[index] type=embedding input_shape=1:1:5 in_dim=900 out_dim=50 trainable=false "              \
    "[first] type=fully_connected unit=3"

typedef struct {
    uint64_t resident_bytes;
    double loss;
    float steps[3]; /* What training did to the first values of the first trained weight. */
} outcome;

static outcome train_once(const char *form, const char *layers, bool swapped)
{
    NNT_AUTO_FREE char *text =
        nnt_format("[model] frozen_type=%s fsu=%s %s", form, swapped ? "true" : "false", layers);
    NNT_AUTO(nnt_model) model = harness_model(text);
    nnt_error err;
    assert_ok(nnt_model_narrow_frozen(model, &err), err);
    nnt_fit_request request = {model,
                               {harness_kernels(), 2},
                               .mode = NNT_MODE_TRAIN,
                               .batch = model->batch_size,
                               .arena_bytes = NNT_NO_LIMIT};
    NNT_AUTO(nnt_fit) fit = NULL;
    assert_ok(nnt_fit_new(&request, &fit, &err), err);
    nnt_session_options options = {harness_kernels(), 2, .fit = fit, .swap_dir = "/var/tmp"};
    NNT_AUTO(nnt_session) session = NULL;
    assert_ok(nnt_session_new(model, &options, &session, &err), err);
    nnt_session_initialize(session, 1);

    nnt_variable *const *trained = model->variables.items;
    while (!(*trained)->trained)
        trained++;
    nnt_arena *arena = nnt_session_machine(session)->arena;
    NNT_AUTO_FREE float *before = harness_values(arena, *trained);
    harness_source samples = harness_samples(model->slots);
    nnt_step step = {.source = &samples.source, .learning_rate = 100};
    assert_ok(nnt_session_run(session, NNT_MODE_TRAIN, model->batch_size, &step, &err), err);
    NNT_AUTO_FREE float *after = harness_values(arena, *trained);

    outcome result = {fit->homes->resident_bytes, .loss = step.loss};
    for (size_t i = 0; i < NNT_COUNT(result.steps); i++)
        result.steps[i] = after[i] - before[i];
    return result;
}

static void check_form(const char *layers, const outcome *exact, const char *form, double share,
                       double error)
{
    outcome narrow = train_once(form, layers, false);
    assert_true((double)narrow.resident_bytes <= share * (double)exact->resident_bytes);
    assert_true(narrow.loss != exact->loss);
    assert_true(fabs(narrow.loss - exact->loss) <= error * exact->loss);
    double size = 0;
    double difference = 0;
    for (size_t i = 0; i < NNT_COUNT(narrow.steps); i++) {
        size += fabsf(exact->steps[i]);
        difference += fabsf(narrow.steps[i] - exact->steps[i]);
    }
    assert_true(size > 0 && difference <= error * size);

    outcome swapped = train_once(form, layers, true);
    assert_true(swapped.loss == narrow.loss);
    assert_memory_equal(swapped.steps, narrow.steps, sizeof narrow.steps);
}

static void narrow_matrices_and_filters_are_small_and_close(void **state)
{
    (void)state;
    outcome exact = train_once("fp32", LAYERS, false);
    check_form(LAYERS, &exact, "fp16", 0.51, 2e-3);
    check_form(LAYERS, &exact, "int8", 0.27, 3e-2);
}

static void a_narrow_table_is_small_and_close(void **state)
{
    (void)state;
    outcome exact = train_once("fp32", TABLE, false);
    check_form(TABLE, &exact, "fp16", 0.54, 2e-3);
    check_form(TABLE, &exact, "int8", 0.3, 3e-2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(narrow_matrices_and_filters_are_small_and_close),
        cmocka_unit_test(a_narrow_table_is_small_and_close),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
