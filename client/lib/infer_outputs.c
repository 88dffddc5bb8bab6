/* Gathers an inference's outputs from its replies. */
#include <string.h>

#include "base/io.h"
#include "client/lib/infer.h"
#include "client/lib/tensor.h"

static int fail_misfit(nnt_error *err)
{
    return nnt_fail(err, -EPROTO, "the daemon sent an output that does not fit its shape");
}

static int copy_part(const Nnt__Pb__Tensor *part, const nnt_shared *shared, char *to,
                     size_t size_bytes, nnt_error *err)
{
    if (part->has_shared_offset) {
        bool is_read =
            shared && nnt_pread_all(shared->fd, to, size_bytes, part->shared_offset) == 0;
        return is_read ? 0 : fail_misfit(err);
    }
    if (part->data.len != size_bytes)
        return fail_misfit(err);
    memcpy(to, part->data.data, size_bytes);
    return 0;
}

static int join_output(nnt_joined_output *output, const Nnt__Pb__Tensor *part,
                       const nnt_shared *shared, nnt_error *err)
{
    nnt_shape shape = nnt_shape_from_wire(part->dims, part->n_dims);
    shape.dims[0] += output->shape.dims[0];
    size_t size_bytes;
    if (part->dtype != NNT_FLOAT32 || shape.rank == 0 ||
        !nnt_shape_bytes(&shape, NNT_FLOAT32, &size_bytes) || size_bytes <= output->size_bytes)
        return fail_misfit(err);
    if (nnt_reserve(&output->data, &output->capacity, size_bytes, 1) < 0)
        return nnt_fail_memory(err);
    NNT_TRY(copy_part(part, shared, output->data + output->size_bytes,
                      size_bytes - output->size_bytes, err));
    output->size_bytes = size_bytes;
    output->shape = shape;
    return 0;
}

int nnt_infer_join(nnt_infer_work *work, const Nnt__Pb__Tensors *parts, const nnt_shared *shared,
                   nnt_error *err)
{
    if (work->facts.checkpoint && parts->checkpoint != work->facts.checkpoint)
        return nnt_fail(err, -ESTALE, "the weights of model \"%s\" changed during the inference",
                        work->body.model);
    work->facts.checkpoint = parts->checkpoint;
    work->facts.model_ns += parts->model_ns;
    work->facts.logits = parts->logits;
    if (parts->n_tensors < work->n_outputs)
        return nnt_fail(err, -EINVAL, "%zu outputs were asked for, but model \"%s\" has %zu",
                        work->n_outputs, work->body.model, parts->n_tensors);
    for (size_t i = 0; i < work->n_outputs; i++)
        NNT_TRY(join_output(&work->outputs[i], parts->tensors[i], shared, err));
    return 0;
}

void nnt_infer_forget_outputs(nnt_infer_work *work)
{
    for (size_t i = 0; work->outputs && i < work->n_outputs; i++) {
        free(work->outputs[i].data);
        work->outputs[i] = (nnt_joined_output){0};
    }
    work->facts = (nnt_infer_facts){0};
}
