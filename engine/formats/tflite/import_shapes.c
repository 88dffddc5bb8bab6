/* Translates the operators that read or change shapes. A result's stated shape serves, unless it
 * has dynamic axes; then the shape is computed as the file does it. */
#include "engine/formats/tflite/import.h"

#include <inttypes.h>

enum {
    SQUEEZED_AXES, /* The option of SQUEEZE. */
};

static const char *stated_sizes(nnt_tfl_import *im)
{
    return nnt_tfl_list(im, nnt_tfl_sizes(&im->op->outputs[0]->shape));
}

static void translate_to_sizes(nnt_tfl_import *im)
{
    bool computed = im->op->outputs[0]->dynamic_axes && nnt_tfl_has(im, 1);
    const char *x = nnt_tfl_take(im, 0, NNT_TFL_AS_STATED);
    const char *sizes = computed ? nnt_tfl_take(im, 1, NNT_TFL_AS_STATED) : stated_sizes(im);
    nnt_tfl_give(im, 0, NNT_TFL_AS_STATED, NNT_TFL_NODE(im, im->onnx_type, x, sizes));
}

/* Those that the option lists, or else all that are sure to have length 1. */
static nnt_tfl_numbers squeezed_axes(nnt_tfl_import *im)
{
    const nnt_tfl_file_tensor *x = nnt_tfl_operand(im, 0);
    nnt_flat_vector listed = nnt_flat_list(im->op->options, SQUEEZED_AXES);
    nnt_tfl_numbers axes = {0};
    for (size_t i = 0; i < x->shape.rank; i++) {
        if (i < listed.count)
            axes.items[axes.count++] = nnt_flat_int32_at(listed, i);
        else if (!listed.count && x->shape.dims[i] == 1 && !(x->dynamic_axes >> i & 1))
            axes.items[axes.count++] = (int64_t)i;
    }
    return axes;
}

static void translate_unit_axes(nnt_tfl_import *im)
{
    const char *y = nnt_tfl_take(im, 0, NNT_TFL_AS_STATED);
    if (im->op->outputs[0]->dynamic_axes) {
        bool squeezes = im->op->builtin == NNT_TFL_SQUEEZE;
        nnt_tfl_numbers axes = squeezes ? squeezed_axes(im) : nnt_tfl_known(im, 1);
        y = axes.count ? NNT_TFL_NODE(im, im->onnx_type, y, nnt_tfl_list(im, axes)) : y;
    } else {
        y = NNT_TFL_NODE(im, "Reshape", y, stated_sizes(im));
    }
    nnt_tfl_give(im, 0, NNT_TFL_AS_STATED, y);
}

static void translate_shape(nnt_tfl_import *im)
{
    const char *x = nnt_tfl_take(im, 0, NNT_TFL_AS_STATED);
    nnt_tfl_give(im, 0, NNT_TFL_AS_STATED, NNT_TFL_NODE(im, "Shape", x));
}

static void translate_fill(nnt_tfl_import *im)
{
    const char *sizes = nnt_tfl_take(im, 0, NNT_TFL_AS_STATED);
    const char *value = nnt_tfl_take_term(im, 1, NNT_TFL_AS_STATED);
    nnt_tfl_give(im, 0, NNT_TFL_AS_STATED, NNT_TFL_NODE(im, "Expand", value, sizes));
}

/* Dilated convolutions come as a plain one between SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND. This
 * describes both, with a sequence taken for an image of one column.
 *
 * TFLite's new batch has the samples as its faster part. In a file for one sample that makes no
 * difference, so there each sample's parts stay together, which lets the batch change. */
typedef struct {
    int64_t height, width, channels; /* Of the side whose blocks are in the batch. */
    int64_t block_height, block_width;
    bool is_image;
    nnt_tfl_numbers margins; /* As Pad takes them. */
} blocks;

static blocks blocks_of(nnt_tfl_import *im, const nnt_tfl_file_tensor *batched, int64_t margin_sign)
{
    nnt_tfl_numbers sizes = nnt_tfl_sizes(&batched->shape);
    nnt_tfl_numbers block = nnt_tfl_known(im, 1);
    nnt_tfl_numbers pairs = nnt_tfl_known(im, 2);
    if (block.count < 1 || block.count > 2 || sizes.count != block.count + 2 ||
        pairs.count != 2 * block.count || batched->dynamic_axes > 1) {
        nnt_tfl_refuse(im,
                       "expected blocks along one or two axes, and only the batch to be dynamic");
        return (blocks){0};
    }
    bool is_image = block.count == 2;
    blocks found = {
        .height = sizes.items[1],
        .width = is_image ? sizes.items[2] : 1,
        .channels = sizes.items[sizes.count - 1],
        .block_height = block.items[0],
        .block_width = is_image ? block.items[1] : 1,
        .is_image = is_image,
        .margins.count = 2 * sizes.count,
    };
    if (found.block_height < 1 || found.block_width < 1)
        nnt_tfl_refuse(im, "found blocks of %" PRId64 " by %" PRId64 ", expected at least 1",
                       found.block_height, found.block_width);
    for (size_t i = 0; i < block.count; i++) {
        found.margins.items[1 + i] = margin_sign * pairs.items[2 * i];
        found.margins.items[sizes.count + 1 + i] = margin_sign * pairs.items[2 * i + 1];
    }
    return found;
}

static const char *resized(nnt_tfl_import *im, const char *x, nnt_tfl_numbers sizes)
{
    return NNT_TFL_NODE(im, "Reshape", x, nnt_tfl_list(im, sizes));
}

static const char *joined(nnt_tfl_import *im, const char *x, const blocks *at, int64_t height,
                          int64_t width)
{
    return resized(im, x,
                   at->is_image ? NNT_TFL_NUMBERS(-1, height, width, at->channels)
                                : NNT_TFL_NUMBERS(-1, height, at->channels));
}

static bool has_one_sample(const nnt_tfl_file_tensor *tensor)
{
    return tensor->shape.dims[0] == 1;
}

static void translate_space_to_batch(nnt_tfl_import *im)
{
    blocks at = blocks_of(im, im->op->outputs[0], 1);
    const char *y = nnt_tfl_take(im, 0, NNT_TFL_AS_STATED);
    y = NNT_TFL_NODE(im, "Pad", y, nnt_tfl_list(im, at.margins));
    y = resized(
        im, y,
        NNT_TFL_NUMBERS(-1, at.height, at.block_height, at.width, at.block_width, at.channels));
    if (has_one_sample(nnt_tfl_operand(im, 0)))
        y = nnt_tfl_transposed(im, y, NNT_TFL_NUMBERS(0, 2, 4, 1, 3, 5));
    else
        y = nnt_tfl_transposed(im, y, NNT_TFL_NUMBERS(2, 4, 0, 1, 3, 5));
    nnt_tfl_give(im, 0, NNT_TFL_AS_STATED, joined(im, y, &at, at.height, at.width));
}

static void translate_batch_to_space(nnt_tfl_import *im)
{
    blocks at = blocks_of(im, nnt_tfl_operand(im, 0), -1);
    const char *y = nnt_tfl_take(im, 0, NNT_TFL_AS_STATED);
    if (has_one_sample(im->op->outputs[0])) {
        y = resized(
            im, y,
            NNT_TFL_NUMBERS(-1, at.block_height, at.block_width, at.height, at.width, at.channels));
        y = nnt_tfl_transposed(im, y, NNT_TFL_NUMBERS(0, 3, 1, 4, 2, 5));
    } else {
        y = resized(
            im, y,
            NNT_TFL_NUMBERS(at.block_height, at.block_width, -1, at.height, at.width, at.channels));
        y = nnt_tfl_transposed(im, y, NNT_TFL_NUMBERS(2, 3, 0, 4, 1, 5));
    }
    y = joined(im, y, &at, at.height * at.block_height, at.width * at.block_width);
    nnt_tfl_give(im, 0, NNT_TFL_AS_STATED,
                 NNT_TFL_NODE(im, "Pad", y, nnt_tfl_list(im, at.margins)));
}

const nnt_tfl_translation nnt_tfl_shape_translations[NNT_TFL_N_BUILTINS] = {
    [NNT_TFL_RESHAPE] = {translate_to_sizes, "Reshape"},
    [NNT_TFL_BROADCAST_TO] = {translate_to_sizes, "Expand"},
    [NNT_TFL_SQUEEZE] = {translate_unit_axes, "Squeeze"},
    [NNT_TFL_EXPAND_DIMS] = {translate_unit_axes, "Unsqueeze"},
    [NNT_TFL_SHAPE] = {translate_shape, NULL},
    [NNT_TFL_FILL] = {translate_fill, NULL},
    [NNT_TFL_SPACE_TO_BATCH_ND] = {translate_space_to_batch, NULL},
    [NNT_TFL_BATCH_TO_SPACE_ND] = {translate_batch_to_space, NULL},
};
