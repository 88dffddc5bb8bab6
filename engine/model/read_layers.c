/* Reads each layer's section through its property tables. */
#include "engine/model/model.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "engine/layers/network.h"
#include "engine/model/plugin.h"

static const char *layer_type(size_t index)
{
    return nnt_layer_table[index] ? nnt_layer_table[index]->type : NULL;
}

static bool is_valid_name(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_./");
    return isalnum((unsigned char)*name) && !name[length] && length <= NNT_MAX_NAME_BYTES;
}

/* A misspelt reserved section would otherwise be reported as a strange layer. */
static int explain_section(const nnt_section *section, int code, nnt_error *err)
{
    nnt_suggestion suggestion = {.word = section->name};
    nnt_suggestion_offer(&suggestion, NNT_SECTION_MODEL);
    nnt_suggestion_offer(&suggestion, NNT_SECTION_OPTIMIZER);
    nnt_suggestion_offer(&suggestion, NNT_SECTION_SCHEDULE);
    if (code == -EINVAL && suggestion.nearest && suggestion.distance <= 2)
        return nnt_section_fail(section, NULL, err, "unknown section%s", suggestion.hint);
    return code;
}

static int read_type(nnt_model *model, nnt_layer *layer, nnt_error *err)
{
    if (layer->section->network.data) {
        layer->def = &nnt_layer_network;
        layer->type = layer->def->type;
        return 0;
    }
    NNT_TRY(
        nnt_property_read(layer->section, &nnt_layer_properties[0], layer, &model->region, err));
    for (size_t i = 0; nnt_layer_table[i] && !layer->def; i++) {
        if (strcmp(nnt_layer_table[i]->type, layer->type) == 0)
            layer->def = nnt_layer_table[i];
    }
    if (!layer->def)
        NNT_TRY(nnt_plugin_load_layer(model, layer, err));
    return layer->def ? 0
                      : nnt_property_choose(layer->section, "type", layer->type, layer_type, err);
}

static int read_layer(nnt_model *model, nnt_layer *layer, nnt_error *err)
{
    const nnt_section *section = layer->section;
    if (!is_valid_name(layer->name))
        return nnt_section_fail(section, NULL, err,
                                "a layer's name is a letter or digit, then letters, digits and "
                                "-_./, at most %d in all",
                                NNT_MAX_NAME_BYTES);
    int rc = read_type(model, layer, err);
    if (rc < 0)
        return explain_section(section, rc, err);

    layer->config = nnt_region_alloc(&model->region, 1, layer->def->config_bytes);
    if (!layer->config)
        return nnt_fail_memory(err);
    bool is_network = layer->def == &nnt_layer_network;
    nnt_property_group groups[] = {
        {layer->def->properties, layer->config},
        {layer->def->flags & NNT_LAYER_WEIGHTED ? nnt_weight_properties : NULL, &layer->weights},
        /* The first of these is "type", which a network has no need of. */
        {nnt_layer_properties + is_network, layer},
        {nnt_layer_training_properties, &layer->training},
        {nnt_layer_precision_properties, &layer->precision},
    };
    NNT_TRY(nnt_properties_read(section, groups, NNT_COUNT(groups), &model->region, err));
    if (layer->stated_name && strcmp(layer->stated_name, layer->name) != 0)
        return nnt_section_fail(section, "name", err,
                                "found \"%.200s\", expected the section's name",
                                layer->stated_name);
    return is_network ? nnt_network_layer_open(model, layer, err) : 0;
}

bool nnt_section_reads_previous(const nnt_section *section)
{
    const nnt_setting *type = nnt_section_find(section, "type");
    for (const nnt_layer_def *const *def = nnt_layer_table; type && *def; def++) {
        if (((*def)->flags & NNT_LAYER_SOURCE) && strcasecmp((*def)->type, type->value) == 0)
            return false;
    }
    return !nnt_section_find(section, "input_shape");
}

int nnt_model_read_layers(nnt_model *model, nnt_error *err)
{
    const nnt_description *description = model->description;
    model->layers = nnt_region_alloc(&model->region, description->n_sections, sizeof(nnt_layer *));
    if (!model->layers)
        return nnt_fail_memory(err);

    for (const nnt_section *section = description->sections; section; section = section->next) {
        if (nnt_section_is_reserved(section->name))
            continue;
        nnt_layer *layer = nnt_region_alloc(&model->region, 1, sizeof *layer);
        if (!layer)
            return nnt_fail_memory(err);
        *layer = (nnt_layer){.name = section->name, .section = section, .index = model->n_layers};
        layer->weights_owner = layer;
        model->layers[model->n_layers++] = layer;
        NNT_TRY(read_layer(model, layer, err));
    }
    return model->n_layers ? 0 : nnt_fail(err, -EINVAL, "the model has no layers");
}

int nnt_model_find_layer(const nnt_model *model, const char *name, const nnt_section *section,
                         const char *key, nnt_layer **out, nnt_error *err)
{
    for (size_t i = 0; i < model->n_layers; i++) {
        if (strcmp(model->layers[i]->name, name) == 0) {
            *out = model->layers[i];
            return 0;
        }
    }
    nnt_suggestion suggestion = {.word = name};
    for (size_t i = 0; i < model->n_layers; i++)
        nnt_suggestion_offer(&suggestion, model->layers[i]->name);
    return nnt_section_fail(section, key, err, "there is no layer \"%.200s\"%s", name,
                            suggestion.hint);
}
