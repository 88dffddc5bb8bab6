/* The unit of work that attention and its gradient share: some queries of one head of one sample,
 * against all keys. Only one block's scores exist at a time, in the scratch of its thread. */
#pragma once

#include "engine/ops/attention.h"

enum {
    NNT_ATTENTION_QUERY,
    NNT_ATTENTION_KEY,
    NNT_ATTENTION_VALUE,
    NNT_ATTENTION_MASK,
};

typedef struct {
    size_t samples, heads, queries, keys;
    size_t key_width, value_width; /* Of one head. */
    size_t block_rows;             /* The last block may have fewer. */
    size_t blocks;                 /* In one head. */
} nnt_attention_sizes;

nnt_attention_sizes nnt_attention_sizes_of(const nnt_node *node);

/* The scratch of one thread, and so of the op. */
typedef struct {
    size_t matrix_bytes; /* For one block's scores. */
    size_t thread_bytes; /* The matrices, then what the products need. */
    size_t matrices;
} nnt_attention_scratch;

nnt_attention_scratch nnt_attention_scratch_of(const nnt_attention_sizes *sizes,
                                               const nnt_kernels *kernels, size_t matrices);

/* What the tasks of one call share. */
typedef struct {
    const nnt_call *call;
    nnt_attention_sizes sizes;
    nnt_attention_scratch scratch;
} nnt_attention_job;

nnt_attention_job nnt_attention_job_of(const nnt_call *call, size_t matrices);

typedef struct {
    const nnt_attention_job *job;
    size_t head; /* Counted through all samples. */
    size_t first_row, rows;
    size_t scores; /* rows * keys */
    /* Where it starts in tensors shaped like these. */
    size_t in_query, in_key, in_value, in_output, in_weights;
    char *scratch;
} nnt_attention_block;

nnt_attention_block nnt_attention_block_at(const nnt_attention_job *job, size_t head, size_t index,
                                           size_t thread);

/* One of the block's scratch matrices, [rows, keys]. */
float *nnt_attention_matrix(const nnt_attention_block *block, size_t index);

/* The three products of a matrix [rows, keys] with one head's columns, `width` of them, of tensors
 * that have a row for each query and for each key. */

/* matrix = by_query by_key^T */
void nnt_attention_compare(const nnt_attention_block *block, size_t width, const float *by_query,
                           const float *by_key, float *matrix);
/* by_query = matrix by_key */
void nnt_attention_gather(const nnt_attention_block *block, size_t width, const float *matrix,
                          const float *by_key, float *by_query);
/* by_key = matrix^T by_query, added to what the head's earlier blocks gave. */
void nnt_attention_scatter(const nnt_attention_block *block, size_t width, const float *matrix,
                           const float *by_query, float *by_key);

/* Computes the block's weights before dropout. */
void nnt_attention_weigh(const nnt_attention_block *block, float *weights);

/* Returns `x` after the block's dropout: `x` itself if there is none, and otherwise `room`, which
 * may be `x`. */
const float *nnt_attention_drop(const nnt_attention_block *block, const float *x, float *room);
