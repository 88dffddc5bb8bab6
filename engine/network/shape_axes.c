/* Operators that regroup, reorder or stretch a tensor's axes. */
#include "engine/network/shape.h"

#include <inttypes.h>
#include <string.h>

#include "engine/ops/broadcast.h"

/* `exported` is the result's shape at the exported batch. */
static void regroup(nnt_import *im, nnt_shape exported, size_t batch_hint)
{
    nnt_shape shape = nnt_batch_reshape(im, exported, batch_hint);
    nnt_import_result(im, nnt_value_reshape(im, nnt_import_input(im, 0), shape));
}

void nnt_import_reshape(nnt_import *im)
{
    nnt_shape from = nnt_batch_exported_shape(im, 0);
    nnt_integers lengths = nnt_import_integers(im, NULL, 1);
    bool zero_copies = !nnt_import_integer(im, "allowzero", 0);
    nnt_shape shape = {0};
    size_t open = NNT_NO_VALUE;
    for (size_t i = 0; i < lengths.count && !nnt_import_failed(im); i++) {
        int64_t length = lengths.items[i];
        if (length == 0 && zero_copies && i < from.rank)
            length = (int64_t)from.dims[i];
        if (length == -1 && open == NNT_NO_VALUE)
            open = i;
        nnt_import_add_axis(im, &shape, open == i ? 1 : length);
    }
    size_t stated = nnt_shape_count(&shape);
    if (open != NNT_NO_VALUE && stated && !nnt_import_failed(im))
        shape.dims[open] = nnt_shape_count(&from) / stated;
    regroup(im, shape, NNT_NO_VALUE);
}

void nnt_import_flatten(nnt_import *im)
{
    nnt_shape from = nnt_batch_exported_shape(im, 0);
    int64_t stated = nnt_import_integer(im, "axis", 1);
    size_t axis =
        stated == (int64_t)from.rank ? from.rank : nnt_import_any_axis(im, stated, from.rank);
    regroup(im, NNT_SHAPE(nnt_shape_span(&from, 0, axis), nnt_shape_span(&from, axis, from.rank)),
            NNT_NO_VALUE);
}

/* A bit for each axis in the list. */
static unsigned axis_set(nnt_import *im, nnt_integers axes, size_t rank)
{
    unsigned set = 0;
    for (size_t i = 0; i < axes.count; i++) {
        unsigned bit = 1U << nnt_import_any_axis(im, axes.items[i], rank);
        if (set & bit)
            nnt_import_fail(im, "it names axis %" PRId64 " twice", axes.items[i]);
        set |= bit;
    }
    return set;
}

void nnt_import_squeeze(nnt_import *im)
{
    nnt_shape from = nnt_batch_exported_shape(im, 0);
    nnt_integers axes = nnt_import_integers(im, "axes", 1);
    unsigned named = axis_set(im, axes, from.rank);
    nnt_shape shape = {0};
    size_t batch_axis = NNT_NO_VALUE;
    for (size_t axis = 0; axis < from.rank; axis++) {
        if (axes.count ? named >> axis & 1 : from.dims[axis] == 1)
            continue;
        if (nnt_batch_lies_along(im, 0, axis))
            batch_axis = shape.rank;
        shape.dims[shape.rank++] = from.dims[axis];
    }
    regroup(im, shape, batch_axis);
}

void nnt_import_unsqueeze(nnt_import *im)
{
    nnt_shape from = nnt_batch_exported_shape(im, 0);
    nnt_integers axes = nnt_import_integers(im, "axes", 1);
    nnt_shape shape = from;
    for (size_t i = 0; i < axes.count; i++)
        nnt_import_add_axis(im, &shape, 1);
    unsigned added = axis_set(im, axes, shape.rank);
    size_t batch_axis = NNT_NO_VALUE;
    for (size_t axis = 0, next = 0; axis < shape.rank && !nnt_import_failed(im); axis++) {
        bool is_new = added >> axis & 1;
        if (!is_new && nnt_batch_lies_along(im, 0, next))
            batch_axis = axis;
        shape.dims[axis] = is_new ? 1 : from.dims[next++];
    }
    regroup(im, shape, batch_axis);
}

void nnt_import_transpose(nnt_import *im)
{
    const nnt_value *x = nnt_import_input(im, 0);
    size_t rank = x->shape.rank;
    nnt_integers order = nnt_import_integers(im, "perm", NNT_NO_VALUE);
    if (order.given && axis_set(im, order, rank) != (1U << rank) - 1)
        nnt_import_fail(im, "perm has %zu axes, expected %zu", order.count, rank);
    if (nnt_import_failed(im))
        return;
    size_t axes[NNT_MAX_RANK] = {0};
    for (size_t i = 0; i < rank; i++)
        axes[i] = order.given ? nnt_import_any_axis(im, order.items[i], rank) : rank - 1 - i;

    if (rank == 2 && axes[0] == 1 && x->stored && !nnt_value_is_known(x)) {
        nnt_shape shape = NNT_SHAPE(x->shape.dims[1], x->shape.dims[0]);
        nnt_import_result(im, (nnt_value){x->element, shape, .transposes = x});
    } else {
        nnt_import_result(im, nnt_value_permute(im, x, axes));
    }
}

void nnt_import_expand(nnt_import *im)
{
    const nnt_value *x = nnt_import_input(im, 0);
    nnt_shape stated = nnt_shape_with_rank(nnt_import_shape(im, 1), x->shape.rank);
    nnt_shape from = nnt_shape_with_rank(x->shape, stated.rank);
    size_t added = from.rank - x->shape.rank;
    nnt_batch_place place = nnt_batch_of_input(im, 0);
    if (place.run &&
        stated.dims[added + place.axis] == nnt_batch_exported_shape(im, 0).dims[place.axis])
        stated.dims[added + place.axis] = 1;
    else if (place.run && stated.dims[added + place.axis] != 1)
        nnt_import_fail(im, "it works along the batch");

    nnt_shape shape = from;
    if (!nnt_shape_broadcast(&from, &stated, &shape))
        nnt_import_fail(im, "cannot expand %s to %s", NNT_SHAPE_TEXT(x->shape),
                        NNT_SHAPE_TEXT(stated));
    unsigned repeats = nnt_batch_repeats(im, 0) << added;
    for (size_t axis = 0; axis < from.rank; axis++)
        repeats |= from.dims[axis] == 1 ? 1U << axis : 0;
    nnt_batch_set_repeats(im, repeats);
    nnt_import_result(im, nnt_value_expand(im, x, shape));
}

/* The block size, or 0 after a failure. */
static size_t block_size(nnt_import *im)
{
    const nnt_shape *shape = &nnt_import_input(im, 0)->shape;
    int64_t size = nnt_import_integer(im, "blocksize", 0);
    if (shape->rank != 4)
        nnt_import_fail(im, "its input has %zu axes, expected 4", shape->rank);
    if (size < 1 || size > INT16_MAX)
        nnt_import_fail(im, "blocksize is %" PRId64 ", expected 1 to %d", size, INT16_MAX);
    return nnt_import_failed(im) ? 0 : (size_t)size;
}

static void shuffle_blocks(nnt_import *im, nnt_shape blocks, const size_t *axes, nnt_shape shape)
{
    nnt_value x = nnt_value_reshape(im, nnt_import_input(im, 0), blocks);
    x = nnt_value_permute(im, &x, axes);
    nnt_import_result(im, nnt_value_reshape(im, &x, shape));
}

void nnt_import_depth_to_space(nnt_import *im)
{
    size_t size = block_size(im);
    if (!size)
        return;
    const size_t *d = nnt_import_input(im, 0)->shape.dims;
    size_t channels = d[1] / (size * size);
    nnt_shape shape = NNT_SHAPE(d[0], channels, d[2] * size, d[3] * size);
    const char *mode = nnt_import_string(im, "mode", "DCR");
    if (strcmp(mode, "DCR") == 0)
        shuffle_blocks(im, NNT_SHAPE(d[0], size, size, channels, d[2], d[3]),
                       (size_t[]){0, 3, 4, 1, 5, 2}, shape);
    else if (strcmp(mode, "CRD") == 0)
        shuffle_blocks(im, NNT_SHAPE(d[0], channels, size, size, d[2], d[3]),
                       (size_t[]){0, 1, 4, 2, 5, 3}, shape);
    else
        nnt_import_fail(im, "mode is \"%.100s\", expected DCR or CRD", mode);
}

void nnt_import_space_to_depth(nnt_import *im)
{
    size_t size = block_size(im);
    const size_t *d = nnt_import_input(im, 0)->shape.dims;
    if (size)
        shuffle_blocks(im, NNT_SHAPE(d[0], d[1], d[2] / size, size, d[3] / size, size),
                       (size_t[]){0, 3, 5, 1, 2, 4},
                       NNT_SHAPE(d[0], d[1] * size * size, d[2] / size, d[3] / size));
}
