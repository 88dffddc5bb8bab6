/* Weights that are stored in panels for inference. */
#include "tests/engine/harness.h"

#include "engine/plan/panels.h"

/* Its products are of a whole number of panels, of no such number, and of one row a sample. */
static const char text[] =
    "[in] type=input input_shape=1:7:300 [wide] type=fully_connected unit=96 activation=relu "
    "[next] type=fully_connected unit=96 [sum] type=addition input_layers=wide,next "
    "[odd] type=fully_connected unit=33 flatten=true "
    "[out] type=fully_connected unit=32";

enum {
    OUTPUTS = 32,
    MAX_BATCH = 45,
};

static nnt_model *model_in_panels(const char *description, const nnt_kernels *kernels)
{
    nnt_model *model = harness_model(description);
    nnt_error err;
    assert_ok(nnt_model_store_in_panels(model, kernels, &err), err);
    return model;
}

static bool is_in_panels(const nnt_model *model, const char *name)
{
    return nnt_variables_find(&model->variables, name)->panel_columns != 0;
}

TEST(only_weights_that_gain_by_it_are_stored_in_panels)
{
    NNT_AUTO(nnt_model) model = model_in_panels(text, harness_kernels());
    assert_true(is_in_panels(model, "wide:weight"));
    assert_true(is_in_panels(model, "next:weight"));
    assert_false(is_in_panels(model, "wide:bias"));
    assert_false(is_in_panels(model, "odd:weight"));
    assert_false(is_in_panels(model, "out:weight"));
}

TEST(a_weight_with_another_kind_of_reader_stays_as_it_is)
{
    NNT_AUTO(nnt_model)
    model = model_in_panels("[in] type=input input_shape=1:8:32 [a] type=fully_connected unit=32 "
                            "[mean] type=reduce_mean axis=2 "
                            "[b] type=fully_connected unit=32 shared_from=a",
                            harness_kernels());
    assert_false(is_in_panels(model, "a:weight"));
}

TEST(a_weight_in_panels_reads_back_in_row_major_order)
{
    NNT_AUTO(nnt_model) usual = harness_model(text);
    NNT_AUTO(nnt_model) served = model_in_panels(text, harness_kernels());
    NNT_AUTO(nnt_session) usual_session = harness_session(usual, false);
    NNT_AUTO(nnt_session) served_session = harness_session(served, false);
    NNT_AUTO_FREE float *expected =
        harness_values(nnt_session_machine(usual_session)->arena, usual->variables.items[0]);
    float found[100];
    nnt_arena_read(nnt_session_machine(served_session)->arena, served->variables.items[0], 91,
                   NNT_COUNT(found), found);
    assert_memory_equal(found, expected + 91, sizeof found);
}

static void infer(const nnt_model *model, bool plain, size_t batch, float *y)
{
    NNT_AUTO(nnt_session) session = harness_session(model, plain);
    harness_randomize(nnt_session_machine(session)->arena, &model->variables);
    harness_source samples = harness_samples(model->slots);
    nnt_step step = {.source = &samples.source, .outputs = &y};
    nnt_error err;
    assert_ok(nnt_session_run(session, NNT_MODE_INFER, batch, &step, &err), err);
}

static void compare_outputs(bool plain, size_t batch)
{
    NNT_AUTO(nnt_model) usual = harness_model(text);
    NNT_AUTO(nnt_model)
    served = model_in_panels(text, plain ? &nnt_kernels_ref : harness_kernels());
    float expected[MAX_BATCH * OUTPUTS];
    float found[MAX_BATCH * OUTPUTS];
    infer(usual, plain, batch, expected);
    infer(served, plain, batch, found);
    for (size_t i = 0; i < batch * OUTPUTS; i++)
        assert_close(found[i], expected[i], 1e-3);
}

TEST(panels_do_not_change_the_outputs)
{
    compare_outputs(true, 1);
    compare_outputs(false, 1);
    compare_outputs(false, MAX_BATCH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_weights_that_gain_by_it_are_stored_in_panels),
        cmocka_unit_test(a_weight_with_another_kind_of_reader_stays_as_it_is),
        cmocka_unit_test(a_weight_in_panels_reads_back_in_row_major_order),
        cmocka_unit_test(panels_do_not_change_the_outputs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
