/* Convolution and its transpose. */
#include "engine/network/layer_operators.h"

#include <inttypes.h>

#include "engine/layers/adapter.h"
#include "engine/layers/tiles.h"
#include "engine/ops/conv.h"
#include "engine/ops/grouped_conv.h"
#include "engine/ops/movement.h"
#include "engine/ops/parts.h"

/* Returns 0 after a failure. The groups must divide the filter's first axis. */
static size_t read_groups(nnt_import *im, const nnt_shape *filter)
{
    int64_t groups = nnt_import_integer(im, "group", 1);
    if (groups >= 1 && (uint64_t)filter->dims[0] % (uint64_t)groups == 0)
        return (size_t)groups;
    nnt_import_fail(im, "group is %" PRId64 ", which does not divide its filter, %s", groups,
                    NNT_SHAPE_TEXT(*filter));
    return 0;
}

static bool check_channels(nnt_import *im, const nnt_import_window *window, uint64_t inputs,
                           size_t outputs)
{
    size_t channels = window->images->type.shape.dims[1];
    if (channels != inputs)
        nnt_import_fail(im, "its input has %zu channels, but its filter takes %" PRIu64, channels,
                        inputs);
    return nnt_import_check_shape(im, 2, "bias", NNT_SHAPE(outputs));
}

static nnt_tensor *read_filter(nnt_import *im, const nnt_import_window *window)
{
    if (window->axes == 2)
        return nnt_import_variable(im, 1, NNT_WEIGHT, NNT_FILTERS_LAST);
    nnt_tensor *filter = nnt_adapt_sequence_weight(im->at, nnt_import_tensor(im, 1), 1);
    const size_t *dims = filter->type.shape.dims;
    return nnt_emit_reshape(im->graph, filter, NNT_SHAPE(dims[0], dims[1], 1, dims[2]));
}

void nnt_import_conv(nnt_import *im)
{
    const nnt_shape *shape = &nnt_import_input(im, 1)->shape;
    nnt_import_window given;
    if (!nnt_import_read_window(im, shape, &given))
        return;
    size_t groups = read_groups(im, shape);
    if (!groups || !check_channels(im, &given, (uint64_t)shape->dims[1] * groups, shape->dims[0]))
        return;
    nnt_import_pad_window(&given);
    nnt_window window = nnt_window_over(im->graph, given.images, &given.spec, shape->dims[0]);
    nnt_tensor *filter = read_filter(im, &given);
    nnt_tensor *bias = nnt_import_tensor(im, 2);
    nnt_grouped_conv_attrs grouped = {window, groups};
    nnt_tensor *y = groups == 1
                        ? nnt_lower_convolution(im->at, window, given.images, filter, bias)
                        : nnt_emit_grouped_conv(im->graph, grouped, given.images, filter, bias);
    nnt_import_set_images(im, &given, y);
}

/* Settles the padding along an axis of a transposed convolution, and returns the result's size.
 * `wanted` is that size if the node gives it, and otherwise 0. */
static size_t fit_transposed(nnt_import *im, nnt_import_window *window, size_t axis, size_t extra,
                             uint64_t wanted)
{
    const nnt_window_spec *spec = &window->spec;
    uint64_t inputs = window->images->type.shape.dims[2 + axis];
    uint64_t stride = spec->stride[axis];
    uint64_t reached = (inputs - 1) * stride + nnt_window_extent(spec, axis);
    uint64_t whole = reached + extra;
    if (!wanted && window->auto_pad >= NNT_AUTO_PAD_SAME_UPPER)
        wanted = inputs * stride;
    if (wanted)
        nnt_import_split_padding(window, axis, whole > wanted ? whole - wanted : 0);
    uint64_t before = spec->padding.before[axis];
    uint64_t cut = before + spec->padding.after[axis];
    if (!wanted && whole > cut)
        wanted = whole - cut;
    if (!wanted || whole > NNT_MAX_ELEMENTS || wanted > NNT_MAX_ELEMENTS)
        nnt_import_fail(im, "its result would be empty or too large");
    if (before + wanted >= reached + stride)
        nnt_import_fail(im, "output_padding or output_shape adds a whole stride or more");
    return (size_t)wanted;
}

/* The window of the convolution that leads from the result back to the input. */
static nnt_window transposed_window(nnt_import *im, nnt_import_window *given, size_t channels)
{
    size_t extra[2] = {0};
    size_t sizes[2] = {0};
    nnt_import_read_pair(im, given, "output_padding", 0, extra);
    nnt_import_read_pair(im, given, "output_shape", 1, sizes);
    for (size_t axis = 0; axis < 2; axis++)
        sizes[axis] = fit_transposed(im, given, axis, extra[axis], sizes[axis]);

    nnt_window_spec unpadded = given->spec;
    unpadded.padding = (nnt_padding){0};
    nnt_window window = nnt_window_giving(im->graph, given->images, &unpadded, channels);
    window.in_h = sizes[0];
    window.in_w = sizes[1];
    window.pad_top = given->spec.padding.before[0];
    window.pad_left = given->spec.padding.before[1];
    return window;
}

/* Each group is an op of its own. `window` is that of one group. */
static nnt_tensor *transpose_groups(nnt_graph *graph, const nnt_window *window, size_t groups,
                                    nnt_tensor *x, nnt_tensor *filter, nnt_tensor *bias)
{
    nnt_tensor **images = nnt_graph_alloc(graph, groups, sizeof *images);
    nnt_tensor **filters = nnt_graph_alloc(graph, groups, sizeof *filters);
    nnt_tensor **biases = nnt_graph_alloc(graph, groups, sizeof *biases);
    if (!images || !filters || !biases)
        return &graph->placeholder;
    nnt_emit_split(graph, x, 1, groups, images);
    nnt_emit_split(graph, filter, 0, groups, filters);
    if (bias)
        nnt_emit_split(graph, bias, 0, groups, biases);
    for (size_t i = 0; i < groups; i++)
        images[i] =
            NNT_EMIT(graph, &nnt_op_conv_transpose, window, images[i], filters[i], biases[i]);
    return nnt_emit_concat(graph, images, groups, 1);
}

void nnt_import_conv_transpose(nnt_import *im)
{
    const nnt_shape *shape = &nnt_import_input(im, 1)->shape;
    nnt_import_window given;
    if (!nnt_import_read_window(im, shape, &given))
        return;
    size_t groups = read_groups(im, shape);
    if (!groups || !check_channels(im, &given, shape->dims[0], shape->dims[1] * groups))
        return;
    nnt_window window = transposed_window(im, &given, shape->dims[1]);
    window.out_c /= groups;
    nnt_tensor *filter = read_filter(im, &given);
    nnt_tensor *bias = nnt_import_tensor(im, 2);
    if (nnt_import_failed(im))
        return;
    nnt_tensor *y =
        groups == 1
            ? NNT_EMIT(im->graph, &nnt_op_conv_transpose, &window, given.images, filter, bias)
            : transpose_groups(im->graph, &window, groups, given.images, filter, bias);
    nnt_import_set_images(im, &given, y);
}
