/* Scaled dot-product attention. */
#pragma once

#include "engine/ops/dropout.h"

typedef enum {
    NNT_ATTENTION_WEIGHTS_NONE,
    NNT_ATTENTION_WEIGHTS_BEFORE_DROPOUT,
    NNT_ATTENTION_WEIGHTS_AFTER_DROPOUT,
} nnt_attention_weights;

typedef struct {
    size_t heads;
    float scale;
    bool causal;               /* Query i sees keys 0 to i. */
    nnt_dropout_attrs dropout; /* Of the weights; a rate of 0 means none. */
    nnt_attention_weights weights;
} nnt_attention_attrs;

/* (query, key, value, optional mask) -> softmax(scale query key^T + mask) value for each head, and
 * those weights if the attributes ask for them.
 *
 * The first three are [..., steps, heads * width], with the same leading axes, which count as the
 * samples. The weights are [samples, heads, queries, keys]. So is the mask, but it is repeated
 * along any of the first three axes that has length 1. A query whose keys are all masked with minus
 * infinity has weights of zero. */
extern const nnt_op_def nnt_op_attention;

/* (query, key, value, optional mask, dy, optional dweights) -> dquery, dkey, dvalue, and if there
 * is a mask its gradient, in the shape of the weights. */
extern const nnt_op_def nnt_op_attention_grad;
