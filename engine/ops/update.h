/* The ops that change variables. The rate and the iteration come from the step. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    float decay; /* The gradient gains decay w. */
    float momentum;
} nnt_sgd_attrs;

/* (gradient, w) */
extern const nnt_op_def nnt_op_sgd;

/* (gradient, w, velocity): velocity = momentum velocity + gradient, and w -= rate velocity. */
extern const nnt_op_def nnt_op_sgd_momentum;

typedef struct {
    double beta1, beta2, epsilon;
    double decoupled_decay; /* First, w shrinks by rate times this. */
    float decay;
    bool torch_ref; /* Epsilon is added after the bias correction of v, not before. */
} nnt_adam_attrs;

/* (gradient, w, m, v) */
extern const nnt_op_def nnt_op_adam;

/* (value, average): average = momentum average + (1 - momentum) value, for a double attribute. */
extern const nnt_op_def nnt_op_moving_average;
