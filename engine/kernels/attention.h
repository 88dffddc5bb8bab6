/* The steps of attention on one block: some queries of one head against its keys. kernels.h states
 * the rules for all kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    NNT_ATTENTION_MAX_ROWS = 128,
};

/* A matrix [rows, keys] of scores, weights or their gradients. Row i sees only its first
 * `first_seen` + i keys, which is how a causal mask saves the work on the others. */
typedef struct {
    size_t rows, keys;
    size_t stride;
    size_t first_seen; /* At least 1. */
} nnt_scores;

/* One head's columns of a tensor, where they lie: a row for each query, or for each key. */
typedef struct {
    float *data;
    size_t rows, width, stride;
} nnt_head;

/* A product of scores with a head. It writes one of `matrix`, `by_query` and `by_key`. */
typedef struct {
    nnt_scores shape;
    float *matrix;
    nnt_head by_query, by_key; /* Of one width. */
    nnt_head next;             /* What the caller reads next, to be fetched meanwhile; or zeros. */
    void *scratch;             /* 64-byte aligned. */
} nnt_attention_product;

/* Kernels on the calling thread. */
typedef struct {
    /* For any product with up to so many rows and keys. A multiple of 64. */
    size_t (*scratch)(size_t rows, size_t keys, size_t width);

    /* matrix = by_query by_key^T. What a row does not see is left undefined. */
    void (*compare)(const nnt_attention_product *product);
    /* by_query = matrix by_key. What a row does not see must be zero. */
    void (*gather)(const nnt_attention_product *product);
    /* by_key = matrix^T by_query, or += if `accumulate`. The same holds. */
    void (*scatter)(const nnt_attention_product *product, bool accumulate);

    /* Makes each row softmax(scale row + mask), with zeros where it does not see, and all zeros if
     * the mask is minus infinity wherever it does. `mask` may be NULL, and its stride 0. */
    void (*weigh)(const nnt_scores *shape, float scale, const float *mask, size_t mask_stride,
                  float *matrix);
    /* Makes each row d into scale weights (d - sum(d weights)), and zero where it does not see. */
    void (*weigh_grad)(const nnt_scores *shape, float scale, const float *weights, float *matrix);
} nnt_attention_kernels;

static inline size_t nnt_scores_seen(const nnt_scores *shape, size_t row)
{
    size_t seen = shape->first_seen + row;
    return seen < shape->keys ? seen : shape->keys;
}
