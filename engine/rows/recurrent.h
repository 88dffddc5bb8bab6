/* The recurrent family's rows in the op and layer tables. */
#pragma once

#include "engine/ops/op.h"

#define NNT_RECURRENT_OPS(X)
#define NNT_RECURRENT_LAYERS(X)
