/* The pieces that op definitions share. */
#include "engine/ops/op.h"

#include "base/checked.h"

int nnt_infer_no_outputs(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)node;
    (void)outputs;
    (void)err;
    return 0;
}

bool nnt_always_random(const nnt_node *node)
{
    (void)node;
    return true;
}

int nnt_infer_like_input(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = node->inputs[0]->type;
    return 1;
}

int nnt_infer_elementwise(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    const nnt_shape *first = nnt_input_shape(node, 0);
    for (size_t i = 1; i < node->n_inputs; i++) {
        const nnt_shape *other = nnt_input_shape(node, i);
        if (!nnt_shape_equal(first, other))
            return nnt_fail(err, -EINVAL, "its inputs must have one shape, but have %s and %s",
                            NNT_SHAPE_TEXT(nnt_shape_of_sample(first)),
                            NNT_SHAPE_TEXT(nnt_shape_of_sample(other)));
    }
    return nnt_infer_like_input(node, outputs, err);
}

nnt_layout nnt_layout_shared(const nnt_node *node, size_t input)
{
    (void)input;
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i] && node->inputs[i]->type.layout != NNT_ROW_MAJOR)
            return node->inputs[i]->type.layout;
    }
    return NNT_ROW_MAJOR;
}

nnt_layout nnt_layout_image(const nnt_node *node, size_t input)
{
    return nnt_input_shape(node, input)->rank == 4 ? NNT_CHANNELS_LAST : NNT_ROW_MAJOR;
}

/* One of the four functions is set. */
typedef struct {
    const nnt_call *call;
    size_t count;
    size_t per_task;
    nnt_span_fn *span;
    nnt_span_sum_fn *sum;
    nnt_unary_kernel *unary;
    nnt_binary_kernel *binary;
} span_job;

static void span_task(void *context, size_t task, size_t thread)
{
    (void)thread;
    const span_job *job = context;
    const nnt_call *call = job->call;
    size_t first = task * job->per_task;
    size_t count = nnt_min(job->per_task, job->count - first);
    if (job->span)
        job->span(call, first, count);
    else if (job->sum)
        ((double *)call->workers.scratch)[task] = job->sum(call, first, count);
    else if (job->unary)
        job->unary(count, nnt_in(call, 0) + first, nnt_out(call, 0) + first);
    else
        job->binary(count, nnt_in(call, 0) + first, nnt_in(call, 1) + first,
                    nnt_out(call, 0) + first);
}

static size_t run_spans(span_job job)
{
    size_t tasks = nnt_div_up(job.count, job.per_task);
    nnt_pool_run(job.call->workers.pool, tasks, span_task, &job);
    return tasks;
}

void nnt_call_spans(const nnt_call *call, size_t count, nnt_span_fn *run)
{
    run_spans((span_job){call, count, NNT_SPAN_ELEMENTS, .span = run});
}

void nnt_call_rows(const nnt_call *call, size_t rows, size_t columns, nnt_span_fn *run)
{
    run_spans((span_job){call, rows, nnt_div_up(NNT_SPAN_ELEMENTS, columns), .span = run});
}

void nnt_call_unary(const nnt_call *call, nnt_unary_kernel *kernel)
{
    run_spans((span_job){call, nnt_input_count(call->node, 0), NNT_SPAN_ELEMENTS, .unary = kernel});
}

void nnt_call_binary(const nnt_call *call, nnt_binary_kernel *kernel)
{
    size_t count = nnt_input_count(call->node, 0);
    run_spans((span_job){call, count, NNT_SPAN_ELEMENTS, .binary = kernel});
}

size_t nnt_scratch_for_sum(const nnt_node *node, const nnt_target *target)
{
    (void)target;
    return nnt_div_up(nnt_input_count(node, 0), NNT_SPAN_ELEMENTS) * sizeof(double);
}

double nnt_call_sum(const nnt_call *call, nnt_span_sum_fn *run)
{
    size_t count = nnt_input_count(call->node, 0);
    size_t tasks = run_spans((span_job){call, count, NNT_SPAN_ELEMENTS, .sum = run});
    const double *partial = call->workers.scratch;
    double sum = 0;
    for (size_t task = 0; task < tasks; task++)
        sum += partial[task];
    return sum;
}
