/* Spreads the normalisation of rows over the pool. */
#include "engine/ops/layer_norm.h"

#include <string.h>

#include "base/checked.h"

enum {
    /* Rows are added to and normalised in runs that stay in the first-level cache in between. */
    RUN_ELEMENTS = 2048
};

static size_t rows_per_run(size_t columns)
{
    return nnt_round_up(nnt_div_up(RUN_ELEMENTS, columns), 4);
}

/* The op and its gradient both take gamma as input 1. */
static size_t columns_of(const nnt_node *node)
{
    return nnt_input_count(node, 1);
}

static size_t rows_of(const nnt_node *node)
{
    return nnt_input_count(node, 0) / columns_of(node);
}

static nnt_row_norm norm_of(const nnt_call *call, const float *beta)
{
    const nnt_layer_norm_attrs *attrs = call->attrs;
    return (nnt_row_norm){columns_of(call->node), attrs->epsilon, attrs->centered, call->in[1],
                          beta};
}

static void normalize_rows(const nnt_call *call, size_t first, size_t count)
{
    nnt_row_norm norm = norm_of(call, call->in[2]);
    size_t at = first * norm.columns;
    call->kernels->row_norm->forward(&norm, count, nnt_in(call, 0) + at, nnt_out(call, 0) + at);
}

static void layer_norm_run(const nnt_call *call)
{
    nnt_call_rows(call, rows_of(call->node), columns_of(call->node), normalize_rows);
}

static void layer_norm_build_grad(const nnt_grad *grad)
{
    nnt_tensor *dgamma = NNT_EMIT(grad->graph, &nnt_op_layer_norm_grad, grad->attrs, grad->dy[0],
                                  grad->x[1], grad->x[0], NULL);
    grad->dx[1] = dgamma;
    grad->dx[2] = nnt_tensor_sibling(dgamma, 1);
    grad->dx[0] = nnt_tensor_sibling(dgamma, 2);
}

const nnt_op_def nnt_op_layer_norm = {
    .name = "layer_norm",
    .n_inputs = 3,
    .attrs_bytes = sizeof(nnt_layer_norm_attrs),
    .infer = nnt_infer_like_input,
    .run = layer_norm_run,
    .build_grad = layer_norm_build_grad,
    .in_place_inputs = 1,
};

static int add_norm_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = node->inputs[0]->type;
    outputs[1] = node->inputs[0]->type;
    return 2;
}

static void add_and_normalize_rows(const nnt_call *call, size_t first, size_t count)
{
    const nnt_layer_norm_attrs *attrs = call->attrs;
    nnt_row_norm norm = {nnt_input_count(call->node, 2), attrs->epsilon, attrs->centered,
                         call->in[2], call->in[3]};
    size_t most = rows_per_run(norm.columns);
    for (size_t row = first; row < first + count; row += most) {
        size_t rows = nnt_min(most, first + count - row);
        size_t at = row * norm.columns;
        float *sum = nnt_out(call, 0) + at;
        call->kernels->span->add(rows * norm.columns, nnt_in(call, 0) + at, nnt_in(call, 1) + at,
                                 sum);
        call->kernels->row_norm->forward(&norm, rows, sum, nnt_out(call, 1) + at);
    }
}

static void add_norm_run(const nnt_call *call)
{
    size_t columns = nnt_input_count(call->node, 2);
    nnt_call_rows(call, nnt_input_count(call->node, 0) / columns, columns, add_and_normalize_rows);
}

const nnt_op_def nnt_op_add_layer_norm = {
    .name = "add_layer_norm",
    .n_inputs = 4,
    .attrs_bytes = sizeof(nnt_layer_norm_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = add_norm_infer,
    .run = add_norm_run,
    .in_place_inputs = 2,
};

static int grad_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = node->inputs[1]->type;
    outputs[1] = node->inputs[1]->type;
    outputs[2] = node->inputs[0]->type;
    return 3;
}

/* Each task sums dgamma and dbeta over its own rows. */
static size_t grad_tasks(const nnt_node *node, size_t threads)
{
    size_t spans = nnt_div_up(nnt_input_count(node, 0), NNT_SPAN_ELEMENTS);
    return nnt_min(nnt_min(spans, rows_of(node)), 2 * threads);
}

/* Rounded up so that tasks share no cache line. */
static size_t floats_per_task(const nnt_node *node)
{
    return nnt_round_up(2 * columns_of(node), 64 / sizeof(float));
}

static size_t grad_scratch(const nnt_node *node, const nnt_target *target)
{
    return grad_tasks(node, target->threads) * floats_per_task(node) * sizeof(float);
}

static float *sums_of(const nnt_call *call, size_t task)
{
    return (float *)call->workers.scratch + task * floats_per_task(call->node);
}

static void grad_task(void *context, size_t task, size_t thread)
{
    (void)thread;
    const nnt_call *call = context;
    nnt_row_norm norm = norm_of(call, NULL);
    uint64_t rows = rows_of(call->node);
    size_t tasks = grad_tasks(call->node, nnt_pool_threads(call->workers.pool));
    size_t first = rows * task / tasks;
    size_t end = rows * (task + 1) / tasks;
    size_t most = rows_per_run(norm.columns);
    const float *addend = nnt_in(call, NNT_LAYER_NORM_ADDEND);

    float *sums = sums_of(call, task);
    memset(sums, 0, 2 * norm.columns * sizeof *sums);
    for (size_t row = first; row < end; row += most) {
        size_t count = nnt_min(most, end - row);
        size_t at = row * norm.columns;
        float *dx = call->out[NNT_LAYER_NORM_DX] ? nnt_out(call, NNT_LAYER_NORM_DX) + at : NULL;
        call->kernels->row_norm->grad(&norm, count, nnt_in(call, 0) + at, nnt_in(call, 2) + at, dx,
                                      sums, sums + norm.columns);
        if (dx && addend)
            call->kernels->span->add(count * norm.columns, dx, addend + at, dx);
    }
}

static void grad_run(const nnt_call *call)
{
    size_t tasks = grad_tasks(call->node, nnt_pool_threads(call->workers.pool));
    nnt_pool_run(call->workers.pool, tasks, grad_task, (void *)call);

    size_t columns = columns_of(call->node);
    float *total = sums_of(call, 0);
    for (size_t task = 1; task < tasks; task++)
        call->kernels->span->add(2 * columns, total, sums_of(call, task), total);
    memcpy(call->out[0], total, columns * sizeof *total);
    memcpy(call->out[1], total + columns, columns * sizeof *total);
}

const nnt_op_def nnt_op_layer_norm_grad = {
    .name = "layer_norm_grad",
    .n_inputs = 4,
    .attrs_bytes = sizeof(nnt_layer_norm_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = grad_infer,
    .scratch = grad_scratch,
    .run = grad_run,
    .optional_outputs = 1,
    .in_place_inputs = 1,
    .in_place_output = NNT_LAYER_NORM_DX,
};
