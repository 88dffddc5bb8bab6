/* The precision family's rows in the op and layer tables. */
#pragma once

#include "engine/ops/half.h"

#define NNT_PRECISION_OPS(X) X(round_half) X(pack_half) X(unpack_half) X(packed_relu_grad)
#define NNT_PRECISION_LAYERS(X) X(cast)
