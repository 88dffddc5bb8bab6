/* The dataset commands. */
#include <inttypes.h>

#include "base/parse.h"
#include "client/nntctl/classes.h"
#include "client/nntctl/command.h"
#include "client/nntctl/json.h"
#include "client/nntctl/preprocessing.h"
#include "client/nntctl/reading.h"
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
    json_t *max_age =
        dataset->max_age_ms ? ctl_json_real((double)dataset->max_age_ms / 1000) : json_null();
    return CTL_JSON(
        {"name", ctl_json_text(dataset->name)}, {"samples", ctl_json_whole(dataset->samples)},
        {"size_bytes", ctl_json_whole(dataset->size_bytes)},
        {"created_unix_ms", json_integer(dataset->created_unix_ms)},
        {"first_id", ctl_json_whole_or_null(dataset->samples ? dataset->first_id : 0)},
        {"last_id", ctl_json_whole(dataset->last_id)},
        {"dropped", ctl_json_whole(dataset->dropped)},
        {"forgotten", ctl_json_whole(dataset->forgotten)},
        {"max_samples", ctl_json_whole_or_null(dataset->max_samples)},
        {"max_bytes", ctl_json_whole_or_null(dataset->max_bytes)}, {"max_age_seconds", max_age},
        {"fields", ctl_json_list(dataset->fields, dataset->n_fields, field_json)});
}

static ctl_phrase ids_from(uint64_t first_id, const nnt_dataset_info *dataset)
{
    return ctl_phrase_of("%" PRIu64 " to %" PRIu64, first_id, dataset->last_id);
}

static int report_change(const ctl_call *call, const nnt_dataset_info *dataset, nnt_error *err)
{
    if (call->json) {
        json_t *json = dataset_json(dataset);
        if (dataset->first_added_id)
            json = ctl_json_with(json, "first_added_id", ctl_json_whole(dataset->first_added_id));
        return ctl_json_print(json, err);
    }
    ctl_phrase added = {0};
    if (dataset->first_added_id)
        added = ctl_phrase_of("; added ids %s", ids_from(dataset->first_added_id, dataset).text);
    ctl_say("dataset %s holds %s, %s%s", dataset->name, ctl_count(dataset->samples, "sample").text,
            ctl_size(dataset->size_bytes).text, added.text);
    return 0;
}

static int add_samples(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_dataset_info) dataset = NULL;
    NNT_TRY(nnt_dataset_add(call->client, call->arguments[0], call->arguments[1], call->options,
                            &dataset, err));
    return report_change(call, dataset, err);
}

static const ctl_option option_max_samples = {
    .name = "max-samples",
    .type = CTL_TEXT,
    .value_name = "N",
    .help = "keep at most the newest N samples, or none for no cap",
    .key = "max_samples",
};

static const ctl_option option_max_bytes = {
    .name = "max-bytes",
    .type = CTL_TEXT,
    .value_name = "SIZE",
    .help = "keep at most this much, such as 64M, or none",
    .key = "max_bytes",
};

static const ctl_option option_max_age = {
    .name = "max-age",
    .type = CTL_TEXT,
    .value_name = "TIME",
    .help = "drop samples this old, such as 12h or 30d, or none",
    .key = "max_age",
};

static const ctl_option option_model = {
    .name = "model",
    .type = CTL_TEXT,
    .value_name = "NAME",
    .help = "the model that the samples must fit; .dat and random need one",
    .key = "model",
};

static const ctl_option *const source_options[] = {
    &ctl_option_labels,  &option_model,
    &ctl_option_scale,   &ctl_option_seed,
    CTL_READING_OPTIONS, CTL_STANDARDISING_OPTIONS,
    &option_max_samples, &option_max_bytes,
    &option_max_age,     NULL,
};

static const char source_details[] =
    "SOURCE is a folder of images with a folder for each class, a CSV or TSV table,\n"
    "an IDX or .npy file, gzipped or not, a raw .dat file of float32 records,\n"
    "an .npz file with arrays such as x and y (FILE.npz:train for x_train and y_train),\n"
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

static int limit_dataset(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_dataset_info) dataset = NULL;
    NNT_TRY(nnt_dataset_limit(call->client, call->arguments[0], call->options, &dataset, err));
    return report_change(call, dataset, err);
}

static int check_some_cap(const ctl_call *call, nnt_error *err)
{
    if (call->n_options == 0)
        return nnt_fail(err, -EINVAL, "give --max-samples, --max-bytes or --max-age");
    return 0;
}

const ctl_command ctl_dataset_limit = {
    .group = "dataset",
    .name = "limit",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Cap a dataset by count, size or age",
    .details = "The oldest samples are erased, now and from now on. Other caps stay as they are.",
    .options = CTL_OPTIONS(&option_max_samples, &option_max_bytes, &option_max_age),
    .check = check_some_cap,
    .run = limit_dataset,
};

/* `ids` may be NULL. */
static int parse_ids(const ctl_call *call, uint64_t *ids, nnt_error *err)
{
    for (size_t i = 1; i < call->n_arguments; i++) {
        uint64_t id;
        if (!nnt_parse_u64(call->arguments[i], &id))
            return nnt_fail(err, -EINVAL, "\"%s\" is not a sample's id", call->arguments[i]);
        if (ids)
            ids[i - 1] = id;
    }
    return 0;
}

static int check_ids(const ctl_call *call, nnt_error *err)
{
    return parse_ids(call, NULL, err);
}

static int forget_samples(const ctl_call *call, nnt_error *err)
{
    size_t n_ids = call->n_arguments - 1;
    NNT_AUTO_FREE uint64_t *ids = nnt_calloc(n_ids, sizeof *ids);
    if (!ids)
        return nnt_fail_memory(err);
    NNT_TRY(parse_ids(call, ids, err));
    NNT_AUTO(nnt_dataset_info) dataset = NULL;
    NNT_TRY(nnt_dataset_forget(call->client, call->arguments[0], ids, n_ids, &dataset, err));
    return report_change(call, dataset, err);
}

const ctl_command ctl_dataset_forget = {
    .group = "dataset",
    .name = "forget",
    .arguments = "NAME ID...",
    .min_arguments = 2,
    .max_arguments = SIZE_MAX,
    .summary = "Erase samples by their ids",
    .details = "Runs under way stop using them. Weights keep what they have already learned.",
    .check = check_ids,
    .run = forget_samples,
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

static void say_caps(const nnt_dataset_info *dataset)
{
    ctl_phrase caps = {0};
    if (dataset->max_samples)
        ctl_phrase_add(&caps, ", %s", ctl_count(dataset->max_samples, "sample").text);
    if (dataset->max_bytes)
        ctl_phrase_add(&caps, ", %s", ctl_size(dataset->max_bytes).text);
    if (dataset->max_age_ms)
        ctl_phrase_add(&caps, ", %s old", ctl_duration((double)dataset->max_age_ms / 1000).text);
    ctl_say_field("caps", "%s", *caps.text ? caps.text + 2 : "none");
}

static int show_dataset(const ctl_call *call, nnt_error *err)
{
    static const ctl_table table = {{"FIELD", "ROLE", "TYPE", "SHAPE", ">MIN", ">MAX", ">SCALE"},
                                    fill_field_row};
    NNT_AUTO(nnt_dataset_info) dataset = NULL;
    NNT_TRY(nnt_dataset_show(call->client, call->arguments[0], &dataset, err));
    NNT_AUTO(nnt_class_count_list) counts = NULL;
    NNT_TRY(ctl_count_classes(call->client, call->arguments[0], &counts, err));
    if (call->json) {
        json_t *json = ctl_json_with_preprocessing(dataset_json(dataset), &dataset->preprocessing);
        return ctl_json_print(ctl_json_with_class_counts(json, counts), err);
    }

    ctl_say_field("dataset", "%s", dataset->name);
    ctl_say_field("samples", "%" PRIu64, dataset->samples);
    ctl_say_field("size", "%s", ctl_size(dataset->size_bytes).text);
    ctl_say_field("added", "%s", ctl_date(dataset->created_unix_ms).text);
    ctl_say_field("ids", "%s",
                  dataset->samples ? ids_from(dataset->first_id, dataset).text : "none");
    ctl_say_field("removed", "%" PRIu64 " dropped, %" PRIu64 " forgotten", dataset->dropped,
                  dataset->forgotten);
    say_caps(dataset);
    ctl_say_preprocessing(&dataset->preprocessing);
    ctl_say("%s", "");
    ctl_say_table(&table, dataset->fields, dataset->n_fields);
    ctl_say_class_counts(counts);
    return 0;
}

const ctl_command ctl_dataset_show = {
    .group = "dataset",
    .name = "show",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Show a dataset's size, ids, caps, fields and classes",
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
