/* Arithmetic on shapes and layouts. */
#include "engine/graph/type.h"

#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/dtype.h"

size_t nnt_shape_count(const nnt_shape *shape)
{
    size_t count = 1;
    for (size_t axis = 0; axis < shape->rank; axis++) {
        if (!nnt_checked_mul(count, shape->dims[axis], &count))
            return SIZE_MAX;
    }
    return count;
}

size_t nnt_shape_last(const nnt_shape *shape)
{
    return shape->rank ? shape->dims[shape->rank - 1] : 1;
}

bool nnt_shape_equal(const nnt_shape *a, const nnt_shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof a->dims[0]) == 0;
}

static nnt_shape squeezed(const nnt_shape *shape)
{
    nnt_shape result = {0};
    for (size_t axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] != 1)
            result.dims[result.rank++] = shape->dims[axis];
    }
    return result;
}

bool nnt_shape_fits(const nnt_shape *a, const nnt_shape *b)
{
    nnt_shape a_squeezed = squeezed(a);
    nnt_shape b_squeezed = squeezed(b);
    return nnt_shape_equal(&a_squeezed, &b_squeezed);
}

bool nnt_shape_keeps_order(const nnt_shape *shape, const size_t *axes)
{
    size_t last = 0;
    for (size_t i = 0; i < shape->rank; i++) {
        if (shape->dims[axes[i]] == 1)
            continue;
        if (axes[i] < last)
            return false;
        last = axes[i];
    }
    return true;
}

nnt_shape nnt_shape_of_sample(const nnt_shape *batch)
{
    nnt_shape sample = {0};
    for (size_t axis = 1; axis < batch->rank; axis++)
        sample.dims[sample.rank++] = batch->dims[axis];
    return sample;
}

nnt_shape nnt_shape_of_batch(const nnt_shape *sample, size_t samples)
{
    assert(sample->rank < NNT_MAX_RANK);
    nnt_shape batch = NNT_SHAPE(samples);
    for (size_t axis = 0; axis < sample->rank; axis++)
        batch.dims[batch.rank++] = sample->dims[axis];
    return batch;
}

nnt_shape_text nnt_shape_format(nnt_shape shape)
{
    nnt_shape_text result = {"1"};
    size_t used = 0;
    for (size_t axis = 0; axis < shape.rank; axis++)
        used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%zu",
                                 axis ? ":" : "", shape.dims[axis]);
    return result;
}

nnt_type nnt_type_of_floats(nnt_shape shape)
{
    return (nnt_type){.shape = shape, .dtype = NNT_FLOAT32, .layout = NNT_ROW_MAJOR};
}

size_t nnt_type_bytes(const nnt_type *type)
{
    return nnt_shape_count(&type->shape) * nnt_dtype_bytes(type->dtype);
}

bool nnt_type_equal(const nnt_type *a, const nnt_type *b)
{
    return a->dtype == b->dtype && a->layout == b->layout && nnt_shape_equal(&a->shape, &b->shape);
}

const size_t *nnt_layout_axes(nnt_layout layout)
{
    static const size_t axes[][NNT_MAX_RANK] = {
        [NNT_ROW_MAJOR] = {0, 1, 2, 3, 4, 5},
        [NNT_CHANNELS_LAST] = {0, 2, 3, 1},
        [NNT_FILTERS_LAST] = {2, 3, 1, 0},
    };
    return axes[layout];
}

void nnt_type_strides(const nnt_type *type, size_t strides[NNT_MAX_RANK])
{
    const size_t *axes = nnt_layout_axes(type->layout);
    size_t stride = 1;
    for (size_t i = type->shape.rank; i-- > 0;) {
        strides[axes[i]] = stride;
        stride *= type->shape.dims[axes[i]];
    }
}

bool nnt_type_same_order(const nnt_type *type, nnt_layout other)
{
    nnt_type changed = *type;
    changed.layout = other;
    size_t before[NNT_MAX_RANK] = {0};
    size_t after[NNT_MAX_RANK] = {0};
    nnt_type_strides(type, before);
    nnt_type_strides(&changed, after);
    for (size_t axis = 0; axis < type->shape.rank; axis++) {
        if (type->shape.dims[axis] > 1 && before[axis] != after[axis])
            return false;
    }
    return true;
}
