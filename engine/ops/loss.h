/* Losses: (x, label) -> scalar. Labels get no gradient. */
#pragma once

#include "engine/ops/op.h"

/* The mean of (x - label)^2 over all elements. */
extern const nnt_op_def nnt_op_mse;

/* These take logits, which keeps them finite however sure the model is. The first sums over rows
 * and averages over samples; the second averages over all elements. */
extern const nnt_op_def nnt_op_softmax_cross_entropy;
extern const nnt_op_def nnt_op_sigmoid_cross_entropy;

/* (prediction, label, dloss) -> dloss (prediction - label) times the float attribute. The
 * gradient of each loss above has this form. */
extern const nnt_op_def nnt_op_loss_grad;

/* The sum of label ln(label / x) over a sample, averaged over samples. Below 1e-7, x counts as that
 * and has no gradient. */
extern const nnt_op_def nnt_op_kld;

/* (x, label, dloss) -> dx */
extern const nnt_op_def nnt_op_kld_grad;

/* Always 1, yet its gradient is all ones: that of the sum of x. */
extern const nnt_op_def nnt_op_constant_derivative;

/* (x, label, weights): the loss above whose address is the attribute, with each row's term times
 * its weight. The weights are shaped like x, with a last axis of 1. */
extern const nnt_op_def nnt_op_weighted_loss;

/* (w) -> |w|^2 / 2 times the float attribute. It is only reported: the optimizer adds its
 * gradient, after any clipping. */
extern const nnt_op_def nnt_op_l2_penalty;

/* The shape rule of a loss: inputs of one shape give one number. */
int nnt_infer_loss(const nnt_node *node, nnt_type *outputs, nnt_error *err);
