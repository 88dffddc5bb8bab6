/* Operators that pick by index. Known indices become a list of positions along one axis. */
#include "engine/network/shape.h"

#include <string.h>

#include "base/checked.h"
#include "engine/model/model.h"
#include "engine/ops/binary.h"
#include "engine/ops/boundary.h"

#include "engine/ops/integer.h"
#include "engine/ops/lookup.h"
#include "engine/ops/movement.h"
#include "engine/ops/parts.h"
#include "engine/ops/unary.h"

/* The most positions that floats number exactly. */
#define MAX_POSITIONS ((size_t)1 << 24)

size_t nnt_import_index(nnt_import *im, double index, size_t length)
{
    if (index >= -(double)length && index < (double)length)
        return (size_t)(index < 0 ? index + (double)length : index);
    nnt_import_fail(im, "the index %.0f is outside an axis of length %zu", index, length);
    return 0;
}

static size_t known_index(nnt_import *im, size_t place, size_t length)
{
    return nnt_import_index(im, nnt_value_at(nnt_import_input(im, 1), place), length);
}

/* Tells the model's port, so that generated samples are valid indices. */
static void note_bound(nnt_import *im, const nnt_tensor *indices, size_t length)
{
    const nnt_node *source = nnt_tensor_root(indices)->producer;
    while (source && (source->op == &nnt_op_truncate || source->op == &nnt_op_slice ||
                      source->op == &nnt_op_permute))
        source = nnt_tensor_root(source->inputs[0])->producer;
    if (!im->at->survey || !source || source->op != &nnt_op_input)
        return;
    nnt_port *port = &im->at->survey->slots[((const nnt_input_attrs *)source->attrs)->slot];
    port->integer = true;
    port->bound = port->bound ? nnt_min(port->bound, length) : length;
}

static nnt_tensor *computed_indices(nnt_import *im, nnt_tensor *indices, size_t length)
{
    if (length > MAX_POSITIONS)
        return nnt_import_fail(im, "it indexes %zu positions, over the limit of %zu", length,
                               MAX_POSITIONS);
    note_bound(im, indices, length);
    return NNT_EMIT(im->graph, &nnt_op_wrap_index, &length, indices);
}

/* Turns positions among `rows` from the exported batch to the present one. Each sample must pick
 * the same ones of its own rows. */
static size_t *positions_for_batch(nnt_import *im, const size_t *positions, size_t *count,
                                   size_t rows)
{
    size_t samples = im->state->job->exported_batch;
    size_t rows_each = rows / samples;
    size_t each = *count / samples;
    for (size_t i = 0; each && i < *count; i++) {
        if (positions[i] != positions[i % each] + i / each * rows_each)
            nnt_import_fail(im, "it picks from particular samples of the batch");
    }
    *count = each * im->at->batch;
    size_t *adapted = nnt_import_scratch(im, *count, sizeof *adapted);
    for (size_t i = 0; adapted && i < *count; i++)
        adapted[i] = positions[i % each] + i / each * rows_each;
    return adapted;
}

/* Picks from input 0 as if its axes from `first` and below `end` were one. `picked` is the shape of
 * the positions, whose axes take the place of those. */
static void pick(nnt_import *im, size_t first, size_t end, const size_t *positions,
                 nnt_shape picked)
{
    const nnt_value *x = nnt_import_input(im, 0);
    nnt_shape exported = nnt_batch_exported_shape(im, 0);
    nnt_batch_place place = nnt_batch_of_input(im, 0);
    size_t count = nnt_shape_count(&picked);
    nnt_shape shape = x->shape;
    shape.rank = first;
    for (size_t i = 0; i < picked.rank; i++)
        nnt_import_add_axis(im, &shape, (int64_t)picked.dims[i]);
    for (size_t i = end; i < x->shape.rank; i++)
        nnt_import_add_axis(im, &shape, (int64_t)x->shape.dims[i]);

    if (place.run && place.axis >= first && place.axis < end) {
        size_t samples = im->state->job->exported_batch;
        if (nnt_shape_span(&exported, first, place.axis + 1) != samples * place.run ||
            shape.rank == first || shape.dims[first] % samples || count % samples) {
            nnt_import_fail(im, "it picks from particular samples of the batch");
            return;
        }
        positions =
            positions_for_batch(im, positions, &count, nnt_shape_span(&exported, first, end));
        nnt_batch_set_place(im, 0, (nnt_batch_place){first, shape.dims[first] / samples});
        shape.dims[first] = shape.dims[first] / samples * im->at->batch;
    }
    nnt_value rows = *x;
    if (end != first + 1)
        rows = nnt_value_reshape(im, x,
                                 NNT_SHAPE(nnt_shape_span(&x->shape, first, end),
                                           nnt_shape_span(&x->shape, end, x->shape.rank)));
    rows = nnt_value_take(im, &rows, first, positions, count);
    nnt_import_result(im, nnt_value_reshape(im, &rows, shape));
}

void nnt_import_gather(nnt_import *im)
{
    const nnt_value *x = nnt_import_input(im, 0);
    const nnt_value *indices = nnt_import_input(im, 1);
    int64_t stated = nnt_import_integer(im, "axis", 0);
    size_t axis = nnt_import_any_axis(im, stated, x->shape.rank);
    size_t length = nnt_batch_exported_shape(im, 0).dims[axis];
    if (!nnt_value_is_known(indices)) {
        nnt_import_axis(im, stated, x->shape.rank);
        nnt_tensor *positions = computed_indices(im, nnt_import_tensor(im, 1), length);
        if (!nnt_import_failed(im))
            nnt_import_result(im, nnt_value_look_up(im, x, axis, positions));
    } else {
        size_t count = nnt_shape_count(&indices->shape);
        size_t *positions = nnt_import_scratch(im, count, sizeof *positions);
        for (size_t i = 0; positions && i < count; i++)
            positions[i] = known_index(im, i, length);
        if (positions)
            pick(im, axis, axis + 1, positions, indices->shape);
    }
    nnt_batch_set_repeats(im, (nnt_batch_repeats(im, 1) & ((1U << indices->shape.rank) - 1))
                                  << axis);
}

static void fold_elements(nnt_import *im, const nnt_value *x, size_t along, nnt_shape shape)
{
    double *y = nnt_import_set_known(im, 0, x->element, shape);
    size_t count = nnt_shape_count(&shape);
    for (size_t i = 0; y && i < count; i++) {
        size_t offset = 0;
        for (size_t axis = shape.rank, rest = i; axis-- > 0; rest /= shape.dims[axis]) {
            size_t index =
                axis == along ? known_index(im, i, x->shape.dims[axis]) : rest % shape.dims[axis];
            offset += index * nnt_shape_span(&x->shape, axis + 1, shape.rank);
        }
        if (nnt_import_failed(im))
            return;
        y[i] = nnt_value_at(x, offset);
    }
}

void nnt_import_gather_elements(nnt_import *im)
{
    const nnt_value *x = nnt_import_input(im, 0);
    const nnt_shape *shape = &nnt_import_input(im, 1)->shape;
    size_t along = nnt_import_axis(im, nnt_import_integer(im, "axis", 0), x->shape.rank);
    bool fits = shape->rank == x->shape.rank;
    for (size_t axis = 0; fits && axis < shape->rank; axis++)
        fits = axis == along || shape->dims[axis] <= x->shape.dims[axis];
    if (!fits) {
        nnt_import_fail(im, "its indices, %s, do not fit its data, %s", NNT_SHAPE_TEXT(*shape),
                        NNT_SHAPE_TEXT(x->shape));
    } else if (nnt_import_folds(im, shape)) {
        fold_elements(im, x, along, *shape);
    } else {
        nnt_tensor *indices = computed_indices(im, nnt_import_tensor(im, 1), x->shape.dims[along]);
        nnt_import_set(
            im, 0, x->element,
            NNT_EMIT(im->graph, &nnt_op_gather, &along, nnt_import_tensor(im, 0), indices));
    }
}

/* GatherND's first `shared` axes belong to both inputs, and each tuple indexes the next `depth`. */
typedef struct {
    size_t shared;
    size_t depth;
    nnt_shape tuples;
} tuple_layout;

static void gather_known_tuples(nnt_import *im, tuple_layout t)
{
    nnt_shape from = nnt_batch_exported_shape(im, 0);
    size_t count = nnt_shape_count(&t.tuples);
    size_t per_block = nnt_shape_span(&t.tuples, t.shared, t.tuples.rank);
    size_t *positions = nnt_import_scratch(im, count, sizeof *positions);
    if (!positions)
        return;
    for (size_t i = 0; i < count; i++) {
        positions[i] = i / per_block;
        for (size_t k = 0; k < t.depth; k++) {
            size_t length = from.dims[t.shared + k];
            positions[i] = positions[i] * length + known_index(im, i * t.depth + k, length);
        }
    }
    pick(im, 0, t.shared + t.depth, positions, t.tuples);
}

/* Index k of each tuple. Looking it up among all valid ones makes the program check it. */
static nnt_tensor *checked_component(nnt_import *im, tuple_layout t, size_t k, size_t length)
{
    nnt_tensor *indices = nnt_emit_slice(im->graph, nnt_import_tensor(im, 1), t.tuples.rank, k, 1);
    indices = computed_indices(im, nnt_emit_reshape(im->graph, indices, t.tuples), length);
    nnt_value all;
    double *elements = nnt_value_make(im, NNT_ELEMENT_INTEGER, NNT_SHAPE(length), &all);
    for (size_t i = 0; elements && i < length; i++)
        elements[i] = (double)i;
    all = nnt_value_look_up(im, &all, 0, indices);
    return nnt_value_tensor(im, &all);
}

static void gather_computed_tuples(nnt_import *im, tuple_layout t)
{
    const nnt_value *x = nnt_import_input(im, 0);
    size_t end = t.shared + t.depth;
    nnt_batch_place place = nnt_batch_of_input(im, 0);
    if (place.run && place.axis >= t.shared && place.axis < end)
        nnt_import_fail(im, "it picks from particular samples of the batch");

    nnt_shape block_shape = t.tuples;
    for (size_t axis = t.shared; axis < block_shape.rank; axis++)
        block_shape.dims[axis] = 1;
    nnt_value blocks;
    double *numbers = nnt_value_make(im, NNT_ELEMENT_INTEGER, block_shape, &blocks);
    for (size_t i = 0; numbers && i < nnt_shape_count(&block_shape); i++)
        numbers[i] = (double)i;
    nnt_tensor *positions = nnt_value_tensor(im, &blocks);
    for (size_t k = 0; k < t.depth; k++) {
        size_t length = x->shape.dims[t.shared + k];
        positions = nnt_emit_affine(im->graph, positions, (float)length, 0);
        positions = nnt_emit_add(im->graph, positions, checked_component(im, t, k, length));
    }
    nnt_shape joined = NNT_SHAPE(nnt_shape_span(&x->shape, 0, end));
    for (size_t axis = end; axis < x->shape.rank; axis++)
        joined.dims[joined.rank++] = x->shape.dims[axis];
    nnt_value rows = nnt_value_reshape(im, x, joined);
    positions = computed_indices(im, positions, joined.dims[0]);
    if (!nnt_import_failed(im))
        nnt_import_result(im, nnt_value_look_up(im, &rows, 0, positions));
}

void nnt_import_gather_nd(nnt_import *im)
{
    nnt_shape from = nnt_batch_exported_shape(im, 0);
    nnt_shape indices = nnt_batch_exported_shape(im, 1);
    int64_t shared = nnt_import_integer(im, "batch_dims", 0);
    size_t depth = nnt_shape_last(&indices);
    if (shared < 0 || shared >= (int64_t)indices.rank || !depth ||
        (size_t)shared + depth > from.rank ||
        memcmp(from.dims, indices.dims, (size_t)shared * sizeof *from.dims) != 0) {
        nnt_import_fail(im, "its indices, %s, do not fit its data, %s", NNT_SHAPE_TEXT(indices),
                        NNT_SHAPE_TEXT(from));
        return;
    }
    tuple_layout t = {(size_t)shared, depth, nnt_import_input(im, 1)->shape};
    t.tuples.rank--;
    if (nnt_import_is_known(im, 1))
        gather_known_tuples(im, t);
    else
        gather_computed_tuples(im, t);
}
