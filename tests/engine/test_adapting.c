/* The keys that choose what to tune, and adapters. */
#include "tests/engine/harness.h"

#include <stdio.h>
#include <string.h>

#include "engine/runtime/merge.h"
#include "tests/engine/network_text.h"

#define SGD " [optimizer] type=sgd "
#define DENSE " type=fully_connected unit=3 "
#define STACK                                                                                      \
    SGD "[in] type=input input_shape=4 [fc1]" DENSE "[n] type=batch_normalization [fc2]" DENSE

enum {
    BATCH = 3
};

static nnt_model *model_with(const char *keys, const char *layers)
{
    NNT_AUTO_FREE char *text = nnt_format("[model] loss=mse %s %s", keys, layers);
    return harness_model(text);
}

static void expect_trained(const char *keys, const char *names)
{
    NNT_AUTO(nnt_model) model = model_with(keys, STACK);
    char found[400] = "";
    for (size_t i = 0; i < model->variables.count; i++) {
        size_t used = strlen(found);
        if (model->variables.items[i]->trained)
            snprintf(found + used, sizeof found - used, "%s ", model->variables.items[i]->name);
    }
    assert_string_equal(found, names);
}

TEST(patterns_choose_the_weights_that_train)
{
    expect_trained("freeze=fc1,N:*", "fc2:weight fc2:bias ");
    expect_trained("tune=fc[2-9]:w*", "fc2:weight ");
    expect_trained("tune=fc? freeze=*bias", "fc1:weight fc2:weight ");
    expect_trained("biases_only=true", "fc1:bias n:beta fc2:bias ");
    expect_trained("biases_only=true tune=fc2", "fc1:bias n:beta fc2:weight fc2:bias ");
    expect_trained("lora=fc1", "fc1:weight.lora_A fc1:weight.lora_B ");
    expect_trained("lora=fc1 tune=fc2:bias freeze=fc1",
                   "fc1:weight.lora_A fc1:weight.lora_B fc2:bias ");
}

TEST(a_pattern_that_chooses_nothing_is_refused)
{
    harness_expect_refusal("[model] freeze=fc1,fc2:wieght" STACK, "did you mean \"fc2:weight\"?");
    harness_expect_refusal("[model] tune=*head*" STACK, "tune: \"*head*\" matches no weight");
    harness_expect_refusal("[model] tune=fc2" STACK "trainable=false", "trainable = false");
    harness_expect_refusal("[model] lora=n" STACK, "not used by matrix products");
    harness_expect_refusal("[model] lora_rank=4" STACK, "needs the key lora");
    harness_expect_refusal("[model] lora=fc1 lora_rank=2000" STACK, "from 1 to 1024");
    harness_expect_refusal("[model] lora=fc1 lora_alpha=0" STACK, "above 0");
}

static float *values_of(nnt_session *session, const char *name)
{
    const nnt_variable *variable = nnt_variables_find(&nnt_session_model(session)->variables, name);
    assert_non_null(variable);
    return harness_values(nnt_session_machine(session)->arena, variable);
}

/* Returns the first output, if the mode gives it. */
static float *run(nnt_session *session, nnt_mode mode)
{
    const nnt_model *model = nnt_session_model(session);
    float *output = nnt_calloc(BATCH * nnt_shape_count(&model->outputs[0].shape), sizeof *output);
    harness_source samples = harness_samples(model->slots);
    nnt_step step = {.source = &samples.source, .learning_rate = 0.1, .outputs = &output};
    nnt_error err;
    assert_ok(nnt_session_run(session, mode, BATCH, &step, &err), err);
    return output;
}

static bool statistics_move(const char *keys)
{
    NNT_AUTO(nnt_model) model = model_with(keys, STACK);
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    free(run(session, NNT_MODE_TRAIN));
    NNT_AUTO_FREE float *mean = values_of(session, "n:moving_mean");
    return mean[0] != 0;
}

TEST(a_frozen_batch_norm_keeps_its_statistics)
{
    assert_true(statistics_move("freeze=fc1"));
    assert_false(statistics_move("freeze=n"));
    assert_false(statistics_move("lora=fc1"));
}

TEST(an_adapter_adds_the_scaled_product_of_its_factors)
{
    NNT_AUTO(nnt_model)
    model = model_with("lora=fc lora_rank=2 lora_alpha=6",
                       SGD "[in] type=input input_shape=4 [fc]" DENSE);
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    harness_randomize(nnt_session_machine(session)->arena, &model->variables);
    NNT_AUTO_FREE float *w = values_of(session, "fc:weight");
    NNT_AUTO_FREE float *bias = values_of(session, "fc:bias");
    NNT_AUTO_FREE float *a = values_of(session, "fc:weight.lora_A");
    NNT_AUTO_FREE float *b = values_of(session, "fc:weight.lora_B");
    NNT_AUTO_FREE float *y = run(session, NNT_MODE_INFER);

    float x[4];
    harness_source samples = harness_samples(model->slots);
    assert_int_equal(samples.source.read(&samples.source, 0, 0, 0, x, NULL), 0);
    for (size_t o = 0; o < 3; o++) {
        double want = bias[o];
        for (size_t i = 0; i < 4; i++)
            want += x[i] * (w[i * 3 + o] + 3 * (b[o * 2] * a[i] + b[o * 2 + 1] * a[4 + i]));
        assert_close(y[o], want, 1e-5);
    }
}

TEST(a_starts_within_the_root_of_its_inputs)
{
    NNT_AUTO(nnt_model)
    model = model_with("lora=fc lora_rank=4", SGD "[in] type=input input_shape=100 [fc]" DENSE);
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    NNT_AUTO_FREE float *a = values_of(session, "fc:weight.lora_A");
    float largest = 0;
    for (size_t i = 0; i < 400; i++)
        largest = fmaxf(largest, fabsf(a[i]));
    assert_true(largest > 0.09F && largest <= 0.1F);
}

#define LORA "lora=x lora_rank=2 lora_alpha=3"

static const char *const adaptable[] = {
    SGD "[in] type=input input_shape=1:2:5 [x]" DENSE,
    SGD "[in] type=input input_shape=5 [x]" DENSE "lora_rank=1 lora_alpha=2",
    SGD "[in] type=input input_shape=3 [x]" DENSE "[y]" DENSE "shared_from=x",
    SGD "[in] type=input input_shape=3:4:5 [x] type=conv2d filters=4 kernel_size=1,1",
    SGD "[in] type=input input_shape=2:5:4 [x] type=conv2d filters=3 kernel_size=3,2 stride=2,1 "
        "padding=same",
    SGD "[in] type=input input_shape=1:3:4 [x] type=multi_head_attention num_heads=2 "
        "input_layers=in,in,in",
    SGD "[in] type=input input_shape=1:3:4 [x] type=lstm unit=2",
};

#define STEPS "input x batch,4,3; "

static const char *const of_sequences[] = {
    STEPS "weight w 6,4,2; y = Conv x w; output y;",
    STEPS "weight w 6,2,2; y = Conv x w group=2; output y;",
    STEPS "weight w 4,5,2; y = ConvTranspose x w; output y;",
    STEPS "weight w 2,8,3; weight r 2,8,2; y = LSTM x w r layout=1 direction=bidirectional; "
          "output y;",
    STEPS "weight w 1,6,3; weight r 1,6,2; y = GRU x w r layout=1; output y;",
};

enum {
    ADAPTABLE = NNT_COUNT(adaptable) + NNT_COUNT(of_sequences)
};

static const char *text_of_case(size_t i)
{
    return i < NNT_COUNT(adaptable) ? adaptable[i] : of_sequences[i - NNT_COUNT(adaptable)];
}

static nnt_model *model_of_case(size_t i, bool adapted)
{
    if (i < NNT_COUNT(adaptable))
        return model_with(adapted ? LORA : "", text_of_case(i));
    return network_text_model(text_of_case(i), adapted ? "[model] loss=mse lora=* lora_rank=2 "
                                                         "lora_alpha=3 lora_sequences=true" SGD
                                                       : "[model] loss=mse" SGD);
}

/* A stored model's patterns must go on choosing the weights that its checkpoints were made for. */
TEST(weights_of_sequences_are_adapted_only_on_request)
{
    NNT_AUTO(nnt_model) model = NULL;
    nnt_error err;
    assert_true(network_text_read(of_sequences[0], "[model] lora=*" SGD, &model, &err) < 0);
    assert_non_null(strstr(err.message, "need lora_sequences = true"));
}

static void expect_outputs(nnt_session *session, const float *want, double tolerance)
{
    NNT_AUTO_FREE float *got = run(session, NNT_MODE_INFER);
    size_t count = BATCH * nnt_shape_count(&nnt_session_model(session)->outputs[0].shape);
    for (size_t i = 0; i < count; i++)
        assert_close(got[i], want[i], tolerance);
}

TEST(a_new_adapter_changes_nothing)
{
    for (size_t i = 0; i < ADAPTABLE; i++) {
        NNT_AUTO(nnt_model) plain = model_of_case(i, false);
        NNT_AUTO(nnt_session) plain_session = harness_session(plain, false);
        NNT_AUTO_FREE float *want = run(plain_session, NNT_MODE_INFER);
        NNT_AUTO(nnt_model) model = model_of_case(i, true);
        NNT_AUTO(nnt_session) session = harness_session(model, false);
        expect_outputs(session, want, 0);
    }
}

static nnt_session *random_session(const nnt_model *model)
{
    nnt_session *session = harness_session(model, false);
    harness_randomize(nnt_session_machine(session)->arena, &model->variables);
    return session;
}

TEST(adapters_follow_their_gradients_and_the_rest_stays)
{
    for (size_t i = 0; i < ADAPTABLE; i++) {
        NNT_AUTO(nnt_model) model = model_of_case(i, true);
        NNT_AUTO(nnt_session) session = random_session(model);
        harness_source samples = harness_samples(model->slots);
        nnt_program *program;
        nnt_error err;
        assert_ok(nnt_session_program(session, NNT_MODE_TRAIN, BATCH, &program, &err), err);
        harness_check_gradients(text_of_case(i), program, nnt_session_machine(session)->arena,
                                &model->variables, &samples.source);
    }
}

TEST(merged_weights_give_what_the_adapters_gave)
{
    for (size_t i = 0; i < ADAPTABLE; i++) {
        NNT_AUTO(nnt_model) model = model_of_case(i, true);
        nnt_session *apart = random_session(model);
        NNT_AUTO_FREE float *want = run(apart, NNT_MODE_INFER);
        nnt_session_free(apart);

        NNT_AUTO(nnt_session) merged = random_session(model);
        nnt_error err;
        assert_ok(nnt_session_merge_adapters(merged, NNT_MERGE_ALL_ADAPTERS, &err), err);
        expect_outputs(merged, want, 1e-5);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_choose_the_weights_that_train),
        cmocka_unit_test(a_pattern_that_chooses_nothing_is_refused),
        cmocka_unit_test(a_frozen_batch_norm_keeps_its_statistics),
        cmocka_unit_test(an_adapter_adds_the_scaled_product_of_its_factors),
        cmocka_unit_test(a_starts_within_the_root_of_its_inputs),
        cmocka_unit_test(weights_of_sequences_are_adapted_only_on_request),
        cmocka_unit_test(a_new_adapter_changes_nothing),
        cmocka_unit_test(adapters_follow_their_gradients_and_the_rest_stays),
        cmocka_unit_test(merged_weights_give_what_the_adapters_gave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
