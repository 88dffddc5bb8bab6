/* The convolution layer. */
#include "engine/layers/layer.h"

#include "engine/ops/conv.h"

typedef struct {
    size_t filters;
    nnt_window_spec window;
} conv_config;

#define FIELD(name) offsetof(conv_config, name)

static const nnt_property conv2d_properties[] = {
    {"filters", &nnt_count, FIELD(filters), NNT_REQUIRED, .doc = "the output's channels"},
    {"kernel_size", &nnt_count_pair, FIELD(window.kernel), NNT_REQUIRED, .doc = "a filter's size"},
    {"stride", &nnt_count_pair, FIELD(window.stride), "1,1", .doc = "the step between windows"},
    {"dilation", &nnt_count_pair, FIELD(window.dilation), "1,1", .doc = "the step between taps"},
    {"padding", &nnt_padding_2d, FIELD(window.padding), "valid", .doc = "zeros around the image"},
    {0},
};

static nnt_tensor *conv2d_lower(nnt_lowering *at, const void *config)
{
    const conv_config *conv = config;
    nnt_window window = nnt_window_over(at->graph, at->inputs[0], &conv->window, conv->filters);
    nnt_shape shape = NNT_SHAPE(window.out_c, window.in_c, window.kernel_h, window.kernel_w);
    nnt_tensor *filter = nnt_lower_weight(at, "filter", shape, NNT_FILTERS_LAST);
    nnt_tensor *bias = nnt_lower_bias(at, "bias", conv->filters);
    return NNT_EMIT(at->graph, &nnt_op_conv, &window, at->inputs[0], filter, bias);
}

const nnt_layer_def nnt_layer_conv2d = {
    .type = "conv2d",
    .doc = "Cross-correlation over height and width.",
    .flags = NNT_LAYER_WEIGHTED,
    .properties = conv2d_properties,
    .config_bytes = sizeof(conv_config),
    .lower = conv2d_lower,
};
