/* The ops between a gradient and its update: scaling, summing over batches, clipping, and the gates
 * that decide whether the update is made. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    double first_scale; /* For a step that names none. */
    bool divide;
} nnt_loss_scale_attrs;

/* (x) -> x times the step's loss scale, or divided by it. */
extern const nnt_op_def nnt_op_loss_scale;

/* (x) -> the sum of its squares. */
extern const nnt_op_def nnt_op_squared_norm;

/* (gradient, squared norm) -> the gradient, shrunk if the norm is over the float attribute. */
extern const nnt_op_def nnt_op_clip_by_norm;

/* (gradient, sum): adds the step's share of the gradient. An update's first batch starts afresh. */
extern const nnt_op_def nnt_op_sum_gradient;

/* (squared norm): ends the step as overflowed unless the norm is finite. */
extern const nnt_op_def nnt_op_end_on_overflow;

/* (): ends the step if the update has more batches to come. */
extern const nnt_op_def nnt_op_end_if_partial;

/* (squared norm of gradients, that of their weights): holds back the updates up to the next gate
 * if rate |gradients| / |weights| is under the double attribute. */
extern const nnt_op_def nnt_op_hold_if_small;
