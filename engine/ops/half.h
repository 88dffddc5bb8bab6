/* Ops that give float32 tensors the precision, or the size, of binary16. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    bool rounds_gradient; /* Otherwise the gradient passes through as it is. */
} nnt_round_half_attrs;

/* (x): the nearest binary16 values, still as float32. */
extern const nnt_op_def nnt_op_round_half;

/* (x): the same in 16 bits each, two to an int32 element, in x's order in memory. */
extern const nnt_op_def nnt_op_pack_half;

/* (packed), with the nnt_type of the result as its attributes. */
extern const nnt_op_def nnt_op_unpack_half;

/* (dy, packed y): relu_grad without an unpacked copy of y. */
extern const nnt_op_def nnt_op_packed_relu_grad;
