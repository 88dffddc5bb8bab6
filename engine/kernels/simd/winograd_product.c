/* A register tile of a few rows by one panel. Unlike that of tile.h it knows every step when it is
 * compiled, so it needs no pointer for each row and starts quickly, which matters in sums of at
 * most 64 terms.
 *
 * One point's b stays in the first-level cache while the rows of a pass by. The operands of all
 * the points outgrow the second level, so the tile fetches those of the next point as it goes. */
#include "engine/kernels/simd/winograd_product.h"

#include "base/checked.h"

enum {
    /* Two sums for each row, two vectors of b and a broadcast have to fit in the registers. */
    MAX_ROWS = VEC_REGISTERS >= 32 ? 8 : 6,
    UNROLL = 4,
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
    size_t left = t->depth;
    for (; left >= UNROLL; left -= UNROLL) {
        __builtin_prefetch(t->next_a);
        __builtin_prefetch(t->next_a + LINE_FLOATS);
        __builtin_prefetch(t->next_b);
        t->next_a += rows * UNROLL;
        t->next_b += LINE_FLOATS;
        VEC_UNROLL
        for (size_t i = 0; i < UNROLL; i++, a += depth_step, b += NNT_WINOGRAD_PANEL)
            add_term(sums, rows, a, row_step, b);
    }
    for (; left > 0; left--, a += depth_step, b += NNT_WINOGRAD_PANEL)
        add_term(sums, rows, a, row_step, b);

    VEC_UNROLL
    for (size_t i = 0; i < 2 * rows; i++)
        vec_store(c + i * VEC_LANES, sums[i / 2][i % 2]);
    t->a += rows * row_step;
    t->c += rows * NNT_WINOGRAD_PANEL;
}

/* Fewer than four rows leave the multipliers waiting, so full tiles give way to shorter ones where
 * that makes the rows come out even. */
VEC_INLINE void multiply_rows(tile t, size_t rows, size_t row_step, size_t depth_step)
{
    while (rows > 0) {
        if (rows == MAX_ROWS || rows > 8) {
            multiply_tile(&t, MAX_ROWS, row_step, depth_step);
            rows -= MAX_ROWS;
        } else if (rows >= 4) {
            multiply_tile(&t, 4, row_step, depth_step);
            rows -= 4;
        } else {
            multiply_tile(&t, 1, row_step, depth_step);
            rows--;
        }
    }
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

void NNT_ISA_SYMBOL(nnt_winograd_multiply)(const nnt_point_products *products)
{
    size_t fetched[2] = {0};
    for (size_t point = 0; point < products->points; point++) {
        for (size_t i = 0; i < 2; i++) {
            const nnt_patch_list *list = &products->ahead[i];
            while (fetched[i] * products->points < (point + 1) * list->count)
                fetch_patch(list, &list->patches[fetched[i]++]);
        }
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
            multiply_rows(t, products->rows, 1, NNT_WINOGRAD_GROUP);
        else
            multiply_rows(t, products->rows, NNT_WINOGRAD_GROUP, 1);
    }
}
