/* Applies a transform of winograd_lines.h along both axes of a patch.
 *
 * A patch is too large for the registers, so it waits between the axes in the first-level cache.
 * Each line of it goes through all its channels before the next starts: pixels and taps often lie a
 * power of two apart, and would push each other out of the cache before they were used up. */
#include "engine/kernels/simd/winograd_transform.h"

#include "engine/kernels/simd/winograd_lines.h"

enum {
    MAX_LINE = 6,
    LINE_FLOATS = MAX_LINE * NNT_WINOGRAD_GROUP,
};

static const float zeros[NNT_WINOGRAD_GROUP];

VEC_INLINE bool is_inside(const nnt_patch *patch, size_t row, size_t column)
{
    return (patch->rows >> row & 1) && (patch->columns >> column & 1);
}

VEC_INLINE ptrdiff_t pixel_offset(const nnt_patch *patch, size_t row, size_t column)
{
    return patch->offset + (ptrdiff_t)row * patch->row_step +
           (ptrdiff_t)column * patch->column_step;
}

VEC_INLINE void find_sources(const float *tensor, const nnt_patch *patch, size_t row, size_t size,
                             const float **pixels)
{
    VEC_UNROLL
    for (size_t i = 0; i < size; i++)
        pixels[i] = is_inside(patch, row, i) ? tensor + pixel_offset(patch, row, i) : zeros;
}

VEC_INLINE void load_pixels(const float *const *pixels, size_t at, size_t lanes, size_t size,
                            vec *line)
{
    VEC_UNROLL
    for (size_t i = 0; i < size; i++)
        line[i] = vec_load_upto(pixels[i] + at, lanes);
}

VEC_INLINE void store_pixels(float *tensor, const nnt_patch *patch, size_t row, size_t at,
                             size_t lanes, size_t size, const vec *line, nnt_patch_finish finish)
{
    vec bias = vec_load_upto(finish.bias + at, lanes);
    VEC_UNROLL
    for (size_t i = 0; i < size; i++) {
        if (!is_inside(patch, row, i))
            continue;
        float *to = tensor + pixel_offset(patch, row, i) + at;
        vec sum = vec_add(line[i], finish.accumulate ? vec_load_upto(to, lanes) : bias);
        vec_store_upto(to, finish.relu ? vec_relu(sum) : sum, lanes);
    }
}

VEC_INLINE void load_line(const float *from, size_t step, size_t size, vec *line)
{
    VEC_UNROLL
    for (size_t i = 0; i < size; i++)
        line[i] = vec_load(from + i * step);
}

VEC_INLINE void store_line(float *to, size_t step, size_t size, const vec *line)
{
    VEC_UNROLL
    for (size_t i = 0; i < size; i++)
        vec_store(to + i * step, line[i]);
}

/* An nnt_to_points_fn from `size` by `size` pixels to `count` by `count` points. */
#define DEFINE_TO_POINTS(transform, size, count)                                                   \
    static void transform##_patch(const float *tensor, const nnt_patch *patch, size_t channels,    \
                                  float *points, size_t point_step)                                \
    {                                                                                              \
        _Alignas(64) float half[MAX_LINE * LINE_FLOATS];                                           \
        vec in[MAX_LINE];                                                                          \
        vec out[MAX_LINE];                                                                         \
        for (size_t row = 0; row < (size); row++) {                                                \
            const float *pixels[MAX_LINE];                                                         \
            find_sources(tensor, patch, row, size, pixels);                                        \
            VEC_FOR_EACH(at, lanes, channels, {                                                    \
                load_pixels(pixels, at, lanes, size, in);                                          \
                transform(in, out);                                                                \
                store_line(half + row * NNT_WINOGRAD_GROUP + at, LINE_FLOATS, count, out);         \
            });                                                                                    \
        }                                                                                          \
        for (size_t column = 0; column < (count); column++, points += point_step * (count)) {      \
            for (size_t at = 0; at < channels; at += VEC_LANES) {                                  \
                load_line(half + column * LINE_FLOATS + at, NNT_WINOGRAD_GROUP, size, in);         \
                transform(in, out);                                                                \
                store_line(points + at, point_step, count, out);                                   \
            }                                                                                      \
        }                                                                                          \
    }

/* An nnt_from_points_fn, the other way. */
#define DEFINE_FROM_POINTS(transform, count, size)                                                 \
    static void transform##_patch(const float *points, size_t point_step, size_t channels,         \
                                  float *tensor, const nnt_patch *patch,                           \
                                  const nnt_patch_finish *finish)                                  \
    {                                                                                              \
        _Alignas(64) float half[MAX_LINE * LINE_FLOATS];                                           \
        vec in[MAX_LINE];                                                                          \
        vec out[MAX_LINE];                                                                         \
        for (size_t column = 0; column < (count); column++, points += point_step * (count)) {      \
            for (size_t at = 0; at < channels; at += VEC_LANES) {                                  \
                load_line(points + at, point_step, count, in);                                     \
                transform(in, out);                                                                \
                store_line(half + column * NNT_WINOGRAD_GROUP + at, LINE_FLOATS, size, out);       \
            }                                                                                      \
        }                                                                                          \
        const nnt_patch where = *patch;                                                            \
        nnt_patch_finish how = *finish;                                                            \
        how.bias = how.bias ? how.bias : zeros;                                                    \
        for (size_t row = 0; row < (size); row++) {                                                \
            VEC_FOR_EACH(at, lanes, channels, {                                                    \
                load_line(half + row * LINE_FLOATS + at, NNT_WINOGRAD_GROUP, count, in);           \
                transform(in, out);                                                                \
                store_pixels(tensor, &where, row, at, lanes, size, out, how);                      \
            });                                                                                    \
        }                                                                                          \
    }

#define DEFINE_SCHEME(name, lines, inputs, outputs, count)                                         \
    DEFINE_TO_POINTS(lines##_input, inputs, count)                                                 \
    DEFINE_TO_POINTS(lines##_filter, NNT_WINOGRAD_TAPS, count)                                     \
    DEFINE_TO_POINTS(lines##_output_transposed, outputs, count)                                    \
    DEFINE_FROM_POINTS(lines##_output, count, outputs)                                             \
    DEFINE_FROM_POINTS(lines##_filter_transposed, count, NNT_WINOGRAD_TAPS)                        \
    const nnt_winograd_scheme NNT_ISA_SYMBOL(name) = {                                             \
        .points = (count),                                                                         \
        .input_size = (inputs),                                                                    \
        .output_size = (outputs),                                                                  \
        .input = lines##_input_patch,                                                              \
        .filter = lines##_filter_patch,                                                            \
        .output_transposed = lines##_output_transposed_patch,                                      \
        .output = lines##_output_patch,                                                            \
        .filter_transposed = lines##_filter_transposed_patch,                                      \
    }

DEFINE_SCHEME(nnt_winograd_4x4, f43, 6, 4, 6);
DEFINE_SCHEME(nnt_winograd_padded_2x2, pair, 2, 2, 3);
