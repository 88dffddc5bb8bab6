/* Samples from an app's callback. */
#include <inttypes.h>
#include <string.h>

#include "client/lib/data/formats.h"
#include "client/lib/tensor.h"

/* Fields in a record are not aligned, so the callback gets a buffer for each. */
typedef struct {
    const nnt_generator *generator;
    void *buffers[NNT_SOURCE_MAX_FIELDS];
    size_t field_bytes[NNT_SOURCE_MAX_FIELDS];
} generating;

static void free_generating(void *memory)
{
    generating *state = memory;
    for (size_t i = 0; i < NNT_SOURCE_MAX_FIELDS; i++)
        free(state->buffers[i]);
    free(state);
}

static int generate(nnt_source *source, size_t count, void *records, nnt_error *err)
{
    generating *state = source->state;
    const nnt_generator *generator = state->generator;
    char *out = records;
    for (uint64_t sample = source->position; sample < source->position + count; sample++) {
        int rc = generator->next(generator->context, state->buffers,
                                 state->buffers + generator->n_inputs);
        if (rc < 0)
            return nnt_fail(err, rc, "the generator failed at sample %" PRIu64 " (from 0)", sample);
        if (rc == 0) {
            source->samples = sample;
            return 0;
        }
        for (size_t i = 0; i < source->n_fields; i++)
            out = mempcpy(out, state->buffers[i], state->field_bytes[i]);
    }
    return 0;
}

static int add_field(nnt_source *source, const nnt_tensor *like, bool is_label, nnt_error *err)
{
    generating *state = source->state;
    /* The check wants data, which these need not have. */
    nnt_tensor tensor = *like;
    tensor.data = state;
    size_t size_bytes;
    NNT_TRY(nnt_tensor_check(&tensor, &size_bytes, err));
    nnt_source_field field = {is_label, like->dtype, like->shape,
                              .scale = nnt_tensor_scale(like, is_label)};
    NNT_TRY(nnt_source_add_field(source, &field, err));
    size_t index = source->n_fields - 1;
    state->field_bytes[index] = size_bytes;
    state->buffers[index] = nnt_calloc(1, size_bytes);
    return state->buffers[index] ? 0 : nnt_fail_memory(err);
}

static int add_fields(nnt_source *source, const nnt_tensor *tensors, size_t count, bool is_label,
                      nnt_error *err)
{
    for (size_t i = 0; i < count; i++) {
        int rc = add_field(source, &tensors[i], is_label, err);
        if (rc < 0)
            return nnt_fail_within(err, rc, "%s %zu", is_label ? "label" : "input", i);
    }
    return 0;
}

int nnt_source_open_generator(const char *name, const nnt_generator *generator, nnt_source **source,
                              nnt_error *err)
{
    if (!generator->next || generator->n_inputs == 0)
        return nnt_fail(err, -EINVAL, "a generator needs a callback and at least one input");
    NNT_AUTO(nnt_source) made = nnt_source_new(name);
    generating *state = made ? nnt_calloc(1, sizeof *state) : NULL;
    if (!state)
        return nnt_fail_memory(err);
    state->generator = generator;
    made->state = state;
    made->free_state = free_generating;
    made->read = generate;
    made->samples = NNT_SOURCE_UNCOUNTED;
    NNT_TRY(add_fields(made, generator->inputs, generator->n_inputs, false, err));
    NNT_TRY(add_fields(made, generator->labels, generator->n_labels, true, err));
    *source = NNT_MOVE(made);
    return 0;
}
