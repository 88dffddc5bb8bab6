/* Walks the layer table and checks each layer's gradients against central differences. */
#include "tests/engine/harness.h"

#include "tests/engine/layer_cases/cases.h"

static const nnt_layer_def *tested_layer(const char *text)
{
    NNT_AUTO(nnt_model) model = harness_model(text);
    nnt_layer *layer;
    nnt_error err;
    assert_ok(nnt_model_find_layer(model, "x", model->layers[0]->section, NULL, &layer, &err), err);
    return layer->def;
}

static void check_case(const char *layers, const char *trainable)
{
    NNT_AUTO_FREE char *text =
        nnt_format("[model] loss=mse [optimizer] type=sgd %s [x] trainable=%s", layers, trainable);
    NNT_AUTO(nnt_model) model = harness_model(text);
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    nnt_arena *arena = nnt_session_machine(session)->arena;
    harness_randomize(arena, &model->variables);
    harness_source samples = harness_samples(model->slots);
    nnt_program *program;
    nnt_error err;
    assert_ok(nnt_session_program(session, NNT_MODE_TRAIN, 3, &program, &err), err);
    harness_check_gradients(text, program, arena, &model->variables, &samples.source);
}

static void check_all(const char *trainable)
{
    for (size_t i = 0; layer_case_lists[i]; i++) {
        for (const char *const *text = layer_case_lists[i]; *text; text++)
            check_case(*text, trainable);
    }
}

TEST(trained_layers_have_correct_gradients)
{
    check_all("true");
}

TEST(frozen_layers_pass_gradients_back_and_stay_unchanged)
{
    check_all("false");
}

static bool has_case(const nnt_layer_def *def)
{
    for (size_t i = 0; layer_case_lists[i]; i++) {
        for (const char *const *text = layer_case_lists[i]; *text; text++) {
            if (strstr(*text, def->type) && tested_layer(*text) == def)
                return true;
        }
    }
    return false;
}

TEST(every_layer_has_a_case)
{
    for (const nnt_layer_def *const *def = nnt_layer_table; *def; def++) {
        if (!has_case(*def))
            fail_msg("%s has no gradient case", (*def)->type);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trained_layers_have_correct_gradients),
        cmocka_unit_test(frozen_layers_pass_gradients_back_and_stay_unchanged),
        cmocka_unit_test(every_layer_has_a_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
