/* The channel kernels, against their reference twins. */
#include <stdio.h>

#include "tests/engine/kernels/harness.h"

#define REF (nnt_kernels_ref.channel)

typedef struct {
    const nnt_channel_kernels *kernels;
    nnt_workers workers;
    nnt_batch_norm norm;
    size_t count;
    float *x, *other;
    double sum_tolerance;
    char name[64];
} problem;

static problem problem_of(const nnt_kernels *table, size_t rows, size_t channels, size_t threads)
{
    float *variance = harness_random(channels);
    nnt_kernels_ref.span->exp(channels, variance, variance);
    problem p = {
        .kernels = table->channel,
        .workers = harness_workers(threads, table->channel->scratch(rows, channels, threads)),
        .norm = {.rows = rows,
                 .channels = channels,
                 .epsilon = 0.01F,
                 .mean = harness_random(channels),
                 .variance = variance,
                 .gamma = harness_random(channels),
                 .beta = harness_random(channels)},
        .count = rows * channels,
        .x = harness_random(rows * channels),
        .other = harness_random(rows * channels),
        .sum_tolerance = 2e-6 * sqrt((double)rows),
    };
    snprintf(p.name, sizeof p.name, "%s %zux%zu on %zu", table->name, rows, channels, threads);
    return p;
}

static void check_statistics(const problem *p)
{
    size_t rows = p->norm.rows;
    size_t channels = p->norm.channels;
    float *want[] = {harness_output(channels), harness_output(channels)};
    float *got[] = {harness_output(channels), harness_output(channels)};

    REF->sum(&p->workers, rows, channels, p->x, want[0]);
    p->kernels->sum(&p->workers, rows, channels, p->x, got[0]);
    harness_compare(got[0], want[0], channels, p->sum_tolerance, "sum, %s", p->name);
    p->kernels->sum(&p->workers, rows, channels, p->x, got[1]);
    harness_compare(got[1], got[0], channels, 0, "the same sum again, %s", p->name);

    REF->moments(&p->workers, rows, channels, p->x, want[0], want[1]);
    p->kernels->moments(&p->workers, rows, channels, p->x, got[0], got[1]);
    harness_compare(got[0], want[0], channels, 1e-6, "mean, %s", p->name);
    harness_compare(got[1], want[1], channels, 1e-6, "variance, %s", p->name);
}

static void check_normalize(const problem *p, bool add_residual, bool relu)
{
    const float *residual = add_residual ? p->other : NULL;
    float *want = harness_output(p->count);
    float *got = harness_output(p->count);
    float *in_place = harness_copy(add_residual ? p->other : p->x, p->count);

    REF->normalize(&p->workers, &p->norm, p->x, residual, relu, want);
    p->kernels->normalize(&p->workers, &p->norm, p->x, residual, relu, got);
    harness_compare(got, want, p->count, 2e-6, "normalize, %s", p->name);
    p->kernels->normalize(&p->workers, &p->norm, add_residual ? p->x : in_place,
                          add_residual ? in_place : NULL, relu, in_place);
    harness_compare(in_place, got, p->count, 0, "normalize in place, %s", p->name);
}

static void check_grad(const problem *p, bool batch_statistics)
{
    nnt_batch_norm norm = p->norm;
    size_t channels = norm.channels;
    float *want[] = {harness_output(p->count), harness_output(channels), harness_output(channels)};
    float *got[] = {harness_output(p->count), harness_output(channels), harness_output(channels)};
    float *in_place = harness_copy(p->other, p->count);

    norm.beta = NULL;
    REF->normalize_grad(&p->workers, &norm, batch_statistics, p->other, p->x, want[0], want[1],
                        want[2]);
    p->kernels->normalize_grad(&p->workers, &norm, batch_statistics, p->other, p->x, NULL, got[1],
                               got[2]);
    harness_compare(got[1], want[1], channels, p->sum_tolerance, "dgamma, %s", p->name);
    harness_compare(got[2], want[2], channels, p->sum_tolerance, "dbeta, %s", p->name);
    p->kernels->normalize_grad(&p->workers, &norm, batch_statistics, p->other, p->x, got[0], got[1],
                               got[2]);
    harness_compare(got[0], want[0], p->count, 1e-5, "dx, %s", p->name);
    p->kernels->normalize_grad(&p->workers, &norm, batch_statistics, in_place, p->x, in_place,
                               got[1], got[2]);
    harness_compare(in_place, got[0], p->count, 0, "dx in place, %s", p->name);
}

/* Bit for bit, the relu must be shut just where the forward kernel shut it. */
static void check_grad_through_relu(const problem *p, const nnt_channel_kernels *kernels)
{
    size_t channels = p->norm.channels;
    float *want[] = {harness_output(p->count), harness_output(channels), harness_output(channels)};
    float *got[] = {harness_output(p->count), harness_output(channels), harness_output(channels)};
    float *dy = harness_output(p->count);
    kernels->normalize(&p->workers, &p->norm, p->x, NULL, true, dy);
    for (size_t i = 0; i < p->count; i++)
        dy[i] = p->other[i] * (dy[i] > 0 ? 1.0F : 0.0F);

    nnt_batch_norm alone = p->norm;
    alone.beta = NULL;
    kernels->normalize_grad(&p->workers, &alone, true, dy, p->x, want[0], want[1], want[2]);
    kernels->normalize_grad(&p->workers, &p->norm, true, p->other, p->x, got[0], got[1], got[2]);
    for (size_t i = 0; i < NNT_COUNT(got); i++)
        harness_compare(got[i], want[i], i ? channels : p->count, 0, "through relu, %s", p->name);
}

static void check_all(problem p)
{
    check_statistics(&p);
    for (int options = 0; options < 4; options++)
        check_normalize(&p, options & 1, options & 2);
    check_grad(&p, false);
    check_grad(&p, true);
    check_grad_through_relu(&p, p.kernels);
    check_grad_through_relu(&p, REF);
    harness_release();
}

TEST(kernels_match_for_any_shape)
{
    const size_t rows[] = {1, 2, 5, 33, 131};
    const size_t channels[] = {1, 3, 6, 7, 8, 9, 15, 16, 17, 64, 100, 513};
    FOR_EACH_VECTOR_TABLE (table) {
        for (size_t r = 0; r < NNT_COUNT(rows); r++) {
            for (size_t c = 0; c < NNT_COUNT(channels); c++)
                check_all(problem_of(table, rows[r], channels[c], 1));
        }
    }
}

TEST(kernels_match_when_split_into_tiles)
{
    const size_t shapes[][2] = {{50001, 1}, {17001, 3}, {1555, 64}, {49, 2051}, {2, 25000}};
    FOR_EACH_VECTOR_TABLE (table) {
        for (size_t i = 0; i < NNT_COUNT(shapes); i++) {
            check_all(problem_of(table, shapes[i][0], shapes[i][1], 1));
            check_all(problem_of(table, shapes[i][0], shapes[i][1], 3));
        }
    }
}

TEST(a_nan_spoils_its_own_channel_only)
{
    FOR_EACH_VECTOR_TABLE (table) {
        problem p = problem_of(table, 77, 6, 1);
        p.x[20] = NAN;
        p.other[p.count - 1] = NAN;
        check_all(p);
    }
}

TEST(variance_stays_accurate_far_from_zero)
{
    FOR_EACH_VECTOR_TABLE (table) {
        problem p = problem_of(table, 100000, 3, 3);
        nnt_kernels_ref.span->affine(p.count, 1, 10000, p.x, p.x);
        for (size_t i = 0; i < p.count; i += 3)
            p.x[i] = 1234.567F;
        check_statistics(&p);
        harness_release();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_match_for_any_shape),
        cmocka_unit_test(kernels_match_when_split_into_tiles),
        cmocka_unit_test(a_nan_spoils_its_own_channel_only),
        cmocka_unit_test(variance_stays_accurate_far_from_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
