/* Attention and its gradient, block by block. The gradient computes each block's weights again,
 * which costs one product in five and saves keeping queries * keys numbers for every head. */
#include "engine/ops/attention.h"

#include <string.h>

#include "base/checked.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/attention_block.h"
#include "engine/ops/broadcast.h"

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
    TASKS_PER_THREAD = 8,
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

static nnt_shape shape_of_weights(const nnt_node *node)
{
    nnt_attention_sizes sizes = nnt_attention_sizes_of(node);
    return NNT_SHAPE(sizes.samples, sizes.heads, sizes.queries, sizes.keys);
}

static bool mask_fits(const nnt_shape *mask, const nnt_shape *weights)
{
    nnt_shape both;
    return nnt_shape_broadcast(mask, weights, &both) && nnt_shape_equal(&both, weights) &&
           nnt_shape_last(mask) == nnt_shape_last(weights);
}

static int attention_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    const nnt_attention_attrs *attrs = node->attrs;
    int rc = check_operands(node, err);
    if (rc < 0)
        return rc;
    nnt_shape weights = shape_of_weights(node);
    if (node->inputs[MASK] && !mask_fits(nnt_input_shape(node, MASK), &weights))
        return nnt_fail(err, -EINVAL,
                        "the mask is %s, expected %s (batch:heads:queries:keys), "
                        "with 1 allowed for all but the keys",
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
    return target->threads * nnt_attention_thread_bytes(&sizes, target->kernels, matrices);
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
        nnt_attention_store(block, weights, nnt_out(call, 1));
}

/* A task takes a run of blocks or heads, so that what it fetches ahead is for itself. */
static size_t count_tasks(const nnt_call *call, size_t units)
{
    return nnt_min(units, TASKS_PER_THREAD * nnt_pool_threads(call->workers.pool));
}

static size_t first_unit(const nnt_call *call, size_t units, size_t task)
{
    return (size_t)((uint64_t)units * task / count_tasks(call, units));
}

static void attend(const nnt_attention_block *block, bool ends_head)
{
    const nnt_call *call = block->job->call;
    size_t width = block->job->sizes.value_width;
    nnt_head value = nnt_attention_by_key(block, nnt_in(call, VALUE), width);
    float *weights = nnt_attention_matrix(block, 0);
    nnt_attention_weigh(block, weights, value);
    return_weights(block, NNT_ATTENTION_WEIGHTS_BEFORE_DROPOUT, weights);
    nnt_attention_drop(block, weights, weights);
    return_weights(block, NNT_ATTENTION_WEIGHTS_AFTER_DROPOUT, weights);

    nnt_head y = nnt_attention_by_query(block, nnt_out(call, 0), width);
    nnt_head next = ends_head ? nnt_attention_next_keys(block) : (nnt_head){0};
    nnt_attention_product product = nnt_attention_product_of(block, weights, y, value, next);
    call->kernels->attention->gather(&product);
}

static size_t count_blocks(const nnt_attention_sizes *sizes)
{
    return sizes->samples * sizes->heads * sizes->blocks;
}

static void attention_task(void *context, size_t task, size_t thread)
{
    const nnt_attention_job *job = context;
    size_t blocks = job->sizes.blocks;
    size_t units = count_blocks(&job->sizes);
    size_t end = first_unit(job->call, units, task + 1);
    for (size_t unit = first_unit(job->call, units, task); unit < end; unit++) {
        nnt_attention_block block =
            nnt_attention_block_at(job, unit / blocks, unit % blocks, thread);
        attend(&block, (unit + 1) % blocks == 0);
    }
}

static void attention_run(const nnt_call *call)
{
    nnt_attention_job job = nnt_attention_job_of(call, FORWARD_MATRICES);
    nnt_pool_run(call->workers.pool, count_tasks(call, count_blocks(&job.sizes)), attention_task,
                 &job);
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
    if (grad->wanted[MASK])
        grad->dx[MASK] = nnt_emit_sum(grad->graph, grad->dx[MASK], x[MASK]->type.shape);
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

static bool attention_is_random(const nnt_node *node)
{
    return ((const nnt_attention_attrs *)node->attrs)->dropout.rate > 0;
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
    .is_random = attention_is_random,
    .optional_outputs = 1,
};

static int attention_grad_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    for (int i = 0; i < MASK; i++)
        outputs[i] = node->inputs[i]->type;
    outputs[MASK] = nnt_type_of_floats(shape_of_weights(node));
    return node->inputs[MASK] ? MASK + 1 : MASK;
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
        nnt_attention_add(block, nnt_in(call, DWEIGHTS), dweights);
}

/* Turns the gradient of the weights after dropout into that of query key^T. */
static void find_score_gradient(const nnt_attention_block *block, const float *weights,
                                float *dscores)
{
    const nnt_call *call = block->job->call;
    const nnt_attention_attrs *attrs = call->attrs;
    const nnt_scores *shape = &block->shape;
    add_returned_gradient(block, NNT_ATTENTION_WEIGHTS_AFTER_DROPOUT, dscores);
    nnt_attention_drop(block, dscores, dscores);
    add_returned_gradient(block, NNT_ATTENTION_WEIGHTS_BEFORE_DROPOUT, dscores);
    if (!call->in[MASK] || !call->out[MASK]) {
        call->kernels->attention->weigh_grad(shape, attrs->scale, weights, dscores);
        return;
    }
    call->kernels->attention->weigh_grad(shape, 1, weights, dscores);
    nnt_attention_store(block, dscores, nnt_out(call, MASK));
    for (size_t row = 0; row < shape->rows; row++, dscores += shape->stride)
        call->kernels->span->affine(shape->keys, attrs->scale, 0, dscores, dscores);
}

/* Leaves the gradient of the weights after dropout in `dweights`. */
static void differentiate_values(const nnt_attention_block *block, float *weights, float *dweights,
                                 bool accumulate)
{
    const nnt_call *call = block->job->call;
    size_t width = block->job->sizes.value_width;
    nnt_head dy = nnt_attention_by_query(block, nnt_in(call, DY), width);
    nnt_head value = nnt_attention_by_key(block, nnt_in(call, VALUE), width);
    nnt_attention_weigh(block, weights, dy);
    if (call->out[VALUE]) {
        float *dropped = nnt_attention_drop(block, weights, dweights);
        nnt_head dvalue = nnt_attention_by_key(block, nnt_out(call, VALUE), width);
        nnt_attention_product product = nnt_attention_product_of(block, dropped, dy, dvalue, value);
        call->kernels->attention->scatter(&product, accumulate);
    }
    nnt_attention_product product =
        nnt_attention_product_of(block, dweights, dy, value, (nnt_head){0});
    call->kernels->attention->compare(&product);
}

static void differentiate_scores(const nnt_attention_block *block, float *dscores, bool accumulate)
{
    const nnt_call *call = block->job->call;
    size_t width = block->job->sizes.key_width;
    if (call->out[QUERY]) {
        nnt_attention_product product = nnt_attention_product_of(
            block, dscores, nnt_attention_by_query(block, nnt_out(call, QUERY), width),
            nnt_attention_by_key(block, nnt_in(call, KEY), width), (nnt_head){0});
        call->kernels->attention->gather(&product);
    }
    if (call->out[KEY]) {
        nnt_head next = block->first_row == 0 ? nnt_attention_next_keys(block) : (nnt_head){0};
        nnt_attention_product product = nnt_attention_product_of(
            block, dscores, nnt_attention_by_query(block, nnt_in(call, QUERY), width),
            nnt_attention_by_key(block, nnt_out(call, KEY), width), next);
        call->kernels->attention->scatter(&product, accumulate);
    }
}

/* The last block has all keys, so it goes first and the others add to its dkey and dvalue. */
static void differentiate_head(const nnt_attention_job *job, size_t head, size_t thread)
{
    for (size_t index = job->sizes.blocks; index-- > 0;) {
        nnt_attention_block block = nnt_attention_block_at(job, head, index, thread);
        bool accumulate = index + 1 < job->sizes.blocks;
        float *weights = nnt_attention_matrix(&block, 0);
        float *gradient = nnt_attention_matrix(&block, 1);
        differentiate_values(&block, weights, gradient, accumulate);
        find_score_gradient(&block, weights, gradient);
        differentiate_scores(&block, gradient, accumulate);
    }
}

static void attention_grad_task(void *context, size_t task, size_t thread)
{
    const nnt_attention_job *job = context;
    size_t heads = job->sizes.samples * job->sizes.heads;
    size_t end = first_unit(job->call, heads, task + 1);
    for (size_t head = first_unit(job->call, heads, task); head < end; head++)
        differentiate_head(job, head, thread);
}

static void attention_grad_run(const nnt_call *call)
{
    nnt_attention_job job = nnt_attention_job_of(call, GRAD_MATRICES);
    nnt_pool_run(call->workers.pool, count_tasks(call, job.sizes.samples * job.sizes.heads),
                 attention_grad_task, &job);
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
