/* The tensor layers' outputs, against their formulas written out by coordinate. The tensors span
 * several tasks, and each case runs in both layouts and with both the plain and the best kernels.
 */
#include "tests/engine/harness.h"

#include <stdio.h>

enum {
    BATCH = 3
};

typedef struct {
    size_t n, c, h, w;
} place;

/* The shapes of one sample of the inputs "a" and "b", and their values. */
typedef struct {
    nnt_shape shapes[2];
    float *values[2];
} operands;

typedef double formula(const operands *in, place at);

/* Broadcasts along axes of length 1. */
static double element(const operands *in, size_t input, place at)
{
    const size_t *dims = in->shapes[input].dims;
    size_t row = (at.n * dims[0] + at.c % dims[0]) * dims[1] + at.h % dims[1];
    return in->values[input][row * dims[2] + at.w % dims[2]];
}

#define A(c, h, w) element(in, 0, (place){at.n, (c), (h), (w)})
#define B(c, h, w) element(in, 1, (place){at.n, (c), (h), (w)})
#define HERE(operand) operand(at.c, at.h, at.w)
#define FORMULA(name, expression)                                                                  \
    static double name(const operands *in, place at)                                               \
    {                                                                                              \
        return (expression);                                                                       \
    }

static int infer(const nnt_model *model, bool plain, const float *const *inputs, float *output,
                 nnt_error *err)
{
    NNT_AUTO(nnt_session) session = harness_session(model, plain);
    harness_source samples = harness_samples(model->slots);
    samples.fixed = inputs;
    nnt_step step = {.source = &samples.source, .outputs = (float *[]){output}};
    return nnt_session_run(session, NNT_MODE_INFER, BATCH, &step, err);
}

static void check_model(const char *text, bool plain, const operands *in, const char *shape,
                        formula *expected)
{
    NNT_AUTO(nnt_model) model = harness_model(text);
    assert_string_equal(NNT_SHAPE_TEXT(model->outputs[0].shape), shape);
    const size_t *dims = model->outputs[0].shape.dims;
    size_t sample = nnt_shape_count(&model->outputs[0].shape);
    NNT_AUTO_FREE float *y = nnt_calloc(BATCH * sample, sizeof *y);
    assert_non_null(y);
    nnt_error err;
    assert_ok(infer(model, plain, (const float *const *)in->values, y, &err), err);
    for (size_t i = 0; i < BATCH * sample; i++) {
        place at = {i / sample, i / dims[2] / dims[1] % dims[0], i / dims[2] % dims[1],
                    i % dims[2]};
        double want = expected(in, at);
        if (!(fabs(y[i] - want) <= 2e-5 * (1 + fabs(want))))
            fail_msg("%s: element %zu is %g, expected %g", text, i, y[i], want);
    }
}

/* Runs `layers` on "a", from -1 to 1, and "b", from 1 to 3, which has no axes if it is not used. */
static void check(const char *layers, nnt_shape a, nnt_shape b, const char *shape,
                  formula *expected)
{
    operands in = {.shapes = {a, b}};
    for (size_t input = 0; input < 2; input++) {
        size_t count = BATCH * nnt_shape_count(&in.shapes[input]);
        in.values[input] = nnt_calloc(count, sizeof(float));
        assert_non_null(in.values[input]);
        for (size_t i = 0; i < count; i++)
            in.values[input][i] = harness_value(input, i) + (input ? 2.0F : 0.0F);
    }
    NNT_AUTO_FREE char *second =
        nnt_format("[model] input_layers=in,b [b] type=input input_shape=%s", NNT_SHAPE_TEXT(b));
    /* Pooling one pixel at a time changes only the layout. */
    static const char *const fronts[] = {"identity", "pooling2d pooling=max pool_size=1,1"};
    for (size_t i = 0; i < 2 * NNT_COUNT(fronts); i++) {
        NNT_AUTO_FREE char *text =
            nnt_format("%s [in] type=input input_shape=%s [a] type=%s [x] %s", b.rank ? second : "",
                       NNT_SHAPE_TEXT(a), fronts[i / 2], layers);
        check_model(text, i % 2, &in, shape, expected);
    }
    free(in.values[0]);
    free(in.values[1]);
}

#define LARGE NNT_SHAPE(6, 29, 37)
#define UNUSED ((nnt_shape){0})

static void check_large(const char *layers, const char *shape, formula *expected)
{
    check(layers, LARGE, UNUSED, shape, expected);
}

FORMULA(sum, HERE(A) + HERE(B))
FORMULA(difference, HERE(B) - HERE(A))
FORMULA(product, HERE(A) * HERE(B))
FORMULA(quotient, HERE(A) / HERE(B))
FORMULA(swiglu, HERE(A) / (1 + exp(-HERE(A))) * HERE(B))

TEST(arithmetic_broadcasts_along_any_axes)
{
    for (unsigned axes = 0; axes < 8; axes++) {
        nnt_shape b = NNT_SHAPE(axes & 1 ? 1 : 6, axes & 2 ? 1 : 29, axes & 4 ? 1 : 37);
        check("type=multiply input_layers=a,b", LARGE, b, "6:29:37", product);
    }
    check("type=add input_layers=a,b", NNT_SHAPE(6, 1, 37), NNT_SHAPE(1, 29, 37), "6:29:37", sum);
    check("type=subtract input_layers=b,a", LARGE, NNT_SHAPE(6, 1, 1), "6:29:37", difference);
    check("type=divide input_layers=a,b", LARGE, NNT_SHAPE(1, 29, 1), "6:29:37", quotient);
    check("type=swiglu input_layers=a,b", LARGE, LARGE, "6:29:37", swiglu);
}

FORMULA(negative, -HERE(A))
FORMULA(sine, sin(HERE(A)))
FORMULA(cosine, cos(HERE(A)))
FORMULA(tangent, tan(HERE(A)))
FORMULA(cube, pow(HERE(A), 3))
FORMULA(magnitude, fabs(HERE(A)))

TEST(functions_apply_to_each_element)
{
    check_large("type=negative", "6:29:37", negative);
    check_large("type=sin", "6:29:37", sine);
    check_large("type=cos", "6:29:37", cosine);
    check_large("type=tan", "6:29:37", tangent);
    check_large("type=pow exponent=3", "6:29:37", cube);
    check_large("type=pow exponent=2 [y] type=sqrt", "6:29:37", magnitude);
}

static double sum_along(const operands *in, place at, size_t axis)
{
    double total = 0;
    for (size_t i = 0; i < in->shapes[0].dims[axis - 1]; i++)
        total += A(axis == 1 ? i : at.c, axis == 2 ? i : at.h, axis == 3 ? i : at.w);
    return total;
}

FORMULA(channel_sum, sum_along(in, at, 1))
FORMULA(height_mean, sum_along(in, at, 2) / 29)
FORMULA(width_mean, sum_along(in, at, 3) / (double)in->shapes[0].dims[2])

TEST(reductions_keep_their_axis_with_length_one)
{
    check_large("type=reduce_sum axis=1", "1:29:37", channel_sum);
    check_large("type=reduce_mean axis=2", "6:1:37", height_mean);
    check_large("type=reduce_mean axis=3", "6:29:1", width_mean);
    check("type=reduce_mean axis=3", NNT_SHAPE(1, 2, 5000), UNUSED, "1:2:1", width_mean);
}

FORMULA(unchanged, HERE(A))
FORMULA(joined_channels, at.c < 6 ? HERE(A) : B(at.c - 6, at.h, at.w))
FORMULA(joined_columns, at.w < 37 ? HERE(A) : B(at.c, at.h, at.w - 37))
FORMULA(from_fourth_row, A(at.c, at.h + 3, at.w))
FORMULA(halves_swapped, A(at.c + 3, at.h, at.w))
FORMULA(upside_down, A(at.c, 28 - at.h, at.w))

TEST(concat_joins_columns_of_images_and_otherwise_channels)
{
    check("type=concat input_layers=a,b", LARGE, NNT_SHAPE(6, 29, 2), "6:29:39", joined_columns);
    check("type=concat input_layers=a,b axis=1", LARGE, NNT_SHAPE(5, 29, 37), "11:29:37",
          joined_channels);
    check("type=concat input_layers=a,a", NNT_SHAPE(1, 2, 3), UNUSED, "2:2:3", unchanged);
}

TEST(slice_counts_from_one_and_excludes_its_end)
{
    check_large("type=slice axis=2 start_index=4 end_index=30", "6:26:37", from_fourth_row);
}

TEST(split_gives_its_parts_in_order)
{
    check_large("type=split axis=1 split_number=2 [y] type=concat axis=1 input_layers=x(1),x(0)",
                "6:29:37", halves_swapped);

    char text[300] = "type=split axis=2 [y] type=concat axis=2 input_layers=x(28)";
    for (int row = 27; row >= 0; row--)
        snprintf(text + strlen(text), sizeof text - strlen(text), ",x(%d)", row);
    check_large(text, "6:29:37", upside_down);
}

TEST(identity_and_multiout_pass_their_inputs_on)
{
    check("type=identity input_layers=a,b [m] type=multiout input_layers=x(1) "
          "[y] type=subtract input_layers=m(2),x(0)",
          LARGE, LARGE, "6:29:37", difference);
}

FORMULA(rotated_axes, A(at.w, at.c, at.h))
FORMULA(shuffled, A(at.c % 2 * 3 + at.c / 2, at.h, at.w))
FORMULA(flattened, A(at.w / 37 / 29, at.w / 37 % 29, at.w % 37))
FORMULA(pairs_stacked, A(at.c * 2 + at.h / 29, at.h % 29, at.w))

TEST(elements_move_as_the_shape_layers_say)
{
    check_large("type=permute direction=2,3,1", "29:37:6", rotated_axes);
    check_large("type=channel_shuffle split_number=2", "6:29:37", shuffled);
    check("type=channel_shuffle split_number=2", NNT_SHAPE(6, 1, 1), UNUSED, "6:1:1", shuffled);
    check_large("type=reshape target_shape=-1", "1:1:6438", flattened);
    check_large("type=reshape target_shape=3:-1:37", "3:58:37", pairs_stacked);
    check_large("type=reshape target_shape=9:3:58:37", "3:58:37", pairs_stacked);
}

static double matrix_product(const operands *in, place at)
{
    double total = 0;
    for (size_t k = 0; k < in->shapes[0].dims[2]; k++)
        total += A(at.c, at.h, k) * B(at.c, k, at.w);
    return total;
}

TEST(matmul_multiplies_each_channel_of_each_sample)
{
    check("type=matmul input_layers=a,b", LARGE, NNT_SHAPE(6, 37, 19), "6:29:19", matrix_product);
    check("type=matmul input_layers=a,b", LARGE, NNT_SHAPE(1, 37, 2), "6:29:2", matrix_product);
}

TEST(matmul_works_with_fewer_matrices_than_threads)
{
    NNT_AUTO(nnt_model) model = harness_model("[x] type=matmul input_shape=2:1:2,2:2:1");
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    harness_source samples = harness_samples(model->slots);
    samples.fixed = (const float *[]){(float[]){1, 2, 3, 4}, (float[]){5, 6, 7, 8}};
    float y[2];
    nnt_step step = {.source = &samples.source, .outputs = (float *[]){y}};
    nnt_error err;
    assert_ok(nnt_session_run(session, NNT_MODE_INFER, 1, &step, &err), err);
    assert_close(y[0], 17, 0);
    assert_close(y[1], 53, 0);
}

FORMULA(gathered, A(at.c, (size_t)HERE(B), at.w))

TEST(gather_picks_along_its_axis)
{
    check("type=gather axis=2 input_layers=a,b", LARGE, NNT_SHAPE(5, 40, 30), "5:40:30", gathered);
}

static double with_position(const operands *in, place at)
{
    double angle = (double)at.h / pow(10000, (double)(at.w - at.w % 2) / 37);
    return HERE(A) + (at.w % 2 ? cos(angle) : sin(angle));
}

TEST(positional_encoding_adds_sinusoids)
{
    check("type=positional_encoding max_timestep=500", NNT_SHAPE(1, 500, 37), UNUSED, "1:500:37",
          with_position);
}

#define EMBEDDING "[words] type=embedding input_shape=1 in_dim=4 out_dim=2"

TEST(embedding_truncates_its_indices)
{
    NNT_AUTO(nnt_model) model = harness_model(EMBEDDING);
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    NNT_AUTO_FREE float *w =
        harness_values(nnt_session_machine(session)->arena, model->variables.items[0]);
    float y[2 * BATCH];
    nnt_error err;
    assert_ok(infer(model, false, (const float *[]){(float[]){3.9F, 0, 1}}, y, &err), err);
    const float want[] = {w[6], w[7], w[0], w[1], w[2], w[3]};
    assert_memory_equal(y, want, sizeof want);
}

TEST(an_index_out_of_range_names_the_layer_and_the_value)
{
    static const struct {
        float index;
        const char *message;
    } cases[] = {
        {4, "layer \"words\": found the index 4, expected one from 0 to 3"},
        {-1, "index -1,"},
        {0x1p100F, "index 1.2676506e+30,"},
        {NAN, "nan"},
    };
    NNT_AUTO(nnt_model) model = harness_model(EMBEDDING);
    for (size_t i = 0; i < NNT_COUNT(cases); i++) {
        const float indices[BATCH] = {0, cases[i].index, 1};
        float y[2 * BATCH];
        nnt_error err;
        assert_int_equal(infer(model, false, (const float *[]){indices}, y, &err), -EINVAL);
        assert_contains(err.message, cases[i].message);
    }
}

TEST(mistakes_are_refused_with_their_cause)
{
    static const char *const cases[][2] = {
        {"type=multiply input_layers=a,b", "equal or one must be 1"},
        {"type=add input_layers=a,a inplace_direction=up", "inplace_direction"},
        {"type=concat input_layers=a,b axis=1", "only along axis 1"},
        {"type=matmul input_layers=a,b", "as wide as the second"},
        {"type=gather input_layers=b,a axis=1", "only along axis 1"},
        {"type=slice axis=3 start_index=2 end_index=6", "end_index <= 5"},
        {"type=slice axis=3 start_index=2 end_index=2", "start_index < end_index"},
        {"type=slice axis=3 start_index=0 end_index=2", "start_index"},
        {"type=split axis=1 split_number=4", "does not divide"},
        {"type=split axis=2 [y] type=add input_layers=x(0),x(2)", "no layer reads \"x(1)\""},
        {"type=split axis=2", "no layer reads \"x(1)\""},
        {"type=reshape target_shape=5:5", "cannot reshape 6:3:4 to 1:5:5"},
        {"type=reshape target_shape=5:-1", "does not divide"},
        {"type=reshape target_shape=-1:-1", "one size may be -1"},
        {"type=reshape target_shape=2147483647:2147483647:2147483647", "cannot reshape"},
        {"type=permute direction=1,1,2", "in some order"},
        {"type=permute direction=1,2,4", "in some order"},
        {"type=permute direction=2,1", "in some order"},
        {"type=channel_shuffle split_number=6", "below the 6 channels"},
        {"type=channel_shuffle split_number=4", "4 equal groups"},
        {"type=reduce_sum axis=0", "1, 2 or 3"},
        {"type=positional_encoding max_timestep=2", "3 rows"},
        {"type=embedding in_dim=3 out_dim=2", "1:1:T"},
    };
    for (size_t i = 0; i < NNT_COUNT(cases); i++) {
        NNT_AUTO_FREE char *text =
            nnt_format("[b] type=input input_shape=6:3:2 [a] type=input input_shape=6:3:4 [x] %s",
                       cases[i][0]);
        harness_expect_refusal(text, cases[i][1]);
    }
}

TEST(channels_move_between_convolutions_without_a_relayout)
{
    NNT_AUTO(nnt_model)
    model = harness_model(
        "[model] loss=mse [c] type=conv2d input_shape=3:4:4 filters=8 kernel_size=1 "
        "[s] type=split axis=1 split_number=2 "
        "[d] type=conv2d input_layers=s(1) filters=4 kernel_size=1 activation=gelu "
        "[j] type=concat axis=1 input_layers=s(0),d [m] type=channel_shuffle split_number=2 "
        "[g] type=pooling2d pooling=global_average [e] type=multiply input_layers=m,g "
        "[out] type=pooling2d pooling=global_max");
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    nnt_program *program;
    nnt_error err;
    assert_ok(nnt_session_program(session, NNT_MODE_TRAIN, BATCH, &program, &err), err);
    const nnt_nodes *nodes = &nnt_program_graph(program)->nodes;
    for (size_t i = 0; i < nodes->count; i++)
        assert_string_not_equal(nodes->items[i]->op->name, "relayout");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic_broadcasts_along_any_axes),
        cmocka_unit_test(functions_apply_to_each_element),
        cmocka_unit_test(reductions_keep_their_axis_with_length_one),
        cmocka_unit_test(concat_joins_columns_of_images_and_otherwise_channels),
        cmocka_unit_test(slice_counts_from_one_and_excludes_its_end),
        cmocka_unit_test(split_gives_its_parts_in_order),
        cmocka_unit_test(identity_and_multiout_pass_their_inputs_on),
        cmocka_unit_test(elements_move_as_the_shape_layers_say),
        cmocka_unit_test(matmul_multiplies_each_channel_of_each_sample),
        cmocka_unit_test(matmul_works_with_fewer_matrices_than_threads),
        cmocka_unit_test(gather_picks_along_its_axis),
        cmocka_unit_test(positional_encoding_adds_sinusoids),
        cmocka_unit_test(embedding_truncates_its_indices),
        cmocka_unit_test(an_index_out_of_range_names_the_layer_and_the_value),
        cmocka_unit_test(mistakes_are_refused_with_their_cause),
        cmocka_unit_test(channels_move_between_convolutions_without_a_relayout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
