/* Exports activations, arithmetic and sums. */
#include "engine/formats/onnx/rules.h"

#include <math.h>

#include "engine/kernels/activation.h"
#include "engine/ops/activation.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/binary.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/preprocess.h"
#include "engine/ops/unary.h"

/* What swish and its kin multiply x by. */
static nnt_draft_value *gate_of(nnt_draft *draft, nnt_cell_activation activation,
                                nnt_draft_value *x)
{
    nnt_draft_value *part;
    switch (activation) {
    case NNT_CELL_GELU:
        part = NNT_NODE(draft, "Erf", NNT_NODE(draft, "Div", x, nnt_draft_scalar(draft, M_SQRT2)));
        return nnt_draft_affine(draft, nnt_draft_affine(draft, part, 1, 1), 0.5, 0);
    case NNT_CELL_TANH_GELU:
        part = NNT_NODE(draft, "Mul", x, x);
        part = nnt_draft_affine(draft, part, NNT_TANH_GELU_CUBIC, NNT_TANH_GELU_LINEAR);
        return NNT_NODE(draft, "Sigmoid", NNT_NODE(draft, "Mul", x, part));
    case NNT_CELL_SIGMOID_GELU:
        return NNT_NODE(draft, "Sigmoid", nnt_draft_affine(draft, x, NNT_SIGMOID_GELU_SCALE, 0));
    case NNT_CELL_MISH:
        return NNT_NODE(draft, "Tanh", NNT_NODE(draft, "Softplus", x));
    default:
        return NNT_NODE(draft, "Sigmoid", x);
    }
}

nnt_draft_value *nnt_onnx_activate(nnt_draft *draft, nnt_cell_activation activation,
                                   nnt_draft_value *x)
{
    /* ONNX's default slopes are ours. */
    static const char *const op_types[] = {
        [NNT_CELL_LINEAR] = "Identity",   [NNT_CELL_SOFTMAX] = "Softmax",
        [NNT_CELL_RELU] = "Relu",         [NNT_CELL_SIGMOID] = "Sigmoid",
        [NNT_CELL_TANH] = "Tanh",         [NNT_CELL_LEAKY_RELU] = "LeakyRelu",
        [NNT_CELL_ELU] = "Elu",           [NNT_CELL_SELU] = "Selu",
        [NNT_CELL_SOFTPLUS] = "Softplus",
    };
    if (activation < NNT_COUNT(op_types))
        return NNT_NODE(draft, op_types[activation], x);
    return NNT_NODE(draft, "Mul", x, gate_of(draft, activation, x));
}

static nnt_draft_value *export_gated(const nnt_onnx_step *at)
{
    static const nnt_op_def *const ops[] = {
        [NNT_CELL_SWISH] = &nnt_op_swish,         [NNT_CELL_GELU] = &nnt_op_gelu,
        [NNT_CELL_TANH_GELU] = &nnt_op_tanh_gelu, [NNT_CELL_SIGMOID_GELU] = &nnt_op_sigmoid_gelu,
        [NNT_CELL_MISH] = &nnt_op_mish,
    };
    nnt_cell_activation activation = NNT_CELL_SWISH;
    while (activation < NNT_CELL_MISH && ops[activation] != at->node->op)
        activation++;
    return nnt_onnx_activate(at->draft, activation, nnt_onnx_input(at, 0));
}

static nnt_draft_value *export_affine(const nnt_onnx_step *at)
{
    const nnt_affine_attrs *attrs = at->attrs;
    return nnt_draft_affine(at->draft, nnt_onnx_input(at, 0), attrs->scale, attrs->shift);
}

static nnt_draft_value *export_pow(const nnt_onnx_step *at)
{
    nnt_draft_value *exponent = nnt_draft_scalar(at->draft, *(const float *)at->attrs);
    return NNT_NODE(at->draft, "Pow", nnt_onnx_input(at, 0), exponent);
}

static nnt_draft_value *export_reduce(const nnt_onnx_step *at)
{
    const nnt_broadcast_attrs *attrs = at->attrs;
    nnt_shape axes = {0};
    for (size_t i = 0; i < attrs->shape.rank; i++) {
        if (attrs->shape.dims[i] != nnt_input_shape(at->node, 0)->dims[i])
            axes.dims[axes.rank++] = i;
    }
    nnt_draft_value *x = nnt_onnx_input(at, 0);
    if (axes.rank)
        x = NNT_NODE(at->draft, "ReduceSum", x, nnt_draft_list(at->draft, axes));
    return nnt_draft_affine(at->draft, x, attrs->scale, 0);
}

static nnt_draft_value *export_unit_norm(const nnt_onnx_step *at)
{
    nnt_draft *draft = at->draft;
    nnt_shape axes = {0};
    for (size_t i = 1; i < nnt_input_shape(at->node, 0)->rank; i++)
        axes.dims[axes.rank++] = i;
    nnt_draft_value *x = nnt_onnx_input(at, 0);
    nnt_draft_value *norm = nnt_draft_ints(draft, NNT_NODE(draft, "ReduceL2", x), "axes", axes);
    return NNT_NODE(draft, "Div", x, nnt_draft_affine(draft, norm, 1, *(const float *)at->attrs));
}

const nnt_onnx_rule nnt_onnx_math_rules[] = {
    {&nnt_op_relu, nnt_onnx_direct, "Relu"},
    {&nnt_op_sigmoid, nnt_onnx_direct, "Sigmoid"},
    {&nnt_op_tanh, nnt_onnx_direct, "Tanh"},
    {&nnt_op_leaky_relu, nnt_onnx_direct, "LeakyRelu"},
    {&nnt_op_elu, nnt_onnx_direct, "Elu"},
    {&nnt_op_selu, nnt_onnx_direct, "Selu"},
    {&nnt_op_softplus, nnt_onnx_direct, "Softplus"},
    {&nnt_op_softmax, nnt_onnx_direct, "Softmax"},
    {&nnt_op_swish, export_gated, NULL},
    {&nnt_op_gelu, export_gated, NULL},
    {&nnt_op_tanh_gelu, export_gated, NULL},
    {&nnt_op_sigmoid_gelu, export_gated, NULL},
    {&nnt_op_mish, export_gated, NULL},
    {&nnt_op_add, nnt_onnx_direct, "Add"},
    {&nnt_op_broadcast_add, nnt_onnx_direct, "Add"},
    {&nnt_op_subtract, nnt_onnx_direct, "Sub"},
    {&nnt_op_multiply, nnt_onnx_direct, "Mul"},
    {&nnt_op_divide, nnt_onnx_direct, "Div"},
    {&nnt_op_sqrt, nnt_onnx_direct, "Sqrt"},
    {&nnt_op_sin, nnt_onnx_direct, "Sin"},
    {&nnt_op_cos, nnt_onnx_direct, "Cos"},
    {&nnt_op_tan, nnt_onnx_direct, "Tan"},
    {&nnt_op_affine, export_affine, NULL},
    {&nnt_op_pow, export_pow, NULL},
    {&nnt_op_reduce, export_reduce, NULL},
    {&nnt_op_unit_norm, export_unit_norm, NULL},
    {0},
};
