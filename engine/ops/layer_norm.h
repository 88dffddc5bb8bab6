/* Layer normalisation and its root-mean-square form. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    float epsilon;
    bool centered; /* Without it the mean is taken to be zero. */
} nnt_layer_norm_attrs;

/* (x, gamma, optional beta) -> y. It normalises each run of as many elements as gamma has. */
extern const nnt_op_def nnt_op_layer_norm;

/* (dy, gamma, x) -> dgamma, dbeta, dx */
extern const nnt_op_def nnt_op_layer_norm_grad;
