/* Copies a block of b into the panels of tile.h. Lanes past the last column are zero. */
#include "engine/kernels/simd/tile.h"

static float *panel_address(const nnt_panels *panels, size_t row, size_t column)
{
    return panels->data + column / NNT_PANEL_WIDTH * panels->panel_step + row * panels->width +
           column % NNT_PANEL_WIDTH;
}

/* Goes along the rows of b, as the processor's prefetcher expects. */
static void pack_rows(nnt_panels panels, size_t first_row, size_t rows, const float *b,
                      size_t row_step)
{
    size_t whole = panels.columns - panels.columns % NNT_PANEL_WIDTH;
    for (size_t row = 0; whole > 0 && row < rows; row++) {
        const float *from = b + row * row_step;
        float *to = panel_address(&panels, first_row + row, 0);
        for (size_t column = 0; column < whole; column += NNT_PANEL_WIDTH) {
            vec_store(to, vec_load(from + column));
            vec_store(to + VEC_LANES, vec_load(from + column + VEC_LANES));
            to += panels.panel_step;
        }
    }

    for (size_t column = whole; column < panels.columns; column += VEC_LANES) {
        size_t lanes = nnt_min(panels.columns - column, VEC_LANES);
        float *to = panel_address(&panels, first_row, column);
        for (size_t row = 0; row < rows; row++)
            vec_store(to + row * panels.width, vec_load_part(b + row * row_step + column, lanes));
    }
}

VEC_INLINE void transpose_square(const float *b, size_t column_step, size_t columns, size_t rows,
                                 float *to, size_t width)
{
    vec square[VEC_LANES];
    VEC_UNROLL
    for (size_t i = 0; i < VEC_LANES; i++)
        square[i] = i < columns ? vec_load_upto(b + i * column_step, rows) : vec_zero();
    vec_transpose(square);
    VEC_UNROLL
    for (size_t i = 0; i < VEC_LANES; i++) {
        if (i < rows)
            vec_store(to + i * width, square[i]);
    }
}

static void pack_transposed(nnt_panels panels, size_t first_row, size_t rows, const float *b,
                            size_t column_step)
{
    for (size_t column = 0; column < panels.columns; column += VEC_LANES) {
        size_t columns = nnt_min(panels.columns - column, VEC_LANES);
        const float *from = b + column * column_step;
        float *to = panel_address(&panels, first_row, column);
        size_t row = 0;
        for (; columns == VEC_LANES && row + VEC_LANES <= rows; row += VEC_LANES)
            transpose_square(from + row, column_step, VEC_LANES, VEC_LANES, to + row * panels.width,
                             panels.width);
        for (; row < rows; row += VEC_LANES)
            transpose_square(from + row, column_step, columns, nnt_min(rows - row, VEC_LANES),
                             to + row * panels.width, panels.width);
    }
}

void NNT_ISA_SYMBOL(nnt_panels_pack)(const nnt_panels *panels, size_t first_row, size_t rows,
                                     const float *b, size_t row_step, size_t column_step)
{
    if (column_step == 1)
        pack_rows(*panels, first_row, rows, b, row_step);
    else
        pack_transposed(*panels, first_row, rows, b, column_step);
}
