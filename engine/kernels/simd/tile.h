/* The register tile under every convolution and matrix product: a few rows of c = a b.
 *
 * `b` is packed into panels two vectors wide, while `a` is read where it lies, one broadcast at a
 * time, through a pointer for each row. So a row can be any pixel of any image, and no patch matrix
 * is ever built. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/checked.h"
#include "engine/kernels/simd/lookahead.h"
#include "engine/kernels/simd/vec.h"

enum {
    NNT_PANEL_WIDTH = 2 * VEC_LANES,
    /* Two sums for each row, two vectors of b and a broadcast have to fit in the registers. */
    NNT_TILE_ROWS = VEC_REGISTERS >= 32 ? 8 : 6,
    /* With one vector a row, it takes more rows to hide the latency of a multiply-add. Their
     * pointers use up the general registers of x86-64. */
    NNT_NARROW_TILE_ROWS = 9,
    /* A packed block of b is to stay in a 512 KiB second-level cache while a and c pass by. */
    NNT_BLOCK_FLOATS = 48 * 1024,
};

/* `depth` rows of b, as one [depth][width] array for each `width` columns. */
typedef struct {
    float *data;
    size_t columns;
    size_t width;
    size_t panel_step;
} nnt_panels;

/* Steps are in floats for a, and in rows for b. */
typedef struct {
    size_t count, a_step, b_step;
} nnt_tile_loop;

/* The sum runs over a box of three loops, the outermost first: for example over the rows, columns
 * and channels of a window. */
typedef struct {
    const nnt_panels *b;
    size_t b_first_row;
    nnt_tile_loop loops[3];
    bool rows_adjacent; /* Each row of a starts one float after the one before. */
    bool accumulate;
    const float *bias; /* NULL, or one for each column. */
    bool relu;
    nnt_lookahead *ahead; /* NULL, or what to fetch `lines_ahead` of with each panel. */
    size_t lines_ahead;
} nnt_tile_sum;

typedef struct {
    size_t count;
    const float *a[NNT_NARROW_TILE_ROWS];
    float *c[NNT_NARROW_TILE_ROWS];
} nnt_tile_rows;

static inline size_t nnt_tile_max_rows(size_t columns)
{
    return columns <= VEC_LANES ? NNT_NARROW_TILE_ROWS : NNT_TILE_ROWS;
}

/* How many of `left` rows the next tile takes. The last two tiles share theirs, because a tile of
 * one or two rows takes nearly as long as one of four. */
static inline size_t nnt_tile_next_rows(size_t left, size_t max_rows)
{
    if (left <= max_rows)
        return left;
    return left < 2 * max_rows ? nnt_div_up(left, 2) : max_rows;
}

static inline nnt_panels nnt_panels_at(void *data, size_t depth, size_t columns)
{
    size_t width = columns <= VEC_LANES ? VEC_LANES : NNT_PANEL_WIDTH;
    /* The spare row keeps panels from lying a power of two apart, in the same cache sets. */
    return (nnt_panels){data, columns, width, (depth + 1) * width};
}

/* A multiple of 64. */
static inline size_t nnt_panels_bytes(size_t depth, size_t columns)
{
    nnt_panels panels = nnt_panels_at(NULL, depth, columns);
    return nnt_round_up(nnt_div_up(columns, panels.width) * panels.panel_step * sizeof(float), 64);
}

/* Fills `rows` rows from `first_row` on. One of the two steps, in floats, must be 1. */
void NNT_ISA_SYMBOL(nnt_panels_pack)(const nnt_panels *panels, size_t first_row, size_t rows,
                                     const float *b, size_t row_step, size_t column_step);

/* Computes all the columns of one tile of rows. It may change the pointers in `rows`. */
void NNT_ISA_SYMBOL(nnt_tile_multiply)(const nnt_tile_sum *sum, nnt_tile_rows *rows);
