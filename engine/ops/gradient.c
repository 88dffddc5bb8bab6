/* Conditions gradients, and gates updates. */
#include "engine/ops/gradient.h"

#include <math.h>

/* Added to a norm before dividing by it, as NNTrainer and PyTorch do. */
#define CLIP_EPSILON 1e-6

#define GATE_FLAGS (NNT_OP_GATE | NNT_OP_RESULT | NNT_OP_NO_GRADIENT)

static void scale_span(const nnt_call *call, size_t first, size_t count, double factor)
{
    call->kernels->span->affine(count, (float)factor, 0, nnt_in(call, 0) + first,
                                nnt_out(call, 0) + first);
}

static void loss_scale_span(const nnt_call *call, size_t first, size_t count)
{
    const nnt_loss_scale_attrs *attrs = call->attrs;
    double scale = call->step->loss_scale > 0 ? call->step->loss_scale : attrs->first_scale;
    scale_span(call, first, count, attrs->divide ? 1 / scale : scale);
}

static void loss_scale_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), loss_scale_span);
}

const nnt_op_def nnt_op_loss_scale = {
    .name = "loss_scale",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_loss_scale_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_like_input,
    .run = loss_scale_run,
    .in_place_inputs = 1,
};

static int squared_norm_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)node;
    (void)err;
    outputs[0] = nnt_type_of_floats(NNT_SHAPE(1));
    return 1;
}

static double squared_norm_span(const nnt_call *call, size_t first, size_t count)
{
    const float *x = nnt_in(call, 0) + first;
    return call->kernels->span->dot(count, x, x);
}

static void squared_norm_run(const nnt_call *call)
{
    *nnt_out(call, 0) = (float)nnt_call_sum(call, squared_norm_span);
}

const nnt_op_def nnt_op_squared_norm = {
    .name = "squared_norm",
    .n_inputs = 1,
    .flags = NNT_OP_NO_GRADIENT,
    .infer = squared_norm_infer,
    .scratch = nnt_scratch_for_sum,
    .run = squared_norm_run,
};

static void clip_span(const nnt_call *call, size_t first, size_t count)
{
    double limit = *(const float *)call->attrs;
    double norm = sqrt((double)*nnt_in(call, 1)) + CLIP_EPSILON;
    scale_span(call, first, count, norm > limit ? limit / norm : 1);
}

static void clip_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), clip_span);
}

const nnt_op_def nnt_op_clip_by_norm = {
    .name = "clip_by_norm",
    .n_inputs = 2,
    .attrs_bytes = sizeof(float),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_like_input,
    .run = clip_run,
    .in_place_inputs = 1,
};

static void sum_gradient_span(const nnt_call *call, size_t first, size_t count)
{
    const nnt_update_part *part = &call->step->part;
    float share = part->share > 0 ? (float)part->share : 1;
    const float *gradient = nnt_in(call, 0) + first;
    float *sum = nnt_in(call, 1) + first;
    if (part->index == 0)
        call->kernels->span->affine(count, share, 0, gradient, sum);
    else
        call->kernels->span->combine(count, share, gradient, 1, sum, sum);
}

static void sum_gradient_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), sum_gradient_span);
}

const nnt_op_def nnt_op_sum_gradient = {
    .name = "sum_gradient",
    .n_inputs = 2,
    .flags = NNT_OP_UPDATE | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .run = sum_gradient_run,
};

static void end_on_overflow_run(const nnt_call *call)
{
    if (!isfinite(*nnt_in(call, 0)))
        call->step->flow = NNT_FLOW_OVERFLOWED;
}

const nnt_op_def nnt_op_end_on_overflow = {
    .name = "end_on_overflow",
    .n_inputs = 1,
    .flags = GATE_FLAGS,
    .infer = nnt_infer_no_outputs,
    .run = end_on_overflow_run,
};

static void end_if_partial_run(const nnt_call *call)
{
    if (call->step->part.more_follow)
        call->step->flow = NNT_FLOW_ENDED;
}

const nnt_op_def nnt_op_end_if_partial = {
    .name = "end_if_partial",
    .flags = GATE_FLAGS,
    .infer = nnt_infer_no_outputs,
    .run = end_if_partial_run,
};

static void hold_if_small_run(const nnt_call *call)
{
    double threshold = *(const double *)call->attrs;
    double change = call->step->learning_rate * sqrt((double)*nnt_in(call, 0));
    bool small = change < threshold * sqrt((double)*nnt_in(call, 1));
    call->step->flow = small ? NNT_FLOW_HOLDING : NNT_FLOW_RUNNING;
}

const nnt_op_def nnt_op_hold_if_small = {
    .name = "hold_if_small",
    .n_inputs = 2,
    .attrs_bytes = sizeof(double),
    .flags = GATE_FLAGS,
    .infer = nnt_infer_no_outputs,
    .run = hold_if_small_run,
};
