/* Optimizers, schedules and what happens to a gradient on its way to them. */
#include "engine/runtime/loss_scaler.h"
#include "tests/engine/harness.h"

/* With the input 1 and the label 0, y = w + b, and both gradients are 2 y. */
#define LINE                                                                                       \
    " [in] type=input input_shape=1 [fc] type=fully_connected unit=1 weight_initializer=ones "     \
    "bias_initializer=ones "
#define SGD " [optimizer] type=sgd "
#define SCHEDULE "[learningratescheduler] type="

typedef struct {
    nnt_model *model;
    nnt_session *session;
} trainee;

static trainee trainee_of(const char *text, bool plain)
{
    nnt_model *model = harness_model(text);
    return (trainee){model, harness_session(model, plain)};
}

static void trainee_clear(trainee *t)
{
    nnt_session_free(t->session);
    nnt_model_free(t->model);
}

#define AUTO_TRAINEE __attribute__((cleanup(trainee_clear))) trainee

static float value_of(const trainee *t, const char *name)
{
    const nnt_variable *variable = nnt_variables_find(&t->model->variables, name);
    assert_non_null(variable);
    NNT_AUTO_FREE float *values = harness_values(nnt_session_machine(t->session)->arena, variable);
    return values[0];
}

static nnt_flow step_with(const trainee *t, size_t batch, const float *inputs, nnt_step *step)
{
    static const float labels[2];
    const float *const fixed[] = {inputs, labels};
    harness_source samples = harness_samples(t->model->slots);
    samples.fixed = fixed;
    step->source = &samples.source;
    nnt_error err;
    assert_ok(nnt_session_run(t->session, NNT_MODE_TRAIN, batch, step, &err), err);
    step->source = NULL;
    return step->flow;
}

static void step_at(const trainee *t, uint64_t iteration, double rate)
{
    step_with(t, 1, (float[]){1}, &(nnt_step){.iteration = iteration, .learning_rate = rate});
}

TEST(schedules_give_the_rates_of_their_formulas)
{
    static const struct {
        const char *text;
        double rates[6];
    } cases[] = {
        {SCHEDULE "constant learning_rate=2 warmup_steps=4", {0.5, 1, 1.5, 2, 2, 2}},
        {SCHEDULE "exponential learning_rate=8 decay_rate=0.25 decay_steps=2",
         {8, 4, 2, 1, 0.5, 0.25}},
        {SGD "learning_rate=8 decay_rate=0.25 decay_steps=2", {8, 4, 2, 1, 0.5, 0.25}},
        {"[model] optimizer=sgd learning_rate=8 decay_rate=0.5 decay_steps=1 beta1=0.5",
         {8, 4, 2, 1, 0.5, 0.25}},
        {"[model] learning_rate=8" SGD "learning_rate=3", {3, 3, 3, 3, 3, 3}},
        {"[model] optimizer=sgd learning_rate=3 " SCHEDULE "constant learning_rate=8",
         {3, 3, 3, 3, 3, 3}},
        {SCHEDULE "step learning_rate=3,2,1 iteration=1,3", {3, 3, 2, 2, 1, 1}},
        {SCHEDULE "cosine max_learning_rate=5 min_learning_rate=1 decay_steps=3",
         {5, 4, 2, 5, 4, 2}},
        {SCHEDULE "linear max_learning_rate=5 min_learning_rate=1 decay_steps=4 warmup_steps=2",
         {2.5, 4, 3, 2, 1, 1}},
    };
    for (size_t c = 0; c < NNT_COUNT(cases); c++) {
        NNT_AUTO_FREE char *text = nnt_format("%s" LINE, cases[c].text);
        NNT_AUTO(nnt_model) model = harness_model(text);
        for (size_t i = 0; i < NNT_COUNT(cases[c].rates); i++)
            assert_close(nnt_schedule_rate(&model->schedule, i), cases[c].rates[i], 1e-12);
    }
}

TEST(contradictory_keys_are_refused)
{
    harness_expect_refusal(SGD "decay_rate=0.5" LINE, "decay_rate: it needs decay_steps too");
    harness_expect_refusal(SGD "decay_rate=0.5 decay_steps=2 " SCHEDULE
                               "constant learning_rate=1" LINE,
                           "keep only one");
    harness_expect_refusal("[model] optimizer=adam" SGD LINE, "also an [optimizer] section");
    harness_expect_refusal(SCHEDULE "step learning_rate=1,2 iteration=1,2" LINE,
                           "found 2 rates, expected 3");
    harness_expect_refusal(SCHEDULE "step learning_rate=1,2,3 iteration=2,2" LINE, "increasing");
    harness_expect_refusal("[model] loss_scale=-1" LINE, "from 1e-6 to 1e30");
    harness_expect_refusal("[model] gradient_accumulation=0" LINE, "gradient_accumulation");
}

TEST(momentum_carries_decayed_gradients_as_in_pytorch)
{
    AUTO_TRAINEE t = trainee_of("[model] loss=mse" SGD "momentum=0.5" LINE "weight_decay=1", false);
    step_at(&t, 0, 0.1); /* The velocities become 5 and 4. */
    step_at(&t, 1, 0.1); /* y = 1.1, so they become 2.5 + 2.2 + 0.5 and 2 + 2.2. */
    assert_close(value_of(&t, "fc:weight"), 0.5 - 0.52, 1e-6);
    assert_close(value_of(&t, "fc:bias"), 0.6 - 0.42, 1e-6);

    NNT_AUTO(nnt_model) without = harness_model(SGD "momentum=0" LINE);
    assert_int_equal(without->variables.count, 2);
}

TEST(adamw_shrinks_weights_and_applies_a_layers_decay_only_if_clipped_or_fp16)
{
#define ADAMW " [optimizer] type=adamw weight_decay=2 beta1=0" LINE "weight_decay=3"
    AUTO_TRAINEE unclipped = trainee_of("[model] loss=mse" ADAMW, false);
    AUTO_TRAINEE clipped = trainee_of("[model] loss=mse clip_grad_by_norm=100" ADAMW, false);
    AUTO_TRAINEE half = trainee_of("[model] loss=mse" ADAMW " weight_dtype=fp16", false);
    step_at(&half, 0, 0.1);
    step_at(&unclipped, 0, 0.1);
    step_at(&clipped, 0, 0.1);
    assert_close(value_of(&unclipped, "fc:bias"), 0.8 - 0.1, 1e-5);
    assert_close(value_of(&unclipped, "fc:weight:m"), 4, 1e-6);
    assert_close(value_of(&clipped, "fc:weight:m"), 7, 1e-6);
    assert_close(value_of(&half, "fc:weight:m"), 7, 1e-6);
}

/* Every weight is 1, so every gradient is 2. */
#define CHAIN(a, b, c) SGD "[in] type=input input_shape=1" LINK("a", a) LINK("b", b) LINK("c", c)
#define LINK(name, keys)                                                                           \
    " [" name "] type=fully_connected unit=1 weight_initializer=ones disable_bias=true " keys

TEST(clipped_layers_share_one_norm_and_the_models_limit_wins)
{
#define LIMITS CHAIN("clip_grad_by_norm=1", "", "clip_grad_by_norm=2")
    for (int plain = 0; plain < 2; plain++) {
        AUTO_TRAINEE layers = trainee_of("[model] loss=mse" LIMITS, plain);
        step_at(&layers, 0, 1);
        assert_close(value_of(&layers, "a:weight"), 1 - 2 / sqrt(8), 1e-5);
        assert_close(value_of(&layers, "b:weight"), -1, 1e-5);
        assert_close(value_of(&layers, "c:weight"), 1 - 4 / sqrt(8), 1e-5);

        AUTO_TRAINEE whole = trainee_of("[model] loss=mse clip_grad_by_norm=3" LIMITS, plain);
        step_at(&whole, 0, 1);
        assert_close(value_of(&whole, "a:weight"), 1 - 6 / sqrt(12), 1e-5);
        assert_close(value_of(&whole, "b:weight"), 1 - 6 / sqrt(12), 1e-5);
    }
}

TEST(dynamic_fine_tuning_skips_only_the_layers_whose_update_is_small)
{
    for (int plain = 0; plain < 2; plain++) {
        AUTO_TRAINEE t = trainee_of(
            "[model] loss=mse dynamic_fine_tuning_threshold=0.1" CHAIN("", "", ""), plain);
        /* The gradients are then 32, 8 and 32, so the relative sizes are 0.32, 0.02 and 0.32. */
        nnt_arena_write(nnt_session_machine(t.session)->arena,
                        nnt_variables_find(&t.model->variables, "b:weight"), 0, 1, (float[]){4});
        step_at(&t, 0, 0.01);
        assert_close(value_of(&t, "a:weight"), 0.68, 1e-6);
        assert_close(value_of(&t, "b:weight"), 4, 0);
        assert_close(value_of(&t, "c:weight"), 0.68, 1e-6);
    }
}

TEST(an_overflow_changes_nothing_and_a_scale_that_fits_is_divided_out)
{
#define NORMED                                                                                     \
    SGD "[in] type=input input_shape=1 [norm] type=batch_normalization momentum=0.5 "              \
        "[fc] type=fully_connected unit=1 weight_initializer=ones"
    static const float inputs[] = {1, 3};
    for (int plain = 0; plain < 2; plain++) {
        AUTO_TRAINEE scaled = trainee_of("[model] loss=mse loss_scale=8" NORMED, plain);
        AUTO_TRAINEE unscaled = trainee_of("[model] loss=mse" NORMED, plain);
        nnt_step step = {.learning_rate = 0.1, .loss_scale = 3e38};
        assert_int_equal(step_with(&scaled, 2, inputs, &step), NNT_FLOW_OVERFLOWED);
        step.loss_scale = 1024;
        assert_int_equal(step_with(&scaled, 2, inputs, &step), NNT_FLOW_RUNNING);
        step_with(&unscaled, 2, inputs, &step);
        for (size_t i = 0; i < scaled.model->variables.count; i++) {
            const char *name = scaled.model->variables.items[i]->name;
            assert_close(value_of(&scaled, name), value_of(&unscaled, name), 0);
        }
    }
}

TEST(the_scale_halves_on_overflow_and_doubles_after_2000_good_steps)
{
    nnt_loss_scaler scaler = {.scale = 8, .good_steps = 1999};
    assert_true(nnt_loss_scaler_back_off(&scaler));
    for (int i = 0; i < 2000; i++) {
        assert_close(scaler.scale, 4, 0);
        nnt_loss_scaler_succeed(&scaler);
    }
    assert_close(scaler.scale, 8, 0);

    scaler.scale = NNT_LEAST_LOSS_SCALE;
    assert_false(nnt_loss_scaler_back_off(&scaler));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(schedules_give_the_rates_of_their_formulas),
        cmocka_unit_test(contradictory_keys_are_refused),
        cmocka_unit_test(momentum_carries_decayed_gradients_as_in_pytorch),
        cmocka_unit_test(adamw_shrinks_weights_and_applies_a_layers_decay_only_if_clipped_or_fp16),
        cmocka_unit_test(clipped_layers_share_one_norm_and_the_models_limit_wins),
        cmocka_unit_test(dynamic_fine_tuning_skips_only_the_layers_whose_update_is_small),
        cmocka_unit_test(an_overflow_changes_nothing_and_a_scale_that_fits_is_divided_out),
        cmocka_unit_test(the_scale_halves_on_overflow_and_doubles_after_2000_good_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
