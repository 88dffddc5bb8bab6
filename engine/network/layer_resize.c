/* Resize, one axis at a time. */
#include "engine/network/layer_operators.h"

#include <math.h>

#include "engine/ops/resample.h"
#include "engine/ops/stretch.h"

enum {
    SCALES = 2,
    SIZES = 3,
};

typedef enum {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    TF_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
} coordinates;

static const char *const coordinate_names[] = {"half_pixel",
                                               "half_pixel_symmetric",
                                               "pytorch_half_pixel",
                                               "tf_half_pixel_for_nn",
                                               "align_corners",
                                               "asymmetric",
                                               NULL};

static nnt_resample_method read_method(nnt_import *im)
{
    static const char *const modes[] = {"nearest", "linear", NULL};
    static const char *const policies[] = {"stretch", NULL};
    /* In the order of nnt_resample_method. */
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    bool linear = nnt_import_choice(im, "mode", modes) != 0;
    nnt_import_require(im, "antialias", 0);
    nnt_import_choice(im, "keep_aspect_ratio_policy", policies);
    return linear ? NNT_RESAMPLE_LINEAR
                  : (nnt_resample_method)nnt_import_choice(im, "nearest_mode", roundings);
}

/* Sets where outputs are read. So far, `attrs` has only the ratio of the two lengths. */
static void place_outputs(nnt_resample_attrs *attrs, coordinates mode, size_t inputs)
{
    double outputs = (double)attrs->length;
    if (attrs->length == 1 && (mode == ALIGN_CORNERS || mode == PYTORCH_HALF_PIXEL)) {
        attrs->span = 0;
    } else if (mode == ALIGN_CORNERS) {
        attrs->span = (double)inputs - 1;
        attrs->steps = outputs - 1;
    } else if (mode != ASYMMETRIC) {
        attrs->lead = 0.5;
        attrs->shift = mode == TF_HALF_PIXEL ? 0 : -0.5;
        if (mode == HALF_PIXEL_SYMMETRIC)
            attrs->shift += ((double)inputs - outputs * attrs->span / attrs->steps) / 2;
    }
}

/* Whether stretching by a whole factor, which is quicker, reads the same places. */
static bool is_stretch(const nnt_resample_attrs *attrs, size_t inputs)
{
    size_t factor = attrs->length / inputs;
    if (attrs->length % inputs || attrs->steps != attrs->span * (double)factor)
        return false;
    if (attrs->lead == 0)
        return factor == 1 || attrs->method == NNT_RESAMPLE_FLOOR;
    return attrs->shift == -0.5 && (factor == 1 || (attrs->method != NNT_RESAMPLE_FLOOR &&
                                                    attrs->method != NNT_RESAMPLE_CEIL));
}

static nnt_tensor *emit_axis(nnt_graph *graph, nnt_tensor *x, const nnt_resample_attrs *attrs)
{
    size_t inputs = x->type.shape.dims[attrs->axis];
    if (!is_stretch(attrs, inputs))
        return NNT_EMIT(graph, &nnt_op_resample, attrs, x);
    bool linear = attrs->method == NNT_RESAMPLE_LINEAR;
    return nnt_emit_stretch(graph, x,
                            (nnt_stretch_attrs){attrs->axis, attrs->length / inputs, linear});
}

static size_t count_of(nnt_import *im, size_t input)
{
    const nnt_value *value = nnt_import_input(im, input);
    return value ? nnt_shape_count(&value->shape) : 0;
}

/* `number` is the axis's new size, or else its scale. */
static nnt_tensor *resize_axis(nnt_import *im, nnt_tensor *x, nnt_resample_attrs attrs,
                               coordinates mode, double number, bool is_size)
{
    size_t inputs = x->type.shape.dims[attrs.axis];
    if (number == (is_size ? (double)inputs : 1))
        return x;
    nnt_import_axis(im, (int64_t)attrs.axis, x->type.shape.rank);
    double length = is_size ? number : floorf((float)inputs * (float)number);
    if (!(length >= 1 && length <= NNT_MAX_ELEMENTS))
        return nnt_import_fail(im, "axis %zu would have the length %g", attrs.axis, length);
    attrs.length = (size_t)length;
    attrs.span = is_size ? (double)inputs : 1;
    attrs.steps = number;
    place_outputs(&attrs, mode, inputs);
    return emit_axis(im->graph, x, &attrs);
}

void nnt_import_resize(nnt_import *im)
{
    nnt_resample_attrs attrs = {.method = read_method(im)};
    coordinates mode =
        (coordinates)nnt_import_choice(im, "coordinate_transformation_mode", coordinate_names);
    nnt_tensor *x = nnt_import_tensor(im, 0);
    size_t rank = x->type.shape.rank;
    nnt_integers axes = nnt_import_integers(im, "axes", NNT_NO_VALUE);
    size_t count = axes.given ? axes.count : rank;
    size_t source = count_of(im, SIZES) ? SIZES : SCALES;
    if (count_of(im, SCALES) + count_of(im, SIZES) != count || count_of(im, source) != count)
        nnt_import_fail(im, "it needs either %zu scales or %zu sizes", count, count);
    const double *numbers = nnt_import_known(im, source);

    /* Later axes go first, since their rows are the shorter and so cost more per element. */
    for (size_t i = count; i-- > 0 && !nnt_import_failed(im);) {
        attrs.axis = axes.given ? nnt_import_axis(im, axes.items[i], rank) : i;
        x = resize_axis(im, x, attrs, mode, numbers[i], source == SIZES);
    }
    nnt_import_set(im, 0, nnt_import_input(im, 0)->element, x);
}
