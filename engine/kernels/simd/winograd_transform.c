/* Applies a transform of winograd_lines.h along both axes of a patch, a vector at a time. */
#include "engine/kernels/simd/winograd_transform.h"

#include "engine/kernels/simd/winograd_lines.h"

enum {
    MAX_LINE = 6,
};

VEC_INLINE bool is_inside(const nnt_patch *patch, int row, int column)
{
    return (patch->rows >> row & 1) && (patch->columns >> column & 1);
}

VEC_INLINE ptrdiff_t pixel_offset(const nnt_patch *patch, int row, int column)
{
    return patch->offset + row * patch->row_step + column * patch->column_step;
}

VEC_INLINE void load_pixels(const float *tensor, const nnt_patch *patch, int row, int size,
                            size_t lanes, vec *line)
{
    VEC_UNROLL
    for (int i = 0; i < size; i++) {
        line[i] = vec_zero();
        if (is_inside(patch, row, i))
            line[i] = vec_load_upto(tensor + pixel_offset(patch, row, i), lanes);
    }
}

VEC_INLINE void store_pixels(float *tensor, const nnt_patch *patch, int row, int size, size_t lanes,
                             const vec *line, vec bias, nnt_patch_finish finish)
{
    VEC_UNROLL
    for (int i = 0; i < size; i++) {
        if (!is_inside(patch, row, i))
            continue;
        float *to = tensor + pixel_offset(patch, row, i);
        vec sum = vec_add(line[i], finish.accumulate ? vec_load_upto(to, lanes) : bias);
        vec_store_upto(to, finish.relu ? vec_relu(sum) : sum, lanes);
    }
}

VEC_INLINE void load_line(const float *from, size_t step, int size, vec *line)
{
    VEC_UNROLL
    for (int i = 0; i < size; i++)
        line[i] = vec_load(from + (size_t)i * step);
}

VEC_INLINE void store_line(float *to, size_t step, int size, const vec *line)
{
    VEC_UNROLL
    for (int i = 0; i < size; i++)
        vec_store(to + (size_t)i * step, line[i]);
}

/* Between the two axes a patch is too large for the registers, and waits in `half`. */
#define DEFINE_TO_POINTS(transform, size, count)                                                   \
    VEC_INLINE void transform##_vector(const float *tensor, const nnt_patch *patch, size_t lanes,  \
                                       float *points, size_t point_step)                           \
    {                                                                                              \
        _Alignas(64) float half[MAX_LINE][MAX_LINE * VEC_LANES];                                   \
        vec in[MAX_LINE];                                                                          \
        vec out[MAX_LINE];                                                                         \
        for (int row = 0; row < (size); row++) {                                                   \
            load_pixels(tensor, patch, row, size, lanes, in);                                      \
            transform(in, out);                                                                    \
            store_line(half[0] + (size_t)row * VEC_LANES, sizeof half[0] / sizeof(float), count,   \
                       out);                                                                       \
        }                                                                                          \
        for (size_t column = 0; column < (count); column++) {                                      \
            load_line(half[column], VEC_LANES, size, in);                                          \
            transform(in, out);                                                                    \
            store_line(points + column * (count)*point_step, point_step, count, out);              \
        }                                                                                          \
    }                                                                                              \
    static void transform##_patch(const float *tensor, const nnt_patch *patch, size_t channels,    \
                                  float *points, size_t point_step)                                \
    {                                                                                              \
        const nnt_patch copy = *patch;                                                             \
        VEC_FOR_EACH(at, lanes, channels,                                                          \
                     transform##_vector(tensor + at, &copy, lanes, points + at, point_step));      \
    }

#define DEFINE_FROM_POINTS(transform, count, size)                                                 \
    VEC_INLINE void transform##_vector(const float *points, size_t point_step, size_t lanes,       \
                                       float *tensor, const nnt_patch *patch, vec bias,            \
                                       nnt_patch_finish finish)                                    \
    {                                                                                              \
        _Alignas(64) float half[MAX_LINE][MAX_LINE * VEC_LANES];                                   \
        vec in[MAX_LINE];                                                                          \
        vec out[MAX_LINE];                                                                         \
        for (size_t column = 0; column < (count); column++) {                                      \
            load_line(points + column * (count)*point_step, point_step, count, in);                \
            transform(in, out);                                                                    \
            store_line(half[0] + column * VEC_LANES, sizeof half[0] / sizeof(float), size, out);   \
        }                                                                                          \
        for (int row = 0; row < (size); row++) {                                                   \
            load_line(half[row], VEC_LANES, count, in);                                            \
            transform(in, out);                                                                    \
            store_pixels(tensor, patch, row, size, lanes, out, bias, finish);                      \
        }                                                                                          \
    }                                                                                              \
    static void transform##_patch(const float *points, size_t point_step, size_t channels,         \
                                  float *tensor, const nnt_patch *patch,                           \
                                  const nnt_patch_finish *finish)                                  \
    {                                                                                              \
        const nnt_patch copy = *patch;                                                             \
        VEC_FOR_EACH(at, lanes, channels, {                                                        \
            vec bias = finish->bias ? vec_load_upto(finish->bias + at, lanes) : vec_zero();        \
            transform##_vector(points + at, point_step, lanes, tensor + at, &copy, bias, *finish); \
        });                                                                                        \
    }

DEFINE_TO_POINTS(f43_input, 6, 6)
DEFINE_TO_POINTS(f43_filter, 3, 6)
DEFINE_TO_POINTS(f43_output_transposed, 4, 6)
DEFINE_FROM_POINTS(f43_output, 6, 4)
DEFINE_FROM_POINTS(f43_filter_transposed, 6, 3)

const nnt_winograd_scheme NNT_ISA_SYMBOL(nnt_winograd_4x4) = {
    .points = 6,
    .input_size = 6,
    .input_step = 4,
    .output_size = 4,
    .input = f43_input_patch,
    .filter = f43_filter_patch,
    .output_transposed = f43_output_transposed_patch,
    .output = f43_output_patch,
    .filter_transposed = f43_filter_transposed_patch,
};
