/* The job that answers inference requests from one checkpoint. Each message is one turn, with one
 * answer; the daemon sends a request again until its samples are done. */

#include "base/checked.h"
#include "base/clock.h"
#include "base/dtype.h"
#include "base/io.h"
#include "daemon/runner/checkpoint.h"
#include "daemon/runner/describe.h"
#include "daemon/runner/memory.h"
#include "daemon/runner/shared_memory.h"

enum {
    STAGED_BYTES = 32 << 10,
    /* Smaller outputs are quicker in a frame than by asking the client for room. */
    LEAST_SHARED_OUTPUT_BYTES = 256 << 10,
};

/* A turn ends with the first batch after this long. Inputs that came in the frame are sent again
 * for each turn, so they lengthen it in proportion. */
static const double TURN_SECONDS = 2e-3;
static const double TURN_SECONDS_PER_BYTE = 10e-9;

typedef struct {
    nnt_source source; /* First, so that a source is its request. */
    const nnt_model *model;
    const Nnt__Pb__Infer *message;
    int shared_fd;
    size_t samples;
} request;

/* The samples that one turn has computed, of at most `capacity`. */
typedef struct {
    size_t first;
    size_t count;
    size_t capacity;
    float **values; /* For each output. */
    double model_seconds;
    nnt_region region;
} turn;

static void turn_clear(turn *t)
{
    nnt_region_clear(&t->region);
}

static int read_shared(const request *r, const Nnt__Pb__Tensor *input, uint64_t offset,
                       size_t count, float *out, nnt_error *err)
{
    uint8_t staged[STAGED_BYTES];
    size_t element_bytes = nnt_dtype_bytes(input->dtype);
    for (size_t done = 0; done < count;) {
        size_t part = nnt_min(count - done, sizeof staged / element_bytes);
        NNT_TRY(nnt_shared_memory_read(r->shared_fd, offset + done * element_bytes, staged,
                                       part * element_bytes, err));
        nnt_dtype_to_float(input->dtype, staged, part, input->scale, out + done);
        done += part;
    }
    return 0;
}

static int read_sample(const nnt_source *source, size_t slot, uint64_t position, size_t thread,
                       float *out, nnt_error *err)
{
    (void)thread;
    const request *r = (const request *)source;
    const Nnt__Pb__Tensor *input = r->message->inputs[slot];
    size_t count = nnt_shape_count(&r->model->slots[slot].shape);
    uint64_t offset = position * count * nnt_dtype_bytes(input->dtype);
    if (input->has_shared_offset)
        return read_shared(r, input, input->shared_offset + offset, count, out, err);
    nnt_dtype_to_float(input->dtype, input->data.data + offset, count, input->scale, out);
    return 0;
}

static int count_samples(const Nnt__Pb__Tensor *input, int shared_fd, const nnt_port *port,
                         size_t *samples, nnt_error *err)
{
    nnt_shape shape;
    NNT_TRY(nnt_shape_from_dims(input->dims, input->n_dims, &shape, err));
    if (!nnt_dtype_bytes(input->dtype))
        return nnt_fail(err, -EINVAL, "unknown element type %u", input->dtype);
    uint64_t size_bytes = (uint64_t)nnt_shape_count(&shape) * nnt_dtype_bytes(input->dtype);
    if (input->has_shared_offset)
        NNT_TRY(nnt_shared_memory_check(shared_fd, input->shared_offset, size_bytes, err));
    else if (input->data.len != size_bytes)
        return nnt_fail(err, -EINVAL, "%zu bytes do not make a %s tensor of shape %s",
                        input->data.len, nnt_dtype_name(input->dtype), NNT_SHAPE_TEXT(shape));
    return nnt_count_samples(input, &port->shape, samples, err);
}

static int check_request(request *r, nnt_error *err)
{
    if (r->message->n_inputs != r->model->n_inputs)
        return nnt_fail(err, -EINVAL, "the model has %zu inputs, and was given %zu",
                        r->model->n_inputs, r->message->n_inputs);
    for (size_t i = 0; i < r->model->n_inputs; i++) {
        const nnt_port *port = &r->model->slots[i];
        size_t samples;
        int rc = count_samples(r->message->inputs[i], r->shared_fd, port, &samples, err);
        if (rc < 0)
            return nnt_fail_within(err, rc, "input \"%s\"", port->name);
        if (i > 0 && samples != r->samples)
            return nnt_fail(err, -EINVAL, "input \"%s\" has %zu samples, but \"%s\" has %zu",
                            port->name, samples, r->model->slots[0].name, r->samples);
        r->samples = samples;
    }
    return 0;
}

/* Of one sample. */
static size_t output_bytes(const nnt_model *model, size_t output)
{
    return nnt_shape_count(&model->outputs[output].shape) * sizeof(float);
}

static size_t all_output_bytes(const nnt_model *model)
{
    size_t size_bytes = 0;
    for (size_t i = 0; i < model->n_outputs; i++)
        size_bytes += output_bytes(model, i);
    return size_bytes;
}

static double turn_seconds(const request *r)
{
    size_t size_bytes = 0;
    for (size_t i = 0; i < r->message->n_inputs; i++)
        size_bytes += r->message->inputs[i]->data.len;
    return TURN_SECONDS + (double)size_bytes * TURN_SECONDS_PER_BYTE;
}

static int allocate_values(const nnt_model *model, turn *t, nnt_error *err)
{
    t->values = nnt_region_alloc(&t->region, model->n_outputs, sizeof *t->values);
    if (!t->values)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < model->n_outputs; i++) {
        t->values[i] = nnt_region_alloc(&t->region, t->capacity, output_bytes(model, i));
        if (!t->values[i])
            return nnt_fail_memory(err);
    }
    return 0;
}

/* Turns hold whole batches, so that no result depends on where the clock ended one. */
static int compute(nnt_task *task, const request *r, turn *t, nnt_error *err)
{
    const nnt_model *model = task->model;
    size_t most = nnt_max(1, NNT_SERVED_BYTES / (all_output_bytes(model) + 1));
    size_t batch = nnt_max(1, nnt_min(model->batch_size, most));
    t->capacity = nnt_min(most / batch * batch, r->samples - t->first);
    NNT_TRY(allocate_values(model, t, err));
    float **places = nnt_region_alloc(&t->region, model->n_outputs, sizeof *places);
    if (!places)
        return nnt_fail_memory(err);

    double started = nnt_clock_seconds();
    while (t->count < t->capacity && t->model_seconds < turn_seconds(r)) {
        for (size_t i = 0; i < model->n_outputs; i++)
            places[i] = t->values[i] + t->count * nnt_shape_count(&model->outputs[i].shape);
        size_t count = nnt_min(batch, t->capacity - t->count);
        nnt_step step = {.source = &r->source, .position = t->first + t->count, .outputs = places};
        NNT_TRY(nnt_session_run(task->session, NNT_MODE_INFER, count, &step, err));
        t->count += count;
        t->model_seconds = nnt_clock_seconds() - started;
    }
    /* The daemon and the client are about to need a core. */
    nnt_pool_rest(nnt_session_machine(task->session)->pool);
    return 0;
}

/* Gives each output its type and shape, and no data yet. */
static int describe_outputs(const nnt_model *model, size_t samples, nnt_region *region,
                            Nnt__Pb__Tensors *outputs, nnt_error *err)
{
    Nnt__Pb__Tensor *tensors = nnt_region_alloc(region, model->n_outputs, sizeof *tensors);
    outputs->tensors = nnt_region_alloc(region, model->n_outputs, sizeof *outputs->tensors);
    if (!tensors || !outputs->tensors)
        return nnt_fail_memory(err);
    NNT_PB_SET(outputs, logits, model->n_labels && model->slots[model->n_inputs].for_logits);
    for (size_t i = 0; i < model->n_outputs; i++) {
        nnt_shape shape = nnt_shape_of_batch(&model->outputs[i].shape, samples);
        Nnt__Pb__Tensor *tensor = &tensors[i];
        *tensor = (Nnt__Pb__Tensor)NNT__PB__TENSOR__INIT;
        tensor->dims = nnt_region_alloc(region, NNT_MAX_RANK, sizeof *tensor->dims);
        if (!tensor->dims)
            return nnt_fail_memory(err);
        tensor->n_dims = nnt_shape_to_dims(&shape, tensor->dims);
        NNT_PB_SET(tensor, dtype, NNT_FLOAT32);
        outputs->tensors[outputs->n_tensors++] = tensor;
    }
    return 0;
}

static int put_in_frame(const request *r, turn *t, Nnt__Pb__Tensors *outputs, nnt_error *err)
{
    NNT_TRY(describe_outputs(r->model, t->count, &t->region, outputs, err));
    for (size_t i = 0; i < outputs->n_tensors; i++) {
        ProtobufCBinaryData data = {t->count * output_bytes(r->model, i), (uint8_t *)t->values[i]};
        NNT_PB_SET(outputs->tensors[i], data, data);
    }
    return 0;
}

/* The outputs lie whole, one after another, and only the last turn describes them. */
static int put_in_shared(const request *r, turn *t, Nnt__Pb__Tensors *outputs, nnt_error *err)
{
    bool is_last = t->first + t->count == r->samples;
    if (is_last)
        NNT_TRY(describe_outputs(r->model, r->samples, &t->region, outputs, err));
    uint64_t offset = r->message->output_offset;
    for (size_t i = 0; i < r->model->n_outputs; i++) {
        uint64_t sample_bytes = output_bytes(r->model, i);
        NNT_TRY(nnt_shared_memory_write(r->shared_fd, offset + t->first * sample_bytes,
                                        t->values[i], t->count * sample_bytes, err));
        if (is_last)
            NNT_PB_SET(outputs->tensors[i], shared_offset, offset);
        offset += r->samples * sample_bytes;
    }
    return 0;
}

static int send_outputs(nnt_task *task, Nnt__Pb__Tensors *outputs, nnt_error *err)
{
    Nnt__Pb__Answer answer = NNT__PB__ANSWER__INIT;
    answer.outputs = outputs;
    NNT_PB_SET(&answer, more, outputs->has_next_sample);
    return NNT_RUNNER_SEND(&task->link, ANSWER, answer, &answer, err);
}

static int take_turn(nnt_task *task, const Nnt__Pb__Infer *message, int shared_fd, nnt_error *err)
{
    request r = {{read_sample}, task->model, message, shared_fd, 0};
    NNT_TRY(check_request(&r, err));
    Nnt__Pb__Tensors outputs = NNT__PB__TENSORS__INIT;
    uint64_t room_bytes = (uint64_t)r.samples * all_output_bytes(task->model);
    bool shares = message->has_output_offset && room_bytes >= LEAST_SHARED_OUTPUT_BYTES;
    if (shares && nnt_shared_memory_check(shared_fd, message->output_offset, room_bytes, NULL)) {
        NNT_PB_SET(&outputs, room_bytes, room_bytes);
        return send_outputs(task, &outputs, err);
    }

    __attribute__((cleanup(turn_clear))) turn t = {.first = message->first_sample};
    NNT_TRY(compute(task, &r, &t, err));
    NNT_TRY(shares ? put_in_shared(&r, &t, &outputs, err) : put_in_frame(&r, &t, &outputs, err));
    NNT_PB_SET(&outputs, model_ns, (uint64_t)(t.model_seconds * 1e9));
    if (t.first + t.count < r.samples)
        NNT_PB_SET(&outputs, next_sample, t.first + t.count);
    return send_outputs(task, &outputs, err);
}

static int refuse_request(nnt_task *task, nnt_error *why, nnt_error *err)
{
    Nnt__Pb__Error error = NNT__PB__ERROR__INIT;
    NNT_PB_SET(&error, code, (uint32_t)-why->code);
    error.message = why->message;
    Nnt__Pb__Answer answer = NNT__PB__ANSWER__INIT;
    answer.error = &error;
    return NNT_RUNNER_SEND(&task->link, ANSWER, answer, &answer, err);
}

int nnt_task_serve(nnt_task *task, nnt_error *err)
{
    NNT_TRY(nnt_task_load(task, NNT_WEIGHTS_ONLY, NULL, err));
    NNT_TRY(nnt_runner_send_ready(&task->link, err));
    for (;;) {
        NNT_AUTO_MESSAGE Nnt__Pb__ToRunner *message = NULL;
        NNT_AUTO_CLOSE int shared_fd = -1;
        int rc = nnt_runner_receive_shared(&task->link, NNT__PB__TO_RUNNER__BODY_INFER, &message,
                                           &shared_fd, err);
        if (rc < 0)
            return rc == -ECONNRESET ? 0 : rc;
        nnt_error why;
        if (take_turn(task, message->infer, shared_fd, &why) < 0)
            NNT_TRY(refuse_request(task, &why, err));
    }
}
