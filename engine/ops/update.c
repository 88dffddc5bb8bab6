/* Optimizer steps and moving averages. */
#include "engine/ops/update.h"

#include <math.h>

static void apply_sgd(const void *update, size_t first, size_t count, const float *gradient)
{
    const nnt_update *u = update;
    u->span->sgd(count, u->rate, u->sgd.decay, gradient, u->w + first);
}

static void apply_momentum(const void *update, size_t first, size_t count, const float *gradient)
{
    const nnt_update *u = update;
    float *w = u->w + first;
    float *velocity = u->state[0] + first;
    u->span->combine(count, 1, gradient, u->sgd.momentum, velocity, velocity);
    if (u->sgd.decay != 0)
        u->span->combine(count, u->sgd.decay, w, 1, velocity, velocity);
    u->span->sgd(count, u->rate, 0, velocity, w);
}

static void apply_adam(const void *update, size_t first, size_t count, const float *gradient)
{
    const nnt_update *u = update;
    u->span->adam(count, &u->adam, gradient, u->w + first, u->state[0] + first,
                  u->state[1] + first);
}

static nnt_adam adam_at(const nnt_adam_attrs *attrs, const nnt_step *step)
{
    double updates = (double)step->iteration + 1;
    double correction1 = 1 - pow(attrs->beta1, updates);
    double root_correction2 = sqrt(1 - pow(attrs->beta2, updates));
    return (nnt_adam){
        .rate = (float)(step->learning_rate * root_correction2 / correction1),
        .beta1 = (float)attrs->beta1,
        .beta2 = (float)attrs->beta2,
        .epsilon = (float)(attrs->epsilon * (attrs->torch_ref ? root_correction2 : 1)),
        .decay = attrs->decay,
        .shrink = (float)(1 - step->learning_rate * attrs->decoupled_decay),
    };
}

nnt_update nnt_update_bind(const nnt_op_def *op, const void *attrs, const nnt_call *call,
                           size_t first_variable)
{
    nnt_update update = {
        .span = call->kernels->span,
        .w = call->in[first_variable],
        .rate = (float)call->step->learning_rate,
    };
    for (size_t i = 0; i + 2 < op->n_inputs; i++)
        update.state[i] = call->in[first_variable + 1 + i];
    if (op == &nnt_op_adam) {
        update.apply = apply_adam;
        update.adam = adam_at(attrs, call->step);
    } else {
        update.apply = op == &nnt_op_sgd ? apply_sgd : apply_momentum;
        update.sgd = *(const nnt_sgd_attrs *)attrs;
    }
    return update;
}

static void optimizer_span(const nnt_call *call, size_t first, size_t count)
{
    nnt_update update = nnt_update_bind(call->node->op, call->attrs, call, 1);
    update.apply(&update, first, count, nnt_in(call, 0) + first);
}

static void optimizer_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), optimizer_span);
}

bool nnt_op_updates_piecewise(const nnt_op_def *op)
{
    return op->run == optimizer_run;
}

const nnt_op_def nnt_op_sgd = {
    .name = "sgd",
    .n_inputs = 2,
    .attrs_bytes = sizeof(nnt_sgd_attrs),
    .flags = NNT_OP_UPDATE | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .run = optimizer_run,
};

const nnt_op_def nnt_op_sgd_momentum = {
    .name = "sgd_momentum",
    .n_inputs = 3,
    .attrs_bytes = sizeof(nnt_sgd_attrs),
    .flags = NNT_OP_UPDATE | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .run = optimizer_run,
};

const nnt_op_def nnt_op_adam = {
    .name = "adam",
    .n_inputs = 4,
    .attrs_bytes = sizeof(nnt_adam_attrs),
    .flags = NNT_OP_UPDATE | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .run = optimizer_run,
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
