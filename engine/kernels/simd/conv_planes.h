/* Arithmetic on a patch of an image that is split into planes, with vectors along its pixels.
 *
 * The patch is a grid of cells, each stride_h by stride_w pixels. There is a plane for each float
 * of a cell, in the order row, column, channel, and it holds that float of every cell, row after
 * row. So for all outputs at once, a tap of a strided window is one plane at one offset. */
#pragma once

#include "engine/kernels/simd/conv_axis.h"
#include "engine/kernels/simd/lookahead.h"
#include "engine/kernels/simd/vec.h"

enum {
    /* Planes are worked on in whole runs of this many cells, and must have room for that. */
    NNT_PLANE_RUN = 4 * VEC_LANES,
};

typedef struct {
    float *data;
    size_t pitch; /* Cells from one row to the next. */
    size_t plane_step;
    nnt_lookahead *ahead; /* What to fetch while these planes are worked on. */
} nnt_planes;

/* `rows` by `columns` cells, from the pixel (top, left) on. They may reach outside the image. */
typedef struct {
    size_t height, width, channels; /* Of the image. */
    size_t stride_h, stride_w;
    ptrdiff_t top, left;
    size_t rows, columns;
} nnt_patch;

/* One product of a sum: where its plane starts, and which weight goes with it. */
typedef struct {
    uint32_t plane, weight;
} nnt_plane_term;

/* For each output i, the sum over the terms of in[plane + cell] weights[weight + i weight_step]. */
typedef struct {
    const nnt_plane_term *terms;
    size_t term_count;
    size_t outputs, weight_step;
    size_t cells;
} nnt_plane_sum;

nnt_lookahead NNT_ISA_SYMBOL(nnt_patch_lookahead)(const nnt_patch *patch, const float *image);

/* These two need a buffer as large as stride_w times channels planes, and one vector more. */

/* What is outside the image or the patch becomes zero, as do two runs after the last row. */
void NNT_ISA_SYMBOL(nnt_planes_split)(const nnt_planes *planes, const nnt_patch *patch,
                                      const float *image, float *buffer);
void NNT_ISA_SYMBOL(nnt_planes_merge)(const nnt_planes *planes, const nnt_patch *patch,
                                      float *image, float *buffer);

/* Writes one plane of `out` for each output. `bias` may be NULL. */
void NNT_ISA_SYMBOL(nnt_planes_combine)(const nnt_plane_sum *sum, const float *in,
                                        const float *weights, const float *bias, bool relu,
                                        const nnt_planes *out);

/* Adds to each weight the gradient of that sum, given the gradient `dout` of its outputs. */
void NNT_ISA_SYMBOL(nnt_planes_correlate)(const nnt_plane_sum *sum, const float *in,
                                          const nnt_planes *dout, float *dweights);
