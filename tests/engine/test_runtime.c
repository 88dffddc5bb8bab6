/* Sessions: allocation, initial values, sample order and extreme inputs. */
#include "tests/engine/harness.h"

#include "engine/runtime/shuffle.h"

TEST(a_step_allocates_nothing)
{
    NNT_AUTO(nnt_model)
    model = harness_model(
        "[model] loss=cross [in] type=input input_shape=3:12:12 "
        "[c] type=conv2d filters=20 kernel_size=3,3 [n] type=batch_normalization activation=relu "
        "[p] type=pooling2d pooling=max pool_size=2,2 flatten=true [d] type=dropout "
        "dropout_rate=0.1 [out] type=fully_connected unit=4 activation=softmax");
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    harness_source samples = harness_samples(model->slots);
    nnt_step step = {.source = &samples.source, .learning_rate = 0.001};
    nnt_program *program;
    nnt_error err;
    assert_ok(nnt_session_program(session, NNT_MODE_TRAIN, 8, &program, &err), err);
    assert_ok(nnt_session_program(session, NNT_MODE_TRAIN, 3, &program, &err), err);

    size_t before = nnt_allocation_count();
    for (; step.iteration < 4; step.iteration++)
        assert_ok(nnt_session_run(session, NNT_MODE_TRAIN, step.iteration % 2 ? 3 : 8, &step, &err),
                  err);
    assert_int_equal(nnt_allocation_count(), before);
}

TEST(initializers_have_their_variance)
{
    /* A 3x3 filter from 40 to 60 channels has fans of 360 and 540. */
    static const struct {
        const char *name;
        double variance;
    } cases[] = {
        {"lecun_normal", 1.0 / 360},  {"lecun_uniform", 1.0 / 360 / 3},
        {"xavier_normal", 2.0 / 900}, {"xavier_uniform", 2.0 / 900},
        {"he_normal", 2.0 / 360},     {"he_uniform", 2.0 / 360},
    };
    for (size_t c = 0; c < NNT_COUNT(cases); c++) {
        NNT_AUTO_FREE char *text = nnt_format(
            "[c] type=conv2d input_shape=40:3:3 filters=60 kernel_size=3 weight_initializer=%s",
            cases[c].name);
        NNT_AUTO(nnt_model) model = harness_model(text);
        NNT_AUTO(nnt_session) session = harness_session(model, false);
        NNT_AUTO_FREE float *w =
            harness_values(nnt_session_machine(session)->arena, model->variables.items[0]);
        size_t count = nnt_shape_count(&model->variables.items[0]->type.shape);
        double sum = 0;
        double squares = 0;
        for (size_t i = 0; i < count; i++) {
            sum += w[i];
            squares += w[i] * w[i];
        }
        assert_close(sum / (double)count / sqrt(cases[c].variance), 0, 0.03);
        assert_close(squares / (double)count / cases[c].variance, 1, 0.02);
    }
}

TEST(shuffling_visits_each_sample_once)
{
    static const size_t counts[] = {1, 2, 3, 4, 5, 16, 17, 1000};
    for (size_t c = 0; c < NNT_COUNT(counts); c++) {
        bool seen[1000] = {0};
        size_t unmoved = 0;
        for (size_t i = 0; i < counts[c]; i++) {
            uint64_t sample = nnt_shuffle(c, counts[c], i);
            assert_true(sample < counts[c] && !seen[sample]);
            seen[sample] = true;
            unmoved += sample == i;
        }
        assert_in_range(unmoved, 0, 6);
    }
}

static void run_on(const char *text, nnt_mode mode, size_t batch, const float *const *data,
                   nnt_step *step)
{
    NNT_AUTO(nnt_model) model = harness_model(text);
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    harness_source samples = harness_samples(model->slots);
    samples.fixed = data;
    step->source = &samples.source;
    nnt_error err;
    assert_ok(nnt_session_run(session, mode, batch, step, &err), err);
    step->source = NULL;
}

TEST(cross_entropy_is_exact_for_extreme_logits)
{
    const float *data[] = {(float[]){1e4F, -1e4F}, (float[]){0, 1}};
    nnt_step step = {0};
    run_on("[in] type=cross_softmax input_shape=2", NNT_MODE_EVAL, 1, data, &step);
    assert_close(step.loss, 2e4, 1e-6);
    run_on("[in] type=cross_sigmoid input_shape=2", NNT_MODE_EVAL, 1, data, &step);
    assert_close(step.loss, 1e4, 1e-6);
    assert_int_equal(step.correct, 0);
}

TEST(a_single_output_is_right_on_its_side_of_one_half)
{
    const float *data[] = {(float[]){2, -2, 2}, (float[]){1, 0, 0}};
    nnt_step step = {0};
    run_on("[in] type=cross_sigmoid input_shape=1", NNT_MODE_EVAL, 3, data, &step);
    assert_int_equal(step.correct, 2);
}

TEST(inputs_are_rescaled_as_in_nntrainer)
{
    const float *data[] = {(float[]){1, 3, 5, 5}};
    float y[4];
    nnt_step step = {.outputs = (float *[]){y}};
    run_on("[in] type=input input_shape=2 normalization=true", NNT_MODE_INFER, 2, data, &step);
    assert_memory_equal(y, ((float[]){0, 0.5F, 1, 1}), sizeof y);
    run_on("[in] type=input input_shape=2 standardization=true", NNT_MODE_INFER, 2, data, &step);
    assert_close(y[0], -sqrt(2), 1e-6);
    assert_close(y[1], sqrt(2), 1e-6);
    assert_true(y[2] == 0 && y[3] == 0);
}

TEST(correct_samples_are_counted_over_several_threads)
{
    enum {
        CLASSES = 9000
    };
    static float scores[5][CLASSES];
    static float labels[5][CLASSES];
    for (size_t sample = 0; sample < 5; sample++) {
        scores[sample][sample] = 1;
        labels[sample][sample == 2 ? 0 : sample] = 1;
    }
    nnt_step step = {0};
    run_on("[in] type=cross_softmax input_shape=9000", NNT_MODE_EVAL, 5,
           (const float *[]){scores[0], labels[0]}, &step);
    assert_int_equal(step.correct, 4);
}

TEST(a_growing_arena_keeps_its_values_and_the_alignment_of_huge_pages)
{
    NNT_AUTO(nnt_model) model = harness_model("[in] type=fully_connected input_shape=9 unit=7");
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    nnt_arena *arena = nnt_session_machine(session)->arena;
    const nnt_variable *weight = model->variables.items[0];
    NNT_AUTO_FREE float *before = harness_values(arena, weight);
    for (size_t size_bytes = 1000; size_bytes < 20000000; size_bytes *= 7) {
        nnt_error err;
        assert_ok(nnt_arena_reserve(arena, size_bytes, 0, &err), err);
        memset(nnt_arena_workspace(arena), 1, size_bytes);
        char *base = nnt_arena_workspace(arena) - nnt_arena_homes(arena)->resident_bytes;
        assert_int_equal((uintptr_t)base % (2 << 20), 0);
        assert_memory_equal(nnt_arena_variable(arena, weight), before,
                            nnt_type_bytes(&weight->type));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_allocates_nothing),
        cmocka_unit_test(initializers_have_their_variance),
        cmocka_unit_test(shuffling_visits_each_sample_once),
        cmocka_unit_test(cross_entropy_is_exact_for_extreme_logits),
        cmocka_unit_test(a_single_output_is_right_on_its_side_of_one_half),
        cmocka_unit_test(inputs_are_rescaled_as_in_nntrainer),
        cmocka_unit_test(correct_samples_are_counted_over_several_threads),
        cmocka_unit_test(a_growing_arena_keeps_its_values_and_the_alignment_of_huge_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
