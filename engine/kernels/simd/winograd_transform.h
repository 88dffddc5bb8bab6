/* The transforms of Winograd's method, between a square patch of pixels or taps and its values at
 * the points. A vector holds adjacent channels, so no lane ever meets another. */
#pragma once

#include <stdbool.h>

#include "engine/kernels/simd/vec.h"

enum {
    NNT_WINOGRAD_TAPS = 3,
    /* The most channels that are transformed, or summed over, in one go. */
    NNT_WINOGRAD_GROUP = 64,
};

/* Pixel (i, j) lies `offset` + i `row_step` + j `column_step` floats into a tensor, if bit i of
 * `rows` and bit j of `columns` are set. The others are padding: zero when read, never written. */
typedef struct {
    ptrdiff_t offset, row_step, column_step;
    unsigned rows, columns;
} nnt_patch;

/* What happens to a result on its way into a patch. */
typedef struct {
    const float *bias; /* NULL, or one for each channel. Not with `accumulate`. */
    bool accumulate, relu;
} nnt_patch_finish;

/* Both take `channels` floats of each pixel. The points lie `point_step` floats apart, and each
 * has room for whole vectors. */
typedef void nnt_to_points_fn(const float *tensor, const nnt_patch *patch, size_t channels,
                              float *points, size_t point_step);
typedef void nnt_from_points_fn(const float *points, size_t point_step, size_t channels,
                                float *tensor, const nnt_patch *patch,
                                const nnt_patch_finish *finish);

/* One way to compute a tile of outputs: output(the sum over channels of input(x) filter(w)). The
 * transposes of `output` and `filter` give the gradient of w. Sizes are along one axis. */
typedef struct {
    size_t points;
    size_t input_size, output_size;
    nnt_to_points_fn *input, *filter, *output_transposed;
    nnt_from_points_fn *output, *filter_transposed;
} nnt_winograd_scheme;

/* F(4x4, 3x3): 36 products in place of 144. */
extern const nnt_winograd_scheme NNT_ISA_SYMBOL(nnt_winograd_4x4);

/* A whole 2x2 map with one pixel of padding all round: 9 products in place of 16. */
extern const nnt_winograd_scheme NNT_ISA_SYMBOL(nnt_winograd_padded_2x2);
