/* Layers that join, cut or pass on tensors without computing anything. */
#include "engine/layers/layer.h"

#include "base/checked.h"
#include "engine/model/model.h"
#include "engine/ops/parts.h"

static const nnt_property concat_properties[] = {
    {"axis", &nnt_axis, 0, NULL,
     .doc = "the axis to join along; by default 3 if the first input has several channels, else 1"},
    {0},
};

static nnt_tensor *concat_lower(nnt_lowering *at, const void *config)
{
    size_t axis = *(const size_t *)config;
    if (!axis)
        axis = at->inputs[0]->type.shape.dims[1] > 1 ? 3 : 1;
    return nnt_emit_concat(at->graph, at->inputs, at->n_inputs, axis);
}

const nnt_layer_def nnt_layer_concat = {
    .type = "concat",
    .doc = "Joins any number of inputs along an axis, the only one where they may differ.",
    .max_inputs = NNT_ANY_NUMBER,
    .properties = concat_properties,
    .config_bytes = sizeof(size_t),
    .lower = concat_lower,
};

typedef struct {
    size_t axis;
    size_t start;
    size_t end;
} slice_config;

static const nnt_property slice_properties[] = {
    {"axis", &nnt_axis, offsetof(slice_config, axis), NNT_REQUIRED, .doc = "the axis to cut"},
    {"start_index", &nnt_count, offsetof(slice_config, start), NNT_REQUIRED,
     .doc = "the first position kept, counting from 1"},
    {"end_index", &nnt_count, offsetof(slice_config, end), NNT_REQUIRED,
     .doc = "the position after the last one kept"},
    {0},
};

static nnt_tensor *slice_lower(nnt_lowering *at, const void *config)
{
    const slice_config *slice = config;
    size_t length = at->inputs[0]->type.shape.dims[slice->axis];
    if (slice->start >= slice->end || slice->end > length + 1)
        return nnt_graph_fail(at->graph,
                              "start_index is %zu and end_index %zu, but axis %zu has length %zu, "
                              "so they must satisfy 1 <= start_index < end_index <= %zu",
                              slice->start, slice->end, slice->axis, length, length + 1);
    return nnt_emit_slice(at->graph, at->inputs[0], slice->axis, slice->start - 1,
                          slice->end - slice->start);
}

const nnt_layer_def nnt_layer_slice = {
    .type = "slice",
    .doc = "Keeps a range along an axis.",
    .properties = slice_properties,
    .config_bytes = sizeof(slice_config),
    .lower = slice_lower,
};

/* Returns one more than the last of this layer's outputs that any layer reads, and at least 1.
 * Marks those that are read in `read`, unless it is NULL. */
static size_t find_read_outputs(const nnt_lowering *at, bool *read)
{
    size_t count = 1;
    for (size_t i = 0; i < at->model->n_layers; i++) {
        const nnt_layer *consumer = at->model->layers[i];
        for (size_t input = 0; input < consumer->n_inputs; input++) {
            const nnt_connection *from = &consumer->inputs[input];
            if (from->layer != at->layer)
                continue;
            count = nnt_max(count, from->output + 1);
            if (read)
                read[from->output] = true;
        }
    }
    return count;
}

static size_t first_unread_output(const nnt_lowering *at)
{
    bool *read = nnt_graph_alloc(at->graph, find_read_outputs(at, NULL) + 1, sizeof *read);
    if (!read)
        return 0;
    find_read_outputs(at, read);
    /* The first output of a layer that ends the model is read by the user. */
    size_t output = at->layer->consumed ? 0 : 1;
    while (read[output])
        output++;
    return output;
}

static bool make_outputs(nnt_lowering *at, size_t count)
{
    at->outputs = nnt_graph_alloc(at->graph, count, sizeof *at->outputs);
    at->n_outputs = count;
    return at->outputs != NULL;
}

typedef struct {
    size_t axis;
    size_t parts;
} split_config;

static const nnt_property split_properties[] = {
    {"axis", &nnt_axis, offsetof(split_config, axis), NNT_REQUIRED, .doc = "the axis to cut"},
    {"split_number", &nnt_count, offsetof(split_config, parts), NULL,
     .doc = "how many parts; by default the length of the axis"},
    {0},
};

static nnt_tensor *split_lower(nnt_lowering *at, const void *config)
{
    const split_config *split = config;
    nnt_tensor *x = at->inputs[0];
    size_t length = x->type.shape.dims[split->axis];
    size_t parts = split->parts ? split->parts : length;
    if (length % parts)
        return nnt_graph_fail(at->graph, "split_number %zu does not divide axis %zu, of length %zu",
                              parts, split->axis, length);
    size_t unread = first_unread_output(at);
    if (unread < parts)
        return nnt_graph_fail(at->graph,
                              "all its %zu parts must be read, but no layer reads \"%s(%zu)\"; a "
                              "slice layer keeps one part",
                              parts, at->layer->name, unread);
    if (!make_outputs(at, parts))
        return x;
    nnt_emit_split(at->graph, x, split->axis, parts, at->outputs);
    return at->outputs[0];
}

const nnt_layer_def nnt_layer_split = {
    .type = "split",
    .doc = "Cuts its input into equal parts, name(0), name(1) and so on, which must all be read.",
    .properties = split_properties,
    .config_bytes = sizeof(split_config),
    .lower = split_lower,
};

static nnt_tensor *identity_lower(nnt_lowering *at, const void *config)
{
    (void)config;
    if (make_outputs(at, at->n_inputs)) {
        for (size_t i = 0; i < at->n_inputs; i++)
            at->outputs[i] = at->inputs[i];
    }
    return at->inputs[0];
}

const nnt_layer_def nnt_layer_identity = {
    .type = "identity",
    .doc = "Gives each of any number of inputs as the output of the same number.",
    .max_inputs = NNT_ANY_NUMBER,
    .lower = identity_lower,
};

static nnt_tensor *multiout_lower(nnt_lowering *at, const void *config)
{
    (void)config;
    if (make_outputs(at, find_read_outputs(at, NULL))) {
        for (size_t i = 0; i < at->n_outputs; i++)
            at->outputs[i] = at->inputs[0];
    }
    return at->inputs[0];
}

const nnt_layer_def nnt_layer_multiout = {
    .type = "multiout",
    .doc = "Gives its input as every output that other layers name. Any output may be read many "
           "times without it.",
    .lower = multiout_lower,
};
