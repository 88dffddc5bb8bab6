/* The inner loops of a blocked matrix product: a strip of a few rows of a, times a block of b.
 *
 * Unlike tile.h, which takes a pointer for each row, this reads a from a copy whose rows are a
 * constant apart. One register then addresses them all, so a tile can be as tall as the vector
 * registers allow:
 *
 *   AVX2      6 rows of 2 vectors: 12 sums, 8 loads for 12 multiply-adds
 *   AVX-512  12 rows of 2 vectors: 24 sums; taller, as the second-level cache cannot feed more b
 *   NEON      6 rows of 4 vectors: 24 sums; wider, as small cores have few loads to spare */
#pragma once

#include "engine/kernels/matmul.h"
#include "engine/kernels/simd/tile.h"

enum {
    NNT_STRIP_VECTORS = VEC_LANES == 4 ? 4 : 2,
    NNT_STRIP_TILE_COLUMNS = NNT_STRIP_VECTORS * VEC_LANES,
    NNT_STRIP_ROWS = VEC_REGISTERS * 3 / 4 / NNT_STRIP_VECTORS,
    NNT_STRIP_DEPTH = NNT_MAX_HANDED_DEPTH,
    /* The spare line spreads the rows over the sets of the cache. */
    NNT_STRIP_STRIDE = NNT_STRIP_DEPTH + NNT_LINE_FLOATS,
    NNT_STRIP_LOOKAHEADS = 2 + NNT_MAX_RECEIVER_ARRAYS,
};

/* Something to fetch, and how many of its lines with each tile. */
typedef struct {
    nnt_lookahead what;
    size_t lines;
} nnt_strip_lookahead;

typedef struct {
    size_t rows, depth;
    const float *a; /* NNT_STRIP_ROWS rows, of which those past `rows` are read but not used. */
    nnt_panels b;   /* NNT_PANEL_WIDTH wide. */
    nnt_matmul_extras extras;
    bool relu;
    float *c;
    size_t c_stride;
    nnt_strip_lookahead ahead[NNT_STRIP_LOOKAHEADS];
    size_t n_ahead;
} nnt_strip;

static inline size_t nnt_strip_tiles(size_t columns)
{
    return nnt_div_up(columns, NNT_STRIP_TILE_COLUMNS);
}

/* It advances the lookaheads. */
void NNT_ISA_SYMBOL(nnt_strip_multiply)(nnt_strip *strip);
