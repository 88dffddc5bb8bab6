/* Functions of one operand, (x) -> y, element by element. */
#pragma once

#include "engine/ops/op.h"

extern const nnt_op_def nnt_op_sqrt, nnt_op_sin, nnt_op_cos, nnt_op_tan;

typedef struct {
    float scale;
    float shift;
} nnt_affine_attrs;

/* scale x + shift */
extern const nnt_op_def nnt_op_affine;
nnt_tensor *nnt_emit_affine(nnt_graph *graph, nnt_tensor *x, float scale, float shift);

/* x to the power of the float that is the attribute. */
extern const nnt_op_def nnt_op_pow;

/* The same, through a quicker op where there is one. */
nnt_tensor *nnt_emit_pow(nnt_graph *graph, nnt_tensor *x, float exponent);
