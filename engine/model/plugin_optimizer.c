/* An optimizer that a plugin supplies. */
#include "engine/model/plugin.h"

#include <string.h>

#include "engine/ops/plugin.h"

typedef struct {
    nnt_optimizer_def def; /* First, so that an optimizer's definition is its plugin_def. */
    const nnt_plugin_optimizer *plugin;
    nnt_property properties[NNT_PLUGIN_MAX_KEYS + 2];
} plugin_def;

static void plugin_emit(nnt_graph *graph, const nnt_optimizer *optimizer,
                        const nnt_variable *variable, nnt_tensor *gradient)
{
    const plugin_def *def = (const plugin_def *)optimizer->def;
    nnt_plugin_update_attrs attrs = {def->plugin, .decay = variable->l2 + variable->decay};
    memcpy(attrs.values, optimizer->plugin_values, sizeof attrs.values);
    nnt_tensor *inputs[2 + NNT_PLUGIN_MAX_STATES] = {gradient, nnt_graph_variable(graph, variable)};
    for (size_t i = 0; i < def->plugin->n_states; i++)
        inputs[2 + i] = nnt_graph_variable(graph, variable->state[i]);
    nnt_graph_emit(graph, &nnt_op_plugin_update, &attrs, inputs, 2 + def->plugin->n_states);
}

static int define(nnt_model *model, const char *type, const nnt_plugin_optimizer *plugin,
                  nnt_error *err)
{
    plugin_def *def = nnt_region_alloc(&model->region, 1, sizeof *def);
    if (!def)
        return nnt_fail_memory(err);
    def->plugin = plugin;
    def->def = (nnt_optimizer_def){type, def->properties, .emit_update = plugin_emit};
    def->properties[0] =
        (nnt_property){"learning_rate", &nnt_non_negative, offsetof(nnt_optimizer, learning_rate),
                       "0.001", .doc = "the step size"};
    nnt_plugin_properties(plugin->keys, offsetof(nnt_optimizer, plugin_values),
                          def->properties + 1);
    for (size_t i = 0; i < plugin->n_states; i++) {
        def->def.states[i] = nnt_region_format(&model->region, "%s_%zu", type, i);
        if (!def->def.states[i])
            return nnt_fail_memory(err);
    }
    model->optimizer.def = &def->def;
    return 0;
}

int nnt_plugin_load_optimizer(nnt_model *model, nnt_error *err)
{
    static const nnt_property type_property = {"type", &nnt_word, .offset = 0};
    const nnt_section *section = nnt_description_find(model->description, NNT_SECTION_OPTIMIZER);
    const char *type = NULL;
    NNT_TRY(nnt_property_read(section, &type_property, &type, &model->region, err));
    if (!type || nnt_optimizer_properties(type))
        return 0;

    const nnt_plugin *plugin;
    NNT_TRY(nnt_plugin_open(model->plugin_dir, section, type, &plugin, err));
    if (!plugin)
        return 0;
    const nnt_plugin_optimizer *given = plugin->optimizer;
    if (!given || !given->update)
        return nnt_section_fail(section, "type", err, "the plugin \"%s\" has no usable optimizer",
                                type);
    if (given->n_states > NNT_PLUGIN_MAX_STATES)
        return nnt_section_fail(
            section, "type", err,
            "the plugin \"%s\" keeps %zu values for each weight, and the limit is %d", type,
            given->n_states, NNT_PLUGIN_MAX_STATES);
    return define(model, type, given, err);
}
