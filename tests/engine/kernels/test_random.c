/* The random numbers. */
#include "tests/engine/kernels/harness.h"

#define REF (nnt_kernels_ref.span)

enum {
    SAMPLES = 1 << 18,
    SIDE = 32,
    CELLS = SIDE * SIDE,
};

static float *draw(size_t count, uint64_t key, uint32_t first)
{
    float *values = harness_output(count);
    REF->uniform(count, key, first, values);
    return values;
}

TEST(any_part_of_a_sequence_has_the_same_bits_everywhere)
{
    const uint64_t key = 0x123456789abcdef;
    const uint32_t first = UINT32_MAX - 20;
    FOR_EACH_TABLE (table) {
        float *want = draw(80, key, first);
        for (uint32_t count = 0; count < 40; count++) {
            float *got = harness_output(count);
            table->span->uniform(count, key, first + count, got);
            harness_compare(got, &want[count], count, 0, "%s uniform", table->name);
        }
        harness_release();
    }
}

/* Pearson's test that pairs fill a grid evenly, within five standard deviations. A `zoom` above one
 * looks at the lower digits. */
static void assert_independent(const float *a, const float *b, float zoom)
{
    unsigned counts[CELLS] = {0};
    for (size_t i = 0; i < SAMPLES; i++) {
        assert_true(a[i] >= 0 && a[i] < 1);
        size_t row = (size_t)(a[i] * zoom * SIDE) % SIDE;
        size_t column = (size_t)(b[i] * zoom * SIDE) % SIDE;
        counts[row * SIDE + column]++;
    }
    double expected = (double)SAMPLES / CELLS;
    double chi_squared = 0;
    for (size_t cell = 0; cell < CELLS; cell++) {
        double excess = counts[cell] - expected;
        chi_squared += excess * excess / expected;
    }
    assert_true(fabs(chi_squared - (CELLS - 1)) < 5 * sqrt(2.0 * (CELLS - 1)));
}

TEST(values_are_uniform_and_independent_of_their_neighbours)
{
    const uint32_t lags[] = {1, 2, 3, 8, 784, 1 << 16, 1U << 31};
    for (size_t i = 0; i < NNT_COUNT(lags); i++) {
        float *a = draw(SAMPLES, i, 0);
        float *b = draw(SAMPLES, i, lags[i]);
        assert_independent(a, b, 1);
        assert_independent(a, b, 0x1p19F);
        harness_release();
    }
}

TEST(keys_that_differ_by_a_bit_are_unrelated)
{
    for (int bit = 0; bit < 64; bit += 9) {
        assert_independent(draw(SAMPLES, 0, 0), draw(SAMPLES, (uint64_t)1 << bit, 0), 1);
        harness_release();
    }
}

TEST(dropout_drops_where_the_uniform_value_is_below_the_rate)
{
    const size_t count = 1001;
    const float rates[] = {0, 0.25F, 1};
    FOR_EACH_TABLE (table) {
        for (size_t r = 0; r < NNT_COUNT(rates); r++) {
            float *chance = draw(count, 5, 9);
            float *x = harness_random(count);
            float *y = harness_output(count);
            table->span->dropout(count, 5, 9, rates[r], x, y);
            for (size_t i = 0; i < count; i++)
                assert_close(y[i], chance[i] < rates[r] ? 0 : x[i] / (1 - rates[r]), 1e-6);
            harness_release();
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_part_of_a_sequence_has_the_same_bits_everywhere),
        cmocka_unit_test(values_are_uniform_and_independent_of_their_neighbours),
        cmocka_unit_test(keys_that_differ_by_a_bit_are_unrelated),
        cmocka_unit_test(dropout_drops_where_the_uniform_value_is_below_the_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
