/* Ops that make whole numbers, (x) -> y, element by element. They pass no gradient. */
#pragma once

#include "engine/ops/op.h"

/* x without its fraction. */
extern const nnt_op_def nnt_op_truncate;

/* 1 where x is not 0, and otherwise 0. */
extern const nnt_op_def nnt_op_nonzero;

/* An index into an axis whose length is the size_t attribute, counted from the start where it
 * counted from the end. */
extern const nnt_op_def nnt_op_wrap_index;
