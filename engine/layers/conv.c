/* The convolution layers. */
#include "engine/layers/layer.h"

#include <string.h>

#include "engine/layers/tiles.h"
#include "engine/ops/conv.h"
#include "engine/ops/grouped_conv.h"
#include "engine/ops/movement.h"

typedef struct {
    size_t filters;
    size_t groups;
    nnt_window_spec window;
} conv_config;

static int parse_padding_1d(const nnt_property *property, char *text, nnt_region *region,
                            void *field)
{
    (void)property;
    (void)region;
    static const char *const modes[] = {
        [NNT_PAD_EXPLICIT] = "valid", [NNT_PAD_SAME] = "same", [NNT_PAD_CAUSAL] = "causal"};
    nnt_padding *padding = field;
    for (size_t mode = 0; mode < NNT_COUNT(modes); mode++) {
        if (strcmp(text, modes[mode]) == 0) {
            *padding = (nnt_padding){.mode = (nnt_padding_mode)mode};
            return 0;
        }
    }
    size_t sizes[2];
    int count = nnt_parse_counts(text, ",", 0, sizes, 2);
    NNT_TRY(count);
    *padding = (nnt_padding){.before = {0, sizes[0]}, .after = {0, sizes[count - 1]}};
    return 0;
}

static const nnt_value_kind padding_1d = {"valid, same, causal, a size or left,right",
                                          parse_padding_1d};

#define FIELD(name) offsetof(conv_config, name)

static const char groups_doc[] = "channels and filters are cut into so many groups that do not mix";

static const nnt_property conv1d_properties[] = {
    {"filters", &nnt_count, FIELD(filters), NNT_REQUIRED, .doc = "the output's channels"},
    {"kernel_size", &nnt_count, FIELD(window.kernel[1]), NNT_REQUIRED, .doc = "a filter's width"},
    {"stride", &nnt_count, FIELD(window.stride[1]), "1", .doc = "the step between windows"},
    {"dilation", &nnt_count, FIELD(window.dilation[1]), "1", .doc = "the step between taps"},
    {"padding", &padding_1d, FIELD(window.padding), "valid",
     .doc = "zeros around the input; causal is as much as same, all on the left"},
    {"groups", &nnt_count, FIELD(groups), "1", .doc = groups_doc},
    {0},
};

static const nnt_property conv2d_properties[] = {
    {"filters", &nnt_count, FIELD(filters), NNT_REQUIRED, .doc = "the output's channels"},
    {"kernel_size", &nnt_count_pair, FIELD(window.kernel), NNT_REQUIRED, .doc = "a filter's size"},
    {"stride", &nnt_count_pair, FIELD(window.stride), "1,1", .doc = "the step between windows"},
    {"dilation", &nnt_count_pair, FIELD(window.dilation), "1,1", .doc = "the step between taps"},
    {"padding", &nnt_padding_2d, FIELD(window.padding), "valid", .doc = "zeros around the image"},
    {"groups", &nnt_count, FIELD(groups), "1", .doc = groups_doc},
    {0},
};

static const nnt_property depthwise_properties[] = {
    {"filters", &nnt_count, FIELD(filters), NULL,
     .doc = "the output's channels, a multiple of the input's; by default as many"},
    {"kernel_size", &nnt_count_pair, FIELD(window.kernel), NNT_REQUIRED, .doc = "a filter's size"},
    {"stride", &nnt_count_pair, FIELD(window.stride), "1,1", .doc = "the step between windows"},
    {"dilation", &nnt_count_pair, FIELD(window.dilation), "1,1", .doc = "the step between taps"},
    {"padding", &nnt_padding_2d, FIELD(window.padding), "valid", .doc = "zeros around the image"},
    {0},
};

static const nnt_property transpose_properties[] = {
    {"filters", &nnt_count, FIELD(filters), NNT_REQUIRED, .doc = "the output's channels"},
    {"kernel_size", &nnt_count_pair, FIELD(window.kernel), NNT_REQUIRED, .doc = "a filter's size"},
    {"stride", &nnt_count_pair, FIELD(window.stride), "1,1",
     .doc = "the step in the output between adjacent inputs"},
    {"dilation", &nnt_count_pair, FIELD(window.dilation), "1,1", .doc = "the step between taps"},
    {"padding", &nnt_padding_2d, FIELD(window.padding), "valid",
     .doc = "what is cut from the output's edges; same cuts what conv2d would add to the input"},
    {0},
};

static nnt_tensor *lower_conv(nnt_lowering *at, const conv_config *conv, bool always_biased)
{
    nnt_tensor *x = at->inputs[0];
    nnt_window window = nnt_window_over(at->graph, x, &conv->window, conv->filters);
    if (window.in_c % conv->groups || conv->filters % conv->groups)
        return nnt_graph_fail(at->graph,
                              "groups is %zu, but must divide both the input's %zu channels and "
                              "the %zu filters",
                              conv->groups, window.in_c, conv->filters);

    nnt_shape shape =
        NNT_SHAPE(conv->filters, window.in_c / conv->groups, window.kernel_h, window.kernel_w);
    nnt_tensor *filter = nnt_lower_weight(at, "filter", shape, NNT_FILTERS_LAST);
    nnt_tensor *bias = nnt_lower_bias(at, "bias", conv->filters);
    if (!bias && always_biased) {
        nnt_lower_warning(at, "conv1d keeps its bias despite disable_bias, as NNTrainer's files "
                              "do; for none, use conv2d with a kernel of height 1");
        nnt_variable kept = {"bias", .type = nnt_type_of_floats(NNT_SHAPE(conv->filters))};
        bias = nnt_lower_variable(at, &kept);
    }
    if (conv->groups == 1)
        return nnt_lower_convolution(at, window, x, filter, bias);
    return nnt_emit_grouped_conv(at->graph, (nnt_grouped_conv_attrs){window, conv->groups}, x,
                                 filter, bias);
}

static nnt_tensor *conv1d_lower(nnt_lowering *at, const void *config)
{
    const nnt_shape *shape = &at->inputs[0]->type.shape;
    if (shape->dims[2] != 1)
        return nnt_graph_fail(at->graph, "its input must be channels:1:width, but is %s",
                              NNT_SHAPE_TEXT(nnt_shape_of_sample(shape)));
    conv_config conv = *(const conv_config *)config;
    conv.window.kernel[0] = 1;
    conv.window.stride[0] = 1;
    conv.window.dilation[0] = 1;
    return lower_conv(at, &conv, true);
}

static nnt_tensor *conv2d_lower(nnt_lowering *at, const void *config)
{
    return lower_conv(at, config, false);
}

static nnt_tensor *depthwise_lower(nnt_lowering *at, const void *config)
{
    conv_config conv = *(const conv_config *)config;
    size_t channels = at->inputs[0]->type.shape.dims[1];
    conv.groups = channels;
    if (!conv.filters)
        conv.filters = channels;
    if (conv.filters % channels)
        return nnt_graph_fail(at->graph,
                              "filters is %zu, but must be a multiple of the input's %zu channels",
                              conv.filters, channels);
    return lower_conv(at, &conv, false);
}

static nnt_tensor *transpose_lower(nnt_lowering *at, const void *config)
{
    const conv_config *conv = config;
    nnt_tensor *x = at->inputs[0];
    nnt_window window = nnt_window_giving(at->graph, x, &conv->window, conv->filters);
    nnt_shape shape = NNT_SHAPE(conv->filters, window.out_c, window.kernel_h, window.kernel_w);
    nnt_tensor *stored = nnt_lower_weight(at, "filter", shape, NNT_ROW_MAJOR);
    nnt_tensor *bias = nnt_lower_bias(at, "bias", conv->filters);

    /* Files put the output's channels first, and the op the input's. */
    nnt_permute_attrs swap = {{1, 0, 2, 3}};
    nnt_tensor *filter = NNT_EMIT(at->graph, &nnt_op_permute, &swap, stored);
    return NNT_EMIT(at->graph, &nnt_op_conv_transpose, &window, x, filter, bias);
}

const nnt_layer_def nnt_layer_conv1d = {
    .type = "conv1d",
    .doc = "Cross-correlation over the width of channels:1:width. It always has a bias.",
    .flags = NNT_LAYER_WEIGHTED,
    .properties = conv1d_properties,
    .config_bytes = sizeof(conv_config),
    .lower = conv1d_lower,
};

const nnt_layer_def nnt_layer_conv2d = {
    .type = "conv2d",
    .doc = "Cross-correlation over height and width.",
    .flags = NNT_LAYER_WEIGHTED,
    .properties = conv2d_properties,
    .config_bytes = sizeof(conv_config),
    .lower = conv2d_lower,
};

const nnt_layer_def nnt_layer_depthwiseconv2d = {
    .type = "depthwiseconv2d",
    .doc = "Cross-correlation of each channel by itself: conv2d with a group for each channel.",
    .flags = NNT_LAYER_WEIGHTED,
    .properties = depthwise_properties,
    .config_bytes = sizeof(conv_config),
    .lower = depthwise_lower,
};

const nnt_layer_def nnt_layer_conv2dtranspose = {
    .type = "conv2dtranspose",
    .doc = "Transposed convolution: each input pixel adds a scaled copy of the filter to the "
           "output. The filter is filters:channels:height:width.",
    .flags = NNT_LAYER_WEIGHTED | NNT_LAYER_FLOAT32_WEIGHTS,
    .properties = transpose_properties,
    .config_bytes = sizeof(conv_config),
    .lower = transpose_lower,
};
