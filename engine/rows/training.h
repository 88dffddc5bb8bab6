/* The training family's rows in the op and layer tables. */
#pragma once

#include "engine/ops/op.h"

#define NNT_TRAINING_OPS(X)
#define NNT_TRAINING_LAYERS(X)
