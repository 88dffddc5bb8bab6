/* The training family's rows in the op and layer tables. */
#pragma once

#include "engine/ops/gradient.h"
#include "engine/ops/update.h"

#define NNT_TRAINING_OPS(X)                                                                        \
    X(sgd_momentum)                                                                                \
    X(loss_scale) X(squared_norm) X(clip_by_norm) X(sum_gradient) X(end_on_overflow)               \
        X(end_if_partial) X(hold_if_small)
#define NNT_TRAINING_LAYERS(X)
