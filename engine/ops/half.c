/* Rounding to binary16, and storage in it. */
#include "engine/ops/half.h"

#include "base/checked.h"

enum {
    UNPACKED_AT_ONCE = 1024
};

static void round_run(const nnt_call *call)
{
    nnt_call_unary(call, call->kernels->half->round);
}

static void round_build_grad(const nnt_grad *grad)
{
    const nnt_round_half_attrs *attrs = grad->attrs;
    grad->dx[0] = grad->dy[0];
    if (attrs->rounds_gradient)
        grad->dx[0] = NNT_EMIT(grad->graph, &nnt_op_round_half, attrs, grad->dy[0]);
}

const nnt_op_def nnt_op_round_half = {
    .name = "round_half",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_round_half_attrs),
    .infer = nnt_infer_like_input,
    .layout = nnt_layout_shared,
    .run = round_run,
    .build_grad = round_build_grad,
    .in_place_inputs = 1,
};

static int pack_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    size_t pairs = nnt_div_up(nnt_input_count(node, 0), 2);
    outputs[0] = (nnt_type){.shape = NNT_SHAPE(pairs), .dtype = NNT_INT32};
    return 1;
}

static void pack_span(const nnt_call *call, size_t first, size_t count)
{
    uint16_t *packed = call->out[0];
    call->kernels->half->pack(count, nnt_in(call, 0) + first, packed + first);
}

static void pack_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), pack_span);
}

const nnt_op_def nnt_op_pack_half = {
    .name = "pack_half",
    .n_inputs = 1,
    .flags = NNT_OP_NO_GRADIENT,
    .infer = pack_infer,
    .run = pack_run,
};

static int unpack_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = *(const nnt_type *)node->attrs;
    return 1;
}

static void unpack_span(const nnt_call *call, size_t first, size_t count)
{
    const uint16_t *packed = call->in[0];
    call->kernels->half->unpack(count, packed + first, nnt_out(call, 0) + first);
}

static void unpack_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_tensor_count(call->node->outputs[0]), unpack_span);
}

const nnt_op_def nnt_op_unpack_half = {
    .name = "unpack_half",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_type),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = unpack_infer,
    .run = unpack_run,
};

static void relu_grad_span(const nnt_call *call, size_t first, size_t count)
{
    const uint16_t *packed = call->in[1];
    float y[UNPACKED_AT_ONCE];
    for (size_t at = first; at < first + count; at += UNPACKED_AT_ONCE) {
        size_t length = nnt_min(UNPACKED_AT_ONCE, first + count - at);
        call->kernels->half->unpack(length, packed + at, y);
        call->kernels->span->relu_grad(length, nnt_in(call, 0) + at, y, nnt_out(call, 0) + at);
    }
}

static void relu_grad_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), relu_grad_span);
}

const nnt_op_def nnt_op_packed_relu_grad = {
    .name = "packed_relu_grad",
    .n_inputs = 2,
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_like_input,
    .run = relu_grad_run,
    .in_place_inputs = 1,
};
