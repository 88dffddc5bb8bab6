/* The recurrent layers against their textbook formulas, and what they keep and refuse. */
#include "tests/engine/harness.h"

enum {
    FEATURES = 5,
    STEPS = 4,
    UNITS = 19,
    /* More than one slice for each thread, the last of them short. */
    SAMPLES = 151,
};

#define SEQUENCE "[in] type=input input_shape=1:4:5 [x] unit=19 "
#define STATES                                                                                     \
    "[in] type=input input_shape=5 [h] type=input input_shape=19 [c] type=input input_shape=19 "   \
    "[x] unit=19 input_layers=in,h,c "

typedef struct {
    nnt_model *model;
    nnt_session *session;
    nnt_arena *arena;
    harness_source samples;
} fixture;

static fixture start(const char *text, bool plain)
{
    fixture f = {.model = harness_model(text)};
    f.session = harness_session(f.model, plain);
    f.arena = nnt_session_machine(f.session)->arena;
    f.samples = harness_samples(f.model->slots);
    return f;
}

static void finish(fixture *f)
{
    nnt_session_free(f->session);
    nnt_model_free(f->model);
}

static void run(fixture *f, nnt_mode mode, size_t batch, nnt_step *step)
{
    nnt_error err;
    step->source = &f->samples.source;
    assert_ok(nnt_session_run(f->session, mode, batch, step, &err), err);
}

static void read_input(const fixture *f, size_t slot, size_t sample, float *values)
{
    nnt_error err;
    assert_ok(f->samples.source.read(&f->samples.source, slot, sample, 0, values, &err), err);
}

/* One direction's weights, in the order of a file. */
typedef struct {
    const float *input, *state, *input_bias, *state_bias;
    size_t width;
} weights;

static weights weights_from(const fixture *f, size_t first)
{
    nnt_variable **v = f->model->variables.items + first;
    return (weights){nnt_arena_variable(f->arena, v[0]), nnt_arena_variable(f->arena, v[1]),
                     nnt_arena_variable(f->arena, v[2]), nnt_arena_variable(f->arena, v[3]),
                     v[2]->type.shape.dims[0]};
}

static double from_input(const weights *w, const float *x, size_t column)
{
    double sum = w->input_bias[column];
    for (size_t i = 0; i < FEATURES; i++)
        sum += (double)x[i] * w->input[i * w->width + column];
    return sum;
}

static double from_state(const weights *w, const double *h, size_t column)
{
    double sum = w->state_bias[column];
    for (size_t i = 0; i < UNITS; i++)
        sum += h[i] * w->state[i * w->width + column];
    return sum;
}

typedef struct {
    double h[UNITS], c[UNITS];
} cell_state;

static double sum_for(const weights *w, const float *x, const double *h, size_t gate, size_t unit)
{
    return from_input(w, x, gate * UNITS + unit) + from_state(w, h, gate * UNITS + unit);
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

typedef cell_state step_fn(const weights *w, const float *x, const cell_state *old);

static cell_state rnn_step(const weights *w, const float *x, const cell_state *old)
{
    cell_state next = {0};
    for (size_t u = 0; u < UNITS; u++)
        next.h[u] = tanh(sum_for(w, x, old->h, 0, u));
    return next;
}

static cell_state lstm_step(const weights *w, const float *x, const cell_state *old)
{
    cell_state next;
    for (size_t u = 0; u < UNITS; u++) {
        next.c[u] = sigmoid(sum_for(w, x, old->h, 1, u)) * old->c[u] +
                    sigmoid(sum_for(w, x, old->h, 0, u)) * tanh(sum_for(w, x, old->h, 2, u));
        next.h[u] = sigmoid(sum_for(w, x, old->h, 3, u)) * tanh(next.c[u]);
    }
    return next;
}

static double swish(double x)
{
    return x * sigmoid(x);
}

static double mish(double x)
{
    return x * tanh(log1p(exp(x)));
}

static double gelu(double x)
{
    return x * (1 + erf(x / sqrt(2))) / 2;
}

static double tanh_gelu(double x)
{
    return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
}

static double sigmoid_gelu(double x)
{
    return x * sigmoid(1.702 * x);
}

static double softmax_gate(const weights *w, const float *x, const double *h, size_t gate,
                           size_t unit)
{
    double total = 0;
    for (size_t u = 0; u < UNITS; u++)
        total += exp(sum_for(w, x, h, gate, u));
    return exp(sum_for(w, x, h, gate, unit)) / total;
}

/* The f of softmax_lstm_step. */
static double (*state_activation)(double);

static cell_state softmax_lstm_step(const weights *w, const float *x, const cell_state *old)
{
    cell_state next;
    for (size_t u = 0; u < UNITS; u++) {
        double candidate = state_activation(sum_for(w, x, old->h, 2, u));
        next.c[u] = softmax_gate(w, x, old->h, 1, u) * old->c[u] +
                    softmax_gate(w, x, old->h, 0, u) * candidate;
        next.h[u] = softmax_gate(w, x, old->h, 3, u) * state_activation(next.c[u]);
    }
    return next;
}

static cell_state softmax_rnn_step(const weights *w, const float *x, const cell_state *old)
{
    cell_state next = {0};
    for (size_t u = 0; u < UNITS; u++)
        next.h[u] = softmax_gate(w, x, old->h, 0, u);
    return next;
}

static cell_state gru_step(const weights *w, const float *x, const cell_state *old,
                           bool reset_after)
{
    double reset[UNITS];
    double reset_h[UNITS];
    for (size_t u = 0; u < UNITS; u++) {
        reset[u] = sigmoid(sum_for(w, x, old->h, 1, u));
        reset_h[u] = reset[u] * old->h[u];
    }
    cell_state next = {0};
    for (size_t u = 0; u < UNITS; u++) {
        size_t column = (size_t)2 * UNITS + u;
        double term =
            reset_after ? reset[u] * from_state(w, old->h, column) : from_state(w, reset_h, column);
        double update = sigmoid(sum_for(w, x, old->h, 0, u));
        next.h[u] = update * old->h[u] + (1 - update) * tanh(from_input(w, x, column) + term);
    }
    return next;
}

static cell_state gru_after_step(const weights *w, const float *x, const cell_state *old)
{
    return gru_step(w, x, old, true);
}

static cell_state gru_before_step(const weights *w, const float *x, const cell_state *old)
{
    return gru_step(w, x, old, false);
}

static void expect_units(const float *got, const double *want)
{
    for (size_t u = 0; u < UNITS; u++)
        assert_close(got[u], want[u], 2e-5);
}

/* `y` is one sample's output, at this direction's first column. */
static void check_direction(const weights *w, step_fn *step, bool reverse, const float *x,
                            const nnt_shape *output, const float *y)
{
    cell_state s = {0};
    for (size_t i = 0; i < STEPS; i++) {
        size_t time = reverse ? STEPS - 1 - i : i;
        s = step(w, x + time * FEATURES, &s);
        if (output->dims[1] == STEPS)
            expect_units(y + time * output->dims[2], s.h);
        else if (time == STEPS - 1)
            expect_units(y, s.h);
    }
}

static void check_sequence(const char *text, step_fn *step)
{
    fixture f = start(text, false);
    harness_randomize(f.arena, &f.model->variables);
    const nnt_shape *output = &f.model->outputs[0].shape;
    NNT_AUTO_FREE float *y = nnt_calloc(SAMPLES * nnt_shape_count(output), sizeof *y);
    run(&f, NNT_MODE_INFER, SAMPLES, &(nnt_step){.outputs = (float *[]){y}});
    for (size_t sample = 0; sample < SAMPLES; sample++) {
        float x[STEPS * FEATURES];
        read_input(&f, 0, sample, x);
        for (size_t direction = 0; direction < output->dims[2] / UNITS; direction++) {
            weights w = weights_from(&f, 4 * direction);
            check_direction(&w, step, direction, x, output,
                            y + sample * nnt_shape_count(output) + direction * UNITS);
        }
    }
    finish(&f);
}

TEST(sequence_layers_follow_their_formulas)
{
    check_sequence(SEQUENCE "type=rnn return_sequences=true", rnn_step);
    check_sequence(SEQUENCE "type=lstm", lstm_step);
    check_sequence(SEQUENCE "type=lstm bidirectional=true return_sequences=true", lstm_step);
    check_sequence(SEQUENCE "type=gru return_sequences=true", gru_after_step);
    check_sequence(SEQUENCE "type=gru reset_after=false", gru_before_step);
}

static void check_softmax_lstm(const char *name, double (*formula)(double))
{
    NNT_AUTO_FREE char *text = nnt_format(
        SEQUENCE "type=lstm recurrent_activation=softmax hidden_state_activation=%s", name);
    state_activation = formula;
    check_sequence(text, softmax_lstm_step);
}

TEST(other_activations_follow_their_formulas_with_softmax_along_each_gate)
{
    check_sequence(SEQUENCE "type=rnn hidden_state_activation=softmax", softmax_rnn_step);
    check_softmax_lstm("swish", swish);
    check_softmax_lstm("mish", mish);
    check_softmax_lstm("gelu", gelu);
    check_softmax_lstm("tanh_gelu", tanh_gelu);
    check_softmax_lstm("sigmoid_gelu", sigmoid_gelu);
}

TEST(dropout_does_nothing_when_inferring)
{
    check_sequence(SEQUENCE "type=lstm dropout_rate=0.5", lstm_step);
}

TEST(a_bidirectional_summary_is_taken_at_the_last_step_with_a_warning)
{
    check_sequence(SEQUENCE "type=lstm bidirectional=true", lstm_step);
    NNT_AUTO(nnt_model) model = harness_model(SEQUENCE "type=lstm bidirectional=true");
    assert_int_equal(model->n_warnings, 1);
    assert_contains(model->warnings[0], "only the last step");
}

/* A model of STATES whose one output is h + c. */
#define ZONEOUT                                                                                    \
    "[model] loss=mse batch_size=3 input_layers=in,h,c " STATES                                    \
    "type=zoneout_lstmcell max_timestep=2 timestep=1 "
#define SUM " [sum] type=addition input_layers=x(0),x(1)"

/* `shares` holds that of the new value for each element of h and of c. */
static void zoned_sum(const fixture *f, size_t sample, const cell_state *shares, double *sum)
{
    float x[FEATURES];
    float h[UNITS];
    float c[UNITS];
    read_input(f, 0, sample, x);
    read_input(f, 1, sample, h);
    read_input(f, 2, sample, c);
    cell_state old;
    for (size_t u = 0; u < UNITS; u++) {
        old.h[u] = h[u];
        old.c[u] = c[u];
    }
    weights w = weights_from(f, 0);
    cell_state next = lstm_step(&w, x, &old);
    for (size_t u = 0; u < UNITS; u++)
        sum[u] =
            h[u] + shares->h[u] * (next.h[u] - h[u]) + c[u] + shares->c[u] * (next.c[u] - c[u]);
}

static cell_state even_shares(double hidden, double cell)
{
    cell_state shares;
    for (size_t u = 0; u < UNITS; u++) {
        shares.h[u] = hidden;
        shares.c[u] = cell;
    }
    return shares;
}

static void expect_training_loss(fixture *f, const cell_state *shares)
{
    double sum[UNITS];
    float label[UNITS];
    zoned_sum(f, 0, shares, sum);
    read_input(f, 3, 0, label);
    double loss = 0;
    for (size_t u = 0; u < UNITS; u++)
        loss += (sum[u] - label[u]) * (sum[u] - label[u]) / UNITS;
    nnt_step step = {0};
    run(f, NNT_MODE_TRAIN, 1, &step);
    assert_close(step.loss, loss, 1e-5);
}

TEST(zoneout_keeps_old_values_only_in_training)
{
    fixture f = start(ZONEOUT "cell_state_zoneout_rate=1" SUM, false);
    harness_randomize(f.arena, &f.model->variables);
    float y[UNITS];
    double sum[UNITS];
    run(&f, NNT_MODE_INFER, 1, &(nnt_step){.outputs = (float *[]){y}});
    cell_state shares = even_shares(1, 1);
    zoned_sum(&f, 0, &shares, sum);
    expect_units(y, sum);

    shares = even_shares(1, 0);
    expect_training_loss(&f, &shares);
    finish(&f);
}

TEST(stored_masks_decide_zoneout_at_their_timestep)
{
    fixture f = start(ZONEOUT "test=true hidden_state_zoneout_rate=1" SUM, false);
    harness_randomize(f.arena, &f.model->variables);
    nnt_variable **masks = f.model->variables.items + 4;
    assert_true(nnt_shape_equal(&masks[0]->type.shape, &NNT_SHAPE(6, UNITS)));
    cell_state shares;
    for (size_t u = 0; u < UNITS; u++) {
        shares.h[u] = u % 2 == 0;
        shares.c[u] = u % 3 == 0;
        nnt_arena_write(f.arena, masks[0], (size_t)3 * UNITS + u, 1, &(float){(float)shares.h[u]});
        nnt_arena_write(f.arena, masks[1], (size_t)3 * UNITS + u, 1, &(float){(float)shares.c[u]});
    }
    expect_training_loss(&f, &shares);
    finish(&f);
}

static void expect_same_training(const char *layer, size_t batch)
{
    NNT_AUTO_FREE char *text = nnt_format(
        "[model] loss=mse [optimizer] type=sgd [in] type=input input_shape=1:3:2 "
        "[front] type=fully_connected unit=4 [x] dropout_rate=0.2 return_sequences=true %s",
        layer);
    fixture plain = start(text, true);
    fixture fast = start(text, false);
    run(&plain, NNT_MODE_TRAIN, batch, &(nnt_step){.learning_rate = 50});
    run(&fast, NNT_MODE_TRAIN, batch, &(nnt_step){.learning_rate = 50});
    for (size_t v = 0; v < plain.model->variables.count; v++) {
        const nnt_variable *variable = plain.model->variables.items[v];
        NNT_AUTO_FREE float *want = harness_values(plain.arena, variable);
        NNT_AUTO_FREE float *got = harness_values(fast.arena, fast.model->variables.items[v]);
        for (size_t i = 0; i < nnt_shape_count(&variable->type.shape); i++)
            assert_close(got[i], want[i], 2e-5);
    }
    finish(&plain);
    finish(&fast);
}

TEST(slices_on_threads_train_as_the_reference_does)
{
    expect_same_training("type=rnn unit=35", SAMPLES);
    expect_same_training("type=lstm unit=21 bidirectional=true", 20);
    expect_same_training("type=gru unit=21", 20);
    expect_same_training("type=gru unit=21 reset_after=false", 20);
    expect_same_training("type=lstm unit=21 hidden_state_activation=gelu", 20);
    expect_same_training(
        "type=gru unit=21 hidden_state_activation=mish recurrent_activation=softmax", SAMPLES);
    /* Too large to be packed. */
    expect_same_training("type=gru unit=600 reset_after=false", 2);
}

/* The reference has one thread, and so multiplies by the whole weight at once. */
TEST(threads_that_share_a_product_train_as_the_reference_does)
{
    expect_same_training("type=lstm unit=133", 1);
    expect_same_training("type=lstm unit=133", 2);
    expect_same_training("type=gru unit=190", 3);
    expect_same_training("type=gru unit=190 reset_after=false", 3);
}

static size_t planned_bytes(const char *text, nnt_mode mode)
{
    fixture f = start(text, false);
    nnt_program *program;
    nnt_error err;
    assert_ok(nnt_session_program(f.session, mode, 32, &program, &err), err);
    size_t size_bytes = nnt_program_plan(program)->live_peak_bytes;
    finish(&f);
    return size_bytes;
}

TEST(an_lstm_keeps_six_floats_a_unit_and_step_and_none_when_inferring)
{
    const char *text = "[model] loss=mse [x] type=lstm input_shape=1:1000:1 unit=32";
    size_t sequence_bytes = sizeof(float) * 32 * 1000 * 32;
    assert_true(planned_bytes(text, NNT_MODE_TRAIN) < 6 * sequence_bytes + sequence_bytes / 4);
    /* The projected input alone. */
    assert_true(planned_bytes(text, NNT_MODE_INFER) < 4 * sequence_bytes + sequence_bytes / 4);
}

static void expect_variables(const char *layers, size_t count, const char *last)
{
    NNT_AUTO_FREE char *text = nnt_format("[optimizer] type=sgd %s", layers);
    NNT_AUTO(nnt_model) model = harness_model(text);
    assert_int_equal(model->variables.count, count);
    assert_string_equal(model->variables.items[count - 1]->name, last);
}

TEST(bias_keys_decide_the_variables)
{
    expect_variables(SEQUENCE "type=gru", 4, "x:bias_hh");
    expect_variables(SEQUENCE "type=gru integrate_bias=true", 3, "x:bias_h");
    expect_variables(SEQUENCE "type=rnn disable_bias=true", 2, "x:weight_hh");
    expect_variables(SEQUENCE "type=lstm bidirectional=true integrate_bias=true", 6,
                     "x:reverse_bias_h");
}

TEST(mistakes_are_refused_with_their_cause)
{
    harness_expect_refusal("[x] type=gru unit=2 input_shape=2:4:5", "1:steps:features");
    harness_expect_refusal("[x] type=lstm unit=2 bidirectional=true input_shape=2:4:5", "2:4:5");
    harness_expect_refusal("[x] type=lstm unit=2000000000 input_shape=1:4:5", "over the limit");
    harness_expect_refusal(SEQUENCE "type=lstm max_timestep=5", "only 4 steps");
    harness_expect_refusal(SEQUENCE "type=lstm hidden_state_activation=cube", "tanh");
    harness_expect_refusal(SEQUENCE "type=rnn recurrent_activation=tanh", "recurrent_activation");
    harness_expect_refusal("[x] type=rnncell unit=2 input_shape=1:4:5,2", "1:1:features");
    harness_expect_refusal("[x] type=grucell unit=2 input_shape=5,3", "hidden state has the shape");
    harness_expect_refusal("[x] type=lstmcell unit=2 input_shape=5,2,3",
                           "cell state has the shape");
    harness_expect_refusal(STATES "type=zoneout_lstmcell max_timestep=2 timestep=2", "below");
    harness_expect_refusal(STATES "type=zoneout_lstmcell timestep=0", "max_timestep");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sequence_layers_follow_their_formulas),
        cmocka_unit_test(other_activations_follow_their_formulas_with_softmax_along_each_gate),
        cmocka_unit_test(dropout_does_nothing_when_inferring),
        cmocka_unit_test(a_bidirectional_summary_is_taken_at_the_last_step_with_a_warning),
        cmocka_unit_test(zoneout_keeps_old_values_only_in_training),
        cmocka_unit_test(stored_masks_decide_zoneout_at_their_timestep),
        cmocka_unit_test(slices_on_threads_train_as_the_reference_does),
        cmocka_unit_test(threads_that_share_a_product_train_as_the_reference_does),
        cmocka_unit_test(an_lstm_keeps_six_floats_a_unit_and_step_and_none_when_inferring),
        cmocka_unit_test(bias_keys_decide_the_variables),
        cmocka_unit_test(mistakes_are_refused_with_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
