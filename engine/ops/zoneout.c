/* Zoneout. A random mask is never stored: the gradients are the same op, drawing it again. */
#include "engine/ops/zoneout.h"

#include "engine/ops/dropout.h"

enum {
    NEW,
    OLD,
    MASK,
};

static int zoneout_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    const nnt_zoneout_attrs *attrs = node->attrs;
    const nnt_tensor *state = node->inputs[NEW] ? node->inputs[NEW] : node->inputs[OLD];
    if (!state)
        return nnt_fail(err, -EINVAL, "zoneout needs a new or an old state");
    const nnt_shape *shape = &state->type.shape;
    if (node->inputs[OLD] && !nnt_shape_equal(shape, nnt_input_shape(node, OLD)))
        return nnt_fail(err, -EINVAL, "its old state has the shape %s, but the new one has %s",
                        NNT_SHAPE_TEXT(*nnt_input_shape(node, OLD)), NNT_SHAPE_TEXT(*shape));
    size_t end = attrs->mask_first + nnt_shape_count(shape);
    if (node->inputs[MASK] && end > nnt_input_count(node, MASK))
        return nnt_fail(err, -EINVAL, "its mask has %zu elements, but needs %zu",
                        nnt_input_count(node, MASK), end);
    outputs[0] = nnt_type_of_floats(*shape);
    return 1;
}

static void zoneout_span(const nnt_call *call, size_t first, size_t count)
{
    const nnt_zoneout_attrs *attrs = call->attrs;
    const float *fresh = nnt_in(call, NEW);
    const float *old = nnt_in(call, OLD);
    const float *mask = nnt_in(call, MASK);
    float *y = nnt_out(call, 0);
    size_t preceding = nnt_step_preceding(call->step, nnt_tensor_count(call->node->outputs[0]));
    if (mask)
        mask += attrs->mask_first + preceding;
    else
        call->kernels->span->uniform(count, nnt_step_key(call->step, attrs->stream),
                                     (uint32_t)(preceding + first), y + first);
    for (size_t i = first; i < first + count; i++) {
        float share = mask ? mask[i] : (float)(y[i] >= attrs->rate);
        y[i] = (fresh ? share * fresh[i] : 0) + (old ? (1 - share) * old[i] : 0);
    }
}

static void zoneout_run(const nnt_call *call)
{
    const nnt_zoneout_attrs *attrs = call->attrs;
    size_t count = nnt_tensor_count(call->node->outputs[0]);
    size_t end = attrs->mask_first + nnt_step_preceding(call->step, count) + count;
    if (call->in[MASK] && end > nnt_input_count(call->node, MASK)) {
        nnt_error err;
        (void)nnt_fail(&err, -EINVAL, "layer %s: its masks are for a smaller batch",
                       call->node->layer);
        nnt_step_fail(call->step, &err);
        return;
    }
    nnt_call_spans(call, count, zoneout_span);
}

static void zoneout_build_grad(const nnt_grad *grad)
{
    nnt_tensor *dy = grad->dy[0];
    nnt_tensor *mask = grad->x[MASK];
    grad->dx[NEW] = NNT_EMIT(grad->graph, &nnt_op_zoneout, grad->attrs, dy, NULL, mask);
    grad->dx[OLD] = NNT_EMIT(grad->graph, &nnt_op_zoneout, grad->attrs, NULL, dy, mask);
}

const nnt_op_def nnt_op_zoneout = {
    .name = "zoneout",
    .n_inputs = 3,
    .attrs_bytes = sizeof(nnt_zoneout_attrs),
    .infer = zoneout_infer,
    .run = zoneout_run,
    .is_random = nnt_always_random,
    .build_grad = zoneout_build_grad,
};
