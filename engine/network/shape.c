/* The table of shape operators, with those that make constants and change types. */
#include "engine/network/shape.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/integer.h"

nnt_shape nnt_import_shape(nnt_import *im, size_t input)
{
    nnt_integers lengths = nnt_import_integers(im, NULL, input);
    nnt_shape shape = {0};
    for (size_t i = 0; i < lengths.count; i++)
        nnt_import_add_axis(im, &shape, lengths.items[i]);
    return shape;
}

void nnt_import_result(nnt_import *im, nnt_value value)
{
    nnt_import_give(im, 0, &value);
}

static const char *output_name(const nnt_import *im)
{
    return nnt_import_wants(im, 0) ? im->network->values[im->node->outputs[0]].name : "";
}

static void lower_constant(nnt_import *im)
{
    const nnt_attribute *given = im->node->attributes;
    if (im->node->n_attributes != 1) {
        nnt_import_fail(im, "it must have one value");
        return;
    }
    if (given->array) {
        nnt_import_result(im, nnt_value_of_stored(given->array, output_name(im), false));
        return;
    }
    bool floats = strstr(given->name, "float");
    size_t count = floats ? given->n_floats : given->n_integers;
    bool single = count == 1 && nnt_words_include("value_float value_int", given->name);
    double *y = nnt_import_set_known(im, 0, floats ? NNT_ELEMENT_FLOAT : NNT_ELEMENT_INTEGER,
                                     single ? (nnt_shape){0} : NNT_SHAPE(count));
    for (size_t i = 0; y && i < count; i++)
        y[i] = floats ? given->floats[i] : (double)given->integers[i];
}

static void lower_constant_of_shape(nnt_import *im)
{
    const nnt_attribute *given = nnt_network_attribute(im->node, "value");
    const nnt_stored_array *array = given ? given->array : NULL;
    double element = 0;
    if (array && array->data && nnt_shape_count(&array->shape) == 1)
        nnt_stored_array_read(array, 0, 1, &element);
    else if (given)
        nnt_import_fail(im, "its value must be a tensor of one element");
    nnt_import_result(im, nnt_value_fill(im, array ? array->element : NNT_ELEMENT_FLOAT,
                                         nnt_import_shape(im, 0), element));
    nnt_batch_set_repeats(im, ~0U);
}

/* PyTorch stores weights that happen to be equal once, and restores the others' names with nodes
 * called Identity_N. They are weights of their own. */
static void lower_identity(nnt_import *im)
{
    nnt_value x = *nnt_import_input(im, 0);
    if (x.stored && x.trains && strncmp(im->node->name, "Identity_", strlen("Identity_")) == 0)
        x = nnt_value_of_stored(x.stored, output_name(im), true);
    nnt_import_result(im, x);
}

static size_t clamp_axis(int64_t axis, size_t rank)
{
    int64_t from_start = axis < 0 ? axis + (int64_t)rank : axis;
    return from_start < 0 ? 0 : from_start > (int64_t)rank ? rank : (size_t)from_start;
}

static void lower_shape(nnt_import *im)
{
    nnt_shape shape = nnt_batch_exported_shape(im, 0);
    size_t start = clamp_axis(nnt_import_integer(im, "start", 0), shape.rank);
    size_t end = clamp_axis(nnt_import_integer(im, "end", NNT_MAX_RANK), shape.rank);
    size_t count = end > start ? end - start : 0;
    double *y = nnt_import_set_known(im, 0, NNT_ELEMENT_INTEGER, NNT_SHAPE(count));
    for (size_t i = 0; y && i < count; i++)
        y[i] = (double)shape.dims[start + i];
}

static void lower_size(nnt_import *im)
{
    nnt_shape shape = nnt_batch_exported_shape(im, 0);
    double count = (double)nnt_shape_count(&shape);
    nnt_import_result(im, nnt_value_fill(im, NNT_ELEMENT_INTEGER, (nnt_shape){0}, count));
}

static void cast_to(nnt_import *im, nnt_element element)
{
    nnt_value x = *nnt_import_input(im, 0);
    bool to_boolean = element == NNT_ELEMENT_BOOLEAN;
    if (x.element == element || x.element == NNT_ELEMENT_BOOLEAN || element == NNT_ELEMENT_FLOAT) {
        x.element = element;
        nnt_import_result(im, x);
    } else if (nnt_value_is_known(&x)) {
        double *y = nnt_import_set_known(im, 0, element, x.shape);
        for (size_t i = 0; y && i < nnt_shape_count(&x.shape); i++)
            y[i] = to_boolean ? nnt_value_at(&x, i) != 0 : trunc(nnt_value_at(&x, i));
    } else {
        const nnt_op_def *op = to_boolean ? &nnt_op_nonzero : &nnt_op_truncate;
        nnt_import_set(im, 0, element, NNT_EMIT(im->graph, op, NULL, nnt_import_tensor(im, 0)));
    }
}

static void lower_cast(nnt_import *im)
{
    /* A letter for each of ONNX's data types, by number: float, integer, boolean or unsupported. */
    static const char kinds[] = "-fiiiiii-bffii--f";
    int64_t type = nnt_import_integer(im, "to", 0);
    if (type < 0 || type >= (int64_t)strlen(kinds) || kinds[type] == '-')
        nnt_import_fail(im, "the data type %" PRId64 " is not supported", type);
    else if (kinds[type] == 'b')
        cast_to(im, NNT_ELEMENT_BOOLEAN);
    else
        cast_to(im, kinds[type] == 'i' ? NNT_ELEMENT_INTEGER : NNT_ELEMENT_FLOAT);
}

static void lower_cast_like(nnt_import *im)
{
    cast_to(im, nnt_import_input(im, 1)->element);
}

static double scalar_input(nnt_import *im, size_t input)
{
    const double *known = nnt_import_known(im, input);
    if (known && nnt_shape_count(&nnt_import_input(im, input)->shape) == 1)
        return *known;
    nnt_import_fail(im, "its input %zu must be one number", input);
    return 1;
}

static void lower_range(nnt_import *im)
{
    double start = scalar_input(im, 0);
    double limit = scalar_input(im, 1);
    double step = scalar_input(im, 2);
    double count = fmax(ceil((limit - start) / step), 0);
    if (step == 0 || count > (double)NNT_MAX_ELEMENTS) {
        nnt_import_fail(im, "cannot count from %g to %g in steps of %g", start, limit, step);
        return;
    }
    nnt_element element = nnt_import_input(im, 0)->element;
    double *y = nnt_import_set_known(im, 0, element, NNT_SHAPE((size_t)count));
    for (size_t i = 0; y && i < (size_t)count; i++)
        y[i] = start + (double)i * step;
}

const nnt_operator nnt_shape_operators[] = {
    {"Cast", 1, 1, lower_cast, .attributes = "to saturate"},
    {"CastLike", 2, 2, lower_cast_like, .attributes = "saturate"},
    {"Concat", 1, NNT_ANY_NUMBER, nnt_import_concat, .attributes = "axis"},
    {"Constant", 0, 0, lower_constant,
     .attributes = "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", 1, 1, lower_constant_of_shape, .attributes = "value"},
    {"DepthToSpace", 1, 1, nnt_import_depth_to_space, .attributes = "blocksize mode"},
    {"Expand", 2, 2, nnt_import_expand, .attributes = ""},
    {"Flatten", 1, 1, nnt_import_flatten, .attributes = "axis"},
    {"Gather", 2, 2, nnt_import_gather, .attributes = "axis"},
    {"GatherElements", 2, 2, nnt_import_gather_elements, .attributes = "axis"},
    {"GatherND", 2, 2, nnt_import_gather_nd, .attributes = "batch_dims"},
    {"Identity", 1, 1, lower_identity, .attributes = ""},
    {"Pad", 1, 4, nnt_import_pad, .attributes = "mode pads value"},
    {"Range", 3, 3, lower_range, .attributes = ""},
    {"Reshape", 2, 2, nnt_import_reshape, .attributes = "allowzero"},
    {"ScatterND", 3, 3, nnt_import_scatter_nd, .attributes = "reduction"},
    {"Shape", 1, 1, lower_shape, .attributes = "start end"},
    {"Size", 1, 1, lower_size, .attributes = ""},
    {"Slice", 1, 5, nnt_import_slice, .attributes = "starts ends axes"},
    {"SpaceToDepth", 1, 1, nnt_import_space_to_depth, .attributes = "blocksize"},
    {"Split", 1, 2, nnt_import_split, .attributes = "axis split num_outputs"},
    {"Squeeze", 1, 2, nnt_import_squeeze, .attributes = "axes"},
    {"Tile", 2, 2, nnt_import_tile, .attributes = ""},
    {"Transpose", 1, 1, nnt_import_transpose, .attributes = "perm"},
    {"Trilu", 1, 2, nnt_import_trilu, .attributes = "upper"},
    {"Unsqueeze", 1, 2, nnt_import_unsqueeze, .attributes = "axes"},
    {0},
};
