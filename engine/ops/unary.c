/* Functions of one operand, whose gradients are made of ordinary arithmetic. */
#include "engine/ops/unary.h"

#include <math.h>

#include "engine/ops/binary.h"

/* Defines an op from the functions `kind`_span and `kind`_build_grad. */
#define DEFINE_UNARY(kind, size_of_attrs)                                                          \
    static void kind##_run(const nnt_call *call)                                                   \
    {                                                                                              \
        nnt_call_spans(call, nnt_input_count(call->node, 0), kind##_span);                         \
    }                                                                                              \
    const nnt_op_def nnt_op_##kind = {                                                             \
        .name = #kind,                                                                             \
        .n_inputs = 1,                                                                             \
        .attrs_bytes = (size_of_attrs),                                                            \
        .infer = nnt_infer_like_input,                                                             \
        .layout = nnt_layout_shared,                                                               \
        .run = kind##_run,                                                                         \
        .build_grad = kind##_build_grad,                                                           \
        .in_place_inputs = 1,                                                                      \
    }

/* dx = factor slope dy */
static void set_gradient(const nnt_grad *grad, float factor, nnt_tensor *slope)
{
    nnt_tensor *product = nnt_emit_multiply(grad->graph, grad->dy[0], slope);
    grad->dx[0] = nnt_emit_affine(grad->graph, product, factor, 0);
}

static void affine_span(const nnt_call *call, size_t first, size_t count)
{
    const nnt_affine_attrs *attrs = call->attrs;
    call->kernels->span->affine(count, attrs->scale, attrs->shift, nnt_in(call, 0) + first,
                                nnt_out(call, 0) + first);
}

static void affine_build_grad(const nnt_grad *grad)
{
    const nnt_affine_attrs *attrs = grad->attrs;
    grad->dx[0] = nnt_emit_affine(grad->graph, grad->dy[0], attrs->scale, 0);
}

DEFINE_UNARY(affine, sizeof(nnt_affine_attrs));

nnt_tensor *nnt_emit_affine(nnt_graph *graph, nnt_tensor *x, float scale, float shift)
{
    nnt_affine_attrs attrs = {scale, shift};
    return scale == 1 && shift == 0 ? x : NNT_EMIT(graph, &nnt_op_affine, &attrs, x);
}

static void sqrt_span(const nnt_call *call, size_t first, size_t count)
{
    call->kernels->span->sqrt(count, nnt_in(call, 0) + first, nnt_out(call, 0) + first);
}

static void sqrt_build_grad(const nnt_grad *grad)
{
    nnt_tensor *quotient = nnt_emit_divide(grad->graph, grad->dy[0], grad->y[0]);
    grad->dx[0] = nnt_emit_affine(grad->graph, quotient, 0.5F, 0);
}

DEFINE_UNARY(sqrt, 0);

static void pow_span(const nnt_call *call, size_t first, size_t count)
{
    float exponent = *(const float *)call->attrs;
    for (size_t i = first; i < first + count; i++)
        nnt_out(call, 0)[i] = powf(nnt_in(call, 0)[i], exponent);
}

static void pow_build_grad(const nnt_grad *grad)
{
    float exponent = *(const float *)grad->attrs;
    /* The general rule would make the slope of x^0 at 0 a NaN. */
    if (exponent == 0)
        grad->dx[0] = nnt_emit_affine(grad->graph, grad->dy[0], 0, 0);
    else
        set_gradient(grad, exponent, nnt_emit_pow(grad->graph, grad->x[0], exponent - 1));
}

DEFINE_UNARY(pow, sizeof(float));

nnt_tensor *nnt_emit_pow(nnt_graph *graph, nnt_tensor *x, float exponent)
{
    if (exponent == 1)
        return x;
    if (exponent == 2)
        return nnt_emit_multiply(graph, x, x);
    if (exponent == 3)
        return nnt_emit_multiply(graph, nnt_emit_multiply(graph, x, x), x);
    if (exponent == 0.5F)
        return NNT_EMIT(graph, &nnt_op_sqrt, NULL, x);
    return NNT_EMIT(graph, &nnt_op_pow, &exponent, x);
}

static void map_span(const nnt_call *call, size_t first, size_t count, float (*function)(float))
{
    for (size_t i = first; i < first + count; i++)
        nnt_out(call, 0)[i] = function(nnt_in(call, 0)[i]);
}

static void sin_span(const nnt_call *call, size_t first, size_t count)
{
    map_span(call, first, count, sinf);
}

static void sin_build_grad(const nnt_grad *grad)
{
    set_gradient(grad, 1, NNT_EMIT(grad->graph, &nnt_op_cos, NULL, grad->x[0]));
}

DEFINE_UNARY(sin, 0);

static void cos_span(const nnt_call *call, size_t first, size_t count)
{
    map_span(call, first, count, cosf);
}

static void cos_build_grad(const nnt_grad *grad)
{
    set_gradient(grad, -1, NNT_EMIT(grad->graph, &nnt_op_sin, NULL, grad->x[0]));
}

DEFINE_UNARY(cos, 0);

static void tan_span(const nnt_call *call, size_t first, size_t count)
{
    map_span(call, first, count, tanf);
}

static void tan_build_grad(const nnt_grad *grad)
{
    nnt_tensor *square = nnt_emit_pow(grad->graph, grad->y[0], 2);
    set_gradient(grad, 1, nnt_emit_affine(grad->graph, square, 1, 1));
}

DEFINE_UNARY(tan, 0);
