/* Copies the layer table and its property tables into a message. */
#include "daemon/runner/layer_reference.h"

#include <string.h>

#include "engine/layers/layer.h"
#include "proto/frame.h"

#define NEW_MESSAGE(region, Type, TYPE)                                                            \
    nnt_region_copy((region), &(Nnt__Pb__##Type)NNT__PB__##TYPE##__INIT, sizeof(Nnt__Pb__##Type))

static Nnt__Pb__Key *describe_key(nnt_region *region, const nnt_property *property)
{
    Nnt__Pb__Key *key = NEW_MESSAGE(region, Key, KEY);
    if (!key)
        return NULL;
    key->name = (char *)property->key;
    key->doc = (char *)property->doc;
    key->kind = (char *)property->kind->expected;
    NNT_PB_SET(key, required, property->fallback && strcmp(property->fallback, NNT_REQUIRED) == 0);
    key->default_value = key->required ? NULL : (char *)property->fallback;
    key->choices = (char **)property->choices;
    while (key->choices && key->choices[key->n_choices])
        key->n_choices++;
    return key;
}

/* Appends to a repeated field. `table` may be NULL. */
static bool add_keys(nnt_region *region, const nnt_property *table, Nnt__Pb__Key ***keys,
                     size_t *n_keys)
{
    size_t count = *n_keys;
    for (const nnt_property *row = table; row && row->key; row++)
        count++;
    Nnt__Pb__Key **all = nnt_region_alloc(region, count, sizeof *all);
    if (!all)
        return false;
    for (size_t i = 0; i < count; i++) {
        all[i] = i < *n_keys ? (*keys)[i] : describe_key(region, &table[i - *n_keys]);
        if (!all[i])
            return false;
    }
    *keys = all;
    *n_keys = count;
    return true;
}

static Nnt__Pb__LayerType *describe_type(nnt_region *region, const nnt_layer_def *def)
{
    Nnt__Pb__LayerType *type = NEW_MESSAGE(region, LayerType, LAYER_TYPE);
    if (!type || !add_keys(region, def->properties, &type->keys, &type->n_keys))
        return NULL;
    type->type = (char *)def->type;
    type->doc = (char *)def->doc;
    NNT_PB_SET(type, weighted, (def->flags & NNT_LAYER_WEIGHTED) != 0);
    return type;
}

static int compare_types(const void *left, const void *right)
{
    return strcmp((*(Nnt__Pb__LayerType *const *)left)->type,
                  (*(Nnt__Pb__LayerType *const *)right)->type);
}

static bool add_types(nnt_region *region, Nnt__Pb__LayerTypes *list)
{
    while (nnt_layer_table[list->n_types])
        list->n_types++;
    list->types = nnt_region_alloc(region, list->n_types, sizeof *list->types);
    if (!list->types)
        return false;
    for (size_t i = 0; i < list->n_types; i++) {
        list->types[i] = describe_type(region, nnt_layer_table[i]);
        if (!list->types[i])
            return false;
    }
    qsort(list->types, list->n_types, sizeof *list->types, compare_types);
    return true;
}

Nnt__Pb__LayerTypes *nnt_layer_types_message(nnt_region *region)
{
    static const nnt_property *const common_tables[] = {
        nnt_layer_properties,
        nnt_layer_training_properties,
        nnt_layer_precision_properties,
    };
    Nnt__Pb__LayerTypes *list = NEW_MESSAGE(region, LayerTypes, LAYER_TYPES);
    bool ok = list && add_types(region, list) &&
              add_keys(region, nnt_weight_properties, &list->weight_keys, &list->n_weight_keys);
    for (size_t i = 0; ok && i < NNT_COUNT(common_tables); i++)
        ok = add_keys(region, common_tables[i], &list->common_keys, &list->n_common_keys);
    return ok ? list : NULL;
}
