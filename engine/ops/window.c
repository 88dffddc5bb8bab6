/* Works out padding and output sizes. */
#include "engine/ops/window.h"

#include <stdint.h>

#include "base/checked.h"

typedef struct {
    uint64_t extent; /* From the first tap to the last. */
    uint64_t before;
    uint64_t total;
} axis_padding;

static axis_padding pad_axis(const nnt_window_spec *spec, size_t axis, uint64_t size)
{
    uint64_t stride = spec->stride[axis];
    uint64_t extent = (uint64_t)(spec->kernel[axis] - 1) * spec->dilation[axis] + 1;
    uint64_t before = spec->padding.before[axis];
    if (spec->padding.mode == NNT_PAD_EXPLICIT)
        return (axis_padding){extent, before, before + spec->padding.after[axis]};
    uint64_t covered = (size - 1) / stride * stride + extent;
    uint64_t total = covered > size ? covered - size : 0;
    return (axis_padding){extent, spec->padding.mode == NNT_PAD_CAUSAL ? total : total / 2, total};
}

typedef struct {
    size_t before;
    size_t inputs, outputs; /* Both 0 if the window does not fit. */
} axis_fit;

static axis_fit fit_to_inputs(const nnt_window_spec *spec, size_t axis, size_t inputs)
{
    axis_padding padding = pad_axis(spec, axis, inputs);
    uint64_t padded = inputs + padding.total;
    if (padded < padding.extent || padded > NNT_MAX_ELEMENTS)
        return (axis_fit){0};
    return (axis_fit){padding.before, inputs, (padded - padding.extent) / spec->stride[axis] + 1};
}

static axis_fit fit_to_outputs(const nnt_window_spec *spec, size_t axis, size_t outputs)
{
    axis_padding padding = pad_axis(spec, axis, outputs);
    uint64_t padded = (uint64_t)(outputs - 1) * spec->stride[axis] + padding.extent;
    if (padded <= padding.total || padded > NNT_MAX_ELEMENTS)
        return (axis_fit){0};
    return (axis_fit){padding.before, padded - padding.total, outputs};
}

/* Leaves the channels to the caller. `images` is the layer's input, at either end of the window. */
static nnt_window fit_window(nnt_graph *graph, const nnt_tensor *images,
                             const nnt_window_spec *spec,
                             axis_fit (*fit)(const nnt_window_spec *, size_t axis, size_t size))
{
    const size_t *dims = images->type.shape.dims;
    axis_fit rows = fit(spec, 0, dims[2]);
    axis_fit columns = fit(spec, 1, dims[3]);
    if (!rows.outputs || !columns.outputs)
        nnt_graph_fail(graph, "a %zux%zu window does not fit its input of %s with this padding",
                       spec->kernel[0], spec->kernel[1],
                       NNT_SHAPE_TEXT(nnt_shape_of_sample(&images->type.shape)));
    return (nnt_window){
        .batch = dims[0],
        .in_h = nnt_max(rows.inputs, 1),
        .in_w = nnt_max(columns.inputs, 1),
        .out_h = nnt_max(rows.outputs, 1),
        .out_w = nnt_max(columns.outputs, 1),
        .kernel_h = spec->kernel[0],
        .kernel_w = spec->kernel[1],
        .stride_h = spec->stride[0],
        .stride_w = spec->stride[1],
        .dilation_h = spec->dilation[0],
        .dilation_w = spec->dilation[1],
        .pad_top = rows.before,
        .pad_left = columns.before,
    };
}

nnt_window nnt_window_over(nnt_graph *graph, const nnt_tensor *images, const nnt_window_spec *spec,
                           size_t out_channels)
{
    nnt_window window = fit_window(graph, images, spec, fit_to_inputs);
    window.in_c = images->type.shape.dims[1];
    window.out_c = out_channels;
    return window;
}

nnt_window nnt_window_giving(nnt_graph *graph, const nnt_tensor *result,
                             const nnt_window_spec *spec, size_t in_channels)
{
    nnt_window window = fit_window(graph, result, spec, fit_to_outputs);
    window.in_c = in_channels;
    window.out_c = result->type.shape.dims[1];
    return window;
}

int nnt_infer_window_output(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    const nnt_window *window = node->attrs;
    nnt_shape shape = NNT_SHAPE(window->batch, window->out_c, window->out_h, window->out_w);
    outputs[0] = (nnt_type){shape, NNT_FLOAT32, NNT_CHANNELS_LAST};
    return 1;
}

int nnt_infer_window_input(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    const nnt_window *window = node->attrs;
    nnt_shape shape = NNT_SHAPE(window->batch, window->in_c, window->in_h, window->in_w);
    outputs[0] = (nnt_type){shape, NNT_FLOAT32, NNT_CHANNELS_LAST};
    return 1;
}
