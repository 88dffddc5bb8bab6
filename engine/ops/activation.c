/* Activations. A gradient comes from the output where it can, since the next layer keeps that
 * anyway and the input may then be overwritten. */
#include "engine/ops/activation.h"

/* Defines an op and its gradient from the span kernels `kind` and `kind`_grad. The latter reads
 * `kept`, which is x or y. */
#define DEFINE_ACTIVATION(kind, kept)                                                              \
    static void kind##_run(const nnt_call *call)                                                   \
    {                                                                                              \
        nnt_call_unary(call, call->kernels->span->kind);                                           \
    }                                                                                              \
    static void kind##_grad_run(const nnt_call *call)                                              \
    {                                                                                              \
        nnt_call_binary(call, call->kernels->span->kind##_grad);                                   \
    }                                                                                              \
    static void kind##_build_grad(const nnt_grad *grad)                                            \
    {                                                                                              \
        grad->dx[0] =                                                                              \
            NNT_EMIT(grad->graph, &nnt_op_##kind##_grad, NULL, grad->dy[0], grad->kept[0]);        \
    }                                                                                              \
    const nnt_op_def nnt_op_##kind = {                                                             \
        .name = #kind,                                                                             \
        .n_inputs = 1,                                                                             \
        .infer = nnt_infer_like_input,                                                             \
        .layout = nnt_layout_shared,                                                               \
        .run = kind##_run,                                                                         \
        .build_grad = kind##_build_grad,                                                           \
        .in_place_inputs = 1,                                                                      \
    };                                                                                             \
    const nnt_op_def nnt_op_##kind##_grad = {                                                      \
        .name = #kind "_grad",                                                                     \
        .n_inputs = 2,                                                                             \
        .flags = NNT_OP_NO_GRADIENT,                                                               \
        .infer = nnt_infer_like_input,                                                             \
        .run = kind##_grad_run,                                                                    \
        .in_place_inputs = 2,                                                                      \
    }

DEFINE_ACTIVATION(relu, y);
DEFINE_ACTIVATION(sigmoid, y);
DEFINE_ACTIVATION(tanh, y);
DEFINE_ACTIVATION(leaky_relu, y);
DEFINE_ACTIVATION(elu, y);
DEFINE_ACTIVATION(selu, y);
DEFINE_ACTIVATION(softplus, y);
DEFINE_ACTIVATION(swish, x);
DEFINE_ACTIVATION(gelu, x);
DEFINE_ACTIVATION(tanh_gelu, x);
DEFINE_ACTIVATION(sigmoid_gelu, x);
DEFINE_ACTIVATION(mish, x);

static size_t columns_of(const nnt_call *call)
{
    return nnt_shape_last(nnt_input_shape(call->node, 0));
}

static void run_by_rows(const nnt_call *call, nnt_span_fn *run)
{
    nnt_call_rows(call, nnt_input_count(call->node, 0) / columns_of(call), columns_of(call), run);
}

static void softmax_rows(const nnt_call *call, size_t first, size_t rows)
{
    size_t offset = first * columns_of(call);
    call->kernels->span->softmax(rows, columns_of(call), nnt_in(call, 0) + offset,
                                 nnt_out(call, 0) + offset);
}

static void softmax_run(const nnt_call *call)
{
    run_by_rows(call, softmax_rows);
}

static void softmax_build_grad(const nnt_grad *grad)
{
    grad->dx[0] = NNT_EMIT(grad->graph, &nnt_op_softmax_grad, NULL, grad->dy[0], grad->y[0]);
}

const nnt_op_def nnt_op_softmax = {
    .name = "softmax",
    .n_inputs = 1,
    .infer = nnt_infer_like_input,
    .run = softmax_run,
    .build_grad = softmax_build_grad,
    .in_place_inputs = 1,
};

static void softmax_grad_rows(const nnt_call *call, size_t first, size_t rows)
{
    size_t offset = first * columns_of(call);
    call->kernels->span->softmax_grad(rows, columns_of(call), nnt_in(call, 0) + offset,
                                      nnt_in(call, 1) + offset, nnt_out(call, 0) + offset);
}

static void softmax_grad_run(const nnt_call *call)
{
    run_by_rows(call, softmax_grad_rows);
}

const nnt_op_def nnt_op_softmax_grad = {
    .name = "softmax_grad",
    .n_inputs = 2,
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_like_input,
    .run = softmax_grad_run,
    .in_place_inputs = 1,
};
