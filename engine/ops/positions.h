/* The sinusoids that tell a transformer each step's position. */
#pragma once

#include "engine/ops/op.h"

/* () -> the nnt_shape that is the attribute. In row t of width W, column j holds the sine, or for
 * odd j the cosine, of t / 10000^(2 floor(j / 2) / W). */
extern const nnt_op_def nnt_op_positions;
