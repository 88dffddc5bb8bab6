/* Inference: checks the call, and chooses how its tensors travel. */
#include "client/lib/infer.h"

#include "client/lib/options.h"
#include "client/lib/tensor.h"

enum {
    ATTEMPTS = 5
};

typedef struct {
    Nnt__Pb__Tensor tensor;
    uint64_t dims[NNT_MAX_RANK];
} wire_input;

static void work_clear(nnt_infer_work *work)
{
    nnt_infer_forget_outputs(work);
    nnt_region_clear(&work->region);
}

static int describe_inputs(nnt_infer_work *work, nnt_error *err)
{
    work->input_bytes = 0;
    for (size_t i = 0; i < work->body.n_inputs; i++) {
        const nnt_tensor *input = &work->inputs[i];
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
        work->input_bytes += size_bytes;
    }
    return 0;
}

static int attempt(nnt_client *client, nnt_infer_work *work, nnt_error *err)
{
    nnt_infer_forget_outputs(work);
    NNT_TRY(describe_inputs(work, err));
    int rc = nnt_infer_by_shared(client, work, err);
    return rc == -EBADF || rc == -EBUSY ? nnt_infer_by_frames(client, work, err) : rc;
}

static int infer_from_one_checkpoint(nnt_client *client, nnt_infer_work *work, nnt_error *err)
{
    for (int i = 0; i < ATTEMPTS; i++) {
        int rc = attempt(client, work, err);
        if (rc != -ESTALE)
            return rc;
    }
    return nnt_fail(err, -EAGAIN,
                    "the weights of model \"%s\" changed during each of %d attempts; "
                    "give fewer samples at a time",
                    work->body.model, ATTEMPTS);
}

int nnt_infer_reporting(nnt_client *client, const char *model, nnt_options options,
                        const nnt_tensor *inputs, size_t n_inputs, nnt_tensor *outputs,
                        size_t n_outputs, nnt_infer_facts *facts, nnt_error *err)
{
    __attribute__((cleanup(work_clear)))
    nnt_infer_work work = {.body = NNT__PB__INFER__INIT, .inputs = inputs, .n_outputs = n_outputs};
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

    NNT_TRY(infer_from_one_checkpoint(client, &work, err));
    if (n_outputs > 0 && !work.outputs[0].data)
        return nnt_fail(err, -EPROTO, "the daemon sent no output");
    for (size_t i = 0; i < n_outputs; i++) {
        nnt_joined_output *output = &work.outputs[i];
        outputs[i] = (nnt_tensor){.data = NNT_MOVE(output->data),
                                  .dtype = NNT_FLOAT32,
                                  .scale = 1,
                                  .shape = output->shape};
    }
    *facts = work.facts;
    return 0;
}

int nnt_infer_with(nnt_client *client, const char *model, nnt_options options,
                   const nnt_tensor *inputs, size_t n_inputs, nnt_tensor *outputs, size_t n_outputs,
                   nnt_error *err)
{
    nnt_infer_facts facts;
    return nnt_infer_reporting(client, model, options, inputs, n_inputs, outputs, n_outputs, &facts,
                               err);
}

int nnt_infer(nnt_client *client, const char *model, const nnt_tensor *inputs, size_t n_inputs,
              nnt_tensor *outputs, size_t n_outputs, nnt_error *err)
{
    return nnt_infer_with(client, model, NULL, inputs, n_inputs, outputs, n_outputs, err);
}
