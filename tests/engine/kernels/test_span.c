/* The span kernels, against their reference twins. */
#include <float.h>

#include "tests/engine/kernels/harness.h"

#define TOLERANCE 1e-6
#define REF (nnt_kernels_ref.span)

static const size_t lengths[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 31, 32, 33, 67, 4099};

/* Each elementwise kernel in one shape, so that one test covers them all. */
typedef void elementwise_fn(const nnt_span_kernels *span, size_t count, const float *a,
                            const float *b, float *y);

#define DEFINE_CALL(name, ...)                                                                     \
    static void call_##name(const nnt_span_kernels *span, size_t count, const float *a,            \
                            __attribute__((unused)) const float *b, float *y)                      \
    {                                                                                              \
        span->name(__VA_ARGS__);                                                                   \
    }

DEFINE_CALL(relu, count, a, y)
DEFINE_CALL(sigmoid, count, a, y)
DEFINE_CALL(tanh, count, a, y)
DEFINE_CALL(exp, count, a, y)
DEFINE_CALL(sqrt, count, a, y)
DEFINE_CALL(affine, count, 1.5F, -0.25F, a, y)
DEFINE_CALL(softmax, 1, count, a, y)
DEFINE_CALL(dropout, count, 7, 100, 0.3F, a, y)
DEFINE_CALL(relu_grad, count, a, b, y)
DEFINE_CALL(sigmoid_grad, count, a, b, y)
DEFINE_CALL(tanh_grad, count, a, b, y)
DEFINE_CALL(add, count, a, b, y)
DEFINE_CALL(add_relu, count, a, b, y)
DEFINE_CALL(subtract, count, a, b, y)
DEFINE_CALL(multiply, count, a, b, y)
DEFINE_CALL(divide, count, a, b, y)
DEFINE_CALL(combine, count, 0.75F, a, -2, b, y)
DEFINE_CALL(softmax_grad, 1, count, a, b, y)

typedef struct {
    const char *name;
    elementwise_fn *call;
    int inputs_keeping_nan;
    double tolerance;
} elementwise;

static const elementwise kernels[] = {
    {"relu", call_relu, 1, 0},
    {"sigmoid", call_sigmoid, 1, TOLERANCE},
    {"tanh", call_tanh, 1, TOLERANCE},
    {"exp", call_exp, 1, TOLERANCE},
    {"sqrt", call_sqrt, 1, 0},
    {"affine", call_affine, 1, TOLERANCE},
    {"softmax", call_softmax, 1, TOLERANCE},
    {"dropout", call_dropout, 0, TOLERANCE},
    {"relu_grad", call_relu_grad, 2, 0},
    {"sigmoid_grad", call_sigmoid_grad, 2, TOLERANCE},
    {"tanh_grad", call_tanh_grad, 2, TOLERANCE},
    {"add", call_add, 2, 0},
    {"add_relu", call_add_relu, 2, 0},
    {"subtract", call_subtract, 2, 0},
    {"multiply", call_multiply, 2, 0},
    {"divide", call_divide, 2, 0},
    {"combine", call_combine, 2, TOLERANCE},
    {"softmax_grad", call_softmax_grad, 2, 1e-5},
};

static void check_elementwise(const nnt_kernels *table, const elementwise *kernel, size_t count)
{
    float *a = harness_random(count);
    float *b = harness_random(count);
    float *want = harness_output(count);
    float *got = harness_output(count);
    float *over_a = harness_copy(a, count);
    float *over_b = harness_copy(b, count);

    kernel->call(REF, count, a, b, want);
    kernel->call(table->span, count, a, b, got);
    kernel->call(table->span, count, over_a, b, over_a);
    kernel->call(table->span, count, a, over_b, over_b);
    harness_compare(got, want, count, kernel->tolerance, "%s %s", table->name, kernel->name);
    harness_compare(over_a, got, count, 0, "%s %s over a", table->name, kernel->name);
    harness_compare(over_b, got, count, 0, "%s %s over b", table->name, kernel->name);
    harness_release();
}

TEST(elementwise_kernels_match_also_in_place)
{
    FOR_EACH_TABLE (table) {
        for (size_t k = 0; k < NNT_COUNT(kernels); k++) {
            for (size_t i = 0; i < NNT_COUNT(lengths); i++)
                check_elementwise(table, &kernels[k], lengths[i]);
        }
    }
}

static void check_nan(const nnt_kernels *table, const elementwise *kernel, int input)
{
    const size_t count = 19;
    for (size_t at = 0; at < count; at++) {
        float *inputs[] = {harness_random(count), harness_random(count)};
        float *y = harness_random(count);
        inputs[input][at] = NAN;
        kernel->call(table->span, count, inputs[0], inputs[1], y);
        if (!isnan(y[at]))
            fail_msg("%s %s lost a NaN at %zu of input %d", table->name, kernel->name, at, input);
        harness_release();
    }
}

TEST(a_nan_reaches_the_output)
{
    FOR_EACH_TABLE (table) {
        for (size_t k = 0; k < NNT_COUNT(kernels); k++) {
            for (int input = 0; input < kernels[k].inputs_keeping_nan; input++)
                check_nan(table, &kernels[k], input);
        }
    }
}

/* Over floats of every size and sign. Results too small to be normal count as zero. */
static void check_ulps(const char *name, nnt_unary_kernel *kernel, nnt_unary_kernel *exact)
{
    const size_t count = 1 << 18;
    float *x = harness_output(count);
    float *got = harness_output(count);
    float *want = harness_output(count);
    for (size_t i = 0; i < count; i++)
        memcpy(&x[i], &(uint32_t){(uint32_t)i * 16411}, sizeof(float));

    kernel(count, x, got);
    exact(count, x, want);
    for (size_t i = 0; i < count; i++) {
        double ulp = fabsf(want[i]) < FLT_MIN ? FLT_MIN : ldexp(FLT_EPSILON, ilogbf(want[i]));
        if (!isfinite(want[i]))
            harness_compare(&got[i], &want[i], 1, 0, "%s of %a", name, x[i]);
        else if (!(fabs((double)got[i] - want[i]) <= 3 * ulp))
            fail_msg("%s of %a is %a, expected %a", name, x[i], got[i], want[i]);
    }
    harness_release();
}

TEST(exponentials_are_within_three_ulps)
{
    FOR_EACH_VECTOR_TABLE (table) {
        check_ulps("exp", table->span->exp, REF->exp);
        check_ulps("sigmoid", table->span->sigmoid, REF->sigmoid);
        check_ulps("tanh", table->span->tanh, REF->tanh);
    }
}

TEST(activations_saturate_on_extreme_inputs)
{
    const float x[] = {-INFINITY, -FLT_MAX, -200, 200, FLT_MAX, INFINITY};
    float y[NNT_COUNT(x)];
    FOR_EACH_TABLE (table) {
        table->span->sigmoid(6, x, y);
        harness_compare(y, (float[]){0, 0, 0, 1, 1, 1}, 6, 0, "%s sigmoid", table->name);
        table->span->tanh(6, x, y);
        harness_compare(y, (float[]){-1, -1, -1, 1, 1, 1}, 6, 0, "%s tanh", table->name);
        table->span->softmax(1, 5, x, y);
        harness_compare(y, (float[]){0, 0, 0, 0, 1}, 5, 0, "%s softmax", table->name);
        table->span->softmax(1, 3, x, y);
        harness_compare(y, (float[]){0, 0, 1}, 3, 0, "%s softmax of negatives", table->name);
    }
}

TEST(sums_match)
{
    FOR_EACH_VECTOR_TABLE (table) {
        for (size_t i = 0; i < NNT_COUNT(lengths); i++) {
            float *x = harness_random(lengths[i]);
            float got = table->span->sum(lengths[i], x);
            float want = REF->sum(lengths[i], x);
            harness_compare(&got, &want, 1, 1e-5, "%s sum of %zu", table->name, lengths[i]);
            harness_release();
        }
    }
}

TEST(softmax_keeps_rows_apart)
{
    const size_t rows = 5;
    const size_t columns = 10;
    const size_t count = rows * columns;
    FOR_EACH_VECTOR_TABLE (table) {
        float *x = harness_random(count);
        float *dy = harness_random(count);
        float *want = harness_output(count);
        float *got = harness_output(count);
        x[2 * columns] = NAN;
        REF->softmax(rows, columns, x, want);
        table->span->softmax(rows, columns, x, got);
        harness_compare(got, want, count, TOLERANCE, "%s softmax", table->name);
        REF->softmax_grad(rows, columns, dy, want, want);
        table->span->softmax_grad(rows, columns, dy, got, got);
        harness_compare(got, want, count, TOLERANCE, "%s softmax_grad", table->name);
        harness_release();
    }
}

static void check_inner_products(const nnt_span_kernels *span, size_t count)
{
    float *a = harness_random(count);
    float *b = harness_random(count);
    assert_close(span->dot(count, a, b), REF->dot(count, a, b), 1e-5);
    assert_close(span->dot(count, a, a), REF->dot(count, a, a), TOLERANCE);
    assert_close(span->squared_distance(count, a, b), REF->squared_distance(count, a, b),
                 TOLERANCE);
    if (count > 0) {
        b[count - 1] = NAN;
        assert_true(isnan(span->dot(count, a, b)));
        assert_true(isnan(span->squared_distance(count, a, b)));
    }
    harness_release();
}

TEST(inner_products_match_even_when_long)
{
    FOR_EACH_VECTOR_TABLE (table) {
        for (size_t i = 0; i < NNT_COUNT(lengths); i++)
            check_inner_products(table->span, lengths[i]);
        check_inner_products(table->span, 1000003);
    }
}

static void check_transpose(const nnt_kernels *table, size_t rows, size_t columns, size_t x_gap,
                            size_t y_gap)
{
    size_t count = columns * (rows + y_gap) - y_gap;
    float *x = harness_random(rows * (columns + x_gap) - x_gap);
    float *want = harness_random(count);
    float *got = harness_copy(want, count);
    REF->transpose(rows, columns, x, columns + x_gap, want, rows + y_gap);
    table->span->transpose(rows, columns, x, columns + x_gap, got, rows + y_gap);
    harness_compare(got, want, count, 0, "%s transpose %zux%zu", table->name, rows, columns);
    harness_release();
}

TEST(transpose_matches_and_leaves_gaps_alone)
{
    const size_t sides[] = {1, 2, 3, 4, 7, 8, 9, 16, 17, 33, 70};
    FOR_EACH_VECTOR_TABLE (table) {
        for (size_t r = 0; r < NNT_COUNT(sides); r++) {
            for (size_t c = 0; c < NNT_COUNT(sides); c++) {
                for (size_t gaps = 0; gaps < 4; gaps++)
                    check_transpose(table, sides[r], sides[c], gaps & 1, gaps & 2);
            }
        }
    }
}

/* `state` is the weights, then the two moments. */
static void take_steps(const nnt_span_kernels *span, size_t count, const float *g, float *state[3])
{
    const nnt_adam step = {.rate = 0.01F,
                           .beta1 = 0.9F,
                           .beta2 = 0.99F,
                           .epsilon = 1e-3F,
                           .decay = 0.1F,
                           .shrink = 0.9F};
    span->sgd(count, 0.5F, 0.1F, g, state[0]);
    span->adam(count, &step, g, state[0], state[1], state[2]);
}

static void check_optimizers(const nnt_kernels *table, size_t count)
{
    float *g = harness_random(count);
    float *want[3];
    float *got[3];
    if (count > 0)
        g[count / 2] = NAN;
    for (size_t i = 0; i < 3; i++) {
        want[i] = harness_random(count);
        if (i == 2)
            REF->relu(count, want[i], want[i]);
        got[i] = harness_copy(want[i], count);
    }
    take_steps(REF, count, g, want);
    take_steps(table->span, count, g, got);
    for (size_t i = 0; i < 3; i++)
        harness_compare(got[i], want[i], count, 1e-5, "%s optimizer state %zu", table->name, i);
    harness_release();
}

TEST(optimizers_match)
{
    FOR_EACH_VECTOR_TABLE (table) {
        for (size_t i = 0; i < NNT_COUNT(lengths); i++)
            check_optimizers(table, lengths[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(elementwise_kernels_match_also_in_place),
        cmocka_unit_test(a_nan_reaches_the_output),
        cmocka_unit_test(exponentials_are_within_three_ulps),
        cmocka_unit_test(activations_saturate_on_extreme_inputs),
        cmocka_unit_test(sums_match),
        cmocka_unit_test(softmax_keeps_rows_apart),
        cmocka_unit_test(inner_products_match_even_when_long),
        cmocka_unit_test(transpose_matches_and_leaves_gaps_alone),
        cmocka_unit_test(optimizers_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
