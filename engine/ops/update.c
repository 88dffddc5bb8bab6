/* Optimizer steps and moving averages. */
#include "engine/ops/update.h"

#include <math.h>

static void sgd_span(const nnt_call *call, size_t first, size_t count)
{
    const nnt_sgd_attrs *attrs = call->attrs;
    call->kernels->span->sgd(count, (float)call->step->learning_rate, attrs->decay,
                             nnt_in(call, 0) + first, nnt_in(call, 1) + first);
}

static void sgd_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), sgd_span);
}

const nnt_op_def nnt_op_sgd = {
    .name = "sgd",
    .n_inputs = 2,
    .attrs_bytes = sizeof(nnt_sgd_attrs),
    .flags = NNT_OP_UPDATE | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .run = sgd_run,
};

static void sgd_momentum_span(const nnt_call *call, size_t first, size_t count)
{
    const nnt_sgd_attrs *attrs = call->attrs;
    const nnt_span_kernels *span = call->kernels->span;
    float *w = nnt_in(call, 1) + first;
    float *velocity = nnt_in(call, 2) + first;
    span->combine(count, 1, nnt_in(call, 0) + first, attrs->momentum, velocity, velocity);
    if (attrs->decay != 0)
        span->combine(count, attrs->decay, w, 1, velocity, velocity);
    span->sgd(count, (float)call->step->learning_rate, 0, velocity, w);
}

static void sgd_momentum_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), sgd_momentum_span);
}

const nnt_op_def nnt_op_sgd_momentum = {
    .name = "sgd_momentum",
    .n_inputs = 3,
    .attrs_bytes = sizeof(nnt_sgd_attrs),
    .flags = NNT_OP_UPDATE | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .run = sgd_momentum_run,
};

static void adam_span(const nnt_call *call, size_t first, size_t count)
{
    const nnt_adam_attrs *attrs = call->attrs;
    double updates = (double)call->step->iteration + 1;
    double correction1 = 1 - pow(attrs->beta1, updates);
    double root_correction2 = sqrt(1 - pow(attrs->beta2, updates));
    nnt_adam adam = {
        .rate = (float)(call->step->learning_rate * root_correction2 / correction1),
        .beta1 = (float)attrs->beta1,
        .beta2 = (float)attrs->beta2,
        .epsilon = (float)(attrs->epsilon * (attrs->torch_ref ? root_correction2 : 1)),
        .decay = attrs->decay,
        .shrink = (float)(1 - call->step->learning_rate * attrs->decoupled_decay),
    };
    call->kernels->span->adam(count, &adam, nnt_in(call, 0) + first, nnt_in(call, 1) + first,
                              nnt_in(call, 2) + first, nnt_in(call, 3) + first);
}

static void adam_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), adam_span);
}

const nnt_op_def nnt_op_adam = {
    .name = "adam",
    .n_inputs = 4,
    .attrs_bytes = sizeof(nnt_adam_attrs),
    .flags = NNT_OP_UPDATE | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .run = adam_run,
};

static void moving_average_run(const nnt_call *call)
{
    double momentum = *(const double *)call->attrs;
    call->kernels->span->combine(nnt_input_count(call->node, 0), (float)(1 - momentum), call->in[0],
                                 (float)momentum, call->in[1], call->in[1]);
}

const nnt_op_def nnt_op_moving_average = {
    .name = "moving_average",
    .n_inputs = 2,
    .attrs_bytes = sizeof(double),
    .flags = NNT_OP_UPDATE | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .run = moving_average_run,
};
