/* Activations. One with parameters has a kernel for their usual values, and a formula for others.
 */
#include "engine/network/math_operators.h"

#include <math.h>
#include <string.h>

#include "engine/kernels/activation.h"
#include "engine/ops/activation.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/binary.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/chain.h"
#include "engine/ops/loss_weights.h"
#include "engine/ops/movement.h"
#include "engine/ops/unary.h"

enum {
    /* Before it, Softmax takes all the axes from `axis` on as one. */
    SOFTMAX_ONE_AXIS_OPSET = 13
};

static double fold_by_kernel(const void *context, const double *operands, size_t count)
{
    (void)count;
    nnt_chain_link link = {0};
    nnt_chain_link_of(&(nnt_node){.op = context}, &link);
    const void *kernel = (const char *)nnt_kernels_ref.span + link.kernel;
    float value = (float)operands[0];
    (*(nnt_unary_kernel *const *)kernel)(1, &value, &value);
    return value;
}

static void lower_kernel(nnt_import *im, const nnt_op_def *op)
{
    nnt_element element = nnt_import_input(im, 0)->element;
    if (!nnt_import_fold(im, element, fold_by_kernel, op))
        nnt_import_set(im, 0, element, NNT_EMIT(im->graph, op, NULL, nnt_import_tensor(im, 0)));
}

void nnt_import_activation(nnt_import *im)
{
    lower_kernel(im, nnt_import_operator(im)->detail);
}

void nnt_import_gelu(nnt_import *im)
{
    const char *approximate = nnt_import_string(im, "approximate", "none");
    if (strcmp(approximate, "none") == 0)
        lower_kernel(im, &nnt_op_gelu);
    else if (strcmp(approximate, "tanh") == 0)
        lower_kernel(im, &nnt_op_tanh_gelu);
    else
        nnt_import_fail(im, "approximate is \"%s\", but must be none or tanh", approximate);
}

/* A formula whose operands after the first are numbers. */
typedef struct {
    nnt_formula formula;
    float b, c;
} curve;

static double fold_curve(const void *context, const double *operands, size_t count)
{
    (void)count;
    const curve *f = context;
    return nnt_formula_value(f->formula, operands[0], f->b, f->c);
}

static void lower_curve(nnt_import *im, curve f)
{
    if (nnt_import_fold(im, NNT_ELEMENT_FLOAT, fold_curve, &f))
        return;
    nnt_tensor *x = nnt_import_tensor(im, 0);
    nnt_tensor *b = nnt_emit_scalar(im->graph, f.b);
    nnt_tensor *c = f.formula == NNT_FORMULA_PRELU ? NULL : nnt_emit_scalar(im->graph, f.c);
    nnt_import_set(im, 0, NNT_ELEMENT_FLOAT, nnt_emit_formula(im->graph, f.formula, x, b, c));
}

static float parameter(nnt_import *im, const char *name, double otherwise)
{
    return (float)nnt_import_real(im, name, otherwise);
}

void nnt_import_leaky_relu(nnt_import *im)
{
    float alpha = parameter(im, "alpha", NNT_LEAKY_SLOPE);
    if (alpha == (float)NNT_LEAKY_SLOPE)
        lower_kernel(im, &nnt_op_leaky_relu);
    else
        lower_curve(im, (curve){NNT_FORMULA_PRELU, alpha, 0});
}

void nnt_import_elu(nnt_import *im)
{
    float alpha = parameter(im, "alpha", 1);
    if (alpha == 1)
        lower_kernel(im, &nnt_op_elu);
    else
        lower_curve(im, (curve){NNT_FORMULA_SCALED_ELU, alpha, 1});
}

/* ELU, with both its input and its output in units of alpha. */
void nnt_import_celu(nnt_import *im)
{
    float alpha = parameter(im, "alpha", 1);
    if (alpha <= 0)
        nnt_import_fail(im, "alpha is %g, but must be above 0", (double)alpha);
    nnt_tensor *x = nnt_emit_affine(im->graph, nnt_import_tensor(im, 0), 1 / alpha, 0);
    nnt_tensor *y = NNT_EMIT(im->graph, &nnt_op_elu, NULL, x);
    nnt_import_set(im, 0, NNT_ELEMENT_FLOAT, nnt_emit_affine(im->graph, y, alpha, 0));
}

void nnt_import_softsign(nnt_import *im)
{
    nnt_tensor *x = nnt_import_tensor(im, 0);
    nnt_tensor *size = nnt_emit_formula(im->graph, NNT_FORMULA_ABS, x, NULL, NULL);
    nnt_tensor *y = nnt_emit_divide(im->graph, x, nnt_emit_affine(im->graph, size, 1, 1));
    nnt_import_set(im, 0, NNT_ELEMENT_FLOAT, y);
}

void nnt_import_selu(nnt_import *im)
{
    float alpha = parameter(im, "alpha", NNT_SELU_ALPHA);
    float gamma = parameter(im, "gamma", NNT_SELU_SCALE);
    if (alpha == (float)NNT_SELU_ALPHA && gamma == (float)NNT_SELU_SCALE)
        lower_kernel(im, &nnt_op_selu);
    else
        lower_curve(im, (curve){NNT_FORMULA_SCALED_ELU, alpha, gamma});
}

void nnt_import_hard_sigmoid(nnt_import *im)
{
    float alpha = parameter(im, "alpha", 0.2);
    lower_curve(im, (curve){NNT_FORMULA_HARD_SIGMOID, alpha, parameter(im, "beta", 0.5)});
}

static nnt_tensor *swap_with_last(nnt_graph *graph, nnt_tensor *x, size_t axis)
{
    size_t last = x->type.shape.rank - 1;
    if (axis >= last)
        return x;
    nnt_permute_attrs swap = {{0, 1, 2, 3, 4, 5}};
    swap.axes[axis] = last;
    swap.axes[last] = axis;
    return NNT_EMIT(graph, &nnt_op_permute, &swap, x);
}

static nnt_tensor *emit_softmax(nnt_graph *graph, nnt_tensor *x, size_t axis)
{
    nnt_tensor *y = NNT_EMIT(graph, &nnt_op_softmax, NULL, swap_with_last(graph, x, axis));
    return swap_with_last(graph, y, axis);
}

/* Any shift gives the same result, so the maximum needs no gradient. */
static nnt_tensor *emit_log_softmax(nnt_graph *graph, nnt_tensor *x, size_t axis)
{
    nnt_tensor *most = nnt_emit_line(graph, x, (nnt_line_attrs){NNT_LINE_MAX, .axis = axis});
    x = nnt_emit_subtract(graph, x, NNT_EMIT(graph, &nnt_op_stop_gradient, NULL, most));
    nnt_tensor *powers = nnt_emit_formula(graph, NNT_FORMULA_EXP, x, NULL, NULL);
    nnt_tensor *sum = nnt_emit_sum(graph, powers, most->type.shape);
    return nnt_emit_subtract(graph, x, nnt_emit_formula(graph, NNT_FORMULA_LOG, sum, NULL, NULL));
}

static void lower_softmax(nnt_import *im, nnt_tensor *(*emit)(nnt_graph *, nnt_tensor *, size_t))
{
    bool joins_axes = im->network->opset < SOFTMAX_ONE_AXIS_OPSET;
    nnt_tensor *x = nnt_import_tensor(im, 0);
    nnt_shape shape = x->type.shape;
    int64_t given = nnt_import_integer(im, "axis", joins_axes ? 1 : -1);
    size_t axis = nnt_import_axis(im, given, shape.rank);
    if (nnt_import_failed(im))
        return;
    nnt_shape joined = shape;
    for (; joins_axes && joined.rank > axis + 1; joined.rank--)
        joined.dims[axis] *= joined.dims[joined.rank - 1];
    nnt_tensor *y = emit(im->graph, nnt_emit_reshape(im->graph, x, joined), axis);
    nnt_import_set(im, 0, NNT_ELEMENT_FLOAT, nnt_emit_reshape(im->graph, y, shape));
}

void nnt_import_softmax(nnt_import *im)
{
    lower_softmax(im, emit_softmax);
}

void nnt_import_log_softmax(nnt_import *im)
{
    lower_softmax(im, emit_log_softmax);
}
