/* The geometry that convolution and pooling share. Their ops' attribute is an nnt_window. */
#pragma once

#include "engine/ops/op.h"

typedef enum {
    NNT_PAD_EXPLICIT,
    NNT_PAD_SAME,   /* Enough for ceil(size / stride) outputs, the odd one after the image. */
    NNT_PAD_CAUSAL, /* The same amount, all before the image. */
} nnt_padding_mode;

/* Here and below, pairs are height, then width. */
typedef struct {
    nnt_padding_mode mode;
    size_t before[2];
    size_t after[2];
} nnt_padding;

typedef struct {
    size_t kernel[2];
    size_t stride[2];
    size_t dilation[2];
    nnt_padding padding;
} nnt_window_spec;

/* Slides `spec` over `images` [N,C,H,W]. One that does not fit is the graph's failure. */
nnt_window nnt_window_over(nnt_graph *graph, const nnt_tensor *images, const nnt_window_spec *spec,
                           size_t out_channels);

/* The window over images of `in_channels` whose result has the shape of `result`, for a transposed
 * convolution. Automatic padding is what `spec` would add to `result` itself. */
nnt_window nnt_window_giving(nnt_graph *graph, const nnt_tensor *result,
                             const nnt_window_spec *spec, size_t in_channels);

/* Shape rules for ops whose one output is the window's result, or has the shape of its images. */
int nnt_infer_window_output(const nnt_node *node, nnt_type *outputs, nnt_error *err);
int nnt_infer_window_input(const nnt_node *node, nnt_type *outputs, nnt_error *err);
