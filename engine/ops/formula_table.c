/* Each formula is written once, and serves both a program's floats and the doubles of folding. */
#include "engine/ops/formula_table.h"

#include <tgmath.h>

#define TWO_OVER_ROOT_PI 1.1283791671F

/* The loops are simple enough for the compiler to vectorise, and it drops unused operands. */
#define FOR_EACH_ELEMENT(statement)                                                                \
    for (size_t i = 0; i < count; i++) {                                                           \
        __attribute__((unused)) float a = x[0][i], b = x[1][i], c = x[2][i];                       \
        statement;                                                                                 \
    }

#define VALUE(name, expression)                                                                    \
    static double name##_value(double a, double b, double c)                                       \
    {                                                                                              \
        (void)b;                                                                                   \
        (void)c;                                                                                   \
        return (expression);                                                                       \
    }                                                                                              \
    static void name##_run(size_t count, const float *const *x, float *y)                          \
    {                                                                                              \
        FOR_EACH_ELEMENT(y[i] = (float)(expression))                                               \
    }

/* `expression` gives the operand's gradient from d, which is that of the result. */
#define GRADIENT(name, operand, expression)                                                        \
    static void name##_##operand(size_t count, const float *dy, const float *const *x, float *dx)  \
    {                                                                                              \
        FOR_EACH_ELEMENT(float d = dy[i]; dx[i] = (expression))                                    \
    }

/* A NaN passes through. If the bounds cross, the upper one wins. */
#define AT_LEAST(value, low) ((value) < (low) ? (low) : (value))
#define AT_MOST(value, high) ((value) > (high) ? (high) : (value))
#define CLIPPED(value, low, high) AT_MOST(AT_LEAST(value, low), high)
#define BETWEEN(value, low, high) (((value) > (low)) & ((value) < (high)))

/* clang-format off */
VALUE(abs, fabs(a))
GRADIENT(abs, a, d * (float)((a > 0) - (a < 0)))

VALUE(exp, exp(a))
GRADIENT(exp, a, d * exp(a))

VALUE(log, log(a))
GRADIENT(log, a, d / a)

VALUE(erf, erf(a))
GRADIENT(erf, a, d * TWO_OVER_ROOT_PI * exp(-a * a))

VALUE(norm_root, sqrt(a))
GRADIENT(norm_root, a, a > 0 ? d / (2 * sqrt(a)) : 0)

VALUE(hard_swish, a * CLIPPED(a + 3, 0, 6) / 6)
GRADIENT(hard_swish, a, d * ((float)BETWEEN(a, -3, 3) * (a / 3 + 0.5F) + (float)(a >= 3)))

VALUE(pow, pow(a, b))
GRADIENT(pow, a, b == 0 ? 0 : d * b * pow(a, b - 1))
GRADIENT(pow, b, a == 0 ? 0 : d * pow(a, b) * log(a))

VALUE(fmod, fmod(a, b))
GRADIENT(fmod, a, d)
GRADIENT(fmod, b, -d * trunc(a / b))

VALUE(mod, fmod(a, b) + (fmod(a, b) * b < 0 ? b : 0))
GRADIENT(mod, b, -d * floor(a / b))

/* Equal operands share the gradient. */
VALUE(min, a < b || isnan(a) ? a : b)
VALUE(max, a > b || isnan(a) ? a : b)
GRADIENT(if_less, a, d * ((float)(a < b) + (float)(a == b) / 2))
GRADIENT(if_greater, a, d * ((float)(a > b) + (float)(a == b) / 2))

VALUE(prelu, a * (a < 0 ? b : 1))
GRADIENT(prelu, a, d * (a > 0 ? 1 : b))
GRADIENT(prelu, b, d * AT_MOST(a, 0))

VALUE(clip, CLIPPED(a, b, c))
GRADIENT(clip, a, BETWEEN(a, b, c) ? d : 0)
GRADIENT(clip, b, a <= b && b < c ? d : 0)
GRADIENT(clip, c, AT_LEAST(a, b) >= c ? d : 0)

/* A choice rather than a blend, so that an infinity on the other side makes no NaN. */
VALUE(where, a != 0 ? b : c)
GRADIENT(where, b, a != 0 ? d : 0)
GRADIENT(where, c, a != 0 ? 0 : d)

VALUE(hard_sigmoid, CLIPPED(b * a + c, 0, 1))
GRADIENT(hard_sigmoid, a, d * (BETWEEN(b * a + c, 0, 1) ? b : 0))

VALUE(scaled_elu, c * (a > 0 ? a : b * expm1(a)))
GRADIENT(scaled_elu, a, d * c * (a > 0 ? 1 : b * exp(a)))

VALUE(floor, floor(a))
VALUE(ceil, ceil(a))
VALUE(round, rint(a))
VALUE(truncate, trunc(a))
VALUE(sign, (a > 0) - (a < 0))
VALUE(is_nan, isnan(a) != 0)
VALUE(is_false, a == 0)
VALUE(equal, a == b)
VALUE(less, a < b)
VALUE(greater, a > b)
VALUE(less_or_equal, a <= b)
VALUE(greater_or_equal, a >= b)
VALUE(both, a != 0 && b != 0)
VALUE(either, a != 0 || b != 0)
VALUE(one_of, (a != 0) != (b != 0))
/* clang-format on */

#define FUNCTIONS(name) .value = name##_value, .run = name##_run

const nnt_formula_def nnt_formulas[] = {
    [NNT_FORMULA_ABS] = {FUNCTIONS(abs), {abs_a}},
    [NNT_FORMULA_EXP] = {FUNCTIONS(exp), {exp_a}},
    [NNT_FORMULA_LOG] = {FUNCTIONS(log), {log_a}},
    [NNT_FORMULA_ERF] = {FUNCTIONS(erf), {erf_a}},
    [NNT_FORMULA_NORM_ROOT] = {FUNCTIONS(norm_root), {norm_root_a}},
    [NNT_FORMULA_HARD_SWISH] = {FUNCTIONS(hard_swish), {hard_swish_a}},
    [NNT_FORMULA_POW] = {FUNCTIONS(pow), {pow_a, pow_b}},
    [NNT_FORMULA_FMOD] = {FUNCTIONS(fmod), {fmod_a, fmod_b}},
    [NNT_FORMULA_MOD] = {FUNCTIONS(mod), {fmod_a, mod_b}},
    [NNT_FORMULA_MIN] = {FUNCTIONS(min), {if_less_a, if_greater_a}},
    [NNT_FORMULA_MAX] = {FUNCTIONS(max), {if_greater_a, if_less_a}},
    [NNT_FORMULA_PRELU] = {FUNCTIONS(prelu), {prelu_a, prelu_b}},
    [NNT_FORMULA_CLIP] = {FUNCTIONS(clip), {clip_a, clip_b, clip_c}},
    [NNT_FORMULA_WHERE] = {FUNCTIONS(where), {NULL, where_b, where_c}},
    [NNT_FORMULA_HARD_SIGMOID] = {FUNCTIONS(hard_sigmoid), {hard_sigmoid_a}},
    [NNT_FORMULA_SCALED_ELU] = {FUNCTIONS(scaled_elu), {scaled_elu_a}},
    [NNT_FORMULA_FLOOR] = {FUNCTIONS(floor)},
    [NNT_FORMULA_CEIL] = {FUNCTIONS(ceil)},
    [NNT_FORMULA_ROUND] = {FUNCTIONS(round)},
    [NNT_FORMULA_TRUNCATE] = {FUNCTIONS(truncate)},
    [NNT_FORMULA_SIGN] = {FUNCTIONS(sign)},
    [NNT_FORMULA_IS_NAN] = {FUNCTIONS(is_nan)},
    [NNT_FORMULA_NOT] = {FUNCTIONS(is_false)},
    [NNT_FORMULA_EQUAL] = {FUNCTIONS(equal)},
    [NNT_FORMULA_LESS] = {FUNCTIONS(less)},
    [NNT_FORMULA_GREATER] = {FUNCTIONS(greater)},
    [NNT_FORMULA_LESS_OR_EQUAL] = {FUNCTIONS(less_or_equal)},
    [NNT_FORMULA_GREATER_OR_EQUAL] = {FUNCTIONS(greater_or_equal)},
    [NNT_FORMULA_AND] = {FUNCTIONS(both)},
    [NNT_FORMULA_OR] = {FUNCTIONS(either)},
    [NNT_FORMULA_XOR] = {FUNCTIONS(one_of)},
};

double nnt_formula_value(nnt_formula formula, double a, double b, double c)
{
    return nnt_formulas[formula].value(a, b, c);
}
