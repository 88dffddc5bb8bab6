/* The job that answers inference requests from one checkpoint. */
#include "base/checked.h"
#include "base/dtype.h"
#include "daemon/runner/checkpoint.h"
#include "daemon/runner/describe.h"
#include "daemon/runner/memory.h"

typedef struct {
    nnt_source source; /* First, so that a source is its request. */
    const nnt_model *model;
    const Nnt__Pb__Infer *message;
    size_t samples;
} request;

/* The outputs of one batch, as the engine and as the wire see them. */
typedef struct {
    float **values;
    Nnt__Pb__Tensors message;
} outputs;

static int read_sample(const nnt_source *source, size_t slot, uint64_t position, size_t thread,
                       float *out, nnt_error *err)
{
    (void)thread;
    (void)err;
    const request *r = (const request *)source;
    const Nnt__Pb__Tensor *input = r->message->inputs[slot];
    size_t count = nnt_shape_count(&r->model->slots[slot].shape);
    const uint8_t *data = input->data.data + position * count * nnt_dtype_bytes(input->dtype);
    nnt_dtype_to_float(input->dtype, data, count, input->scale, out);
    return 0;
}

static int count_samples(const Nnt__Pb__Tensor *input, const nnt_port *port, size_t *samples,
                         nnt_error *err)
{
    nnt_shape shape;
    NNT_TRY(nnt_shape_from_dims(input->dims, input->n_dims, &shape, err));
    if (!nnt_dtype_bytes(input->dtype))
        return nnt_fail(err, -EINVAL, "unknown element type %u", input->dtype);
    if (input->data.len != (uint64_t)nnt_shape_count(&shape) * nnt_dtype_bytes(input->dtype))
        return nnt_fail(err, -EINVAL, "%zu bytes do not make a %s tensor of shape %s",
                        input->data.len, nnt_dtype_name(input->dtype), NNT_SHAPE_TEXT(shape));

    nnt_shape sample = nnt_shape_of_sample(&shape);
    if (nnt_shape_fits(&shape, &port->shape))
        *samples = 1;
    else if (nnt_shape_fits(&sample, &port->shape))
        *samples = shape.dims[0];
    else
        return nnt_fail(err, -EINVAL, "found shape %s, expected %s or several samples of that",
                        NNT_SHAPE_TEXT(shape), NNT_SHAPE_TEXT(port->shape));
    return 0;
}

static int check_request(request *r, nnt_error *err)
{
    if (r->message->n_inputs != r->model->n_inputs)
        return nnt_fail(err, -EINVAL, "the model has %zu inputs, and was given %zu",
                        r->model->n_inputs, r->message->n_inputs);
    for (size_t i = 0; i < r->model->n_inputs; i++) {
        const nnt_port *port = &r->model->slots[i];
        size_t samples;
        int rc = count_samples(r->message->inputs[i], port, &samples, err);
        if (rc < 0)
            return nnt_fail_within(err, rc, "input \"%s\"", port->name);
        if (i > 0 && samples != r->samples)
            return nnt_fail(err, -EINVAL, "input \"%s\" has %zu samples, but \"%s\" has %zu",
                            port->name, samples, r->model->slots[0].name, r->samples);
        r->samples = samples;
    }
    return 0;
}

static int make_outputs(const nnt_model *model, size_t batch, nnt_region *region, outputs *out,
                        nnt_error *err)
{
    size_t count = model->n_outputs;
    Nnt__Pb__Tensor *tensors = nnt_region_alloc(region, count, sizeof *tensors);
    out->values = nnt_region_alloc(region, count, sizeof *out->values);
    out->message = (Nnt__Pb__Tensors)NNT__PB__TENSORS__INIT;
    out->message.tensors = nnt_region_alloc(region, count, sizeof *out->message.tensors);
    if (!tensors || !out->values || !out->message.tensors)
        return nnt_fail_memory(err);

    for (size_t i = 0; i < count; i++) {
        nnt_shape shape = nnt_shape_of_batch(&model->outputs[i].shape, batch);
        Nnt__Pb__Tensor *tensor = &tensors[i];
        *tensor = (Nnt__Pb__Tensor)NNT__PB__TENSOR__INIT;
        tensor->dims = nnt_region_alloc(region, NNT_MAX_RANK, sizeof *tensor->dims);
        out->values[i] = nnt_region_alloc(region, nnt_shape_count(&shape), sizeof(float));
        if (!tensor->dims || !out->values[i])
            return nnt_fail_memory(err);
        tensor->n_dims = nnt_shape_to_dims(&shape, tensor->dims);
        NNT_PB_SET(tensor, dtype, NNT_FLOAT32);
        ProtobufCBinaryData data = {nnt_shape_count(&shape) * sizeof(float),
                                    (uint8_t *)out->values[i]};
        NNT_PB_SET(tensor, data, data);
        out->message.tensors[out->message.n_tensors++] = tensor;
    }
    return 0;
}

static int answer_batch(nnt_task *task, const request *r, size_t first, size_t batch,
                        nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    outputs out;
    NNT_TRY(make_outputs(task->model, batch, &region, &out, err));
    nnt_step step = {.source = &r->source, .position = first, .outputs = out.values};
    NNT_TRY(nnt_session_run(task->session, NNT_MODE_INFER, batch, &step, err));

    Nnt__Pb__Answer answer = NNT__PB__ANSWER__INIT;
    answer.outputs = &out.message;
    NNT_PB_SET(&answer, more, first + batch < r->samples);
    return NNT_RUNNER_SEND(&task->link, ANSWER, answer, &answer, err);
}

static int answer_request(nnt_task *task, const Nnt__Pb__Infer *message, nnt_error *err)
{
    const nnt_model *model = task->model;
    request r = {{read_sample}, model, message, 0};
    NNT_TRY(check_request(&r, err));

    size_t sample_bytes = 1;
    for (size_t i = 0; i < model->n_outputs; i++)
        sample_bytes += nnt_shape_count(&model->outputs[i].shape) * sizeof(float);
    size_t batch = nnt_min(model->batch_size, nnt_max(1, NNT_SERVED_BYTES / sample_bytes));
    for (size_t first = 0; first < r.samples; first += batch)
        NNT_TRY(answer_batch(task, &r, first, nnt_min(batch, r.samples - first), err));
    return 0;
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
        int rc = nnt_runner_receive(&task->link, NNT__PB__TO_RUNNER__BODY_INFER, &message, err);
        if (rc < 0)
            return rc == -ECONNRESET ? 0 : rc;
        nnt_error why;
        if (answer_request(task, message->infer, &why) < 0)
            NNT_TRY(refuse_request(task, &why, err));
    }
}
