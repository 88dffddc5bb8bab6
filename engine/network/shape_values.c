/* The few rearrangements that all shape operators are made of. */
#include "engine/network/shape_values.h"

#include <inttypes.h>

#include "base/checked.h"
#include "engine/layers/tiles.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/movement.h"
#include "engine/ops/parts.h"

/* Up to so many runs of positions are sliced and joined, which keeps the layout. */
enum {
    MAX_SLICED_RUNS = 8
};

static const nnt_value scalar = {.known = &(const double){0}};

size_t nnt_shape_span(const nnt_shape *shape, size_t first, size_t end)
{
    nnt_shape part = {0};
    for (size_t axis = first; axis < end; axis++)
        part.dims[part.rank++] = shape->dims[axis];
    return nnt_shape_count(&part);
}

void nnt_import_add_axis(nnt_import *im, nnt_shape *shape, int64_t length)
{
    if (shape->rank == NNT_MAX_RANK)
        nnt_import_fail(im, "its result is over the limit of %d axes", NNT_MAX_RANK);
    else if (length < 0 || (uint64_t)length > NNT_MAX_ELEMENTS)
        nnt_import_fail(im, "an axis cannot have the length %" PRId64, length);
    else
        shape->dims[shape->rank++] = (size_t)length;
}

double *nnt_value_make(nnt_import *im, nnt_element element, nnt_shape shape, nnt_value *out)
{
    double *elements = nnt_import_scratch(im, nnt_shape_count(&shape), sizeof *elements);
    *out = elements ? (nnt_value){element, shape, .known = elements} : scalar;
    return elements;
}

static nnt_value computed(nnt_import *im, const nnt_value *like, nnt_tensor *tensor)
{
    return nnt_import_failed(im) ? scalar : nnt_value_of_tensor(like->element, tensor);
}

static bool folds(const nnt_value *x, const nnt_shape *result)
{
    return nnt_shape_count(result) == 0 || (nnt_value_is_known(x) && nnt_shape_folds(result));
}

/* Reads a known value with a stride for each axis of the result. */
static nnt_value fold_strided(nnt_import *im, const nnt_value *x, nnt_shape shape,
                              const size_t *strides)
{
    nnt_value y;
    double *elements = nnt_value_make(im, x->element, shape, &y);
    size_t count = elements ? nnt_shape_count(&shape) : 0;
    for (size_t i = 0; i < count; i++) {
        size_t offset = 0;
        for (size_t axis = shape.rank, rest = i; axis-- > 0; rest /= shape.dims[axis])
            offset += rest % shape.dims[axis] * strides[axis];
        elements[i] = nnt_value_at(x, offset);
    }
    return y;
}

nnt_value nnt_value_fill(nnt_import *im, nnt_element element, nnt_shape shape, double element_value)
{
    nnt_value x = {element, .known = &element_value};
    if (folds(&x, &shape))
        return fold_strided(im, &x, shape, (size_t[NNT_MAX_RANK]){0});
    nnt_type type = nnt_type_of_floats(shape);
    return computed(im, &x, nnt_emit_fill(im->graph, &type, (float)element_value));
}

nnt_value nnt_value_reshape(nnt_import *im, const nnt_value *x, nnt_shape shape)
{
    if (nnt_shape_count(&shape) != nnt_shape_count(&x->shape))
        nnt_import_fail(im, "cannot reshape %s to %s", NNT_SHAPE_TEXT(x->shape),
                        NNT_SHAPE_TEXT(shape));
    if (nnt_import_failed(im))
        return scalar;
    if (nnt_shape_equal(&shape, &x->shape))
        return *x;
    if (nnt_value_is_known(x))
        return (nnt_value){x->element, shape, .known = x->known, .stored = x->stored};
    return computed(im, x, nnt_emit_reshape(im->graph, nnt_value_tensor(im, x), shape));
}

nnt_value nnt_value_permute(nnt_import *im, const nnt_value *x, const size_t *axes)
{
    nnt_shape shape = x->shape;
    nnt_permute_attrs attrs = {0};
    size_t strides[NNT_MAX_RANK] = {0};
    for (size_t i = 0; i < shape.rank; i++) {
        attrs.axes[i] = axes[i];
        shape.dims[i] = x->shape.dims[axes[i]];
        strides[i] = nnt_shape_span(&x->shape, axes[i] + 1, shape.rank);
    }
    if (nnt_shape_keeps_order(&x->shape, axes))
        return nnt_value_reshape(im, x, shape);
    if (folds(x, &shape))
        return fold_strided(im, x, shape, strides);
    return computed(im, x, NNT_EMIT(im->graph, &nnt_op_permute, &attrs, nnt_value_tensor(im, x)));
}

nnt_value nnt_value_expand(nnt_import *im, const nnt_value *x, nnt_shape shape)
{
    if (nnt_shape_count(&shape) == nnt_shape_count(&x->shape))
        return nnt_value_reshape(im, x, shape);
    if (!folds(x, &shape))
        return computed(im, x, nnt_emit_expand(im->graph, nnt_value_tensor(im, x), shape));
    size_t strides[NNT_MAX_RANK] = {0};
    for (size_t axis = 0; axis < x->shape.rank; axis++) {
        if (x->shape.dims[axis] != 1)
            strides[axis + shape.rank - x->shape.rank] =
                nnt_shape_span(&x->shape, axis + 1, x->shape.rank);
    }
    return fold_strided(im, x, shape, strides);
}

static nnt_value fold_concat(nnt_import *im, const nnt_value *parts, size_t count, size_t axis,
                             nnt_shape shape)
{
    nnt_value y;
    double *next = nnt_value_make(im, parts[0].element, shape, &y);
    size_t blocks = next && nnt_shape_count(&shape) ? nnt_shape_span(&shape, 0, axis) : 0;
    for (size_t block = 0; block < blocks; block++) {
        for (const nnt_value *part = parts; part < parts + count; part++) {
            size_t length = nnt_shape_count(&part->shape) / blocks;
            for (size_t i = 0; i < length; i++)
                *next++ = nnt_value_at(part, block * length + i);
        }
    }
    return y;
}

nnt_value nnt_value_concat(nnt_import *im, const nnt_value *parts, size_t count, size_t axis)
{
    nnt_shape shape = parts[0].shape;
    size_t length = 0;
    bool known = true;
    for (const nnt_value *part = parts; part < parts + count; part++) {
        shape.dims[axis] = part->shape.dims[axis];
        if (!nnt_shape_equal(&shape, &part->shape))
            nnt_import_fail(im, "cannot join %s and %s along axis %zu",
                            NNT_SHAPE_TEXT(parts[0].shape), NNT_SHAPE_TEXT(part->shape), axis);
        length += part->shape.dims[axis];
        known &= nnt_value_is_known(part);
    }
    shape.dims[axis] = length;
    nnt_tensor **tensors = nnt_import_scratch(im, count, sizeof *tensors);
    if (!tensors)
        return scalar;
    if (known && nnt_shape_folds(&shape))
        return fold_concat(im, parts, count, axis, shape);
    size_t used = 0;
    for (const nnt_value *part = parts; part < parts + count; part++) {
        if (part->shape.dims[axis])
            tensors[used++] = nnt_value_tensor(im, part);
    }
    return computed(im, parts, nnt_emit_concat(im->graph, tensors, used, axis));
}

nnt_value nnt_value_look_up(nnt_import *im, const nnt_value *x, size_t axis, nnt_tensor *positions)
{
    const nnt_shape *picked = &positions->type.shape;
    nnt_shape shape = x->shape;
    shape.rank = axis;
    for (size_t i = 0; i < picked->rank; i++)
        nnt_import_add_axis(im, &shape, (int64_t)picked->dims[i]);
    for (size_t i = axis + 1; i < x->shape.rank; i++)
        nnt_import_add_axis(im, &shape, (int64_t)x->shape.dims[i]);

    static const size_t swap[NNT_MAX_RANK] = {1, 0, 2};
    size_t outer = nnt_shape_span(&x->shape, 0, axis);
    size_t inner = nnt_shape_span(&x->shape, axis + 1, x->shape.rank);
    size_t count = nnt_shape_count(picked);
    nnt_value table = *x;
    if (outer > 1) {
        table = nnt_value_reshape(im, &table, NNT_SHAPE(outer, x->shape.dims[axis], inner));
        table = nnt_value_permute(im, &table, swap);
    }
    table = nnt_value_reshape(im, &table, NNT_SHAPE(x->shape.dims[axis], outer * inner));
    if (picked->rank == NNT_MAX_RANK)
        positions = nnt_emit_reshape(im->graph, positions, NNT_SHAPE(count));
    nnt_value y =
        computed(im, x, nnt_lower_lookup(im->at, nnt_value_tensor(im, &table), positions));
    if (outer > 1) {
        y = nnt_value_reshape(im, &y, NNT_SHAPE(count, outer, inner));
        y = nnt_value_permute(im, &y, swap);
    }
    return nnt_value_reshape(im, &y, shape);
}

static nnt_value fold_take(nnt_import *im, const nnt_value *x, size_t axis, const size_t *positions,
                           nnt_shape shape)
{
    nnt_value y;
    double *elements = nnt_value_make(im, x->element, shape, &y);
    size_t inner = nnt_shape_span(&shape, axis + 1, shape.rank);
    size_t count = elements ? nnt_shape_count(&shape) : 0;
    for (size_t i = 0; i < count; i++) {
        size_t row = i / inner;
        size_t from =
            row / shape.dims[axis] * x->shape.dims[axis] + positions[row % shape.dims[axis]];
        elements[i] = nnt_value_at(x, from * inner + i % inner);
    }
    return y;
}

static size_t count_runs(const size_t *positions, size_t count)
{
    size_t runs = 1;
    for (size_t i = 1; i < count; i++)
        runs += positions[i] != positions[i - 1] + 1;
    return runs;
}

static nnt_tensor *join_runs(nnt_graph *graph, nnt_tensor *x, size_t axis, const size_t *positions,
                             size_t count)
{
    nnt_tensor *runs[MAX_SLICED_RUNS] = {0};
    size_t n_runs = 0;
    for (size_t first = 0, end = 1; end <= count; end++) {
        if (end < count && positions[end] == positions[end - 1] + 1)
            continue;
        runs[n_runs++] = nnt_emit_slice(graph, x, axis, positions[first], end - first);
        first = end;
    }
    return nnt_emit_concat(graph, runs, n_runs, axis);
}

nnt_value nnt_value_take(nnt_import *im, const nnt_value *x, size_t axis, const size_t *positions,
                         size_t count)
{
    if (nnt_import_failed(im))
        return scalar;
    nnt_shape shape = x->shape;
    shape.dims[axis] = count;
    size_t runs = count_runs(positions, count);
    if (runs == 1 && count == x->shape.dims[axis])
        return *x;
    if (folds(x, &shape))
        return fold_take(im, x, axis, positions, shape);
    if (x->shape.dims[axis] == 1)
        return nnt_value_expand(im, x, shape);

    /* A stored table may be in tiles, which only a lookup can take. */
    bool is_table = x->stored && x->shape.rank == 2 && axis == 0;
    if (runs <= MAX_SLICED_RUNS && !is_table)
        return computed(im, x,
                        join_runs(im->graph, nnt_value_tensor(im, x), axis, positions, count));
    nnt_value list;
    double *elements = nnt_value_make(im, NNT_ELEMENT_INTEGER, NNT_SHAPE(count), &list);
    for (size_t i = 0; elements && i < count; i++)
        elements[i] = (double)positions[i];
    return nnt_value_look_up(im, x, axis, nnt_value_tensor(im, &list));
}
