/* A step taken apart: against the whole step, central differences and the losses' formulas. */
#include "tests/engine/harness.h"

#include "engine/runtime/stepper.h"
#include "tests/engine/layer_cases/cases.h"

enum {
    BATCH = 3,
    SEED = 5,
    THREADS = 3, /* As in harness_session(). */
};

#define CLASSIFIER "[in] type=input input_shape=3 [out] type=activation activation=softmax"
#define TWO_LAYERS VECTOR "[x] type=fully_connected unit=2"

typedef struct {
    nnt_model *model;
    nnt_fit *fit;
    nnt_session *session;
    nnt_arena *arena;
    nnt_stepper *stepper;
} rig;

static void rig_clear(rig *r)
{
    nnt_stepper_free(r->stepper);
    nnt_session_free(r->session);
    nnt_fit_free(r->fit);
    nnt_model_free(r->model);
}

#define AUTO_RIG __attribute__((cleanup(rig_clear))) rig

static void fill_batch(const rig *r)
{
    harness_source samples = harness_samples(r->model->slots);
    for (size_t slot = 0; slot < r->model->n_inputs + r->model->n_labels; slot++) {
        const nnt_rows *rows = nnt_stepper_slot(r->stepper, slot);
        for (size_t i = 0; i < BATCH; i++)
            samples.source.read(&samples.source, slot, i, 0,
                                rows->values + i * nnt_shape_count(&rows->sample), NULL);
    }
}

/* With `part` set, it has the least arena that such parts need. */
static rig start_in_parts(const char *settings, const char *layers, size_t part)
{
    NNT_AUTO_FREE char *text = nnt_format("[model] batch_size=%d %s %s", BATCH, settings, layers);
    rig r = {.model = harness_model(text)};
    nnt_fit_request request = {r.model,
                               {harness_kernels(), THREADS},
                               .batch = BATCH,
                               .part = part,
                               .mode = nnt_stepper_mode(r.model, true),
                               .arena_bytes = NNT_NO_LIMIT};
    nnt_error err;
    assert_ok(nnt_fit_new(&request, &r.fit, &err), err);
    if (part) {
        request.arena_bytes = r.fit->least_bytes;
        nnt_fit_free(r.fit);
        assert_ok(nnt_fit_new(&request, &r.fit, &err), err);
    }
    assert_non_null(r.fit->homes);
    nnt_session_options options = {harness_kernels(), THREADS, .fit = r.fit,
                                   .swap_dir = "/var/tmp"};
    assert_ok(nnt_session_new(r.model, &options, &r.session, &err), err);
    r.arena = nnt_session_machine(r.session)->arena;
    nnt_session_initialize(r.session, 1);
    harness_randomize(r.arena, &r.model->variables);
    assert_ok(nnt_stepper_new(r.session, SEED, true, &r.stepper, &err), err);
    fill_batch(&r);
    return r;
}

static rig start(const char *settings, const char *layers)
{
    return start_in_parts(settings, layers, 0);
}

static double forward(const rig *r, size_t samples, bool weighted)
{
    nnt_forward what = {samples, .has_labels = true, .has_sample_weights = weighted};
    double loss;
    nnt_error err;
    assert_ok(nnt_stepper_forward(r->stepper, &what, &loss, &err), err);
    return loss;
}

static void backward(const rig *r, bool from_outputs, double scale)
{
    nnt_error err;
    assert_ok(nnt_stepper_backward(r->stepper, &(nnt_backward){true, from_outputs, scale}, &err),
              err);
}

static void update(const rig *r)
{
    nnt_error err;
    assert_ok(nnt_stepper_update(r->stepper, 0.01, &err), err);
}

static double whole_step(const rig *r, size_t samples, uint64_t iteration)
{
    harness_source source = harness_samples(r->model->slots);
    nnt_step step = {
        .source = &source.source, .seed = SEED, .iteration = iteration, .learning_rate = 0.01};
    nnt_error err;
    assert_ok(nnt_session_run(r->session, NNT_MODE_TRAIN, samples, &step, &err), err);
    assert_int_not_equal(step.flow, NNT_FLOW_OVERFLOWED);
    return step.loss;
}

static void expect_same_variables(const rig *a, const rig *b, double tolerance, const char *what)
{
    for (size_t v = 0; v < a->model->variables.count; v++) {
        const nnt_variable *variable = a->model->variables.items[v];
        NNT_AUTO_FREE float *got = harness_values(a->arena, variable);
        NNT_AUTO_FREE float *want = harness_values(b->arena, b->model->variables.items[v]);
        for (size_t i = 0; i < nnt_shape_count(&variable->type.shape); i++) {
            if (!(fabsf(got[i] - want[i]) <= tolerance * (1 + fabsf(want[i]))))
                fail_msg("%s[%zu] is %.9g, not %.9g, in %s", variable->name, i, got[i], want[i],
                         what);
        }
    }
}

static const float *input_gradient(const rig *r)
{
    const nnt_rows *rows;
    size_t samples;
    nnt_error err;
    assert_ok(nnt_stepper_input_gradient(r->stepper, 0, &rows, &samples, &err), err);
    return rows->values;
}

static void expect_whole_steps(const char *settings, const char *layers)
{
    AUTO_RIG apart = start(settings, layers);
    rig whole = {apart.model, .session = harness_session(apart.model, false)};
    whole.arena = nnt_session_machine(whole.session)->arena;
    harness_randomize(whole.arena, &whole.model->variables);
    for (size_t i = 0; i < 2; i++) {
        double got = forward(&apart, BATCH - i, false);
        double want = whole_step(&whole, BATCH - i, i);
        if (got != want)
            fail_msg("the loss of step %zu is %.9g, not %.9g, in %s", i, got, want, layers);
        backward(&apart, false, 1);
        update(&apart);
    }
    expect_same_variables(&apart, &whole, 0, layers);
    nnt_session_free(whole.session);
}

TEST(three_calls_give_the_bits_of_a_whole_step_in_every_layer)
{
    const char *const *const lists[] = {core_layer_cases,      tensor_layer_cases,
                                        image_layer_cases,     attention_layer_cases,
                                        recurrent_layer_cases, precision_layer_cases};
    for (size_t i = 0; i < NNT_COUNT(lists); i++) {
        for (const char *const *layers = lists[i]; *layers; layers++)
            expect_whole_steps("loss=mse", *layers);
    }
}

TEST(three_calls_give_the_bits_of_a_whole_step_under_every_setting)
{
    static const char *const settings[] = {
        "loss=cross clip_grad_by_norm=0.01",
        "loss=cross loss_scale=128",
        "loss=cross model_tensor_type=fp16-fp16",
        "loss=cross dynamic_fine_tuning_threshold=0.001",
        "loss=kld class_weights=1,2,3",
        "loss=cross stop_gradient=front model_tensor_type=fp16-fp16",
        "loss=cross stop_gradient=drop [optimizer] type=adamw weight_decay=0.5",
        "loss=mse [optimizer] type=sgd momentum=0.9",
    };
    for (size_t i = 0; i < NNT_COUNT(settings); i++)
        expect_whole_steps(settings[i],
                           IMAGE "[norm] type=batch_normalization activation=relu "
                                 "[drop] type=dropout dropout_rate=0.3 [flat] type=flatten "
                                 "[out] type=fully_connected unit=3 activation=softmax "
                                 "weight_regularizer=l2norm");
}

static void set_sample_weights(const rig *r, const float *weights)
{
    memcpy(nnt_stepper_slot(r->stepper, nnt_sample_weights_slot(r->model))->values, weights,
           BATCH * sizeof *weights);
}

TEST(input_gradients_match_central_differences)
{
    static const char *const cases[][2] = {
        {"loss=mse", IMAGE "[x] type=batch_normalization"},
        {"loss=mse tensor_format=nhwc", IMAGE},
        {"loss=cross", SEQUENCE "[x] type=activation activation=sigmoid"},
        {"loss=cross class_weights=1,5,2,3,0,1", SEQUENCE "[x] type=activation activation=softmax"},
        {"loss=kld class_weights=1,5,2,3,1,1", SEQUENCE "activation=softmax distribute=true"},
    };
    for (size_t c = 0; c < NNT_COUNT(cases); c++) {
        AUTO_RIG r = start(cases[c][0], cases[c][1]);
        set_sample_weights(&r, (float[]){2, 0.5F, 1});
        forward(&r, BATCH, true);
        backward(&r, false, 1);
        const nnt_rows *x = nnt_stepper_slot(r.stepper, 0);
        for (size_t i = 0; i < BATCH * nnt_shape_count(&x->sample); i++) {
            x->values[i] += 0.01F;
            double above = forward(&r, BATCH, true);
            x->values[i] -= 0.02F;
            double below = forward(&r, BATCH, true);
            x->values[i] += 0.01F;
            assert_close(input_gradient(&r)[i], (above - below) / 0.02, 3e-4);
        }
    }
}

TEST(weighted_losses_follow_their_formulas)
{
    AUTO_RIG r = start("loss=cross class_weights=1,3,0", CLASSIFIER);
    const float logits[] = {0, 0, 0, 0, logf(2), 0, 0, 0, logf(6)};
    const float labels[] = {1, 0, 0, 0, 1, 0, 0, 0, 1};
    memcpy(nnt_stepper_slot(r.stepper, 0)->values, logits, sizeof logits);
    memcpy(nnt_stepper_slot(r.stepper, 1)->values, labels, sizeof labels);
    assert_close(forward(&r, BATCH, false), (log(3) + 3 * log(2)) / 4, 1e-6);
    set_sample_weights(&r, (float[]){2, 0.5F, 7});
    assert_close(forward(&r, BATCH, true), (2 * log(3) + 0.5 * 3 * log(2)) / 4, 1e-6);

    AUTO_RIG squares = start("loss=mse", "[in] type=input input_shape=2");
    memcpy(nnt_stepper_slot(squares.stepper, 0)->values, (float[]){1, 2, 3, 4, 5, 6},
           6 * sizeof(float));
    memset(nnt_stepper_slot(squares.stepper, 1)->values, 0, 6 * sizeof(float));
    set_sample_weights(&squares, (float[]){2, 0, 1});
    assert_close(forward(&squares, BATCH, true), (2 * 5 + 61) / 6.0, 1e-6);
}

TEST(gradients_add_up_until_an_update_or_a_reset)
{
    AUTO_RIG once = start("loss=mse [optimizer] type=sgd", TWO_LAYERS);
    AUTO_RIG twice = start("loss=mse [optimizer] type=sgd", TWO_LAYERS);
    forward(&once, BATCH, false);
    backward(&once, false, 1);
    update(&once);
    forward(&twice, BATCH, false);
    backward(&twice, false, 9);
    nnt_stepper_reset(twice.stepper);
    backward(&twice, false, 0.25);
    backward(&twice, false, 0.75);
    update(&twice);
    expect_same_variables(&once, &twice, 1e-6, "two backward passes");
}

TEST(the_least_memory_gives_the_same_gradients)
{
    const char *layers =
        VECTOR "[wide] type=fully_connected unit=200 [drop] type=dropout dropout_rate=0.5 "
               "[x] type=fully_connected unit=200";
    const char *settings = "loss=mse [optimizer] type=sgd momentum=0.5";
    AUTO_RIG roomy = start(settings, layers);
    AUTO_RIG tight = start_in_parts(settings, layers, 2);
    assert_true(tight.fit->part == 2 && tight.fit->homes->swapped_bytes > 0);
    const rig *both[] = {&roomy, &tight};
    for (size_t k = 0; k < 2; k++) {
        const rig *r = both[k];
        float *given = nnt_stepper_slot(r->stepper, nnt_output_gradient_slot(r->model, 0))->values;
        for (size_t i = 0; i < (size_t)BATCH * 200; i++)
            given[i] = harness_value(9, i);
        set_sample_weights(r, (float[]){2, 0.5F, 1});
        forward(r, BATCH, true);
        backward(r, true, 0.5);
        backward(r, true, 1);
        update(r);
    }
    expect_same_variables(&tight, &roomy, 1e-5, "a split batch");
    for (size_t i = 0; i < (size_t)BATCH * 4; i++)
        assert_close(input_gradient(&tight)[i], input_gradient(&roomy)[i], 1e-4);
}

TEST(stop_gradient_makes_constants_of_what_it_names)
{
    AUTO_RIG frozen = start("loss=mse [optimizer] type=sgd",
                            VECTOR "trainable=false [x] type=fully_connected unit=2");
    AUTO_RIG output = start("loss=mse stop_gradient=front [optimizer] type=sgd", TWO_LAYERS);
    AUTO_RIG weights =
        start("loss=mse stop_gradient=front:weight,front:bias [optimizer] type=sgd", TWO_LAYERS);
    whole_step(&frozen, BATCH, 0);
    whole_step(&output, BATCH, 0);
    whole_step(&weights, BATCH, 0);
    expect_same_variables(&output, &frozen, 0, "a stopped output");
    expect_same_variables(&weights, &frozen, 0, "stopped weights");

    nnt_error err;
    assert_int_equal(
        nnt_stepper_check_gradient(output.stepper, output.model->variables.items[0], &err),
        -ENODATA);
    assert_int_equal(nnt_stepper_input_gradient(output.stepper, 0, NULL, NULL, &err), -ENODATA);
}

TEST(bad_weights_and_names_are_refused)
{
    harness_expect_refusal("[model] loss=cross class_weights=1,2 " CLASSIFIER,
                           "2 numbers for its 3 classes");
    harness_expect_refusal("[model] loss=cross class_weights=1,-2,1 " CLASSIFIER, "numbers from 0");
    harness_expect_refusal("[model] loss=cross [learningratescheduler] type=step "
                           "learning_rate=0,01 iteration=5 " CLASSIFIER,
                           "decimal points");
    harness_expect_refusal("[model] loss=mse class_weights=1,2,3 " CLASSIFIER, "needs a softmax");
    harness_expect_refusal("[model] class_weights=1,2,3 " CLASSIFIER, "no loss to weigh");
    harness_expect_refusal("[model] stop_gradient=frnt " TWO_LAYERS, "frnt");
    harness_expect_refusal("[model] stop_gradient=front(1) " TWO_LAYERS, "no layer reads");
    harness_expect_refusal("[model] stop_gradient=x:wait " TWO_LAYERS, "no weight \"x:wait\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_calls_give_the_bits_of_a_whole_step_in_every_layer),
        cmocka_unit_test(three_calls_give_the_bits_of_a_whole_step_under_every_setting),
        cmocka_unit_test(input_gradients_match_central_differences),
        cmocka_unit_test(weighted_losses_follow_their_formulas),
        cmocka_unit_test(gradients_add_up_until_an_update_or_a_reset),
        cmocka_unit_test(the_least_memory_gives_the_same_gradients),
        cmocka_unit_test(stop_gradient_makes_constants_of_what_it_names),
        cmocka_unit_test(bad_weights_and_names_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
