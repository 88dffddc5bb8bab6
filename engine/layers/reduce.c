/* Layers that sum or average along an axis. */
#include "engine/layers/layer.h"

#include "engine/ops/broadcast.h"

static const nnt_property properties[] = {
    {"axis", &nnt_axis, 0, NNT_REQUIRED, .doc = "the axis to reduce, which is kept with length 1"},
    {0},
};

static nnt_shape reduced_shape(const nnt_lowering *at, const size_t *axis)
{
    nnt_shape shape = at->inputs[0]->type.shape;
    shape.dims[*axis] = 1;
    return shape;
}

static nnt_tensor *reduce_sum_lower(nnt_lowering *at, const void *axis)
{
    return nnt_emit_sum(at->graph, at->inputs[0], reduced_shape(at, axis));
}

const nnt_layer_def nnt_layer_reduce_sum = {
    .type = "reduce_sum",
    .doc = "The sum along an axis.",
    .properties = properties,
    .config_bytes = sizeof(size_t),
    .lower = reduce_sum_lower,
};

static nnt_tensor *reduce_mean_lower(nnt_lowering *at, const void *axis)
{
    return nnt_emit_mean(at->graph, at->inputs[0], reduced_shape(at, axis));
}

const nnt_layer_def nnt_layer_reduce_mean = {
    .type = "reduce_mean",
    .doc = "The mean along an axis.",
    .properties = properties,
    .config_bytes = sizeof(size_t),
    .lower = reduce_mean_lower,
};
