/* Cross-entropy of logits against class numbers. It takes the classes a tile at a time, and keeps
 * only four numbers for each row from one tile to the next. */
#pragma once

#include "engine/ops/op.h"

/* A row of `sums`. Once all tiles are in, its cross-entropy is their difference. */
typedef struct {
    float log_total; /* ln(sum(exp(logit))) */
    float labelled;  /* The label's logit, or 0 until it is met. */
} nnt_class_sums;

/* A row of `best`, which has no gradient. */
typedef struct {
    float number;
    float logit;
} nnt_best_class;

typedef struct {
    size_t first; /* The class of the tile's first column. */
    /* The gradient computes the logits again, so they are not kept. See nnt_emit_product_again().
     */
    bool forgets;
} nnt_class_scores_attrs;

/* (logits [rows, columns], labels [rows], optional sums, optional best) -> sums, best */
extern const nnt_op_def nnt_op_class_scores;

/* (logits, labels, sums after, their gradient, optional sums before) -> dlogits, dsums before */
extern const nnt_op_def nnt_op_class_scores_grad;

/* (sums, weights [rows, 1]) -> the weighted sum of the cross-entropies, over the size_t attribute
 */
extern const nnt_op_def nnt_op_class_loss;

/* (weights, dloss) -> dsums */
extern const nnt_op_def nnt_op_class_loss_grad;
