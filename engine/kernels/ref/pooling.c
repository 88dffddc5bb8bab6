/* The reference pooling kernels. */
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "engine/kernels/ref/ref.h"
#include "engine/kernels/ref/window.h"

static size_t tap_count(const nnt_window *w)
{
    return w->kernel_h * w->kernel_w;
}

static size_t output_pixels(const nnt_window *w)
{
    return w->batch * w->out_h * w->out_w;
}

static void clear_input(const nnt_window *w, float *dx)
{
    memset(dx, 0, w->batch * w->in_h * w->in_w * w->in_c * sizeof *dx);
}

/* The taps of one output that fall on the image. Padding may make the window far larger. */
typedef struct {
    size_t top, left;
    size_t columns, count;
} coverage;

static size_t first_inside(size_t start, size_t padding)
{
    return padding > start ? padding - start : 0;
}

static coverage find_coverage(const nnt_window *w, size_t output)
{
    size_t row = output / w->out_w % w->out_h * w->stride_h;
    size_t column = output % w->out_w * w->stride_w;
    coverage c = {.top = first_inside(row, w->pad_top), .left = first_inside(column, w->pad_left)};
    c.columns = nnt_min(w->kernel_w, w->in_w + w->pad_left - column) - c.left;
    c.count = c.columns * (nnt_min(w->kernel_h, w->in_h + w->pad_top - row) - c.top);
    return c;
}

static size_t covered_tap(const nnt_window *w, coverage c, size_t index)
{
    return (c.top + index / c.columns) * w->kernel_w + c.left + index % c.columns;
}

/* Where the first channel of the pixel under a covered tap is. */
static size_t covered_offset(const nnt_window *w, size_t output, coverage c, size_t index)
{
    size_t input;
    nnt_ref_tap_input(w, output, covered_tap(w, c, index), &input);
    return input * w->in_c;
}

/* A NaN beats everything, an earlier NaN included. */
static size_t find_maximum(const nnt_window *w, size_t output, const float *channel, float *maximum)
{
    size_t best = SIZE_MAX;
    coverage covered = find_coverage(w, output);
    for (size_t i = 0; i < covered.count; i++) {
        float value = channel[covered_offset(w, output, covered, i)];
        if (best == SIZE_MAX || value > *maximum || isnan(value)) {
            best = covered_tap(w, covered, i);
            *maximum = value;
        }
    }
    return best;
}

static void max(nnt_pool *pool, const nnt_window *w, const float *x, float *y, void *indices)
{
    (void)pool;
    for (size_t i = 0; i < output_pixels(w) * w->in_c; i++) {
        size_t tap = find_maximum(w, i / w->in_c, &x[i % w->in_c], &y[i]);
        if (!indices)
            continue;
        if (tap_count(w) <= NNT_POOL_BYTE_INDEX_LIMIT)
            ((uint8_t *)indices)[i] = (uint8_t)tap;
        else
            ((int32_t *)indices)[i] = (int32_t)tap;
    }
}

static void max_grad(nnt_pool *pool, const nnt_window *w, const float *dy, const void *indices,
                     float *dx)
{
    (void)pool;
    clear_input(w, dx);
    for (size_t i = 0; i < output_pixels(w) * w->in_c; i++) {
        size_t tap = tap_count(w) <= NNT_POOL_BYTE_INDEX_LIMIT
                         ? ((const uint8_t *)indices)[i]
                         : (size_t)((const int32_t *)indices)[i];
        size_t input;
        if (nnt_ref_tap_input(w, i / w->in_c, tap, &input))
            dx[input * w->in_c + i % w->in_c] += dy[i];
    }
}

static void average(nnt_pool *pool, const nnt_window *w, const float *x, float *y)
{
    (void)pool;
    for (size_t output = 0; output < output_pixels(w); output++) {
        coverage covered = find_coverage(w, output);
        for (size_t c = 0; c < w->in_c; c++) {
            double sum = 0;
            for (size_t i = 0; i < covered.count; i++)
                sum += x[covered_offset(w, output, covered, i) + c];
            y[output * w->in_c + c] = (float)(sum / (double)covered.count);
        }
    }
}

static void average_grad(nnt_pool *pool, const nnt_window *w, const float *dy, float *dx)
{
    (void)pool;
    clear_input(w, dx);
    for (size_t output = 0; output < output_pixels(w); output++) {
        coverage covered = find_coverage(w, output);
        for (size_t i = 0; i < covered.count; i++) {
            float *pixel = dx + covered_offset(w, output, covered, i);
            for (size_t c = 0; c < w->in_c; c++)
                pixel[c] += (float)(dy[output * w->in_c + c] / (double)covered.count);
        }
    }
}

const nnt_pooling_kernels nnt_pooling_ref = {
    .max = max,
    .max_grad = max_grad,
    .average = average,
    .average_grad = average_grad,
};
