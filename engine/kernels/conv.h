/* Convolutions. kernels.h states the rules for all kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/kernels/pool.h"

/* A window sliding over images [batch, in_h, in_w, in_c], giving [batch, out_h, out_w, out_c].
 * Padding after the image follows from the sizes. Filters are [kernel_h, kernel_w, in_c, out_c].
 * For pooling out_c is in_c, dilation is 1, and every window covers part of the image. */
typedef struct {
    size_t batch;
    size_t in_h, in_w, in_c;
    size_t out_h, out_w, out_c;
    size_t kernel_h, kernel_w;
    size_t stride_h, stride_w;
    size_t dilation_h, dilation_w;
    size_t pad_top, pad_left;
} nnt_window;

typedef enum {
    NNT_CONV_FORWARD,
    NNT_CONV_GRAD_INPUT,
    NNT_CONV_GRAD_FILTER,
} nnt_conv_pass;

typedef struct {
    size_t (*scratch)(const nnt_window *window, nnt_conv_pass pass, size_t threads);
    /* `bias` is NULL or has out_c elements. */
    void (*forward)(const nnt_workers *workers, const nnt_window *window, const float *x,
                    const float *filter, const float *bias, bool relu, float *y);
    void (*grad_input)(const nnt_workers *workers, const nnt_window *window, const float *dy,
                       const float *filter, float *dx);
    void (*grad_filter)(const nnt_workers *workers, const nnt_window *window, const float *x,
                        const float *dy, float *dfilter);
} nnt_conv_kernels;
