/* Exports products, windows and norms. A weight that is cut into tiles becomes whole again. */
#include "engine/formats/onnx/rules.h"

#include "engine/formats/export_nodes.h"
#include "engine/ops/batch_matmul.h"
#include "engine/ops/batch_norm.h"
#include "engine/ops/conv.h"
#include "engine/ops/grouped_conv.h"
#include "engine/ops/layer_norm.h"
#include "engine/ops/matmul.h"
#include "engine/ops/matmul_tile.h"
#include "engine/ops/pooling.h"

/* Its axes before the last count as one. */
static nnt_shape matrix_of(const nnt_shape *shape)
{
    size_t columns = nnt_shape_last(shape);
    return NNT_SHAPE(nnt_shape_count(shape) / columns, columns);
}

static nnt_draft_value *flat(const nnt_onnx_step *at, const nnt_tensor *tensor)
{
    return tensor ? nnt_onnx_tensor_as(at, tensor, NNT_SHAPE(nnt_tensor_count(tensor))) : NULL;
}

static nnt_draft_value *product(const nnt_onnx_step *at, nnt_matmul_attrs attrs,
                                const nnt_tensor *a, nnt_draft_value *b, const nnt_tensor *bias)
{
    nnt_draft_value *rows = nnt_onnx_tensor_as(at, a, matrix_of(&a->type.shape));
    nnt_draft_value *y = NNT_NODE(at->draft, "Gemm", rows, b, flat(at, bias));
    nnt_draft_int(at->draft, y, "transA", attrs.transpose_a);
    nnt_draft_int(at->draft, y, "transB", attrs.transpose_b);
    return nnt_onnx_result(at, y, matrix_of(&at->node->outputs[0]->type.shape));
}

static nnt_draft_value *as_matrix(const nnt_onnx_step *at, const nnt_variable *whole)
{
    return nnt_onnx_weight(at, whole, matrix_of(&whole->type.shape));
}

static nnt_draft_value *export_matmul(const nnt_onnx_step *at)
{
    nnt_draft_value *b = nnt_onnx_input_as(at, 1, matrix_of(nnt_input_shape(at->node, 1)));
    return product(at, *(const nnt_matmul_attrs *)at->attrs, at->node->inputs[0], b,
                   at->node->inputs[2]);
}

/* Each tile's node takes the whole product, and only the last, which has the bias, is read. */
static nnt_draft_value *export_matmul_tile(const nnt_onnx_step *at)
{
    nnt_tensor *const *inputs = at->node->inputs;
    return product(at, (nnt_matmul_attrs){0}, inputs[1], as_matrix(at, inputs[2]->variable->whole),
                   inputs[3]);
}

nnt_draft_value *nnt_onnx_join_tiles(const nnt_onnx_step *at)
{
    nnt_tiled_product found;
    if (!nnt_find_tiled_product(at->node, &found))
        return NULL;
    return product(at, (nnt_matmul_attrs){.transpose_b = true}, found.x,
                   as_matrix(at, found.weight), found.bias);
}

static nnt_draft_value *operand(const nnt_onnx_step *at, size_t input, bool transposed)
{
    nnt_shape axes = NNT_SHAPE(0, 1, 2, 3, 4, 5);
    axes.rank = nnt_input_shape(at->node, input)->rank;
    axes.dims[axes.rank - 2]++;
    axes.dims[axes.rank - 1]--;
    nnt_draft_value *x = nnt_onnx_input(at, input);
    return transposed ? nnt_draft_transpose(at->draft, x, axes) : x;
}

static nnt_draft_value *export_batch_matmul(const nnt_onnx_step *at)
{
    const nnt_matmul_attrs *attrs = at->attrs;
    nnt_draft_value *a = operand(at, 0, attrs->transpose_a);
    return NNT_NODE(at->draft, "MatMul", a, operand(at, 1, attrs->transpose_b));
}

static size_t excess(size_t a, size_t b)
{
    return a > b ? a - b : 0;
}

static nnt_draft_value *windowed(const nnt_onnx_step *at, const nnt_window *w, nnt_draft_value *y)
{
    nnt_draft *draft = at->draft;
    /* From the start of the padding to the end of the last window, and to that of the image. */
    size_t reach_h = (w->out_h - 1) * w->stride_h + (w->kernel_h - 1) * w->dilation_h + 1;
    size_t reach_w = (w->out_w - 1) * w->stride_w + (w->kernel_w - 1) * w->dilation_w + 1;
    size_t end_h = w->pad_top + w->in_h;
    size_t end_w = w->pad_left + w->in_w;
    if (at->node->op == &nnt_op_conv_transpose)
        nnt_draft_ints(draft, y, "output_padding",
                       NNT_SHAPE(excess(end_h, reach_h), excess(end_w, reach_w)));
    if (w->dilation_h > 1 || w->dilation_w > 1)
        nnt_draft_ints(draft, y, "dilations", NNT_SHAPE(w->dilation_h, w->dilation_w));
    nnt_draft_ints(draft, y, "kernel_shape", NNT_SHAPE(w->kernel_h, w->kernel_w));
    nnt_draft_ints(draft, y, "strides", NNT_SHAPE(w->stride_h, w->stride_w));
    return nnt_draft_ints(
        draft, y, "pads",
        NNT_SHAPE(w->pad_top, w->pad_left, excess(reach_h, end_h), excess(reach_w, end_w)));
}

static nnt_draft_value *export_pool(const nnt_onnx_step *at)
{
    return windowed(at, at->attrs, nnt_onnx_direct(at));
}

static nnt_draft_value *convolution(const nnt_onnx_step *at, const nnt_window *window)
{
    nnt_draft_value *x = nnt_onnx_input(at, 0);
    nnt_draft_value *filter = nnt_onnx_input(at, 1);
    nnt_draft_value *bias = flat(at, at->node->inputs[2]);
    return windowed(at, window, NNT_NODE(at->draft, at->op_type, x, filter, bias));
}

static nnt_draft_value *export_conv(const nnt_onnx_step *at)
{
    return convolution(at, at->attrs);
}

static nnt_draft_value *export_grouped_conv(const nnt_onnx_step *at)
{
    const nnt_grouped_conv_attrs *attrs = at->attrs;
    return nnt_draft_int(at->draft, convolution(at, &attrs->window), "group", attrs->groups);
}

static nnt_draft_value *export_batch_norm(const nnt_onnx_step *at)
{
    static const size_t order[] = {NNT_NORM_GAMMA, NNT_NORM_BETA, NNT_NORM_MEAN, NNT_NORM_VARIANCE};
    const nnt_batch_norm_attrs *attrs = at->attrs;
    nnt_shape shape = *nnt_input_shape(at->node, NNT_NORM_X);
    if (attrs->axis != 1)
        shape = matrix_of(&shape);
    nnt_draft_value *inputs[1 + NNT_COUNT(order)] = {nnt_onnx_input_as(at, NNT_NORM_X, shape)};
    for (size_t i = 0; i < NNT_COUNT(order); i++)
        inputs[1 + i] = flat(at, at->node->inputs[order[i]]);
    nnt_draft_value *y = nnt_draft_node(at->draft, at->op_type, inputs, NNT_COUNT(inputs));
    return nnt_onnx_result(at, nnt_draft_float(at->draft, y, "epsilon", attrs->epsilon), shape);
}

static nnt_draft_value *export_layer_norm(const nnt_onnx_step *at)
{
    nnt_draft *draft = at->draft;
    const nnt_layer_norm_attrs *attrs = at->attrs;
    size_t width = nnt_input_count(at->node, 1);
    nnt_shape shape = *nnt_input_shape(at->node, 0);
    if (nnt_shape_last(&shape) != width)
        shape = NNT_SHAPE(nnt_shape_count(&shape) / width, width);
    nnt_draft_value *x = nnt_onnx_input_as(at, 0, shape);
    nnt_draft_value *gamma = flat(at, at->node->inputs[1]);
    nnt_draft_value *beta = flat(at, at->node->inputs[2]);
    if (attrs->centered) {
        x = NNT_NODE(draft, at->op_type, x, gamma, beta);
        return nnt_onnx_result(at, nnt_draft_float(draft, x, "epsilon", attrs->epsilon), shape);
    }
    nnt_draft_value *size = NNT_NODE(draft, "ReduceMean", NNT_NODE(draft, "Mul", x, x));
    nnt_draft_ints(draft, size, "axes", NNT_SHAPE(shape.rank - 1));
    size = NNT_NODE(draft, "Sqrt", nnt_draft_affine(draft, size, 1, attrs->epsilon));
    x = NNT_NODE(draft, "Mul", NNT_NODE(draft, "Div", x, size), gamma);
    return nnt_onnx_result(at, beta ? NNT_NODE(draft, "Add", x, beta) : x, shape);
}

const nnt_onnx_rule nnt_onnx_layer_rules[] = {
    {&nnt_op_matmul, export_matmul, NULL},
    {&nnt_op_matmul_tile, export_matmul_tile, NULL},
    {&nnt_op_batch_matmul, export_batch_matmul, NULL},
    {&nnt_op_conv, export_conv, "Conv"},
    {&nnt_op_conv_transpose, export_conv, "ConvTranspose"},
    {&nnt_op_grouped_conv, export_grouped_conv, "Conv"},
    {&nnt_op_max_pool, export_pool, "MaxPool"},
    {&nnt_op_average_pool, export_pool, "AveragePool"},
    {&nnt_op_global_max_pool, nnt_onnx_direct, "GlobalMaxPool"},
    {&nnt_op_batch_norm, export_batch_norm, "BatchNormalization"},
    {&nnt_op_layer_norm, export_layer_norm, "LayerNormalization"},
    {0},
};
