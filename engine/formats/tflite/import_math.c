/* Translates activations, arithmetic and reductions. */
#include "engine/formats/tflite/import.h"

/* Adds the row's node on all the operator's inputs, which broadcast. */
static const char *on_all(nnt_tfl_import *im, nnt_tfl_form form)
{
    const char **inputs = nnt_tfl_room(im, im->op->n_inputs, sizeof *inputs);
    if (!inputs)
        return "";
    for (size_t i = 0; i < im->op->n_inputs; i++)
        inputs[i] = nnt_tfl_take_term(im, i, form);
    return nnt_tfl_node(im, im->onnx_type, inputs, im->op->n_inputs);
}

static void translate_elementwise(nnt_tfl_import *im)
{
    nnt_tfl_form form = nnt_tfl_shared_form(im);
    const char *y = on_all(im, form);
    switch (im->op->builtin) {
    case NNT_TFL_LEAKY_RELU:
        nnt_tfl_set_real(im, "alpha", nnt_flat_float(im->op->options, 0));
        break;
    case NNT_TFL_GELU:
        nnt_tfl_set_string(im, "approximate", nnt_tfl_byte_option(im, 0) ? "tanh" : "none");
        break;
    case NNT_TFL_CAST:
        nnt_tfl_set_integer(im, "to", nnt_tfl_element_of(im->op->outputs[0]->type).onnx_type);
        break;
    case NNT_TFL_RSQRT:
        y = NNT_TFL_NODE(im, "Reciprocal", y);
        break;
    case NNT_TFL_NOT_EQUAL:
        y = NNT_TFL_NODE(im, "Not", y);
        break;
    case NNT_TFL_SQUARE:
    case NNT_TFL_SQUARED_DIFFERENCE:
        y = NNT_TFL_NODE(im, "Mul", y, y);
        break;
    default:
        break;
    }
    nnt_tfl_give(im, 0, form, y);
}

/* a - b floor(a / b) */
static void translate_floor_mod(nnt_tfl_import *im)
{
    nnt_tfl_form form = nnt_tfl_shared_form(im);
    const char *a = nnt_tfl_take_term(im, 0, form);
    const char *b = nnt_tfl_take_term(im, 1, form);
    if (im->op->outputs[0]->type != NNT_TFL_FLOAT32) {
        nnt_tfl_give(im, 0, form, NNT_TFL_NODE(im, "Mod", a, b));
        return;
    }
    const char *times = NNT_TFL_NODE(im, "Floor", NNT_TFL_NODE(im, "Div", a, b));
    nnt_tfl_give(im, 0, form, NNT_TFL_NODE(im, "Sub", a, NNT_TFL_NODE(im, "Mul", b, times)));
}

static void translate_bounded_relu(nnt_tfl_import *im)
{
    nnt_tfl_form form = nnt_tfl_shared_form(im);
    float low = im->op->builtin == NNT_TFL_RELU_N1_TO_1 ? -1 : 0;
    float high = im->op->builtin == NNT_TFL_RELU6 ? 6 : 1;
    nnt_tfl_give(im, 0, form, nnt_tfl_clipped(im, nnt_tfl_take(im, 0, form), low, high));
}

/* The result takes over a float16 constant, which then trains as float32. */
static void translate_dequantize(nnt_tfl_import *im)
{
    const nnt_tfl_file_tensor *halves = nnt_tfl_operand(im, 0);
    nnt_tfl_file_tensor *result = im->op->outputs[0];
    if (!halves->data) {
        translate_elementwise(im);
        return;
    }
    if (halves->type != NNT_TFL_FLOAT16 || !nnt_shape_equal(&halves->shape, &result->shape)) {
        nnt_tfl_refuse(im, "\"%s\" must be float16, in the shape of the result", halves->name);
        return;
    }
    result->type = halves->type;
    result->data = halves->data;
    result->size_bytes = halves->size_bytes;
}

static void translate_softmax(nnt_tfl_import *im)
{
    const char *x = nnt_tfl_take(im, 0, NNT_TFL_AS_STATED);
    float beta = im->op->builtin == NNT_TFL_SOFTMAX ? nnt_flat_float(im->op->options, 0) : 1;
    if (beta != 1)
        x = NNT_TFL_NODE(im, "Mul", x, nnt_tfl_real(im, beta));
    nnt_tfl_give(im, 0, NNT_TFL_AS_STATED, NNT_TFL_NODE(im, im->onnx_type, x));
}

static void translate_l2_normalization(nnt_tfl_import *im)
{
    const char *x = nnt_tfl_take(im, 0, NNT_TFL_AS_STATED);
    const char *length = NNT_TFL_NODE(im, "ReduceL2", x, nnt_tfl_list(im, NNT_TFL_NUMBERS(-1)));
    length = NNT_TFL_NODE(im, "Max", length, nnt_tfl_real(im, 1e-6F));
    nnt_tfl_give(im, 0, NNT_TFL_AS_STATED, NNT_TFL_NODE(im, "Div", x, length));
}

static void translate_reduction(nnt_tfl_import *im)
{
    const nnt_tfl_file_tensor *x = nnt_tfl_operand(im, 0);
    nnt_tfl_numbers stated = nnt_tfl_known(im, 1);
    bool keeps_axes = nnt_tfl_byte_option(im, 0);
    nnt_tfl_form form = im->values[x->index].form;
    nnt_tfl_numbers axes = stated;
    for (size_t i = 0; i < axes.count; i++)
        axes.items[i] = (int64_t)nnt_tfl_axis(im, stated.items[i], x->shape.rank, form);
    const char *y = nnt_tfl_take(im, 0, form);
    if (axes.count)
        y = NNT_TFL_NODE(im, im->onnx_type, y, nnt_tfl_list(im, axes));
    if (axes.count && !keeps_axes) {
        if (form == NNT_TFL_CHANNELS_FIRST)
            y = nnt_tfl_transposed(im, y, NNT_TFL_NUMBERS(0, 2, 3, 1));
        y = NNT_TFL_NODE(im, "Squeeze", y, nnt_tfl_list(im, stated));
        form = NNT_TFL_AS_STATED;
    }
    nnt_tfl_give(im, 0, form, y);
}

static void translate_place(nnt_tfl_import *im)
{
    int64_t axis = nnt_tfl_known(im, 1).items[0];
    const char *y = NNT_TFL_NODE(im, im->onnx_type, nnt_tfl_take(im, 0, NNT_TFL_AS_STATED));
    nnt_tfl_set_integer(im, "axis", axis);
    nnt_tfl_set_integer(im, "keepdims", 0);
    nnt_tfl_give(im, 0, NNT_TFL_AS_STATED, y);
}

static void translate_cumsum(nnt_tfl_import *im)
{
    const char *y = on_all(im, NNT_TFL_AS_STATED);
    nnt_tfl_set_integer(im, "exclusive", nnt_tfl_byte_option(im, 0));
    nnt_tfl_set_integer(im, "reverse", nnt_tfl_byte_option(im, 1));
    nnt_tfl_give(im, 0, NNT_TFL_AS_STATED, y);
}

const nnt_tfl_translation nnt_tfl_math_translations[NNT_TFL_N_BUILTINS] = {
    [NNT_TFL_ABS] = {translate_elementwise, "Abs"},
    [NNT_TFL_ADD] = {translate_elementwise, "Add"},
    [NNT_TFL_ADD_N] = {translate_elementwise, "Sum"},
    [NNT_TFL_CAST] = {translate_elementwise, "Cast"},
    [NNT_TFL_CEIL] = {translate_elementwise, "Ceil"},
    [NNT_TFL_COS] = {translate_elementwise, "Cos"},
    [NNT_TFL_DIV] = {translate_elementwise, "Div"},
    [NNT_TFL_ELU] = {translate_elementwise, "Elu"},
    [NNT_TFL_EQUAL] = {translate_elementwise, "Equal"},
    [NNT_TFL_EXP] = {translate_elementwise, "Exp"},
    [NNT_TFL_FLOOR] = {translate_elementwise, "Floor"},
    [NNT_TFL_GELU] = {translate_elementwise, "Gelu"},
    [NNT_TFL_GREATER] = {translate_elementwise, "Greater"},
    [NNT_TFL_GREATER_EQUAL] = {translate_elementwise, "GreaterOrEqual"},
    [NNT_TFL_HARD_SWISH] = {translate_elementwise, "HardSwish"},
    [NNT_TFL_LEAKY_RELU] = {translate_elementwise, "LeakyRelu"},
    [NNT_TFL_LESS] = {translate_elementwise, "Less"},
    [NNT_TFL_LESS_EQUAL] = {translate_elementwise, "LessOrEqual"},
    [NNT_TFL_LOG] = {translate_elementwise, "Log"},
    [NNT_TFL_LOGICAL_AND] = {translate_elementwise, "And"},
    [NNT_TFL_LOGICAL_NOT] = {translate_elementwise, "Not"},
    [NNT_TFL_LOGICAL_OR] = {translate_elementwise, "Or"},
    [NNT_TFL_LOGISTIC] = {translate_elementwise, "Sigmoid"},
    [NNT_TFL_MAXIMUM] = {translate_elementwise, "Max"},
    [NNT_TFL_MINIMUM] = {translate_elementwise, "Min"},
    [NNT_TFL_MUL] = {translate_elementwise, "Mul"},
    [NNT_TFL_NEG] = {translate_elementwise, "Neg"},
    [NNT_TFL_NOT_EQUAL] = {translate_elementwise, "Equal"},
    [NNT_TFL_POW] = {translate_elementwise, "Pow"},
    [NNT_TFL_PRELU] = {translate_elementwise, "PRelu"},
    [NNT_TFL_RELU] = {translate_elementwise, "Relu"},
    [NNT_TFL_ROUND] = {translate_elementwise, "Round"},
    [NNT_TFL_RSQRT] = {translate_elementwise, "Sqrt"},
    [NNT_TFL_SELECT_V2] = {translate_elementwise, "Where"},
    [NNT_TFL_SIGN] = {translate_elementwise, "Sign"},
    [NNT_TFL_SIN] = {translate_elementwise, "Sin"},
    [NNT_TFL_SQRT] = {translate_elementwise, "Sqrt"},
    [NNT_TFL_SQUARE] = {translate_elementwise, "Identity"},
    [NNT_TFL_SQUARED_DIFFERENCE] = {translate_elementwise, "Sub"},
    [NNT_TFL_SUB] = {translate_elementwise, "Sub"},
    [NNT_TFL_TANH] = {translate_elementwise, "Tanh"},
    [NNT_TFL_FLOOR_MOD] = {translate_floor_mod, NULL},
    [NNT_TFL_RELU6] = {translate_bounded_relu, NULL},
    [NNT_TFL_RELU_0_TO_1] = {translate_bounded_relu, NULL},
    [NNT_TFL_RELU_N1_TO_1] = {translate_bounded_relu, NULL},
    [NNT_TFL_DEQUANTIZE] = {translate_dequantize, "Identity"},
    [NNT_TFL_SOFTMAX] = {translate_softmax, "Softmax"},
    [NNT_TFL_LOG_SOFTMAX] = {translate_softmax, "LogSoftmax"},
    [NNT_TFL_L2_NORMALIZATION] = {translate_l2_normalization, NULL},
    [NNT_TFL_MEAN] = {translate_reduction, "ReduceMean"},
    [NNT_TFL_SUM] = {translate_reduction, "ReduceSum"},
    [NNT_TFL_REDUCE_MAX] = {translate_reduction, "ReduceMax"},
    [NNT_TFL_REDUCE_MIN] = {translate_reduction, "ReduceMin"},
    [NNT_TFL_REDUCE_PROD] = {translate_reduction, "ReduceProd"},
    [NNT_TFL_ARG_MAX] = {translate_place, "ArgMax"},
    [NNT_TFL_ARG_MIN] = {translate_place, "ArgMin"},
    [NNT_TFL_CUMSUM] = {translate_cumsum, "CumSum"},
};
