/* Puts a model's inputs, labels and outputs in the order in which data holds them. */
#include "engine/model/model.h"

#include <string.h>

typedef struct {
    const char *key; /* Of [model]: it may state the order. */
    const char *role;
    bool (*includes)(const nnt_layer *layer);
    nnt_layer **layers;
    size_t count;
} port_list;

static bool starts_model(const nnt_layer *layer)
{
    return layer->n_model_inputs > 0;
}

static bool ends_model(const nnt_layer *layer)
{
    return !layer->consumed;
}

static bool is_listed(const port_list *list, const nnt_layer *layer)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->layers[i] == layer)
            return true;
    }
    return false;
}

/* NNTrainer saves each entry as a connection, "name(0)". */
static int find_stated(nnt_model *model, const char *entry, const nnt_section *section,
                       const char *key, nnt_layer **out, nnt_error *err)
{
    NNT_AUTO_FREE char *name = nnt_strdup(entry);
    if (!name)
        return nnt_fail_memory(err);
    char *open = strchr(name, '(');
    if (open && strcmp(open, "(0)") == 0)
        *open = '\0';
    return nnt_model_find_layer(model, name, section, key, out, err);
}

static int list_layers(nnt_model *model, const nnt_words *stated, port_list *list, nnt_error *err)
{
    const nnt_section *section = nnt_description_find(model->description, NNT_SECTION_MODEL);
    list->layers = nnt_region_alloc(&model->region, model->n_layers, sizeof *list->layers);
    if (!list->layers)
        return nnt_fail_memory(err);

    for (size_t i = 0; i < stated->count; i++) {
        nnt_layer *layer;
        NNT_TRY(find_stated(model, stated->items[i], section, list->key, &layer, err));
        if (!list->includes(layer))
            return nnt_section_fail(section, list->key, err, "\"%s\" is not %s of the model",
                                    layer->name, list->role);
        if (is_listed(list, layer))
            return nnt_section_fail(section, list->key, err, "\"%s\" is named twice", layer->name);
        list->layers[list->count++] = layer;
    }
    for (size_t i = 0; i < model->n_layers; i++) {
        nnt_layer *layer = model->layers[i];
        if (!list->includes(layer) || is_listed(list, layer))
            continue;
        if (stated->count)
            return nnt_section_fail(section, list->key, err, "\"%s\" is %s too, and is not named",
                                    layer->name, list->role);
        list->layers[list->count++] = layer;
    }
    return 0;
}

static int count_labels(nnt_model *model, const port_list *ends, nnt_error *err)
{
    const nnt_layer *without_loss = NULL;
    for (size_t i = 0; i < ends->count; i++) {
        if (model->loss != NNT_LOSS_NONE || (ends->layers[i]->def->flags & NNT_LAYER_TAKES_LABEL))
            model->n_labels += nnt_layer_results(ends->layers[i]);
        else
            without_loss = ends->layers[i];
    }
    if (model->n_labels && without_loss)
        return nnt_section_fail(without_loss->section, NULL, err,
                                "no layer reads this one and it has no loss; set \"loss\" in "
                                "[model], or add a loss layer");
    return 0;
}

int nnt_model_number_ports(nnt_model *model, nnt_error *err)
{
    port_list starts = {.key = "input_layers", .role = "an input", .includes = starts_model};
    port_list ends = {.key = "label_layers", .role = "an output", .includes = ends_model};
    NNT_TRY(list_layers(model, &model->input_layers, &starts, err));
    NNT_TRY(list_layers(model, &model->label_layers, &ends, err));
    if (!starts.count)
        return nnt_fail(err, -EINVAL, "the model has no input; give a layer an input_shape");
    NNT_TRY(count_labels(model, &ends, err));

    for (size_t i = 0; i < starts.count; i++) {
        starts.layers[i]->first_input = model->n_inputs;
        model->n_inputs += starts.layers[i]->n_model_inputs;
    }
    for (size_t i = 0; i < ends.count; i++) {
        ends.layers[i]->output_index = model->n_outputs;
        model->n_outputs += nnt_layer_results(ends.layers[i]);
    }

    /* Lowering fills these in, since it finds the shapes. */
    size_t n_slots = model->n_inputs + model->n_labels;
    model->slots = nnt_region_alloc(&model->region, n_slots, sizeof *model->slots);
    model->outputs = nnt_region_alloc(&model->region, model->n_outputs, sizeof *model->outputs);
    return model->slots && model->outputs ? 0 : nnt_fail_memory(err);
}
