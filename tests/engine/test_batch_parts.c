/* What lets a batch be split: unless an op is marked as mixing samples, a step over the whole batch
 * equals the steps over its parts, averaged by their sizes. */
#include "tests/engine/harness.h"

#include "tests/engine/layer_cases/cases.h"

enum {
    BATCH = 3,
    POSITION = 6,
};

static const char *const random_cases[] = {
    SEQUENCE "[x] type=dropout dropout_rate=0.5 distribute=true",
    IMAGE "[x] type=dropout dropout_rate=0.5",
    "[in] type=input input_shape=1:4:6 [f] type=preprocess_flip distribute=true "
    "[x] type=fully_connected unit=2",
    NULL,
};

static const char *const *const lists[] = {
    core_layer_cases,      tensor_layer_cases,    image_layer_cases, attention_layer_cases,
    recurrent_layer_cases, precision_layer_cases, random_cases};

typedef struct {
    double loss;
    double *values; /* Of all variables, one after another. */
    size_t count;
    bool mixes_samples;
} outcome;

static bool mixes_samples(const nnt_graph *graph)
{
    for (size_t n = 0; n < graph->nodes.count; n++) {
        if (graph->nodes.items[n]->op->flags & NNT_OP_MIXES_SAMPLES)
            return true;
    }
    return false;
}

/* SGD is linear in the gradient, so averaging the new weights averages the gradients. */
static void add_part(const nnt_model *model, size_t first, size_t samples, outcome *sum)
{
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    nnt_arena *arena = nnt_session_machine(session)->arena;
    harness_randomize(arena, &model->variables);
    harness_source source = harness_samples(model->slots);
    nnt_step step = {.source = &source.source,
                     .position = POSITION + first,
                     .first_sample = first,
                     .samples = samples,
                     .seed = 5,
                     .learning_rate = 1};
    nnt_program *program;
    nnt_error err;
    assert_ok(nnt_session_program(session, NNT_MODE_TRAIN, samples, &program, &err), err);
    assert_ok(nnt_program_run(program, &step, &err), err);

    double share = (double)samples / BATCH;
    sum->loss += share * step.loss;
    sum->mixes_samples = mixes_samples(nnt_program_graph(program));
    double *next = sum->values;
    for (size_t v = 0; v < model->variables.count; v++) {
        const nnt_variable *variable = model->variables.items[v];
        NNT_AUTO_FREE float *values = harness_values(arena, variable);
        for (size_t i = 0; i < nnt_shape_count(&variable->type.shape); i++)
            *next++ += share * values[i];
    }
}

/* The caller frees its values. */
static outcome step_in_parts(const nnt_model *model, size_t part_size)
{
    outcome sum = {0};
    for (size_t v = 0; v < model->variables.count; v++)
        sum.count += nnt_shape_count(&model->variables.items[v]->type.shape);
    sum.values = nnt_calloc(sum.count, sizeof *sum.values);
    assert_non_null(sum.values);
    for (size_t first = 0; first < BATCH; first += part_size)
        add_part(model, first, BATCH - first < part_size ? BATCH - first : part_size, &sum);
    return sum;
}

static bool is_near(double a, double b)
{
    return fabs(a - b) <= 1e-5 * (1 + fabs(b));
}

static bool parts_agree(const nnt_model *model, size_t part_size, const outcome *whole)
{
    outcome parts = step_in_parts(model, part_size);
    bool agree = is_near(parts.loss, whole->loss);
    for (size_t i = 0; i < parts.count; i++)
        agree &= is_near(parts.values[i], whole->values[i]);
    free(parts.values);
    return agree;
}

static void check_case(const char *layers)
{
    NNT_AUTO_FREE char *text =
        nnt_format("[model] loss=mse batch_size=%d [optimizer] type=sgd %s", BATCH, layers);
    NNT_AUTO(nnt_model) model = harness_model(text);
    outcome whole = step_in_parts(model, BATCH);
    for (size_t part_size = 1; part_size < BATCH && !whole.mixes_samples; part_size++) {
        if (!parts_agree(model, part_size, &whole))
            fail_msg("parts of %zu change the step of %s", part_size, text);
    }
    free(whole.values);
}

TEST(every_layer_splits_exactly_or_is_marked)
{
    for (size_t i = 0; i < NNT_COUNT(lists); i++) {
        for (const char *const *text = lists[i]; *text; text++)
            check_case(*text);
    }
}

TEST(what_sums_over_the_batch_is_marked_and_does_not_split)
{
    static const char *const cases[] = {
        "[model] loss=mse " VECTOR "[x] type=batch_normalization",
        "[model] loss=mse " VECTOR "[in] normalization=true",
        "[model] " VECTOR "[x] type=constant_derivative",
    };
    for (size_t i = 0; i < NNT_COUNT(cases); i++) {
        NNT_AUTO_FREE char *text = nnt_format("%s [optimizer] type=sgd", cases[i]);
        NNT_AUTO(nnt_model) model = harness_model(text);
        outcome whole = step_in_parts(model, BATCH);
        assert_true(whole.mixes_samples);
        assert_false(parts_agree(model, 2, &whole));
        free(whole.values);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layer_splits_exactly_or_is_marked),
        cmocka_unit_test(what_sums_over_the_batch_is_marked_and_does_not_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
