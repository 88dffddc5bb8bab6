/* The vector convolutions against their reference twins. */
#include "tests/engine/kernels/harness.h"

/* One axis of a window. */
typedef struct {
    size_t size, kernel, stride, dilation, before, after;
} axis;

static size_t output_size(axis a)
{
    return (a.size + a.before + a.after - (a.kernel - 1) * a.dilation - 1) / a.stride + 1;
}

static nnt_window make_window(size_t batch, size_t in_c, size_t out_c, axis down, axis across)
{
    return (nnt_window){
        .batch = batch,
        .in_h = down.size,
        .in_w = across.size,
        .in_c = in_c,
        .out_h = output_size(down),
        .out_w = output_size(across),
        .out_c = out_c,
        .kernel_h = down.kernel,
        .kernel_w = across.kernel,
        .stride_h = down.stride,
        .stride_w = across.stride,
        .dilation_h = down.dilation,
        .dilation_w = across.dilation,
        .pad_top = down.before,
        .pad_left = across.before,
    };
}

static nnt_window square(size_t batch, size_t in_c, size_t out_c, size_t size, size_t kernel,
                         size_t stride, size_t padding)
{
    axis both = {size, kernel, stride, 1, padding, padding};
    return make_window(batch, in_c, out_c, both, both);
}

typedef struct {
    nnt_window window;
    size_t counts[3]; /* Of each pass's result. */
    float *x, *filter, *bias, *dy;
    bool relu;
    bool depthwise;
} conv_case;

static conv_case make_case(nnt_window w, bool bias, bool relu)
{
    conv_case c = {.window = w, .relu = relu};
    c.counts[NNT_CONV_FORWARD] = w.batch * w.out_h * w.out_w * w.out_c;
    c.counts[NNT_CONV_GRAD_INPUT] = w.batch * w.in_h * w.in_w * w.in_c;
    c.counts[NNT_CONV_GRAD_FILTER] = w.kernel_h * w.kernel_w * w.in_c * w.out_c;
    c.x = harness_random(c.counts[NNT_CONV_GRAD_INPUT]);
    c.filter = harness_random(c.counts[NNT_CONV_GRAD_FILTER]);
    c.dy = harness_random(c.counts[NNT_CONV_FORWARD]);
    c.bias = bias ? harness_random(w.out_c) : NULL;
    return c;
}

static float *run_pass(const nnt_kernels *table, const conv_case *c, nnt_conv_pass pass,
                       size_t threads)
{
    const nnt_conv_kernels *conv = c->depthwise ? table->depthwise : table->conv;
    nnt_workers workers = harness_workers(threads, conv->scratch(&c->window, pass, threads));
    float *result = harness_output(c->counts[pass]);
    if (pass == NNT_CONV_FORWARD)
        conv->forward(&workers, &c->window, c->x, c->filter, c->bias, c->relu, result);
    else if (pass == NNT_CONV_GRAD_INPUT)
        conv->grad_input(&workers, &c->window, c->dy, c->filter, result);
    else
        conv->grad_filter(&workers, &c->window, c->x, c->dy, result);
    return result;
}

static void check_case(const conv_case *c)
{
    const nnt_window *w = &c->window;
    for (nnt_conv_pass pass = NNT_CONV_FORWARD; pass <= NNT_CONV_GRAD_FILTER; pass++) {
        const float *want = run_pass(&nnt_kernels_ref, c, pass, 1);
        FOR_EACH_VECTOR_TABLE (table) {
            for (size_t threads = 1; threads <= 3; threads += 2) {
                harness_compare(run_pass(table, c, pass, threads), want, c->counts[pass], 3e-4,
                                "%s, pass %d, %zu threads, %zux%zux%zux%zu to %zux%zux%zu, kernel "
                                "%zux%zu, stride %zux%zu, dilation %zux%zu, padding %zu,%zu",
                                table->name, (int)pass, threads, w->batch, w->in_h, w->in_w,
                                w->in_c, w->out_h, w->out_w, w->out_c, w->kernel_h, w->kernel_w,
                                w->stride_h, w->stride_w, w->dilation_h, w->dilation_w, w->pad_top,
                                w->pad_left);
            }
        }
    }
    harness_release();
}

static void check(nnt_window window)
{
    conv_case c = make_case(window, true, true);
    check_case(&c);
}

static size_t pick(unsigned *seed, size_t least, size_t most)
{
    return least + (size_t)rand_r(seed) % (most - least + 1);
}

static axis pick_axis(unsigned *seed, size_t max_size, size_t max_stride)
{
    axis a;
    a.size = pick(seed, 1, max_size);
    a.kernel = pick(seed, 1, 4);
    a.stride = pick(seed, 1, max_stride);
    a.dilation = pick(seed, 1, 3);
    a.before = pick(seed, 0, 4);
    a.after = pick(seed, 0, 4);
    size_t reach = (a.kernel - 1) * a.dilation + 1;
    if (a.size + a.before + a.after < reach)
        a.after = reach - a.size - a.before;
    return a;
}

TEST(any_stride_dilation_and_padding_matches_the_reference)
{
    unsigned seed = 1;
    for (size_t i = 0; i < 200; i++) {
        axis down = pick_axis(&seed, 9, 4);
        axis across = pick_axis(&seed, 9, 4);
        size_t batch = pick(&seed, 1, 4);
        size_t in_c = pick(&seed, 1, i % 3 == 0 ? 44 : 9);
        size_t out_c = pick(&seed, 1, i % 5 < 2 ? 44 : 9);
        conv_case c = make_case(make_window(batch, in_c, out_c, down, across), i & 1, i & 2);
        check_case(&c);
    }
}

TEST(few_channels_match_the_reference)
{
    unsigned seed = 2;
    for (size_t i = 0; i < 200; i++) {
        axis down = pick_axis(&seed, 45, 1 + i % 3);
        axis across = pick_axis(&seed, i % 10 == 0 ? 300 : 45, 4 - i % 3);
        size_t batch = pick(&seed, 1, 2);
        size_t in_c = pick(&seed, 1, 8);
        size_t out_c = pick(&seed, 1, 8);
        conv_case c = make_case(make_window(batch, in_c, out_c, down, across), i & 1, i & 2);
        check_case(&c);
    }
}

static void check_depthwise(nnt_window window, bool bias, bool relu)
{
    conv_case c = make_case(window, bias, relu);
    c.depthwise = true;
    c.counts[NNT_CONV_GRAD_FILTER] /= window.in_c;
    check_case(&c);
}

TEST(depthwise_convolution_matches_the_reference)
{
    unsigned seed = 3;
    for (size_t i = 0; i < 120; i++) {
        axis down = pick_axis(&seed, 7, 4);
        axis across = pick_axis(&seed, i % 10 == 0 ? 150 : 7, 4);
        size_t batch = pick(&seed, 1, 3);
        size_t channels = pick(&seed, 1, i % 4 == 1 ? 90 : 18);
        check_depthwise(make_window(batch, channels, channels, down, across), i & 1, i & 2);
    }
    check_depthwise(square(3, 72, 72, 17, 3, 1, 1), true, true); /* Enough for several tasks. */
}

TEST(common_layers_match_the_reference)
{
    check(square(3, 1, 6, 28, 5, 1, 2));
    check(square(3, 6, 16, 14, 5, 1, 0));
    check(square(2, 3, 64, 9, 3, 1, 1));
    check(square(1, 32, 64, 8, 3, 2, 1));
    check(square(2, 64, 32, 8, 1, 2, 0));
    check(square(13, 40, 48, 2, 3, 1, 1));
}

TEST(a_filter_of_several_blocks_matches_the_reference)
{
    check(square(2, 150, 131, 2, 3, 1, 1)); /* Cut between taps, and too large to copy. */
    check(square(2, 50, 130, 2, 3, 1, 1));  /* Cut between rows of taps. */
    check(square(1, 401, 129, 2, 1, 1, 1)); /* Cut between channels. */
    check(square(3, 129, 130, 4, 3, 2, 1)); /* x is copied for the filter gradient. */
    check(square(1, 7, 270, 4, 3, 2, 1));
}

TEST(many_pixels_match_the_reference)
{
    axis one = {1, 1, 1, 1, 0, 0};
    check(square(2, 3, 3, 121, 3, 2, 1));
    check(square(2, 33, 5, 19, 3, 1, 1));
    check(square(70, 32, 3, 2, 3, 1, 1));
    check(square(40, 4, 9, 3, 3, 1, 1));
    check(make_window(1, 33, 4, one, (axis){600, 3, 1, 2, 3, 0}));
    check(square(3, 9, 3, 47, 3, 1, 1));
    check(make_window(1, 9, 4, one, (axis){3300, 3, 1, 1, 1, 1}));
    check(make_window(1, 2, 4, one, (axis){3300, 3, 1, 1, 1, 1}));
}

TEST(three_by_three_with_any_padding_matches_the_reference)
{
    unsigned seed = 4;
    for (size_t i = 0; i < 12; i++) {
        axis down = {pick(&seed, 7, 13), 3, 1, 1, pick(&seed, 0, 3), pick(&seed, 0, 3)};
        axis across = {pick(&seed, 7, 13), 3, 1, 1, pick(&seed, 0, 3), pick(&seed, 0, 3)};
        size_t batch = pick(&seed, 3, 4);
        size_t in_c = pick(&seed, 16, 35);
        size_t out_c = pick(&seed, 16, 35);
        conv_case c = make_case(make_window(batch, in_c, out_c, down, across), i & 1, i & 2);
        check_case(&c);
    }
}

TEST(three_by_three_in_several_blocks_matches_the_reference)
{
    check(square(6, 17, 19, 15, 3, 1, 1));  /* Each thread has its own chunks. */
    check(square(7, 67, 17, 8, 3, 1, 1));   /* Two groups of channels. */
    check(square(67, 131, 16, 4, 3, 1, 1)); /* Two shared chunks. */
    check(square(70, 17, 35, 2, 3, 1, 1));  /* 2x2 maps have their own transforms. */
}

TEST(an_empty_batch_has_a_zero_filter_gradient)
{
    check(square(0, 3, 5, 4, 3, 1, 1));
}

TEST(a_nan_reaches_only_the_outputs_that_read_it)
{
    conv_case c = make_case(square(2, 3, 19, 7, 3, 2, 1), true, true);
    c.x[40] = NAN;
    c.dy[100] = NAN;
    check_case(&c);
}

static void check_repeatable(nnt_window window)
{
    conv_case c = make_case(window, true, false);
    FOR_EACH_VECTOR_TABLE (table) {
        for (nnt_conv_pass pass = NNT_CONV_FORWARD; pass <= NNT_CONV_GRAD_FILTER; pass++) {
            const float *first = run_pass(table, &c, pass, 3);
            assert_memory_equal(run_pass(table, &c, pass, 3), first,
                                c.counts[pass] * sizeof *first);
        }
    }
    harness_release();
}

TEST(the_same_threads_give_the_same_bits)
{
    check_repeatable(square(7, 5, 9, 22, 3, 1, 1));
    check_repeatable(square(7, 3, 4, 40, 3, 1, 1));
    check_repeatable(square(7, 16, 16, 16, 3, 1, 1));
}

TEST(scratch_stays_small_whatever_the_batch)
{
    const nnt_window windows[] = {
        square(4096, 64, 64, 32, 3, 1, 1),    square(4096, 128, 128, 16, 3, 1, 1),
        square(4096, 2048, 2048, 2, 3, 1, 1), square(4096, 3, 3, 1024, 11, 2, 5),
        square(4096, 8, 8, 1024, 7, 2, 3),    square(4096, 2048, 2048, 8, 3, 1, 1),
    };
    FOR_EACH_VECTOR_TABLE (table) {
        for (size_t i = 0; i < NNT_COUNT(windows); i++) {
            for (nnt_conv_pass pass = NNT_CONV_FORWARD; pass <= NNT_CONV_GRAD_FILTER; pass++)
                assert_in_range(table->conv->scratch(&windows[i], pass, 4), 0, 6 << 20);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_stride_dilation_and_padding_matches_the_reference),
        cmocka_unit_test(few_channels_match_the_reference),
        cmocka_unit_test(depthwise_convolution_matches_the_reference),
        cmocka_unit_test(common_layers_match_the_reference),
        cmocka_unit_test(a_filter_of_several_blocks_matches_the_reference),
        cmocka_unit_test(many_pixels_match_the_reference),
        cmocka_unit_test(three_by_three_with_any_padding_matches_the_reference),
        cmocka_unit_test(three_by_three_in_several_blocks_matches_the_reference),
        cmocka_unit_test(an_empty_batch_has_a_zero_filter_gradient),
        cmocka_unit_test(a_nan_reaches_only_the_outputs_that_read_it),
        cmocka_unit_test(the_same_threads_give_the_same_bits),
        cmocka_unit_test(scratch_stays_small_whatever_the_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
