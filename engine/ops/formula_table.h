/* The arithmetic of each formula, for the ops that run them. */
#pragma once

#include "engine/ops/formula.h"

/* `x` has a span for each operand. The result may overwrite any of them, or dy. */
typedef void nnt_formula_span(size_t count, const float *const *x, float *y);
typedef void nnt_formula_grad_span(size_t count, const float *dy, const float *const *x, float *dx);

typedef struct {
    double (*value)(double a, double b, double c);
    nnt_formula_span *run;
    nnt_formula_grad_span *grad[NNT_FORMULA_OPERANDS]; /* NULL for an operand that has none. */
} nnt_formula_def;

/* By nnt_formula. */
extern const nnt_formula_def nnt_formulas[];
