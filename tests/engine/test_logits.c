/* Cross-entropy on logits, against the plain arithmetic of a linear classifier. */
#include "tests/engine/harness.h"

#include "engine/graph/random.h"
#include "engine/ops/op.h"

enum {
    BATCH = 3,
    PADDING = -100,
};

#define MODEL "[optimizer] type=sgd [model] loss=cross batch_size=3 "
#define TOKENS " [in] type=input input_shape=1:4:6 [out] type=fully_connected unit=5"
#define PLAIN " [in] type=input input_shape=6 [out] type=fully_connected unit=5"

/* A model whose variables are a weight [width, classes] and a bias, with a batch for it. */
typedef struct {
    nnt_model *model;
    size_t rows, width, classes;
    float *x, *numbers, *labels;
    float *weight, *bias;
    const float *sample_weights; /* Or NULL. */
} problem;

typedef struct {
    double loss;
    uint64_t labels, correct;
    double *gradient; /* Of the weight, and then the bias. */
} expectation;

static void *allocate(size_t count, size_t size_bytes)
{
    void *memory = nnt_calloc(count, size_bytes);
    assert_non_null(memory);
    return memory;
}

/* The first sample is all padding, and the others have a little. */
static void fill_batch(problem *p)
{
    const nnt_port *port = &p->model->slots[1];
    p->x = allocate(p->rows * p->width, sizeof(float));
    p->numbers = allocate(p->rows, sizeof(float));
    p->labels = allocate(BATCH * nnt_shape_count(&port->shape), sizeof(float));
    for (size_t i = 0; i < p->rows * p->width; i++)
        p->x[i] = harness_value(7, i);
    for (size_t row = 0; row < p->rows; row++) {
        size_t number = nnt_random_mix(3, row) % p->classes;
        bool padding = row < p->rows / BATCH || row % 7 == 6;
        p->numbers[row] = padding ? (float)p->model->training.ignore_label : (float)number;
        if (port->kind == NNT_LABEL_NUMBERS)
            p->labels[row] = p->numbers[row];
        else if (p->numbers[row] != (float)p->model->training.ignore_label)
            p->labels[row * p->classes + number] = 1;
    }
}

static problem problem_of(const char *text)
{
    problem p = {.model = harness_model(text)};
    const nnt_shape *weight = &p.model->variables.items[0]->type.shape;
    p.width = weight->dims[0];
    p.classes = weight->dims[1];
    p.rows = BATCH * nnt_shape_count(&p.model->slots[0].shape) / p.width;
    fill_batch(&p);
    return p;
}

static void problem_clear(problem *p)
{
    nnt_model_free(p->model);
    free(p->x);
    free(p->numbers);
    free(p->labels);
    free(p->weight);
    free(p->bias);
}

static double weight_of(const problem *p, size_t row)
{
    const nnt_training *training = &p->model->training;
    if (p->numbers[row] == (float)training->ignore_label)
        return 0;
    return training->class_weights.count ? training->class_weights.items[(size_t)p->numbers[row]]
                                         : 1;
}

static void expect_row(const problem *p, size_t row, double share, expectation *e)
{
    const float *x = p->x + row * p->width;
    size_t label = (size_t)p->numbers[row];
    NNT_AUTO_FREE double *y = allocate(p->classes, sizeof *y);
    for (size_t i = 0; i <= p->width; i++) {
        for (size_t c = 0; c < p->classes; c++)
            y[c] += i < p->width ? (double)x[i] * p->weight[i * p->classes + c] : p->bias[c];
    }
    double total = 0;
    size_t best = 0;
    for (size_t c = 0; c < p->classes; c++) {
        y[c] = exp(y[c]);
        total += y[c];
        best = y[c] > y[best] ? c : best;
    }
    e->loss -= share * log(y[label] / total);
    e->labels++;
    e->correct += best == label;
    y[label] -= total;
    for (size_t i = 0; i <= p->width; i++) {
        double factor = share / total * (i < p->width ? x[i] : 1);
        for (size_t c = 0; c < p->classes; c++)
            e->gradient[i * p->classes + c] += factor * y[c];
    }
}

static expectation expect(const problem *p)
{
    expectation e = {.gradient = allocate((p->width + 1) * p->classes, sizeof(double))};
    double total = 0;
    for (size_t row = 0; row < p->rows; row++)
        total += weight_of(p, row);
    for (size_t row = 0; row < p->rows; row++) {
        double own = p->sample_weights ? p->sample_weights[row * BATCH / p->rows] : 1;
        if (weight_of(p, row) > 0)
            expect_row(p, row, own * weight_of(p, row) / total, &e);
    }
    return e;
}

static void check_update(nnt_arena *arena, const nnt_variable *variable, const float *before,
                         const double *gradient)
{
    NNT_AUTO_FREE float *after = harness_values(arena, variable);
    size_t count = nnt_shape_count(&variable->type.shape);
    for (size_t i = 0; i < count; i++) {
        if (!(fabs(before[i] - after[i] - gradient[i]) < 2e-6))
            fail_msg("%s[%zu] fell by %g, expected %g", variable->name, i, before[i] - after[i],
                     gradient[i]);
    }
}

static int run_step(const problem *p, nnt_session *session, nnt_step *step, nnt_error *err)
{
    const nnt_port slots[] = {p->model->slots[0], p->model->slots[1], {.shape = NNT_SHAPE(1)}};
    harness_source source = harness_samples(slots);
    source.fixed = (const float *[]){p->x, p->labels, p->sample_weights};
    nnt_mode mode = NNT_MODE_TRAIN | (p->sample_weights ? NNT_TAKES_SAMPLE_WEIGHTS : 0);
    *step = (nnt_step){.source = &source.source, .learning_rate = 1};
    int rc = nnt_session_run(session, mode, BATCH, step, err);
    step->source = NULL;
    return rc;
}

static void check_step(problem *p, nnt_session *session)
{
    nnt_arena *arena = nnt_session_machine(session)->arena;
    nnt_variable *const *variables = p->model->variables.items;
    harness_randomize(arena, &p->model->variables);
    p->weight = harness_values(arena, variables[0]);
    p->bias = harness_values(arena, variables[1]);
    expectation e = expect(p);

    nnt_step step;
    nnt_error err;
    assert_ok(run_step(p, session, &step, &err), err);
    assert_true(fabs(step.loss - e.loss) < 1e-5 * e.loss);
    assert_int_equal(step.labels, e.labels);
    assert_int_equal(step.correct, e.correct);
    check_update(arena, variables[0], p->weight, e.gradient);
    check_update(arena, variables[1], p->bias, e.gradient + p->width * p->classes);
    free(e.gradient);
}

static void check_in_parts(const char *text, size_t part)
{
    problem p = problem_of(text);
    nnt_fit_request request = {.model = p.model,
                               .target = {harness_kernels(), 2},
                               .mode = NNT_MODE_TRAIN,
                               .batch = BATCH,
                               .arena_bytes = 1 << 20,
                               .part = part};
    NNT_AUTO(nnt_fit) fit = NULL;
    nnt_error err;
    assert_ok(nnt_fit_new(&request, &fit, &err), err);
    assert_int_equal(fit->part, part);
    nnt_session_options options = {harness_kernels(), 2, .fit = fit};
    nnt_session *session;
    assert_ok(nnt_session_new(p.model, &options, &session, &err), err);
    check_step(&p, session);
    nnt_session_free(session);
    problem_clear(&p);
}

TEST(the_mean_is_over_the_labels_that_count_however_the_batch_is_split)
{
    static const char *const models[] = {
        MODEL TOKENS,
        MODEL "ignore_label=2" TOKENS,
        MODEL "class_weights=1,2,0.5,4,3" TOKENS,
        MODEL PLAIN,
        MODEL "class_weights=1,2,0.5,4,3" PLAIN,
        MODEL "[in] type=input input_shape=2 [out] type=fully_connected unit=5000",
    };
    for (size_t i = 0; i < NNT_COUNT(models); i++) {
        for (size_t part = 1; part <= BATCH; part++)
            check_in_parts(models[i], part);
    }
}

static size_t largest_tensor(const nnt_graph *graph)
{
    size_t largest = 0;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const nnt_node *node = graph->nodes.items[n];
        for (size_t i = 0; i < node->n_outputs; i++) {
            if (node->outputs[i] && nnt_tensor_count(node->outputs[i]) > largest)
                largest = nnt_tensor_count(node->outputs[i]);
        }
    }
    return largest;
}

TEST(the_logits_of_a_large_vocabulary_are_never_whole)
{
    problem p = problem_of(
        MODEL "[in] type=input input_shape=1:11:16 [out] type=fully_connected unit=132000");
    assert_true(p.model->variables.items[0]->n_tiles > 1);
    p.sample_weights = (const float[]){3, 0.5F, 1.25F};
    assert_int_equal(nnt_shape_count(&p.model->slots[1].shape), 11);
    nnt_session *session = harness_session(p.model, false);
    check_step(&p, session);
    nnt_program *program;
    nnt_error err;
    assert_ok(nnt_session_program(session, NNT_MODE_TRAIN | NNT_TAKES_SAMPLE_WEIGHTS, BATCH,
                                  &program, &err),
              err);
    assert_true(largest_tensor(nnt_program_graph(program)) < p.rows * p.classes * 2 / 3);
    nnt_session_free(session);
    problem_clear(&p);
}

TEST(a_batch_of_padding_has_no_loss_and_a_stray_number_is_named)
{
    problem p = problem_of(MODEL TOKENS);
    nnt_session *session = harness_session(p.model, false);
    for (size_t row = 0; row < p.rows; row++)
        p.labels[row] = PADDING;
    nnt_step step;
    nnt_error err;
    assert_ok(run_step(&p, session, &step, &err), err);
    assert_true(step.loss == 0 && step.labels == 0);

    p.labels[5] = 5;
    assert_int_equal(run_step(&p, session, &step, &err), -ERANGE);
    assert_contains(err.message, "label 5 is out of range");
    nnt_session_free(session);
    problem_clear(&p);
}

static double loss_of(const char *text)
{
    NNT_AUTO(nnt_model) model = harness_model(text);
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    harness_source source = harness_samples(model->slots);
    nnt_step step = {.source = &source.source};
    nnt_error err;
    assert_ok(nnt_session_run(session, NNT_MODE_EVAL, BATCH, &step, &err), err);
    return step.loss;
}

#define IMAGE "[in] type=input input_shape=2:3:4 [out] type=conv2d filters=5 kernel_size=1"
#define LONE "[in] type=input input_shape=6 [out] type=fully_connected unit=1"

TEST(logits_have_the_loss_of_their_spelled_out_form)
{
    static const char *const pairs[][2] = {
        {MODEL PLAIN, MODEL PLAIN " activation=softmax"},
        {MODEL LONE, MODEL LONE " activation=sigmoid"},
        {MODEL IMAGE,
         MODEL IMAGE " [p] type=permute direction=2,3,1 [r] type=reshape target_shape=1:12:5"},
    };
    for (size_t i = 0; i < NNT_COUNT(pairs); i++)
        assert_true(fabs(loss_of(pairs[i][0]) - loss_of(pairs[i][1])) < 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_mean_is_over_the_labels_that_count_however_the_batch_is_split),
        cmocka_unit_test(the_logits_of_a_large_vocabulary_are_never_whole),
        cmocka_unit_test(a_batch_of_padding_has_no_loss_and_a_stray_number_is_named),
        cmocka_unit_test(logits_have_the_loss_of_their_spelled_out_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
