/* A layer that a plugin supplies. */
#include "engine/model/plugin.h"

#include <string.h>

#include "engine/ops/plugin.h"

enum {
    MAX_SCRATCH_BYTES = 1 << 30
};

typedef struct {
    nnt_layer_def def; /* First, so that a layer's definition is its plugin_def. */
    const nnt_plugin_layer *plugin;
    nnt_property properties[NNT_PLUGIN_MAX_KEYS + 1];
} plugin_def;

static bool is_valid_weight(const nnt_plugin_weight *weight)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    size_t length = weight->name ? strspn(weight->name, letters) : 0;
    return length && length <= NNT_MAX_NAME_BYTES && !weight->name[length] && weight->rows &&
           weight->columns && weight->rows <= NNT_MAX_ELEMENTS / weight->columns;
}

static bool is_valid_setup(const nnt_plugin_setup *setup, size_t n_inputs)
{
    const size_t *dims = setup->output.dims;
    bool valid = dims[0] && dims[1] && dims[2] && setup->n_inputs == n_inputs;
    for (size_t i = 0; valid && i < setup->n_weights; i++)
        valid = is_valid_weight(&setup->weights[i]);
    return valid;
}

static nnt_tensor *declare(nnt_lowering *at, const nnt_plugin_weight *weight)
{
    if (weight->is_bias)
        return nnt_lower_bias(at, weight->name, weight->rows * weight->columns);
    return nnt_lower_weight(at, weight->name, NNT_SHAPE(weight->rows, weight->columns),
                            NNT_ROW_MAJOR);
}

static nnt_tensor *plugin_lower(nnt_lowering *at, const void *values)
{
    const plugin_def *def = (const plugin_def *)at->layer->def;
    nnt_plugin_attrs attrs = {def->plugin, {.n_inputs = at->n_inputs}, at->mode & NNT_LEARNS};
    nnt_plugin_setup *setup = &attrs.setup;
    memcpy(setup->values, values, sizeof setup->values);
    nnt_tensor *operands[NNT_PLUGIN_MAX_INPUTS + NNT_PLUGIN_MAX_WEIGHTS];
    for (size_t i = 0; i < at->n_inputs; i++) {
        const size_t *dims = at->inputs[i]->type.shape.dims;
        setup->inputs[i] = (nnt_plugin_shape){{dims[1], dims[2], dims[3]}};
        operands[i] = at->inputs[i];
    }

    nnt_error refusal = {0, "the plugin refuses its inputs or keys"};
    if (def->plugin->configure(setup, &refusal) != 0)
        return nnt_graph_fail(at->graph, "%.900s", refusal.message);
    if (setup->n_weights > NNT_PLUGIN_MAX_WEIGHTS)
        return nnt_graph_fail(at->graph, "the plugin declares %zu weights, and the limit is %d",
                              setup->n_weights, NNT_PLUGIN_MAX_WEIGHTS);
    if (setup->scratch_bytes > MAX_SCRATCH_BYTES)
        return nnt_graph_fail(at->graph,
                              "the plugin asks for %zu bytes of scratch, and the limit is %d GiB",
                              setup->scratch_bytes, MAX_SCRATCH_BYTES >> 30);
    if (!is_valid_setup(setup, at->n_inputs))
        return nnt_graph_fail(at->graph, "the plugin declares an impossible output or weight");
    for (size_t i = 0; i < setup->n_weights; i++)
        operands[at->n_inputs + i] = declare(at, &setup->weights[i]);
    return nnt_graph_emit(at->graph, &nnt_op_plugin, &attrs, operands,
                          at->n_inputs + setup->n_weights);
}

int nnt_plugin_load_layer(nnt_model *model, nnt_layer *layer, nnt_error *err)
{
    const nnt_plugin *plugin;
    NNT_TRY(nnt_plugin_open(model->plugin_dir, layer->section, layer->type, &plugin, err));
    if (!plugin)
        return 0;
    const nnt_plugin_layer *given = plugin->layer;
    if (!given || !given->configure || !given->forward || !given->backward)
        return nnt_section_fail(layer->section, "type", err, "the plugin \"%s\" has no whole layer",
                                layer->type);

    plugin_def *def = nnt_region_alloc(&model->region, 1, sizeof *def);
    if (!def)
        return nnt_fail_memory(err);
    def->plugin = given;
    nnt_plugin_properties(given->keys, 0, def->properties);
    def->def = (nnt_layer_def){
        .type = layer->type,
        .flags = NNT_LAYER_WEIGHTED,
        .max_inputs = NNT_PLUGIN_MAX_INPUTS,
        .properties = def->properties,
        .config_bytes = sizeof(double[NNT_PLUGIN_MAX_KEYS]),
        .lower = plugin_lower,
    };
    layer->def = &def->def;
    return 0;
}
