/* Translates the operators that move or pick elements. */
#include "engine/formats/tflite/import.h"

#include <string.h>

/* The options of STRIDED_SLICE. */
enum {
    BEGIN_MASK,
    END_MASK,
    ELLIPSIS_MASK,
    NEW_AXIS_MASK,
    SHRINK_MASK,
    END_IS_OFFSET,
};

static void add_number(nnt_tfl_numbers *list, int64_t number)
{
    list->items[list->count++] = number;
}

static bool same_numbers(nnt_tfl_numbers a, nnt_tfl_numbers b)
{
    return a.count == b.count && memcmp(a.items, b.items, a.count * sizeof *a.items) == 0;
}

/* One that only swaps a tensor's two forms costs nothing. */
static void translate_transpose(nnt_tfl_import *im)
{
    const nnt_tfl_file_tensor *x = nnt_tfl_operand(im, 0);
    nnt_tfl_form form = im->values[x->index].form;
    nnt_tfl_numbers axes = nnt_tfl_known(im, 1);
    for (size_t i = 0; i < axes.count; i++)
        axes.items[i] = (int64_t)nnt_tfl_axis(im, axes.items[i], x->shape.rank, form);
    const char *value = nnt_tfl_take(im, 0, form);
    if (same_numbers(axes, NNT_TFL_NUMBERS(0, 2, 3, 1)))
        nnt_tfl_give(im, 0, NNT_TFL_CHANNELS_FIRST, value);
    else if (same_numbers(axes, NNT_TFL_NUMBERS(0, 1, 2, 3)))
        nnt_tfl_give(im, 0, NNT_TFL_AS_STATED, value);
    else
        nnt_tfl_give(im, 0, NNT_TFL_AS_STATED, nnt_tfl_transposed(im, value, axes));
}

static void translate_join(nnt_tfl_import *im)
{
    bool packs = im->op->builtin == NNT_TFL_PACK;
    nnt_tfl_form form = packs ? NNT_TFL_AS_STATED : nnt_tfl_shared_form(im);
    int64_t stated = nnt_tfl_option(im, packs ? 1 : 0, 0);
    int64_t axis = (int64_t)nnt_tfl_axis(im, stated, im->op->outputs[0]->shape.rank, form);
    const char **parts = nnt_tfl_room(im, im->op->n_inputs, sizeof *parts);
    if (!parts)
        return;
    for (size_t i = 0; i < im->op->n_inputs; i++) {
        parts[i] = nnt_tfl_take(im, i, form);
        if (packs)
            parts[i] =
                NNT_TFL_NODE(im, "Unsqueeze", parts[i], nnt_tfl_list(im, NNT_TFL_NUMBERS(axis)));
    }
    const char *y = nnt_tfl_node(im, "Concat", parts, im->op->n_inputs);
    nnt_tfl_set_integer(im, "axis", axis);
    nnt_tfl_give(im, 0, form, y);
}

/* Only the axes that are cut are listed, so the batch can change. */
typedef struct {
    nnt_tfl_numbers starts, ends, axes, steps;
} ranges;

static void add_range(ranges *cut, size_t axis, int64_t start, int64_t end, int64_t step)
{
    add_number(&cut->axes, (int64_t)axis);
    add_number(&cut->starts, start);
    add_number(&cut->ends, end);
    add_number(&cut->steps, step);
}

static const char *sliced(nnt_tfl_import *im, const char *x, const ranges *cut)
{
    if (!cut->axes.count)
        return x;
    const char *starts = nnt_tfl_list(im, cut->starts);
    const char *ends = nnt_tfl_list(im, cut->ends);
    const char *axes = nnt_tfl_list(im, cut->axes);
    return NNT_TFL_NODE(im, "Slice", x, starts, ends, axes, nnt_tfl_list(im, cut->steps));
}

static const char *squeezed(nnt_tfl_import *im, const char *x, nnt_tfl_numbers axes)
{
    return axes.count ? NNT_TFL_NODE(im, "Squeeze", x, nnt_tfl_list(im, axes)) : x;
}

/* The most that an axis may be long. */
static int64_t reach_of(const nnt_tfl_file_tensor *x, size_t axis)
{
    return x->dynamic_axes >> axis & 1 ? INT32_MAX : (int64_t)x->shape.dims[axis];
}

static void translate_slice(nnt_tfl_import *im)
{
    const nnt_tfl_file_tensor *x = nnt_tfl_operand(im, 0);
    const nnt_shape *from = &x->shape;
    nnt_tfl_numbers starts = nnt_tfl_known(im, 1);
    nnt_tfl_numbers sizes = nnt_tfl_known(im, 2);
    nnt_tfl_form form = nnt_tfl_shared_form(im);
    ranges cut = {0};
    for (size_t i = 0; i < from->rank; i++) {
        int64_t length = reach_of(x, i);
        int64_t end = sizes.items[i] < 0 ? length : starts.items[i] + sizes.items[i];
        if (starts.items[i] < 0 || end > length || end <= starts.items[i])
            nnt_tfl_refuse(im, "it does not lie within %s", NNT_SHAPE_TEXT(*from));
        if (starts.items[i] != 0 || end != length)
            add_range(&cut, nnt_tfl_axis(im, (int64_t)i, from->rank, form), starts.items[i], end,
                      1);
    }
    nnt_tfl_give(im, 0, form, sliced(im, nnt_tfl_take(im, 0, form), &cut));
}

static bool has_bit(const nnt_tfl_import *im, size_t mask, size_t axis)
{
    return (uint64_t)nnt_tfl_option(im, mask, 0) >> axis & 1;
}

static void translate_strided_slice(nnt_tfl_import *im)
{
    if (nnt_tfl_option(im, ELLIPSIS_MASK, 0) || nnt_tfl_option(im, NEW_AXIS_MASK, 0) ||
        nnt_tfl_byte_option(im, END_IS_OFFSET))
        nnt_tfl_refuse(im, "ellipses, new axes and offsets are not supported");
    const nnt_tfl_file_tensor *x = nnt_tfl_operand(im, 0);
    nnt_tfl_numbers starts = nnt_tfl_known(im, 1);
    nnt_tfl_numbers ends = nnt_tfl_known(im, 2);
    nnt_tfl_numbers steps = nnt_tfl_known(im, 3);
    ranges cut = {0};
    nnt_tfl_numbers shrunk = {0};
    for (size_t i = 0; i < starts.count && i < x->shape.rank; i++) {
        int64_t step = steps.items[i];
        int64_t start = has_bit(im, BEGIN_MASK, i) ? -(step < 0) : starts.items[i];
        int64_t farthest = step < 0 ? INT32_MIN : INT32_MAX;
        int64_t end = has_bit(im, END_MASK, i) ? farthest : ends.items[i];
        if (has_bit(im, SHRINK_MASK, i)) {
            add_range(&cut, i, start, start == -1 ? INT32_MAX : start + 1, 1);
            add_number(&shrunk, (int64_t)i);
        } else if (start != 0 || end < reach_of(x, i) || step != 1) {
            add_range(&cut, i, start, end, step);
        }
    }
    const char *y = sliced(im, nnt_tfl_take(im, 0, NNT_TFL_AS_STATED), &cut);
    nnt_tfl_give(im, 0, NNT_TFL_AS_STATED, squeezed(im, y, shrunk));
}

static void translate_reverse(nnt_tfl_import *im)
{
    size_t rank = nnt_tfl_operand(im, 0)->shape.rank;
    nnt_tfl_form form = nnt_tfl_shared_form(im);
    nnt_tfl_numbers axes = nnt_tfl_known(im, 1);
    ranges cut = {0};
    for (size_t i = 0; i < axes.count; i++)
        add_range(&cut, nnt_tfl_axis(im, axes.items[i], rank, form), -1, INT32_MIN, -1);
    nnt_tfl_give(im, 0, form, sliced(im, nnt_tfl_take(im, 0, form), &cut));
}

static void translate_parts(nnt_tfl_import *im)
{
    bool unpacks = im->op->builtin == NNT_TFL_UNPACK;
    bool axis_first = im->op->builtin == NNT_TFL_SPLIT;
    int64_t stated =
        unpacks ? nnt_tfl_option(im, 1, 0) : nnt_tfl_known(im, axis_first ? 0 : 2).items[0];
    const nnt_tfl_file_tensor *x = nnt_tfl_operand(im, axis_first);
    nnt_tfl_form form = unpacks ? NNT_TFL_AS_STATED : nnt_tfl_shared_form(im);
    size_t file_axis = nnt_tfl_axis(im, stated, x->shape.rank, NNT_TFL_AS_STATED);
    size_t axis = nnt_tfl_axis(im, stated, x->shape.rank, form);
    int64_t start = 0;
    for (size_t i = 0; i < im->op->n_outputs; i++) {
        int64_t end = start + (unpacks ? 1 : (int64_t)im->op->outputs[i]->shape.dims[file_axis]);
        ranges cut = {0};
        add_range(&cut, axis, start, end, 1);
        const char *y = sliced(im, nnt_tfl_in_form(im, x, form), &cut);
        nnt_tfl_give(im, i, form, unpacks ? squeezed(im, y, cut.axes) : y);
        start = end;
    }
    if (start != (int64_t)x->shape.dims[file_axis])
        nnt_tfl_refuse(im, "its parts do not add up to %s", NNT_SHAPE_TEXT(x->shape));
}

static void translate_pad(nnt_tfl_import *im)
{
    size_t rank = nnt_tfl_operand(im, 0)->shape.rank;
    nnt_tfl_form form = nnt_tfl_shared_form(im);
    nnt_tfl_numbers pairs = nnt_tfl_known(im, 1);
    nnt_tfl_numbers pads = {.count = pairs.count};
    if (pairs.count != 2 * rank)
        nnt_tfl_refuse(im, "it has %zu amounts for %zu axes", pairs.count, rank);
    for (size_t i = 0; i < rank; i++) {
        size_t axis = nnt_tfl_axis(im, (int64_t)i, rank, form);
        pads.items[axis] = pairs.items[2 * i];
        pads.items[rank + axis] = pairs.items[2 * i + 1];
    }
    bool mirrors = im->op->builtin == NNT_TFL_MIRROR_PAD;
    if (mirrors && nnt_tfl_byte_option(im, 0))
        nnt_tfl_refuse(im, "found the mode SYMMETRIC, expected REFLECT");
    const char *x = nnt_tfl_take(im, 0, form);
    const char *value = nnt_tfl_has(im, 2) ? nnt_tfl_take_term(im, 2, NNT_TFL_AS_STATED) : "";
    const char *y = NNT_TFL_NODE(im, "Pad", x, nnt_tfl_list(im, pads), value);
    nnt_tfl_set_string(im, "mode", mirrors ? "reflect" : "constant");
    nnt_tfl_give(im, 0, form, y);
}

static void translate_gather(nnt_tfl_import *im)
{
    bool looks_up = im->op->builtin == NNT_TFL_EMBEDDING_LOOKUP;
    if (nnt_tfl_option(im, 1, 0))
        nnt_tfl_refuse(im, "batch_dims is not supported");
    const nnt_tfl_file_tensor *table = nnt_tfl_operand(im, looks_up);
    const nnt_tfl_file_tensor *indices = nnt_tfl_operand(im, !looks_up);
    nnt_tfl_form form = indices->shape.rank == 1 ? nnt_tfl_shared_form(im) : NNT_TFL_AS_STATED;
    size_t axis = nnt_tfl_axis(im, nnt_tfl_option(im, 0, 0), table->shape.rank, form);
    const char *x = nnt_tfl_in_form(im, table, form);
    const char *y = NNT_TFL_NODE(im, "Gather", x, nnt_tfl_in_form(im, indices, NNT_TFL_AS_STATED));
    nnt_tfl_set_integer(im, "axis", (int64_t)axis);
    nnt_tfl_give(im, 0, form, y);
}

static void translate_tile(nnt_tfl_import *im)
{
    const char *x = nnt_tfl_take(im, 0, NNT_TFL_AS_STATED);
    const char *times = nnt_tfl_list(im, nnt_tfl_known(im, 1));
    nnt_tfl_give(im, 0, NNT_TFL_AS_STATED, NNT_TFL_NODE(im, "Tile", x, times));
}

const nnt_tfl_translation nnt_tfl_movement_translations[NNT_TFL_N_BUILTINS] = {
    [NNT_TFL_TRANSPOSE] = {translate_transpose, NULL},
    [NNT_TFL_CONCATENATION] = {translate_join, NULL},
    [NNT_TFL_PACK] = {translate_join, NULL},
    [NNT_TFL_SLICE] = {translate_slice, NULL},
    [NNT_TFL_STRIDED_SLICE] = {translate_strided_slice, NULL},
    [NNT_TFL_REVERSE_V2] = {translate_reverse, NULL},
    [NNT_TFL_SPLIT] = {translate_parts, NULL},
    [NNT_TFL_SPLIT_V] = {translate_parts, NULL},
    [NNT_TFL_UNPACK] = {translate_parts, NULL},
    [NNT_TFL_PAD] = {translate_pad, NULL},
    [NNT_TFL_PADV2] = {translate_pad, NULL},
    [NNT_TFL_MIRROR_PAD] = {translate_pad, NULL},
    [NNT_TFL_GATHER] = {translate_gather, NULL},
    [NNT_TFL_EMBEDDING_LOOKUP] = {translate_gather, NULL},
    [NNT_TFL_TILE] = {translate_tile, NULL},
};
