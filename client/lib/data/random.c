/* "random:N": inputs uniform in [0, 1) and one-hot labels, in a model's shapes. */
#include <string.h>

#include "base/parse.h"
#include "client/lib/data/formats.h"

#define PREFIX "random:"

bool nnt_source_is_random(const char *name)
{
    return strncmp(name, PREFIX, strlen(PREFIX)) == 0;
}

int nnt_source_random_count(const char *name, uint64_t *samples, nnt_error *err)
{
    if (!nnt_parse_u64(name + strlen(PREFIX), samples) || *samples == 0 || *samples > UINT32_MAX)
        return nnt_fail(err, -EINVAL, "\"%s\": expected random:N with N from 1 to %u", name,
                        UINT32_MAX);
    return 0;
}

/* SplitMix64, by Steele, Lea and Flood. */
static uint64_t next_random(uint64_t *state)
{
    *state += 0x9E3779B97F4A7C15;
    uint64_t bits = *state;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

/* Each row of a label, along its last axis, gets one class. A row of one value is 0 or 1. */
static float *generate_field(const nnt_source_field *field, uint64_t *state, float *out)
{
    size_t values = nnt_shape_count(&field->shape);
    size_t classes = field->shape.rank ? field->shape.dims[field->shape.rank - 1] : 1;
    size_t chosen = 0;
    for (size_t i = 0; i < values; i++) {
        if (field->is_label && i % classes == 0)
            chosen = next_random(state) % (classes > 1 ? classes : 2);
        if (field->is_label)
            out[i] = i % classes == chosen ? 1 : 0;
        else
            out[i] = (float)(next_random(state) >> 40) * 0x1p-24F;
    }
    return out + values;
}

static int generate(nnt_source *source, size_t count, void *records, nnt_error *err)
{
    (void)err;
    float *out = records;
    for (size_t sample = 0; sample < count; sample++) {
        for (size_t i = 0; i < source->n_fields; i++)
            out = generate_field(&source->fields[i], source->state, out);
    }
    return 0;
}

static int open_named(nnt_source *source, const nnt_source_options *options, nnt_error *err)
{
    NNT_TRY(nnt_source_random_count(source->name, &source->samples, err));
    NNT_TRY(nnt_source_add_model_fields(source, options->model, err));
    uint64_t *state = nnt_malloc(sizeof *state);
    if (!state)
        return nnt_fail_memory(err);
    *state = options->seed;
    source->state = state;
    source->free_state = free;
    source->read = generate;
    return 0;
}

const nnt_data_format nnt_data_random = {
    .has_name = nnt_source_is_random, .open_named = open_named, .takes_seed = true};
