/* Operators that cut, join, repeat and pad along axes. */
#include "engine/network/shape.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "engine/ops/binary.h"
#include "engine/ops/parts.h"

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value > most ? most : value < least ? least : value;
}

static nnt_value take_range(nnt_import *im, const nnt_value *x, size_t axis, int64_t start,
                            int64_t step, size_t count)
{
    size_t *positions = nnt_import_scratch(im, count, sizeof *positions);
    for (size_t i = 0; positions && i < count; i++)
        positions[i] = (size_t)(start + (int64_t)i * step);
    return nnt_value_take(im, x, axis, positions, count);
}

void nnt_import_concat(nnt_import *im)
{
    nnt_value *parts = nnt_import_scratch(im, im->node->n_inputs, sizeof *parts);
    if (!parts)
        return;
    size_t count = 0;
    for (size_t i = 0; i < im->node->n_inputs; i++) {
        const nnt_value *part = nnt_import_input(im, i);
        if (part && nnt_shape_count(&part->shape))
            parts[count++] = *part;
    }
    if (!count)
        parts[count++] = *nnt_import_input(im, 0);
    size_t axis = nnt_import_any_axis(im, nnt_import_integer(im, "axis", 0), parts[0].shape.rank);
    for (size_t i = 0; count > 1 && i < im->node->n_inputs; i++) {
        if (nnt_batch_lies_along(im, i, axis))
            nnt_import_fail(im, "it works along the batch");
    }
    nnt_import_result(im, count > 1 ? nnt_value_concat(im, parts, count, axis) : parts[0]);
}

/* Without stated lengths the parts are equal, but for a shorter last one. */
static size_t *split_lengths(nnt_import *im, size_t whole, size_t count)
{
    nnt_integers stated = nnt_import_integers(im, "split", 1);
    size_t *lengths = nnt_import_scratch(im, count, sizeof *lengths);
    bool fits = !stated.count || stated.count == count;
    size_t left = whole;
    for (size_t i = 0; lengths && fits && i < count; i++) {
        fits = !stated.count || (stated.items[i] >= 0 && stated.items[i] <= (int64_t)left);
        lengths[i] =
            stated.count ? (size_t)stated.items[i] : nnt_min(left, nnt_div_up(whole, count));
        left -= lengths[i];
    }
    if (!fits || left || nnt_import_integer(im, "num_outputs", (int64_t)count) != (int64_t)count)
        nnt_import_fail(im, "its parts do not make up %zu outputs from an axis of length %zu",
                        count, whole);
    return nnt_import_failed(im) ? NULL : lengths;
}

/* One node for all parts has a cheaper gradient than a slice for each. */
static bool split_at_once(nnt_import *im, size_t axis, const size_t *lengths, size_t count)
{
    if (count == 1 || count > NNT_MAX_NODE_OUTPUTS || nnt_import_is_known(im, 0))
        return false;
    nnt_slice_attrs attrs = {.axis = axis, .count = count};
    for (size_t i = 0; i < count; i++) {
        if (!lengths[i])
            return false;
        attrs.starts[i] = i ? attrs.starts[i - 1] + lengths[i - 1] : 0;
        attrs.lengths[i] = lengths[i];
    }
    nnt_tensor *first = NNT_EMIT(im->graph, &nnt_op_slice, &attrs, nnt_import_tensor(im, 0));
    for (size_t i = 0; i < count; i++)
        nnt_import_set(im, i, nnt_import_input(im, 0)->element, nnt_tensor_sibling(first, i));
    return true;
}

void nnt_import_split(nnt_import *im)
{
    const nnt_value *x = nnt_import_input(im, 0);
    size_t axis = nnt_import_axis(im, nnt_import_integer(im, "axis", 0), x->shape.rank);
    size_t count = im->node->n_outputs;
    const size_t *lengths = split_lengths(im, x->shape.dims[axis], count);
    if (!lengths || split_at_once(im, axis, lengths, count))
        return;
    for (size_t i = 0, start = 0; i < count; start += lengths[i++]) {
        nnt_value part = take_range(im, x, axis, (int64_t)start, 1, lengths[i]);
        nnt_import_give(im, i, &part);
    }
}

typedef struct {
    int64_t start;
    int64_t end;
    int64_t step;
} range;

static nnt_value slice_axis(nnt_import *im, const nnt_value *x, size_t axis, range r)
{
    bool has_batch = nnt_batch_lies_along(im, 0, axis);
    int64_t length = (int64_t)(has_batch ? nnt_batch_exported_shape(im, 0) : x->shape).dims[axis];
    int64_t last = r.step > 0 ? length : length - 1;
    int64_t start = clamp(r.start < 0 ? r.start + length : r.start, 0, last);
    int64_t end = clamp(r.end < 0 ? r.end + length : r.end, r.step > 0 ? 0 : -1, last);
    int64_t count = clamp((end - start + r.step + (r.step > 0 ? -1 : 1)) / r.step, 0, length);
    if (count == length && (r.step > 0 || count <= 1))
        return *x;
    if (has_batch)
        nnt_import_fail(im, "it works along the batch");
    return take_range(im, x, axis, start, r.step, (size_t)count);
}

void nnt_import_slice(nnt_import *im)
{
    nnt_value x = *nnt_import_input(im, 0);
    nnt_integers starts = nnt_import_integers(im, "starts", 1);
    nnt_integers ends = nnt_import_integers(im, "ends", 2);
    nnt_integers axes = nnt_import_integers(im, "axes", 3);
    nnt_integers steps = nnt_import_integers(im, NULL, 4);
    if (!starts.given || starts.count > x.shape.rank || ends.count != starts.count ||
        (axes.given && axes.count != starts.count) || (steps.given && steps.count != starts.count))
        nnt_import_fail(im, "it needs as many starts as ends, axes and steps, at most one an axis");
    for (size_t i = 0; i < starts.count && !nnt_import_failed(im); i++) {
        size_t axis =
            nnt_import_any_axis(im, axes.given ? axes.items[i] : (int64_t)i, x.shape.rank);
        range r = {starts.items[i], ends.items[i], steps.given ? steps.items[i] : 1};
        if (r.step)
            x = slice_axis(im, &x, axis, r);
        else
            nnt_import_fail(im, "a step cannot be 0");
    }
    nnt_import_result(im, x);
}

void nnt_import_tile(nnt_import *im)
{
    nnt_value x = *nnt_import_input(im, 0);
    nnt_shape times = nnt_import_shape(im, 1);
    if (times.rank != x.shape.rank)
        nnt_import_fail(im, "it has %zu repeats for %zu axes", times.rank, x.shape.rank);
    unsigned repeats = 0;
    for (size_t axis = 0; axis < times.rank && !nnt_import_failed(im); axis++) {
        size_t length = x.shape.dims[axis];
        repeats |= length == 1 ? 1U << axis : 0;
        if (times.dims[axis] == 1)
            continue;
        nnt_import_axis(im, (int64_t)axis, times.rank);
        size_t count = nnt_shape_count(&NNT_SHAPE(length, times.dims[axis]));
        size_t *positions = nnt_import_scratch(im, count, sizeof *positions);
        for (size_t i = 0; positions && length && i < count; i++)
            positions[i] = i % length;
        x = nnt_value_take(im, &x, axis, positions, count);
    }
    nnt_batch_set_repeats(im, repeats);
    nnt_import_result(im, x);
}

/* Where a position outside an axis takes its element from. */
static size_t padded_position(const char *mode, int64_t position, int64_t length)
{
    if (strcmp(mode, "edge") == 0 || length == 1)
        return (size_t)clamp(position, 0, length - 1);
    int64_t period = strcmp(mode, "wrap") == 0 ? length : 2 * (length - 1);
    int64_t within = (position % period + period) % period;
    return (size_t)(within < length ? within : period - within);
}

static nnt_value pad_by_copying(nnt_import *im, const nnt_value *x, size_t axis,
                                const size_t *added, const char *mode)
{
    size_t length = x->shape.dims[axis];
    if (!length) {
        nnt_import_fail(im, "an empty axis has nothing to pad with");
        return *x;
    }
    size_t count = added[0] + length + added[1];
    size_t *positions = nnt_import_scratch(im, count, sizeof *positions);
    for (size_t i = 0; positions && i < count; i++)
        positions[i] = padded_position(mode, (int64_t)i - (int64_t)added[0], (int64_t)length);
    return nnt_value_take(im, x, axis, positions, count);
}

static nnt_value pad_with_constant(nnt_import *im, const nnt_value *x, size_t axis,
                                   const size_t *added)
{
    const double *given = nnt_import_known(im, 2);
    bool has_one = given && nnt_shape_count(&nnt_import_input(im, 2)->shape);
    double element = has_one ? *given : nnt_import_real(im, "value", 0);
    nnt_value parts[3] = {[1] = *x};
    for (size_t side = 0; side < 2; side++) {
        nnt_shape shape = x->shape;
        shape.dims[axis] = added[side];
        parts[2 * side] = nnt_value_fill(im, x->element, shape, element);
    }
    return nnt_value_concat(im, parts, NNT_COUNT(parts), axis);
}

/* A negative amount crops. */
static nnt_value pad_axis(nnt_import *im, nnt_value x, size_t axis, int64_t before, int64_t after)
{
    const char *mode = nnt_import_string(im, "mode", "constant");
    if (!nnt_words_include("constant reflect edge wrap", mode))
        nnt_import_fail(im, "mode is \"%.100s\", expected constant, reflect, edge or wrap", mode);
    int64_t start = before < 0 ? -before : 0;
    int64_t kept = (int64_t)x.shape.dims[axis] - start + (after < 0 ? after : 0);
    if (kept < 0 || before > INT32_MAX / 2 || after > INT32_MAX / 2) {
        nnt_import_fail(im, "cannot pad an axis of length %zu by %" PRId64 " and %" PRId64,
                        x.shape.dims[axis], before, after);
        return x;
    }
    x = take_range(im, &x, axis, start, 1, (size_t)kept);
    size_t added[] = {before > 0 ? (size_t)before : 0, after > 0 ? (size_t)after : 0};
    return strcmp(mode, "constant") == 0 ? pad_with_constant(im, &x, axis, added)
                                         : pad_by_copying(im, &x, axis, added, mode);
}

void nnt_import_pad(nnt_import *im)
{
    nnt_value x = *nnt_import_input(im, 0);
    nnt_integers pads = nnt_import_integers(im, "pads", 1);
    nnt_integers axes = nnt_import_integers(im, NULL, 3);
    size_t count = axes.given ? axes.count : x.shape.rank;
    if (pads.count != 2 * count || count > x.shape.rank)
        nnt_import_fail(im, "it has %zu pads for %zu axes", pads.count, count);
    for (size_t i = 0; i < pads.count / 2 && !nnt_import_failed(im); i++) {
        if (!pads.items[i] && !pads.items[count + i])
            continue;
        size_t axis = nnt_import_axis(im, axes.given ? axes.items[i] : (int64_t)i, x.shape.rank);
        x = pad_axis(im, x, axis, pads.items[i], pads.items[count + i]);
    }
    nnt_import_result(im, x);
}

void nnt_import_trilu(nnt_import *im)
{
    const nnt_value *x = nnt_import_input(im, 0);
    if (x->shape.rank < 2) {
        nnt_import_fail(im, "its input has %zu axes, expected at least 2", x->shape.rank);
        return;
    }
    nnt_integers shift = nnt_import_integers(im, NULL, 1);
    int64_t diagonal = shift.count ? shift.items[0] : 0;
    bool upper = nnt_import_integer(im, "upper", 1);
    size_t rows = x->shape.dims[x->shape.rank - 2];
    size_t columns = x->shape.dims[x->shape.rank - 1];

    /* Unless the input is known, this is a mask of ones for it. */
    bool known = nnt_value_is_known(x);
    nnt_value kept;
    double *y = nnt_value_make(im, x->element, known ? x->shape : NNT_SHAPE(rows, columns), &kept);
    for (size_t i = 0; y && i < nnt_shape_count(&kept.shape); i++) {
        int64_t offset = (int64_t)(i % columns) - (int64_t)(i / columns % rows);
        if (upper ? offset >= diagonal : offset <= diagonal)
            y[i] = known ? nnt_value_at(x, i) : 1;
    }
    if (known)
        nnt_import_result(im, kept);
    else
        nnt_import_set(
            im, 0, x->element,
            nnt_emit_multiply(im->graph, nnt_import_tensor(im, 0), nnt_value_tensor(im, &kept)));
}
