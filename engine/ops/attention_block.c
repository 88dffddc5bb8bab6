/* Computes on one block of attention. Heads are read and written where they lie, through the row
 * strides of the products, so no tensor is transposed or copied. */
#include "engine/ops/attention_block.h"

#include <string.h>

#include "base/checked.h"

enum {
    /* Each block packs the keys and values again, which more rows repay; but its scores should
     * stay in the second-level cache. */
    MIN_BLOCK_ROWS = 48,
    BLOCK_SCORES = 48 * 1024,
    LINE_FLOATS = 16,
};

nnt_attention_sizes nnt_attention_sizes_of(const nnt_node *node)
{
    const nnt_attention_attrs *attrs = node->attrs;
    const nnt_shape *query = nnt_input_shape(node, NNT_ATTENTION_QUERY);
    const nnt_shape *value = nnt_input_shape(node, NNT_ATTENTION_VALUE);
    nnt_attention_sizes sizes = {
        .heads = attrs->heads,
        .queries = query->dims[query->rank - 2],
        .keys = value->dims[value->rank - 2],
        .key_width = nnt_shape_last(query) / attrs->heads,
        .value_width = nnt_shape_last(value) / attrs->heads,
    };
    sizes.samples = nnt_shape_count(query) / nnt_shape_last(query) / sizes.queries;
    size_t cached_rows = nnt_max(MIN_BLOCK_ROWS, BLOCK_SCORES / sizes.keys);
    sizes.block_rows = nnt_min(sizes.queries, nnt_min(NNT_ATTENTION_MAX_ROWS, cached_rows));
    sizes.blocks = nnt_div_up(sizes.queries, sizes.block_rows);
    /* An odd number of cache lines spreads a column of scores over all sets of the cache. */
    sizes.score_stride = (nnt_div_up(sizes.keys, LINE_FLOATS) | 1) * LINE_FLOATS;
    return sizes;
}

static size_t matrix_bytes(const nnt_attention_sizes *sizes)
{
    return sizes->block_rows * sizes->score_stride * sizeof(float);
}

size_t nnt_attention_thread_bytes(const nnt_attention_sizes *sizes, const nnt_kernels *kernels,
                                  size_t matrices)
{
    size_t width = nnt_max(sizes->key_width, sizes->value_width);
    return matrices * matrix_bytes(sizes) +
           kernels->attention->scratch(sizes->block_rows, sizes->keys, width);
}

nnt_attention_job nnt_attention_job_of(const nnt_call *call, size_t matrices)
{
    nnt_attention_sizes sizes = nnt_attention_sizes_of(call->node);
    return (nnt_attention_job){call, sizes, matrices,
                               nnt_attention_thread_bytes(&sizes, call->kernels, matrices)};
}

nnt_attention_block nnt_attention_block_at(const nnt_attention_job *job, size_t head, size_t index,
                                           size_t thread)
{
    const nnt_attention_attrs *attrs = job->call->attrs;
    const nnt_attention_sizes *sizes = &job->sizes;
    size_t first_row = index * sizes->block_rows;
    nnt_scores shape = {
        .rows = nnt_min(sizes->block_rows, sizes->queries - first_row),
        .keys = sizes->keys,
        .stride = sizes->score_stride,
        .first_seen = attrs->causal ? first_row + 1 : sizes->keys,
    };
    if (index + 1 < sizes->blocks)
        shape.keys = nnt_scores_seen(&shape, shape.rows - 1);
    return (nnt_attention_block){job, head, first_row, shape,
                                 (char *)job->call->workers.scratch + thread * job->thread_bytes};
}

float *nnt_attention_matrix(const nnt_attention_block *block, size_t index)
{
    return (float *)(block->scratch + index * matrix_bytes(&block->job->sizes));
}

/* One head of a tensor [samples, steps, heads * width]. */
static nnt_head head_of(size_t head, size_t heads, size_t steps, size_t width, float *tensor)
{
    size_t first = head / heads * steps * heads + head % heads;
    return (nnt_head){tensor + first * width, steps, width, heads * width};
}

nnt_head nnt_attention_by_query(const nnt_attention_block *block, float *tensor, size_t width)
{
    const nnt_attention_sizes *sizes = &block->job->sizes;
    nnt_head part = head_of(block->head, sizes->heads, sizes->queries, width, tensor);
    part.data += block->first_row * part.stride;
    part.rows = block->shape.rows;
    return part;
}

nnt_head nnt_attention_by_key(const nnt_attention_block *block, float *tensor, size_t width)
{
    const nnt_attention_sizes *sizes = &block->job->sizes;
    nnt_head part = head_of(block->head, sizes->heads, sizes->keys, width, tensor);
    part.rows = block->shape.keys;
    return part;
}

nnt_head nnt_attention_next_keys(const nnt_attention_block *block)
{
    const nnt_attention_sizes *sizes = &block->job->sizes;
    if (block->head + 1 == sizes->samples * sizes->heads)
        return (nnt_head){0};
    return head_of(block->head + 1, sizes->heads, sizes->keys, sizes->key_width,
                   nnt_in(block->job->call, NNT_ATTENTION_KEY));
}

nnt_attention_product nnt_attention_product_of(const nnt_attention_block *block, float *matrix,
                                               nnt_head by_query, nnt_head by_key, nnt_head next)
{
    void *scratch = nnt_attention_matrix(block, block->job->matrices);
    return (nnt_attention_product){block->shape, matrix, by_query, by_key, next, scratch};
}

/* The mask's row for the block's first query, and the step to the next; NULL without a mask. */
static const float *mask_of(const nnt_attention_block *block, size_t *stride)
{
    const nnt_call *call = block->job->call;
    if (!call->in[NNT_ATTENTION_MASK])
        return NULL;
    const size_t *dims = nnt_input_shape(call->node, NNT_ATTENTION_MASK)->dims;
    size_t heads = block->job->sizes.heads;
    /* Each remainder is 0 along an axis of length 1, and changes nothing along a whole one. */
    size_t matrix = block->head / heads % dims[0] * dims[1] + block->head % heads % dims[1];
    size_t row = matrix * dims[2] + block->first_row % dims[2];
    *stride = dims[2] == 1 ? 0 : dims[3];
    return nnt_in(call, NNT_ATTENTION_MASK) + row * dims[3];
}

void nnt_attention_weigh(const nnt_attention_block *block, float *weights, nnt_head next)
{
    const nnt_call *call = block->job->call;
    const nnt_attention_attrs *attrs = call->attrs;
    size_t width = block->job->sizes.key_width;
    nnt_attention_product product = nnt_attention_product_of(
        block, weights, nnt_attention_by_query(block, nnt_in(call, NNT_ATTENTION_QUERY), width),
        nnt_attention_by_key(block, nnt_in(call, NNT_ATTENTION_KEY), width), next);
    call->kernels->attention->compare(&product);

    size_t mask_stride = 0;
    const float *mask = mask_of(block, &mask_stride);
    call->kernels->attention->weigh(&block->shape, attrs->scale, mask, mask_stride, weights);
}

float *nnt_attention_drop(const nnt_attention_block *block, float *x, float *room)
{
    const nnt_call *call = block->job->call;
    const nnt_attention_attrs *attrs = call->attrs;
    if (attrs->dropout.rate == 0)
        return x;
    /* Each head has its own key, since all heads together can outrun the 32-bit counter. */
    const nnt_attention_sizes *sizes = &block->job->sizes;
    size_t head = nnt_step_preceding(call->step, sizes->samples * sizes->heads) + block->head;
    uint64_t key = nnt_random_mix(nnt_step_key(call->step, attrs->dropout.stream), head);
    for (size_t row = 0; row < block->shape.rows; row++) {
        uint32_t first = (uint32_t)((block->first_row + row) * sizes->keys);
        size_t at = row * block->shape.stride;
        call->kernels->span->dropout(block->shape.keys, key, first, attrs->dropout.rate, x + at,
                                     room + at);
    }
    return room;
}

static size_t offset_in_weights(const nnt_attention_block *block, size_t row)
{
    const nnt_attention_sizes *sizes = &block->job->sizes;
    return (block->head * sizes->queries + block->first_row + row) * sizes->keys;
}

void nnt_attention_store(const nnt_attention_block *block, const float *matrix, float *tensor)
{
    const nnt_scores *shape = &block->shape;
    for (size_t row = 0; row < shape->rows; row++) {
        float *to = tensor + offset_in_weights(block, row);
        memcpy(to, matrix + row * shape->stride, shape->keys * sizeof *to);
        memset(to + shape->keys, 0, (block->job->sizes.keys - shape->keys) * sizeof *to);
    }
}

void nnt_attention_add(const nnt_attention_block *block, const float *tensor, float *matrix)
{
    for (size_t row = 0; row < block->shape.rows; row++, matrix += block->shape.stride)
        block->job->call->kernels->span->add(block->shape.keys, matrix,
                                             tensor + offset_in_weights(block, row), matrix);
}
