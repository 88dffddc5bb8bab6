/* The attention layers' values, against their formulas in double precision. */
#include "tests/engine/harness.h"

enum {
    BATCH = 2,
    MAX_INPUTS = 4,
    MAX_VALUES = 1 << 17,
};

/* The inputs are the layers [a] to [d], in that order. */
#define INPUTS(a, b, c)                                                                            \
    "[a] type=input input_shape=" a " [b] type=input input_shape=" b                               \
    " [c] type=input input_shape=" c " "
#define FOURTH(d) "[d] type=input input_shape=" d " "
#define SECOND_OUTPUT " [out] type=flatten input_layers=x(1)"

static float inputs[MAX_INPUTS][MAX_VALUES];
static float output[MAX_VALUES];

static int fill_inputs(void **state)
{
    (void)state;
    for (size_t input = 0; input < MAX_INPUTS; input++) {
        for (size_t i = 0; i < MAX_VALUES; i++)
            inputs[input][i] = harness_value(input + 50, i);
    }
    return 0;
}

static nnt_session *seeded_session(const nnt_model *model)
{
    nnt_session *session = harness_session(model, false);
    harness_randomize(nnt_session_machine(session)->arena, &model->variables);
    return session;
}

/* Returns the loss, against labels of zero. Inference fills `output` instead. */
static double run(nnt_session *session, nnt_mode mode)
{
    static const float zeros[MAX_VALUES];
    const nnt_model *model = nnt_session_model(session);
    const float *slots[MAX_INPUTS + 1];
    for (size_t i = 0; i < model->n_inputs; i++)
        slots[i] = inputs[model->slots[i].name[0] - 'a'];
    slots[model->n_inputs] = zeros;
    harness_source samples = harness_samples(model->slots);
    samples.fixed = slots;
    nnt_step step = {
        .source = &samples.source, .learning_rate = 0.01, .outputs = (float *[]){output}};
    nnt_error err;
    assert_ok(nnt_session_run(session, mode, BATCH, &step, &err), err);
    return step.loss;
}

static double run_once(const char *text, nnt_mode mode)
{
    NNT_AUTO(nnt_model) model = harness_model(text);
    NNT_AUTO(nnt_session) session = seeded_session(model);
    return run(session, mode);
}

/* x W + b for `rows` rows, with the model's variables `index` and, if `biased`, the next. */
static float *project(const nnt_session *session, size_t index, bool biased, const float *x,
                      size_t rows)
{
    nnt_arena *arena = nnt_session_machine(session)->arena;
    nnt_variable *const *variables = nnt_session_model(session)->variables.items;
    size_t depth = variables[index]->type.shape.dims[0];
    size_t width = variables[index]->type.shape.dims[1];
    NNT_AUTO_FREE float *weight = harness_values(arena, variables[index]);
    NNT_AUTO_FREE float *bias = biased ? harness_values(arena, variables[index + 1]) : NULL;
    float *y = nnt_calloc(rows * width, sizeof *y);
    assert_non_null(y);
    for (size_t i = 0; i < rows * width; i++) {
        double sum = bias ? bias[i % width] : 0;
        for (size_t k = 0; k < depth; k++)
            sum += (double)x[i / width * depth + k] * weight[k * width + i % width];
        y[i] = (float)sum;
    }
    return y;
}

typedef struct {
    size_t heads, queries, keys, key_width, value_width;
    double scale;
    bool causal;
    const float *query, *key, *value, *mask;
} formula;

static float expected[MAX_VALUES];
static double expected_weights[MAX_VALUES];

static void attend_from(const formula *f, size_t sample, size_t head, size_t row)
{
    size_t first = ((sample * f->heads + head) * f->queries + row) * f->keys;
    size_t query = (sample * f->queries + row) * f->heads + head;
    size_t key = sample * f->keys * f->heads + head;
    double *weights = expected_weights + first;
    double total = 0;
    for (size_t j = 0; j < f->keys; j++) {
        double score = f->mask ? f->mask[first + j] : 0;
        for (size_t k = 0; k < f->key_width; k++)
            score += f->scale * f->query[query * f->key_width + k] *
                     f->key[(key + j * f->heads) * f->key_width + k];
        weights[j] = f->causal && j > row ? 0 : exp(score);
        total += weights[j];
    }
    for (size_t j = 0; j < f->keys; j++)
        weights[j] /= total;
    for (size_t k = 0; k < f->value_width; k++) {
        double sum = 0;
        for (size_t j = 0; j < f->keys; j++)
            sum += weights[j] * f->value[(key + j * f->heads) * f->value_width + k];
        expected[query * f->value_width + k] = (float)sum;
    }
}

static void attend(const formula *f)
{
    for (size_t head = 0; head < BATCH * f->heads; head++) {
        for (size_t row = 0; row < f->queries; row++)
            attend_from(f, head / f->heads, head % f->heads, row);
    }
}

static void expect_output(const float *values, size_t per_sample)
{
    for (size_t i = 0; i < BATCH * per_sample; i++)
        assert_close(output[i], values[i], 1e-5);
}

TEST(attention_takes_query_value_and_key_in_that_order)
{
    run_once(INPUTS("1:3:4", "1:5:2", "1:5:4") "[x] type=attention input_layers=a,b,c",
             NNT_MODE_INFER);
    attend(&(formula){1, 3, 5, 4, 2, 1, false, inputs[0], inputs[2], inputs[1], NULL});
    expect_output(expected, 6);
}

TEST(a_causal_mask_holds_across_blocks_and_past_the_last_key)
{
    run_once(INPUTS("1:270:9", "1:141:1", "1:141:9") "[x] type=attention input_layers=a,b,c "
                                                     "scaled_dot_product=true causal_mask=true",
             NNT_MODE_INFER);
    attend(&(formula){1, 270, 141, 9, 1, 1.0 / 3, true, inputs[0], inputs[2], inputs[1], NULL});
    expect_output(expected, 270);
}

#define MASKED(mask)                                                                               \
    "[model] loss=mse [optimizer] type=sgd " INPUTS("1:130:5", "1:7:3", "1:7:2")                   \
        FOURTH(mask) "[x] type=multi_head_attention input_layers=a,b,c,d num_heads=2 "             \
                     "projected_key_dim=4 projected_value_dim=3 output_shape=9 "
#define MULTI_HEAD MASKED("2:130:7")

enum {
    QUERIES = 130,
    KEYS = 7,
    SCORES = QUERIES * KEYS,
};

/* Runs a model that starts with MASKED, and returns what output 0 should be. */
static float *infer_masked(const char *text, const float *mask, bool causal)
{
    NNT_AUTO(nnt_model) model = harness_model(text);
    NNT_AUTO(nnt_session) session = seeded_session(model);
    run(session, NNT_MODE_INFER);
    NNT_AUTO_FREE float *query = project(session, 0, true, inputs[0], (size_t)BATCH * QUERIES);
    NNT_AUTO_FREE float *key = project(session, 2, true, inputs[1], (size_t)BATCH * KEYS);
    NNT_AUTO_FREE float *value = project(session, 4, true, inputs[2], (size_t)BATCH * KEYS);
    attend(&(formula){2, QUERIES, KEYS, 4, 3, 0.5, causal, query, key, value, mask});
    return project(session, 6, true, expected, (size_t)BATCH * QUERIES);
}

static float *infer_multi_head(const char *text)
{
    return infer_masked(text, inputs[3], false);
}

TEST(multi_head_attention_follows_its_formula_without_dropout_in_inference)
{
    NNT_AUTO_FREE float *y = infer_multi_head(MULTI_HEAD "dropout_rate=0.5");
    expect_output(y, (size_t)QUERIES * 9);
}

/* Makes the mask, which has these sizes, into one for each head and query. */
static const float *repeated_mask(size_t heads, size_t queries)
{
    static float mask[BATCH * 2 * SCORES];
    for (size_t row = 0; row < (size_t)BATCH * 2 * QUERIES; row++) {
        size_t matrix = row / QUERIES / 2 * heads + row / QUERIES % heads;
        for (size_t key = 0; key < KEYS; key++)
            mask[row * KEYS + key] = inputs[3][(matrix * queries + row % queries) * KEYS + key];
    }
    return mask;
}

TEST(a_mask_is_repeated_over_heads_and_queries_and_joins_a_causal_one)
{
    for (size_t i = 0; i < 4; i++) {
        size_t heads = 1 + i % 2;
        size_t queries = i / 2 ? QUERIES : 1;
        NNT_AUTO_FREE char *text =
            nnt_format(MASKED("%zu:%zu:7") "causal_mask=true", heads, queries);
        NNT_AUTO_FREE float *y = infer_masked(text, repeated_mask(heads, queries), true);
        expect_output(y, (size_t)QUERIES * 9);
    }
}

TEST(weights_are_returned_for_each_head_or_averaged)
{
    free(infer_multi_head(MULTI_HEAD "return_attention_weight=after "
                                     "average_attention_weight=false" SECOND_OUTPUT));
    for (size_t i = 0; i < (size_t)BATCH * 2 * SCORES; i++)
        assert_close(output[i], expected_weights[i], 1e-5);

    free(infer_multi_head(MULTI_HEAD "return_attention_weight=before" SECOND_OUTPUT));
    for (size_t i = 0; i < (size_t)BATCH * SCORES; i++) {
        const double *first_head = &expected_weights[i / SCORES * 2 * SCORES + i % SCORES];
        assert_close(output[i], (first_head[0] + first_head[SCORES]) / 2, 1e-5);
    }
}

/* Dropping half and doubling the rest doubles the mean square, which is the loss here. */
TEST(dropout_shows_only_in_weights_taken_after_it)
{
    const char *before = MULTI_HEAD "dropout_rate=0.5 average_attention_weight=false "
                                    "return_attention_weight=before" SECOND_OUTPUT;
    const char *after = MULTI_HEAD "dropout_rate=0.5 average_attention_weight=false "
                                   "return_attention_weight=after" SECOND_OUTPUT;
    double whole = run_once(after, NNT_MODE_EVAL);
    assert_close(run_once(before, NNT_MODE_TRAIN) / whole, 1, 1e-6);
    assert_close(run_once(after, NNT_MODE_TRAIN) / whole, 2, 0.05);
}

TEST(masked_keys_get_no_weight_and_training_stays_finite)
{
    static const float hidden[] = {-1e10F, -INFINITY};
    for (size_t h = 0; h < NNT_COUNT(hidden); h++) {
        /* The first query sees no key at all. */
        for (size_t i = 0; i < MAX_VALUES; i++)
            inputs[3][i] = i < KEYS || i % 3 == 0 ? hidden[h] : 0;
        run_once(MULTI_HEAD "return_attention_weight=before "
                            "average_attention_weight=false" SECOND_OUTPUT,
                 NNT_MODE_INFER);
        assert_close(output[0], isinf(hidden[h]) ? 0 : 1.0 / KEYS, 1e-6);
        for (size_t i = KEYS; i < (size_t)BATCH * 2 * SCORES; i++)
            assert_true(i % 3 == 0 ? output[i] == 0 : output[i] > 0);

        NNT_AUTO(nnt_model) model = harness_model(MULTI_HEAD);
        NNT_AUTO(nnt_session) session = seeded_session(model);
        double first_loss = run(session, NNT_MODE_TRAIN);
        assert_true(run(session, NNT_MODE_TRAIN) < first_loss);
    }
}

static size_t arena_bytes_with(size_t steps)
{
    NNT_AUTO_FREE char *text =
        nnt_format("[model] loss=mse [a] type=input input_shape=1:%zu:8 "
                   "[x] type=multi_head_attention input_layers=a,a,a return_attention_weight=after",
                   steps);
    NNT_AUTO(nnt_model) model = harness_model(text);
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    nnt_program *program;
    nnt_error err;
    assert_ok(nnt_session_program(session, NNT_MODE_TRAIN, 1, &program, &err), err);
    return nnt_program_plan(program)->size_bytes;
}

TEST(training_never_stores_weights_that_nothing_reads)
{
    size_t steps = 4096;
    assert_true(arena_bytes_with(steps) < steps * steps * sizeof(float) / 8);
}

#define MOL                                                                                        \
    INPUTS("4", "1:5:3", "2")                                                                      \
    FOURTH("1") "[x] type=mol_attention input_layers=a,b,c,d unit=6 mol_k=2"

/* The mixture's mass between step - 1/2 and step + 1/2. */
static double mass_around(const float *mixture, const float *state, double step)
{
    double mass = 0;
    double total = 0;
    for (size_t k = 0; k < 2; k++) {
        double position = state[k] + exp((double)mixture[k]);
        double spread = exp((double)mixture[2 + k]) + 1e-8;
        double share = exp((double)mixture[4 + k]);
        mass += share / (1 + exp((position - step - 0.5) / spread));
        mass -= share / (1 + exp((position - step + 0.5) / spread));
        total += share;
    }
    return mass / total;
}

static void check_mol(float first_length, float second_length)
{
    inputs[3][0] = first_length;
    inputs[3][1] = second_length;
    NNT_AUTO(nnt_model) model = harness_model(MOL);
    NNT_AUTO(nnt_session) session = seeded_session(model);
    NNT_AUTO_FREE float *hidden = project(session, 0, true, inputs[0], BATCH);
    for (size_t i = 0; i < (size_t)BATCH * 6; i++)
        hidden[i] = tanhf(hidden[i]);
    NNT_AUTO_FREE float *mixture = project(session, 2, false, hidden, BATCH);

    run(session, NNT_MODE_INFER);
    for (size_t i = 0; i < (size_t)BATCH * 3; i++) {
        size_t sample = i / 3;
        double sum = 0;
        for (size_t step = 1; step <= 5 && (float)step <= inputs[3][sample]; step++)
            sum += mass_around(mixture + sample * 6, inputs[2] + sample * 2, (double)step) *
                   inputs[1][(sample * 5 + step - 1) * 3 + i % 3];
        assert_close(output[i], sum, 1e-5);
    }

    run_once(MOL SECOND_OUTPUT, NNT_MODE_INFER);
    for (size_t i = 0; i < (size_t)BATCH * 2; i++)
        assert_close(output[i], inputs[2][i] + expf(mixture[i / 2 * 6 + i % 2]), 1e-5);
}

TEST(mol_attention_follows_its_formula_for_any_lengths)
{
    check_mol(5, 2);
    check_mol(3.5F, 1e30F);
    check_mol(-4, NAN);
}

TEST(mol_attention_keeps_its_bias_when_told_not_to)
{
    NNT_AUTO(nnt_model) model = harness_model(MOL " disable_bias=true");
    assert_non_null(nnt_variables_find(&model->variables, "x:bias"));
}

TEST(inputs_that_do_not_fit_are_refused)
{
#define ABC(type) "[x] input_layers=a,b,c type=" type
    static const char *const cases[][2] = {
        {INPUTS("1:3:4", "1:5:2", "1:5:3") ABC("attention"), "width 4, but the key has 3"},
        {INPUTS("1:3:4", "1:6:2", "1:5:4") ABC("attention"), "may differ only in width"},
        {INPUTS("3:3:4", "2:5:4", "2:5:4") ABC("attention"), "may differ only in height"},
        {INPUTS("2:3:4", "4", "4") ABC("multi_head_attention"), "the query is 2:3:4"},
        {INPUTS("4", "1:2:4", "4") ABC("multi_head_attention"), "the key has 2 steps"},
        {INPUTS("4", "4", "4") ABC("multi_head_attention num_heads=5"), "multiple of num_heads"},
        {INPUTS("4", "4", "4") ABC("multi_head_attention num_heads=100000 projected_key_dim=99999"),
         "over the limit"},
        {INPUTS("4", "4", "4") ABC("multi_head_attention output_shape=2000000000 "
                                   "return_attention_weight=after"),
         "over the limit"},
        {INPUTS("4", "4", "4") ABC("multi_head_attention") SECOND_OUTPUT, "output 1"},
        {INPUTS("4", "4", "4") "[x] type=multi_head_attention input_layers=a,b,c,a "
                               "return_attention_weight=after",
         "the mask is"},
        {INPUTS("1:2:4", "4", "2") ABC("mol_attention unit=3 mol_k=2"), "the query is 1:2:4"},
        {INPUTS("4", "2:2:4", "2") ABC("mol_attention unit=3 mol_k=2"), "the value is 2:2:4"},
        {INPUTS("4", "4", "3") ABC("mol_attention unit=3 mol_k=2"), "expected 1:1:2"},
        {INPUTS("4", "4", "2") "[x] type=mol_attention input_layers=a,b,c,c unit=3 mol_k=2",
         "one number for each sample"},
    };
    for (size_t i = 0; i < NNT_COUNT(cases); i++)
        harness_expect_refusal(cases[i][0], cases[i][1]);
}

#define WITH_INPUTS(test) cmocka_unit_test_setup(test, fill_inputs)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_INPUTS(attention_takes_query_value_and_key_in_that_order),
        WITH_INPUTS(a_causal_mask_holds_across_blocks_and_past_the_last_key),
        WITH_INPUTS(multi_head_attention_follows_its_formula_without_dropout_in_inference),
        WITH_INPUTS(a_mask_is_repeated_over_heads_and_queries_and_joins_a_causal_one),
        WITH_INPUTS(weights_are_returned_for_each_head_or_averaged),
        WITH_INPUTS(dropout_shows_only_in_weights_taken_after_it),
        WITH_INPUTS(masked_keys_get_no_weight_and_training_stays_finite),
        WITH_INPUTS(mol_attention_follows_its_formula_for_any_lengths),
        cmocka_unit_test(training_never_stores_weights_that_nothing_reads),
        cmocka_unit_test(mol_attention_keeps_its_bias_when_told_not_to),
        cmocka_unit_test(inputs_that_do_not_fit_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
