/* The activation kernels that are made from formulas. */
#include <float.h>

#include "tests/engine/kernels/harness.h"

#define TOLERANCE 3e-6

typedef struct {
    const char *name;
    nnt_unary_kernel *forward;
    nnt_binary_kernel *grad;
    bool grad_from_output;
    float known[3]; /* PyTorch's values at -2.5, -0.5 and 1.5. */
} activation;

typedef void check_fn(const char *table, const activation *tested, const activation *reference);

enum {
    N_ACTIVATIONS = 9
};

#define ROW(kind, from_output, ...)                                                                \
    {                                                                                              \
#kind, span->kind, span->kind##_grad, from_output,                                         \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static activation activation_of(const nnt_span_kernels *span, size_t index)
{
    const activation all[N_ACTIVATIONS] = {
        ROW(leaky_relu, true, -0.025F, -0.005F, 1.5F),
        ROW(elu, true, -0.917915F, -0.39346934F, 1.5F),
        ROW(selu, true, -1.6137858F, -0.69175819F, 1.5760515F),
        ROW(softplus, true, 0.078889734F, 0.47407698F, 1.7014133F),
        ROW(swish, false, -0.18964545F, -0.18877033F, 1.2263617F),
        ROW(gelu, false, -0.015524163F, -0.15426877F, 1.3997892F),
        ROW(tanh_gelu, false, -0.015084266F, -0.15428599F, 1.3995716F),
        ROW(sigmoid_gelu, false, -0.034986165F, -0.14961156F, 1.3916622F),
        ROW(mish, false, -0.1968162F, -0.22074377F, 1.4033783F),
    };
    return all[index];
}

static void check_all(check_fn *check)
{
    FOR_EACH_TABLE (table) {
        for (size_t i = 0; i < N_ACTIVATIONS; i++) {
            activation tested = activation_of(table->span, i);
            activation reference = activation_of(nnt_kernels_ref.span, i);
            check(table->name, &tested, &reference);
            harness_release();
        }
    }
}

static void check_known(const char *table, const activation *tested, const activation *reference)
{
    float y[3];
    tested->forward(3, (float[]){-2.5F, -0.5F, 1.5F}, y);
    harness_compare(y, reference->known, 3, 1e-6, "%s %s", table, tested->name);
}

TEST(activations_give_known_values)
{
    check_all(check_known);
}

/* The tested kernels run in place. */
static void compare_on(const char *table, const activation *tested, const activation *reference,
                       const float *x, size_t count)
{
    float *want = harness_output(count);
    float *got = harness_copy(x, count);
    reference->forward(count, x, want);
    tested->forward(count, got, got);
    harness_compare(got, want, count, TOLERANCE, "%s %s", table, tested->name);

    const float *kept = tested->grad_from_output ? want : x;
    float *dy = harness_random(count);
    float *want_dx = harness_output(count);
    reference->grad(count, dy, kept, want_dx);
    tested->grad(count, dy, kept, dy);
    harness_compare(dy, want_dx, count, TOLERANCE, "%s %s_grad", table, tested->name);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(isfinite(dy[i]) && !isnan(got[i]), !isnan(x[i]));
}

static void check_range(const char *table, const activation *tested, const activation *reference)
{
    const size_t count = 10007;
    float *x = harness_random(count);
    for (size_t i = 0; i < count; i++)
        x[i] *= 25;
    compare_on(table, tested, reference, x, count);
}

TEST(activations_and_gradients_match_their_reference)
{
    check_all(check_range);
}

static void check_extremes(const char *table, const activation *tested, const activation *reference)
{
    const float x[] = {-FLT_MAX, -1e20F, -200, -89,   -1e-30F, 0,
                       1e-30F,   89,     200,  1e20F, FLT_MAX, NAN};
    compare_on(table, tested, reference, x, NNT_COUNT(x));
}

TEST(extreme_inputs_give_finite_gradients_and_only_a_nan_gives_a_nan)
{
    check_all(check_extremes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(activations_give_known_values),
        cmocka_unit_test(activations_and_gradients_match_their_reference),
        cmocka_unit_test(extreme_inputs_give_finite_gradients_and_only_a_nan_gives_a_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
