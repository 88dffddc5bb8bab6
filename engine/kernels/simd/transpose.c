/* The vector transpose.
 *
 * A matrix goes through registers in square tiles, grouped in blocks so that each cache line is
 * used whole before it is evicted. Colour images, with a side of three, would leave most of a tile
 * empty, so they have their own shuffle. */
#include <string.h>

#include "base/checked.h"
#include "engine/kernels/simd/span.h"

enum {
    BLOCK_SIDE = 32,
    COLOURS = 3,
};

VEC_INLINE void transpose_tile(size_t rows, size_t columns, const float *x, size_t x_stride,
                               float *y, size_t y_stride)
{
    vec tile[VEC_LANES];
    VEC_UNROLL
    for (size_t r = 0; r < VEC_LANES; r++)
        tile[r] = r < rows ? vec_load_upto(&x[r * x_stride], columns) : vec_zero();
    vec_transpose(tile);
    VEC_UNROLL
    for (size_t c = 0; c < VEC_LANES; c++) {
        if (c < columns)
            vec_store_upto(&y[c * y_stride], tile[c], rows);
    }
}

static void transpose_block(size_t rows, size_t columns, const float *x, size_t x_stride, float *y,
                            size_t y_stride)
{
    for (size_t c = 0; c < columns; c += VEC_LANES) {
        for (size_t r = 0; r < rows; r += VEC_LANES) {
            const float *from = &x[r * x_stride + c];
            float *to = &y[c * y_stride + r];
            if (r + VEC_LANES <= rows && c + VEC_LANES <= columns)
                transpose_tile(VEC_LANES, VEC_LANES, from, x_stride, to, y_stride);
            else
                transpose_tile(rows - r, columns - c, from, x_stride, to, y_stride);
        }
    }
}

/* VEC_LANES pixels fill three vectors. As three shares no factor with VEC_LANES, the values of one
 * colour all fall in different lanes, so blends and one permutation separate them. */
typedef struct {
    ivec lane_of_pixel[COLOURS];
    ivec pixel_of_lane[COLOURS];
    vec_mask holds[COLOURS][COLOURS]; /* By vector, then colour: the lanes with that colour. */
} colour_shuffle;

static void colour_shuffle_init(colour_shuffle *shuffle)
{
    int32_t lanes[COLOURS][VEC_LANES];
    int32_t pixels[COLOURS][VEC_LANES];
    int32_t colours[COLOURS][VEC_LANES];
    for (int32_t i = 0; i < COLOURS * VEC_LANES; i++) {
        lanes[i % COLOURS][i / COLOURS] = i % VEC_LANES;
        pixels[i % COLOURS][i % VEC_LANES] = i / COLOURS;
        colours[i / VEC_LANES][i % VEC_LANES] = i % COLOURS;
    }
    for (uint32_t colour = 0; colour < COLOURS; colour++) {
        shuffle->lane_of_pixel[colour] = ivec_load(lanes[colour]);
        shuffle->pixel_of_lane[colour] = ivec_load(pixels[colour]);
        for (size_t v = 0; v < COLOURS; v++)
            shuffle->holds[v][colour] = ivec_equal(ivec_load(colours[v]), ivec_broadcast(colour));
    }
}

/* These two take whole vectors only, and return how many pixels that was. */
static size_t interleave_colours(size_t pixels, const float *planes, size_t stride, float *y)
{
    colour_shuffle shuffle;
    colour_shuffle_init(&shuffle);
    size_t i = 0;
    for (; i + VEC_LANES <= pixels; i += VEC_LANES) {
        vec placed[COLOURS];
        VEC_UNROLL
        for (size_t c = 0; c < COLOURS; c++)
            placed[c] = vec_permute(vec_load(&planes[c * stride + i]), shuffle.pixel_of_lane[c]);
        VEC_UNROLL
        for (size_t v = 0; v < COLOURS; v++) {
            vec mixed = vec_select(shuffle.holds[v][1], placed[1], placed[0]);
            mixed = vec_select(shuffle.holds[v][2], placed[2], mixed);
            vec_store(&y[i * COLOURS + v * VEC_LANES], mixed);
        }
    }
    return i;
}

static size_t separate_colours(size_t pixels, const float *x, float *planes, size_t stride)
{
    colour_shuffle shuffle;
    colour_shuffle_init(&shuffle);
    size_t i = 0;
    for (; i + VEC_LANES <= pixels; i += VEC_LANES) {
        vec mixed[COLOURS];
        VEC_UNROLL
        for (size_t v = 0; v < COLOURS; v++)
            mixed[v] = vec_load(&x[i * COLOURS + v * VEC_LANES]);
        VEC_UNROLL
        for (size_t c = 0; c < COLOURS; c++) {
            vec placed = vec_select(shuffle.holds[1][c], mixed[1], mixed[0]);
            placed = vec_select(shuffle.holds[2][c], mixed[2], placed);
            vec_store(&planes[c * stride + i], vec_permute(placed, shuffle.lane_of_pixel[c]));
        }
    }
    return i;
}

void NNT_ISA_SYMBOL(nnt_transpose)(size_t rows, size_t columns, const float *x, size_t x_stride,
                                   float *y, size_t y_stride)
{
    if ((rows == 1 && y_stride == 1) || (columns == 1 && x_stride == 1)) {
        memcpy(y, x, rows * columns * sizeof *y);
        return;
    }

    size_t first_row = 0;
    size_t first_column = 0;
    if (rows == COLOURS && y_stride == COLOURS)
        first_column = interleave_colours(columns, x, x_stride, y);
    else if (columns == COLOURS && x_stride == COLOURS)
        first_row = separate_colours(rows, x, y, y_stride);

    for (size_t r = first_row; r < rows; r += BLOCK_SIDE) {
        for (size_t c = first_column; c < columns; c += BLOCK_SIDE)
            transpose_block(nnt_min(BLOCK_SIDE, rows - r), nnt_min(BLOCK_SIDE, columns - c),
                            &x[r * x_stride + c], x_stride, &y[c * y_stride + r], y_stride);
    }
}
