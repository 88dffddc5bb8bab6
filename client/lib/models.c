/* The public functions on stored models. */
#include "client/lib/models.h"

#include <strings.h>

#include "client/lib/client.h"
#include "client/lib/port.h"
#include "client/lib/preprocessing.h"

static bool fill_layer(nnt_region *region, const void *message, void *info)
{
    const Nnt__Pb__Layer *layer = message;
    nnt_layer_info *out = info;
    *out = (nnt_layer_info){
        .name = nnt_text_or_empty(layer->name),
        .type = nnt_text_or_empty(layer->type),
        .n_inputs = layer->n_inputs,
        .inputs = (const char **)layer->inputs,
        .n_outputs = layer->n_outputs,
        .parameters = layer->parameters,
        .trainable = layer->trainable,
    };
    return nnt_result_parts(region, &nnt_port_result, layer->outputs, out->n_outputs,
                            &out->outputs);
}

static bool fill_settings(nnt_region *region, const Nnt__Pb__Section *section,
                          nnt_layer_info *layer)
{
    layer->settings = nnt_region_alloc(region, section->n_settings + 1, sizeof *layer->settings);
    if (!layer->settings)
        return false;
    for (size_t i = 0; i < section->n_settings; i++) {
        const char *key = nnt_text_or_empty(section->settings[i]->key);
        if (strcasecmp(key, "type") == 0)
            continue;
        const char *value = nnt_text_or_empty(section->settings[i]->value);
        const char *word = nnt_region_format(region, "%s=%s", key, value);
        if (!word)
            return false;
        layer->settings[layer->n_settings++] = word;
    }
    return true;
}

static const Nnt__Pb__Section *section_of(const Nnt__Pb__Description *description, const char *name)
{
    static const Nnt__Pb__Section none = NNT__PB__SECTION__INIT;
    for (size_t i = 0; description && i < description->n_sections; i++) {
        if (strcasecmp(nnt_text_or_empty(description->sections[i]->name), name) == 0)
            return description->sections[i];
    }
    return &none;
}

static bool fill_layers(nnt_region *region, const Nnt__Pb__Model *model, nnt_model_info *out)
{
    static const nnt_result_type layer = {sizeof(nnt_layer_info), fill_layer, NNT_REPLY_NONE};
    const void *layers = model->summary ? model->summary->layers : NULL;
    if (!nnt_result_parts(region, &layer, layers, out->n_layers, &out->layers))
        return false;
    for (size_t i = 0; i < out->n_layers; i++) {
        nnt_layer_info *info = out->layers[i];
        if (!fill_settings(region, section_of(model->description, info->name), info))
            return false;
    }
    return true;
}

static bool fill_model(nnt_region *region, const void *message, void *info)
{
    static const Nnt__Pb__ModelSummary no_summary = NNT__PB__MODEL_SUMMARY__INIT;
    const Nnt__Pb__Model *model = message;
    const Nnt__Pb__ModelSummary *summary = model->summary ? model->summary : &no_summary;
    nnt_model_info *out = info;
    *out = (nnt_model_info){
        .name = nnt_text_or_empty(model->name),
        .checkpoint = model->checkpoint,
        .created_unix_ms = model->created_unix_ms,
        .parameters = model->has_parameters ? model->parameters : summary->parameters,
        .trainable_parameters = summary->trainable_parameters,
        .loss = nnt_text_or_empty(summary->loss),
        .optimizer = nnt_text_or_empty(summary->optimizer),
        .batch_size = summary->batch_size,
        .epochs = summary->epochs,
        .n_layers = summary->n_layers,
        .n_inputs = summary->n_inputs,
        .n_labels = summary->n_labels,
        .n_outputs = summary->n_outputs,
        .n_warnings = summary->n_warnings,
        .warnings = (const char **)summary->warnings,
    };
    return fill_layers(region, model, out) &&
           nnt_preprocessing_fill(region, model->preprocessing, &out->preprocessing) &&
           nnt_result_parts(region, &nnt_port_result, summary->inputs, out->n_inputs,
                            &out->inputs) &&
           nnt_result_parts(region, &nnt_port_result, summary->labels, out->n_labels,
                            &out->labels) &&
           nnt_result_parts(region, &nnt_port_result, summary->outputs, out->n_outputs,
                            &out->outputs);
}

const nnt_result_type nnt_model_result = {sizeof(nnt_model_info), fill_model, NNT_REPLY(MODEL)};

static bool fill_list(nnt_region *region, const void *message, void *info)
{
    const Nnt__Pb__Models *models = message;
    nnt_model_list *list = info;
    list->count = models->n_models;
    return nnt_result_parts(region, &nnt_model_result, models->models, list->count, &list->items);
}

const nnt_result_type nnt_model_list_result = {sizeof(nnt_model_list), fill_list,
                                               NNT_REPLY(MODELS)};

int nnt_list_models(nnt_client *client, nnt_model_list **models, nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(MODEL_LIST, model_list, NNT_BODY_EMPTY),
                           &nnt_model_list_result, models, err);
}

int nnt_model_show(nnt_client *client, const char *name, nnt_model_info **model, nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(MODEL_SHOW, model_show, NNT_BODY_NAME(name)),
                           &nnt_model_result, model, err);
}

int nnt_model_copy(nnt_client *client, const char *from, const char *to, nnt_model_info **model,
                   nnt_error *err)
{
    Nnt__Pb__ModelCopy body = NNT__PB__MODEL_COPY__INIT;
    body.from = (char *)from;
    body.to = (char *)to;
    return nnt_client_call(client, NNT_REQUEST(MODEL_COPY, model_copy, &body), &nnt_model_result,
                           model, err);
}

int nnt_model_remove(nnt_client *client, const char *name, nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(MODEL_REMOVE, model_remove, NNT_BODY_NAME(name)),
                           NULL, NULL, err);
}
