/* Ops that decide how much each part of an output counts towards the gradient. */
#pragma once

#include "engine/ops/op.h"

/* (label) -> a weight for each row: its dot product with the numbers that the `const double *`
 * attribute points to, scaled so that the rows' mean is 1, unless all are 0. */
extern const nnt_op_def nnt_op_class_weights;

/* (x, g) -> the loss whose gradient is g: the sum of x g. A part of a batch scales it up, since
 * parts are averaged. */
extern const nnt_op_def nnt_op_given_loss;

/* (g, dloss) -> dx */
extern const nnt_op_def nnt_op_given_loss_grad;

/* (x) -> the same memory, as a constant. */
extern const nnt_op_def nnt_op_stop_gradient;
