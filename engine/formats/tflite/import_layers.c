/* Translates convolutions, pools, resizing and matrix products. A weight stays in the order that
 * the file has, and is transposed where it is used. */
#include "engine/formats/tflite/import.h"

#include <inttypes.h>

/* The sizes of a tensor that must have four axes. */
static nnt_tfl_numbers four_sizes(nnt_tfl_import *im, const nnt_tfl_file_tensor *tensor)
{
    if (tensor->shape.rank == 4 && nnt_shape_count(&tensor->shape))
        return nnt_tfl_sizes(&tensor->shape);
    nnt_tfl_refuse(im, "\"%s\" is %s, expected four axes", tensor->name,
                   NNT_SHAPE_TEXT(tensor->shape));
    return NNT_TFL_NUMBERS(1, 1, 1, 1);
}

static const char *images(nnt_tfl_import *im, size_t input)
{
    four_sizes(im, nnt_tfl_operand(im, input));
    return nnt_tfl_take(im, input, NNT_TFL_CHANNELS_FIRST);
}

static const char *optional_bias(nnt_tfl_import *im, size_t input)
{
    return nnt_tfl_has(im, input) ? nnt_tfl_take(im, input, NNT_TFL_AS_STATED) : "";
}

/* Height, then width. */
static nnt_tfl_numbers pair_option(const nnt_tfl_import *im, size_t field, int64_t otherwise)
{
    return NNT_TFL_NUMBERS(nnt_tfl_option(im, field + 1, otherwise),
                           nnt_tfl_option(im, field, otherwise));
}

static bool pads_same(nnt_tfl_import *im)
{
    int64_t padding = nnt_tfl_byte_option(im, NNT_TFL_WINDOW_PADDING);
    if (padding != NNT_TFL_SAME && padding != NNT_TFL_VALID)
        nnt_tfl_refuse(im, "found padding %" PRId64 ", expected SAME or VALID", padding);
    return padding == NNT_TFL_SAME;
}

static void set_window(nnt_tfl_import *im)
{
    nnt_tfl_set_string(im, "auto_pad", pads_same(im) ? "SAME_UPPER" : "VALID");
    nnt_tfl_set_integers(im, "strides", pair_option(im, NNT_TFL_WINDOW_STRIDES, 0));
}

/* Input 1, with its last axis first. */
static const char *turned_filter(nnt_tfl_import *im)
{
    const char *filter = nnt_tfl_take(im, 1, NNT_TFL_AS_STATED);
    return nnt_tfl_transposed(im, filter, NNT_TFL_NUMBERS(3, 0, 1, 2));
}

static void translate_conv(nnt_tfl_import *im)
{
    bool depthwise = im->op->builtin == NNT_TFL_DEPTHWISE_CONV_2D;
    int64_t channels = four_sizes(im, nnt_tfl_operand(im, 0)).items[3];
    int64_t per_group = four_sizes(im, nnt_tfl_operand(im, 1)).items[depthwise ? 0 : 3];
    const char *x = images(im, 0);
    const char *filter = depthwise ? turned_filter(im) : images(im, 1);
    const char *y = NNT_TFL_NODE(im, "Conv", x, filter, optional_bias(im, 2));
    size_t dilations = depthwise ? NNT_TFL_DEPTHWISE_DILATIONS : NNT_TFL_CONV_DILATIONS;
    set_window(im);
    nnt_tfl_set_integers(im, "dilations", pair_option(im, dilations, 1));
    nnt_tfl_set_integer(im, "group", channels / per_group);
    nnt_tfl_give(im, 0, NNT_TFL_CHANNELS_FIRST, y);
}

static void translate_transpose_conv(nnt_tfl_import *im)
{
    nnt_tfl_numbers kernel = four_sizes(im, nnt_tfl_operand(im, 1));
    nnt_tfl_numbers from = four_sizes(im, nnt_tfl_operand(im, 2));
    nnt_tfl_numbers to = four_sizes(im, im->op->outputs[0]);
    nnt_tfl_numbers strides = pair_option(im, NNT_TFL_WINDOW_STRIDES, 0);
    nnt_tfl_numbers pads = {.count = 4};
    nnt_tfl_numbers extra = {.count = 2};
    for (size_t i = 0; i < 2; i++) {
        int64_t reach = (from.items[1 + i] - 1) * strides.items[i] + kernel.items[1 + i];
        int64_t excess = reach - to.items[1 + i];
        pads.items[i] = pads_same(im) && excess > 0 ? excess / 2 : 0;
        pads.items[2 + i] = excess > 0 ? excess - pads.items[i] : 0;
        extra.items[i] = excess < 0 ? -excess : 0;
    }
    const char *x = images(im, 2);
    const char *filter = turned_filter(im);
    const char *y = NNT_TFL_NODE(im, "ConvTranspose", x, filter, optional_bias(im, 3));
    nnt_tfl_set_integers(im, "strides", strides);
    nnt_tfl_set_integers(im, "pads", pads);
    nnt_tfl_set_integers(im, "output_padding", extra);
    nnt_tfl_give(im, 0, NNT_TFL_CHANNELS_FIRST, y);
}

static void translate_pool(nnt_tfl_import *im)
{
    const char *y = NNT_TFL_NODE(im, im->onnx_type, images(im, 0));
    set_window(im);
    nnt_tfl_set_integers(im, "kernel_shape", pair_option(im, NNT_TFL_POOL_SIZES, 0));
    nnt_tfl_give(im, 0, NNT_TFL_CHANNELS_FIRST, y);
}

static void translate_resize(nnt_tfl_import *im)
{
    bool linear = im->op->builtin == NNT_TFL_RESIZE_BILINEAR;
    size_t field = linear ? NNT_TFL_BILINEAR_CORNERS : NNT_TFL_NEAREST_CORNERS;
    bool corners = nnt_tfl_byte_option(im, field);
    bool centres = nnt_tfl_byte_option(im, field + 1);
    if (corners && centres)
        nnt_tfl_refuse(im, "it asks for both aligned corners and half-pixel centres");
    nnt_tfl_numbers to = four_sizes(im, im->op->outputs[0]);
    const char *sizes = nnt_tfl_list(im, NNT_TFL_NUMBERS(to.items[1], to.items[2]));
    const char *y = NNT_TFL_NODE(im, "Resize", images(im, 0), "", "", sizes);
    const char *places = centres ? "half_pixel" : "asymmetric";
    nnt_tfl_set_integers(im, "axes", NNT_TFL_NUMBERS(2, 3));
    nnt_tfl_set_string(im, "mode", linear ? "linear" : "nearest");
    nnt_tfl_set_string(im, "coordinate_transformation_mode", corners ? "align_corners" : places);
    nnt_tfl_set_string(im, "nearest_mode", corners || centres ? "round_prefer_ceil" : "floor");
    nnt_tfl_give(im, 0, NNT_TFL_CHANNELS_FIRST, y);
}

static void translate_blocks(nnt_tfl_import *im)
{
    const char *y = NNT_TFL_NODE(im, im->onnx_type, images(im, 0));
    nnt_tfl_set_integer(im, "blocksize", nnt_tfl_option(im, 0, 0));
    nnt_tfl_give(im, 0, NNT_TFL_CHANNELS_FIRST, y);
}

/* Input 0 as rows of this width. */
static const char *rows_of(nnt_tfl_import *im, size_t width)
{
    const nnt_tfl_file_tensor *given = nnt_tfl_operand(im, 0);
    const char *x = nnt_tfl_take(im, 0, NNT_TFL_AS_STATED);
    if (given->shape.rank == 2 && given->shape.dims[1] == width)
        return x;
    if (given->dynamic_axes)
        return NNT_TFL_NODE(im, "Reshape", x,
                            nnt_tfl_list(im, NNT_TFL_NUMBERS(-1, (int64_t)width)));
    return nnt_tfl_reshaped(im, x, NNT_SHAPE(nnt_shape_count(&given->shape) / width, width));
}

/* Rows of so many units, with the other axes of input 0 again. */
static const char *with_kept_axes(nnt_tfl_import *im, const char *rows, size_t units)
{
    const nnt_tfl_file_tensor *result = im->op->outputs[0];
    if (!result->dynamic_axes)
        return nnt_tfl_reshaped(im, rows, result->shape);
    const char *kept = NNT_TFL_NODE(im, "Shape", nnt_tfl_take(im, 0, NNT_TFL_AS_STATED));
    nnt_tfl_set_integer(im, "end", -1);
    const char *sizes =
        NNT_TFL_NODE(im, "Concat", kept, nnt_tfl_list(im, NNT_TFL_NUMBERS((int64_t)units)));
    nnt_tfl_set_integer(im, "axis", 0);
    return NNT_TFL_NODE(im, "Reshape", rows, sizes);
}

static void translate_fully_connected(nnt_tfl_import *im)
{
    const nnt_tfl_file_tensor *given = nnt_tfl_operand(im, 0);
    const nnt_shape *weight = &nnt_tfl_operand(im, 1)->shape;
    if (nnt_tfl_byte_option(im, NNT_TFL_DENSE_WEIGHTS_FORMAT))
        nnt_tfl_refuse(im, "its weights are shuffled, expected the default format");
    if (weight->rank != 2 || !weight->dims[1] ||
        (!given->dynamic_axes && nnt_shape_count(&given->shape) % weight->dims[1])) {
        nnt_tfl_refuse(im, "cannot multiply %s by the transpose of %s",
                       NNT_SHAPE_TEXT(given->shape), NNT_SHAPE_TEXT(*weight));
        return;
    }
    const char *x = rows_of(im, weight->dims[1]);
    const char *matrix = nnt_tfl_take(im, 1, NNT_TFL_AS_STATED);
    const char *y = NNT_TFL_NODE(im, "Gemm", x, matrix, optional_bias(im, 2));
    nnt_tfl_set_integer(im, "transB", 1);
    if (im->op->outputs[0]->shape.rank != 2)
        y = with_kept_axes(im, y, weight->dims[0]);
    nnt_tfl_give(im, 0, NNT_TFL_AS_STATED, y);
}

/* An input, transposed if the option of the same number says so. */
static const char *matrices(nnt_tfl_import *im, size_t input)
{
    const char *x = nnt_tfl_take(im, input, NNT_TFL_AS_STATED);
    size_t rank = nnt_tfl_operand(im, input)->shape.rank;
    if (rank < 2 || !nnt_tfl_byte_option(im, input))
        return x;
    nnt_tfl_numbers axes = {rank, {0, 1, 2, 3}};
    axes.items[rank - 2] = (int64_t)rank - 1;
    axes.items[rank - 1] = (int64_t)rank - 2;
    return nnt_tfl_transposed(im, x, axes);
}

static void translate_batch_matmul(nnt_tfl_import *im)
{
    const char *a = matrices(im, 0);
    nnt_tfl_give(im, 0, NNT_TFL_AS_STATED, NNT_TFL_NODE(im, "MatMul", a, matrices(im, 1)));
}

const nnt_tfl_translation nnt_tfl_layer_translations[NNT_TFL_N_BUILTINS] = {
    [NNT_TFL_CONV_2D] = {translate_conv, NULL},
    [NNT_TFL_DEPTHWISE_CONV_2D] = {translate_conv, NULL},
    [NNT_TFL_TRANSPOSE_CONV] = {translate_transpose_conv, NULL},
    [NNT_TFL_AVERAGE_POOL_2D] = {translate_pool, "AveragePool"},
    [NNT_TFL_MAX_POOL_2D] = {translate_pool, "MaxPool"},
    [NNT_TFL_RESIZE_BILINEAR] = {translate_resize, NULL},
    [NNT_TFL_RESIZE_NEAREST_NEIGHBOR] = {translate_resize, NULL},
    [NNT_TFL_DEPTH_TO_SPACE] = {translate_blocks, "DepthToSpace"},
    [NNT_TFL_SPACE_TO_DEPTH] = {translate_blocks, "SpaceToDepth"},
    [NNT_TFL_FULLY_CONNECTED] = {translate_fully_connected, NULL},
    [NNT_TFL_BATCH_MATMUL] = {translate_batch_matmul, NULL},
};
