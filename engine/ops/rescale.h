/* The input layer's rescaling. Both ops are (x) -> y, and turn constant data into zeros. */
#pragma once

#include "engine/ops/op.h"

/* (x - min) / (max - min), over the whole batch. */
extern const nnt_op_def nnt_op_normalize_range;

/* With d = x - mean(x) over a sample of n elements, d n / |d|. That is sqrt(n) times the usual
 * standard score, and weights trained by NNTrainer depend on it. */
extern const nnt_op_def nnt_op_standardize;
