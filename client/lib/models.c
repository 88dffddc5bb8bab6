/* The public functions on models. */
#include <ctype.h>
#include <string.h>

#include "client/lib/description.h"
#include "client/lib/options.h"
#include "client/lib/output_file.h"
#include "client/lib/upload.h"

static bool fill_port(nnt_region *region, const void *message, void *info)
{
    (void)region;
    const Nnt__Pb__Port *port = message;
    *(nnt_port_info *)info = (nnt_port_info){
        .name = nnt_text_or_empty(port->name),
        .shape = nnt_shape_from_wire(port->dims, port->n_dims),
    };
    return true;
}

static const nnt_result_type port_result = {sizeof(nnt_port_info), fill_port, NNT_REPLY_NONE};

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
    return nnt_result_parts(region, &port_result, layer->outputs, out->n_outputs, &out->outputs);
}

static bool fill_model(nnt_region *region, const void *message, void *info)
{
    static const nnt_result_type layer = {sizeof(nnt_layer_info), fill_layer, NNT_REPLY_NONE};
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
    return nnt_result_parts(region, &layer, summary->layers, out->n_layers, &out->layers) &&
           nnt_result_parts(region, &port_result, summary->inputs, out->n_inputs, &out->inputs) &&
           nnt_result_parts(region, &port_result, summary->labels, out->n_labels, &out->labels) &&
           nnt_result_parts(region, &port_result, summary->outputs, out->n_outputs, &out->outputs);
}

static const nnt_result_type model_result = {sizeof(nnt_model_info), fill_model, NNT_REPLY(MODEL)};

static bool fill_list(nnt_region *region, const void *message, void *info)
{
    const Nnt__Pb__Models *models = message;
    nnt_model_list *list = info;
    list->count = models->n_models;
    return nnt_result_parts(region, &model_result, models->models, list->count, &list->items);
}

int nnt_model_add(nnt_client *client, const char *name, const char *path, nnt_options options,
                  nnt_model_info **model, nnt_error *err)
{
    Nnt__Pb__ModelAdd body = NNT__PB__MODEL_ADD__INIT;
    const nnt_option known[] = {
        {"weights", nnt_option_text, &body.weights_file, &body.has_weights_upload},
        {"seed", nnt_option_u64, &body.seed, &body.has_seed},
        {0},
    };
    NNT_AUTO_SETTINGS settings = {0};
    NNT_TRY(nnt_options_parse(options, known, &settings, err));
    body.name = (char *)name;
    body.settings = settings.words;
    body.n_settings = settings.count;
    NNT_AUTO_REGION region = {0};
    NNT_TRY(nnt_description_read(path, &region, &body.description, err));

    NNT_AUTO_LINK(link);
    NNT_TRY(nnt_client_open_link(client, &link, err));
    if (body.weights_file)
        NNT_TRY(nnt_upload_file(client, &link, body.weights_file, &body.weights_upload, err));
    int rc = nnt_result_request(&link, NNT_REQUEST(MODEL_ADD, model_add, &body), &model_result,
                                model, err);
    return nnt_settings_explain(&settings, known, rc, err);
}

int nnt_list_models(nnt_client *client, nnt_model_list **models, nnt_error *err)
{
    static const nnt_result_type type = {sizeof(nnt_model_list), fill_list, NNT_REPLY(MODELS)};
    return nnt_client_call(client, NNT_REQUEST(MODEL_LIST, model_list, NNT_BODY_EMPTY), &type,
                           models, err);
}

int nnt_model_show(nnt_client *client, const char *name, nnt_model_info **model, nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(MODEL_SHOW, model_show, NNT_BODY_NAME(name)),
                           &model_result, model, err);
}

int nnt_model_copy(nnt_client *client, const char *from, const char *to, nnt_model_info **model,
                   nnt_error *err)
{
    Nnt__Pb__ModelCopy body = NNT__PB__MODEL_COPY__INIT;
    body.from = (char *)from;
    body.to = (char *)to;
    return nnt_client_call(client, NNT_REQUEST(MODEL_COPY, model_copy, &body), &model_result, model,
                           err);
}

int nnt_model_remove(nnt_client *client, const char *name, nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(MODEL_REMOVE, model_remove, NNT_BODY_NAME(name)),
                           NULL, NULL, err);
}

static int format_of(const char *path, char **format, nnt_error *err)
{
    const char *dot = strrchr(basename(path), '.');
    if (!dot || !dot[1])
        return nnt_fail(err, -EINVAL, "%s has no extension, such as .bin, to name a format", path);
    *format = nnt_strdup(dot + 1);
    if (!*format)
        return nnt_fail_memory(err);
    for (char *letter = *format; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return 0;
}

static int write_exported(void *file, Nnt__Pb__Reply **reply, nnt_error *err)
{
    return nnt_output_file_write(file, (*reply)->data.data, (*reply)->data.len, err);
}

int nnt_model_export(nnt_client *client, const char *name, const char *path, nnt_options options,
                     nnt_error *err)
{
    NNT_AUTO_SETTINGS format_options = {0};
    NNT_TRY(nnt_options_parse(options, &(nnt_option){0}, &format_options, err));
    NNT_AUTO_FREE char *format = NULL;
    NNT_TRY(format_of(path, &format, err));
    Nnt__Pb__Export body = NNT__PB__EXPORT__INIT;
    body.model = (char *)name;
    body.format = format;
    body.options = format_options.words;
    body.n_options = format_options.count;

    NNT_TRY(nnt_client_ready(client, err));
    NNT_AUTO(nnt_output_file) file = NULL;
    NNT_TRY(nnt_output_file_new(path, &file, err));
    NNT_TRY(nnt_link_stream(&client->link, NNT_REQUEST(EXPORT_MODEL, export_model, &body),
                            NNT_REPLY(DATA), write_exported, file, err));
    return nnt_output_file_commit(file, err);
}
