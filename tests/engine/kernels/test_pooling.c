/* The pooling kernels, against their reference twins. */
#include <stdio.h>

#include "base/checked.h"
#include "tests/engine/kernels/harness.h"

#define REF (nnt_kernels_ref.pooling)

typedef struct {
    size_t size, kernel, stride, pad_before, pad_after;
} axis;

static const axis shapes[][2] = {
    {{8, 2, 2, 0, 0}, {6, 2, 2, 0, 0}},     /* Halving. */
    {{2, 2, 2, 0, 0}, {2, 2, 2, 0, 0}},     /* Rows shorter than a vector. */
    {{7, 2, 2, 0, 0}, {9, 2, 2, 0, 0}},     /* A last row and column that no window covers. */
    {{7, 2, 2, 0, 1}, {5, 2, 2, 0, 1}},     /* Windows that hang over the end. */
    {{9, 3, 2, 1, 1}, {8, 3, 2, 1, 1}},     /* Overlapping. */
    {{5, 3, 1, 2, 2}, {6, 2, 1, 1, 0}},     /* Mostly padding at the edges. */
    {{9, 1, 3, 0, 0}, {11, 2, 4, 0, 0}},    /* Gaps between windows. */
    {{16, 16, 1, 0, 0}, {16, 16, 1, 0, 0}}, /* The largest with byte indices. */
    {{18, 17, 1, 0, 0}, {17, 17, 1, 0, 0}}, /* Wide indices. */
};

static size_t windows_along(axis a)
{
    return (a.pad_before + a.size + a.pad_after - a.kernel) / a.stride + 1;
}

static nnt_window window_of(const axis shape[2], size_t batch, size_t channels)
{
    return (nnt_window){
        .batch = batch,
        .in_h = shape[0].size,
        .in_w = shape[1].size,
        .in_c = channels,
        .out_h = windows_along(shape[0]),
        .out_w = windows_along(shape[1]),
        .out_c = channels,
        .kernel_h = shape[0].kernel,
        .kernel_w = shape[1].kernel,
        .stride_h = shape[0].stride,
        .stride_w = shape[1].stride,
        .dilation_h = 1,
        .dilation_w = 1,
        .pad_top = shape[0].pad_before,
        .pad_left = shape[1].pad_before,
    };
}

static size_t input_count(const nnt_window *w)
{
    return w->batch * w->in_h * w->in_w * w->in_c;
}

static size_t output_count(const nnt_window *w)
{
    return w->batch * w->out_h * w->out_w * w->out_c;
}

typedef struct {
    float *max, *max_alone, *max_grad, *average, *average_grad;
    void *indices;
    size_t index_bytes;
} results;

static results run_all(const nnt_pooling_kernels *pooling, size_t threads, const nnt_window *w,
                       const float *x, const float *dy)
{
    bool narrow = w->kernel_h * w->kernel_w <= NNT_POOL_BYTE_INDEX_LIMIT;
    results r = {
        .max = harness_output(output_count(w)),
        .max_alone = harness_output(output_count(w)),
        .max_grad = harness_output(input_count(w)),
        .average = harness_output(output_count(w)),
        .average_grad = harness_output(input_count(w)),
        .index_bytes = output_count(w) * (narrow ? sizeof(uint8_t) : sizeof(int32_t)),
    };
    nnt_workers workers = harness_workers(threads, r.index_bytes);
    r.indices = workers.scratch;

    pooling->max(workers.pool, w, x, r.max, r.indices);
    pooling->max(workers.pool, w, x, r.max_alone, NULL);
    pooling->max_grad(workers.pool, w, dy, r.indices, r.max_grad);
    pooling->average(workers.pool, w, x, r.average);
    pooling->average_grad(workers.pool, w, dy, r.average_grad);
    return r;
}

/* Coarse values, so that windows have ties, with some that are not finite. */
static float *awkward_input(size_t count)
{
    float *x = harness_random(count);
    for (size_t i = 0; i < count; i++) {
        if (x[i] > 0.998F)
            x[i] = NAN;
        else
            x[i] = x[i] < -0.998F ? -INFINITY : floorf(x[i] * 8);
    }
    return x;
}

static void check(size_t shape, size_t batch, size_t channels, size_t threads)
{
    nnt_window w = window_of(shapes[shape], batch, channels);
    size_t inputs = input_count(&w);
    size_t outputs = output_count(&w);
    float *x = awkward_input(inputs);
    float *dy = harness_random(outputs);
    results want = run_all(REF, 1, &w, x, dy);

    FOR_EACH_VECTOR_TABLE (table) {
        char what[64];
        snprintf(what, sizeof what, "%s, shape %zu, %zu channels", table->name, shape, channels);
        results got = run_all(table->pooling, threads, &w, x, dy);
        harness_compare(got.max, want.max, outputs, 0, "max, %s", what);
        harness_compare(got.max_alone, want.max, outputs, 0, "max alone, %s", what);
        assert_memory_equal(got.indices, want.indices, want.index_bytes);
        harness_compare(got.max_grad, want.max_grad, inputs, 1e-6, "max_grad, %s", what);
        harness_compare(got.average, want.average, outputs, 1e-6, "average, %s", what);
        harness_compare(got.average_grad, want.average_grad, inputs, 1e-6, "average_grad, %s",
                        what);
    }
    harness_release();
}

TEST(pooling_matches_for_any_channel_count)
{
    const size_t channels[] = {1, 3, 6, 8, 9, 15, 16, 17, 75};
    for (size_t shape = 0; shape < NNT_COUNT(shapes); shape++) {
        for (size_t i = 0; i < NNT_COUNT(channels); i++)
            check(shape, 3, channels[i], 1);
    }
}

TEST(threads_do_not_write_into_each_others_rows)
{
    const size_t channels[] = {3, 16};
    for (size_t shape = 0; shape < NNT_COUNT(shapes); shape++) {
        for (size_t i = 0; i < NNT_COUNT(channels); i++) {
            size_t image = shapes[shape][0].size * shapes[shape][1].size * channels[i];
            check(shape, nnt_div_up(50000, image), channels[i], 3);
        }
    }
}

TEST(the_first_maximum_wins_and_padding_does_not_count)
{
    const axis shape[2] = {{1, 1, 1, 0, 0}, {5, 2, 2, 1, 0}};
    const float x[] = {-4, -2, -2, NAN, 1};
    const float dy[] = {1, 2, 4};
    nnt_window w = window_of(shape, 1, 1);
    FOR_EACH_TABLE (table) {
        results r = run_all(table->pooling, 1, &w, x, dy);
        harness_compare(r.max, (float[]){-4, -2, NAN}, 3, 0, "%s max", table->name);
        assert_memory_equal(r.indices, "\1\0\0", 3);
        harness_compare(r.max_grad, (float[]){1, 2, 0, 4, 0}, 5, 0, "%s max_grad", table->name);
        harness_compare(r.average, (float[]){-4, -2, NAN}, 3, 0, "%s average", table->name);
        harness_compare(r.average_grad, (float[]){1, 1, 1, 2, 2}, 5, 0, "%s grad", table->name);
        harness_release();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pooling_matches_for_any_channel_count),
        cmocka_unit_test(threads_do_not_write_into_each_others_rows),
        cmocka_unit_test(the_first_maximum_wins_and_padding_does_not_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
