/* The unit of work that attention and its gradient share: some queries of one head of one sample,
 * against the keys that they see. Only one block's scores exist at a time, in the scratch of its
 * thread. */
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
    size_t score_stride;
} nnt_attention_sizes;

nnt_attention_sizes nnt_attention_sizes_of(const nnt_node *node);

/* The scratch of one thread: so many matrices of scores, then what the products need. */
size_t nnt_attention_thread_bytes(const nnt_attention_sizes *sizes, const nnt_kernels *kernels,
                                  size_t matrices);

/* What the tasks of one call share. */
typedef struct {
    const nnt_call *call;
    nnt_attention_sizes sizes;
    size_t matrices;
    size_t thread_bytes;
} nnt_attention_job;

nnt_attention_job nnt_attention_job_of(const nnt_call *call, size_t matrices);

typedef struct {
    const nnt_attention_job *job;
    size_t head; /* Counted through all samples. */
    size_t first_row;
    nnt_scores shape; /* The last block of a head has all its keys, seen or not. */
    char *scratch;
} nnt_attention_block;

nnt_attention_block nnt_attention_block_at(const nnt_attention_job *job, size_t head, size_t index,
                                           size_t thread);

/* One of the block's scratch matrices. */
float *nnt_attention_matrix(const nnt_attention_block *block, size_t index);

/* The block's part of a tensor with a row for each query, or each key, and heads of `width`. */
nnt_head nnt_attention_by_query(const nnt_attention_block *block, float *tensor, size_t width);
nnt_head nnt_attention_by_key(const nnt_attention_block *block, float *tensor, size_t width);

/* The keys of the head that follows, or zeros after the last. */
nnt_head nnt_attention_next_keys(const nnt_attention_block *block);

nnt_attention_product nnt_attention_product_of(const nnt_attention_block *block, float *matrix,
                                               nnt_head by_query, nnt_head by_key, nnt_head next);

/* Computes the block's weights before dropout, and fetches `next` meanwhile. */
void nnt_attention_weigh(const nnt_attention_block *block, float *weights, nnt_head next);

/* Returns `x` after the block's dropout: `x` itself if there is none, and otherwise `room`, which
 * may be `x`. */
float *nnt_attention_drop(const nnt_attention_block *block, float *x, float *room);

/* Between a matrix and the block's part of a tensor [samples, heads, queries, keys]. */
void nnt_attention_store(const nnt_attention_block *block, const float *matrix, float *tensor);
void nnt_attention_add(const nnt_attention_block *block, const float *tensor, float *matrix);
