/* The attention family's rows in the op and layer tables. */
#pragma once

#include "engine/ops/op.h"

#define NNT_ATTENTION_OPS(X)
#define NNT_ATTENTION_LAYERS(X)
