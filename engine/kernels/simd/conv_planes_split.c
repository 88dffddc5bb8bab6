/* Splits a patch of an image into the planes of conv_planes.h, and merges it back. */
#include "engine/kernels/simd/conv_planes.h"

enum {
    /* While it splits this many cache lines, it fetches one of the next patch. */
    LINES_PER_FETCH = 2,
};

/* What one row of cells has in common with the image, in floats. */
typedef struct {
    size_t in_image, in_buffer, count;
} shared_floats;

/* Those of `count` positions from `start` on that are between 0 and `size`. */
static nnt_range clip(ptrdiff_t start, size_t count, size_t size)
{
    ptrdiff_t stop = start + (ptrdiff_t)count;
    size_t first = start > 0 ? (size_t)start : 0;
    size_t end = stop > 0 ? nnt_min((size_t)stop, size) : 0;
    return end > first ? (nnt_range){first, end - first} : (nnt_range){0, 0};
}

/* The part of the first row of the image that is within the patch's columns. */
static shared_floats find_shared(const nnt_patch *patch)
{
    nnt_range pixels = clip(patch->left, patch->columns * patch->stride_w, patch->width);
    if (pixels.count == 0)
        return (shared_floats){0};
    return (shared_floats){
        .in_image = pixels.first * patch->channels,
        .in_buffer = (size_t)((ptrdiff_t)pixels.first - patch->left) * patch->channels,
        .count = pixels.count * patch->channels,
    };
}

/* Rows above the image wrap around to huge numbers. */
static size_t image_row(const nnt_patch *patch, size_t row, size_t phase)
{
    return (size_t)patch->top + row * patch->stride_h + phase;
}

nnt_lookahead NNT_ISA_SYMBOL(nnt_patch_lookahead)(const nnt_patch *patch, const float *image)
{
    nnt_range rows = clip(patch->top, patch->rows * patch->stride_h, patch->height);
    nnt_range pixels = clip(patch->left, patch->columns * patch->stride_w, patch->width);
    return (nnt_lookahead){
        .start = image + (rows.first * patch->width + pixels.first) * patch->channels,
        .rows = pixels.count > 0 ? rows.count : 0,
        .row_floats = pixels.count * patch->channels,
        .row_step = patch->width * patch->channels,
    };
}

/* For rows of a few kilobytes glibc's memcpy takes the string instruction, which on AMD is several
 * times slower than this unless both sides happen to be aligned. */
static void copy_floats(const float *from, size_t count, float *to)
{
    size_t done = 0;
    for (; done + VEC_LANES <= count; done += VEC_LANES)
        vec_store(to + done, vec_load(from + done));
    if (done < count)
        vec_store_part(to + done, vec_load_part(from + done, count - done), count - done);
}

/* Three planes, as for colours, need no whole transposition. Three and the number of lanes have no
 * factor in common, so in three vectors of cells each lane holds each plane's float exactly once.
 * Two selections gather a plane, and one permutation puts it in order. */
typedef struct {
    vec_mask holds[3]; /* The lanes whose number leaves this remainder by three. */
    ivec lane_of[3];   /* For each plane, the lane that each cell is in. */
} triple_lanes;

VEC_INLINE triple_lanes find_triple_lanes(void)
{
    static const int32_t remainders[] = {0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2, 0};
    ivec starts = ivec_mul(ivec_lane_numbers(), ivec_broadcast(3));
    triple_lanes lanes;
    VEC_UNROLL
    for (uint32_t i = 0; i < 3; i++) {
        lanes.holds[i] = ivec_equal(ivec_load(remainders), ivec_broadcast(i));
        lanes.lane_of[i] =
            ivec_and(ivec_add(starts, ivec_broadcast(i)), ivec_broadcast(VEC_LANES - 1));
    }
    return lanes;
}

static void deinterleave_triples(const float *from, size_t cells, nnt_planes to)
{
    triple_lanes lanes = find_triple_lanes();
    for (size_t cell = 0; cell < cells; cell += VEC_LANES) {
        vec loaded[3];
        VEC_UNROLL
        for (size_t i = 0; i < 3; i++)
            loaded[i] = vec_load(from + 3 * cell + i * VEC_LANES);
        VEC_UNROLL
        for (size_t plane = 0; plane < 3; plane++) {
            vec own = vec_select(lanes.holds[plane], loaded[0], loaded[1]);
            own = vec_select(lanes.holds[(plane + VEC_LANES) % 3], loaded[2], own);
            vec_store(to.data + plane * to.plane_step + cell,
                      vec_permute(own, lanes.lane_of[plane]));
        }
    }
}

/* From [cells][group] to `group` planes. Each load runs on into the next cells, harmlessly. */
VEC_INLINE void deinterleave_any(const float *from, size_t cells, size_t group, nnt_planes to)
{
    for (size_t first = 0; first < group; first += VEC_LANES) {
        for (size_t cell = 0; cell < cells; cell += VEC_LANES) {
            vec square[VEC_LANES];
            VEC_UNROLL
            for (size_t i = 0; i < VEC_LANES; i++)
                square[i] = vec_load(from + (cell + i) * group + first);
            vec_transpose(square);
            VEC_UNROLL
            for (size_t i = 0; i < VEC_LANES; i++) {
                if (first + i < group)
                    vec_store(to.data + (first + i) * to.plane_step + cell, square[i]);
            }
        }
    }
}

/* It reads and writes whole vectors of cells, and may read one vector more. */
static void deinterleave(const float *from, size_t cells, size_t group, nnt_planes to)
{
    nnt_lookahead_fetch(to.ahead, cells * group / NNT_LINE_FLOATS / LINES_PER_FETCH);
    if (group == 1)
        copy_floats(from, nnt_round_up(cells, VEC_LANES), to.data);
    else if (group == 3)
        deinterleave_triples(from, cells, to);
    else if (group == 6) /* Colours at stride 2. */
        deinterleave_any(from, cells, 6, to);
    else
        deinterleave_any(from, cells, group, to);
}

/* The reverse. A store may run on into the start of the next cells, so those are written later. */
static void interleave(nnt_planes from, size_t cells, size_t group, float *to)
{
    for (size_t chunk = nnt_div_up(group, VEC_LANES); chunk-- > 0;) {
        size_t first = chunk * VEC_LANES;
        for (size_t cell = 0; cell < cells; cell += VEC_LANES) {
            nnt_lookahead_fetch(from.ahead, 1);
            vec square[VEC_LANES];
            VEC_UNROLL
            for (size_t i = 0; i < VEC_LANES; i++)
                square[i] =
                    vec_load(from.data + nnt_min(first + i, group - 1) * from.plane_step + cell);
            vec_transpose(square);
            VEC_UNROLL
            for (size_t i = 0; i < VEC_LANES; i++)
                vec_store(to + (cell + i) * group + first, square[i]);
        }
    }
}

static nnt_planes planes_from(const nnt_planes *planes, size_t first)
{
    nnt_planes rest = *planes;
    rest.data += first * rest.plane_step;
    return rest;
}

static void clear_cells(nnt_planes planes, size_t count, size_t cells)
{
    for (size_t plane = 0; plane < count; plane++) {
        for (size_t cell = 0; cell < cells; cell += VEC_LANES)
            vec_store(planes.data + plane * planes.plane_step + cell, vec_zero());
    }
}

/* Rows are read straight from the image, together with whatever lies beside them, and each runs on
 * into the next. Only one that would be read past an end of the image is copied first. */
static void split_rows(nnt_planes to, const nnt_patch *patch, size_t phase, const float *image,
                       float *buffer)
{
    size_t group = patch->stride_w * patch->channels;
    size_t row_floats = patch->width * patch->channels;
    size_t floats_read = nnt_round_up(patch->columns, VEC_LANES) * group + VEC_LANES;
    shared_floats shared = find_shared(patch);
    for (size_t row = 0; row < patch->rows; row++, to.data += to.pitch) {
        size_t y = image_row(patch, row, phase);
        if (y >= patch->height) {
            clear_cells(to, group, patch->columns);
            continue;
        }
        ptrdiff_t start = (ptrdiff_t)(y * row_floats) + patch->left * (ptrdiff_t)patch->channels;
        bool inside = start >= 0 && (size_t)start + floats_read <= patch->height * row_floats;
        if (!inside)
            copy_floats(image + y * row_floats + shared.in_image, shared.count,
                        buffer + shared.in_buffer);
        deinterleave(inside ? image + start : buffer, patch->columns, group, to);
    }
    clear_cells(to, group, (size_t)2 * NNT_PLANE_RUN);
}

/* Clears the columns of one phase's planes that are outside the image or the patch. */
static void clear_sides(nnt_planes planes, const nnt_patch *patch)
{
    for (size_t pixel = 0; pixel < patch->stride_w; pixel++) {
        ptrdiff_t left = patch->left + (ptrdiff_t)pixel;
        nnt_range pixels = clip(left, patch->columns * patch->stride_w, patch->width);
        size_t before = pixels.count ? (size_t)((ptrdiff_t)pixels.first - left) : 0;
        size_t first = nnt_div_up(before, patch->stride_w);
        size_t end = nnt_div_up(before + pixels.count, patch->stride_w);
        /* From the end of the columns that are kept, around to their start. */
        for (size_t i = end; i < planes.pitch + first; i++) {
            size_t column = i < planes.pitch ? i : i - planes.pitch;
            for (size_t channel = 0; channel < patch->channels; channel++) {
                float *top = planes_from(&planes, pixel * patch->channels + channel).data + column;
                for (size_t row = 0; row < patch->rows; row++)
                    top[row * planes.pitch] = 0;
            }
        }
    }
}

void NNT_ISA_SYMBOL(nnt_planes_split)(const nnt_planes *planes, const nnt_patch *patch,
                                      const float *image, float *buffer)
{
    for (size_t phase = 0; phase < patch->stride_h; phase++) {
        nnt_planes own = planes_from(planes, phase * patch->stride_w * patch->channels);
        split_rows(own, patch, phase, image, buffer);
        clear_sides(own, patch);
    }
}

void NNT_ISA_SYMBOL(nnt_planes_merge)(const nnt_planes *planes, const nnt_patch *patch,
                                      float *image, float *buffer)
{
    size_t group = patch->stride_w * patch->channels;
    shared_floats shared = find_shared(patch);
    for (size_t phase = 0; phase < patch->stride_h; phase++) {
        nnt_planes own = planes_from(planes, phase * group);
        if (group > 1)
            interleave(own, patch->rows * planes->pitch, group, buffer);
        const float *padded = group == 1 ? own.data : buffer;
        for (size_t row = 0; row < patch->rows; row++) {
            size_t y = image_row(patch, row, phase);
            if (y < patch->height)
                copy_floats(padded + row * planes->pitch * group + shared.in_buffer, shared.count,
                            image + y * patch->width * patch->channels + shared.in_image);
        }
    }
}
