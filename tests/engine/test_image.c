/* The image, normalisation and preprocessing layers and the rarer losses, against figures worked
 * out by hand. */
#include "tests/engine/harness.h"

enum {
    MOST_OUTPUTS = 64
};

/* A model whose weights count 1, 2, 3 and so on in row-major order. */
typedef struct {
    nnt_model *model;
    nnt_session *session;
    nnt_arena *arena;
} subject;

static void subject_clear(subject *s)
{
    nnt_session_free(s->session);
    nnt_model_free(s->model);
}

#define SUBJECT __attribute__((cleanup(subject_clear))) subject
#define FLOATS(...) ((const float[]){__VA_ARGS__})

static subject subject_of(const char *text)
{
    subject s = {.model = harness_model(text)};
    s.session = harness_session(s.model, false);
    s.arena = nnt_session_machine(s.session)->arena;
    for (size_t v = 0; v < s.model->variables.count; v++) {
        const nnt_variable *variable = s.model->variables.items[v];
        size_t count = variable->role == NNT_WEIGHT ? nnt_shape_count(&variable->type.shape) : 0;
        for (size_t i = 0; i < count; i++)
            nnt_arena_write(s.arena, variable, i, 1, FLOATS((float)i + 1));
    }
    return s;
}

static void run(const subject *s, nnt_mode mode, size_t batch, const float *x, const float *label,
                nnt_step *step)
{
    harness_source samples = harness_samples(s->model->slots);
    const float *data[] = {x, label};
    samples.fixed = data;
    step->source = &samples.source;
    nnt_error err;
    assert_ok(nnt_session_run(s->session, mode, batch, step, &err), err);
    step->source = NULL;
}

static void expect_values(const float *got, const float *want, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (got[i] != want[i])
            assert_close(got[i], want[i], 1e-5);
    }
}

static void expect_inference(const subject *s, size_t batch, const float *x, const float *want,
                             size_t count)
{
    assert_int_equal(batch * nnt_shape_count(&s->model->outputs[0].shape), count);
    float y[MOST_OUTPUTS];
    float *outputs[] = {y};
    run(s, NNT_MODE_INFER, batch, x, NULL, &(nnt_step){.outputs = outputs});
    expect_values(y, want, count);
}

static void expect_layer(const char *text, const float *x, const float *want, size_t count)
{
    SUBJECT s = subject_of(text);
    expect_inference(&s, 1, x, want, count);
}

#define COUNTED(...) FLOATS(__VA_ARGS__), sizeof FLOATS(__VA_ARGS__) / sizeof(float)

static void expect_variable(const subject *s, const char *name, const float *want, size_t count)
{
    const nnt_variable *variable = nnt_variables_find(&s->model->variables, name);
    assert_non_null(variable);
    assert_int_equal(nnt_shape_count(&variable->type.shape), count);
    NNT_AUTO_FREE float *got = harness_values(s->arena, variable);
    expect_values(got, want, count);
}

#define CONV1D "[x] type=conv1d input_shape=1:1:3 filters=1 kernel_size=2 "

TEST(conv1d_pads_where_it_is_told)
{
    const float *x = FLOATS(1, 10, 100);
    expect_layer(CONV1D, x, COUNTED(22, 211));
    expect_layer(CONV1D "padding=same", x, COUNTED(22, 211, 101));
    expect_layer(CONV1D "padding=causal dilation=2", x, COUNTED(3, 21, 202));
    expect_layer(CONV1D "padding=1 stride=2", x, COUNTED(3, 211));
    expect_layer(CONV1D "padding=2,0", x, COUNTED(1, 3, 22, 211));
}

TEST(conv1d_keeps_its_bias_and_says_so)
{
    SUBJECT s = subject_of(CONV1D "disable_bias=true");
    expect_variable(&s, "x:bias", COUNTED(1));
    assert_int_equal(s.model->n_warnings, 1);
}

TEST(groups_do_not_mix)
{
    const float *x = FLOATS(1, 10, 100, 1000);
    expect_layer("[x] type=conv2d input_shape=4:1:1 filters=4 kernel_size=1 groups=2", x,
                 COUNTED(22, 45, 6503, 8704));
    expect_layer("[x] type=depthwiseconv2d input_shape=2:1:2 kernel_size=1,2", x,
                 COUNTED(22, 4302));
    expect_layer("[x] type=depthwiseconv2d input_shape=2:1:2 kernel_size=1,2 filters=4", x,
                 COUNTED(22, 45, 6503, 8704));
}

#define TRANSPOSE "[x] type=conv2dtranspose "

TEST(a_transposed_convolution_spreads_each_pixel)
{
    const float *x = FLOATS(1, 10, 100);
    expect_layer(TRANSPOSE "input_shape=2:1:1 filters=2 kernel_size=1,2", x,
                 COUNTED(32, 43, 77, 88));
    expect_layer(TRANSPOSE "input_shape=1:1:3 filters=1 kernel_size=1,3 stride=1,2 padding=0,0,1,0",
                 x, COUNTED(3, 14, 21, 131, 201, 301));
    expect_layer(TRANSPOSE "input_shape=1:3:1 filters=1 kernel_size=2,1 dilation=2,1 padding=same",
                 x, COUNTED(11, 103, 21));
}

TEST(upsampling_repeats_or_interpolates)
{
    const float *x = FLOATS(0, 12, 40, 52);
    expect_layer("[x] type=upsample2d input_shape=1:2:2 upsample=nearest kernel_size=2,1", x,
                 COUNTED(0, 12, 0, 12, 40, 52, 40, 52));
    expect_layer("[x] type=upsample2d input_shape=2:1:2 upsample=bilinear kernel_size=1,3", x,
                 COUNTED(0, 0, 4, 8, 12, 12, 40, 40, 44, 48, 52, 52));
    expect_layer("[x] type=upsample2d input_shape=1:2:2 upsample=bilinear kernel_size=2,1", x,
                 COUNTED(0, 12, 10, 22, 30, 42, 40, 52));
}

#define LAYER_NORM "[x] type=layer_normalization input_shape=2:1:2 epsilon=0 "

TEST(norms_span_the_listed_axes)
{
    expect_layer(LAYER_NORM "axis=3", FLOATS(1, 3, 9, 2), COUNTED(0, 4, 2, 0));
    expect_layer(LAYER_NORM "axis=1", FLOATS(1, 3, 9, 2), COUNTED(0, 2, 4, 0));
    expect_layer(LAYER_NORM "axis=3,1", FLOATS(1, 5, 5, 1), COUNTED(0, 4, 6, 0));
    expect_layer("[x] type=rmsnorm input_shape=2 epsilon=11", FLOATS(1, 7),
                 COUNTED(1.0F / 6, 14.0F / 6));
    expect_layer("[x] type=preprocess_l2norm input_shape=2 epsilon=5", FLOATS(3, 4),
                 COUNTED(0.3F, 0.4F));
    expect_layer("[x] type=preprocess_l2norm input_shape=2 epsilon=0", FLOATS(0, 0), COUNTED(0, 0));
}

static nnt_session *after_a_step(const nnt_model *model, bool plain)
{
    nnt_session *session = harness_session(model, plain);
    harness_source samples = harness_samples(model->slots);
    nnt_step step = {.source = &samples.source, .learning_rate = 10};
    nnt_error err;
    assert_ok(nnt_session_run(session, NNT_MODE_TRAIN, 5, &step, &err), err);
    return session;
}

#define SGD "[model] loss=mse [optimizer] type=sgd "

static void expect_step_of_reference(const char *text)
{
    NNT_AUTO(nnt_model) model = harness_model(text);
    NNT_AUTO(nnt_session) fast = after_a_step(model, false);
    NNT_AUTO(nnt_session) plain = after_a_step(model, true);
    for (size_t v = 0; v < model->variables.count; v++) {
        const nnt_variable *variable = model->variables.items[v];
        NNT_AUTO_FREE float *got = harness_values(nnt_session_machine(fast)->arena, variable);
        NNT_AUTO_FREE float *want = harness_values(nnt_session_machine(plain)->arena, variable);
        expect_values(got, want, nnt_shape_count(&variable->type.shape));
    }
}

TEST(work_that_is_spread_over_threads_matches_the_reference)
{
    expect_step_of_reference(SGD
                             "[first] type=rmsnorm input_shape=12:23:29 "
                             "[a] type=conv2d filters=6 kernel_size=1,2 groups=2 activation=tanh "
                             "[b] type=upsample2d upsample=bilinear kernel_size=2,2 "
                             "[c] type=layer_normalization axis=2,3");
}

TEST(groups_shared_among_threads_match_the_reference)
{
    expect_step_of_reference(SGD
                             "[a] type=conv2d input_shape=2:19:23 filters=42 kernel_size=1 "
                             "[b] type=conv2d filters=210 kernel_size=2,1 groups=6 activation=tanh "
                             "[c] type=conv2d filters=70 kernel_size=1,2 groups=35 stride=2,1");
}

TEST(gradients_that_skip_a_sweep_match_the_reference)
{
    expect_step_of_reference(SGD "[a] type=conv2d input_shape=2:9:8 filters=5 kernel_size=2,2 "
                                 "activation=relu [p] type=pooling2d pooling=max pool_size=3,3 "
                                 "stride=2,2 padding=same [n] type=batch_normalization "
                                 "beta_initializer=he_uniform activation=relu");
}

TEST(frozen_statistics_are_used_in_training_and_stay)
{
    SUBJECT s = subject_of("[model] loss=mse [x] type=batch_normalization input_shape=1 "
                           "epsilon=0 freeze_statistics=true");
    nnt_step step = {0};
    run(&s, NNT_MODE_TRAIN, 2, FLOATS(2, 4), FLOATS(0, 0), &step);
    assert_close(step.loss, (9 + 25) / 2.0, 1e-6);
    expect_variable(&s, "x:moving_mean", COUNTED(0));
    expect_variable(&s, "x:moving_variance", COUNTED(1));
}

TEST(centroids_are_running_means_and_an_unseen_class_never_wins)
{
    SUBJECT s = subject_of("[x] type=centroid_knn input_shape=2 num_class=3");
    nnt_step step = {0};
    run(&s, NNT_MODE_TRAIN, 2, FLOATS(0, 0, 6, 8), FLOATS(1, 0, 0, 0, 0, 1), &step);
    assert_int_equal(step.correct, 2);
    assert_true(step.loss == 0);
    run(&s, NNT_MODE_TRAIN, 2, FLOATS(3, 0, 6, 12), FLOATS(1, 0, 0, 1, 0, 0), &step);
    run(&s, NNT_MODE_EVAL, 1, FLOATS(3, 3), FLOATS(1, 0, 0), &step);
    assert_int_equal(step.correct, 1);
    expect_variable(&s, "x:means", COUNTED(3, 4, 0, 0, 6, 8));
    expect_variable(&s, "x:counts", COUNTED(3, 0, 1));
    expect_inference(&s, 1, FLOATS(0, 0), COUNTED(-5, -INFINITY, -10));
}

/* Training shows no output, but a centroid of one sample is that sample. */
static float *augmented(const char *layer, const float *x, uint64_t seed)
{
    NNT_AUTO_FREE char *text = nnt_format("%s [mean] type=centroid_knn num_class=1", layer);
    SUBJECT s = subject_of(text);
    run(&s, NNT_MODE_TRAIN, 1, x, FLOATS(1), &(nnt_step){.seed = seed});
    return harness_values(s.arena, s.model->variables.items[0]);
}

/* Returns a bit for each corner of a 2x2 image that came first in some step. */
static unsigned flips_seen(const char *direction)
{
    NNT_AUTO_FREE char *layer =
        nnt_format("[x] type=preprocess_flip input_shape=2:2:2 flip_direction=%s", direction);
    unsigned seen = 0;
    for (uint64_t seed = 0; seed < 24; seed++) {
        NNT_AUTO_FREE float *y = augmented(layer, FLOATS(0, 1, 2, 3, 4, 5, 6, 7), seed);
        unsigned corner = (unsigned)y[0];
        for (unsigned i = 0; i < 8; i++)
            assert_close(y[i], i ^ corner, 0);
        seen |= 1U << corner;
    }
    return seen;
}

TEST(flips_mirror_whole_samples_in_the_allowed_directions)
{
    assert_int_equal(flips_seen("horizontal"), 0x3);
    assert_int_equal(flips_seen("vertical"), 0x5);
    assert_int_equal(flips_seen("horizontal_and_vertical"), 0xf);
}

/* On a ramp, the middle shows the shift, and reflection folds the rest back at the edges. */
static void expect_shifted_ramps(const char *shape)
{
    NNT_AUTO_FREE char *layer =
        nnt_format("[x] type=preprocess_translate input_shape=%s random_translate=0.25", shape);
    double least = 0;
    double most = 0;
    for (uint64_t seed = 0; seed < 24; seed++) {
        NNT_AUTO_FREE float *y = augmented(layer, FLOATS(0, 1, 2, 3, 4, 5, 6, 7), seed);
        double shift = y[4] - 4;
        for (int i = 0; i < 8; i++) {
            double at = i + shift;
            assert_close(y[i], at < 0 ? fmax(-1 - at, 0) : fmin(fmin(at, 15 - at), 7), 1e-5);
        }
        least = fmin(least, shift);
        most = fmax(most, shift);
    }
    assert_true(least >= -2 && least < -1 && most > 1 && most <= 2);
}

TEST(translation_stays_within_its_reach_and_reflects)
{
    expect_shifted_ramps("1:1:8");
    expect_shifted_ramps("1:8:1");
}

TEST(inference_is_not_augmented)
{
    expect_layer("[x] type=preprocess_translate input_shape=1:2:2 random_translate=0.5 "
                 "[a] type=preprocess_flip [b] type=preprocess_flip [c] type=preprocess_flip",
                 FLOATS(1, 2, 3, 4), COUNTED(1, 2, 3, 4));
}

TEST(a_weight_is_given_to_every_sample)
{
    SUBJECT one = subject_of("[x] type=weight dim=2 weight_name=w input_shape=1");
    expect_inference(&one, 2, FLOATS(9, 9), COUNTED(1, 2, 1, 2));
    SUBJECT two = subject_of("[x] type=weight dim=2:1:1:2 weight_name=w input_shape=1 "
                             "tensor_dtype=FP16");
    expect_inference(&two, 3, FLOATS(9, 9, 9), COUNTED(1, 2, 3, 4, 1, 2));
    assert_true(two.model->variables.items[0]->half && !one.model->variables.items[0]->half);
}

TEST(a_tensor_without_inputs_is_zero)
{
    expect_layer("[in] type=input input_shape=2 [x] type=tensor dim=2,2 tensor_name=a,b "
                 "[sum] type=addition input_layers=in,x(0),x(1)",
                 FLOATS(4, 5), COUNTED(4, 5));
}

static double loss_of(const char *text, const float *x, const float *label)
{
    SUBJECT s = subject_of(text);
    nnt_step step = {0};
    run(&s, NNT_MODE_EVAL, 2, x, label, &step);
    return step.loss;
}

TEST(kld_is_the_mean_divergence_and_stays_finite)
{
    const char *plain = "[x] type=kld input_shape=2";
    const char *on_logits = "[model] loss=kld [x] type=input input_shape=2 activation=softmax";
    const float *label = FLOATS(1, 0, 0.5F, 0.5F);
    assert_close(loss_of(plain, FLOATS(0.25F, 0.75F, 0.5F, 0.5F), label), log(4) / 2, 1e-6);
    assert_close(loss_of(plain, FLOATS(0, 1, 0.5F, 0.5F), label), log(1e7) / 2, 1e-6);
    assert_close(loss_of(on_logits, FLOATS(-100, 100, 3, 3), label), 100, 1e-6);
}

TEST(the_constant_derivative_is_one_everywhere)
{
    SUBJECT s = subject_of("[optimizer] type=sgd [w] type=weight dim=3 weight_name=w input_shape=1 "
                           "[x] type=constant_derivative");
    nnt_step step = {.learning_rate = 0.25};
    run(&s, NNT_MODE_TRAIN, 2, FLOATS(0, 0), FLOATS(5, 6, 7, 8, 9, 10), &step);
    assert_close(step.loss, 1, 0);
    expect_variable(&s, "w:w", COUNTED(0.5F, 1.5F, 2.5F));
}

#define IMAGE "[x] input_shape=4:3:3 "

TEST(mistakes_are_refused_with_their_cause)
{
    static const char *const cases[][2] = {
        {IMAGE "type=conv1d filters=1 kernel_size=1", "must be channels:1:width"},
        {CONV1D "padding=1,2,3", "causal"},
        {IMAGE "type=conv2d filters=6 kernel_size=1 groups=3", "must divide"},
        {IMAGE "type=depthwiseconv2d filters=6 kernel_size=1", "a multiple"},
        {IMAGE "type=conv2dtranspose filters=1 kernel_size=2 padding=2", "does not fit"},
        {IMAGE "type=conv2dtranspose filters=1 kernel_size=1 stride=2147483647", "does not fit"},
        {IMAGE "type=upsample2d upsample=nearest kernel_size=2147483647", "over the limit"},
        {IMAGE "type=layer_normalization axis=1,4", "some of 1, 2 and 3"},
        {IMAGE "type=centroid_knn num_class=2147483647", "over the limit"},
        {IMAGE "type=centroid_knn num_class=2 [y] type=flatten", "must end the model"},
        {IMAGE "type=tensor dim=36 tensor_name=a,b", "2 entries in tensor_name"},
        {IMAGE "type=tensor dim=35", "cannot reshape"},
    };
    for (size_t i = 0; i < NNT_COUNT(cases); i++)
        harness_expect_refusal(cases[i][0], cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conv1d_pads_where_it_is_told),
        cmocka_unit_test(conv1d_keeps_its_bias_and_says_so),
        cmocka_unit_test(groups_do_not_mix),
        cmocka_unit_test(a_transposed_convolution_spreads_each_pixel),
        cmocka_unit_test(upsampling_repeats_or_interpolates),
        cmocka_unit_test(norms_span_the_listed_axes),
        cmocka_unit_test(work_that_is_spread_over_threads_matches_the_reference),
        cmocka_unit_test(groups_shared_among_threads_match_the_reference),
        cmocka_unit_test(gradients_that_skip_a_sweep_match_the_reference),
        cmocka_unit_test(frozen_statistics_are_used_in_training_and_stay),
        cmocka_unit_test(centroids_are_running_means_and_an_unseen_class_never_wins),
        cmocka_unit_test(flips_mirror_whole_samples_in_the_allowed_directions),
        cmocka_unit_test(translation_stays_within_its_reach_and_reflects),
        cmocka_unit_test(inference_is_not_augmented),
        cmocka_unit_test(a_weight_is_given_to_every_sample),
        cmocka_unit_test(a_tensor_without_inputs_is_zero),
        cmocka_unit_test(kld_is_the_mean_divergence_and_stays_finite),
        cmocka_unit_test(the_constant_derivative_is_one_everywhere),
        cmocka_unit_test(mistakes_are_refused_with_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
