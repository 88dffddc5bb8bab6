/* Moves data between a program and its step. */
#include "engine/ops/boundary.h"

#include <string.h>

#include "base/checked.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/class_tally.h"
#include "engine/ops/labels.h"

static int input_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    const nnt_input_attrs *attrs = node->attrs;
    outputs[0] = attrs->type;
    return 1;
}

static size_t sample_elements(const nnt_shape *batch)
{
    return nnt_shape_count(batch) / batch->dims[0];
}

/* Sources give row-major samples, so for any other layout each thread stages one in cache. */
static size_t input_scratch(const nnt_node *node, const nnt_target *target)
{
    const nnt_type *type = &node->outputs[0]->type;
    if (nnt_type_same_order(type, NNT_ROW_MAJOR))
        return 0;
    return target->threads * sample_elements(&type->shape) * sizeof(float);
}

static void read_sample(void *context, size_t sample, size_t thread)
{
    const nnt_call *call = context;
    const nnt_input_attrs *attrs = call->attrs;
    const nnt_source *source = call->step->source;
    size_t count = sample_elements(&attrs->type.shape);
    float *out = nnt_out(call, 0) + sample * count;
    float *staged = call->workers.scratch ? (float *)call->workers.scratch + thread * count : out;

    nnt_error err;
    if (source->read(source, attrs->slot, call->step->position + sample, thread, staged, &err) <
        0) {
        nnt_step_fail(call->step, &err);
    } else if (staged != out) {
        size_t channels = attrs->type.shape.dims[1];
        size_t pixels = count / channels;
        call->kernels->span->transpose(channels, pixels, staged, pixels, out, channels);
    }
}

static void input_run(const nnt_call *call)
{
    const nnt_input_attrs *attrs = call->attrs;
    nnt_pool_run(call->workers.pool, attrs->type.shape.dims[0], read_sample, (void *)call);
}

const nnt_op_def nnt_op_input = {
    .name = "input",
    .attrs_bytes = sizeof(nnt_input_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = input_infer,
    .scratch = input_scratch,
    .run = input_run,
};

static void output_run(const nnt_call *call)
{
    const size_t *index = call->attrs;
    memcpy(call->step->outputs[*index], call->in[0], nnt_type_bytes(&call->node->inputs[0]->type));
}

const nnt_op_def nnt_op_output = {
    .name = "output",
    .n_inputs = 1,
    .attrs_bytes = sizeof(size_t),
    .flags = NNT_OP_RESULT | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .run = output_run,
};

static void input_gradient_run(const nnt_call *call)
{
    const nnt_step *step = call->step;
    size_t count = nnt_input_count(call->node, 0);
    float *out = step->input_gradients[*(const size_t *)call->attrs];
    call->kernels->span->affine(count, (float)step->part.share, 0, nnt_in(call, 0),
                                out + nnt_step_preceding(step, count));
}

const nnt_op_def nnt_op_input_gradient = {
    .name = "input_gradient",
    .n_inputs = 1,
    .attrs_bytes = sizeof(size_t),
    .flags = NNT_OP_RESULT | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .run = input_gradient_run,
};

static void report_loss_run(const nnt_call *call)
{
    call->step->loss += *nnt_in(call, 0);
}

static void report_loss_build_grad(const nnt_grad *grad)
{
    grad->dx[0] = nnt_emit_fill(grad->graph, &grad->x[0]->type, 1);
}

const nnt_op_def nnt_op_report_loss = {
    .name = "report_loss",
    .n_inputs = 1,
    .flags = NNT_OP_RESULT,
    .infer = nnt_infer_no_outputs,
    .run = report_loss_run,
    .build_grad = report_loss_build_grad,
};

static void count_correct_rows(const nnt_call *call, size_t first, size_t samples)
{
    size_t count = sample_elements(nnt_input_shape(call->node, 0));
    size_t correct = 0;
    for (size_t sample = first; sample < first + samples; sample++) {
        size_t predicted = nnt_class_of_row(nnt_in(call, 0) + sample * count, count);
        correct += predicted == nnt_class_of_row(nnt_in(call, 1) + sample * count, count);
    }
    atomic_fetch_add((atomic_size_t *)call->workers.scratch, correct);
}

static size_t count_correct_scratch(const nnt_node *node, const nnt_target *target)
{
    (void)node;
    (void)target;
    return sizeof(atomic_size_t);
}

static void count_correct_run(const nnt_call *call)
{
    const nnt_shape *shape = nnt_input_shape(call->node, 0);
    atomic_size_t *correct = call->workers.scratch;
    atomic_init(correct, 0);
    nnt_call_rows(call, shape->dims[0], sample_elements(shape), count_correct_rows);
    call->step->correct += *correct;
    if (call->step->tally)
        nnt_class_tally_add_rows(call->step->tally, nnt_in(call, 0), nnt_in(call, 1),
                                 nnt_input_count(call->node, 0));
}

const nnt_op_def nnt_op_count_correct = {
    .name = "count_correct",
    .n_inputs = 2,
    .flags = NNT_OP_RESULT | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .scratch = count_correct_scratch,
    .run = count_correct_run,
};
