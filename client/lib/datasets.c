/* The public functions on datasets. */
#include "client/lib/datasets.h"

#include <math.h>

#include "client/lib/data/user_files.h"
#include "client/lib/dataset_caps.h"
#include "client/lib/preprocessing.h"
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
        .first_id = dataset->first_id,
        .last_id = dataset->last_id,
        .first_added_id = dataset->first_added_id,
        .dropped = dataset->dropped,
        .forgotten = dataset->forgotten,
    };
    if (dataset->caps) {
        out->max_samples = dataset->caps->max_samples;
        out->max_bytes = dataset->caps->max_bytes;
        out->max_age_ms = dataset->caps->max_age_ms;
    }
    return nnt_preprocessing_fill(region, dataset->preprocessing, &out->preprocessing) &&
           nnt_result_parts(region, &field, dataset->fields, out->n_fields, &out->fields);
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

/* The options of every call that stores samples. */
typedef struct {
    bool append;
    Nnt__Pb__DatasetCaps caps;
} storing;

#define STORING_INIT                                                                               \
    {                                                                                              \
        .caps = NNT__PB__DATASET_CAPS__INIT                                                        \
    }
#define STORING_OPTIONS(how)                                                                       \
    {"append", nnt_option_bool, &(how).append, NULL}, NNT_CAPS_OPTIONS((how).caps)

static int store(nnt_client *client, const char *name, nnt_source *source, storing *how,
                 nnt_dataset_info **dataset, nnt_error *err)
{
    Nnt__Pb__DatasetOpen body = NNT__PB__DATASET_OPEN__INIT;
    body.name = (char *)name;
    NNT_PB_SET(&body, mode,
               how->append ? NNT__PB__DATASET_OPEN__MODE__APPEND
                           : NNT__PB__DATASET_OPEN__MODE__CREATE);
    body.caps = &how->caps;
    return nnt_upload_named_dataset(client, &body, source, dataset, err);
}

/* Leaves `*dataset` NULL if there is none. */
static int find_existing(nnt_client *client, const char *name, nnt_dataset_info **dataset,
                         nnt_error *err)
{
    int rc = nnt_dataset_show(client, name, dataset, err);
    return rc == -ENOENT ? 0 : rc;
}

int nnt_dataset_add(nnt_client *client, const char *name, const char *source, nnt_options options,
                    nnt_dataset_info **dataset, nnt_error *err)
{
    nnt_source_options how = {.progress = client->reading_progress};
    const char *model_name = NULL;
    storing keeping = STORING_INIT;
    const nnt_option known[] = {
        {"labels", nnt_option_text, &how.labels, NULL},
        {"model", nnt_option_text, &model_name, NULL},
        {"scale", nnt_option_scale, &how.scale, NULL},
        {"seed", nnt_option_u64, &how.seed, &how.has_seed},
        NNT_READING_OPTIONS(how.reading),
        STORING_OPTIONS(keeping),
        {0},
    };
    NNT_TRY(nnt_options_parse(options, known, NULL, err));

    NNT_AUTO_RESULT nnt_model_info *model = NULL;
    if (model_name)
        NNT_TRY(nnt_model_show(client, model_name, &model, err));
    how.model = model;
    NNT_AUTO_RESULT nnt_dataset_info *existing = NULL;
    if (keeping.append)
        NNT_TRY(find_existing(client, name, &existing, err));
    Nnt__Pb__Preprocessing inherited;
    if (existing)
        how.known = nnt_result_reply(existing)->dataset->preprocessing;
    else if (model)
        how.known = nnt_reading_inherit(&how.reading, nnt_result_reply(model)->model->preprocessing,
                                        &inherited);

    NNT_AUTO(nnt_source) samples = NULL;
    NNT_TRY(nnt_source_open_users(source, &how, &samples, err));
    if (model)
        NNT_TRY(nnt_source_fit_model(&samples, model, err));
    return store(client, name, samples, &keeping, dataset, err);
}

int nnt_dataset_add_tensors(nnt_client *client, const char *name, const nnt_tensor *inputs,
                            size_t n_inputs, const nnt_tensor *labels, size_t n_labels,
                            nnt_options options, nnt_dataset_info **dataset, nnt_error *err)
{
    storing keeping = STORING_INIT;
    const nnt_option known[] = {STORING_OPTIONS(keeping), {0}};
    NNT_TRY(nnt_options_parse(options, known, NULL, err));

    nnt_source_tensors tensors = {inputs, n_inputs, labels, n_labels, .one_sample = false};
    NNT_AUTO(nnt_source) samples = NULL;
    NNT_TRY(nnt_source_open_tensors(name, &tensors, &samples, err));
    return store(client, name, samples, &keeping, dataset, err);
}

int nnt_dataset_add_generator(nnt_client *client, const char *name, const nnt_generator *generator,
                              nnt_options options, nnt_dataset_info **dataset, nnt_error *err)
{
    storing keeping = STORING_INIT;
    const nnt_option known[] = {STORING_OPTIONS(keeping), {0}};
    NNT_TRY(nnt_options_parse(options, known, NULL, err));

    NNT_AUTO(nnt_source) samples = NULL;
    NNT_TRY(nnt_source_open_generator(name, generator, &samples, err));
    return store(client, name, samples, &keeping, dataset, err);
}

int nnt_dataset_append_sample(nnt_client *client, const char *name, const nnt_tensor *inputs,
                              size_t n_inputs, const nnt_tensor *labels, size_t n_labels,
                              nnt_options options, uint64_t *id, nnt_error *err)
{
    storing keeping = STORING_INIT;
    keeping.append = true;
    const nnt_option known[] = {NNT_CAPS_OPTIONS(keeping.caps), {0}};
    NNT_TRY(nnt_options_parse(options, known, NULL, err));

    nnt_source_tensors tensors = {inputs, n_inputs, labels, n_labels, .one_sample = true};
    NNT_AUTO(nnt_source) samples = NULL;
    NNT_TRY(nnt_source_open_tensors(name, &tensors, &samples, err));
    NNT_AUTO_RESULT nnt_dataset_info *dataset = NULL;
    NNT_TRY(store(client, name, samples, &keeping, &dataset, err));
    if (id && !dataset->last_id)
        return nnt_fail(err, -ENOTSUP,
                        "the sample was added, but this daemon is too old to give ids");
    if (id)
        *id = dataset->last_id;
    return 0;
}

int nnt_dataset_append(nnt_client *client, const char *name, const nnt_tensor *sample,
                       const nnt_tensor *label, nnt_error *err)
{
    return nnt_dataset_append_sample(client, name, sample, sample ? 1 : 0, label, label ? 1 : 0,
                                     NULL, NULL, err);
}

int nnt_dataset_limit(nnt_client *client, const char *name, nnt_options options,
                      nnt_dataset_info **dataset, nnt_error *err)
{
    Nnt__Pb__DatasetCaps caps = NNT__PB__DATASET_CAPS__INIT;
    const nnt_option known[] = {NNT_CAPS_OPTIONS(caps), {0}};
    NNT_TRY(nnt_options_parse(options, known, NULL, err));
    Nnt__Pb__DatasetLimit body = NNT__PB__DATASET_LIMIT__INIT;
    body.name = (char *)name;
    body.caps = &caps;
    return nnt_client_call(client, NNT_REQUEST(DATASET_LIMIT, dataset_limit, &body),
                           &nnt_dataset_result, dataset, err);
}

int nnt_dataset_forget(nnt_client *client, const char *name, const uint64_t *ids, size_t n_ids,
                       nnt_dataset_info **dataset, nnt_error *err)
{
    if (n_ids > 0 && !ids)
        return nnt_fail(err, -EINVAL, "ids is NULL, but n_ids is %zu", n_ids);
    Nnt__Pb__DatasetForget body = NNT__PB__DATASET_FORGET__INIT;
    body.name = (char *)name;
    body.ids = (uint64_t *)ids;
    body.n_ids = n_ids;
    return nnt_client_call(client, NNT_REQUEST(DATASET_FORGET, dataset_forget, &body),
                           &nnt_dataset_result, dataset, err);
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
