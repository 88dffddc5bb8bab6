/* The multiplications of Winograd's method: one small matrix product c = a b for each point. */
#pragma once

#include "engine/kernels/simd/winograd_transform.h"

enum {
    /* Floats in a row of b and of c. A row of a is NNT_WINOGRAD_GROUP floats. */
    NNT_WINOGRAD_PANEL = 2 * VEC_LANES,
    NNT_WINOGRAD_LISTS_AHEAD = 2,
};

/* A matrix for each point, `step` floats apart. */
typedef struct {
    float *data;
    size_t step;
} nnt_point_matrices;

/* Patches that a transform will soon need, `channels` floats of each pixel. */
typedef struct {
    const float *tensor;
    const nnt_patch *patches;
    size_t count, channels;
} nnt_patch_list;

typedef struct {
    size_t points, rows, depth;
    nnt_point_matrices a, b, c;
    bool a_transposed, accumulate;
    nnt_patch_list ahead[NNT_WINOGRAD_LISTS_AHEAD]; /* Fetched into the cache a few at a time, along
                                                       the way. */
} nnt_point_products;

void NNT_ISA_SYMBOL(nnt_winograd_multiply)(const nnt_point_products *products);
