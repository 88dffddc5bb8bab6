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

/* One of the three optimizer steps above, bound to its variables, to be applied piece by piece. */
typedef struct {
    /* Updates elements `first` onwards, given `gradient` for just those. */
    void (*apply)(const void *update, size_t first, size_t count, const float *gradient);
    const nnt_span_kernels *span;
    float *w, *state[2];
    float rate;
    nnt_sgd_attrs sgd;
    nnt_adam adam;
} nnt_update;

bool nnt_op_updates_piecewise(const nnt_op_def *op);

/* The variables are the call's inputs from `first_variable` on, as such an `op` has them. */
nnt_update nnt_update_bind(const nnt_op_def *op, const void *attrs, const nnt_call *call,
                           size_t first_variable);

/* (value, average): average = momentum average + (1 - momentum) value, for a double attribute. */
extern const nnt_op_def nnt_op_moving_average;
