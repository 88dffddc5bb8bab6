/* The positional encoding layer. */
#include "engine/layers/layer.h"

#include "engine/ops/binary.h"
#include "engine/ops/positions.h"

static const nnt_property properties[] = {
    {"max_timestep", &nnt_count, 0, NNT_REQUIRED, .doc = "the most rows that its input may have"},
    {0},
};

static nnt_tensor *positional_encoding_lower(nnt_lowering *at, const void *config)
{
    size_t max_timestep = *(const size_t *)config;
    nnt_tensor *x = at->inputs[0];
    nnt_shape shape = NNT_SHAPE(1, 1, x->type.shape.dims[2], x->type.shape.dims[3]);
    if (shape.dims[2] > max_timestep)
        return nnt_graph_fail(at->graph, "its input has %zu rows, but max_timestep is %zu",
                              shape.dims[2], max_timestep);
    nnt_tensor *positions = nnt_graph_emit(at->graph, &nnt_op_positions, &shape, NULL, 0);
    return nnt_emit_add(at->graph, x, positions);
}

const nnt_layer_def nnt_layer_positional_encoding = {
    .type = "positional_encoding",
    .doc = "Adds to column j of row t the sine, or for odd j the cosine, of "
           "t / 10000^(2 floor(j / 2) / W).",
    .properties = properties,
    .config_bytes = sizeof(size_t),
    .lower = positional_encoding_lower,
};
