/* Which taps of a sliding window fall inside the image, along one of its two axes. Kernels work on
 * spans of positions that share their taps, so padding is never stored, tested or multiplied. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/checked.h"
#include "engine/kernels/kernels.h"

typedef struct {
    size_t first, count;
} nnt_range;

/* Tap t of output position p reads input position origin + p stride + t dilation. */
typedef struct {
    size_t inputs, outputs, taps;
    ptrdiff_t origin;
    size_t stride, dilation;
    /* Floats from one input position, output position or tap to the next. */
    size_t x_step, y_step;
    ptrdiff_t filter_step;
} nnt_conv_axis;

/* At each of these output positions, each of these taps is inside the image. */
typedef struct {
    nnt_range outputs, taps;
} nnt_conv_span;

static inline size_t nnt_range_end(nnt_range range)
{
    return range.first + range.count;
}

static inline nnt_range nnt_range_overlap(nnt_range a, nnt_range b)
{
    size_t first = nnt_max(a.first, b.first);
    size_t end = nnt_min(nnt_range_end(a), nnt_range_end(b));
    return (nnt_range){first, end > first ? end - first : 0};
}

/* The piece of at most `size` that starts at `first`, out of `total`. */
static inline nnt_range nnt_range_block(size_t first, size_t size, size_t total)
{
    return (nnt_range){first, nnt_min(size, total - first)};
}

/* One of `parts` nearly equal pieces of `total`, cut at multiples of `unit`. */
static inline nnt_range nnt_range_part(size_t total, size_t unit, size_t part, size_t parts)
{
    uint64_t units = nnt_div_up(total, unit);
    size_t first = nnt_min((size_t)(units * part / parts) * unit, total);
    size_t end = nnt_min((size_t)(units * (part + 1) / parts) * unit, total);
    return (nnt_range){first, end - first};
}

/* The size of the fewest equal blocks of at most `limit` that cover `total`; at least 1. */
static inline size_t nnt_even_block(size_t total, size_t limit)
{
    if (total <= 1 || limit <= 1)
        return 1;
    return nnt_div_up(total, nnt_div_up(total, limit));
}

static inline nnt_conv_axis nnt_conv_vertical(const nnt_window *window)
{
    return (nnt_conv_axis){
        .inputs = window->in_h,
        .outputs = window->out_h,
        .taps = window->kernel_h,
        .origin = -(ptrdiff_t)window->pad_top,
        .stride = window->stride_h,
        .dilation = window->dilation_h,
        .x_step = window->in_w * window->in_c,
        .y_step = window->out_w * window->out_c,
        .filter_step = (ptrdiff_t)(window->kernel_w * window->in_c * window->out_c),
    };
}

static inline nnt_conv_axis nnt_conv_horizontal(const nnt_window *window)
{
    return (nnt_conv_axis){
        .inputs = window->in_w,
        .outputs = window->out_w,
        .taps = window->kernel_w,
        .origin = -(ptrdiff_t)window->pad_left,
        .stride = window->stride_w,
        .dilation = window->dilation_w,
        .x_step = window->in_c,
        .y_step = window->out_c,
        .filter_step = (ptrdiff_t)(window->in_c * window->out_c),
    };
}

static inline ptrdiff_t nnt_conv_input(const nnt_conv_axis *axis, size_t output, size_t tap)
{
    return axis->origin + (ptrdiff_t)(output * axis->stride + tap * axis->dilation);
}

/* How many steps it takes to cover `distance`, which may be negative. */
static inline size_t nnt_steps_over(ptrdiff_t distance, size_t step)
{
    return distance > 0 ? nnt_div_up((size_t)distance, step) : 0;
}

/* Those i below `count` for which start + i step is inside the image. */
static inline nnt_range nnt_conv_inside(const nnt_conv_axis *axis, ptrdiff_t start, size_t step,
                                        size_t count)
{
    size_t first = nnt_min(nnt_steps_over(-start, step), count);
    size_t end = nnt_min(nnt_steps_over((ptrdiff_t)axis->inputs - start, step), count);
    return (nnt_range){first, end - first};
}

/* All the outputs that one tap reaches. */
static inline nnt_conv_span nnt_conv_span_of_tap(const nnt_conv_axis *axis, size_t tap)
{
    ptrdiff_t start = nnt_conv_input(axis, 0, tap);
    return (nnt_conv_span){nnt_conv_inside(axis, start, axis->stride, axis->outputs), {tap, 1}};
}

/* All the taps of `output`, and the outputs from there on that have just the same. */
static inline nnt_conv_span nnt_conv_span_from(const nnt_conv_axis *axis, size_t output)
{
    ptrdiff_t start = nnt_conv_input(axis, output, 0);
    nnt_range taps = nnt_conv_inside(axis, start, axis->dilation, axis->taps);

    /* The span ends when an earlier tap enters the image, or the last one leaves it. */
    size_t count = axis->outputs - output;
    if (taps.first > 0) {
        ptrdiff_t entering = nnt_conv_input(axis, output, taps.first - 1);
        count = nnt_min(count, nnt_steps_over(-entering, axis->stride));
    }
    if (nnt_range_end(taps) > 0) {
        ptrdiff_t leaving = nnt_conv_input(axis, output, nnt_range_end(taps) - 1);
        count = nnt_min(count, nnt_steps_over((ptrdiff_t)axis->inputs - leaving, axis->stride));
    }
    return (nnt_conv_span){{output, count}, taps};
}
