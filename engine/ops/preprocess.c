/* Random flips and shifts of images, and scaling to unit length. */
#include "engine/ops/preprocess.h"

#include <math.h>
#include <string.h>

#include "engine/ops/dropout.h"

/* One channel of one sample, with the sample's random numbers in [0, 1) for height and width. */
typedef struct {
    size_t height, width;
    const float *x;
    float *y;
    float draws[2];
} image_plane;

/* The numbers follow a sample's position in the data, so splitting a batch does not change them. */
static image_plane plane_at(const nnt_call *call, uint64_t stream, size_t index)
{
    const size_t *dims = nnt_input_shape(call->node, 0)->dims;
    size_t offset = index * dims[2] * dims[3];
    image_plane plane = {dims[2], dims[3], .x = nnt_in(call, 0) + offset,
                         .y = nnt_out(call, 0) + offset};
    const nnt_step *step = call->step;
    size_t image = nnt_step_preceding(step, dims[0]) + index / dims[1];
    uint64_t position = step->position - step->first_sample + image;
    uint64_t key = nnt_random_mix(nnt_step_key(step, stream), position);
    call->kernels->span->uniform(2, key, 0, plane.draws);
    return plane;
}

static void for_each_plane(const nnt_call *call, nnt_span_fn *run)
{
    const size_t *dims = nnt_input_shape(call->node, 0)->dims;
    nnt_call_rows(call, dims[0] * dims[1], dims[2] * dims[3], run);
}

static void flip_plane(const image_plane *plane, bool vertical, bool horizontal)
{
    size_t width = plane->width;
    for (size_t row = 0; row < plane->height; row++) {
        const float *from = plane->x + (vertical ? plane->height - 1 - row : row) * width;
        float *to = plane->y + row * width;
        if (!horizontal) {
            memcpy(to, from, width * sizeof *to);
            continue;
        }
        for (size_t column = 0; column < width; column++)
            to[column] = from[width - 1 - column];
    }
}

static void flip_planes(const nnt_call *call, size_t first, size_t count)
{
    const nnt_flip_attrs *attrs = call->attrs;
    for (size_t i = first; i < first + count; i++) {
        image_plane plane = plane_at(call, attrs->stream, i);
        flip_plane(&plane, attrs->vertical && plane.draws[0] < 0.5F,
                   attrs->horizontal && plane.draws[1] < 0.5F);
    }
}

static void flip_run(const nnt_call *call)
{
    for_each_plane(call, flip_planes);
}

const nnt_op_def nnt_op_random_flip = {
    .name = "random_flip",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_flip_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_like_input,
    .run = flip_run,
    .is_random = nnt_always_random,
};

/* Output i lies `fraction` of the way from input i + `whole` to the next. */
typedef struct {
    size_t whole;
    float fraction;
} axis_shift;

/* Reflections repeat every two sizes, so any shift equals a positive one below that. */
static axis_shift shift_of(double reach, float draw, size_t size)
{
    double period = 2 * (double)size;
    double shift = fmod((2 * (double)draw - 1) * reach * (double)size, period);
    if (shift < 0)
        shift += period;
    return (axis_shift){(size_t)shift, (float)(shift - floor(shift))};
}

static size_t reflect(size_t place, size_t size)
{
    if (place >= 2 * size)
        place -= 2 * size;
    return place < size ? place : 2 * size - 1 - place;
}

static float between(float from, float to, float fraction)
{
    return from + fraction * (to - from);
}

static void translate_plane(const image_plane *plane, axis_shift down, axis_shift across)
{
    size_t width = plane->width;
    for (size_t row = 0; row < plane->height; row++) {
        const float *upper = plane->x + reflect(row + down.whole, plane->height) * width;
        const float *lower = plane->x + reflect(row + down.whole + 1, plane->height) * width;
        size_t source = reflect(across.whole, width);
        float left = between(upper[source], lower[source], down.fraction);
        for (size_t column = 0; column < width; column++) {
            source = reflect(column + across.whole + 1, width);
            float right = between(upper[source], lower[source], down.fraction);
            plane->y[row * width + column] = between(left, right, across.fraction);
            left = right;
        }
    }
}

static void translate_planes(const nnt_call *call, size_t first, size_t count)
{
    const nnt_translate_attrs *attrs = call->attrs;
    for (size_t i = first; i < first + count; i++) {
        image_plane plane = plane_at(call, attrs->stream, i);
        translate_plane(&plane, shift_of(attrs->reach, plane.draws[0], plane.height),
                        shift_of(attrs->reach, plane.draws[1], plane.width));
    }
}

static void translate_run(const nnt_call *call)
{
    for_each_plane(call, translate_planes);
}

const nnt_op_def nnt_op_random_translate = {
    .name = "random_translate",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_translate_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_like_input,
    .run = translate_run,
    .is_random = nnt_always_random,
};

static size_t sample_elements(const nnt_node *node)
{
    return nnt_input_count(node, 0) / nnt_input_shape(node, 0)->dims[0];
}

static void unit_norm_samples(const nnt_call *call, size_t first, size_t count)
{
    const nnt_span_kernels *span = call->kernels->span;
    size_t size = sample_elements(call->node);
    for (size_t sample = first; sample < first + count; sample++) {
        const float *x = nnt_in(call, 0) + sample * size;
        float divisor = sqrtf(span->dot(size, x, x)) + *(const float *)call->attrs;
        span->affine(size, divisor == 0 ? 0 : 1 / divisor, 0, x, nnt_out(call, 0) + sample * size);
    }
}

static void unit_norm_run(const nnt_call *call)
{
    nnt_call_rows(call, nnt_input_shape(call->node, 0)->dims[0], sample_elements(call->node),
                  unit_norm_samples);
}

const nnt_op_def nnt_op_unit_norm = {
    .name = "unit_norm",
    .n_inputs = 1,
    .attrs_bytes = sizeof(float),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_like_input,
    .layout = nnt_layout_shared,
    .run = unit_norm_run,
    .in_place_inputs = 1,
};
