/* Samples from an app's own tensors. */
#include <inttypes.h>
#include <string.h>

#include "client/lib/data/formats.h"
#include "client/lib/tensor.h"

/* Where one field's samples lie. */
typedef struct {
    const char *data;
    size_t sample_bytes;
} column;

static int interleave(nnt_source *source, size_t count, void *records, nnt_error *err)
{
    (void)err;
    const column *columns = source->state;
    char *out = records;
    for (size_t sample = source->position; sample < source->position + count; sample++) {
        for (size_t i = 0; i < source->n_fields; i++)
            out = mempcpy(out, columns[i].data + sample * columns[i].sample_bytes,
                          columns[i].sample_bytes);
    }
    return 0;
}

static int add_tensor(nnt_source *source, const nnt_tensor *tensor, bool is_label, bool one_sample,
                      nnt_error *err)
{
    size_t size_bytes;
    NNT_TRY(nnt_tensor_check(tensor, &size_bytes, err));
    if (!one_sample && tensor->shape.rank == 0)
        return nnt_fail(err, -EINVAL, "the tensor has no first axis to count its samples");
    size_t samples = one_sample ? 1 : tensor->shape.dims[0];
    if (source->n_fields > 0 && samples != source->samples)
        return nnt_fail(err, -EINVAL, "the tensor has %zu samples, but input 0 has %" PRIu64,
                        samples, source->samples);
    source->samples = samples;

    nnt_source_field field = {
        .is_label = is_label,
        .dtype = tensor->dtype,
        .shape = one_sample ? tensor->shape : nnt_shape_of_sample(&tensor->shape),
        .scale = nnt_tensor_scale(tensor, is_label),
    };
    NNT_TRY(nnt_source_add_field(source, &field, err));
    column *columns = source->state;
    columns[source->n_fields - 1] = (column){tensor->data, size_bytes / samples};
    return 0;
}

int nnt_source_open_tensors(const char *name, const nnt_source_tensors *tensors,
                            nnt_source **source, nnt_error *err)
{
    if (tensors->n_inputs == 0)
        return nnt_fail(err, -EINVAL, "a sample needs at least one input");
    NNT_AUTO(nnt_source) made = nnt_source_new(name);
    if (!made)
        return nnt_fail_memory(err);
    made->state = nnt_calloc(NNT_SOURCE_MAX_FIELDS, sizeof(column));
    made->free_state = free;
    made->read = interleave;
    made->in_memory = true;
    if (!made->state)
        return nnt_fail_memory(err);

    for (size_t i = 0; i < tensors->n_inputs + tensors->n_labels; i++) {
        bool is_label = i >= tensors->n_inputs;
        size_t index = is_label ? i - tensors->n_inputs : i;
        const nnt_tensor *tensor = is_label ? &tensors->labels[index] : &tensors->inputs[index];
        int rc = add_tensor(made, tensor, is_label, tensors->one_sample, err);
        if (rc < 0)
            return nnt_fail_within(err, rc, "%s %zu", is_label ? "label" : "input", index);
    }
    *source = NNT_MOVE(made);
    return 0;
}
