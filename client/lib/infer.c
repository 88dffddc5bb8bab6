/* Inference, in requests small enough that the daemon's memory does not grow with the input. */
#include <string.h>

#include "base/checked.h"
#include "base/dtype.h"
#include "client/lib/client.h"
#include "client/lib/options.h"
#include "client/lib/tensor.h"

enum {
    REQUEST_BYTES = 1 << 20,
    ATTEMPTS = 5,
};

typedef struct {
    nnt_shape shape; /* Its first axis counts the samples so far. */
    char *data;
    size_t size_bytes;
    size_t capacity;
} joined_output;

typedef struct {
    Nnt__Pb__Tensor tensor;
    uint64_t dims[NNT_MAX_RANK];
} wire_input;

typedef struct {
    Nnt__Pb__Infer body;
    size_t n_outputs;
    joined_output *outputs;
    uint64_t checkpoint; /* That gave the outputs so far. */
    nnt_region region;
} inference;

static void inference_clear(inference *work)
{
    for (size_t i = 0; work->outputs && i < work->n_outputs; i++)
        free(work->outputs[i].data);
    nnt_region_clear(&work->region);
}

static int describe_inputs(inference *work, const nnt_tensor *inputs, size_t *total_bytes,
                           nnt_error *err)
{
    for (size_t i = 0; i < work->body.n_inputs; i++) {
        const nnt_tensor *input = &inputs[i];
        size_t size_bytes;
        int rc = nnt_tensor_check(input, &size_bytes, err);
        if (rc < 0)
            return nnt_fail_within(err, rc, "input %zu", i);
        wire_input *wire = nnt_region_alloc(&work->region, 1, sizeof *wire);
        if (!wire)
            return nnt_fail_memory(err);

        nnt__pb__tensor__init(&wire->tensor);
        for (size_t axis = 0; axis < input->shape.rank; axis++)
            wire->dims[axis] = input->shape.dims[axis];
        wire->tensor.dims = wire->dims;
        wire->tensor.n_dims = input->shape.rank;
        NNT_PB_SET(&wire->tensor, dtype, input->dtype);
        NNT_PB_SET(&wire->tensor, scale, nnt_tensor_scale(input, false));
        NNT_PB_SET(&wire->tensor, data, ((ProtobufCBinaryData){size_bytes, (void *)input->data}));
        work->body.inputs[i] = &wire->tensor;
        *total_bytes += size_bytes;
    }
    return 0;
}

static int join_output(joined_output *output, const Nnt__Pb__Tensor *part, nnt_error *err)
{
    nnt_shape shape = nnt_shape_from_wire(part->dims, part->n_dims);
    shape.dims[0] += output->shape.dims[0];
    size_t size_bytes = output->size_bytes + part->data.len;
    size_t expected_bytes;
    if (part->dtype != NNT_FLOAT32 || shape.rank == 0 || part->data.len == 0 ||
        !nnt_shape_bytes(&shape, NNT_FLOAT32, &expected_bytes) || expected_bytes != size_bytes)
        return nnt_fail(err, -EPROTO, "the daemon sent an output that does not fit its shape");
    if (nnt_reserve(&output->data, &output->capacity, size_bytes, 1) < 0)
        return nnt_fail_memory(err);
    memcpy(output->data + output->size_bytes, part->data.data, part->data.len);
    output->size_bytes = size_bytes;
    output->shape = shape;
    return 0;
}

static int join_reply(void *context, Nnt__Pb__Reply **reply, nnt_error *err)
{
    inference *work = context;
    const Nnt__Pb__Tensors *parts = (*reply)->tensors;
    if (work->checkpoint && parts->checkpoint != work->checkpoint)
        return nnt_fail(err, -ESTALE, "the weights of model \"%s\" changed during the inference",
                        work->body.model);
    work->checkpoint = parts->checkpoint;
    if (parts->n_tensors < work->n_outputs)
        return nnt_fail(err, -EINVAL, "%zu outputs were asked for, but model \"%s\" has %zu",
                        work->n_outputs, work->body.model, parts->n_tensors);
    for (size_t i = 0; i < work->n_outputs; i++)
        NNT_TRY(join_output(&work->outputs[i], parts->tensors[i], err));
    return 0;
}

static int request(nnt_client *client, inference *work, nnt_error *err)
{
    NNT_TRY(nnt_client_ready(client, err));
    return nnt_link_stream(&client->link, NNT_REQUEST(INFER, infer, &work->body),
                           NNT_REPLY(TENSORS), join_reply, work, err);
}

/* Only the model can tell one large sample from many small ones. */
static int count_samples(const nnt_model_info *model, const nnt_tensor *inputs, size_t n_inputs,
                         size_t *samples, nnt_error *err)
{
    if (n_inputs != model->n_inputs)
        return nnt_fail(err, -EINVAL, "%zu inputs were given, but model \"%s\" takes %zu", n_inputs,
                        model->name, model->n_inputs);
    for (size_t i = 0; i < n_inputs; i++) {
        const nnt_shape *shape = &inputs[i].shape;
        const nnt_port_info *port = model->inputs[i];
        size_t values = nnt_shape_count(shape);
        size_t count =
            shape->rank == 0 || values == nnt_shape_count(&port->shape) ? 1 : shape->dims[0];
        if (values / count != nnt_shape_count(&port->shape))
            return nnt_fail(err, -EINVAL, "input %zu has shape %s, but \"%s\" takes samples of %s",
                            i, nnt_shape_format(shape).text, port->name,
                            nnt_shape_format(&port->shape).text);
        if (i > 0 && count != *samples)
            return nnt_fail(err, -EINVAL, "input %zu has %zu samples, but input 0 has %zu", i,
                            count, *samples);
        *samples = count;
    }
    return 0;
}

static void select_samples(Nnt__Pb__Tensor *wire, const nnt_tensor *input, size_t first,
                           size_t count)
{
    size_t sample_bytes =
        nnt_shape_count(&input->shape) / input->shape.dims[0] * nnt_dtype_bytes(input->dtype);
    wire->dims[0] = count;
    wire->data.data = (uint8_t *)input->data + first * sample_bytes;
    wire->data.len = count * sample_bytes;
}

static int request_in_parts(nnt_client *client, inference *work, const nnt_tensor *inputs,
                            size_t total_bytes, nnt_error *err)
{
    NNT_AUTO_RESULT nnt_model_info *model = NULL;
    NNT_TRY(nnt_model_show(client, work->body.model, &model, err));
    size_t samples = 1;
    NNT_TRY(count_samples(model, inputs, work->body.n_inputs, &samples, err));
    if (samples == 1)
        return request(client, work, err);

    size_t per_request = nnt_max(1, REQUEST_BYTES / (total_bytes / samples));
    for (size_t first = 0; first < samples; first += per_request) {
        size_t count = nnt_min(per_request, samples - first);
        for (size_t i = 0; i < work->body.n_inputs; i++)
            select_samples(work->body.inputs[i], &inputs[i], first, count);
        NNT_TRY(request(client, work, err));
    }
    return 0;
}

/* Fails with -ESTALE rather than join the outputs of two checkpoints. */
static int infer_once(nnt_client *client, const char *model, const nnt_tensor *inputs,
                      size_t n_inputs, nnt_tensor *outputs, size_t n_outputs, nnt_error *err)
{
    return nnt_infer_with(client, model, NULL, inputs, n_inputs, outputs, n_outputs, err);
}

int nnt_infer_with(nnt_client *client, const char *model, nnt_options options,
                   const nnt_tensor *inputs, size_t n_inputs, nnt_tensor *outputs, size_t n_outputs,
                   nnt_error *err)
{
    __attribute__((cleanup(inference_clear)))
    inference work = {.body = NNT__PB__INFER__INIT, .n_outputs = n_outputs};
    const nnt_option known[] = {
        {"memory", nnt_option_size, &work.body.budget_bytes, &work.body.has_budget_bytes},
        {0},
    };
    NNT_TRY(nnt_options_parse(options, known, NULL, err));
    work.body.model = (char *)model;
    work.body.n_inputs = n_inputs;
    work.body.inputs = nnt_region_alloc(&work.region, n_inputs, sizeof *work.body.inputs);
    work.outputs = nnt_region_alloc(&work.region, n_outputs, sizeof *work.outputs);
    if (!work.body.inputs || !work.outputs)
        return nnt_fail_memory(err);

    size_t total_bytes = 0;
    NNT_TRY(describe_inputs(&work, inputs, &total_bytes, err));
    if (total_bytes <= REQUEST_BYTES)
        NNT_TRY(request(client, &work, err));
    else
        NNT_TRY(request_in_parts(client, &work, inputs, total_bytes, err));
    if (n_outputs > 0 && !work.outputs[0].data)
        return nnt_fail(err, -EPROTO, "the daemon sent no output");

    for (size_t i = 0; i < n_outputs; i++) {
        joined_output *output = &work.outputs[i];
        outputs[i] = (nnt_tensor){.data = NNT_MOVE(output->data),
                                  .dtype = NNT_FLOAT32,
                                  .scale = 1,
                                  .shape = output->shape};
    }
    return 0;
}

int nnt_infer(nnt_client *client, const char *model, const nnt_tensor *inputs, size_t n_inputs,
              nnt_tensor *outputs, size_t n_outputs, nnt_error *err)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        int rc = infer_once(client, model, inputs, n_inputs, outputs, n_outputs, err);
        if (rc != -ESTALE)
            return rc;
    }
    return nnt_fail(err, -EAGAIN,
                    "the weights of model \"%s\" changed during each of %d attempts; "
                    "give fewer samples at a time",
                    model, ATTEMPTS);
}
