/* Pooling. */
#include "engine/network/layer_operators.h"

#include "base/checked.h"
#include "engine/ops/binary.h"
#include "engine/ops/movement.h"
#include "engine/ops/pooling.h"

/* Pads the end for one more window, if elements are left over and it would start in the image. */
static void round_outputs_up(nnt_window_spec *spec, size_t axis, uint64_t size)
{
    uint64_t end = spec->padding.before[axis] + size;
    uint64_t padded = end + spec->padding.after[axis];
    uint64_t kernel = spec->kernel[axis];
    uint64_t stride = spec->stride[axis];
    uint64_t last = (padded + stride - 1 - kernel) / stride * stride;
    if (padded + stride > kernel && last < end)
        spec->padding.after[axis] += (size_t)(last + kernel - padded);
}

static bool read_pool(nnt_import *im, nnt_import_window *given, nnt_window *window)
{
    if (!nnt_import_read_window(im, NULL, given))
        return false;
    if (given->spec.dilation[0] != 1 || given->spec.dilation[1] != 1)
        nnt_import_fail(im, "dilations other than 1 are not supported");
    nnt_import_pad_window(given);
    const size_t *dims = given->images->type.shape.dims;
    nnt_window_spec spec = given->spec;
    for (size_t axis = 0; axis < 2 && nnt_import_integer(im, "ceil_mode", 0); axis++)
        round_outputs_up(&spec, axis, dims[2 + axis]);
    *window = nnt_window_over(im->graph, given->images, &spec, dims[1]);
    return !nnt_import_failed(im);
}

void nnt_import_max_pool(nnt_import *im)
{
    nnt_import_window given;
    nnt_window window;
    if (nnt_import_wants(im, 1))
        nnt_import_fail(im, "the output Indices is not supported");
    if (read_pool(im, &given, &window))
        nnt_import_set_images(im, &given,
                              NNT_EMIT(im->graph, &nnt_op_max_pool, &window, given.images));
}

/* Our average leaves padding out. This counts it along one axis, by scaling each output by the
 * share of its window that lies in the image. What only ceil_mode added never counts. */
static nnt_tensor *count_padding(nnt_import *im, const nnt_import_window *given, size_t axis,
                                 nnt_tensor *y)
{
    const nnt_window_spec *spec = &given->spec;
    size_t first = spec->padding.before[axis];
    size_t end = first + given->images->type.shape.dims[2 + axis];
    size_t padded = end + spec->padding.after[axis];
    if ((!first && padded == end) || nnt_import_failed(im))
        return y;

    nnt_shape shape = NNT_SHAPE(1, 1, 1, 1);
    size_t outputs = y->type.shape.dims[2 + axis];
    shape.dims[2 + axis] = outputs;
    double *shares = nnt_graph_alloc(im->graph, outputs, sizeof *shares);
    if (!shares)
        return y;
    for (size_t i = 0; i < outputs; i++) {
        size_t start = i * spec->stride[axis];
        size_t stop = nnt_min(start + spec->kernel[axis], padded);
        shares[i] = (double)(nnt_min(stop, end) - nnt_max(start, first)) / (double)(stop - start);
    }
    return nnt_emit_multiply(im->graph, y, nnt_import_constant(im, shape, shares));
}

void nnt_import_average_pool(nnt_import *im)
{
    nnt_import_window given;
    nnt_window window;
    if (!read_pool(im, &given, &window))
        return;
    nnt_tensor *y = NNT_EMIT(im->graph, &nnt_op_average_pool, &window, given.images);
    for (size_t axis = 0; axis < 2 && nnt_import_integer(im, "count_include_pad", 0); axis++)
        y = count_padding(im, &given, axis, y);
    nnt_import_set_images(im, &given, y);
}

static void lower_global_pool(nnt_import *im, const nnt_op_def *op)
{
    nnt_tensor *x = nnt_import_as_images(im);
    nnt_shape result = nnt_import_input(im, 0)->shape;
    for (size_t axis = 2; axis < result.rank; axis++)
        result.dims[axis] = 1;
    const size_t *dims = x->type.shape.dims;
    nnt_window_spec spec = {.kernel = {dims[2], dims[3]}, .stride = {1, 1}, .dilation = {1, 1}};
    nnt_window window = nnt_window_over(im->graph, x, &spec, dims[1]);
    nnt_tensor *y = NNT_EMIT(im->graph, op, &window, x);
    nnt_import_set(im, 0, NNT_ELEMENT_FLOAT, nnt_emit_reshape(im->graph, y, result));
}

void nnt_import_global_max_pool(nnt_import *im)
{
    lower_global_pool(im, &nnt_op_global_max_pool);
}

void nnt_import_global_average_pool(nnt_import *im)
{
    lower_global_pool(im, &nnt_op_average_pool);
}
