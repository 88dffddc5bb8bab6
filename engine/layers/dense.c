/* The fully connected layer. */
#include "engine/layers/layer.h"

#include "engine/ops/matmul.h"

typedef struct {
    size_t unit;
} dense_config;

static const nnt_property dense_properties[] = {
    {"unit", &nnt_count, offsetof(dense_config, unit), NNT_REQUIRED, .doc = "the output's width"},
    {0},
};

static nnt_tensor *dense_lower(nnt_lowering *at, const void *config)
{
    const dense_config *dense = config;
    nnt_tensor *x = at->inputs[0];
    nnt_shape shape = NNT_SHAPE(nnt_shape_last(&x->type.shape), dense->unit);
    nnt_tensor *weight = nnt_lower_weight(at, "weight", shape, NNT_ROW_MAJOR);
    nnt_tensor *bias = nnt_lower_bias(at, "bias", dense->unit);
    return nnt_emit_matmul(at->graph, x, weight, bias);
}

const nnt_layer_def nnt_layer_fully_connected = {
    .type = "fully_connected",
    .doc = "x W + b along the last axis.",
    .flags = NNT_LAYER_WEIGHTED,
    .properties = dense_properties,
    .config_bytes = sizeof(dense_config),
    .lower = dense_lower,
};
