/* The public function that lists the types of layer. */
#include "client/lib/client.h"

static bool fill_key(nnt_region *region, const void *message, void *info)
{
    (void)region;
    const Nnt__Pb__Key *key = message;
    *(nnt_key_info *)info = (nnt_key_info){
        .name = nnt_text_or_empty(key->name),
        .doc = nnt_text_or_empty(key->doc),
        .kind = nnt_text_or_empty(key->kind),
        .required = key->required,
        .default_value = nnt_text_or_empty(key->default_value),
        .n_choices = key->n_choices,
        .choices = (const char **)key->choices,
    };
    return true;
}

static const nnt_result_type key_result = {sizeof(nnt_key_info), fill_key, NNT_REPLY_NONE};

static bool fill_type(nnt_region *region, const void *message, void *info)
{
    const Nnt__Pb__LayerType *type = message;
    nnt_layer_type_info *out = info;
    *out = (nnt_layer_type_info){
        .type = nnt_text_or_empty(type->type),
        .doc = nnt_text_or_empty(type->doc),
        .weighted = type->weighted,
        .n_keys = type->n_keys,
    };
    return nnt_result_parts(region, &key_result, type->keys, out->n_keys, &out->keys);
}

static bool fill_list(nnt_region *region, const void *message, void *info)
{
    static const nnt_result_type type = {sizeof(nnt_layer_type_info), fill_type, NNT_REPLY_NONE};
    const Nnt__Pb__LayerTypes *types = message;
    nnt_layer_type_list *out = info;
    *out = (nnt_layer_type_list){
        .count = types->n_types,
        .n_common_keys = types->n_common_keys,
        .n_weight_keys = types->n_weight_keys,
    };
    return nnt_result_parts(region, &type, types->types, out->count, &out->items) &&
           nnt_result_parts(region, &key_result, types->common_keys, out->n_common_keys,
                            &out->common_keys) &&
           nnt_result_parts(region, &key_result, types->weight_keys, out->n_weight_keys,
                            &out->weight_keys);
}

int nnt_list_layer_types(nnt_client *client, nnt_layer_type_list **types, nnt_error *err)
{
    static const nnt_result_type type = {sizeof(nnt_layer_type_list), fill_list,
                                         NNT_REPLY(LAYER_TYPES)};
    return nnt_client_call(client, NNT_REQUEST(LAYER_TYPE_LIST, layer_type_list, NNT_BODY_EMPTY),
                           &type, types, err);
}
