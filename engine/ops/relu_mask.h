/* All that a relu's gradient needs of its output: one bit for each element. */
#pragma once

#include "engine/ops/op.h"

/* (y) -> mask, which says where y is positive. */
extern const nnt_op_def nnt_op_relu_mask;

/* (dy, mask) -> dx */
extern const nnt_op_def nnt_op_masked_relu_grad;
