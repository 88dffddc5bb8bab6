/* Reads records straight into a step's tensors, one sample at a time, so that memory does not grow
 * with the dataset. */
#include "daemon/runner/data.h"

#include <inttypes.h>
#include <string.h>

#include "base/dtype.h"
#include "daemon/runner/binding.h"
#include "daemon/runner/classes.h"
#include "daemon/runner/label_cache.h"
#include "daemon/runner/preprocessing_check.h"
#include "daemon/runner/sample_index.h"
#include "engine/graph/random.h"
#include "engine/ops/labels.h"
#include "engine/runtime/shuffle.h"
#include "storage/records.h"

enum {
    /* An integer input that indexes nothing is most likely a mask, so it gets zeros and ones. */
    UNBOUNDED_INTEGERS = 2
};

struct nnt_data {
    nnt_source source; /* First, so that a source is its nnt_data. */
    const Nnt__Pb__JobData *spec;
    const nnt_model *model;
    const nnt_kernels *kernels;
    uint64_t random_key;
    bool shuffled;
    uint64_t shuffle_key;
    nnt_sample_index *index;
    nnt_binding *bindings;
    size_t record_bytes;
    char *buffers; /* A record for each thread. */
    nnt_label_cache *labels;
    nnt_class_map classes;
};

static uint64_t sample_at(const nnt_data *data, uint64_t position)
{
    return data->shuffled ? nnt_shuffle(data->shuffle_key, data->spec->samples, position)
                          : position;
}

static void generate_numbers(uint64_t key, size_t count, size_t bound, float *out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (float)(nnt_random_mix(key, i) % bound);
}

static void generate_rows(uint64_t key, size_t count, size_t classes, float *out)
{
    memset(out, 0, count * sizeof *out);
    for (size_t row = 0; row < count; row += classes)
        out[row + nnt_random_mix(key, row) % classes] = 1;
}

static int generate(const nnt_source *source, size_t slot, uint64_t position, size_t thread,
                    float *out, nnt_error *err)
{
    (void)thread;
    (void)err;
    const nnt_data *data = (const nnt_data *)source;
    const nnt_port *port = &data->model->slots[slot];
    uint64_t key =
        nnt_random_mix(nnt_random_mix(data->random_key, slot), sample_at(data, position));
    size_t count = nnt_shape_count(&port->shape);
    if (port->kind == NNT_LABEL_CLASSES)
        generate_rows(key, count, nnt_shape_last(&port->shape), out);
    else if (port->kind == NNT_LABEL_NUMBERS)
        generate_numbers(key, count, port->classes, out);
    else if (port->integer)
        generate_numbers(key, count, port->bound ? port->bound : UNBOUNDED_INTEGERS, out);
    else
        data->kernels->span->uniform(count, key, 0, out);
    return 0;
}

static size_t classes_of(const nnt_port *port)
{
    return port->classes ? port->classes : nnt_shape_last(&port->shape);
}

static bool is_ignored(const nnt_data *data, const nnt_port *port, float number)
{
    return port->classes && number == (float)data->model->training.ignore_label;
}

static int renumber(const nnt_data *data, const nnt_port *port, float *number, nnt_error *err)
{
    bool named = *number >= 0 && *number < (float)data->classes.of->n_classes;
    if (!named && is_ignored(data, port, *number))
        return 0;
    return nnt_class_map_apply(&data->classes, number, err);
}

/* A label that is held as a row becomes one-hot, or all zeros if it is ignored. */
static int decode_classes(const nnt_data *data, size_t slot, const char *values, float *out,
                          nnt_error *err)
{
    const nnt_binding *bound = &data->bindings[slot];
    const nnt_port *port = &data->model->slots[slot];
    nnt_dtype dtype = bound->field->dtype;
    size_t classes = classes_of(port);
    bool as_rows = port->kind != NNT_LABEL_NUMBERS;
    if (as_rows)
        memset(out, 0, bound->count * classes * sizeof *out);
    for (size_t row = 0; row < bound->count; row++) {
        float number;
        nnt_dtype_to_float(dtype, values + row * nnt_dtype_bytes(dtype), 1, 1, &number);
        if (bound->map)
            NNT_TRY(renumber(data, port, &number, err));
        bool ignored = is_ignored(data, port, number);
        if (!ignored)
            NNT_TRY(nnt_check_class_number(number, classes, err));
        if (!as_rows)
            out[row] = number;
        else if (!ignored)
            out[row * classes + (size_t)number] = 1;
    }
    return 0;
}

static int check_chances(const float *values, size_t count, nnt_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] < 0 || values[i] > 1)
            return nnt_fail(err, -ERANGE, "label %.9g is out of range: cross-entropy needs 0 to 1",
                            values[i]);
    }
    return 0;
}

static int decode(const nnt_data *data, size_t slot, const char *record, float *out, nnt_error *err)
{
    const nnt_binding *bound = &data->bindings[slot];
    const nnt_port *port = &data->model->slots[slot];
    const char *values = record + bound->offset_bytes;
    if (bound->class_numbers)
        return decode_classes(data, slot, values, out, err);
    float scale = port->integer ? 1 : bound->field->scale;
    nnt_dtype_to_float(bound->field->dtype, values, bound->count, scale, out);
    for (size_t i = 0; bound->map && i < bound->count; i++)
        NNT_TRY(renumber(data, port, &out[i], err));
    return port->kind == NNT_LABEL_VALUES ? 0 : check_chances(out, bound->count, err);
}

/* Returns 0 if no sample is left. A record may be erased while it is being read, so neither its
 * bytes nor a failure count unless the sample is still there afterwards. */
static int read_record(const nnt_data *data, size_t slot, uint64_t position, char *record,
                       nnt_sample_place *place, nnt_error *err)
{
    bool is_label = slot >= data->model->n_inputs;
    while (nnt_sample_index_find(data->index, sample_at(data, position), place)) {
        if (is_label && nnt_label_cache_get(data->labels, position, place->id, record))
            return 1;
        int rc = nnt_record_read(data->spec->fd, data->record_bytes, place->record, record, err);
        if (!nnt_sample_index_has(data->index, *place))
            continue;
        if (rc < 0)
            return rc;
        nnt_label_cache_put(data->labels, position, place->id, record);
        return 1;
    }
    return 0;
}

static int read_stored(const nnt_source *source, size_t slot, uint64_t position, size_t thread,
                       float *out, nnt_error *err)
{
    const nnt_data *data = (const nnt_data *)source;
    char *record = data->buffers + thread * (data->record_bytes + NNT_RECORD_CHECKSUM_BYTES);
    nnt_sample_place place;
    int rc = read_record(data, slot, position, record, &place, err);
    if (rc == 0)
        memset(out, 0, nnt_shape_count(&data->model->slots[slot].shape) * sizeof *out);
    if (rc > 0)
        rc = decode(data, slot, record, out, err);
    if (rc >= 0)
        return 0;
    /* The id is what forgetting the sample takes. */
    return nnt_fail_within(err, rc, "id %" PRIu64 " of data \"%s\", sample %" PRIu64 " (from 0)",
                           place.id, data->spec->name, sample_at(data, position));
}

/* The store knows each field's range, so the records are searched only to name a bad sample. */
static int check_labels(const nnt_data *data, size_t slot, nnt_error *err)
{
    const nnt_binding *bound = &data->bindings[slot];
    const nnt_port *port = &data->model->slots[slot];
    double most = bound->class_numbers ? (double)classes_of(port) - 1 : 1;
    /* Padding hides the range of the rest, which are then checked as they are read. */
    bool low = bound->field->min < 0 && !is_ignored(data, port, (float)bound->field->min);
    bool high = bound->field->max > most && !is_ignored(data, port, (float)bound->field->max);
    bool unbounded = !bound->class_numbers && port->kind == NNT_LABEL_VALUES;
    if (bound->map ? nnt_class_map_covers(bound->map, bound->field->min, bound->field->max)
                   : unbounded || (!low && !high))
        return 0;

    NNT_AUTO_FREE float *label = nnt_calloc(nnt_shape_count(&port->shape), sizeof *label);
    if (!label)
        return nnt_fail_memory(err);
    for (uint64_t sample = 0; sample < data->spec->samples; sample++)
        NNT_TRY(read_stored(&data->source, slot, sample, 0, label, err));
    return 0;
}

/* Relates the way that the dataset was read to the job's. */
static int bind_preprocessing(nnt_data *data, const nnt_task *task, nnt_error *err)
{
    const Nnt__Pb__Preprocessing *own = data->spec->preprocessing;
    if (!own)
        return 0;
    bool trains = task->job->kind == NNT__PB__JOB__KIND__TRAIN;
    NNT_TRY(nnt_table_reading_check_same(own->table, task->preprocessing->table,
                                         trains ? "the training data" : "the model", err));
    if (!data->model->n_labels)
        return 0;
    NNT_TRY(nnt_class_map_init(&data->classes, task->preprocessing, own,
                               nnt_model_class_room(data->model), err));
    if (!data->classes.numbers && !data->classes.counts_from_one)
        return 0;
    size_t slot = data->model->n_inputs;
    if (!data->bindings[slot].class_numbers && classes_of(&data->model->slots[slot]) > 1)
        return nnt_fail(err, -EINVAL,
                        "its labels are rows, so its classes must be the model's, in order");
    data->bindings[slot].map = &data->classes;
    return 0;
}

static int open_stored(nnt_data *data, const nnt_task *task, size_t threads, nnt_error *err)
{
    size_t n_slots = data->model->n_inputs + data->model->n_labels;
    data->bindings = nnt_calloc(n_slots, sizeof *data->bindings);
    if (!data->bindings)
        return nnt_fail_memory(err);
    int rc = nnt_bind_fields(data->spec, data->model, data->bindings, &data->record_bytes, err);
    if (rc == 0)
        rc = bind_preprocessing(data, task, err);
    if (rc < 0)
        return nnt_fail_within(err, rc, "data \"%s\"", data->spec->name);

    NNT_TRY(nnt_sample_index_new(data->spec->set_fd, &data->index, err));
    data->buffers = nnt_calloc(threads, data->record_bytes + NNT_RECORD_CHECKSUM_BYTES);
    size_t input_bytes = data->model->n_labels ? data->bindings[data->model->n_inputs].offset_bytes
                                               : data->record_bytes;
    data->labels = nnt_label_cache_new(data->model->batch_size, input_bytes, data->record_bytes);
    if (!data->buffers || !data->labels)
        return nnt_fail_memory(err);
    for (size_t slot = data->model->n_inputs; slot < n_slots; slot++)
        NNT_TRY(check_labels(data, slot, err));
    return 0;
}

int nnt_data_new(const nnt_task *task, const Nnt__Pb__JobData *spec, uint64_t stream,
                 nnt_data **out, nnt_error *err)
{
    *out = NULL;
    if (!spec)
        return 0;
    if (task->job->kind != NNT__PB__JOB__KIND__TRACE)
        NNT_TRY(nnt_model_require_loss(task->model, err));
    if (spec->samples == 0)
        return nnt_fail(err, -EINVAL, "data \"%s\" has no samples", spec->name);
    NNT_AUTO(nnt_data) data = nnt_calloc(1, sizeof *data);
    if (!data)
        return nnt_fail_memory(err);

    const nnt_machine *machine = nnt_session_machine(task->session);
    data->source.read = spec->has_fd ? read_stored : generate;
    data->spec = spec;
    data->model = task->model;
    data->kernels = machine->kernels;
    data->random_key = nnt_random_mix(nnt_random_mix_name(task->job->seed, "samples"), stream);
    if (spec->has_fd)
        NNT_TRY(open_stored(data, task, nnt_pool_threads(machine->pool), err));
    *out = NNT_MOVE(data);
    return 0;
}

void nnt_data_free(nnt_data *data)
{
    if (!data)
        return;
    nnt_sample_index_free(data->index);
    free(data->bindings);
    free(data->buffers);
    free(data->labels);
    free(data->classes.numbers);
    free(data);
}

const nnt_source *nnt_data_source(const nnt_data *data)
{
    return &data->source;
}

uint64_t nnt_data_samples(const nnt_data *data)
{
    return data->spec->samples;
}

nnt_sample_identity nnt_data_identify(const nnt_data *data, uint64_t position)
{
    uint64_t number = sample_at(data, position);
    nnt_sample_place place;
    bool stored = data->index && nnt_sample_index_find(data->index, number, &place);
    return (nnt_sample_identity){number, stored ? place.id : UINT64_MAX};
}

bool nnt_data_is_exhausted(const nnt_data *data)
{
    return data && data->index && nnt_sample_index_is_exhausted(data->index);
}

void nnt_data_shuffle(nnt_data *data, uint64_t key)
{
    data->shuffled = true;
    data->shuffle_key = key;
}
