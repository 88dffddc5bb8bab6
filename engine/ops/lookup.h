/* Ops that pick by index. Indices are floats, which count from 0 and are truncated; one that is out
 * of range fails the step. They get no gradient. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    size_t first; /* The row of the whole table that this tile of it starts with. */
    size_t rows;  /* Of the whole table. */
} nnt_embedding_attrs;

/* (optional found, indices, tile [rows, width]) -> the indices' shape with a last axis of `width`.
 * An index into another tile keeps what was found so far, or zeros. A table may be one tile. */
extern const nnt_op_def nnt_op_embedding, nnt_op_embedding_grad;

/* (x, indices) -> for each index, the element of x at the same position, but for the size_t axis
 * that is the attribute, where the index says. Both have one rank. */
extern const nnt_op_def nnt_op_gather, nnt_op_gather_grad;
