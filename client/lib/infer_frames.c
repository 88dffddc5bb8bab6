/* Inference without shared memory, as a daemon of version 0.1 needs it: in requests small enough
 * that the daemon's memory does not grow with the input. */
#include "base/checked.h"
#include "base/dtype.h"
#include "client/lib/infer.h"
#include "client/lib/tensor.h"

enum {
    REQUEST_BYTES = 1 << 20
};

static int join_reply(void *context, Nnt__Pb__Reply **reply, nnt_error *err)
{
    return nnt_infer_join(context, (*reply)->tensors, NULL, err);
}

static int request(nnt_client *client, nnt_infer_work *work, nnt_error *err)
{
    return nnt_client_stream(client, NNT_REQUEST(INFER, infer, &work->body), NNT_REPLY(TENSORS),
                             join_reply, work, err);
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

static int request_in_parts(nnt_client *client, nnt_infer_work *work, nnt_error *err)
{
    NNT_AUTO_RESULT nnt_model_info *model = NULL;
    NNT_TRY(nnt_model_show(client, work->body.model, &model, err));
    size_t samples = 1;
    NNT_TRY(count_samples(model, work->inputs, work->body.n_inputs, &samples, err));
    if (samples == 1)
        return request(client, work, err);

    size_t per_request = nnt_max(1, REQUEST_BYTES / (work->input_bytes / samples));
    for (size_t first = 0; first < samples; first += per_request) {
        size_t count = nnt_min(per_request, samples - first);
        for (size_t i = 0; i < work->body.n_inputs; i++)
            select_samples(work->body.inputs[i], &work->inputs[i], first, count);
        NNT_TRY(request(client, work, err));
    }
    return 0;
}

int nnt_infer_by_frames(nnt_client *client, nnt_infer_work *work, nnt_error *err)
{
    if (work->input_bytes <= REQUEST_BYTES)
        return request(client, work, err);
    return request_in_parts(client, work, err);
}
