/* The precision family's rows in the op and layer tables. */
#pragma once

#include "engine/ops/op.h"

#define NNT_PRECISION_OPS(X)
#define NNT_PRECISION_LAYERS(X)
