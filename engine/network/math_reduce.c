/* Operators that work along axes: reductions, the places of extremes, and running sums. */
#include "engine/network/math_operators.h"

#include <math.h>

#include "engine/ops/binary.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/movement.h"
#include "engine/ops/unary.h"

/* The result of reducing some axes, with them at length 1, and as the node wants it. */
typedef struct {
    nnt_shape kept;
    nnt_shape given;
} result_shapes;

static result_shapes reduce_axes(nnt_import *im, const nnt_shape *x, const bool *reduced)
{
    bool keeps = nnt_import_integer(im, "keepdims", 1) != 0;
    result_shapes result = {.kept = *x};
    for (size_t axis = 0; axis < x->rank; axis++) {
        if (reduced[axis])
            result.kept.dims[axis] = 1;
        if (keeps || !reduced[axis])
            result.given.dims[result.given.rank++] = result.kept.dims[axis];
    }
    return result;
}

static result_shapes read_axes(nnt_import *im, const nnt_shape *x)
{
    nnt_integers axes = nnt_import_integers(im, "axes", 1);
    bool all = !axes.count && !nnt_import_integer(im, "noop_with_empty_axes", 0);
    bool reduced[NNT_MAX_RANK] = {0};
    for (size_t i = 0; i < (all ? x->rank : axes.count); i++)
        reduced[nnt_import_axis(im, all ? (int64_t)i : axes.items[i], x->rank)] = true;
    return reduce_axes(im, x, reduced);
}

static double result_of_nothing(nnt_arithmetic kind)
{
    if (kind == NNT_ARITHMETIC_MIN)
        return INFINITY;
    if (kind == NNT_ARITHMETIC_MAX)
        return -INFINITY;
    return kind == NNT_ARITHMETIC_MULTIPLY ? 1 : 0;
}

static void fold_reduction(nnt_import *im, const nnt_reduce_detail *how, const nnt_value *x,
                           const result_shapes *shapes)
{
    const double *terms = nnt_import_known(im, 0);
    double *y = nnt_import_set_known(im, 0, x->element, shapes->given);
    if (!y)
        return;
    size_t count = nnt_shape_count(&x->shape);
    size_t results = nnt_shape_count(&shapes->kept);
    for (size_t i = 0; i < results; i++)
        y[i] = result_of_nothing(how->kind);
    for (size_t i = 0; i < count; i++) {
        double *so_far = &y[nnt_broadcast_index(&x->shape, &shapes->kept, i)];
        double term = how->is_norm ? terms[i] * terms[i] : terms[i];
        *so_far = nnt_arithmetic_step(how->kind, *so_far, term);
    }
    double divisor = how->kind == NNT_ARITHMETIC_MEAN ? (double)count / (double)results : 1;
    for (size_t i = 0; i < results; i++) {
        y[i] = nnt_element_round(x->element, how->is_norm ? sqrt(y[i]) : y[i] / divisor);
        if (x->element != NNT_ELEMENT_FLOAT && !isfinite(y[i]))
            nnt_import_fail(im, "it reduces no integers, or overflows");
    }
}

static nnt_tensor *emit_lines(nnt_graph *graph, nnt_line_kind kind, nnt_tensor *x, nnt_shape shape)
{
    for (size_t axis = shape.rank; axis-- > 0;) {
        if (x->type.shape.dims[axis] != shape.dims[axis])
            x = nnt_emit_line(graph, x, (nnt_line_attrs){kind, .axis = axis});
    }
    return x;
}

static nnt_tensor *emit_reduction(nnt_graph *graph, const nnt_reduce_detail *how, nnt_tensor *x,
                                  nnt_shape shape)
{
    if (how->is_norm) {
        nnt_tensor *squares = nnt_emit_sum(graph, nnt_emit_pow(graph, x, 2), shape);
        return nnt_emit_formula(graph, NNT_FORMULA_NORM_ROOT, squares, NULL, NULL);
    }
    switch (how->kind) {
    case NNT_ARITHMETIC_MEAN:
        return nnt_emit_mean(graph, x, shape);
    case NNT_ARITHMETIC_MAX:
        return emit_lines(graph, NNT_LINE_MAX, x, shape);
    case NNT_ARITHMETIC_MIN:
        return emit_lines(graph, NNT_LINE_MIN, x, shape);
    case NNT_ARITHMETIC_MULTIPLY:
        return emit_lines(graph, NNT_LINE_PRODUCT, x, shape);
    default:
        return nnt_emit_sum(graph, x, shape);
    }
}

void nnt_import_reduce(nnt_import *im)
{
    const nnt_reduce_detail *how = nnt_import_operator(im)->detail;
    const nnt_value *x = nnt_import_input(im, 0);
    result_shapes shapes = read_axes(im, &x->shape);
    if (nnt_import_failed(im))
        return;
    if (nnt_import_folds(im, &shapes.given)) {
        fold_reduction(im, how, x, &shapes);
        return;
    }
    nnt_tensor *y = emit_reduction(im->graph, how, nnt_import_tensor(im, 0), shapes.kept);
    y = nnt_emit_reshape(im->graph, y, shapes.given);
    if (how->is_norm || how->kind == NNT_ARITHMETIC_MEAN)
        nnt_import_set_truncated(im, x->element, y);
    else
        nnt_import_set(im, 0, x->element, y);
}

/* Runs the op's own code, on floats. */
static void fold_line(nnt_import *im, const nnt_line_attrs *attrs, nnt_element element,
                      nnt_shape result)
{
    nnt_type type = nnt_type_of_floats(nnt_import_input(im, 0)->shape);
    size_t count = nnt_shape_count(&type.shape);
    const double *known = nnt_import_known(im, 0);
    NNT_AUTO_FREE float *x = nnt_calloc(count, 2 * sizeof *x);
    if (!x) {
        nnt_graph_fail_memory(im->graph);
        return;
    }
    double *y = nnt_import_set_known(im, 0, element, result);
    if (!y || !count)
        return;
    for (size_t i = 0; i < count; i++)
        x[i] = (float)known[i];
    nnt_line_run(attrs, &type, 0, count / type.shape.dims[attrs->axis], x, x + count);
    for (size_t i = 0, end = nnt_shape_count(&result); i < end; i++)
        y[i] = x[count + i];
}

static void lower_line(nnt_import *im, nnt_line_attrs attrs, nnt_element element, nnt_shape result)
{
    if (nnt_import_failed(im))
        return;
    if (nnt_import_folds(im, &result)) {
        fold_line(im, &attrs, element, result);
        return;
    }
    nnt_tensor *y = nnt_emit_line(im->graph, nnt_import_tensor(im, 0), attrs);
    nnt_import_set(im, 0, element, nnt_emit_reshape(im->graph, y, result));
}

void nnt_import_place(nnt_import *im)
{
    const nnt_shape *x = &nnt_import_input(im, 0)->shape;
    nnt_line_attrs attrs = {
        .kind = *(const nnt_line_kind *)nnt_import_operator(im)->detail,
        .axis = nnt_import_axis(im, nnt_import_integer(im, "axis", 0), x->rank),
        .reverse = nnt_import_integer(im, "select_last_index", 0) != 0,
    };
    bool reduced[NNT_MAX_RANK] = {0};
    reduced[attrs.axis] = true;
    lower_line(im, attrs, NNT_ELEMENT_INTEGER, reduce_axes(im, x, reduced).given);
}

void nnt_import_cum_sum(nnt_import *im)
{
    const nnt_value *x = nnt_import_input(im, 0);
    nnt_integers axis = nnt_import_integers(im, NULL, 1);
    if (axis.count != 1) {
        nnt_import_fail(im, "it needs one axis, but is given %zu", axis.count);
        return;
    }
    nnt_line_attrs attrs = {
        .kind = NNT_LINE_RUNNING_SUM,
        .axis = nnt_import_axis(im, axis.items[0], x->shape.rank),
        .reverse = nnt_import_integer(im, "reverse", 0) != 0,
        .exclusive = nnt_import_integer(im, "exclusive", 0) != 0,
    };
    lower_line(im, attrs, x->element, x->shape);
}
