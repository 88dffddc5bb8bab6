/* Reads the attributes that convolution and pooling share. */
#include "engine/network/layer_operators.h"

#include <inttypes.h>

#include "engine/ops/movement.h"

/* Reads `pairs` sizes for each of the window's axes, each set into a pair of its own. */
static bool read_sizes(nnt_import *im, size_t axes, const char *name, int64_t least,
                       size_t *const *pairs, size_t n_pairs)
{
    nnt_integers list = nnt_import_integers(im, name, NNT_NO_VALUE);
    if (list.given && list.count != axes * n_pairs)
        nnt_import_fail(im, "%s has %zu numbers, but must have %zu", name, list.count,
                        axes * n_pairs);
    for (size_t i = 0; i < list.count && !nnt_import_failed(im); i++) {
        if (list.items[i] < least || list.items[i] > (int64_t)NNT_MAX_ELEMENTS)
            nnt_import_fail(im, "%s holds %" PRId64 ", which is out of range", name, list.items[i]);
        else
            pairs[i / axes][2 - axes + i % axes] = (size_t)list.items[i];
    }
    return list.given;
}

bool nnt_import_read_pair(nnt_import *im, const nnt_import_window *window, const char *name,
                          int64_t least, size_t pair[2])
{
    return read_sizes(im, window->axes, name, least, &pair, 1);
}

static void read_kernel(nnt_import *im, const nnt_shape *filter, nnt_import_window *window)
{
    size_t *kernel = window->spec.kernel;
    bool given = nnt_import_read_pair(im, window, "kernel_shape", 1, kernel);
    if (!filter && !given)
        nnt_import_fail(im, "it needs kernel_shape");
    if (filter && (filter->rank != window->axes + 2 || !nnt_shape_count(filter)))
        nnt_import_fail(im, "its filter has the shape %s, but must have %zu axes",
                        NNT_SHAPE_TEXT(*filter), window->axes + 2);
    for (size_t i = 0; filter && i < window->axes && !nnt_import_failed(im); i++) {
        size_t *size = &kernel[2 - window->axes + i];
        if (given && *size != filter->dims[2 + i])
            nnt_import_fail(im, "kernel_shape differs from its filter, %s",
                            NNT_SHAPE_TEXT(*filter));
        *size = filter->dims[2 + i];
    }
}

nnt_tensor *nnt_import_as_images(nnt_import *im)
{
    nnt_tensor *x = nnt_import_tensor(im, 0);
    const nnt_shape *shape = &x->type.shape;
    if (shape->rank < 2)
        return nnt_import_fail(im, "its input has the shape %s, but must have a channel axis",
                               NNT_SHAPE_TEXT(*shape));
    if (shape->rank == 4)
        return x;
    size_t width = nnt_tensor_count(x) / (shape->dims[0] * shape->dims[1]);
    return nnt_emit_reshape(im->graph, x, NNT_SHAPE(shape->dims[0], shape->dims[1], 1, width));
}

bool nnt_import_read_window(nnt_import *im, const nnt_shape *filter, nnt_import_window *out)
{
    static const char *const auto_pads[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL};
    nnt_shape shape = nnt_import_input(im, 0)->shape;
    if (shape.rank != 3 && shape.rank != 4) {
        nnt_import_fail(im, "its input has the shape %s, but only 1-D and 2-D are supported",
                        NNT_SHAPE_TEXT(shape));
        return false;
    }
    *out = (nnt_import_window){
        .axes = shape.rank - 2,
        .images = nnt_import_as_images(im),
        .spec = {.kernel = {1, 1}, .stride = {1, 1}, .dilation = {1, 1}},
        .auto_pad = (nnt_auto_pad)nnt_import_choice(im, "auto_pad", auto_pads),
    };
    read_kernel(im, filter, out);
    nnt_import_read_pair(im, out, "strides", 1, out->spec.stride);
    nnt_import_read_pair(im, out, "dilations", 1, out->spec.dilation);
    size_t *sides[] = {out->spec.padding.before, out->spec.padding.after};
    if (out->auto_pad == NNT_AUTO_PAD_NOT_SET)
        read_sizes(im, out->axes, "pads", 0, sides, NNT_COUNT(sides));
    for (size_t axis = 0; axis < 2; axis++) {
        if (nnt_window_extent(&out->spec, axis) > NNT_MAX_ELEMENTS)
            nnt_import_fail(im, "its window is too large");
    }
    return !nnt_import_failed(im);
}

uint64_t nnt_window_extent(const nnt_window_spec *spec, size_t axis)
{
    return (uint64_t)(spec->kernel[axis] - 1) * spec->dilation[axis] + 1;
}

void nnt_import_split_padding(nnt_import_window *window, size_t axis, uint64_t total)
{
    nnt_padding *padding = &window->spec.padding;
    bool odd_after = window->auto_pad == NNT_AUTO_PAD_SAME_UPPER;
    padding->before[axis] = (size_t)(odd_after ? total / 2 : total - total / 2);
    padding->after[axis] = (size_t)total - padding->before[axis];
}

void nnt_import_pad_window(nnt_import_window *window)
{
    for (size_t axis = 0; axis < 2 && window->auto_pad >= NNT_AUTO_PAD_SAME_UPPER; axis++) {
        uint64_t size = window->images->type.shape.dims[2 + axis];
        uint64_t stride = window->spec.stride[axis];
        uint64_t covered = (size - 1) / stride * stride + nnt_window_extent(&window->spec, axis);
        nnt_import_split_padding(window, axis, covered > size ? covered - size : 0);
    }
}

void nnt_import_set_images(nnt_import *im, const nnt_import_window *window, nnt_tensor *images)
{
    const size_t *dims = images->type.shape.dims;
    if (window->axes == 1)
        images = nnt_emit_reshape(im->graph, images, NNT_SHAPE(dims[0], dims[1], dims[3]));
    nnt_import_set(im, 0, nnt_import_input(im, 0)->element, images);
}
