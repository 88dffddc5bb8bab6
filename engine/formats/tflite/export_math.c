/* Exports activations, arithmetic and norms. */
#include "engine/formats/tflite/export.h"

#include <math.h>

#include "engine/kernels/activation.h"
#include "engine/ops/activation.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/batch_norm.h"
#include "engine/ops/binary.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/layer_norm.h"
#include "engine/ops/preprocess.h"
#include "engine/ops/rescale.h"
#include "engine/ops/unary.h"

/* max(x, 0) + ln(1 + exp(-|x|)), which cannot overflow. */
static nnt_tfl_tensor *softplus(nnt_tfl_graph *graph, nnt_tfl_tensor *x)
{
    nnt_tfl_tensor *small = nnt_tfl_unary(graph, NNT_TFL_NEG, nnt_tfl_unary(graph, NNT_TFL_ABS, x));
    small = nnt_tfl_affine(graph, nnt_tfl_unary(graph, NNT_TFL_EXP, small), 1, 1);
    small = nnt_tfl_unary(graph, NNT_TFL_LOG, small);
    return nnt_tfl_binary(graph, NNT_TFL_ADD, nnt_tfl_unary(graph, NNT_TFL_RELU, x), small);
}

static nnt_tfl_tensor *selu(nnt_tfl_graph *graph, nnt_tfl_tensor *x)
{
    nnt_tfl_tensor *low = nnt_tfl_with_scalar(graph, NNT_TFL_MINIMUM, x, 0);
    low = nnt_tfl_affine(graph, nnt_tfl_unary(graph, NNT_TFL_ELU, low), NNT_SELU_ALPHA, 0);
    x = nnt_tfl_binary(graph, NNT_TFL_ADD, nnt_tfl_unary(graph, NNT_TFL_RELU, x), low);
    return nnt_tfl_affine(graph, x, NNT_SELU_SCALE, 0);
}

/* x gate(of) */
static nnt_tfl_tensor *gated(nnt_tfl_graph *graph, nnt_tfl_tensor *x, nnt_tfl_builtin gate,
                             nnt_tfl_tensor *of)
{
    return nnt_tfl_binary(graph, NNT_TFL_MUL, x, nnt_tfl_unary(graph, gate, of));
}

static nnt_tfl_tensor *with_option(nnt_tfl_graph *graph, nnt_tfl_builtin builtin, uint32_t option,
                                   nnt_tfl_tensor *x)
{
    return NNT_TFL_EMIT(graph, builtin, NNT_TFL_OPTIONS(option), x->shape, x);
}

nnt_tfl_tensor *nnt_tfl_activate(nnt_tfl_graph *graph, nnt_cell_activation activation,
                                 nnt_tfl_tensor *x)
{
    switch (activation) {
    case NNT_CELL_LINEAR:
        break;
    case NNT_CELL_SOFTMAX:
        return with_option(graph, NNT_TFL_SOFTMAX, nnt_tfl_float_bits(1), x);
    case NNT_CELL_RELU:
        return nnt_tfl_unary(graph, NNT_TFL_RELU, x);
    case NNT_CELL_SIGMOID:
        return nnt_tfl_unary(graph, NNT_TFL_LOGISTIC, x);
    case NNT_CELL_TANH:
        return nnt_tfl_unary(graph, NNT_TFL_TANH, x);
    case NNT_CELL_LEAKY_RELU:
        return with_option(graph, NNT_TFL_LEAKY_RELU, nnt_tfl_float_bits((float)NNT_LEAKY_SLOPE),
                           x);
    case NNT_CELL_ELU:
        return nnt_tfl_unary(graph, NNT_TFL_ELU, x);
    case NNT_CELL_SELU:
        return selu(graph, x);
    case NNT_CELL_SOFTPLUS:
        return softplus(graph, x);
    case NNT_CELL_SWISH:
        return gated(graph, x, NNT_TFL_LOGISTIC, x);
    case NNT_CELL_GELU:
    case NNT_CELL_TANH_GELU:
        return with_option(graph, NNT_TFL_GELU, activation == NNT_CELL_TANH_GELU, x);
    case NNT_CELL_SIGMOID_GELU:
        return gated(graph, x, NNT_TFL_LOGISTIC,
                     nnt_tfl_affine(graph, x, NNT_SIGMOID_GELU_SCALE, 0));
    case NNT_CELL_MISH:
        return gated(graph, x, NNT_TFL_TANH, softplus(graph, x));
    }
    return x;
}

static void export_activation(nnt_tfl_export *ex)
{
    nnt_cell_activation activation = (nnt_cell_activation)ex->detail;
    nnt_layout layout = activation == NNT_CELL_SOFTMAX ? NNT_ROW_MAJOR : nnt_tfl_shared_layout(ex);
    nnt_tfl_tensor *x = nnt_tfl_input(ex, 0, layout);
    nnt_tfl_set(ex, 0, layout, nnt_tfl_activate(ex->graph, activation, x));
}

static void export_builtin(nnt_tfl_export *ex)
{
    nnt_tfl_builtin builtin = (nnt_tfl_builtin)ex->detail;
    nnt_layout layout = nnt_tfl_shared_layout(ex);
    nnt_tfl_tensor *a = nnt_tfl_input(ex, 0, layout);
    nnt_tfl_tensor *b = nnt_tfl_input(ex, 1, layout);
    nnt_tfl_set(ex, 0, layout,
                b ? nnt_tfl_binary(ex->graph, builtin, a, b)
                  : nnt_tfl_unary(ex->graph, builtin, a));
}

static void export_tan(nnt_tfl_export *ex)
{
    nnt_layout layout = nnt_tfl_shared_layout(ex);
    nnt_tfl_tensor *x = nnt_tfl_input(ex, 0, layout);
    nnt_tfl_tensor *sine = nnt_tfl_unary(ex->graph, NNT_TFL_SIN, x);
    nnt_tfl_tensor *cosine = nnt_tfl_unary(ex->graph, NNT_TFL_COS, x);
    nnt_tfl_set(ex, 0, layout, nnt_tfl_binary(ex->graph, NNT_TFL_DIV, sine, cosine));
}

static void export_affine(nnt_tfl_export *ex)
{
    const nnt_affine_attrs *attrs = ex->attrs;
    nnt_layout layout = nnt_tfl_shared_layout(ex);
    nnt_tfl_tensor *x = nnt_tfl_input(ex, 0, layout);
    nnt_tfl_set(ex, 0, layout, nnt_tfl_affine(ex->graph, x, attrs->scale, attrs->shift));
}

static void export_pow(nnt_tfl_export *ex)
{
    float exponent = *(const float *)ex->attrs;
    nnt_layout layout = nnt_tfl_shared_layout(ex);
    nnt_tfl_tensor *x = nnt_tfl_input(ex, 0, layout);
    nnt_tfl_set(ex, 0, layout, nnt_tfl_with_scalar(ex->graph, NNT_TFL_POW, x, exponent));
}

static void export_reduce(nnt_tfl_export *ex)
{
    const nnt_broadcast_attrs *attrs = ex->attrs;
    nnt_layout layout = nnt_tfl_shared_layout(ex);
    size_t terms = nnt_input_count(ex->node, 0) / nnt_shape_count(&attrs->shape);
    bool is_mean = fabs((double)attrs->scale * (double)terms - 1) < 1e-6;
    nnt_tfl_tensor *y =
        nnt_tfl_reduce(ex->graph, is_mean ? NNT_TFL_MEAN : NNT_TFL_SUM,
                       nnt_tfl_input(ex, 0, layout), nnt_tfl_shape_in(layout, &attrs->shape));
    nnt_tfl_set(ex, 0, layout, is_mean ? y : nnt_tfl_affine(ex->graph, y, attrs->scale, 0));
}

/* NULL after a failure. */
static float *read_channels(nnt_tfl_export *ex, size_t input)
{
    const nnt_tfl_tensor *tensor = nnt_tfl_plain(ex, input);
    if (!nnt_tfl_is_constant(tensor))
        nnt_tfl_fail(ex->graph, -ENOTSUP, "TFLite needs a batch norm's numbers to be stored");
    size_t count = nnt_shape_count(&tensor->shape);
    float *values = nnt_tfl_alloc(ex->graph, count, sizeof *values);
    if (values)
        nnt_tfl_view_read(ex->graph->arena, &tensor->view, 0, count, values);
    return values;
}

/* With its statistics fixed, it is one scale and one shift for each channel. */
static void export_batch_norm(nnt_tfl_export *ex)
{
    nnt_tfl_graph *graph = ex->graph;
    const nnt_batch_norm_attrs *attrs = ex->attrs;
    const float *mean = read_channels(ex, NNT_NORM_MEAN);
    const float *variance = read_channels(ex, NNT_NORM_VARIANCE);
    float *scale = read_channels(ex, NNT_NORM_GAMMA);
    float *shift = read_channels(ex, NNT_NORM_BETA);
    if (!mean || !variance || !scale || !shift)
        return;
    size_t channels = nnt_input_count(ex->node, NNT_NORM_MEAN);
    for (size_t i = 0; i < channels; i++) {
        scale[i] /= sqrtf(variance[i] + attrs->epsilon);
        shift[i] -= mean[i] * scale[i];
    }
    nnt_layout layout = nnt_tfl_shared_layout(ex);
    nnt_tfl_tensor *y = nnt_tfl_input(ex, NNT_NORM_X, layout);
    nnt_shape shape = NNT_SHAPE(channels, 1, 1, 1, 1, 1);
    shape.rank = nnt_input_shape(ex->node, NNT_NORM_X)->rank - nnt_tfl_axis_in(layout, attrs->axis);
    y = nnt_tfl_binary(graph, NNT_TFL_MUL, y,
                       nnt_tfl_constant(graph, NNT_TFL_FLOAT32, shape, scale));
    y = nnt_tfl_binary(graph, NNT_TFL_ADD, y,
                       nnt_tfl_constant(graph, NNT_TFL_FLOAT32, shape, shift));
    nnt_tfl_set(ex, 0, layout, y);
}

/* Input 0, with a last axis of this width. */
static nnt_tfl_tensor *as_rows(nnt_tfl_export *ex, size_t width)
{
    nnt_tfl_tensor *x = nnt_tfl_plain(ex, 0);
    if (x->shape.rank && nnt_shape_last(&x->shape) == width)
        return x;
    return nnt_tfl_reshape(ex->graph, x, NNT_SHAPE(nnt_input_count(ex->node, 0) / width, width));
}

static nnt_tfl_tensor *as_samples(nnt_tfl_export *ex)
{
    return as_rows(ex, nnt_input_count(ex->node, 0) / nnt_input_shape(ex->node, 0)->dims[0]);
}

/* x less the mean, or the least, of its row. */
static nnt_tfl_tensor *less_its(nnt_tfl_graph *graph, nnt_tfl_builtin reduction, nnt_tfl_tensor *x)
{
    return nnt_tfl_binary(graph, NNT_TFL_SUB, x, nnt_tfl_reduce_last(graph, reduction, x));
}

static nnt_tfl_tensor *of_squares(nnt_tfl_graph *graph, nnt_tfl_builtin reduction,
                                  nnt_tfl_tensor *x)
{
    return nnt_tfl_reduce_last(graph, reduction, nnt_tfl_binary(graph, NNT_TFL_MUL, x, x));
}

static void export_layer_norm(nnt_tfl_export *ex)
{
    nnt_tfl_graph *graph = ex->graph;
    const nnt_layer_norm_attrs *attrs = ex->attrs;
    nnt_shape row = NNT_SHAPE(nnt_input_count(ex->node, 1));
    nnt_tfl_tensor *y = as_rows(ex, row.dims[0]);
    if (attrs->centered)
        y = less_its(graph, NNT_TFL_MEAN, y);
    nnt_tfl_tensor *variance = of_squares(graph, NNT_TFL_MEAN, y);
    y = gated(graph, y, NNT_TFL_RSQRT, nnt_tfl_affine(graph, variance, 1, attrs->epsilon));
    y = nnt_tfl_binary(graph, NNT_TFL_MUL, y, nnt_tfl_reshape(graph, nnt_tfl_plain(ex, 1), row));
    nnt_tfl_tensor *beta = nnt_tfl_plain(ex, 2);
    if (beta)
        y = nnt_tfl_binary(graph, NNT_TFL_ADD, y, nnt_tfl_reshape(graph, beta, row));
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR, y);
}

static nnt_tfl_tensor *row_lengths(nnt_tfl_graph *graph, nnt_tfl_tensor *x)
{
    return nnt_tfl_unary(graph, NNT_TFL_SQRT, of_squares(graph, NNT_TFL_SUM, x));
}

/* For a divisor that is 0 only where x is. */
static nnt_tfl_tensor *divide_or_zero(nnt_tfl_graph *graph, nnt_tfl_tensor *x,
                                      nnt_tfl_tensor *divisor)
{
    divisor = nnt_tfl_with_scalar(graph, NNT_TFL_MAXIMUM, divisor, 1e-30);
    return nnt_tfl_binary(graph, NNT_TFL_DIV, x, divisor);
}

static void export_unit_norm(nnt_tfl_export *ex)
{
    nnt_tfl_graph *graph = ex->graph;
    nnt_tfl_tensor *x = as_samples(ex);
    nnt_tfl_tensor *length =
        nnt_tfl_affine(graph, row_lengths(graph, x), 1, *(const float *)ex->attrs);
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR, nnt_tfl_binary(graph, NNT_TFL_DIV, x, length));
}

static void export_standardize(nnt_tfl_export *ex)
{
    nnt_tfl_graph *graph = ex->graph;
    nnt_tfl_tensor *x = less_its(graph, NNT_TFL_MEAN, as_samples(ex));
    nnt_tfl_tensor *y = divide_or_zero(graph, x, row_lengths(graph, x));
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR,
                nnt_tfl_affine(graph, y, (double)nnt_shape_last(&y->shape), 0));
}

static void export_normalize_range(nnt_tfl_export *ex)
{
    nnt_tfl_graph *graph = ex->graph;
    nnt_tfl_tensor *all = as_rows(ex, nnt_input_count(ex->node, 0));
    nnt_tfl_tensor *x = less_its(graph, NNT_TFL_REDUCE_MIN, all);
    nnt_tfl_tensor *range = nnt_tfl_reduce_last(graph, NNT_TFL_REDUCE_MAX, x);
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR, divide_or_zero(graph, x, range));
}

const nnt_tfl_rule nnt_tfl_math_rules[] = {
    {&nnt_op_relu, export_activation, NNT_CELL_RELU},
    {&nnt_op_sigmoid, export_activation, NNT_CELL_SIGMOID},
    {&nnt_op_tanh, export_activation, NNT_CELL_TANH},
    {&nnt_op_softmax, export_activation, NNT_CELL_SOFTMAX},
    {&nnt_op_leaky_relu, export_activation, NNT_CELL_LEAKY_RELU},
    {&nnt_op_elu, export_activation, NNT_CELL_ELU},
    {&nnt_op_selu, export_activation, NNT_CELL_SELU},
    {&nnt_op_softplus, export_activation, NNT_CELL_SOFTPLUS},
    {&nnt_op_swish, export_activation, NNT_CELL_SWISH},
    {&nnt_op_gelu, export_activation, NNT_CELL_GELU},
    {&nnt_op_tanh_gelu, export_activation, NNT_CELL_TANH_GELU},
    {&nnt_op_sigmoid_gelu, export_activation, NNT_CELL_SIGMOID_GELU},
    {&nnt_op_mish, export_activation, NNT_CELL_MISH},
    {&nnt_op_add, export_builtin, NNT_TFL_ADD},
    {&nnt_op_broadcast_add, export_builtin, NNT_TFL_ADD},
    {&nnt_op_subtract, export_builtin, NNT_TFL_SUB},
    {&nnt_op_multiply, export_builtin, NNT_TFL_MUL},
    {&nnt_op_divide, export_builtin, NNT_TFL_DIV},
    {&nnt_op_sqrt, export_builtin, NNT_TFL_SQRT},
    {&nnt_op_sin, export_builtin, NNT_TFL_SIN},
    {&nnt_op_cos, export_builtin, NNT_TFL_COS},
    {&nnt_op_tan, export_tan, 0},
    {&nnt_op_affine, export_affine, 0},
    {&nnt_op_pow, export_pow, 0},
    {&nnt_op_reduce, export_reduce, 0},
    {&nnt_op_batch_norm, export_batch_norm, 0},
    {&nnt_op_layer_norm, export_layer_norm, 0},
    {&nnt_op_unit_norm, export_unit_norm, 0},
    {&nnt_op_standardize, export_standardize, 0},
    {&nnt_op_normalize_range, export_normalize_range, 0},
    {0},
};
