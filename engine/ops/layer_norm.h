/* Layer normalisation and its root-mean-square form. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    float epsilon;
    bool centered; /* Without it the mean is taken to be zero. */
} nnt_layer_norm_attrs;

/* (x, gamma, optional beta) -> y. It normalises each run of as many elements as gamma has. */
extern const nnt_op_def nnt_op_layer_norm;

/* (a, b, gamma, optional beta) -> a + b, and that sum normalised. */
extern const nnt_op_def nnt_op_add_layer_norm;

enum {
    NNT_LAYER_NORM_ADDEND = 3,
    NNT_LAYER_NORM_DX = 2,
};

/* (dy, gamma, x, optional addend) -> dgamma, dbeta, dx + addend */
extern const nnt_op_def nnt_op_layer_norm_grad;
