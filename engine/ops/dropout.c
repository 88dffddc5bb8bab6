/* Dropout from counter-based random numbers. */
#include "engine/ops/dropout.h"

static void dropout_span(const nnt_call *call, size_t first, size_t count)
{
    const nnt_dropout_attrs *attrs = call->attrs;
    size_t counter = nnt_step_preceding(call->step, nnt_input_count(call->node, 0)) + first;
    call->kernels->span->dropout(count, nnt_step_key(call->step, attrs->stream), (uint32_t)counter,
                                 attrs->rate, nnt_in(call, 0) + first, nnt_out(call, 0) + first);
}

static void dropout_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), dropout_span);
}

static void dropout_build_grad(const nnt_grad *grad)
{
    grad->dx[0] = NNT_EMIT(grad->graph, &nnt_op_dropout, grad->attrs, grad->dy[0]);
}

const nnt_op_def nnt_op_dropout = {
    .name = "dropout",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_dropout_attrs),
    .infer = nnt_infer_like_input,
    /* The mask follows memory order, so a fixed layout keeps it the same under every plan. */
    .layout = nnt_layout_image,
    .run = dropout_run,
    .is_random = nnt_always_random,
    .build_grad = dropout_build_grad,
    .in_place_inputs = 1,
};
