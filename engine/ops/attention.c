/* Attention and its gradient, block by block. The gradient computes each block's weights again,
 * which costs one product in five and saves keeping queries * keys numbers for every head. */
#include "engine/ops/attention.h"

#include <string.h>

#include "engine/ops/arithmetic.h"
#include "engine/ops/attention_block.h"

enum {
    QUERY = NNT_ATTENTION_QUERY,
    KEY = NNT_ATTENTION_KEY,
    VALUE = NNT_ATTENTION_VALUE,
    MASK = NNT_ATTENTION_MASK,
    DY,
    DWEIGHTS,
};

enum {
    FORWARD_MATRICES = 1,
    GRAD_MATRICES = 2,
    SOFTMAX_FLOPS = 20, /* For each score; most are the exponential's. */
};

/* Whether two shapes differ at most in their last `free_axes` axes. */
static bool same_leading_axes(const nnt_shape *a, const nnt_shape *b, size_t free_axes)
{
    return a->rank == b->rank && a->rank >= free_axes &&
           memcmp(a->dims, b->dims, (a->rank - free_axes) * sizeof *a->dims) == 0;
}

static int check_operands(const nnt_node *node, nnt_error *err)
{
    const nnt_attention_attrs *attrs = node->attrs;
    const nnt_shape *query = nnt_input_shape(node, QUERY);
    const nnt_shape *key = nnt_input_shape(node, KEY);
    const nnt_shape *value = nnt_input_shape(node, VALUE);
    if (!same_leading_axes(query, key, 2))
        return nnt_fail(err, -EINVAL,
                        "the query is %s and the key %s, but they may differ only in height",
                        NNT_SHAPE_TEXT(*query), NNT_SHAPE_TEXT(*key));
    if (!same_leading_axes(key, value, 1))
        return nnt_fail(err, -EINVAL,
                        "the key is %s and the value %s, but they may differ only in width",
                        NNT_SHAPE_TEXT(*key), NNT_SHAPE_TEXT(*value));
    if (nnt_shape_last(query) != nnt_shape_last(key))
        return nnt_fail(err, -EINVAL, "the query has width %zu, but the key has %zu",
                        nnt_shape_last(query), nnt_shape_last(key));
    if (!attrs->heads || nnt_shape_last(key) % attrs->heads || nnt_shape_last(value) % attrs->heads)
        return nnt_fail(err, -EINVAL, "widths %zu and %zu do not both divide among %zu heads",
                        nnt_shape_last(key), nnt_shape_last(value), attrs->heads);
    return 0;
}

static int attention_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    const nnt_attention_attrs *attrs = node->attrs;
    int rc = check_operands(node, err);
    if (rc < 0)
        return rc;
    nnt_attention_sizes sizes = nnt_attention_sizes_of(node);
    nnt_shape weights = NNT_SHAPE(sizes.samples, sizes.heads, sizes.queries, sizes.keys);
    if (node->inputs[MASK] && !nnt_shape_equal(nnt_input_shape(node, MASK), &weights))
        return nnt_fail(err, -EINVAL, "the mask is %s, expected %s (batch:heads:queries:keys)",
                        NNT_SHAPE_TEXT(*nnt_input_shape(node, MASK)), NNT_SHAPE_TEXT(weights));

    nnt_shape y = *nnt_input_shape(node, QUERY);
    y.dims[y.rank - 1] = nnt_shape_last(nnt_input_shape(node, VALUE));
    outputs[0] = nnt_type_of_floats(y);
    outputs[1] = nnt_type_of_floats(weights);
    return attrs->weights == NNT_ATTENTION_WEIGHTS_NONE ? 1 : 2;
}

static size_t scratch_for(const nnt_node *node, const nnt_target *target, size_t matrices)
{
    nnt_attention_sizes sizes = nnt_attention_sizes_of(node);
    return target->threads *
           nnt_attention_scratch_of(&sizes, target->kernels, matrices).thread_bytes;
}

static size_t attention_scratch(const nnt_node *node, const nnt_target *target)
{
    return scratch_for(node, target, FORWARD_MATRICES);
}

/* Writes the weights out if they are read, and wanted as they are at this `stage`. */
static void return_weights(const nnt_attention_block *block, nnt_attention_weights stage,
                           const float *weights)
{
    const nnt_call *call = block->job->call;
    const nnt_attention_attrs *attrs = call->attrs;
    if (attrs->weights == stage && call->out[1])
        memcpy(nnt_out(call, 1) + block->in_weights, weights, block->scores * sizeof *weights);
}

static void attention_task(void *context, size_t task, size_t thread)
{
    const nnt_attention_job *job = context;
    nnt_attention_block block =
        nnt_attention_block_at(job, task / job->sizes.blocks, task % job->sizes.blocks, thread);
    float *weights = nnt_attention_matrix(&block, 0);
    nnt_attention_weigh(&block, weights);
    return_weights(&block, NNT_ATTENTION_WEIGHTS_BEFORE_DROPOUT, weights);
    nnt_attention_drop(&block, weights, weights);
    return_weights(&block, NNT_ATTENTION_WEIGHTS_AFTER_DROPOUT, weights);
    nnt_attention_gather(&block, job->sizes.value_width, weights,
                         nnt_in(job->call, VALUE) + block.in_value,
                         nnt_out(job->call, 0) + block.in_output);
}

static void attention_run(const nnt_call *call)
{
    nnt_attention_job job = nnt_attention_job_of(call, FORWARD_MATRICES);
    size_t tasks = job.sizes.samples * job.sizes.heads * job.sizes.blocks;
    nnt_pool_run(call->workers.pool, tasks, attention_task, &job);
}

static void attention_build_grad(const nnt_grad *grad)
{
    const nnt_attention_attrs *attrs = grad->attrs;
    nnt_tensor *const *x = grad->x;
    nnt_tensor *dy = grad->dy[0] ? grad->dy[0] : nnt_emit_fill(grad->graph, &grad->y[0]->type, 0);
    nnt_tensor *dweights = attrs->weights == NNT_ATTENTION_WEIGHTS_NONE ? NULL : grad->dy[1];
    nnt_tensor *first = NNT_EMIT(grad->graph, &nnt_op_attention_grad, attrs, x[QUERY], x[KEY],
                                 x[VALUE], x[MASK], dy, dweights);
    for (size_t i = 0; i < grad->n_inputs; i++) {
        if (grad->wanted[i])
            grad->dx[i] = nnt_tensor_sibling(first, i);
    }
}

/* For so many products over the width of the keys and over that of the values. */
static double flops_for(const nnt_node *node, size_t key_products, size_t value_products)
{
    nnt_attention_sizes sizes = nnt_attention_sizes_of(node);
    double scores = (double)(sizes.samples * sizes.heads * sizes.queries) * (double)sizes.keys;
    size_t terms = key_products * sizes.key_width + value_products * sizes.value_width;
    return scores * (double)(2 * terms + SOFTMAX_FLOPS);
}

static double attention_flops(const nnt_node *node)
{
    return flops_for(node, 1, 1);
}

const nnt_op_def nnt_op_attention = {
    .name = "attention",
    .n_inputs = 4,
    .attrs_bytes = sizeof(nnt_attention_attrs),
    .infer = attention_infer,
    .scratch = attention_scratch,
    .flops = attention_flops,
    .run = attention_run,
    .build_grad = attention_build_grad,
    .optional_outputs = 1,
};

static int attention_grad_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    int count = node->inputs[MASK] ? MASK + 1 : MASK;
    for (int i = 0; i < count; i++)
        outputs[i] = node->inputs[i]->type;
    return count;
}

static size_t attention_grad_scratch(const nnt_node *node, const nnt_target *target)
{
    return scratch_for(node, target, GRAD_MATRICES);
}

/* Adds the gradient of the weights that were returned, if that was at this `stage`. */
static void add_returned_gradient(const nnt_attention_block *block, nnt_attention_weights stage,
                                  float *dweights)
{
    const nnt_call *call = block->job->call;
    const nnt_attention_attrs *attrs = call->attrs;
    if (attrs->weights == stage && call->in[DWEIGHTS])
        call->kernels->span->add(block->scores, dweights,
                                 nnt_in(call, DWEIGHTS) + block->in_weights, dweights);
}

/* The gradient of what went into the softmax, which is also that of the mask. */
static void find_score_gradient(const nnt_attention_block *block, const float *weights,
                                float *dscores)
{
    const nnt_call *call = block->job->call;
    const nnt_attention_sizes *sizes = &block->job->sizes;
    nnt_attention_compare(block, sizes->value_width, nnt_in(call, DY) + block->in_output,
                          nnt_in(call, VALUE) + block->in_value, dscores);
    add_returned_gradient(block, NNT_ATTENTION_WEIGHTS_AFTER_DROPOUT, dscores);
    nnt_attention_drop(block, dscores, dscores);
    add_returned_gradient(block, NNT_ATTENTION_WEIGHTS_BEFORE_DROPOUT, dscores);
    call->kernels->span->softmax_grad(block->rows, sizes->keys, dscores, weights, dscores);
}

static void differentiate_block(const nnt_attention_block *block)
{
    const nnt_call *call = block->job->call;
    const nnt_attention_attrs *attrs = call->attrs;
    const nnt_attention_sizes *sizes = &block->job->sizes;
    float *weights = nnt_attention_matrix(block, 0);
    float *dscores = nnt_attention_matrix(block, 1);
    nnt_attention_weigh(block, weights);
    if (call->out[VALUE]) {
        const float *dropped = nnt_attention_drop(block, weights, dscores);
        nnt_attention_scatter(block, sizes->value_width, dropped,
                              nnt_in(call, DY) + block->in_output,
                              nnt_out(call, VALUE) + block->in_value);
    }

    find_score_gradient(block, weights, dscores);
    if (call->in[MASK] && call->out[MASK])
        memcpy(nnt_out(call, MASK) + block->in_weights, dscores, block->scores * sizeof *dscores);
    if (attrs->scale != 1)
        call->kernels->span->affine(block->scores, attrs->scale, 0, dscores, dscores);
    if (call->out[QUERY])
        nnt_attention_gather(block, sizes->key_width, dscores, nnt_in(call, KEY) + block->in_key,
                             nnt_out(call, QUERY) + block->in_query);
    if (call->out[KEY])
        nnt_attention_scatter(block, sizes->key_width, dscores,
                              nnt_in(call, QUERY) + block->in_query,
                              nnt_out(call, KEY) + block->in_key);
}

/* A task is a whole head, because all its blocks add to the same dkey and dvalue. */
static void attention_grad_task(void *context, size_t head, size_t thread)
{
    const nnt_attention_job *job = context;
    for (size_t index = 0; index < job->sizes.blocks; index++) {
        nnt_attention_block block = nnt_attention_block_at(job, head, index, thread);
        differentiate_block(&block);
    }
}

static void attention_grad_run(const nnt_call *call)
{
    nnt_attention_job job = nnt_attention_job_of(call, GRAD_MATRICES);
    nnt_pool_run(call->workers.pool, job.sizes.samples * job.sizes.heads, attention_grad_task,
                 &job);
}

static double attention_grad_flops(const nnt_node *node)
{
    return flops_for(node, 3, 2);
}

const nnt_op_def nnt_op_attention_grad = {
    .name = "attention_grad",
    .n_inputs = 6,
    .attrs_bytes = sizeof(nnt_attention_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = attention_grad_infer,
    .scratch = attention_grad_scratch,
    .flops = attention_grad_flops,
    .run = attention_grad_run,
    .optional_outputs = 4,
};
