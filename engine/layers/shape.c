/* Layers that change only a tensor's shape. */
#include "engine/layers/layer.h"

#include "engine/ops/movement.h"

typedef struct {
    size_t first;
    size_t last;
} flatten_config;

static const nnt_property flatten_properties[] = {
    {"start_dimension", &nnt_axis, offsetof(flatten_config, first), "1",
     .doc = "the first axis to join"},
    {"end_dimension", &nnt_axis, offsetof(flatten_config, last), "3",
     .doc = "the last, which takes their product"},
    {0},
};

nnt_tensor *nnt_emit_flatten(nnt_graph *graph, nnt_tensor *x, size_t first, size_t last)
{
    nnt_shape shape = x->type.shape;
    for (size_t axis = first; axis < last; axis++) {
        shape.dims[last] *= shape.dims[axis];
        shape.dims[axis] = 1;
    }
    return nnt_emit_reshape(graph, x, shape);
}

static nnt_tensor *flatten_lower(nnt_lowering *at, const void *config)
{
    const flatten_config *flatten = config;
    if (flatten->first > flatten->last)
        return nnt_graph_fail(at->graph, "start_dimension %zu is after end_dimension %zu",
                              flatten->first, flatten->last);
    return nnt_emit_flatten(at->graph, at->inputs[0], flatten->first, flatten->last);
}

const nnt_layer_def nnt_layer_flatten = {
    .type = "flatten",
    .doc = "Joins neighbouring axes into one.",
    .properties = flatten_properties,
    .config_bytes = sizeof(flatten_config),
    .lower = flatten_lower,
};
