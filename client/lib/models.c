/* The public functions on models. */
#include <libgen.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "client/lib/backbone.h"
#include "client/lib/model_files.h"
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

/* Reads the INI file with its backbones, leaving no path that depends on where it lay. */
static int read_ini(const char *path, nnt_settings *settings, nnt_region *region,
                    Nnt__Pb__Description **description, nnt_error *err)
{
    NNT_TRY(nnt_description_read(path, region, description, err));
    /* A pipe has no real path, so its names are relative to the working directory. */
    NNT_AUTO_FREE char *real_path = realpath(path, NULL);
    char *folder = real_path ? dirname(real_path) : NULL;
    if (!folder)
        NNT_TRY(nnt_path_absolute(region, ".", &folder, err));
    NNT_TRY(nnt_backbones_insert(*description, path, folder, region, err));
    return nnt_model_files_anchor(*description, settings, folder, region, err);
}

static int send_weights(nnt_client *client, nnt_link *link, const char *path,
                        Nnt__Pb__ModelAdd *body, nnt_error *err)
{
    body->has_weights_upload = true;
    return nnt_upload_file(client, link, path, &body->weights_upload, err);
}

static int send_saved_weights(nnt_client *client, nnt_link *link, const nnt_ini_entry *save,
                              Nnt__Pb__ModelAdd *body, nnt_error *err)
{
    if (body->weights_file)
        return nnt_fail(err, -EINVAL, "give either the weights or the with_weights option");
    if (!save->value)
        return nnt_fail(err, -EINVAL,
                        "the with_weights option reads the model's save_path, but it has none");
    /* It is a .bin file whatever its name, and the daemon goes by the extension. */
    const char *extension = strrchr(save->value, '.');
    bool is_named_so = extension && strcasecmp(extension, ".bin") == 0;
    body->weights_file = is_named_so ? (char *)save->value : "save_path.bin";
    int rc = send_weights(client, link, save->value, body, err);
    return rc < 0 ? nnt_ini_entry_locate(save, rc, err) : 0;
}

/* Its author means to go on from that file, which training from fresh weights would replace. */
static void warn_of_unread_weights(nnt_model_info *model, const nnt_model_files *files)
{
    if (!files->continues || !files->save.value || access(files->save.value, F_OK) < 0)
        return;
    nnt_region *region = nnt_result_region(model);
    const char **warnings = nnt_region_alloc(region, model->n_warnings + 1, sizeof *warnings);
    const char *text = nnt_region_format(
        region,
        "continue_train is set, but %s was not read, and training will replace it; to go on from "
        "it, add the model with its weights (--with-weights)",
        files->save.value);
    if (!warnings || !text)
        return;
    for (size_t i = 0; i < model->n_warnings; i++)
        warnings[i] = model->warnings[i];
    warnings[model->n_warnings++] = text;
    model->warnings = warnings;
}

int nnt_model_add(nnt_client *client, const char *name, const char *path, nnt_options options,
                  nnt_model_info **model, nnt_error *err)
{
    Nnt__Pb__ModelAdd body = NNT__PB__MODEL_ADD__INIT;
    bool with_weights = false;
    const nnt_option known[] = {
        {"weights", nnt_option_text, &body.weights_file, NULL},
        {"with_weights", nnt_option_bool, &with_weights, NULL},
        {"seed", nnt_option_u64, &body.seed, &body.has_seed},
        {0},
    };
    NNT_AUTO_SETTINGS settings = {0};
    NNT_TRY(nnt_options_parse(options, known, &settings, err));
    NNT_AUTO_REGION region = {0};
    NNT_TRY(read_ini(path, &settings, &region, &body.description, err));
    nnt_model_files files;
    NNT_TRY(nnt_model_files_read(body.description, &settings, &region, &files, err));
    NNT_TRY(nnt_model_files_prune_settings(&files, &settings, &region, err));
    nnt_model_files_prune(&files, body.description);
    body.name = (char *)name;
    body.settings = settings.words;
    body.n_settings = settings.count;

    NNT_AUTO_LINK(link);
    NNT_TRY(nnt_client_open_link(client, &link, err));
    if (with_weights)
        NNT_TRY(send_saved_weights(client, &link, &files.save, &body, err));
    else if (body.weights_file)
        NNT_TRY(send_weights(client, &link, body.weights_file, &body, err));
    int rc = nnt_result_request(&link, NNT_REQUEST(MODEL_ADD, model_add, &body), &model_result,
                                model, err);
    if (rc == 0 && model && !body.weights_file)
        warn_of_unread_weights(*model, &files);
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
