/* Exports the formulas, whole numbers and lines that networks use. */
#include "engine/formats/onnx/rules.h"

#include "engine/ops/formula.h"
#include "engine/ops/integer.h"
#include "engine/ops/line.h"

/* The formulas that are one node. */
static const struct {
    const char *op_type;
    bool gives_boolean;
    bool takes_booleans;
} formulas[] = {
    [NNT_FORMULA_ABS] = {.op_type = "Abs"},
    [NNT_FORMULA_EXP] = {.op_type = "Exp"},
    [NNT_FORMULA_LOG] = {.op_type = "Log"},
    [NNT_FORMULA_ERF] = {.op_type = "Erf"},
    [NNT_FORMULA_NORM_ROOT] = {.op_type = "Sqrt"},
    [NNT_FORMULA_HARD_SWISH] = {.op_type = "HardSwish"},
    [NNT_FORMULA_POW] = {.op_type = "Pow"},
    [NNT_FORMULA_MIN] = {.op_type = "Min"},
    [NNT_FORMULA_MAX] = {.op_type = "Max"},
    [NNT_FORMULA_PRELU] = {.op_type = "PRelu"},
    [NNT_FORMULA_FLOOR] = {.op_type = "Floor"},
    [NNT_FORMULA_CEIL] = {.op_type = "Ceil"},
    [NNT_FORMULA_ROUND] = {.op_type = "Round"},
    [NNT_FORMULA_SIGN] = {.op_type = "Sign"},
    [NNT_FORMULA_IS_NAN] = {"IsNaN", true, false},
    [NNT_FORMULA_NOT] = {"Not", true, true},
    [NNT_FORMULA_EQUAL] = {"Equal", true, false},
    [NNT_FORMULA_LESS] = {"Less", true, false},
    [NNT_FORMULA_GREATER] = {"Greater", true, false},
    [NNT_FORMULA_LESS_OR_EQUAL] = {"LessOrEqual", true, false},
    [NNT_FORMULA_GREATER_OR_EQUAL] = {"GreaterOrEqual", true, false},
    [NNT_FORMULA_AND] = {"And", true, true},
    [NNT_FORMULA_OR] = {"Or", true, true},
    [NNT_FORMULA_XOR] = {"Xor", true, true},
};

static nnt_draft_value *through(nnt_draft *draft, nnt_draft_value *x, nnt_onnx_data_type type)
{
    return nnt_draft_cast(draft, nnt_draft_cast(draft, x, type), NNT_ONNX_FLOAT);
}

static nnt_draft_value *spelled_out(nnt_draft *draft, nnt_formula formula, nnt_draft_value *a,
                                    nnt_draft_value *b, nnt_draft_value *c)
{
    nnt_draft_value *part;
    switch (formula) {
    case NNT_FORMULA_FMOD:
        return nnt_draft_int(draft, NNT_NODE(draft, "Mod", a, b), "fmod", 1);
    case NNT_FORMULA_MOD:
        part = NNT_NODE(draft, "Floor", NNT_NODE(draft, "Div", a, b));
        return NNT_NODE(draft, "Sub", a, NNT_NODE(draft, "Mul", part, b));
    case NNT_FORMULA_CLIP:
        return NNT_NODE(draft, "Min", NNT_NODE(draft, "Max", a, b), c);
    case NNT_FORMULA_WHERE:
        return NNT_NODE(draft, "Where", nnt_draft_cast(draft, a, NNT_ONNX_BOOL), b, c);
    case NNT_FORMULA_HARD_SIGMOID:
        part =
            NNT_NODE(draft, "HardSigmoid", NNT_NODE(draft, "Add", NNT_NODE(draft, "Mul", a, b), c));
        return nnt_draft_float(draft, nnt_draft_float(draft, part, "alpha", 1), "beta", 0);
    case NNT_FORMULA_SCALED_ELU:
        part = NNT_NODE(draft, "PRelu", NNT_NODE(draft, "Elu", a), b);
        return NNT_NODE(draft, "Mul", part, c);
    case NNT_FORMULA_TRUNCATE:
        return through(draft, a, NNT_ONNX_INT64);
    default:
        return NULL;
    }
}

static nnt_draft_value *export_formula(const nnt_onnx_step *at)
{
    nnt_formula formula = *(const nnt_formula *)at->attrs;
    nnt_draft_value *x[NNT_FORMULA_OPERANDS];
    for (size_t i = 0; i < NNT_COUNT(x); i++)
        x[i] = nnt_onnx_input(at, i);
    if (formula >= NNT_COUNT(formulas) || !formulas[formula].op_type)
        return spelled_out(at->draft, formula, x[0], x[1], x[2]);
    for (size_t i = 0; formulas[formula].takes_booleans && i < NNT_COUNT(x) && x[i]; i++)
        x[i] = nnt_draft_cast(at->draft, x[i], NNT_ONNX_BOOL);
    nnt_draft_value *y = nnt_draft_node(at->draft, formulas[formula].op_type, x, NNT_COUNT(x));
    if (!formulas[formula].gives_boolean)
        return y;
    y->type = NNT_ONNX_BOOL;
    return nnt_draft_cast(at->draft, y, NNT_ONNX_FLOAT);
}

static nnt_draft_value *export_truncate(const nnt_onnx_step *at)
{
    return through(at->draft, nnt_onnx_input(at, 0), NNT_ONNX_INT64);
}

static nnt_draft_value *export_nonzero(const nnt_onnx_step *at)
{
    return through(at->draft, nnt_onnx_input(at, 0), NNT_ONNX_BOOL);
}

static nnt_draft_value *export_line(const nnt_onnx_step *at)
{
    static const char *const op_types[] = {
        [NNT_LINE_MAX] = "ReduceMax",       [NNT_LINE_MIN] = "ReduceMin",
        [NNT_LINE_PRODUCT] = "ReduceProd",  [NNT_LINE_PLACE_OF_MAX] = "ArgMax",
        [NNT_LINE_PLACE_OF_MIN] = "ArgMin",
    };
    nnt_draft *draft = at->draft;
    const nnt_line_attrs *attrs = at->attrs;
    nnt_draft_value *y = nnt_onnx_input(at, 0);
    if (attrs->kind == NNT_LINE_RUNNING_SUM) {
        y = NNT_NODE(draft, "CumSum", y, nnt_draft_list(draft, NNT_SHAPE(attrs->axis)));
        nnt_draft_int(draft, y, "exclusive", attrs->exclusive);
        return nnt_draft_int(draft, y, "reverse", attrs->reverse);
    }
    y = NNT_NODE(draft, op_types[attrs->kind], y);
    if (at->node->op == &nnt_op_line)
        return nnt_draft_ints(draft, y, "axes", NNT_SHAPE(attrs->axis));
    nnt_draft_int(draft, y, "axis", attrs->axis);
    nnt_draft_int(draft, y, "select_last_index", attrs->reverse);
    return nnt_draft_cast(draft, y, NNT_ONNX_FLOAT);
}

const nnt_onnx_rule nnt_onnx_formula_rules[] = {
    {&nnt_op_formula, export_formula, NULL},
    {&nnt_op_flat_formula, export_formula, NULL},
    {&nnt_op_truncate, export_truncate, NULL},
    {&nnt_op_nonzero, export_nonzero, NULL},
    {&nnt_op_line, export_line, NULL},
    {&nnt_op_line_place, export_line, NULL},
    {0},
};
