/* Pooling. Padding counts in neither a maximum nor an average. */
#pragma once

#include "engine/ops/window.h"

/* (x) -> y, indices; (dy, indices) -> dx. The first of equal maxima gets the gradient. */
extern const nnt_op_def nnt_op_max_pool, nnt_op_max_pool_grad;

/* (x) -> y; (dy) -> dx */
extern const nnt_op_def nnt_op_average_pool, nnt_op_average_pool_grad;

/* (x) -> y; (dy, x, y) -> dx. The window is the image, and equal maxima share the gradient. */
extern const nnt_op_def nnt_op_global_max_pool, nnt_op_global_max_pool_grad;
