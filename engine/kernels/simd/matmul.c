/* Matrix products, by a route that the shape and the thread count decide.
 *
 * - A few rows: matmul_thin.c, which streams b once and packs nothing.
 * - A few columns: a direct convolution with one tap. Copying a would cost as much as using it.
 * - Otherwise matmul_blocked.c. On Arm, where that has not been timed against OpenBLAS, a product
 *   that is large in every direction goes to OpenBLAS instead.
 *
 * Where c is small and the sum is long, each thread takes a slice of k by one of those routes, so
 * that it reads its own part of both operands, in whole rows. The slices are added in order.
 *
 * A b that the caller has packed beforehand goes straight to the register tiles. */
#include <string.h>

#include "engine/kernels/blas.h"
#include "engine/kernels/simd/conv_direct.h"
#include "engine/kernels/simd/groups.h"
#include "engine/kernels/simd/matmul.h"
#include "engine/kernels/simd/tile.h"

enum {
    MAX_DIRECT_COLUMNS = 2 * NNT_PANEL_WIDTH,
    /* Above the depth of a product that is handed over, whose bits `run` must match. */
    BLAS_MIN_SIDE = NNT_MAX_HANDED_DEPTH + 1,
    MIN_SLICE_DEPTH = 256,
    /* The most floats that a thread may hold as its own copy of c. */
    SMALL_RESULT = 64 * 1024,
    /* Handing over fewer multiply-adds than this takes longer than doing them. */
    MIN_SLICE_WORK = 64 * 1024,
};

static void copy_addend(const nnt_product *p)
{
    const float *addend = p->extras.addend;
    for (size_t row = 0; addend && addend != p->c && row < p->shape.m; row++) {
        size_t at = row * p->shape.c_stride;
        memcpy(p->c + at, addend + at, p->shape.n * sizeof *addend);
    }
}

/* All that follows the addend, for a route that has left it out. */
static void finish(const nnt_product *p)
{
    const nnt_span_kernels *span = &NNT_ISA_SYMBOL(nnt_span);
    for (size_t row = 0; row < p->shape.m; row++) {
        float *c = p->c + row * p->shape.c_stride;
        if (p->extras.bias)
            (p->shape.relu ? span->add_relu : span->add)(p->shape.n, c, p->extras.bias, c);
        else if (p->shape.relu)
            span->relu(p->shape.n, c, c);
    }
}

static void multiply_directly(const nnt_workers *workers, const nnt_product *p)
{
    const nnt_matmul *shape = &p->shape;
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
        .bias = p->extras.bias,
        .y = p->c,
        .accumulate = p->extras.addend != NULL,
        .relu = shape->relu,
    };
    copy_addend(p);
    NNT_ISA_SYMBOL(nnt_direct_conv_run)(workers, &conv);
}

static bool is_thin(const nnt_matmul *shape)
{
    return shape->m <= NNT_MAX_THIN_ROWS && !shape->transpose_a && shape->k > 0;
}

static bool is_narrow(const nnt_matmul *shape)
{
    return shape->n <= MAX_DIRECT_COLUMNS || shape->k == 0;
}

static void multiply(const nnt_workers *workers, const nnt_product *p)
{
    if (is_thin(&p->shape)) {
        NNT_ISA_SYMBOL(nnt_multiply_thin)(workers->pool, p);
        finish(p);
    } else if (is_narrow(&p->shape)) {
        multiply_directly(workers, p);
    } else {
        NNT_ISA_SYMBOL(nnt_multiply_blocked)(workers, p);
    }
}

/* Enough for every route, and so for any smaller product too. */
static size_t scratch_of_thread(const nnt_matmul *shape)
{
    size_t columns = nnt_min(shape->n, MAX_DIRECT_COLUMNS);
    return nnt_max(NNT_ISA_SYMBOL(nnt_direct_conv_scratch)(shape->k, columns, 1),
                   NNT_ISA_SYMBOL(nnt_blocked_scratch)(shape));
}

typedef struct {
    const nnt_product *whole;
    size_t count;
    char *scratch;
    size_t scratch_step;
    float *copies; /* One dense c for each slice but the first. */
} depth_slices;

static size_t count_slices(const nnt_matmul *shape, size_t threads)
{
    size_t depth = shape->k / threads;
    bool worthwhile = shape->m * shape->n <= SMALL_RESULT &&
                      depth >= nnt_max(MIN_SLICE_DEPTH, 2 * shape->n) &&
                      (uint64_t)shape->m * shape->n * depth >= MIN_SLICE_WORK;
    return worthwhile ? threads : 1;
}

static void run_slice(void *context, size_t task, size_t thread)
{
    const depth_slices *slices = context;
    nnt_product slice = *slices->whole;
    nnt_range depth = nnt_range_part(slice.shape.k, VEC_LANES, task, slices->count);
    slice.a = nnt_product_a(&slice, 0, depth.first);
    slice.b = nnt_product_b(&slice, depth.first, 0);
    slice.shape.k = depth.count;
    slice.shape.relu = false;
    slice.extras = (nnt_matmul_extras){.addend = task == 0 ? slice.extras.addend : NULL};
    if (task > 0) {
        slice.c = slices->copies + (task - 1) * slice.shape.m * slice.shape.n;
        slice.shape.c_stride = slice.shape.n;
    }
    nnt_workers alone = {.scratch = slices->scratch + thread * slices->scratch_step};
    multiply(&alone, &slice);
}

static void multiply_in_slices(const nnt_workers *workers, const nnt_product *p)
{
    const nnt_matmul *shape = &p->shape;
    depth_slices slices = {
        .whole = p,
        .count = nnt_pool_threads(workers->pool),
        .scratch = workers->scratch,
        .scratch_step = scratch_of_thread(shape),
    };
    slices.copies = (float *)(slices.scratch + slices.count * slices.scratch_step);
    nnt_pool_run(workers->pool, slices.count, run_slice, &slices);

    const float *copy = slices.copies;
    for (size_t slice = 1; slice < slices.count; slice++) {
        for (size_t row = 0; row < shape->m; row++, copy += shape->n) {
            float *c = p->c + row * shape->c_stride;
            NNT_ISA_SYMBOL(nnt_span).add(shape->n, c, copy, c);
        }
    }
    finish(p);
}

static size_t matmul_scratch(const nnt_matmul *shape, size_t threads)
{
    size_t copies = count_slices(shape, threads) - 1;
    return threads * scratch_of_thread(shape) + copies * shape->m * shape->n * sizeof(float);
}

static bool suits_blas(const nnt_matmul *shape)
{
    return VEC_LANES == 4 && nnt_min(nnt_min(shape->m, shape->n), shape->k) >= BLAS_MIN_SIDE &&
           nnt_blas_accepts(shape);
}

static void multiply_with_blas(nnt_pool *pool, const nnt_product *p)
{
    nnt_matmul shape = p->shape;
    shape.accumulate = p->extras.addend != NULL;
    copy_addend(p);
    nnt_blas_multiply(pool, &shape, p->a, p->b, p->c);
    finish(p);
}

static void matmul_run_fused(const nnt_workers *workers, const nnt_matmul *shape, const float *a,
                             const float *b, const nnt_matmul_extras *extras, float *c)
{
    if (shape->m == 0 || shape->n == 0)
        return;
    nnt_product p = {.shape = *shape, .a = a, .b = b, .extras = *extras, .c = c};
    if (shape->b_in_panels)
        NNT_ISA_SYMBOL(nnt_multiply_blocked)(workers, &p);
    else if (suits_blas(shape))
        multiply_with_blas(workers->pool, &p);
    else if (count_slices(shape, nnt_pool_threads(workers->pool)) > 1)
        multiply_in_slices(workers, &p);
    else
        multiply(workers, &p);
}

static void matmul_run(const nnt_workers *workers, const nnt_matmul *shape, const float *a,
                       const float *b, const float *bias, float *c)
{
    nnt_matmul_extras extras = {.addend = shape->accumulate ? c : NULL, .bias = bias};
    matmul_run_fused(workers, shape, a, b, &extras, c);
}

/* Every route adds up so short a sum in the order of k, which is why the bits agree. */
static void matmul_hand_over(const nnt_workers *workers, const nnt_matmul *shape, const float *a,
                             const float *b, const nnt_matmul_receiver *receiver)
{
    nnt_product p = {.shape = *shape, .a = a, .b = b, .receiver = receiver};
    NNT_ISA_SYMBOL(nnt_multiply_blocked)(workers, &p);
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

static void multiply_by_panels(const nnt_product *p, const nnt_panels *panels, size_t first_column)
{
    const nnt_matmul *shape = &p->shape;
    nnt_tile_sum sum = {
        .b = panels,
        .loops = {{.count = 1}, {.count = 1}, {.count = shape->k, .a_step = 1, .b_step = 1}},
        .accumulate = shape->accumulate,
        .bias = p->extras.bias ? p->extras.bias + first_column : NULL,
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
    nnt_product p = {.shape = *shape, .a = a, .extras.bias = bias, .c = c};
    nnt_panels block = nnt_panels_at((void *)packed, shape->k, shape->n);
    size_t panels = nnt_div_up(NNT_BLOCK_FLOATS, block.panel_step);
    for (size_t column = 0; column < shape->n; column += panels * block.width) {
        block.data = (float *)packed + column / block.width * block.panel_step;
        block.columns = nnt_min(panels * block.width, shape->n - column);
        multiply_by_panels(&p, &block, column);
    }
}

const nnt_matmul_kernels NNT_ISA_SYMBOL(nnt_matmul) = {
    .panel_columns = NNT_PANEL_WIDTH,
    .scratch = matmul_scratch,
    .run = matmul_run,
    .run_fused = matmul_run_fused,
    .hand_over = matmul_hand_over,
    .packed_bytes = matmul_packed_bytes,
    .pack = matmul_pack,
    .run_packed = matmul_run_packed,
};
