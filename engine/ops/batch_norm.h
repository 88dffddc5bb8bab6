/* Batch normalisation. Taking the statistics is an op apart from applying them, so one op serves
 * training and inference, and running it again repeats no side effect. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    size_t axis; /* 1 or the last. */
    float epsilon;
    /* Mean and variance are nnt_op_moments of x, and the gradient of x accounts for them. */
    bool batch_statistics;
} nnt_batch_norm_attrs;

/* (x) -> mean, biased variance */
extern const nnt_op_def nnt_op_moments;

/* The inputs of nnt_op_batch_norm. The residual is optional, and only fusion supplies it. */
enum {
    NNT_NORM_X,
    NNT_NORM_RESIDUAL,
    NNT_NORM_MEAN,
    NNT_NORM_VARIANCE,
    NNT_NORM_GAMMA,
    NNT_NORM_BETA,
    NNT_NORM_INPUTS,
};

extern const nnt_op_def nnt_op_batch_norm;

/* (filter, optional bias, mean, variance, gamma, beta) -> filter, bias. A convolution with these
 * gives what the norm would make of its output. */
extern const nnt_op_def nnt_op_fold_norm;

/* (dy, x, mean, variance, gamma, optional beta) -> dgamma, dbeta, dx. With beta, which only fusion
 * supplies, dy is the gradient of a relu that follows the norm. */
extern const nnt_op_def nnt_op_batch_norm_grad;
