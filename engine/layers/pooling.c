/* The pooling layer. */
#include "engine/layers/layer.h"

#include "engine/ops/pooling.h"

static const char *const pooling_names[] = {"max", "average", "global_max", "global_average", NULL};

static const struct {
    const nnt_op_def *op;
    bool global;
} poolings[] = {
    {&nnt_op_max_pool, false},
    {&nnt_op_average_pool, false},
    {&nnt_op_global_max_pool, true},
    {&nnt_op_average_pool, true},
};

typedef struct {
    int pooling;
    nnt_window_spec window;
} pooling_config;

#define FIELD(name) offsetof(pooling_config, name)

static const nnt_property pooling_properties[] = {
    {"pooling", &nnt_choice, FIELD(pooling), NNT_REQUIRED, "what to take of a window",
     pooling_names},
    {"pool_size", &nnt_count_pair, FIELD(window.kernel), NULL,
     .doc = "the window's size, unless it is global"},
    {"stride", &nnt_count_pair, FIELD(window.stride), "1,1", .doc = "the step between windows"},
    {"padding", &nnt_padding_2d, FIELD(window.padding), "valid",
     .doc = "a margin that counts in neither maximum nor average"},
    {0},
};

static nnt_tensor *pooling_lower(nnt_lowering *at, const void *config)
{
    const pooling_config *pooling = config;
    nnt_tensor *x = at->inputs[0];
    const size_t *dims = x->type.shape.dims;
    nnt_window_spec spec = pooling->window;
    if (poolings[pooling->pooling].global) {
        if (spec.kernel[0] && (spec.kernel[0] != dims[2] || spec.kernel[1] != dims[3]))
            nnt_lower_warning(at, "global pooling takes the whole image, whatever pool_size says");
        spec = (nnt_window_spec){.kernel = {dims[2], dims[3]}, .stride = {1, 1}};
    }
    if (!spec.kernel[0])
        return nnt_graph_fail(at->graph, "the key \"pool_size\" is missing: the window's size");
    spec.dilation[0] = 1;
    spec.dilation[1] = 1;
    nnt_window window = nnt_window_over(at->graph, x, &spec, dims[1]);
    return NNT_EMIT(at->graph, poolings[pooling->pooling].op, &window, x);
}

const nnt_layer_def nnt_layer_pooling2d = {
    .type = "pooling2d",
    .doc = "The maximum or average of windows over height and width.",
    .properties = pooling_properties,
    .config_bytes = sizeof(pooling_config),
    .lower = pooling_lower,
};
