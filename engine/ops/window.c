/* Works out padding and output sizes. */
#include "engine/ops/window.h"

#include <stdint.h>

#include "base/checked.h"

typedef struct {
    size_t before;
    size_t outputs; /* 0 if the window does not fit. */
} axis_fit;

static axis_fit fit_axis(const nnt_window_spec *spec, size_t axis, uint64_t size)
{
    uint64_t stride = spec->stride[axis];
    uint64_t extent = (uint64_t)(spec->kernel[axis] - 1) * spec->dilation[axis] + 1;
    uint64_t before = spec->padding.before[axis];
    uint64_t total = before + spec->padding.after[axis];
    if (spec->padding.mode != NNT_PAD_EXPLICIT) {
        uint64_t covered = (size - 1) / stride * stride + extent;
        total = covered > size ? covered - size : 0;
        before = spec->padding.mode == NNT_PAD_CAUSAL ? total : total / 2;
    }
    if (size + total < extent || size + total > NNT_MAX_ELEMENTS)
        return (axis_fit){0};
    return (axis_fit){before, (size + total - extent) / stride + 1};
}

nnt_window nnt_window_over(nnt_graph *graph, const nnt_tensor *images, const nnt_window_spec *spec,
                           size_t out_channels)
{
    const size_t *dims = images->type.shape.dims;
    axis_fit rows = fit_axis(spec, 0, dims[2]);
    axis_fit columns = fit_axis(spec, 1, dims[3]);
    if (!rows.outputs || !columns.outputs)
        nnt_graph_fail(graph, "a %zux%zu window does not fit its input of %s with this padding",
                       spec->kernel[0], spec->kernel[1],
                       NNT_SHAPE_TEXT(nnt_shape_of_sample(&images->type.shape)));
    return (nnt_window){
        .batch = dims[0],
        .in_c = dims[1],
        .in_h = dims[2],
        .in_w = dims[3],
        .out_c = out_channels,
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
