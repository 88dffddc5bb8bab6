/* A register tile of a few rows by one panel. Unlike that of tile.h it knows every step when it is
 * compiled, so it needs no pointer for each row and starts quickly, which matters in sums of at
 * most 64 terms.
 *
 * One point's b stays in the first-level cache while the rows of a pass by. The operands of all
 * the points outgrow the second level, so the tile fetches those of the next point as it goes. */
#include "engine/kernels/simd/winograd_product.h"

enum {
    /* Two sums for each row, two vectors of b and a broadcast have to fit in the registers. */
    MAX_ROWS = VEC_REGISTERS >= 32 ? 8 : 6,
    /* It takes this many tiles of rows to fetch all of the next b. */
    TILES_PER_FETCH = 4,
    LINE_FLOATS = 16,
};

typedef struct {
    const float *a, *b;
    float *c;
    const float *next_a, *next_b;
    size_t depth;
    bool accumulate;
} tile;

VEC_INLINE void add_term(vec sums[][2], size_t rows, const float *a, size_t row_step,
                         const float *b)
{
    vec left = vec_load(b);
    vec right = vec_load(b + VEC_LANES);
    VEC_UNROLL
    for (size_t row = 0; row < rows; row++) {
        vec factor = vec_broadcast(a[row * row_step]);
        sums[row][0] = vec_fma(factor, left, sums[row][0]);
        sums[row][1] = vec_fma(factor, right, sums[row][1]);
    }
}

/* Leaves `t` at the rows that follow. */
VEC_INLINE void multiply_tile(tile *t, size_t rows, size_t row_step, size_t depth_step)
{
    vec sums[MAX_ROWS][2];
    float *c = t->c;
    VEC_UNROLL
    for (size_t i = 0; i < 2 * rows; i++)
        sums[i / 2][i % 2] = t->accumulate ? vec_load(c + i * VEC_LANES) : vec_zero();

    const float *a = t->a;
    const float *b = t->b;
    const float *end = b + t->depth * NNT_WINOGRAD_PANEL;
#pragma GCC unroll 4
    for (; b != end; a += depth_step, b += NNT_WINOGRAD_PANEL) {
        __builtin_prefetch(t->next_a);
        __builtin_prefetch(t->next_b);
        t->next_a += rows;
        t->next_b += NNT_WINOGRAD_PANEL / TILES_PER_FETCH;
        add_term(sums, rows, a, row_step, b);
    }

    VEC_UNROLL
    for (size_t i = 0; i < 2 * rows; i++)
        vec_store(c + i * VEC_LANES, sums[i / 2][i % 2]);
    t->a += rows * row_step;
    t->c += rows * NNT_WINOGRAD_PANEL;
}

static void fetch_patch(const nnt_patch_list *list, const nnt_patch *patch)
{
    ptrdiff_t row_offset = patch->offset;
    for (unsigned rows = patch->rows; rows; rows >>= 1, row_offset += patch->row_step) {
        ptrdiff_t offset = row_offset;
        unsigned columns = rows & 1 ? patch->columns : 0;
        for (; columns; columns >>= 1, offset += patch->column_step) {
            for (size_t at = 0; (columns & 1) && at < list->channels; at += LINE_FLOATS)
                __builtin_prefetch(list->tensor + offset + at, 0, 2);
        }
    }
}

/* Spreads the lists evenly over the rows of all the points: a burst would stall the processor. */
typedef struct {
    const nnt_patch_list *lists;
    size_t rows, rows_done;
    size_t fetched[NNT_WINOGRAD_LISTS_AHEAD];
} fetcher;

VEC_INLINE void fetch_for_rows(fetcher *ahead, size_t rows)
{
    ahead->rows_done += rows;
    for (size_t i = 0; i < NNT_WINOGRAD_LISTS_AHEAD; i++) {
        const nnt_patch_list *list = &ahead->lists[i];
        while (ahead->fetched[i] * ahead->rows < ahead->rows_done * list->count)
            fetch_patch(list, &list->patches[ahead->fetched[i]++]);
    }
}

/* Fewer than four rows leave the multipliers waiting, so eight go as two fours, not six and two. */
VEC_INLINE void multiply_rows(tile t, size_t rows, size_t row_step, size_t depth_step,
                              fetcher *ahead)
{
    while (rows > 0) {
        size_t height = 1;
        if (rows == MAX_ROWS || rows > 8) {
            height = MAX_ROWS;
            multiply_tile(&t, MAX_ROWS, row_step, depth_step);
        } else if (rows >= 4) {
            height = 4;
            multiply_tile(&t, 4, row_step, depth_step);
        } else {
            multiply_tile(&t, 1, row_step, depth_step);
        }
        rows -= height;
        fetch_for_rows(ahead, height);
    }
}

void NNT_ISA_SYMBOL(nnt_winograd_multiply)(const nnt_point_products *products)
{
    fetcher ahead = {.lists = products->ahead, .rows = products->points * products->rows};
    for (size_t point = 0; point < products->points; point++) {
        tile t = {
            .a = products->a.data + point * products->a.step,
            .b = products->b.data + point * products->b.step,
            .c = products->c.data + point * products->c.step,
            .depth = products->depth,
            .accumulate = products->accumulate,
        };
        t.next_a = t.a + products->a.step;
        t.next_b = t.b + products->b.step;
        if (products->a_transposed)
            multiply_rows(t, products->rows, 1, NNT_WINOGRAD_GROUP, &ahead);
        else
            multiply_rows(t, products->rows, NNT_WINOGRAD_GROUP, 1, &ahead);
    }
}
