/* The public functions on datasets. */
#include "client/lib/datasets.h"

#include <math.h>

#include "client/lib/options.h"
#include "client/lib/upload.h"

static bool fill_field(nnt_region *region, const void *message, void *info)
{
    (void)region;
    const Nnt__Pb__Field *field = message;
    *(nnt_field_info *)info = (nnt_field_info){
        .name = nnt_text_or_empty(field->name),
        .is_label = field->is_label,
        .dtype = (nnt_dtype)field->dtype,
        .shape = nnt_shape_from_wire(field->dims, field->n_dims),
        .scale = field->scale,
        .min = field->has_min ? field->min : NAN,
        .max = field->has_max ? field->max : NAN,
    };
    return true;
}

static bool fill_dataset(nnt_region *region, const void *message, void *info)
{
    static const nnt_result_type field = {sizeof(nnt_field_info), fill_field, NNT_REPLY_NONE};
    const Nnt__Pb__Dataset *dataset = message;
    nnt_dataset_info *out = info;
    *out = (nnt_dataset_info){
        .name = nnt_text_or_empty(dataset->name),
        .samples = dataset->samples,
        .size_bytes = dataset->size_bytes,
        .created_unix_ms = dataset->created_unix_ms,
        .n_fields = dataset->n_fields,
    };
    return nnt_result_parts(region, &field, dataset->fields, out->n_fields, &out->fields);
}

const nnt_result_type nnt_dataset_result = {sizeof(nnt_dataset_info), fill_dataset,
                                            NNT_REPLY(DATASET)};

static bool fill_list(nnt_region *region, const void *message, void *info)
{
    const Nnt__Pb__Datasets *datasets = message;
    nnt_dataset_list *list = info;
    list->count = datasets->n_datasets;
    return nnt_result_parts(region, &nnt_dataset_result, datasets->datasets, list->count,
                            &list->items);
}

static int store(nnt_client *client, const char *name, nnt_source *source, bool append,
                 nnt_dataset_info **dataset, nnt_error *err)
{
    NNT_AUTO_LINK(link);
    NNT_TRY(nnt_client_open_link(client, &link, err));
    Nnt__Pb__DatasetOpen__Mode mode =
        append ? NNT__PB__DATASET_OPEN__MODE__APPEND : NNT__PB__DATASET_OPEN__MODE__CREATE;
    return nnt_upload_dataset(client, &link, name, mode, source, dataset, err);
}

int nnt_dataset_add(nnt_client *client, const char *name, const char *source, nnt_options options,
                    nnt_dataset_info **dataset, nnt_error *err)
{
    nnt_source_options how = {0};
    const char *model_name = NULL;
    bool append = false;
    const nnt_option known[] = {
        {"labels", nnt_option_text, &how.labels, NULL},
        {"model", nnt_option_text, &model_name, NULL},
        {"scale", nnt_option_scale, &how.scale, NULL},
        {"seed", nnt_option_u64, &how.seed, &how.has_seed},
        {"append", nnt_option_bool, &append, NULL},
        {0},
    };
    NNT_TRY(nnt_options_parse(options, known, NULL, err));

    NNT_AUTO_RESULT nnt_model_info *model = NULL;
    if (model_name)
        NNT_TRY(nnt_model_show(client, model_name, &model, err));
    how.model = model;
    NNT_AUTO(nnt_source) samples = NULL;
    NNT_TRY(nnt_source_open(source, &how, &samples, err));
    if (model)
        NNT_TRY(nnt_source_fit_model(&samples, model, err));
    return store(client, name, samples, append, dataset, err);
}

int nnt_dataset_add_tensors(nnt_client *client, const char *name, const nnt_tensor *inputs,
                            size_t n_inputs, const nnt_tensor *labels, size_t n_labels,
                            nnt_options options, nnt_dataset_info **dataset, nnt_error *err)
{
    bool append = false;
    const nnt_option known[] = {{"append", nnt_option_bool, &append, NULL}, {0}};
    NNT_TRY(nnt_options_parse(options, known, NULL, err));

    nnt_source_tensors tensors = {inputs, n_inputs, labels, n_labels, .one_sample = false};
    NNT_AUTO(nnt_source) samples = NULL;
    NNT_TRY(nnt_source_open_tensors(name, &tensors, &samples, err));
    return store(client, name, samples, append, dataset, err);
}

int nnt_dataset_append(nnt_client *client, const char *name, const nnt_tensor *sample,
                       const nnt_tensor *label, nnt_error *err)
{
    nnt_source_tensors tensors = {sample, sample ? 1 : 0, label, label ? 1 : 0, .one_sample = true};
    NNT_AUTO(nnt_source) samples = NULL;
    NNT_TRY(nnt_source_open_tensors(name, &tensors, &samples, err));
    return store(client, name, samples, true, NULL, err);
}

int nnt_list_datasets(nnt_client *client, nnt_dataset_list **datasets, nnt_error *err)
{
    static const nnt_result_type type = {sizeof(nnt_dataset_list), fill_list, NNT_REPLY(DATASETS)};
    return nnt_client_call(client, NNT_REQUEST(DATASET_LIST, dataset_list, NNT_BODY_EMPTY), &type,
                           datasets, err);
}

int nnt_dataset_show(nnt_client *client, const char *name, nnt_dataset_info **dataset,
                     nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(DATASET_SHOW, dataset_show, NNT_BODY_NAME(name)),
                           &nnt_dataset_result, dataset, err);
}

int nnt_dataset_remove(nnt_client *client, const char *name, nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(DATASET_REMOVE, dataset_remove, NNT_BODY_NAME(name)),
                           NULL, NULL, err);
}
