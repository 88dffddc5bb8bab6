/* Which pixels a sliding window connects. Pixels are numbered across the whole batch, and a tap is
 * a place in the window: row * kernel_w + column. */
#pragma once

#include "engine/kernels/kernels.h"

/* Finds the input pixel that `tap` of `output` reads; false if that is padding. */
static inline bool nnt_ref_tap_input(const nnt_window *w, size_t output, size_t tap, size_t *input)
{
    size_t image = output / (w->out_h * w->out_w);
    /* Padding before the image wraps around to a huge coordinate. */
    size_t row =
        output / w->out_w % w->out_h * w->stride_h + tap / w->kernel_w * w->dilation_h - w->pad_top;
    size_t column =
        output % w->out_w * w->stride_w + tap % w->kernel_w * w->dilation_w - w->pad_left;
    *input = (image * w->in_h + row) * w->in_w + column;
    return row < w->in_h && column < w->in_w;
}

/* Finds the output pixel whose `tap` reads `input`; false if there is none. */
static inline bool nnt_ref_tap_output(const nnt_window *w, size_t input, size_t tap, size_t *output)
{
    size_t image = input / (w->in_h * w->in_w);
    size_t top = input / w->in_w % w->in_h + w->pad_top - tap / w->kernel_w * w->dilation_h;
    size_t left = input % w->in_w + w->pad_left - tap % w->kernel_w * w->dilation_w;
    size_t row = top / w->stride_h;
    size_t column = left / w->stride_w;
    *output = (image * w->out_h + row) * w->out_w + column;
    return top % w->stride_h == 0 && left % w->stride_w == 0 && row < w->out_h && column < w->out_w;
}
