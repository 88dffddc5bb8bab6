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

/* (w) -> |w|^2 / 2 times the float attribute. It is only reported: the optimizer adds its
 * gradient, after any clipping. */
extern const nnt_op_def nnt_op_l2_penalty;
