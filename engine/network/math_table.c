/* The mathematical operators. docs/onnx-operators.md lists them for users. */
#include "engine/network/math_operators.h"

#include <math.h>

#include "engine/ops/activation.h"
#include "engine/ops/unary.h"

/* What follows the numbers of inputs in a row. */
/* clang-format off */
#define ARITHMETIC(kind) nnt_import_arithmetic, "", &(const nnt_arithmetic){NNT_ARITHMETIC_##kind}
#define FUNCTION(name) nnt_import_function, "", &(const nnt_function_detail){name, &nnt_op_##name}
#define FORMULA(name) nnt_import_formula, "", &(const nnt_formula){NNT_FORMULA_##name}
#define PREDICATE(name) nnt_import_predicate, "", &(const nnt_formula){NNT_FORMULA_##name}
#define ACTIVATION(name) nnt_import_activation, "", &nnt_op_##name
#define REDUCE(kind, is_norm) nnt_import_reduce, "axes keepdims noop_with_empty_axes",             \
    &(const nnt_reduce_detail){NNT_ARITHMETIC_##kind, is_norm}
#define PLACE(extreme) nnt_import_place, "axis keepdims select_last_index",                        \
    &(const nnt_line_kind){NNT_LINE_PLACE_OF_##extreme}
/* clang-format on */

const nnt_operator nnt_math_operators[] = {
    {"Add", 2, 2, ARITHMETIC(ADD)},
    {"Sub", 2, 2, ARITHMETIC(SUBTRACT)},
    {"Mul", 2, 2, ARITHMETIC(MULTIPLY)},
    {"Div", 2, 2, ARITHMETIC(DIVIDE)},
    {"Sum", 1, NNT_ANY_NUMBER, ARITHMETIC(ADD)},
    {"Mean", 1, NNT_ANY_NUMBER, ARITHMETIC(MEAN)},
    {"Min", 1, NNT_ANY_NUMBER, ARITHMETIC(MIN)},
    {"Max", 1, NNT_ANY_NUMBER, ARITHMETIC(MAX)},
    {"Pow", 2, 2, nnt_import_pow, "", NULL},
    {"Mod", 2, 2, nnt_import_mod, "fmod", NULL},
    {"Neg", 1, 1, nnt_import_neg, "", NULL},
    {"Reciprocal", 1, 1, nnt_import_reciprocal, "", NULL},
    {"Sqrt", 1, 1, FUNCTION(sqrt)},
    {"Sin", 1, 1, FUNCTION(sin)},
    {"Cos", 1, 1, FUNCTION(cos)},
    {"Tan", 1, 1, FUNCTION(tan)},
    {"Abs", 1, 1, FORMULA(ABS)},
    {"Exp", 1, 1, FORMULA(EXP)},
    {"Log", 1, 1, FORMULA(LOG)},
    {"Erf", 1, 1, FORMULA(ERF)},
    {"Floor", 1, 1, FORMULA(FLOOR)},
    {"Ceil", 1, 1, FORMULA(CEIL)},
    {"Round", 1, 1, FORMULA(ROUND)},
    {"Sign", 1, 1, FORMULA(SIGN)},
    {"Clip", 1, 3, nnt_import_clip, "", NULL},
    {"Where", 3, 3, FORMULA(WHERE)},

    {"Equal", 2, 2, PREDICATE(EQUAL)},
    {"Less", 2, 2, PREDICATE(LESS)},
    {"Greater", 2, 2, PREDICATE(GREATER)},
    {"LessOrEqual", 2, 2, PREDICATE(LESS_OR_EQUAL)},
    {"GreaterOrEqual", 2, 2, PREDICATE(GREATER_OR_EQUAL)},
    {"Not", 1, 1, PREDICATE(NOT)},
    {"And", 2, 2, PREDICATE(AND)},
    {"Or", 2, 2, PREDICATE(OR)},
    {"Xor", 2, 2, PREDICATE(XOR)},
    {"IsNaN", 1, 1, PREDICATE(IS_NAN)},
    {"IsInf", 1, 1, nnt_import_is_inf, "detect_negative detect_positive", NULL},

    {"ReduceSum", 1, 2, REDUCE(ADD, false)},
    {"ReduceMean", 1, 2, REDUCE(MEAN, false)},
    {"ReduceMax", 1, 2, REDUCE(MAX, false)},
    {"ReduceMin", 1, 2, REDUCE(MIN, false)},
    {"ReduceProd", 1, 2, REDUCE(MULTIPLY, false)},
    {"ReduceL2", 1, 2, REDUCE(ADD, true)},
    {"ArgMax", 1, 1, PLACE(MAX)},
    {"ArgMin", 1, 1, PLACE(MIN)},
    {"CumSum", 2, 2, nnt_import_cum_sum, "exclusive reverse", NULL},

    {"Relu", 1, 1, ACTIVATION(relu)},
    {"Sigmoid", 1, 1, ACTIVATION(sigmoid)},
    {"Tanh", 1, 1, ACTIVATION(tanh)},
    {"Softplus", 1, 1, ACTIVATION(softplus)},
    {"Mish", 1, 1, ACTIVATION(mish)},
    {"Gelu", 1, 1, nnt_import_gelu, "approximate", NULL},
    {"LeakyRelu", 1, 1, nnt_import_leaky_relu, "alpha", NULL},
    {"PRelu", 2, 2, FORMULA(PRELU)},
    {"Elu", 1, 1, nnt_import_elu, "alpha", NULL},
    {"Celu", 1, 1, nnt_import_celu, "alpha", NULL},
    {"Softsign", 1, 1, nnt_import_softsign, "", NULL},
    {"Selu", 1, 1, nnt_import_selu, "alpha gamma", NULL},
    {"HardSigmoid", 1, 1, nnt_import_hard_sigmoid, "alpha beta", NULL},
    {"HardSwish", 1, 1, FORMULA(HARD_SWISH)},
    {"Softmax", 1, 1, nnt_import_softmax, "axis", NULL},
    {"LogSoftmax", 1, 1, nnt_import_log_softmax, "axis", NULL},
    {0},
};
