/* The reference pooling kernels. */
#include <math.h>
#include <string.h>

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

/* A NaN beats everything, an earlier NaN included. */
static size_t find_maximum(const nnt_window *w, size_t output, const float *channel, float *maximum)
{
    size_t best = SIZE_MAX;
    for (size_t tap = 0; tap < tap_count(w); tap++) {
        size_t input;
        if (!nnt_ref_tap_input(w, output, tap, &input))
            continue;
        float value = channel[input * w->in_c];
        if (best == SIZE_MAX || value > *maximum || isnan(value)) {
            best = tap;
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

static double pixels_covered(const nnt_window *w, size_t output)
{
    double count = 0;
    size_t input;
    for (size_t tap = 0; tap < tap_count(w); tap++)
        count += nnt_ref_tap_input(w, output, tap, &input);
    return count;
}

static void average(nnt_pool *pool, const nnt_window *w, const float *x, float *y)
{
    (void)pool;
    for (size_t output = 0; output < output_pixels(w); output++) {
        double count = pixels_covered(w, output);
        for (size_t c = 0; c < w->in_c; c++) {
            double sum = 0;
            for (size_t tap = 0; tap < tap_count(w); tap++) {
                size_t input;
                if (nnt_ref_tap_input(w, output, tap, &input))
                    sum += x[input * w->in_c + c];
            }
            y[output * w->in_c + c] = (float)(sum / count);
        }
    }
}

static void average_grad(nnt_pool *pool, const nnt_window *w, const float *dy, float *dx)
{
    (void)pool;
    clear_input(w, dx);
    for (size_t output = 0; output < output_pixels(w); output++) {
        double count = pixels_covered(w, output);
        for (size_t tap = 0; tap < tap_count(w); tap++) {
            size_t input;
            if (!nnt_ref_tap_input(w, output, tap, &input))
                continue;
            for (size_t c = 0; c < w->in_c; c++)
                dx[input * w->in_c + c] += (float)(dy[output * w->in_c + c] / count);
        }
    }
}

const nnt_pooling_kernels nnt_pooling_ref = {
    .max = max,
    .max_grad = max_grad,
    .average = average,
    .average_grad = average_grad,
};
