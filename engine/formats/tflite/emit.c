/* TFLite operators that work out their own shapes. */
#include "engine/formats/tflite/graph.h"

#include <string.h>

#include "base/checked.h"

enum {
    MAX_SLICED_RANK = 4
};

uint32_t nnt_tfl_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

nnt_tfl_tensor *nnt_tfl_unary(nnt_tfl_graph *graph, nnt_tfl_builtin builtin, nnt_tfl_tensor *x)
{
    return NNT_TFL_EMIT(graph, builtin, NNT_TFL_NO_OPTIONS, x->shape, x);
}

static nnt_shape broadcast(nnt_shape a, nnt_shape b)
{
    nnt_shape large = a.rank >= b.rank ? a : b;
    nnt_shape small = a.rank >= b.rank ? b : a;
    size_t *dims = large.dims + large.rank - small.rank;
    for (size_t axis = 0; axis < small.rank; axis++)
        dims[axis] = nnt_max(dims[axis], small.dims[axis]);
    return large;
}

nnt_tfl_tensor *nnt_tfl_binary(nnt_tfl_graph *graph, nnt_tfl_builtin builtin, nnt_tfl_tensor *a,
                               nnt_tfl_tensor *b)
{
    return NNT_TFL_EMIT(graph, builtin, NNT_TFL_NO_OPTIONS, broadcast(a->shape, b->shape), a, b);
}

nnt_tfl_tensor *nnt_tfl_with_scalar(nnt_tfl_graph *graph, nnt_tfl_builtin builtin,
                                    nnt_tfl_tensor *a, double b)
{
    return nnt_tfl_binary(graph, builtin, a, nnt_tfl_scalar(graph, b));
}

nnt_tfl_tensor *nnt_tfl_affine(nnt_tfl_graph *graph, nnt_tfl_tensor *x, double scale, double shift)
{
    if (scale != 1)
        x = nnt_tfl_with_scalar(graph, NNT_TFL_MUL, x, scale);
    return shift == 0 ? x : nnt_tfl_with_scalar(graph, NNT_TFL_ADD, x, shift);
}

nnt_tfl_tensor *nnt_tfl_select(nnt_tfl_graph *graph, nnt_tfl_tensor *condition, nnt_tfl_tensor *a,
                               nnt_tfl_tensor *b)
{
    nnt_shape shape = broadcast(condition->shape, broadcast(a->shape, b->shape));
    condition = nnt_tfl_cast(graph, condition, NNT_TFL_BOOL);
    return NNT_TFL_EMIT(graph, NNT_TFL_SELECT_V2, NNT_TFL_NO_OPTIONS, shape, condition, a, b);
}

/* The input of the operator that made `x`, if that is of this kind; otherwise `x`. */
static nnt_tfl_tensor *before(nnt_tfl_tensor *x, nnt_tfl_builtin builtin)
{
    return x->producer && x->producer->builtin == builtin ? x->producer->inputs[0] : x;
}

nnt_tfl_tensor *nnt_tfl_cast(nnt_tfl_graph *graph, nnt_tfl_tensor *x, nnt_tfl_type type)
{
    if (x->type == NNT_TFL_FLOAT32)
        x = type == NNT_TFL_FLOAT32 ? x : before(x, NNT_TFL_CAST);
    if (x->type == type)
        return x;
    nnt_tfl_tensor *y = nnt_tfl_unary(graph, NNT_TFL_CAST, x);
    y->type = type;
    return y;
}

static nnt_tfl_tensor *sizes_of(nnt_tfl_graph *graph, const nnt_shape *shape)
{
    return nnt_tfl_integers(graph, NNT_SHAPE(shape->rank), shape->dims);
}

nnt_tfl_tensor *nnt_tfl_reshape(nnt_tfl_graph *graph, nnt_tfl_tensor *x, nnt_shape shape)
{
    if (!nnt_shape_equal(&x->shape, &shape))
        x = before(x, NNT_TFL_RESHAPE);
    if (nnt_shape_equal(&x->shape, &shape))
        return x;
    if (!nnt_tfl_is_constant(x))
        return NNT_TFL_EMIT(graph, NNT_TFL_RESHAPE, NNT_TFL_NO_OPTIONS, shape, x,
                            sizes_of(graph, &shape));
    bool in_order = nnt_tfl_view_is_in_order(&x->view);
    nnt_tfl_view view = in_order ? nnt_tfl_view_in_order(x->view, shape) : x->view;
    return nnt_tfl_viewed(graph, x->type, shape, &view);
}

nnt_tfl_tensor *nnt_tfl_transpose(nnt_tfl_graph *graph, nnt_tfl_tensor *x, const size_t *axes)
{
    if (graph->failure.code)
        return x;
    nnt_shape shape = nnt_tfl_shape_transposed(&x->shape, axes);
    if (nnt_shape_keeps_order(&x->shape, axes))
        return nnt_tfl_reshape(graph, x, shape);
    nnt_shape seen = nnt_tfl_shape_transposed(&x->view.shape, x->view.axes);
    if (!nnt_tfl_is_constant(x) || !nnt_shape_equal(&seen, &x->shape))
        return NNT_TFL_EMIT(graph, NNT_TFL_TRANSPOSE, NNT_TFL_NO_OPTIONS, shape, x,
                            nnt_tfl_integers(graph, NNT_SHAPE(shape.rank), axes));
    nnt_tfl_view view = x->view;
    for (size_t axis = 0; axis < shape.rank; axis++)
        view.axes[axis] = x->view.axes[axes[axis]];
    return nnt_tfl_viewed(graph, x->type, shape, &view);
}

/* The counts of what lies before an axis, along it and after it. */
static nnt_shape around(const nnt_shape *shape, size_t axis)
{
    nnt_shape counts = NNT_SHAPE(1, shape->dims[axis], 1);
    for (size_t i = 0; i < shape->rank; i++) {
        if (i != axis)
            counts.dims[i < axis ? 0 : 2] *= shape->dims[i];
    }
    return counts;
}

static nnt_tfl_tensor *emit_slice(nnt_tfl_graph *graph, nnt_tfl_tensor *x, size_t axis,
                                  size_t start, size_t length)
{
    nnt_shape shape = x->shape;
    nnt_shape starts = {.rank = shape.rank};
    shape.dims[axis] = length;
    starts.dims[axis] = start;
    return NNT_TFL_EMIT(graph, NNT_TFL_SLICE, NNT_TFL_NO_OPTIONS, shape, x,
                        sizes_of(graph, &starts), sizes_of(graph, &shape));
}

nnt_tfl_tensor *nnt_tfl_slice(nnt_tfl_graph *graph, nnt_tfl_tensor *x, size_t axis, size_t start,
                              size_t length)
{
    nnt_shape shape = x->shape;
    if (length == shape.dims[axis])
        return x;
    nnt_shape counts = around(&shape, axis);
    shape.dims[axis] = length;
    if (nnt_tfl_is_constant(x) && nnt_tfl_view_is_in_order(&x->view) && counts.dims[0] == 1) {
        nnt_tfl_view view = nnt_tfl_view_in_order(x->view, shape);
        view.first += start * counts.dims[2];
        return nnt_tfl_viewed(graph, x->type, shape, &view);
    }
    if (shape.rank <= MAX_SLICED_RANK)
        return emit_slice(graph, x, axis, start, length);
    x = emit_slice(graph, nnt_tfl_reshape(graph, x, counts), 1, start, length);
    return nnt_tfl_reshape(graph, x, shape);
}

nnt_tfl_tensor *nnt_tfl_concat(nnt_tfl_graph *graph, nnt_tfl_tensor *const *parts, size_t count,
                               size_t axis)
{
    if (count == 1)
        return parts[0];
    nnt_shape shape = parts[0]->shape;
    for (size_t i = 1; i < count; i++)
        shape.dims[axis] += parts[i]->shape.dims[axis];
    return nnt_tfl_emit(graph, NNT_TFL_CONCATENATION, NNT_TFL_OPTIONS((uint32_t)axis), shape, parts,
                        count);
}

nnt_tfl_tensor *nnt_tfl_gather(nnt_tfl_graph *graph, nnt_tfl_tensor *x, nnt_tfl_tensor *indices,
                               size_t axis)
{
    if (graph->failure.code)
        return x;
    nnt_shape shape = x->shape;
    shape.rank = axis;
    for (size_t i = 0; i < indices->shape.rank; i++)
        shape.dims[shape.rank++] = indices->shape.dims[i];
    for (size_t i = axis + 1; i < x->shape.rank; i++)
        shape.dims[shape.rank++] = x->shape.dims[i];
    return NNT_TFL_EMIT(graph, NNT_TFL_GATHER, NNT_TFL_OPTIONS((uint32_t)axis), shape, x,
                        nnt_tfl_cast(graph, indices, NNT_TFL_INT32));
}

nnt_tfl_tensor *nnt_tfl_reduce(nnt_tfl_graph *graph, nnt_tfl_builtin builtin, nnt_tfl_tensor *x,
                               nnt_shape shape)
{
    nnt_shape axes = {0};
    for (size_t axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] != x->shape.dims[axis])
            axes.dims[axes.rank++] = axis;
    }
    if (!axes.rank)
        return x;
    return NNT_TFL_EMIT(graph, builtin, NNT_TFL_OPTIONS(true), shape, x, sizes_of(graph, &axes));
}

nnt_tfl_tensor *nnt_tfl_reduce_last(nnt_tfl_graph *graph, nnt_tfl_builtin builtin,
                                    nnt_tfl_tensor *x)
{
    nnt_shape shape = x->shape;
    shape.dims[shape.rank - 1] = 1;
    return nnt_tfl_reduce(graph, builtin, x, shape);
}

nnt_tfl_tensor *nnt_tfl_dense(nnt_tfl_graph *graph, nnt_tfl_tensor *x, nnt_tfl_tensor *weight,
                              nnt_tfl_tensor *bias)
{
    size_t units = weight->shape.dims[0];
    nnt_shape shape = x->shape;
    shape.dims[shape.rank - 1] = units;
    nnt_tfl_options options = {.count = NNT_TFL_DENSE_KEEPS_AXES + 1};
    options.fields[NNT_TFL_DENSE_KEEPS_AXES] = true;
    return NNT_TFL_EMIT(graph, NNT_TFL_FULLY_CONNECTED, options, shape, x, weight,
                        bias ? nnt_tfl_reshape(graph, bias, NNT_SHAPE(units)) : NULL);
}

nnt_tfl_tensor *nnt_tfl_batch_matmul(nnt_tfl_graph *graph, nnt_tfl_tensor *a, nnt_tfl_tensor *b,
                                     bool transpose_a, bool transpose_b)
{
    nnt_shape shape = a->shape;
    size_t rows = shape.rank - 2;
    shape.dims[rows] = a->shape.dims[rows + transpose_a];
    shape.dims[rows + 1] = b->shape.dims[rows + !transpose_b];
    return NNT_TFL_EMIT(graph, NNT_TFL_BATCH_MATMUL, NNT_TFL_OPTIONS(transpose_a, transpose_b),
                        shape, a, b);
}
