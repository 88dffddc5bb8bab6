/* The multiply-add loop of tile.h, compiled once for each size of tile so that its sums stay in
 * registers. */
#include "engine/kernels/simd/tile.h"

enum {
    /* A transposed a is copied if its steps are this many floats, and enough panels use it. */
    MIN_COPY_STEP = 128,
    MIN_COPY_COLUMNS = 4 * NNT_PANEL_WIDTH,
    /* The copy is on the stack. */
    MAX_COPY_DEPTH = 384,
};

/* Wherever they appear, `height` and `vectors` are constants once inlined. */
typedef struct {
    vec left[NNT_NARROW_TILE_ROWS], right[NNT_NARROW_TILE_ROWS];
} tile_sums;

VEC_INLINE void add_run(tile_sums *sums, size_t height, size_t vectors, const float *const *a,
                        size_t offset, const float *b, nnt_tile_loop run)
{
    const float *end = b + run.count * run.b_step;
    for (; b != end; b += run.b_step, offset += run.a_step) {
        vec left = vec_load(b);
        vec right = vectors == 2 ? vec_load(b + VEC_LANES) : left;
        VEC_UNROLL
        for (size_t row = 0; row < height; row++) {
            vec factor = vec_broadcast(a[row][offset]);
            sums->left[row] = vec_fma(factor, left, sums->left[row]);
            if (vectors == 2)
                sums->right[row] = vec_fma(factor, right, sums->right[row]);
        }
    }
}

/* Writes one vector of each row; `lanes` is how many of its floats c has room for. All loads come
 * before all stores, so a row that is in the tile twice is only added to once. */
VEC_INLINE void store_vectors(const nnt_tile_sum *sum, float *const *c, size_t height, vec *sums,
                              size_t column, size_t lanes)
{
    if (sum->accumulate) {
        VEC_UNROLL
        for (size_t row = 0; row < height; row++)
            sums[row] = vec_add(sums[row], vec_load_upto(c[row] + column, lanes));
    }
    if (sum->bias) {
        vec bias = vec_load_upto(sum->bias + column, lanes);
        VEC_UNROLL
        for (size_t row = 0; row < height; row++)
            sums[row] = vec_add(sums[row], bias);
    }
    if (sum->relu) {
        VEC_UNROLL
        for (size_t row = 0; row < height; row++)
            sums[row] = vec_relu(sums[row]);
    }
    VEC_UNROLL
    for (size_t row = 0; row < height; row++)
        vec_store_upto(c[row] + column, sums[row], lanes);
}

VEC_INLINE void multiply_panel(const nnt_tile_sum *sum, const nnt_tile_rows *rows, size_t height,
                               size_t vectors, const float *panel, size_t column)
{
    tile_sums sums;
    const float *a[NNT_NARROW_TILE_ROWS];
    VEC_UNROLL
    for (size_t row = 0; row < height; row++) {
        a[row] = rows->a[row];
        sums.left[row] = vec_zero();
        sums.right[row] = vec_zero();
        if (vectors == 2)
            __builtin_prefetch(rows->c[row] + column + VEC_LANES);
    }

    const nnt_tile_loop *outer = &sum->loops[0];
    const nnt_tile_loop *middle = &sum->loops[1];
    size_t width = sum->b->width;
    nnt_tile_loop run = sum->loops[2];
    run.b_step *= width;
    for (size_t i = 0; i < outer->count; i++) {
        for (size_t j = 0; j < middle->count; j++) {
            size_t offset = i * outer->a_step + j * middle->a_step;
            size_t b_row = sum->b_first_row + i * outer->b_step + j * middle->b_step;
            add_run(&sums, height, vectors, a, offset, panel + b_row * width, run);
        }
    }

    size_t lanes = sum->b->columns - column;
    if (vectors == 1) {
        store_vectors(sum, rows->c, height, sums.left, column, lanes);
        return;
    }
    store_vectors(sum, rows->c, height, sums.left, column, VEC_LANES);
    store_vectors(sum, rows->c, height, sums.right, column + VEC_LANES, lanes - VEC_LANES);
}

typedef void panel_kernel(const nnt_tile_sum *sum, const nnt_tile_rows *rows, const float *panel,
                          size_t column);

#define DEFINE_PANEL_KERNEL(name, height, vectors)                                                 \
    static void name(const nnt_tile_sum *sum, const nnt_tile_rows *rows, const float *panel,       \
                     size_t column)                                                                \
    {                                                                                              \
        multiply_panel(sum, rows, height, vectors, panel, column);                                 \
    }

DEFINE_PANEL_KERNEL(wide_4, 4, 2)
DEFINE_PANEL_KERNEL(wide_nearly_full, NNT_TILE_ROWS - 1, 2)
DEFINE_PANEL_KERNEL(wide_full, NNT_TILE_ROWS, 2)
DEFINE_PANEL_KERNEL(narrow_6, 6, 1)
DEFINE_PANEL_KERNEL(narrow_full, NNT_NARROW_TILE_ROWS, 1)

static panel_kernel *wide_kernel(size_t rows)
{
    if (rows <= 4)
        return wide_4;
    return rows < NNT_TILE_ROWS ? wide_nearly_full : wide_full;
}

static void multiply_panels(const nnt_tile_sum *sum, nnt_tile_rows *rows)
{
    /* A kernel with rows to spare computes the first again. */
    for (size_t row = rows->count; row < NNT_NARROW_TILE_ROWS; row++) {
        rows->a[row] = rows->a[0];
        rows->c[row] = rows->c[0];
    }

    const nnt_panels *b = sum->b;
    const float *panel = b->data;
    size_t column = 0;
    panel_kernel *wide = wide_kernel(rows->count);
    for (; column + VEC_LANES < b->columns; column += NNT_PANEL_WIDTH, panel += b->panel_step) {
        if (sum->ahead)
            nnt_lookahead_fetch(sum->ahead, sum->lines_ahead);
        wide(sum, rows, panel, column);
    }
    if (column < b->columns)
        (rows->count <= 6 ? narrow_6 : narrow_full)(sum, rows, panel, column);
}

/* Where a is transposed, each step of the sum reads another cache line, often a power of two away
 * and so in the same set of the cache. A dense copy serves all the panels from the first level. */
static void multiply_from_copy(const nnt_tile_sum *sum, nnt_tile_rows *rows)
{
    _Alignas(64) float copy[MAX_COPY_DEPTH * VEC_LANES];
    const nnt_tile_loop outer = sum->loops[0];
    const nnt_tile_loop middle = sum->loops[1];
    const nnt_tile_loop run = sum->loops[2];
    size_t lanes = rows->count;
    float *to = copy;
    for (size_t i = 0; i < outer.count; i++) {
        for (size_t j = 0; j < middle.count; j++) {
            const float *from = rows->a[0] + i * outer.a_step + j * middle.a_step;
            for (size_t k = 0; k < run.count; k++, to += VEC_LANES)
                vec_store(to, vec_load_part(from + k * run.a_step, lanes));
        }
    }

    nnt_tile_sum dense = *sum;
    dense.loops[0].a_step = middle.count * run.count * VEC_LANES;
    dense.loops[1].a_step = run.count * VEC_LANES;
    dense.loops[2].a_step = VEC_LANES;
    for (size_t row = 0; row < lanes; row++)
        rows->a[row] = copy + row;
    multiply_panels(&dense, rows);
}

static bool worth_copying(const nnt_tile_sum *sum, const nnt_tile_rows *rows)
{
    const nnt_tile_loop *loops = sum->loops;
    return sum->rows_adjacent && rows->count <= VEC_LANES && loops[2].a_step >= MIN_COPY_STEP &&
           sum->b->columns >= MIN_COPY_COLUMNS &&
           loops[0].count * loops[1].count * loops[2].count <= MAX_COPY_DEPTH;
}

void NNT_ISA_SYMBOL(nnt_tile_multiply)(const nnt_tile_sum *sum, nnt_tile_rows *rows)
{
    if (worth_copying(sum, rows))
        multiply_from_copy(sum, rows);
    else
        multiply_panels(sum, rows);
}
