/* Adds a model. */
#include "client/lib/model_add.h"

#include <libgen.h>
#include <unistd.h>

#include "base/text.h"
#include "client/lib/backbone.h"
#include "client/lib/model_files.h"
#include "client/lib/model_networks.h"
#include "client/lib/models.h"
#include "client/lib/upload.h"

/* Brings in its backbones, and leaves no path that depends on where its file lay. */
static int complete(nnt_model_draft *draft, nnt_settings *settings, nnt_error *err)
{
    /* A pipe has no real path, so its names are relative to the working directory. */
    NNT_AUTO_FREE char *real_path = draft->path ? realpath(draft->path, NULL) : NULL;
    char *folder = real_path ? dirname(real_path) : NULL;
    if (!folder)
        NNT_TRY(nnt_path_absolute(draft->region, ".", &folder, err));
    NNT_TRY(nnt_backbones_insert(draft->description, draft->path, folder, draft->region,
                                 &draft->warnings, err));
    return nnt_model_files_anchor(draft->description, settings, folder, draft->region, err);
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
    bool is_named_so = nnt_path_has_extension(save->value, ".bin");
    body->weights_file = is_named_so ? (char *)save->value : "save_path.bin";
    int rc = send_weights(client, link, save->value, body, err);
    return rc < 0 ? nnt_ini_entry_locate(save, rc, err) : 0;
}

/* The model has been added by now, so a warning for which there is no memory is left out. */
static void add_warning(nnt_model_info *model, const char *text)
{
    nnt_region *region = nnt_result_region(model);
    const char **warnings = nnt_region_alloc(region, model->n_warnings + 1, sizeof *warnings);
    const char *copy = text ? nnt_region_format(region, "%s", text) : NULL;
    if (!warnings || !copy)
        return;
    for (size_t i = 0; i < model->n_warnings; i++)
        warnings[i] = model->warnings[i];
    warnings[model->n_warnings++] = copy;
    model->warnings = warnings;
}

/* Its author means to go on from that file, which training from fresh weights would replace. */
static void warn_of_unread_weights(nnt_model_info *model, const nnt_model_files *files)
{
    if (!files->continues || !files->save.value || access(files->save.value, F_OK) < 0)
        return;
    NNT_AUTO_FREE char *text = nnt_format(
        "continue_train is set, but %s was not read, and training will replace it; to go on from "
        "it, add the model with its weights (--with-weights)",
        files->save.value);
    add_warning(model, text);
}

int nnt_model_add_draft(nnt_client *client, const char *name, nnt_model_draft *draft,
                        nnt_options options, nnt_model_info **model, nnt_error *err)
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
    NNT_TRY(complete(draft, &settings, err));
    body.description = draft->description;
    nnt_model_files files;
    NNT_TRY(nnt_model_files_read(body.description, &settings, draft->region, &files, err));
    NNT_TRY(nnt_model_files_prune_settings(&files, &settings, draft->region, err));
    nnt_model_files_prune(&files, body.description);
    body.name = (char *)name;
    body.settings = settings.words;
    body.n_settings = settings.count;

    NNT_AUTO_LINK(link);
    NNT_TRY(nnt_client_open_link(client, &link, err));
    NNT_TRY(nnt_networks_send(client, &link, &body, draft->region, err));
    if (with_weights)
        NNT_TRY(send_saved_weights(client, &link, &files.save, &body, err));
    else if (body.weights_file)
        NNT_TRY(send_weights(client, &link, body.weights_file, &body, err));
    int rc = nnt_result_request(&link, NNT_REQUEST(MODEL_ADD, model_add, &body), &nnt_model_result,
                                model, err);
    for (size_t i = 0; rc == 0 && model && i < draft->warnings.count; i++)
        add_warning(*model, draft->warnings.texts[i]);
    if (rc == 0 && model && !body.weights_file)
        warn_of_unread_weights(*model, &files);
    return nnt_settings_explain(&settings, known, rc, err);
}

/* A network alone is a model of one layer, called "net". */
static int add_network(nnt_client *client, const char *name, const char *path, nnt_options options,
                       nnt_model_info **model, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    Nnt__Pb__Setting backbone = NNT__PB__SETTING__INIT;
    backbone.key = "backbone";
    NNT_TRY(nnt_path_absolute(&region, path, &backbone.value, err));
    Nnt__Pb__Section section = NNT__PB__SECTION__INIT;
    section.name = "net";
    section.settings = (Nnt__Pb__Setting *[]){&backbone};
    section.n_settings = 1;
    Nnt__Pb__Description description = NNT__PB__DESCRIPTION__INIT;
    description.sections = (Nnt__Pb__Section *[]){&section};
    description.n_sections = 1;
    nnt_model_draft draft = {.region = &region, .description = &description};
    return nnt_model_add_draft(client, name, &draft, options, model, err);
}

int nnt_model_add(nnt_client *client, const char *name, const char *path, nnt_options options,
                  nnt_model_info **model, nnt_error *err)
{
    if (nnt_path_is_network(path))
        return add_network(client, name, path, options, model, err);
    NNT_AUTO_REGION region = {0};
    Nnt__Pb__Description carried = NNT__PB__DESCRIPTION__INIT;
    carried.carrier = (char *)path;
    nnt_model_draft draft = {.region = &region, .description = &carried, .path = path};
    if (!nnt_path_has_extension(path, ".safetensors"))
        NNT_TRY(nnt_description_read(path, &region, &draft.description, &draft.warnings, err));
    return nnt_model_add_draft(client, name, &draft, options, model, err);
}
