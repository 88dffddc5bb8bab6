/* The commands that store, list and export models. */
#include <inttypes.h>

#include "client/nntctl/arguments.h"
#include "client/nntctl/model_report.h"
#include "client/nntctl/results.h"
#include "client/nntctl/text.h"

static int add_model(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_model_info) model = NULL;
    NNT_TRY(nnt_model_add(call->client, call->arguments[0], call->arguments[1], call->options,
                          &model, err));
    ctl_log_model_warnings(model);
    if (call->json)
        return ctl_json_print(ctl_model_json(model), err);
    ctl_say("added model %s: %s, %s", model->name, ctl_count(model->n_layers, "layer").text,
            ctl_count(model->parameters, "parameter").text);
    return 0;
}

static const ctl_option option_weights = {
    .name = "weights",
    .type = CTL_TEXT,
    .value_name = "FILE",
    .help = "start from the weights in this .bin or .safetensors file",
    .key = "weights",
};

static const ctl_option option_read_weights = {
    .name = "with-weights",
    .help = "start from the weights in the INI file's save_path",
    .key = "with_weights",
};

static int check_add(const ctl_call *call, nnt_error *err)
{
    if (ctl_given(call, &option_weights) && ctl_given(call, &option_read_weights))
        return nnt_fail(err, -EINVAL, "give either --weights or --with-weights, not both");
    return 0;
}

const ctl_command ctl_model_add = {
    .group = "model",
    .name = "add",
    .arguments = "NAME FILE",
    .min_arguments = 2,
    .max_arguments = 2,
    .summary = "Store a model from an INI, ONNX, TFLite or safetensors file",
    .details = "Weights that no file gives are initialised from the seed.",
    .options =
        CTL_OPTIONS(&option_weights, &option_read_weights, &ctl_option_seed, &ctl_option_set),
    .check = check_add,
    .run = add_model,
};

static void fill_model_row(const void *item, ctl_row *row)
{
    const nnt_model_info *model = item;
    *row = (ctl_row){{
        ctl_phrase_of("%s", model->name),
        ctl_phrase_of("%" PRIu64, model->parameters),
        ctl_phrase_of("%" PRIu64, model->checkpoint),
        ctl_date(model->created_unix_ms),
    }};
}

static const ctl_option option_list_published = {
    .name = "published",
    .help = "list those that every user may copy",
};

static int list_models(const ctl_call *call, nnt_error *err)
{
    static const ctl_table table = {{"NAME", ">PARAMETERS", ">CHECKPOINT", "ADDED"},
                                    fill_model_row};
    NNT_AUTO(nnt_model_list) models = NULL;
    if (ctl_given(call, &option_list_published))
        NNT_TRY(nnt_list_published_models(call->client, &models, err));
    else
        NNT_TRY(nnt_list_models(call->client, &models, err));
    if (call->json)
        return ctl_json_print(ctl_json_list(models->items, models->count, ctl_listed_model_json),
                              err);
    ctl_say_table(&table, models->items, models->count);
    return 0;
}

const ctl_command ctl_model_list = {
    .group = "model",
    .name = "list",
    .summary = "List the models",
    .options = CTL_OPTIONS(&option_list_published),
    .run = list_models,
};

static const ctl_option option_copy_published = {
    .name = "published",
    .help = "FROM is a published model",
};

static int copy_model(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_model_info) model = NULL;
    const char *from = call->arguments[0];
    if (ctl_given(call, &option_copy_published))
        NNT_TRY(nnt_model_copy_published(call->client, from, call->arguments[1], &model, err));
    else
        NNT_TRY(nnt_model_copy(call->client, from, call->arguments[1], &model, err));
    if (call->json)
        return ctl_json_print(ctl_model_json(model), err);
    ctl_say("copied model %s to %s", from, model->name);
    return 0;
}

const ctl_command ctl_model_copy = {
    .group = "model",
    .name = "copy",
    .arguments = "FROM TO",
    .min_arguments = 2,
    .max_arguments = 2,
    .summary = "Copy a model with its current weights",
    .options = CTL_OPTIONS(&option_copy_published),
    .run = copy_model,
};

static int remove_model(const ctl_call *call, nnt_error *err)
{
    const char *name = call->arguments[0];
    NNT_TRY(nnt_model_remove(call->client, name, err));
    if (call->json)
        return ctl_json_print(CTL_JSON({"name", ctl_json_text(name)}), err);
    ctl_say("removed model %s", name);
    return 0;
}

const ctl_command ctl_model_rm = {
    .group = "model",
    .name = "rm",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Remove a model and its checkpoints",
    .run = remove_model,
};

static const ctl_option option_write_weights = {
    .name = "with-weights",
    .help = "beside NAME.ini, write NAME.bin and make that its save_path",
    .key = "with_weights",
};

static const ctl_option option_moments = {
    .name = "moments",
    .help = "follow the weights with Adam's moments",
    .key = "moments",
};

static const ctl_option option_adapters = {
    .name = "adapters",
    .help = "in a .safetensors file, write only the adapters and what else trains",
    .key = "adapters",
};

static const ctl_option option_merge = {
    .name = "merge",
    .help = "in a .safetensors file, merge the adapters into their weights",
    .key = "merge",
};

static const ctl_option option_export_batch = {
    .name = "batch-size",
    .type = CTL_COUNT,
    .value_name = "N",
    .help = "in a .tflite file, the samples that it takes at once (1)",
    .key = "batch_size",
};

static const ctl_option option_checkpoint = {
    .name = "checkpoint",
    .type = CTL_COUNT,
    .value_name = "ID",
    .help = "take the weights of this checkpoint (the current one)",
    .key = "checkpoint",
};

static int export_model(const ctl_call *call, nnt_error *err)
{
    const char *name = call->arguments[0];
    const char *path = call->arguments[1];
    NNT_TRY(nnt_model_export(call->client, name, path, call->options, err));
    if (call->json)
        return ctl_json_print(
            CTL_JSON({"model", ctl_json_text(name)}, {"file", ctl_json_text(path)}), err);
    ctl_say("exported model %s to %s%s", name, path,
            ctl_given(call, &option_write_weights) ? ", with its .bin beside it" : "");
    return 0;
}

const ctl_command ctl_export = {
    .name = "export",
    .arguments = "MODEL OUT",
    .min_arguments = 2,
    .max_arguments = 2,
    .summary = "Write a model's weights or description to a file",
    .details = "The extension of OUT gives the format: NNTrainer's .bin or .ini, .safetensors, "
               ".onnx or .tflite.",
    .options = CTL_OPTIONS(&option_write_weights, &option_moments, &option_adapters, &option_merge,
                           &option_export_batch, &option_checkpoint),
    .run = export_model,
};
