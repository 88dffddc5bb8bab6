/* Layers that pick values by index. */
#include "engine/layers/layer.h"

#include "engine/layers/tiles.h"
#include "engine/ops/lookup.h"
#include "engine/ops/movement.h"

typedef struct {
    size_t rows;
    size_t width;
} embedding_config;

static const nnt_property embedding_properties[] = {
    {"in_dim", &nnt_count, offsetof(embedding_config, rows), NNT_REQUIRED,
     .doc = "how many different indices there are"},
    {"out_dim", &nnt_count, offsetof(embedding_config, width), NNT_REQUIRED,
     .doc = "the length of each one's vector"},
    {0},
};

static nnt_tensor *embedding_lower(nnt_lowering *at, const void *config)
{
    const embedding_config *embedding = config;
    const nnt_shape *shape = &at->inputs[0]->type.shape;
    if (shape->dims[1] != 1 || shape->dims[2] != 1)
        return nnt_graph_fail(at->graph, "its input is %s, expected one row of indices, 1:1:T",
                              NNT_SHAPE_TEXT(nnt_shape_of_sample(shape)));
    nnt_tensor *table =
        nnt_lower_weight(at, "weight", NNT_SHAPE(embedding->rows, embedding->width), NNT_ROW_MAJOR);
    nnt_tensor *indices =
        nnt_emit_reshape(at->graph, at->inputs[0], NNT_SHAPE(shape->dims[0], 1, shape->dims[3]));
    return nnt_lower_lookup(at, table, indices);
}

const nnt_layer_def nnt_layer_embedding = {
    .type = "embedding",
    .doc = "Replaces each index of 1:1:T by a learned vector, giving 1:T:out_dim. Indices count "
           "from 0 and are truncated; one out of range is an error.",
    .flags = NNT_LAYER_WEIGHTED | NNT_LAYER_NO_INPUT_GRADIENT,
    .properties = embedding_properties,
    .config_bytes = sizeof(embedding_config),
    .lower = embedding_lower,
};

static const nnt_property gather_properties[] = {
    {"axis", &nnt_axis, 0, NNT_REQUIRED, .doc = "the axis along which the indices count"},
    {0},
};

static nnt_tensor *gather_lower(nnt_lowering *at, const void *axis)
{
    return NNT_EMIT(at->graph, &nnt_op_gather, axis, at->inputs[0], at->inputs[1]);
}

const nnt_layer_def nnt_layer_gather = {
    .type = "gather",
    .doc = "Takes data and indices, and gives the indices' shape: along axis 3, y[c,h,w] is "
           "data[c,h,indices[c,h,w]]. Indices count from 0 and are truncated; one out of range is "
           "an error.",
    .min_inputs = 2,
    .properties = gather_properties,
    .config_bytes = sizeof(size_t),
    .lower = gather_lower,
};
