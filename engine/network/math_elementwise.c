/* Operators that compute each element from the same element of their inputs. */
#include "engine/network/math_operators.h"

#include <math.h>

#include "engine/ops/arithmetic.h"
#include "engine/ops/binary.h"
#include "engine/ops/matmul.h"
#include "engine/ops/unary.h"

static nnt_element element_of(nnt_import *im, size_t input)
{
    return nnt_import_input(im, input)->element;
}

/* Whether an input is one known number, which broadcasts to `other` without adding an axis. */
static bool is_number_beside(nnt_import *im, size_t input, size_t other, float *number)
{
    const nnt_shape *shape = &nnt_import_input(im, input)->shape;
    if (nnt_shape_count(shape) != 1 || shape->rank > nnt_import_input(im, other)->shape.rank ||
        !nnt_import_is_known(im, input))
        return false;
    const double *known = nnt_import_known(im, input);
    *number = known ? (float)*known : 0;
    return true;
}

double nnt_arithmetic_step(nnt_arithmetic kind, double so_far, double next)
{
    switch (kind) {
    case NNT_ARITHMETIC_SUBTRACT:
        return so_far - next;
    case NNT_ARITHMETIC_MULTIPLY:
        return so_far * next;
    case NNT_ARITHMETIC_DIVIDE:
        return so_far / next;
    case NNT_ARITHMETIC_MIN:
        return nnt_formula_value(NNT_FORMULA_MIN, so_far, next, 0);
    case NNT_ARITHMETIC_MAX:
        return nnt_formula_value(NNT_FORMULA_MAX, so_far, next, 0);
    default:
        return so_far + next;
    }
}

static nnt_tensor *emit_step(nnt_graph *graph, nnt_arithmetic kind, nnt_tensor *so_far,
                             nnt_tensor *next)
{
    switch (kind) {
    case NNT_ARITHMETIC_SUBTRACT:
        return nnt_emit_subtract(graph, so_far, next);
    case NNT_ARITHMETIC_MULTIPLY:
        return nnt_emit_multiply(graph, so_far, next);
    case NNT_ARITHMETIC_DIVIDE:
        return nnt_emit_divide(graph, so_far, next);
    case NNT_ARITHMETIC_MIN:
        return nnt_emit_formula(graph, NNT_FORMULA_MIN, so_far, next, NULL);
    case NNT_ARITHMETIC_MAX:
        return nnt_emit_formula(graph, NNT_FORMULA_MAX, so_far, next, NULL);
    default:
        return nnt_emit_add(graph, so_far, next);
    }
}

static double fold_arithmetic(const void *context, const double *operands, size_t count)
{
    nnt_arithmetic kind = *(const nnt_arithmetic *)context;
    double result = operands[0];
    for (size_t i = 1; i < count; i++)
        result = nnt_arithmetic_step(kind, result, operands[i]);
    return kind == NNT_ARITHMETIC_MEAN ? result / (double)count : result;
}

/* One affine op, if the input beside `input` is a known number. Division is left as it is, since a
 * reciprocal would round a whole quotient to the wrong side of a Floor. */
static nnt_tensor *as_affine(nnt_import *im, nnt_arithmetic kind, size_t input)
{
    float number;
    if (kind > NNT_ARITHMETIC_MULTIPLY || !is_number_beside(im, 1 - input, input, &number))
        return NULL;
    nnt_tensor *x = nnt_import_tensor(im, input);
    if (kind == NNT_ARITHMETIC_MULTIPLY)
        return nnt_emit_affine(im->graph, x, number, 0);
    if (kind == NNT_ARITHMETIC_ADD)
        return nnt_emit_affine(im->graph, x, 1, number);
    return input == 0 ? nnt_emit_affine(im->graph, x, 1, -number)
                      : nnt_emit_affine(im->graph, x, -1, number);
}

/* Exporters write a dense layer as MatMul and Add. If `input` is such a product, this is the
 * product again with its bias, which leaves the first without a reader. */
static nnt_tensor *as_biased_product(nnt_import *im, size_t input)
{
    const nnt_tensor *product = nnt_import_input(im, input)->tensor;
    const nnt_node *node = product ? product->producer : NULL;
    if (!node || node->op != &nnt_op_matmul || node->inputs[2] ||
        im->network->values[im->node->inputs[input]].n_readers != 1)
        return NULL;
    nnt_shape columns = NNT_SHAPE(nnt_shape_last(&product->type.shape));
    if (!nnt_shape_equal(&nnt_import_input(im, 1 - input)->shape, &columns))
        return NULL;
    return NNT_EMIT(im->graph, node->op, node->attrs, node->inputs[0], node->inputs[1],
                    nnt_import_tensor(im, 1 - input));
}

static nnt_tensor *emit_arithmetic(nnt_import *im, nnt_arithmetic kind)
{
    size_t count = im->node->n_inputs;
    for (size_t input = 0; count == 2 && input < 2; input++) {
        nnt_tensor *quicker = as_affine(im, kind, input);
        if (!quicker && kind == NNT_ARITHMETIC_ADD)
            quicker = as_biased_product(im, input);
        if (quicker)
            return quicker;
    }
    nnt_tensor *y = nnt_import_tensor(im, 0);
    for (size_t input = 1; input < count; input++)
        y = emit_step(im->graph, kind, y, nnt_import_tensor(im, input));
    return kind == NNT_ARITHMETIC_MEAN ? nnt_emit_affine(im->graph, y, 1 / (float)count, 0) : y;
}

void nnt_import_arithmetic(nnt_import *im)
{
    const nnt_arithmetic *kind = nnt_import_operator(im)->detail;
    nnt_element element = element_of(im, 0);
    for (size_t input = 1; input < im->node->n_inputs; input++) {
        if (!nnt_import_input(im, input))
            nnt_import_fail(im, "input %zu is left out", input + 1);
    }
    if (nnt_import_fold(im, element, fold_arithmetic, kind))
        return;
    if (*kind == NNT_ARITHMETIC_DIVIDE)
        nnt_import_set_truncated(im, element, emit_arithmetic(im, *kind));
    else
        nnt_import_set(im, 0, element, emit_arithmetic(im, *kind));
}

static double fold_function(const void *context, const double *operands, size_t count)
{
    (void)count;
    return ((const nnt_function_detail *)context)->value(operands[0]);
}

/* Folds if it can, and otherwise returns the input. */
static nnt_tensor *unless_folded(nnt_import *im, double (*value)(double))
{
    nnt_function_detail function = {.value = value};
    bool done = nnt_import_fold(im, element_of(im, 0), fold_function, &function);
    return done ? NULL : nnt_import_tensor(im, 0);
}

void nnt_import_function(nnt_import *im)
{
    const nnt_function_detail *function = nnt_import_operator(im)->detail;
    nnt_tensor *x = unless_folded(im, function->value);
    if (x)
        nnt_import_set(im, 0, element_of(im, 0), NNT_EMIT(im->graph, function->op, NULL, x));
}

static double negative(double x)
{
    return -x;
}

void nnt_import_neg(nnt_import *im)
{
    nnt_tensor *x = unless_folded(im, negative);
    if (x)
        nnt_import_set(im, 0, element_of(im, 0), nnt_emit_affine(im->graph, x, -1, 0));
}

static double reciprocal(double x)
{
    return 1 / x;
}

void nnt_import_reciprocal(nnt_import *im)
{
    nnt_tensor *x = unless_folded(im, reciprocal);
    if (x)
        nnt_import_set(im, 0, element_of(im, 0),
                       nnt_emit_divide(im->graph, nnt_emit_scalar(im->graph, 1), x));
}

static double fold_formula(const void *context, const double *operands, size_t count)
{
    return nnt_formula_value(*(const nnt_formula *)context, operands[0],
                             count > 1 ? operands[1] : NAN, count > 2 ? operands[2] : NAN);
}

static nnt_tensor *emit_formula(nnt_import *im, nnt_formula formula)
{
    /* Variables are declared in the order of these calls. */
    nnt_tensor *a = nnt_import_tensor(im, 0);
    nnt_tensor *b = nnt_import_tensor(im, 1);
    nnt_tensor *c = nnt_import_tensor(im, 2);
    return nnt_emit_formula(im->graph, formula, a, b, c);
}

static void lower_formula(nnt_import *im, nnt_formula formula, nnt_element element)
{
    if (!nnt_import_fold(im, element, fold_formula, &formula))
        nnt_import_set(im, 0, element, emit_formula(im, formula));
}

void nnt_import_formula(nnt_import *im)
{
    const nnt_operator *row = nnt_import_operator(im);
    lower_formula(im, *(const nnt_formula *)row->detail, element_of(im, row->min_inputs - 1));
}

void nnt_import_predicate(nnt_import *im)
{
    lower_formula(im, *(const nnt_formula *)nnt_import_operator(im)->detail, NNT_ELEMENT_BOOLEAN);
}

void nnt_import_mod(nnt_import *im)
{
    bool like_c = nnt_import_integer(im, "fmod", 0) != 0;
    lower_formula(im, like_c ? NNT_FORMULA_FMOD : NNT_FORMULA_MOD, element_of(im, 0));
}

void nnt_import_pow(nnt_import *im)
{
    nnt_formula formula = NNT_FORMULA_POW;
    nnt_element element = element_of(im, 0);
    float exponent;
    if (nnt_import_fold(im, element, fold_formula, &formula))
        return;
    nnt_tensor *y = is_number_beside(im, 1, 0, &exponent)
                        ? nnt_emit_pow(im->graph, nnt_import_tensor(im, 0), exponent)
                        : emit_formula(im, formula);
    nnt_import_set_truncated(im, element, y);
}

/* A bound never trains. */
static nnt_tensor *clip_bound(nnt_import *im, size_t input, float otherwise)
{
    const nnt_value *bound = nnt_import_input(im, input);
    if (!bound)
        return nnt_emit_scalar(im->graph, otherwise);
    if (nnt_shape_count(&bound->shape) != 1)
        return nnt_import_fail(im, "a bound must be one number, but has the shape %s",
                               NNT_SHAPE_TEXT(bound->shape));
    if (!bound->stored && !bound->known)
        return nnt_import_tensor(im, input);
    const double *known = nnt_import_known(im, input);
    return nnt_emit_scalar(im->graph, known ? (float)*known : 0);
}

/* In folding, the NaN of an absent bound clips nothing. */
void nnt_import_clip(nnt_import *im)
{
    nnt_formula formula = NNT_FORMULA_CLIP;
    if (nnt_import_fold(im, element_of(im, 0), fold_formula, &formula))
        return;
    nnt_tensor *x = nnt_import_tensor(im, 0);
    nnt_tensor *low = clip_bound(im, 1, -INFINITY);
    nnt_tensor *high = clip_bound(im, 2, INFINITY);
    nnt_import_set(im, 0, element_of(im, 0), nnt_emit_formula(im->graph, formula, x, low, high));
}

static double fold_is_either(const void *context, const double *operands, size_t count)
{
    (void)count;
    const float *sought = context;
    return operands[0] == sought[0] || operands[0] == sought[1];
}

void nnt_import_is_inf(nnt_import *im)
{
    /* Nothing equals NaN. */
    float sought[] = {nnt_import_integer(im, "detect_negative", 1) ? -INFINITY : NAN,
                      nnt_import_integer(im, "detect_positive", 1) ? INFINITY : NAN};
    if (nnt_import_fold(im, NNT_ELEMENT_BOOLEAN, fold_is_either, sought))
        return;
    nnt_tensor *found[NNT_COUNT(sought)];
    for (size_t i = 0; i < NNT_COUNT(sought); i++)
        found[i] = nnt_emit_formula(im->graph, NNT_FORMULA_EQUAL, nnt_import_tensor(im, 0),
                                    nnt_emit_scalar(im->graph, sought[i]), NULL);
    nnt_import_set(im, 0, NNT_ELEMENT_BOOLEAN, nnt_emit_add(im->graph, found[0], found[1]));
}
