/* Matrix products, by one of three routes that the shape and the thread count decide.
 *
 * - Large in every direction: OpenBLAS, one tile of c for each call. Only here does its packing of
 *   both operands pay for itself.
 * - A small c with a long sum: each thread takes a slice of k, so that each reads its own part of
 *   both operands from memory, in whole rows. The slices are added in order.
 * - Otherwise a direct convolution with one tap, which packs only b, and applies bias and relu in
 *   registers.
 *
 * A b that the caller has packed beforehand goes straight to the register tiles. */
#include "engine/kernels/blas.h"
#include "engine/kernels/simd/conv_direct.h"
#include "engine/kernels/simd/groups.h"
#include "engine/kernels/simd/tile.h"

enum {
    BLAS_MIN_SIDE = 256,
    BLAS_TILE_SIDE = 1024,
    BLAS_TILE_UNIT = 16,
    MIN_SLICE_DEPTH = 2048,
    /* The most floats that a thread may hold as its own copy of c. */
    SMALL_RESULT = 64 * 1024,
};

typedef struct {
    const nnt_matmul *shape;
    const float *a, *b, *bias;
    float *c;
} product;

/* The same product, over some of its rows, columns and depth. `shape` receives its shape. */
static product part_of(const product *whole, nnt_range rows, nnt_range columns, nnt_range depth,
                       nnt_matmul *shape)
{
    *shape = *whole->shape;
    shape->m = rows.count;
    shape->n = columns.count;
    shape->k = depth.count;
    return (product){
        .shape = shape,
        .a = whole->a + (shape->transpose_a ? depth.first * shape->a_stride + rows.first
                                            : rows.first * shape->a_stride + depth.first),
        .b = whole->b + (shape->transpose_b ? columns.first * shape->b_stride + depth.first
                                            : depth.first * shape->b_stride + columns.first),
        .bias = whole->bias ? whole->bias + columns.first : NULL,
        .c = whole->c + rows.first * shape->c_stride + columns.first,
    };
}

static void apply_bias_and_relu(const product *p)
{
    const nnt_span_kernels *span = &NNT_ISA_SYMBOL(nnt_span);
    for (size_t row = 0; row < p->shape->m; row++) {
        float *c = p->c + row * p->shape->c_stride;
        if (p->bias)
            (p->shape->relu ? span->add_relu : span->add)(p->shape->n, c, p->bias, c);
        else if (p->shape->relu)
            span->relu(p->shape->n, c, c);
    }
}

static void multiply_directly(const nnt_workers *workers, const product *p)
{
    const nnt_matmul *shape = p->shape;
    nnt_direct_conv conv = {
        .batch = 1,
        .channels = shape->k,
        .columns = shape->n,
        .vertical = {.inputs = 1, .outputs = 1, .taps = 1, .stride = 1, .dilation = 1},
        .horizontal = {.inputs = shape->m,
                       .outputs = shape->m,
                       .taps = 1,
                       .stride = 1,
                       .dilation = 1,
                       .x_step = shape->transpose_a ? 1 : shape->a_stride,
                       .y_step = shape->c_stride},
        .x_channel_step = shape->transpose_a ? shape->a_stride : 1,
        .filter_channel_step = shape->transpose_b ? 1 : shape->b_stride,
        .filter_column_step = shape->transpose_b ? shape->b_stride : 1,
        .x = p->a,
        .filter = p->b,
        .bias = p->bias,
        .y = p->c,
        .accumulate = shape->accumulate,
        .relu = shape->relu,
    };
    NNT_ISA_SYMBOL(nnt_direct_conv_run)(workers, &conv);
}

typedef struct {
    const product *whole;
    size_t down, across;
} blas_tiles;

static void run_blas_tile(void *context, size_t task, size_t thread)
{
    (void)thread;
    const blas_tiles *tiles = context;
    const nnt_matmul *whole = tiles->whole->shape;
    nnt_range rows = nnt_range_part(whole->m, BLAS_TILE_UNIT, task / tiles->across, tiles->down);
    nnt_range columns =
        nnt_range_part(whole->n, BLAS_TILE_UNIT, task % tiles->across, tiles->across);
    nnt_matmul shape;
    product tile = part_of(tiles->whole, rows, columns, (nnt_range){0, whole->k}, &shape);
    nnt_blas_multiply(&shape, tile.a, tile.b, tile.c);
    apply_bias_and_relu(&tile);
}

static void multiply_with_blas(nnt_pool *pool, const product *p)
{
    size_t threads = nnt_pool_threads(pool);
    blas_tiles tiles = {
        .whole = p,
        .down = nnt_div_up(p->shape->m, BLAS_TILE_SIDE),
        .across = nnt_div_up(p->shape->n, BLAS_TILE_SIDE),
    };
    /* Cuts the tiles' longer side until every thread gets as many, or so many that it is close. */
    while (tiles.down * tiles.across % threads != 0 && tiles.down * tiles.across < 4 * threads) {
        if (p->shape->m / tiles.down >= p->shape->n / tiles.across)
            tiles.down++;
        else
            tiles.across++;
    }
    nnt_pool_run(pool, tiles.down * tiles.across, run_blas_tile, &tiles);
}

typedef struct {
    const product *whole;
    size_t count;
    char *panels;
    size_t panel_bytes;
    float *copies; /* One dense c for each slice but the first. */
} depth_slices;

static size_t count_slices(const nnt_matmul *shape, size_t threads)
{
    bool worthwhile = shape->m * shape->n <= SMALL_RESULT && shape->k >= threads * MIN_SLICE_DEPTH;
    return worthwhile ? threads : 1;
}

static void run_slice(void *context, size_t task, size_t thread)
{
    const depth_slices *slices = context;
    const nnt_matmul *whole = slices->whole->shape;
    nnt_matmul shape;
    product slice = part_of(slices->whole, (nnt_range){0, whole->m}, (nnt_range){0, whole->n},
                            nnt_range_part(whole->k, VEC_LANES, task, slices->count), &shape);
    slice.bias = NULL;
    shape.relu = false;
    if (task > 0) {
        slice.c = slices->copies + (task - 1) * shape.m * shape.n;
        shape.c_stride = shape.n;
        shape.accumulate = false;
    }
    nnt_workers alone = {.scratch = slices->panels + thread * slices->panel_bytes};
    multiply_directly(&alone, &slice);
}

static void multiply_in_slices(const nnt_workers *workers, const product *p)
{
    const nnt_matmul *shape = p->shape;
    depth_slices slices = {
        .whole = p,
        .count = nnt_pool_threads(workers->pool),
        .panels = workers->scratch,
        .panel_bytes = NNT_ISA_SYMBOL(nnt_direct_conv_scratch)(shape->k, shape->n, 1),
    };
    slices.copies = (float *)(slices.panels + slices.count * slices.panel_bytes);
    nnt_pool_run(workers->pool, slices.count, run_slice, &slices);

    const float *copy = slices.copies;
    for (size_t slice = 1; slice < slices.count; slice++) {
        for (size_t row = 0; row < shape->m; row++, copy += shape->n) {
            float *c = p->c + row * shape->c_stride;
            NNT_ISA_SYMBOL(nnt_span).add(shape->n, c, copy, c);
        }
    }
    apply_bias_and_relu(p);
}

/* Large products get scratch too, so that the answer does not depend on what is loaded. */
static size_t matmul_scratch(const nnt_matmul *shape, size_t threads)
{
    size_t copies = count_slices(shape, threads) - 1;
    return NNT_ISA_SYMBOL(nnt_direct_conv_scratch)(shape->k, shape->n, threads) +
           copies * shape->m * shape->n * sizeof(float);
}

static void matmul_run(const nnt_workers *workers, const nnt_matmul *shape, const float *a,
                       const float *b, const float *bias, float *c)
{
    product p = {shape, a, b, bias, c};
    size_t least_side = nnt_min(nnt_min(shape->m, shape->n), shape->k);
    if (least_side >= BLAS_MIN_SIDE && nnt_blas_accepts(shape))
        multiply_with_blas(workers->pool, &p);
    else if (count_slices(shape, nnt_pool_threads(workers->pool)) > 1)
        multiply_in_slices(workers, &p);
    else
        multiply_directly(workers, &p);
}

static size_t matmul_packed_bytes(const nnt_matmul *shape)
{
    return nnt_panels_bytes(shape->k, shape->n);
}

static void matmul_pack(const nnt_matmul *shape, const float *b, void *packed)
{
    nnt_panels panels = nnt_panels_at(packed, shape->k, shape->n);
    size_t row_step = shape->transpose_b ? 1 : shape->b_stride;
    size_t column_step = shape->transpose_b ? shape->b_stride : 1;
    NNT_ISA_SYMBOL(nnt_panels_pack)(&panels, 0, shape->k, b, row_step, column_step);
}

static void multiply_by_panels(const product *p, const nnt_panels *panels, size_t first_column)
{
    const nnt_matmul *shape = p->shape;
    nnt_tile_sum sum = {
        .b = panels,
        .loops = {{.count = 1}, {.count = 1}, {.count = shape->k, .a_step = 1, .b_step = 1}},
        .accumulate = shape->accumulate,
        .bias = p->bias ? p->bias + first_column : NULL,
        .relu = shape->relu,
    };
    for (size_t row = 0; row < shape->m;) {
        nnt_tile_rows tile;
        tile.count = nnt_tile_next_rows(shape->m - row, nnt_tile_max_rows(panels->columns));
        for (size_t i = 0; i < tile.count; i++, row++) {
            tile.a[i] = p->a + row * shape->a_stride;
            tile.c[i] = p->c + row * shape->c_stride + first_column;
        }
        NNT_ISA_SYMBOL(nnt_tile_multiply)(&sum, &tile);
    }
}

/* All rows pass by each block of panels while it is in cache. */
static void matmul_run_packed(const nnt_matmul *shape, const float *a, const void *packed,
                              const float *bias, float *c)
{
    product p = {.shape = shape, .a = a, .bias = bias, .c = c};
    nnt_panels block = nnt_panels_at((void *)packed, shape->k, shape->n);
    size_t panels = nnt_div_up(NNT_BLOCK_FLOATS, block.panel_step);
    for (size_t column = 0; column < shape->n; column += panels * block.width) {
        block.data = (float *)packed + column / block.width * block.panel_step;
        block.columns = nnt_min(panels * block.width, shape->n - column);
        multiply_by_panels(&p, &block, column);
    }
}

const nnt_matmul_kernels NNT_ISA_SYMBOL(nnt_matmul) = {
    .scratch = matmul_scratch,
    .run = matmul_run,
    .packed_bytes = matmul_packed_bytes,
    .pack = matmul_pack,
    .run_packed = matmul_run_packed,
};
