/* The vector normalisation of rows against its reference twin. */
#include "tests/engine/kernels/harness.h"

typedef struct {
    float *y, *dx, *dgamma, *dbeta;
} results;

/* Everything runs in place, and the sums start from gamma to show that they are added to. */
static results run(const nnt_kernels *table, const nnt_row_norm *norm, size_t rows, const float *x,
                   const float *dy)
{
    size_t count = rows * norm->columns;
    results r = {harness_copy(x, count), harness_copy(dy, count),
                 harness_copy(norm->gamma, norm->columns),
                 harness_copy(norm->gamma, norm->columns)};
    table->row_norm->forward(norm, rows, r.y, r.y);
    table->row_norm->grad(norm, rows, r.dx, x, r.dx, r.dgamma, r.dbeta);
    return r;
}

static void check(size_t rows, size_t columns, bool centered, float offset, double tolerance)
{
    nnt_row_norm norm = {columns, 1e-2F, centered, harness_random(columns),
                         centered ? harness_random(columns) : NULL};
    size_t count = rows * columns;
    float *x = harness_random(count);
    for (size_t i = 0; i < count; i++)
        x[i] += offset;
    const float *dy = harness_random(count);
    results want = run(&nnt_kernels_ref, &norm, rows, x, dy);
    FOR_EACH_VECTOR_TABLE (table) {
        results got = run(table, &norm, rows, x, dy);
        const char *name = table->name;
        harness_compare(got.y, want.y, count, tolerance, "%s y, %zu", name, columns);
        harness_compare(got.dx, want.dx, count, tolerance, "%s dx, %zu", name, columns);
        harness_compare(got.dgamma, want.dgamma, columns, tolerance, "%s dgamma, %zu", name,
                        columns);
        harness_compare(got.dbeta, want.dbeta, columns, tolerance, "%s dbeta, %zu", name, columns);
    }
    harness_release();
}

TEST(rows_of_any_length_match_the_reference)
{
    for (size_t columns = 1; columns <= 50; columns++) {
        check(1 + columns % 9, columns, true, 0, 1e-5);
        check(1 + columns % 9, columns, false, 0, 1e-5);
    }
}

TEST(a_mean_far_from_zero_does_not_swamp_the_variance)
{
    check(5, 77, true, 1000, 3e-3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_of_any_length_match_the_reference),
        cmocka_unit_test(a_mean_far_from_zero_does_not_swamp_the_variance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
