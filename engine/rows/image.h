/* The image family's rows in the op and layer tables. */
#pragma once

#include "engine/ops/op.h"

#define NNT_IMAGE_OPS(X)
#define NNT_IMAGE_LAYERS(X)
