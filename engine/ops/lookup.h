/* Ops that pick by index. Indices are floats, which count from 0 and are truncated; one that is out
 * of range fails the step. They get no gradient. */
#pragma once

#include "engine/ops/op.h"

/* (table [rows, width], indices) -> the indices' shape with a last axis of `width` added. */
extern const nnt_op_def nnt_op_embedding, nnt_op_embedding_grad;

/* (x, indices) -> for each index, the element of x at the same position, but for the size_t axis
 * that is the attribute, where the index says. Both have one rank. */
extern const nnt_op_def nnt_op_gather, nnt_op_gather_grad;
