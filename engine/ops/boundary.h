/* The ops through which samples enter a program and results leave it. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    size_t slot;
    nnt_type type; /* Of the batch; row-major or channels last. */
} nnt_input_attrs;

/* () -> batch, read from the step's source. */
extern const nnt_op_def nnt_op_input;

/* (x), copied to the step's output whose size_t index is the attribute. */
extern const nnt_op_def nnt_op_output;

/* (gradient): the step's share of it goes to the input gradient whose size_t index is the
 * attribute. */
extern const nnt_op_def nnt_op_input_gradient;

/* (scalar), added to the step's loss. Differentiation starts from these nodes. */
extern const nnt_op_def nnt_op_report_loss;

/* (prediction, label): counts the samples whose largest element is at the same place in both. With
 * one element a sample, both must lie on the same side of 0.5. */
extern const nnt_op_def nnt_op_count_correct;
