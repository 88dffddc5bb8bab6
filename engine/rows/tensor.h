/* The tensor family's rows in the op and layer tables. */
#pragma once

#include "engine/ops/op.h"

#define NNT_TENSOR_OPS(X)
#define NNT_TENSOR_LAYERS(X)
