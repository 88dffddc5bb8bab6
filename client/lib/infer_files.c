/* Runs a model on the samples of files, a batch at a time. */
#include <string.h>

#include "base/checked.h"
#include "base/dtype.h"
#include "client/lib/data/formats.h"
#include "client/lib/data/one_sample.h"
#include "client/lib/data/user_files.h"
#include "client/lib/infer.h"
#include "client/lib/prediction.h"
#include "client/lib/tensor.h"

enum {
    BATCH_BYTES = 4 << 20,
    ATTEMPTS = 5,
};

typedef struct {
    nnt_client *client;
    const char *model_name;
    nnt_prediction_callback callback;
    void *context;
    nnt_source_options how;
    uint64_t limit;
    const char *memory_option;

    nnt_model_info *model;
    uint64_t delivered;
} file_inference;

/* Room for some samples of one source, and for what the model makes of them. */
typedef struct {
    size_t capacity;
    char *records;
    nnt_tensor inputs[NNT_SOURCE_MAX_FIELDS];
    size_t n_inputs;
    nnt_tensor *outputs;
    nnt_tensor *sample_outputs;
    size_t n_outputs;
    float *scores;
    nnt_region region;
} batch;

static void batch_drop_outputs(batch *part)
{
    for (size_t i = 0; i < part->n_outputs; i++)
        nnt_tensor_clear(&part->outputs[i]);
}

static void batch_clear(batch *part)
{
    batch_drop_outputs(part);
    nnt_region_clear(&part->region);
}

static size_t field_bytes(const nnt_source_field *field)
{
    return nnt_shape_count(&field->shape) * nnt_dtype_bytes(field->dtype);
}

static size_t batch_capacity(const nnt_source *source, const nnt_model_info *model)
{
    size_t sample_bytes = source->record_bytes;
    for (size_t i = 0; i < model->n_outputs; i++)
        sample_bytes += nnt_shape_count(&model->outputs[i]->shape) * sizeof(float);
    return nnt_min(nnt_max(1, BATCH_BYTES / sample_bytes), nnt_source_batch(source, BATCH_BYTES));
}

static int add_input(batch *part, const nnt_source_field *field, nnt_error *err)
{
    if (field->shape.rank == NNT_MAX_RANK)
        return nnt_fail(err, -EINVAL, "a sample has at most %d axes", NNT_MAX_RANK - 1);
    nnt_tensor *input = &part->inputs[part->n_inputs++];
    input->dtype = field->dtype;
    input->scale = field->scale;
    input->shape.rank = field->shape.rank + 1;
    memcpy(input->shape.dims + 1, field->shape.dims, field->shape.rank * sizeof(size_t));
    input->data = nnt_region_alloc(&part->region, part->capacity, field_bytes(field));
    return input->data ? 0 : nnt_fail_memory(err);
}

static int batch_init(batch *part, const nnt_source *source, const nnt_model_info *model,
                      nnt_error *err)
{
    nnt_region *region = &part->region;
    part->capacity = batch_capacity(source, model);
    part->records = nnt_region_alloc(region, part->capacity, source->record_bytes);
    part->outputs = nnt_region_alloc(region, model->n_outputs, sizeof *part->outputs);
    part->sample_outputs = nnt_region_alloc(region, model->n_outputs, sizeof *part->outputs);
    size_t most_scores = nnt_shape_count(&model->outputs[0]->shape) + 1;
    part->scores = nnt_region_alloc(region, most_scores, sizeof *part->scores);
    if (!part->records || !part->outputs || !part->sample_outputs || !part->scores)
        return nnt_fail_memory(err);
    part->n_outputs = model->n_outputs;
    for (size_t i = 0; i < source->n_fields && !source->fields[i].is_label; i++)
        NNT_TRY(add_input(part, &source->fields[i], err));
    return 0;
}

/* Records hold a sample's inputs side by side, and tensors each input's samples. */
static void unzip_records(batch *part, const nnt_source *source, size_t count)
{
    const char *first = part->records;
    for (size_t i = 0; i < part->n_inputs; i++) {
        size_t size_bytes = field_bytes(&source->fields[i]);
        char *values = (char *)part->inputs[i].data;
        for (size_t sample = 0; sample < count; sample++)
            memcpy(values + sample * size_bytes, first + sample * source->record_bytes, size_bytes);
        part->inputs[i].shape.dims[0] = count;
        first += size_bytes;
    }
}

static void select_sample(batch *part, size_t sample)
{
    for (size_t i = 0; i < part->n_outputs; i++) {
        nnt_tensor *one = &part->sample_outputs[i];
        *one = part->outputs[i];
        one->shape = nnt_shape_of_sample(&one->shape);
        one->data = (const float *)one->data + sample * nnt_shape_count(&one->shape);
    }
}

static int check_outputs(const file_inference *work, const batch *part,
                         const nnt_infer_facts *facts, nnt_error *err)
{
    if (facts->checkpoint != work->model->checkpoint)
        return nnt_fail(err, -EAGAIN, "the weights of model \"%s\" changed during the inference",
                        work->model_name);
    for (size_t i = 0; i < part->n_outputs; i++) {
        size_t expected =
            part->inputs[0].shape.dims[0] * nnt_shape_count(&work->model->outputs[i]->shape);
        if (nnt_shape_count(&part->outputs[i].shape) != expected)
            return nnt_fail(err, -EINVAL, "its samples do not have the shape of the model's input");
    }
    return 0;
}

static int run_batch(const file_inference *work, batch *part, nnt_infer_facts *facts,
                     nnt_error *err)
{
    batch_drop_outputs(part);
    NNT_TRY(nnt_infer_reporting(work->client, work->model_name, NNT_OPTIONS(work->memory_option),
                                part->inputs, part->n_inputs, part->outputs, part->n_outputs, facts,
                                err));
    return check_outputs(work, part, facts, err);
}

static int deliver(file_inference *work, nnt_source *source, batch *part,
                   const nnt_output_meaning *meaning, nnt_error *err)
{
    size_t count = part->inputs[0].shape.dims[0];
    for (size_t i = 0; i < count; i++) {
        select_sample(part, i);
        uint64_t sample = source->position - count + i;
        nnt_prediction prediction = {
            .path = source->name,
            .sample = sample,
            .origin = source->origin ? nnt_text_or_empty(source->origin(source, sample)) : "",
            .n_outputs = part->n_outputs,
            .outputs = part->sample_outputs,
        };
        nnt_prediction_interpret(meaning, part->scores, &prediction);
        work->delivered++;
        if (work->callback(work->context, &prediction))
            return nnt_fail(err, -ECANCELED, "the inference on %s was cancelled", source->name);
    }
    return 0;
}

static int infer_source(file_inference *work, nnt_source *source, bool is_plain, nnt_error *err)
{
    __attribute__((cleanup(batch_clear))) batch part = {0};
    NNT_TRY(batch_init(&part, source, work->model, err));
    while (source->position < source->samples && work->delivered < work->limit) {
        uint64_t first = source->position;
        size_t count = nnt_min(part.capacity, nnt_source_batch(source, BATCH_BYTES));
        if (count > work->limit - work->delivered)
            count = (size_t)(work->limit - work->delivered);
        NNT_TRY(nnt_source_read(source, count, part.records, err));
        if (source->position == first)
            break;
        unzip_records(&part, source, (size_t)(source->position - first));

        nnt_infer_facts facts;
        int rc = run_batch(work, &part, &facts, err);
        if (rc < 0)
            return rc == -EINVAL ? nnt_fail_within(err, rc, "%s", source->name) : rc;
        nnt_output_meaning meaning = {work->model, work->how.known, facts.logits, is_plain};
        NNT_TRY(deliver(work, source, &part, &meaning, err));
        uint64_t done = work->delivered < work->limit ? source->position : source->samples;
        NNT_TRY(nnt_progress_report(&work->how.progress, source->name, done, source->samples, err));
    }
    return 0;
}

/* Opens `paths[*next]`, and the files after it if the model has more inputs than that holds. */
static int open_inputs(const file_inference *work, const char *const *paths, size_t n_paths,
                       size_t *next, nnt_source **source, nnt_error *err)
{
    const nnt_model_info *model = work->model;
    NNT_AUTO(nnt_source) whole = NULL;
    do {
        NNT_AUTO(nnt_source) part = NULL;
        NNT_TRY(nnt_source_open_users(paths[(*next)++], &work->how, &part, err));
        if (!part->preprocessing)
            NNT_TRY(
                nnt_source_fold_to_port(&part, model->inputs[whole ? whole->n_fields : 0], err));
        if (!whole && (part->n_fields >= model->n_inputs || *next == n_paths)) {
            *source = NNT_MOVE(part);
            return 0;
        }
        if (!whole) {
            whole = nnt_source_new(part->name);
            NNT_TRY(whole ? nnt_source_begin_joining(whole, NULL, err) : nnt_fail_memory(err));
        }
        NNT_TRY(nnt_source_join(whole, &part, err));
    } while (whole->n_fields < model->n_inputs && *next < n_paths);
    *source = NNT_MOVE(whole);
    return 0;
}

static int infer_paths(file_inference *work, const char *const *paths, size_t n_paths,
                       nnt_error *err)
{
    NNT_AUTO_RESULT nnt_model_info *model = NULL;
    NNT_TRY(nnt_model_show(work->client, work->model_name, &model, err));
    if (model->n_inputs == 0 || model->n_outputs == 0)
        return nnt_fail(err, -EPROTO, "the daemon sent a model without its inputs and outputs");
    work->model = model;
    work->how.model = model;
    work->how.known = nnt_result_reply(model)->model->preprocessing;
    for (size_t next = 0; next < n_paths && work->delivered < work->limit;) {
        NNT_AUTO(nnt_source) source = NULL;
        NNT_TRY(open_inputs(work, paths, n_paths, &next, &source, err));
        NNT_TRY(nnt_source_check_kind(source, &work->how, err));
        bool is_plain = !source->preprocessing && !nnt_data_npz.has_name(source->name);
        NNT_TRY(infer_source(work, source, is_plain, err));
    }
    return 0;
}

static int read_options(file_inference *work, nnt_options options, nnt_region *region,
                        nnt_error *err)
{
    const char *memory = NULL;
    const nnt_option known[] = {
        {"limit", nnt_option_positive_u64, &work->limit, NULL},
        {"scale", nnt_option_scale, &work->how.scale, NULL},
        {"memory", nnt_option_text, &memory, NULL},
        NNT_READING_OPTIONS(work->how.reading),
        {0},
    };
    NNT_TRY(nnt_options_parse(options, known, NULL, err));
    const nnt_reading *reading = &work->how.reading;
    const char *key = reading->classes ? "classes" : nnt_reading_standardising(reading);
    if (key)
        return nnt_fail(err, -EINVAL, "the %s option goes with training, not with inference", key);
    if (memory)
        work->memory_option = nnt_region_format(region, "memory=%s", memory);
    return memory && !work->memory_option ? nnt_fail_memory(err) : 0;
}

int nnt_infer_files(nnt_client *client, const char *model, const char *const *paths, size_t n_paths,
                    nnt_options options, nnt_prediction_callback callback, void *context,
                    nnt_error *err)
{
    if (!paths || n_paths == 0 || !callback)
        return nnt_fail(err, -EINVAL, "inference needs some paths and a callback");
    file_inference work = {
        .client = client,
        .model_name = model,
        .callback = callback,
        .context = context,
        .how = {.inputs_only = true, .progress = client->reading_progress},
        .limit = UINT64_MAX,
    };
    NNT_AUTO_REGION region = {0};
    NNT_TRY(read_options(&work, options, &region, err));
    int rc = -EAGAIN;
    for (int i = 0; i < ATTEMPTS && rc == -EAGAIN && work.delivered == 0; i++)
        rc = infer_paths(&work, paths, n_paths, err);
    return rc;
}
