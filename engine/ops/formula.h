/* Functions of up to three operands, element by element, that need no kernel of their own. Any
 * operand may broadcast, and any layout is kept. True is 1 and false is 0. */
#pragma once

#include "engine/ops/op.h"

typedef enum {
    /* Of (a). */
    NNT_FORMULA_ABS,
    NNT_FORMULA_EXP,
    NNT_FORMULA_LOG,
    NNT_FORMULA_ERF,
    NNT_FORMULA_NORM_ROOT, /* The square root, with a slope of 0 at 0, as a norm has. */
    NNT_FORMULA_HARD_SWISH,
    /* Of (a, b). */
    NNT_FORMULA_POW,
    NNT_FORMULA_FMOD, /* The remainder with the sign of a. */
    NNT_FORMULA_MOD,  /* The remainder with the sign of b. */
    NNT_FORMULA_MIN,
    NNT_FORMULA_MAX,
    NNT_FORMULA_PRELU, /* a, times b where it is negative. */
    /* Of (a, b, c). */
    NNT_FORMULA_CLIP,         /* a, kept from b to c. */
    NNT_FORMULA_WHERE,        /* b where a is true, and otherwise c. */
    NNT_FORMULA_HARD_SIGMOID, /* b a + c, kept from 0 to 1. */
    NNT_FORMULA_SCALED_ELU,   /* c a, or c b (exp(a) - 1) where a is negative. */

    /* The rest are flat between their steps, and so have no gradient. Of (a). */
    NNT_FORMULA_FLOOR,
    NNT_FORMULA_CEIL,
    NNT_FORMULA_ROUND, /* Halves go to the even side. */
    NNT_FORMULA_TRUNCATE,
    NNT_FORMULA_SIGN,
    NNT_FORMULA_IS_NAN,
    NNT_FORMULA_NOT,
    /* Of (a, b). */
    NNT_FORMULA_EQUAL,
    NNT_FORMULA_LESS,
    NNT_FORMULA_GREATER,
    NNT_FORMULA_LESS_OR_EQUAL,
    NNT_FORMULA_GREATER_OR_EQUAL,
    NNT_FORMULA_AND,
    NNT_FORMULA_OR,
    NNT_FORMULA_XOR,
} nnt_formula;

enum {
    NNT_FORMULA_OPERANDS = 3
};

/* (a, b, c) -> the nnt_formula that is the attribute. Operands have one rank, and those that the
 * formula lacks are NULL. The second op is for the flat formulas. */
extern const nnt_op_def nnt_op_formula, nnt_op_flat_formula;

/* (dy, a, b, c) -> one operand's gradient, in the shape of dy. */
extern const nnt_op_def nnt_op_formula_grad;

/* This also takes operands of different ranks, whose last axes it aligns. */
nnt_tensor *nnt_emit_formula(nnt_graph *graph, nnt_formula formula, nnt_tensor *a, nnt_tensor *b,
                             nnt_tensor *c);

/* One result, in double precision. */
double nnt_formula_value(nnt_formula formula, double a, double b, double c);
