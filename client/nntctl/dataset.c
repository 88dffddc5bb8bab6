/* The dataset commands. */
#include <inttypes.h>

#include "client/nntctl/command.h"
#include "client/nntctl/json.h"
#include "client/nntctl/results.h"
#include "client/nntctl/text.h"

static const char *field_role(const nnt_field_info *field)
{
    return field->is_label ? "label" : "input";
}

static json_t *field_json(const void *item)
{
    const nnt_field_info *field = item;
    return CTL_JSON({"name", ctl_json_text(field->name)}, {"role", json_string(field_role(field))},
                    {"dtype", json_string(nnt_dtype_string(field->dtype))},
                    {"shape", ctl_json_shape(&field->shape)},
                    {"scale", ctl_json_real(field->scale)}, {"min", ctl_json_real(field->min)},
                    {"max", ctl_json_real(field->max)});
}

static json_t *dataset_json(const void *item)
{
    const nnt_dataset_info *dataset = item;
    return CTL_JSON({"name", ctl_json_text(dataset->name)},
                    {"samples", ctl_json_whole(dataset->samples)},
                    {"size_bytes", ctl_json_whole(dataset->size_bytes)},
                    {"created_unix_ms", json_integer(dataset->created_unix_ms)},
                    {"fields", ctl_json_list(dataset->fields, dataset->n_fields, field_json)});
}

static int add_samples(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_dataset_info) dataset = NULL;
    NNT_TRY(nnt_dataset_add(call->client, call->arguments[0], call->arguments[1], call->options,
                            &dataset, err));
    if (call->json)
        return ctl_json_print(dataset_json(dataset), err);
    ctl_say("dataset %s holds %s, %s", dataset->name, ctl_count(dataset->samples, "sample").text,
            ctl_size(dataset->size_bytes).text);
    return 0;
}

static const ctl_option option_model = {
    .name = "model",
    .type = CTL_TEXT,
    .value_name = "NAME",
    .help = "the model that the samples must fit; .dat and random need one",
    .key = "model",
};

static const ctl_option *const source_options[] = {
    &ctl_option_labels, &option_model, &ctl_option_scale, &ctl_option_seed, NULL,
};

static const char source_details[] =
    "SOURCE is an IDX or .npy file, gzipped or not, a raw .dat file of float32 records,\n"
    "or random:N for N generated samples. Either all of its samples are stored, or none.\n"
    "For several inputs or labels, give IDX or .npy files with commas between them.";

const ctl_command ctl_dataset_add = {
    .group = "dataset",
    .name = "add",
    .arguments = "NAME SOURCE",
    .min_arguments = 2,
    .max_arguments = 2,
    .summary = "Store samples as a new dataset",
    .details = source_details,
    .options = source_options,
    .run = add_samples,
};

const ctl_command ctl_dataset_append = {
    .group = "dataset",
    .name = "append",
    .arguments = "NAME SOURCE",
    .min_arguments = 2,
    .max_arguments = 2,
    .summary = "Add samples to a dataset, creating it if it is missing",
    .details = source_details,
    .options = source_options,
    .implied = "append=true",
    .run = add_samples,
};

static void fill_dataset_row(const void *item, ctl_row *row)
{
    const nnt_dataset_info *dataset = item;
    *row = (ctl_row){{
        ctl_phrase_of("%s", dataset->name),
        ctl_phrase_of("%" PRIu64, dataset->samples),
        ctl_size(dataset->size_bytes),
        ctl_date(dataset->created_unix_ms),
    }};
}

static int list_datasets(const ctl_call *call, nnt_error *err)
{
    static const ctl_table table = {{"NAME", ">SAMPLES", ">SIZE", "ADDED"}, fill_dataset_row};
    NNT_AUTO(nnt_dataset_list) datasets = NULL;
    NNT_TRY(nnt_list_datasets(call->client, &datasets, err));
    if (call->json)
        return ctl_json_print(ctl_json_list(datasets->items, datasets->count, dataset_json), err);
    ctl_say_table(&table, datasets->items, datasets->count);
    return 0;
}

const ctl_command ctl_dataset_list = {
    .group = "dataset",
    .name = "list",
    .summary = "List the datasets",
    .run = list_datasets,
};

static void fill_field_row(const void *item, ctl_row *row)
{
    const nnt_field_info *field = item;
    *row = (ctl_row){{
        ctl_phrase_of("%s", field->name),
        ctl_phrase_of("%s", field_role(field)),
        ctl_phrase_of("%s", nnt_dtype_string(field->dtype)),
        ctl_shape(&field->shape),
        ctl_phrase_of("%g", field->min),
        ctl_phrase_of("%g", field->max),
        ctl_phrase_of("%g", field->scale),
    }};
}

static int show_dataset(const ctl_call *call, nnt_error *err)
{
    static const ctl_table table = {{"FIELD", "ROLE", "TYPE", "SHAPE", ">MIN", ">MAX", ">SCALE"},
                                    fill_field_row};
    NNT_AUTO(nnt_dataset_info) dataset = NULL;
    NNT_TRY(nnt_dataset_show(call->client, call->arguments[0], &dataset, err));
    if (call->json)
        return ctl_json_print(dataset_json(dataset), err);

    ctl_say_field("dataset", "%s", dataset->name);
    ctl_say_field("samples", "%" PRIu64, dataset->samples);
    ctl_say_field("size", "%s", ctl_size(dataset->size_bytes).text);
    ctl_say_field("added", "%s", ctl_date(dataset->created_unix_ms).text);
    ctl_say("%s", "");
    ctl_say_table(&table, dataset->fields, dataset->n_fields);
    return 0;
}

const ctl_command ctl_dataset_show = {
    .group = "dataset",
    .name = "show",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Show a dataset's size and fields",
    .run = show_dataset,
};

static int remove_dataset(const ctl_call *call, nnt_error *err)
{
    const char *name = call->arguments[0];
    NNT_TRY(nnt_dataset_remove(call->client, name, err));
    if (call->json)
        return ctl_json_print(CTL_JSON({"name", ctl_json_text(name)}), err);
    ctl_say("removed dataset %s", name);
    return 0;
}

const ctl_command ctl_dataset_rm = {
    .group = "dataset",
    .name = "rm",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Remove a dataset",
    .run = remove_dataset,
};
