/* Exports convolutions and pools. TFLite pads only as SAME or not at all, so any other padding is
 * an operator of its own. */
#include "engine/formats/tflite/export.h"

#include <float.h>

#include "base/checked.h"
#include "engine/ops/conv.h"
#include "engine/ops/grouped_conv.h"
#include "engine/ops/pooling.h"

/* A window along one axis. */
typedef struct {
    size_t inputs, outputs;
    size_t extent, stride;
    size_t before;
} span;

static span span_of(const nnt_window *w, size_t axis)
{
    if (axis == 0)
        return (span){w->in_h, w->out_h, (w->kernel_h - 1) * w->dilation_h + 1, w->stride_h,
                      w->pad_top};
    return (span){w->in_w, w->out_w, (w->kernel_w - 1) * w->dilation_w + 1, w->stride_w,
                  w->pad_left};
}

static size_t excess(size_t a, size_t b)
{
    return a > b ? a - b : 0;
}

/* From the start of the first window to the end of the last. */
static size_t reach(span along)
{
    return (along.outputs - 1) * along.stride + along.extent;
}

static size_t padding_after(span along)
{
    return excess(reach(along), along.before + along.inputs);
}

static bool is_same(span along)
{
    return along.outputs == nnt_div_up(along.inputs, along.stride) &&
           along.before == excess(reach(along), along.inputs) / 2;
}

static nnt_tfl_padding padding_of(const nnt_window *window)
{
    return is_same(span_of(window, 0)) && is_same(span_of(window, 1)) ? NNT_TFL_SAME
                                                                      : NNT_TFL_VALID;
}

/* `amounts` are for the top, bottom, left and right. */
static nnt_tfl_tensor *pad(nnt_tfl_graph *graph, nnt_tfl_tensor *x, const size_t amounts[4],
                           float value)
{
    nnt_shape shape = x->shape;
    shape.dims[1] += amounts[0] + amounts[1];
    shape.dims[2] += amounts[2] + amounts[3];
    if (nnt_shape_equal(&shape, &x->shape))
        return x;
    size_t all[] = {0, 0, amounts[0], amounts[1], amounts[2], amounts[3], 0, 0};
    nnt_tfl_tensor *pairs = nnt_tfl_integers(graph, NNT_SHAPE(4, 2), all);
    if (value == 0)
        return NNT_TFL_EMIT(graph, NNT_TFL_PAD, NNT_TFL_NO_OPTIONS, shape, x, pairs);
    return NNT_TFL_EMIT(graph, NNT_TFL_PADV2, NNT_TFL_NO_OPTIONS, shape, x, pairs,
                        nnt_tfl_scalar(graph, value));
}

static nnt_tfl_tensor *padded_images(nnt_tfl_export *ex, const nnt_window *window, float value)
{
    nnt_tfl_tensor *x = nnt_tfl_input(ex, 0, NNT_CHANNELS_LAST);
    if (padding_of(window) == NNT_TFL_SAME)
        return x;
    size_t amounts[] = {window->pad_top, padding_after(span_of(window, 0)), window->pad_left,
                        padding_after(span_of(window, 1))};
    return pad(ex->graph, x, amounts, value);
}

static void set_pair(nnt_tfl_options *options, size_t field, size_t height, size_t width)
{
    options->fields[field] = (uint32_t)width;
    options->fields[field + 1] = (uint32_t)height;
    options->count = field + 2;
}

static nnt_tfl_options window_options(const nnt_window *window, nnt_tfl_padding padding)
{
    nnt_tfl_options options = {.fields[NNT_TFL_WINDOW_PADDING] = padding};
    set_pair(&options, NNT_TFL_WINDOW_STRIDES, window->stride_h, window->stride_w);
    return options;
}

static nnt_shape result_shape(const nnt_tfl_export *ex)
{
    return nnt_tfl_shape_in(NNT_CHANNELS_LAST, &ex->node->outputs[0]->type.shape);
}

/* Runtimes insist on one. */
static nnt_tfl_tensor *bias_of(nnt_tfl_export *ex)
{
    nnt_shape shape = NNT_SHAPE(result_shape(ex).dims[3]);
    nnt_tfl_tensor *bias = nnt_tfl_plain(ex, 2);
    return bias ? nnt_tfl_reshape(ex->graph, bias, shape) : nnt_tfl_filled(ex->graph, shape, 0);
}

/* [F,C,kh,kw] as [C,kh,kw,F]. */
static nnt_tfl_tensor *filter_with_first_axis_last(nnt_tfl_export *ex)
{
    return nnt_tfl_transpose(ex->graph, nnt_tfl_plain(ex, 1), (size_t[]){1, 2, 3, 0});
}

static void convolve(nnt_tfl_export *ex, const nnt_window *window, bool depthwise)
{
    nnt_tfl_options options = window_options(window, padding_of(window));
    set_pair(&options, depthwise ? NNT_TFL_DEPTHWISE_DILATIONS : NNT_TFL_CONV_DILATIONS,
             window->dilation_h, window->dilation_w);
    if (depthwise)
        options.fields[NNT_TFL_DEPTHWISE_MULTIPLIER] = (uint32_t)(window->out_c / window->in_c);
    nnt_tfl_tensor *x = padded_images(ex, window, 0);
    nnt_tfl_tensor *filter =
        depthwise ? filter_with_first_axis_last(ex) : nnt_tfl_input(ex, 1, NNT_CHANNELS_LAST);
    nnt_tfl_builtin builtin = depthwise ? NNT_TFL_DEPTHWISE_CONV_2D : NNT_TFL_CONV_2D;
    nnt_tfl_set(
        ex, 0, NNT_CHANNELS_LAST,
        NNT_TFL_EMIT(ex->graph, builtin, options, result_shape(ex), x, filter, bias_of(ex)));
}

static void export_conv(nnt_tfl_export *ex)
{
    convolve(ex, ex->attrs, false);
}

static void export_grouped_conv(nnt_tfl_export *ex)
{
    const nnt_grouped_conv_attrs *attrs = ex->attrs;
    convolve(ex, &attrs->window, attrs->groups == attrs->window.in_c);
}

/* It computes all that the filter reaches, then adds what lies beyond and cuts off the padding. */
static void export_conv_transpose(nnt_tfl_export *ex)
{
    nnt_tfl_graph *graph = ex->graph;
    const nnt_window *window = ex->attrs;
    span rows = span_of(window, 0);
    span columns = span_of(window, 1);
    if (rows.extent != window->kernel_h || columns.extent != window->kernel_w) {
        nnt_tfl_fail(graph, -ENOTSUP, "TFLite's transposed convolution has no dilation");
        return;
    }
    size_t beyond[] = {0, excess(rows.before + rows.inputs, reach(rows)), 0,
                       excess(columns.before + columns.inputs, reach(columns))};
    nnt_shape shape = NNT_SHAPE(window->batch, reach(rows), reach(columns), window->in_c);
    nnt_tfl_tensor *bias = nnt_tfl_plain(ex, 2) ? bias_of(ex) : NULL;
    bool bias_within = bias && !beyond[1] && !beyond[3];
    nnt_tfl_tensor *inputs[4] = {nnt_tfl_integers(graph, NNT_SHAPE(4), shape.dims)};
    inputs[1] = filter_with_first_axis_last(ex);
    inputs[2] = nnt_tfl_input(ex, 0, NNT_CHANNELS_LAST);
    inputs[3] = bias;
    nnt_tfl_tensor *y =
        nnt_tfl_emit(graph, NNT_TFL_TRANSPOSE_CONV, window_options(window, NNT_TFL_VALID), shape,
                     inputs, 3 + bias_within);
    y = nnt_tfl_slice(graph, pad(graph, y, beyond, 0), 1, rows.before, rows.inputs);
    y = nnt_tfl_slice(graph, y, 2, columns.before, columns.inputs);
    if (bias && !bias_within)
        y = nnt_tfl_binary(graph, NNT_TFL_ADD, y, bias);
    nnt_tfl_set(ex, 0, NNT_CHANNELS_LAST, y);
}

/* A window's extent over the part of it that lies on the image. */
static float dilution(span along, size_t output)
{
    size_t start = output * along.stride;
    size_t end = nnt_min(start + along.extent, along.before + along.inputs);
    return (float)along.extent / (float)(end - nnt_max(start, along.before));
}

/* Undoes what zeros around the image did to its averages. */
static nnt_tfl_tensor *discount_padding(nnt_tfl_graph *graph, const nnt_window *window,
                                        nnt_tfl_tensor *y)
{
    nnt_shape shape = NNT_SHAPE(window->out_h, window->out_w, 1);
    size_t count = nnt_shape_count(&shape);
    float *factors = nnt_tfl_alloc(graph, count, sizeof *factors);
    for (size_t i = 0; factors && i < count; i++)
        factors[i] = dilution(span_of(window, 0), i / window->out_w) *
                     dilution(span_of(window, 1), i % window->out_w);
    return nnt_tfl_binary(graph, NNT_TFL_MUL, y,
                          nnt_tfl_constant(graph, NNT_TFL_FLOAT32, shape, factors));
}

static void export_pool(nnt_tfl_export *ex)
{
    const nnt_window *window = ex->attrs;
    nnt_tfl_builtin builtin = (nnt_tfl_builtin)ex->detail;
    bool averages = builtin == NNT_TFL_AVERAGE_POOL_2D;
    nnt_tfl_options options = window_options(window, padding_of(window));
    set_pair(&options, NNT_TFL_POOL_SIZES, window->kernel_h, window->kernel_w);
    nnt_tfl_tensor *x = padded_images(ex, window, averages ? 0 : -FLT_MAX);
    nnt_tfl_tensor *y = NNT_TFL_EMIT(ex->graph, builtin, options, result_shape(ex), x);
    if (averages && x != nnt_tfl_input(ex, 0, NNT_CHANNELS_LAST))
        y = discount_padding(ex->graph, window, y);
    nnt_tfl_set(ex, 0, NNT_CHANNELS_LAST, y);
}

const nnt_tfl_rule nnt_tfl_image_rules[] = {
    {&nnt_op_conv, export_conv, 0},
    {&nnt_op_grouped_conv, export_grouped_conv, 0},
    {&nnt_op_conv_transpose, export_conv_transpose, 0},
    {&nnt_op_max_pool, export_pool, NNT_TFL_MAX_POOL_2D},
    {&nnt_op_global_max_pool, export_pool, NNT_TFL_MAX_POOL_2D},
    {&nnt_op_average_pool, export_pool, NNT_TFL_AVERAGE_POOL_2D},
    {0},
};
