/* Exports the formulas, whole numbers and lines that networks use. */
#include "engine/formats/tflite/export.h"

#include "engine/ops/formula.h"
#include "engine/ops/integer.h"
#include "engine/ops/line.h"

/* The formulas that are one operator. No formula is ADD, whose number is 0. */
static const nnt_tfl_builtin builtins[NNT_FORMULA_XOR + 1] = {
    [NNT_FORMULA_ABS] = NNT_TFL_ABS,
    [NNT_FORMULA_EXP] = NNT_TFL_EXP,
    [NNT_FORMULA_LOG] = NNT_TFL_LOG,
    [NNT_FORMULA_NORM_ROOT] = NNT_TFL_SQRT,
    [NNT_FORMULA_HARD_SWISH] = NNT_TFL_HARD_SWISH,
    [NNT_FORMULA_POW] = NNT_TFL_POW,
    [NNT_FORMULA_MOD] = NNT_TFL_FLOOR_MOD,
    [NNT_FORMULA_MIN] = NNT_TFL_MINIMUM,
    [NNT_FORMULA_MAX] = NNT_TFL_MAXIMUM,
    [NNT_FORMULA_FLOOR] = NNT_TFL_FLOOR,
    [NNT_FORMULA_CEIL] = NNT_TFL_CEIL,
    [NNT_FORMULA_ROUND] = NNT_TFL_ROUND,
    [NNT_FORMULA_SIGN] = NNT_TFL_SIGN,
    [NNT_FORMULA_EQUAL] = NNT_TFL_EQUAL,
    [NNT_FORMULA_LESS] = NNT_TFL_LESS,
    [NNT_FORMULA_GREATER] = NNT_TFL_GREATER,
    [NNT_FORMULA_LESS_OR_EQUAL] = NNT_TFL_LESS_EQUAL,
    [NNT_FORMULA_GREATER_OR_EQUAL] = NNT_TFL_GREATER_EQUAL,
    /* Booleans are 0 or 1. */
    [NNT_FORMULA_AND] = NNT_TFL_MINIMUM,
    [NNT_FORMULA_OR] = NNT_TFL_MAXIMUM,
    [NNT_FORMULA_XOR] = NNT_TFL_NOT_EQUAL,
};

static nnt_tfl_tensor *with_sign_of(nnt_tfl_graph *graph, nnt_tfl_tensor *size, nnt_tfl_tensor *x)
{
    return nnt_tfl_binary(graph, NNT_TFL_MUL, size, nnt_tfl_unary(graph, NNT_TFL_SIGN, x));
}

static nnt_tfl_tensor *truncated(nnt_tfl_graph *graph, nnt_tfl_tensor *x)
{
    nnt_tfl_tensor *size = nnt_tfl_unary(graph, NNT_TFL_ABS, x);
    return with_sign_of(graph, nnt_tfl_unary(graph, NNT_TFL_FLOOR, size), x);
}

/* Abramowitz and Stegun 7.1.26, which is within 1.5e-7. */
static nnt_tfl_tensor *error_function(nnt_tfl_graph *graph, nnt_tfl_tensor *x)
{
    static const double terms[] = {-1.453152027, 1.421413741, -0.284496736, 0.254829592};
    nnt_tfl_tensor *divisor =
        nnt_tfl_affine(graph, nnt_tfl_unary(graph, NNT_TFL_ABS, x), 0.3275911, 1);
    nnt_tfl_tensor *sum = nnt_tfl_scalar(graph, 1.061405429);
    for (size_t i = 0; i < NNT_COUNT(terms); i++)
        sum = nnt_tfl_affine(graph, nnt_tfl_binary(graph, NNT_TFL_DIV, sum, divisor), 1, terms[i]);
    sum = nnt_tfl_binary(graph, NNT_TFL_DIV, sum, divisor);
    nnt_tfl_tensor *bell =
        nnt_tfl_unary(graph, NNT_TFL_NEG, nnt_tfl_binary(graph, NNT_TFL_MUL, x, x));
    nnt_tfl_tensor *tail =
        nnt_tfl_binary(graph, NNT_TFL_MUL, sum, nnt_tfl_unary(graph, NNT_TFL_EXP, bell));
    return with_sign_of(graph, nnt_tfl_affine(graph, tail, -1, 1), x);
}

static bool is_number(const nnt_tfl_graph *graph, const nnt_tfl_tensor *x, float number)
{
    if (!x->view.memory || nnt_shape_count(&x->shape) != 1)
        return false;
    float value;
    nnt_tfl_view_read(graph->arena, &x->view, 0, 1, &value);
    return value == number;
}

static nnt_tfl_tensor *clipped(nnt_tfl_graph *graph, nnt_tfl_tensor *x, nnt_tfl_tensor *low,
                               nnt_tfl_tensor *high)
{
    if (is_number(graph, low, 0) && is_number(graph, high, 6))
        return nnt_tfl_unary(graph, NNT_TFL_RELU6, x);
    x = nnt_tfl_binary(graph, NNT_TFL_MAXIMUM, x, low);
    return nnt_tfl_binary(graph, NNT_TFL_MINIMUM, x, high);
}

/* x where it is positive, and otherwise slope times `low`, which is 0 there. */
static nnt_tfl_tensor *bent(nnt_tfl_graph *graph, nnt_tfl_tensor *x, nnt_tfl_tensor *low,
                            nnt_tfl_tensor *slope)
{
    low = nnt_tfl_binary(graph, NNT_TFL_MUL, low, slope);
    return nnt_tfl_binary(graph, NNT_TFL_ADD, nnt_tfl_unary(graph, NNT_TFL_RELU, x), low);
}

static nnt_tfl_tensor *spelled_out(nnt_tfl_graph *graph, nnt_formula formula, nnt_tfl_tensor *a,
                                   nnt_tfl_tensor *b, nnt_tfl_tensor *c)
{
    nnt_tfl_tensor *part;
    switch (formula) {
    case NNT_FORMULA_ERF:
        return error_function(graph, a);
    case NNT_FORMULA_FMOD:
        part = truncated(graph, nnt_tfl_binary(graph, NNT_TFL_DIV, a, b));
        return nnt_tfl_binary(graph, NNT_TFL_SUB, a, nnt_tfl_binary(graph, NNT_TFL_MUL, part, b));
    case NNT_FORMULA_PRELU:
        return bent(graph, a, nnt_tfl_with_scalar(graph, NNT_TFL_MINIMUM, a, 0), b);
    case NNT_FORMULA_CLIP:
        return clipped(graph, a, b, c);
    case NNT_FORMULA_WHERE:
        return nnt_tfl_select(graph, a, b, c);
    case NNT_FORMULA_HARD_SIGMOID:
        part = nnt_tfl_binary(graph, NNT_TFL_ADD, nnt_tfl_binary(graph, NNT_TFL_MUL, a, b), c);
        return clipped(graph, part, nnt_tfl_scalar(graph, 0), nnt_tfl_scalar(graph, 1));
    case NNT_FORMULA_SCALED_ELU:
        part = nnt_tfl_unary(graph, NNT_TFL_ELU, nnt_tfl_with_scalar(graph, NNT_TFL_MINIMUM, a, 0));
        return nnt_tfl_binary(graph, NNT_TFL_MUL, bent(graph, a, part, b), c);
    case NNT_FORMULA_TRUNCATE:
        return truncated(graph, a);
    case NNT_FORMULA_IS_NAN:
        return nnt_tfl_binary(graph, NNT_TFL_NOT_EQUAL, a, a);
    case NNT_FORMULA_NOT:
        return nnt_tfl_with_scalar(graph, NNT_TFL_EQUAL, a, 0);
    default:
        return nnt_tfl_fail(graph, -ENOTSUP, "TFLite has no operator for formula %d", formula);
    }
}

static void export_formula(nnt_tfl_export *ex)
{
    nnt_formula formula = *(const nnt_formula *)ex->attrs;
    nnt_layout layout = nnt_tfl_shared_layout(ex);
    nnt_tfl_tensor *a = nnt_tfl_input(ex, 0, layout);
    nnt_tfl_tensor *b = nnt_tfl_input(ex, 1, layout);
    nnt_tfl_builtin builtin = formula < NNT_COUNT(builtins) ? builtins[formula] : NNT_TFL_ADD;
    nnt_tfl_tensor *y;
    if (builtin == NNT_TFL_ADD)
        y = spelled_out(ex->graph, formula, a, b, nnt_tfl_input(ex, 2, layout));
    else if (b)
        y = nnt_tfl_binary(ex->graph, builtin, a, b);
    else
        y = nnt_tfl_unary(ex->graph, builtin, a);
    nnt_tfl_set(ex, 0, layout, y);
}

static void export_truncate(nnt_tfl_export *ex)
{
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR, truncated(ex->graph, nnt_tfl_plain(ex, 0)));
}

static void export_nonzero(nnt_tfl_export *ex)
{
    nnt_tfl_tensor *x = nnt_tfl_plain(ex, 0);
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR, nnt_tfl_with_scalar(ex->graph, NNT_TFL_NOT_EQUAL, x, 0));
}

static void export_wrap_index(nnt_tfl_export *ex)
{
    nnt_tfl_graph *graph = ex->graph;
    nnt_tfl_tensor *x = nnt_tfl_plain(ex, 0);
    nnt_tfl_tensor *wrapped = nnt_tfl_affine(graph, x, 1, (double)*(const size_t *)ex->attrs);
    nnt_tfl_tensor *negative = nnt_tfl_with_scalar(graph, NNT_TFL_LESS, x, 0);
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR, nnt_tfl_select(graph, negative, wrapped, x));
}

static nnt_tfl_tensor *place_of(nnt_tfl_graph *graph, const nnt_line_attrs *attrs,
                                nnt_tfl_tensor *x, size_t axis)
{
    if (attrs->reverse)
        return nnt_tfl_fail(graph, -ENOTSUP, "TFLite finds only the first of equal extremes");
    nnt_shape shape = {0};
    for (size_t i = 0; i < x->shape.rank; i++) {
        if (i != axis)
            shape.dims[shape.rank++] = x->shape.dims[i];
    }
    nnt_tfl_builtin builtin =
        attrs->kind == NNT_LINE_PLACE_OF_MAX ? NNT_TFL_ARG_MAX : NNT_TFL_ARG_MIN;
    return NNT_TFL_EMIT(graph, builtin, NNT_TFL_OPTIONS(NNT_TFL_INT32), shape, x,
                        nnt_tfl_integers(graph, NNT_SHAPE(1), &axis));
}

static void export_line(nnt_tfl_export *ex)
{
    static const nnt_tfl_builtin reductions[] = {
        [NNT_LINE_MAX] = NNT_TFL_REDUCE_MAX,
        [NNT_LINE_MIN] = NNT_TFL_REDUCE_MIN,
        [NNT_LINE_PRODUCT] = NNT_TFL_REDUCE_PROD,
    };
    const nnt_line_attrs *attrs = ex->attrs;
    nnt_layout layout = nnt_tfl_shared_layout(ex);
    size_t axis = nnt_tfl_axis_in(layout, attrs->axis);
    nnt_shape shape = nnt_tfl_shape_in(layout, &ex->node->outputs[0]->type.shape);
    nnt_tfl_tensor *x = nnt_tfl_input(ex, 0, layout);
    if (attrs->kind < NNT_COUNT(reductions))
        x = nnt_tfl_reduce(ex->graph, reductions[attrs->kind], x, shape);
    else if (attrs->kind == NNT_LINE_RUNNING_SUM)
        x = NNT_TFL_EMIT(ex->graph, NNT_TFL_CUMSUM,
                         NNT_TFL_OPTIONS(attrs->exclusive, attrs->reverse), shape, x,
                         nnt_tfl_integers(ex->graph, (nnt_shape){0}, &axis));
    else
        x = place_of(ex->graph, attrs, x, axis);
    nnt_tfl_set(ex, 0, layout, x);
}

const nnt_tfl_rule nnt_tfl_formula_rules[] = {
    {&nnt_op_formula, export_formula, 0},       {&nnt_op_flat_formula, export_formula, 0},
    {&nnt_op_truncate, export_truncate, 0},     {&nnt_op_nonzero, export_nonzero, 0},
    {&nnt_op_wrap_index, export_wrap_index, 0}, {&nnt_op_line, export_line, 0},
    {&nnt_op_line_place, export_line, 0},       {0},
};
