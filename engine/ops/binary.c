/* Arithmetic on two operands. One that broadcasts is repeated a chunk at a time on the stack, so
 * that the kernels see long spans however short its last axis is. */
#include "engine/ops/binary.h"

#include "base/checked.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/unary.h"

enum {
    CHUNK_ELEMENTS = 2048
};

static int binary_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    const nnt_shape *a = nnt_input_shape(node, 0);
    const nnt_shape *b = nnt_input_shape(node, 1);
    outputs[0] = node->inputs[0]->type;
    if (!nnt_shape_broadcast(a, b, &outputs[0].shape))
        return nnt_fail(err, -EINVAL,
                        "its inputs have the shapes %s and %s, but along each axis they must be "
                        "equal or one must be 1",
                        NNT_SHAPE_TEXT(*a), NNT_SHAPE_TEXT(*b));
    return 1;
}

static const float *operand_chunk(const nnt_call *call, size_t input, size_t first, size_t count,
                                  float *buffer)
{
    return nnt_broadcast_view(&call->node->outputs[0]->type, nnt_input_shape(call->node, input),
                              nnt_in(call, input), first, count, buffer);
}

static void binary_span(const nnt_call *call, size_t first, size_t count, nnt_binary_kernel *kernel)
{
    float buffers[2][CHUNK_ELEMENTS];
    for (size_t at = first; at < first + count; at += CHUNK_ELEMENTS) {
        size_t length = nnt_min(CHUNK_ELEMENTS, first + count - at);
        kernel(length, operand_chunk(call, 0, at, length, buffers[0]),
               operand_chunk(call, 1, at, length, buffers[1]), nnt_out(call, 0) + at);
    }
}

/* Defines an op from a span kernel and the rule `kind`_build_grad. */
#define DEFINE_BINARY(kind, kernel)                                                                \
    static void kind##_span(const nnt_call *call, size_t first, size_t count)                      \
    {                                                                                              \
        binary_span(call, first, count, call->kernels->span->kernel);                              \
    }                                                                                              \
    static void kind##_run(const nnt_call *call)                                                   \
    {                                                                                              \
        nnt_call_spans(call, nnt_tensor_count(call->node->outputs[0]), kind##_span);               \
    }                                                                                              \
    const nnt_op_def nnt_op_##kind = {                                                             \
        .name = #kind,                                                                             \
        .n_inputs = 2,                                                                             \
        .infer = binary_infer,                                                                     \
        .layout = nnt_layout_shared,                                                               \
        .run = kind##_run,                                                                         \
        .build_grad = kind##_build_grad,                                                           \
        .in_place_inputs = 2,                                                                      \
    }

/* Sums a gradient that has the result's shape over the axes along which an operand was repeated. */
static nnt_tensor *sum_back(const nnt_grad *grad, size_t input, nnt_tensor *gradient)
{
    return nnt_emit_sum(grad->graph, gradient, grad->x[input]->type.shape);
}

static void broadcast_add_build_grad(const nnt_grad *grad)
{
    for (size_t i = 0; i < 2; i++) {
        if (grad->wanted[i])
            grad->dx[i] = sum_back(grad, i, grad->dy[0]);
    }
}

static void subtract_build_grad(const nnt_grad *grad)
{
    broadcast_add_build_grad(grad);
    if (grad->wanted[1])
        grad->dx[1] = nnt_emit_affine(grad->graph, grad->dx[1], -1, 0);
}

static void multiply_build_grad(const nnt_grad *grad)
{
    for (size_t i = 0; i < 2; i++) {
        if (grad->wanted[i])
            grad->dx[i] =
                sum_back(grad, i, nnt_emit_multiply(grad->graph, grad->dy[0], grad->x[1 - i]));
    }
}

/* The divisor's gradient is -(dy / b) y, since -dy a / b^2 would overflow sooner. */
static void divide_build_grad(const nnt_grad *grad)
{
    nnt_tensor *quotient = nnt_emit_divide(grad->graph, grad->dy[0], grad->x[1]);
    if (grad->wanted[0])
        grad->dx[0] = sum_back(grad, 0, quotient);
    if (grad->wanted[1]) {
        nnt_tensor *product = nnt_emit_multiply(grad->graph, quotient, grad->y[0]);
        grad->dx[1] = nnt_emit_affine(grad->graph, sum_back(grad, 1, product), -1, 0);
    }
}

DEFINE_BINARY(broadcast_add, add);
DEFINE_BINARY(subtract, subtract);
DEFINE_BINARY(multiply, multiply);
DEFINE_BINARY(divide, divide);

static nnt_tensor *emit_aligned(nnt_graph *graph, const nnt_op_def *op, nnt_tensor *a,
                                nnt_tensor *b)
{
    a = nnt_emit_rank(graph, a, b->type.shape.rank);
    b = nnt_emit_rank(graph, b, a->type.shape.rank);
    return NNT_EMIT(graph, op, NULL, a, b);
}

nnt_tensor *nnt_emit_add(nnt_graph *graph, nnt_tensor *a, nnt_tensor *b)
{
    bool same = nnt_shape_equal(&a->type.shape, &b->type.shape);
    return emit_aligned(graph, same ? &nnt_op_add : &nnt_op_broadcast_add, a, b);
}

nnt_tensor *nnt_emit_subtract(nnt_graph *graph, nnt_tensor *a, nnt_tensor *b)
{
    return emit_aligned(graph, &nnt_op_subtract, a, b);
}

nnt_tensor *nnt_emit_multiply(nnt_graph *graph, nnt_tensor *a, nnt_tensor *b)
{
    return emit_aligned(graph, &nnt_op_multiply, a, b);
}

nnt_tensor *nnt_emit_divide(nnt_graph *graph, nnt_tensor *a, nnt_tensor *b)
{
    return emit_aligned(graph, &nnt_op_divide, a, b);
}
