/* Gradient cases for the precision ops. */
#include "tests/engine/op_cases/cases.h"

#include "engine/ops/arithmetic.h"
#include "engine/ops/half.h"
#include "tests/engine/harness.h"

/* Binary16 is fine enough for central differences only near zero, so the value that
 * harness_randomize gives the variable is taken off first. */
static nnt_tensor *round_near_zero(case_builder *b, const nnt_op_def *op)
{
    nnt_tensor *w = case_variable(b, NNT_SHAPE(1, 1, 1, 1));
    nnt_tensor *offset = nnt_emit_fill(b->graph, &w->type, -0.7F * harness_value(0, 0));
    nnt_round_half_attrs attrs = {.rounds_gradient = b->variant == 1};
    return NNT_EMIT(b->graph, op, &attrs, NNT_EMIT(b->graph, &nnt_op_add, NULL, w, offset));
}

const op_case precision_cases[] = {
    {&nnt_op_round_half, round_near_zero, 2},
    {0},
};
