/* Computes on one block of attention. Heads are read and written where they lie, through the row
 * strides of the products, so nothing is transposed or copied. */
#include "engine/ops/attention_block.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"

enum {
    /* Each block packs the keys and values again, which more rows repay; but its scores should
     * stay in the second-level cache. */
    MIN_BLOCK_ROWS = 16,
    MAX_BLOCK_ROWS = 128,
    BLOCK_SCORES = 64 * 1024,
    SCRATCH_ALIGNMENT = 64,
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
    sizes.block_rows = nnt_min(sizes.queries, nnt_min(MAX_BLOCK_ROWS, cached_rows));
    sizes.blocks = nnt_div_up(sizes.queries, sizes.block_rows);
    return sizes;
}

static nnt_matmul compare_shape(const nnt_attention_sizes *sizes, size_t rows, size_t width)
{
    return (nnt_matmul){
        .m = rows,
        .n = sizes->keys,
        .k = width,
        .a_stride = sizes->heads * width,
        .b_stride = sizes->heads * width,
        .c_stride = sizes->keys,
        .transpose_b = true,
    };
}

static nnt_matmul gather_shape(const nnt_attention_sizes *sizes, size_t rows, size_t width)
{
    return (nnt_matmul){
        .m = rows,
        .n = width,
        .k = sizes->keys,
        .a_stride = sizes->keys,
        .b_stride = sizes->heads * width,
        .c_stride = sizes->heads * width,
    };
}

static nnt_matmul scatter_shape(const nnt_attention_sizes *sizes, size_t rows, size_t width)
{
    nnt_matmul shape = gather_shape(sizes, rows, width);
    shape.m = sizes->keys;
    shape.k = rows;
    shape.transpose_a = true;
    return shape;
}

static size_t product_scratch(const nnt_attention_sizes *sizes, const nnt_kernels *kernels,
                              size_t width)
{
    size_t last_rows = sizes->queries - (sizes->blocks - 1) * sizes->block_rows;
    const nnt_matmul shapes[] = {
        compare_shape(sizes, sizes->block_rows, width), compare_shape(sizes, last_rows, width),
        gather_shape(sizes, sizes->block_rows, width),  gather_shape(sizes, last_rows, width),
        scatter_shape(sizes, sizes->block_rows, width), scatter_shape(sizes, last_rows, width),
    };
    size_t bytes = 0;
    for (size_t i = 0; i < NNT_COUNT(shapes); i++)
        bytes = nnt_max(bytes, kernels->matmul->scratch(&shapes[i], 1));
    return bytes;
}

nnt_attention_scratch nnt_attention_scratch_of(const nnt_attention_sizes *sizes,
                                               const nnt_kernels *kernels, size_t matrices)
{
    size_t matrix_bytes =
        nnt_round_up(sizes->block_rows * sizes->keys * sizeof(float), SCRATCH_ALIGNMENT);
    size_t product_bytes = nnt_max(product_scratch(sizes, kernels, sizes->key_width),
                                   product_scratch(sizes, kernels, sizes->value_width));
    return (nnt_attention_scratch){
        .matrix_bytes = matrix_bytes,
        .thread_bytes = matrices * matrix_bytes + nnt_round_up(product_bytes, SCRATCH_ALIGNMENT),
        .matrices = matrices,
    };
}

nnt_attention_job nnt_attention_job_of(const nnt_call *call, size_t matrices)
{
    nnt_attention_sizes sizes = nnt_attention_sizes_of(call->node);
    return (nnt_attention_job){call, sizes,
                               nnt_attention_scratch_of(&sizes, call->kernels, matrices)};
}

nnt_attention_block nnt_attention_block_at(const nnt_attention_job *job, size_t head, size_t index,
                                           size_t thread)
{
    const nnt_attention_sizes *sizes = &job->sizes;
    size_t sample = head / sizes->heads;
    size_t first_row = index * sizes->block_rows;
    size_t rows = nnt_min(sizes->block_rows, sizes->queries - first_row);
    /* Both count in widths of a head. */
    size_t by_query = (sample * sizes->queries + first_row) * sizes->heads + head % sizes->heads;
    size_t by_key = sample * sizes->keys * sizes->heads + head % sizes->heads;
    return (nnt_attention_block){
        .job = job,
        .head = head,
        .first_row = first_row,
        .rows = rows,
        .scores = rows * sizes->keys,
        .in_query = by_query * sizes->key_width,
        .in_key = by_key * sizes->key_width,
        .in_value = by_key * sizes->value_width,
        .in_output = by_query * sizes->value_width,
        .in_weights = (head * sizes->queries + first_row) * sizes->keys,
        .scratch = (char *)job->call->workers.scratch + thread * job->scratch.thread_bytes,
    };
}

float *nnt_attention_matrix(const nnt_attention_block *block, size_t index)
{
    return (float *)(block->scratch + index * block->job->scratch.matrix_bytes);
}

static void multiply(const nnt_attention_block *block, const nnt_matmul *shape, const float *a,
                     const float *b, float *c)
{
    nnt_workers alone = {.scratch = nnt_attention_matrix(block, block->job->scratch.matrices)};
    block->job->call->kernels->matmul->run(&alone, shape, a, b, NULL, c);
}

void nnt_attention_compare(const nnt_attention_block *block, size_t width, const float *by_query,
                           const float *by_key, float *matrix)
{
    nnt_matmul shape = compare_shape(&block->job->sizes, block->rows, width);
    multiply(block, &shape, by_query, by_key, matrix);
}

void nnt_attention_gather(const nnt_attention_block *block, size_t width, const float *matrix,
                          const float *by_key, float *by_query)
{
    nnt_matmul shape = gather_shape(&block->job->sizes, block->rows, width);
    multiply(block, &shape, matrix, by_key, by_query);
}

void nnt_attention_scatter(const nnt_attention_block *block, size_t width, const float *matrix,
                           const float *by_query, float *by_key)
{
    nnt_matmul shape = scatter_shape(&block->job->sizes, block->rows, width);
    shape.accumulate = block->first_row > 0;
    multiply(block, &shape, matrix, by_query, by_key);
}

static bool hides_all(const float *mask, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (mask[i] != -INFINITY)
            return false;
    }
    return true;
}

void nnt_attention_weigh(const nnt_attention_block *block, float *weights)
{
    const nnt_call *call = block->job->call;
    const nnt_attention_attrs *attrs = call->attrs;
    const nnt_span_kernels *span = call->kernels->span;
    size_t keys = block->job->sizes.keys;
    nnt_attention_compare(block, block->job->sizes.key_width,
                          nnt_in(call, NNT_ATTENTION_QUERY) + block->in_query,
                          nnt_in(call, NNT_ATTENTION_KEY) + block->in_key, weights);

    const float *mask = nnt_in(call, NNT_ATTENTION_MASK);
    if (mask) {
        mask += block->in_weights;
        span->combine(block->scores, attrs->scale, weights, 1, mask, weights);
    } else if (attrs->scale != 1) {
        span->affine(block->scores, attrs->scale, 0, weights, weights);
    }

    for (size_t row = 0; row < block->rows; row++, weights += keys) {
        size_t seen = attrs->causal ? nnt_min(keys, block->first_row + row + 1) : keys;
        /* The softmax of nothing would be 0 / 0. */
        if (mask && hides_all(mask + row * keys, seen))
            seen = 0;
        else
            span->softmax(1, seen, weights, weights);
        memset(weights + seen, 0, (keys - seen) * sizeof *weights);
    }
}

const float *nnt_attention_drop(const nnt_attention_block *block, const float *x, float *room)
{
    const nnt_call *call = block->job->call;
    const nnt_attention_attrs *attrs = call->attrs;
    if (attrs->dropout.rate == 0)
        return x;
    /* Each head has its own key, since all heads together can outrun the 32-bit counter. */
    const nnt_attention_sizes *sizes = &block->job->sizes;
    size_t head = nnt_step_preceding(call->step, sizes->samples * sizes->heads) + block->head;
    uint64_t key = nnt_random_mix(nnt_step_key(call->step, attrs->dropout.stream), head);
    uint32_t first = (uint32_t)(block->first_row * sizes->keys);
    call->kernels->span->dropout(block->scores, key, first, attrs->dropout.rate, x, room);
    return room;
}
