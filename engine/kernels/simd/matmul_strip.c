/* The tiles of matmul_strip.h, compiled once for each size so that their sums stay in registers. */
#include "engine/kernels/simd/matmul_strip.h"

enum {
    /* Lines are fetched among the multiply-adds: many requests at once would stall the core. */
    STEPS_PER_LINE = 3,
};

/* Wherever they appear, `height` and `vectors` are constants once inlined. */
typedef vec tile_sums[NNT_STRIP_ROWS][NNT_STRIP_VECTORS];

#define FOR_EACH_SUM(row, v)                                                                       \
    VEC_UNROLL                                                                                     \
    for (size_t row = 0; (row) < height; (row)++)                                                  \
        VEC_UNROLL                                                                                 \
    for (size_t v = 0; (v) < vectors; (v)++)

VEC_INLINE void add_step(tile_sums sums, size_t height, size_t vectors, const float *a,
                         const float *b, size_t panel_step)
{
    vec right[NNT_STRIP_VECTORS];
    VEC_UNROLL
    for (size_t v = 0; v < vectors; v++)
        right[v] = vec_load(b + v / 2 * panel_step + v % 2 * VEC_LANES);
    FOR_EACH_SUM(row, v)
    sums[row][v] = vec_fma(vec_broadcast(a[row * NNT_STRIP_STRIDE]), right[v], sums[row][v]);
}

VEC_INLINE void add_products(tile_sums sums, size_t height, size_t vectors, nnt_strip *strip,
                             size_t column)
{
    size_t panel_step = strip->b.panel_step;
    const float *b = strip->b.data + column / NNT_PANEL_WIDTH * panel_step;
    const float *a = strip->a;
    const float *end = a + strip->depth;
    for (size_t i = 0; i < strip->n_ahead; i++) {
        nnt_lookahead what = strip->ahead[i].what;
        for (size_t left = strip->ahead[i].lines; left > 0 && end - a >= STEPS_PER_LINE; left--) {
            nnt_lookahead_fetch(&what, 1);
            VEC_UNROLL
            for (size_t step = 0; step < STEPS_PER_LINE; step++, a++, b += NNT_PANEL_WIDTH)
                add_step(sums, height, vectors, a, b, panel_step);
        }
        strip->ahead[i].what.row = what.row;
        strip->ahead[i].what.done = what.done;
    }
    for (; end - a >= 2; a += 2, b += (size_t)2 * NNT_PANEL_WIDTH) {
        add_step(sums, height, vectors, a, b, panel_step);
        add_step(sums, height, vectors, a + 1, b + NNT_PANEL_WIDTH, panel_step);
    }
    if (a != end)
        add_step(sums, height, vectors, a, b, panel_step);
}

/* For a tile that lies wholly within c. */
VEC_INLINE void store_sums(tile_sums sums, size_t height, size_t vectors, const nnt_strip *strip,
                           size_t column)
{
    const nnt_matmul_extras extras = strip->extras;
    size_t stride = strip->c_stride;
    float *c = strip->c + column;
    if (extras.addend) {
        const float *addend = extras.addend + column;
        FOR_EACH_SUM(row, v)
        sums[row][v] = vec_add(sums[row][v], vec_load(addend + row * stride + v * VEC_LANES));
    }
    if (extras.bias) {
        FOR_EACH_SUM(row, v)
        sums[row][v] = vec_add(sums[row][v], vec_load(extras.bias + column + v * VEC_LANES));
    }
    if (strip->relu) {
        FOR_EACH_SUM(row, v)
        sums[row][v] = vec_relu(sums[row][v]);
    }
    FOR_EACH_SUM(row, v)
    vec_store(c + row * stride + v * VEC_LANES, sums[row][v]);
}

/* The same for one that reaches over an edge. */
static void store_edge(tile_sums sums, size_t vectors, const nnt_strip *strip, size_t first_column)
{
    const nnt_matmul_extras *extras = &strip->extras;
    for (size_t v = 0; v < vectors; v++) {
        size_t column = first_column + v * VEC_LANES;
        size_t lanes = strip->b.columns - column;
        for (size_t row = 0; row < strip->rows; row++) {
            size_t at = row * strip->c_stride + column;
            vec sum = sums[row][v];
            if (extras->addend)
                sum = vec_add(sum, vec_load_upto(extras->addend + at, lanes));
            if (extras->bias)
                sum = vec_add(sum, vec_load_upto(extras->bias + column, lanes));
            vec_store_upto(strip->c + at, strip->relu ? vec_relu(sum) : sum, lanes);
        }
    }
}

VEC_INLINE void multiply_tile(size_t height, size_t vectors, nnt_strip *strip, size_t column)
{
    tile_sums sums;
    FOR_EACH_SUM(row, v)
    sums[row][v] = vec_zero();
    add_products(sums, height, vectors, strip, column);
    if (strip->rows == height && column + vectors * VEC_LANES <= strip->b.columns) {
        store_sums(sums, height, vectors, strip, column);
        return;
    }
    /* A copy, because sums whose address is taken would leave their registers. */
    tile_sums spilled;
    FOR_EACH_SUM(row, v)
    spilled[row][v] = sums[row][v];
    store_edge(spilled, vectors, strip, column);
}

typedef void tile_kernel(nnt_strip *strip, size_t column);

#define DEFINE_TILE_KERNEL(name, height, vectors)                                                  \
    static void name(nnt_strip *strip, size_t column)                                              \
    {                                                                                              \
        multiply_tile(height, vectors, strip, column);                                             \
    }

DEFINE_TILE_KERNEL(one_third, NNT_STRIP_ROWS / 3, NNT_STRIP_VECTORS)
DEFINE_TILE_KERNEL(two_thirds, NNT_STRIP_ROWS * 2 / 3, NNT_STRIP_VECTORS)
DEFINE_TILE_KERNEL(whole_tile, NNT_STRIP_ROWS, NNT_STRIP_VECTORS)
DEFINE_TILE_KERNEL(one_panel, NNT_STRIP_ROWS, 2)
DEFINE_TILE_KERNEL(half_panel, NNT_STRIP_ROWS, 1)

/* The lines of an array laid out as c that the tile will want once its sums are complete. */
VEC_INLINE void fetch_tile(const float *array, const nnt_strip *strip, size_t column)
{
    size_t last = nnt_min(column + NNT_STRIP_TILE_COLUMNS, strip->b.columns) - 1;
    for (size_t row = 0; array && row < strip->rows; row++) {
        __builtin_prefetch(array + row * strip->c_stride + last);
        if (VEC_LANES == NNT_LINE_FLOATS)
            __builtin_prefetch(array + row * strip->c_stride + last - VEC_LANES);
    }
}

VEC_INLINE void fetch_results(const nnt_strip *strip, size_t column)
{
    fetch_tile(strip->c, strip, column);
    if (strip->extras.addend != strip->c)
        fetch_tile(strip->extras.addend, strip, column);
}

void NNT_ISA_SYMBOL(nnt_strip_multiply)(nnt_strip *strip)
{
    static tile_kernel *const by_height[] = {one_third, two_thirds, whole_tile};
    tile_kernel *wide = by_height[(strip->rows - 1) / (NNT_STRIP_ROWS / 3)];
    size_t columns = strip->b.columns;
    size_t column = 0;
    for (; column + NNT_STRIP_TILE_COLUMNS - VEC_LANES < columns;
         column += NNT_STRIP_TILE_COLUMNS) {
        fetch_results(strip, column);
        wide(strip, column);
    }
    for (; NNT_STRIP_VECTORS > 2 && column + VEC_LANES < columns; column += NNT_PANEL_WIDTH)
        one_panel(strip, column);
    if (column < columns)
        half_panel(strip, column);
}
