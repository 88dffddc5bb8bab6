/* States the passes of a convolution as direct convolutions, whose blocking is in conv_direct.c.
 * Layers with only a few channels go to conv_thin.c instead, and most of 3x3 taps to winograd.c.
 *
 * With a stride, an input pixel is read only by those taps that match its position modulo the
 * stride. So the input gradient is computed one such phase at a time, each a convolution of stride
 * 1 over dy with its own taps in reverse, and no product with an inserted zero is ever made. */
#include "engine/kernels/simd/conv_direct.h"
#include "engine/kernels/simd/conv_grad_filter.h"
#include "engine/kernels/simd/conv_thin.h"
#include "engine/kernels/simd/groups.h"
#include "engine/kernels/simd/winograd.h"

static size_t direct_scratch(const nnt_window *window, nnt_conv_pass pass, size_t threads)
{
    size_t taps = window->kernel_h * window->kernel_w;
    if (pass == NNT_CONV_FORWARD)
        return NNT_ISA_SYMBOL(nnt_direct_conv_scratch)(taps * window->in_c, window->out_c, threads);
    if (pass == NNT_CONV_GRAD_INPUT)
        return NNT_ISA_SYMBOL(nnt_direct_conv_scratch)(taps * window->out_c, window->in_c, threads);
    return NNT_ISA_SYMBOL(nnt_conv_grad_filter_scratch)(window, threads);
}

static void direct_forward(const nnt_workers *workers, const nnt_window *window, const float *x,
                           const float *filter, const float *bias, bool relu, float *y)
{
    nnt_direct_conv conv = {
        .batch = window->batch,
        .channels = window->in_c,
        .columns = window->out_c,
        .vertical = nnt_conv_vertical(window),
        .horizontal = nnt_conv_horizontal(window),
        .x_image_step = window->in_h * window->in_w * window->in_c,
        .x_channel_step = 1,
        .y_image_step = window->out_h * window->out_w * window->out_c,
        .filter_channel_step = window->out_c,
        .filter_column_step = 1,
        .x = x,
        .filter = filter,
        .bias = bias,
        .y = y,
        .relu = relu,
    };
    NNT_ISA_SYMBOL(nnt_direct_conv_run)(workers, &conv);
}

/* The axis that leads back from the outputs of `forward` to its inputs `phase`, `phase` + stride
 * and so on. Its first tap is `filter_offset` floats into the filter. */
static nnt_conv_axis reverse_axis(const nnt_conv_axis *forward, size_t phase,
                                  ptrdiff_t *filter_offset)
{
    nnt_conv_axis axis = {
        .inputs = forward->outputs,
        .outputs = nnt_div_up(forward->inputs - phase, forward->stride),
        .stride = 1,
        .dilation = 1,
        .x_step = forward->y_step,
        .y_step = forward->x_step * forward->stride,
    };
    *filter_offset = 0;
    ptrdiff_t stride = (ptrdiff_t)forward->stride;
    for (size_t tap = forward->taps; tap-- > 0;) {
        ptrdiff_t distance = (ptrdiff_t)phase - nnt_conv_input(forward, 0, tap);
        if (distance % stride != 0)
            continue;
        /* Matching taps are evenly spaced, so the first two describe them all. */
        ptrdiff_t offset = (ptrdiff_t)tap * forward->filter_step;
        if (axis.taps == 0) {
            axis.origin = distance / stride;
            *filter_offset = offset;
        } else if (axis.taps == 1) {
            axis.dilation = (size_t)(distance / stride - axis.origin);
            axis.filter_step = offset - *filter_offset;
        }
        axis.taps++;
    }
    return axis;
}

static void direct_grad_input(const nnt_workers *workers, const nnt_window *window, const float *dy,
                              const float *filter, float *dx)
{
    nnt_conv_axis vertical = nnt_conv_vertical(window);
    nnt_conv_axis horizontal = nnt_conv_horizontal(window);
    nnt_direct_conv conv = {
        .batch = window->batch,
        .channels = window->out_c,
        .columns = window->in_c,
        .x_image_step = window->out_h * window->out_w * window->out_c,
        .x_channel_step = 1,
        .y_image_step = window->in_h * window->in_w * window->in_c,
        .filter_channel_step = 1,
        .filter_column_step = window->out_c,
        .x = dy,
    };
    for (size_t row = 0; row < nnt_min(window->stride_h, window->in_h); row++) {
        ptrdiff_t row_offset;
        conv.vertical = reverse_axis(&vertical, row, &row_offset);
        for (size_t column = 0; column < nnt_min(window->stride_w, window->in_w); column++) {
            ptrdiff_t column_offset;
            conv.horizontal = reverse_axis(&horizontal, column, &column_offset);
            conv.filter = filter + row_offset + column_offset;
            conv.y = dx + row * vertical.x_step + column * horizontal.x_step;
            NNT_ISA_SYMBOL(nnt_direct_conv_run)(workers, &conv);
        }
    }
}

static const nnt_conv_kernels direct = {
    .scratch = direct_scratch,
    .forward = direct_forward,
    .grad_input = direct_grad_input,
    .grad_filter = NNT_ISA_SYMBOL(nnt_conv_grad_filter),
};

static const nnt_conv_kernels *method_for(const nnt_window *window, nnt_conv_pass pass)
{
#if VEC_LANES == 16
    /* Results with so few channels would leave half of AVX-512's lanes idle, whether these hold
     * the channels or are transposed to hold pixels. */
    extern const nnt_conv_kernels nnt_conv_avx2;
    if ((pass == NNT_CONV_GRAD_INPUT ? window->in_c : window->out_c) <= VEC_LANES / 2)
        return &nnt_conv_avx2;
#endif
    if (NNT_ISA_SYMBOL(nnt_conv_is_thin)(window))
        return &NNT_ISA_SYMBOL(nnt_thin_conv);
    if (NNT_ISA_SYMBOL(nnt_winograd_pays)(window, pass))
        return &NNT_ISA_SYMBOL(nnt_winograd_conv);
    return &direct;
}

static size_t conv_scratch(const nnt_window *window, nnt_conv_pass pass, size_t threads)
{
    return method_for(window, pass)->scratch(window, pass, threads);
}

static void conv_forward(const nnt_workers *workers, const nnt_window *window, const float *x,
                         const float *filter, const float *bias, bool relu, float *y)
{
    method_for(window, NNT_CONV_FORWARD)->forward(workers, window, x, filter, bias, relu, y);
}

static void conv_grad_input(const nnt_workers *workers, const nnt_window *window, const float *dy,
                            const float *filter, float *dx)
{
    method_for(window, NNT_CONV_GRAD_INPUT)->grad_input(workers, window, dy, filter, dx);
}

static void conv_grad_filter(const nnt_workers *workers, const nnt_window *window, const float *x,
                             const float *dy, float *dfilter)
{
    method_for(window, NNT_CONV_GRAD_FILTER)->grad_filter(workers, window, x, dy, dfilter);
}

const nnt_conv_kernels NNT_ISA_SYMBOL(nnt_conv) = {
    .scratch = conv_scratch,
    .forward = conv_forward,
    .grad_input = conv_grad_input,
    .grad_filter = conv_grad_filter,
};
