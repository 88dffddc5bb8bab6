/* Resolves shared_from, and puts shared weights where a .bin file has them. */
#include "engine/model/model.h"

#include <string.h>

static int find_owner(const nnt_model *model, nnt_layer *layer, nnt_error *err)
{
    nnt_layer *owner = layer;
    for (size_t hops = 0; owner->shared_from; hops++) {
        nnt_layer *next;
        NNT_TRY(nnt_model_find_layer(model, owner->shared_from, owner->section, "shared_from",
                                     &next, err));
        if (next == owner)
            break;
        if (hops == model->n_layers)
            return nnt_section_fail(layer->section, "shared_from", err,
                                    "these layers share from each other in a circle");
        owner = next;
    }
    if (strcmp(owner->type, layer->type) != 0 ||
        owner->weights.disable_bias != layer->weights.disable_bias)
        return nnt_section_fail(layer->section, "shared_from", err,
                                "\"%s\" must have this layer's type and disable_bias", owner->name);
    /* Whichever user comes first declares the weights, and must do so as the owner would. */
    layer->weights_owner = owner;
    layer->weights = owner->weights;
    layer->trainable = owner->trainable;
    if (layer->index > owner->last_sharer)
        owner->last_sharer = layer->index;
    return 0;
}

int nnt_model_share_weights(nnt_model *model, nnt_error *err)
{
    for (size_t i = 0; i < model->n_layers; i++)
        NNT_TRY(find_owner(model, model->layers[i], err));
    return 0;
}

typedef struct {
    size_t layer;
    nnt_variable *variable;
} stored_at;

static int compare_places(const void *left, const void *right)
{
    const stored_at *a = left;
    const stored_at *b = right;
    if (a->layer != b->layer)
        return a->layer < b->layer ? -1 : 1;
    return a->variable->index < b->variable->index ? -1 : 1;
}

/* Weights were declared by their first user. One that is trained belongs to its last. */
int nnt_model_order_variables(nnt_model *model, nnt_error *err)
{
    nnt_variables *variables = &model->variables;
    NNT_AUTO_FREE stored_at *places = nnt_calloc(variables->count, sizeof *places);
    if (!places)
        return nnt_fail_memory(err);
    size_t layer = 0;
    for (size_t i = 0; i < variables->count; i++) {
        while (model->layers[layer]->variables_end <= i)
            layer++;
        nnt_variable *variable = variables->items[i];
        size_t last = model->layers[layer]->weights_owner->last_sharer;
        places[i] = (stored_at){variable->trained || variable->adapted ? last : layer, variable};
    }
    qsort(places, variables->count, sizeof *places, compare_places);
    for (size_t i = 0; i < variables->count; i++) {
        variables->items[i] = places[i].variable;
        variables->items[i]->index = i;
    }
    return 0;
}
