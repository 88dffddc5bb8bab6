/* Gives arrays the mean and deviation that the options ask for. */
#include "client/lib/data/array_figures.h"

#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "base/dtype.h"
#include "client/lib/data/formats.h"
#include "client/lib/data/standardise.h"
#include "client/lib/tensor.h"

enum {
    BATCH_BYTES = 256 << 10,
    IMAGE_MAX_CHANNELS = 4,
};

typedef struct {
    nnt_standardiser *standardiser;
    Nnt__Pb__Preprocessing preprocessing;
} standardised;

static void free_standardised(void *state)
{
    standardised *own = state;
    nnt_standardiser_free(own->standardiser);
    free(own);
}

NNT_DEFINE_AUTO(standardised, free_standardised)

/* A row has columns and an image has channels. Of a plane, it is not known which axis is what. */
static nnt_standardised_parts parts_of(const nnt_source_field *field)
{
    nnt_shape axes = {0};
    for (size_t axis = 0; axis < field->shape.rank; axis++) {
        if (field->shape.dims[axis] != 1)
            axes.dims[axes.rank++] = field->shape.dims[axis];
    }
    size_t count = nnt_shape_count(&axes);
    if (axes.rank == 1)
        return (nnt_standardised_parts){"column", count, 1, field->scale};
    if (axes.rank != 3)
        return (nnt_standardised_parts){"channel", 1, 1, field->scale};
    if (axes.dims[0] > IMAGE_MAX_CHANNELS && axes.dims[2] <= IMAGE_MAX_CHANNELS)
        return (nnt_standardised_parts){"channel", axes.dims[2], 1, field->scale};
    return (nnt_standardised_parts){"channel", axes.dims[0], count / axes.dims[0], field->scale};
}

static int note_sample(nnt_standardiser *standardiser, const nnt_standardised_parts *parts,
                       const float *values, size_t count, nnt_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            return nnt_fail(err, -EINVAL, "it has %g, which cannot be standardised", values[i]);
        nnt_standardiser_add(standardiser, i / parts->stride % parts->count, values[i], 1);
    }
    return 0;
}

static int note_samples(nnt_source *source, nnt_standardiser *standardiser,
                        const nnt_progress *progress, nnt_error *err)
{
    const nnt_source_field *input = &source->fields[0];
    nnt_standardised_parts parts = parts_of(input);
    size_t n_values = nnt_shape_count(&input->shape);
    NNT_AUTO_FREE float *values = nnt_calloc(n_values, sizeof *values);
    NNT_AUTO_FREE char *records =
        nnt_calloc(nnt_source_batch(source, BATCH_BYTES), source->record_bytes);
    if (!values || !records)
        return nnt_fail_memory(err);
    while (source->position < source->samples) {
        uint64_t first = source->position;
        NNT_TRY(nnt_source_read(source, nnt_source_batch(source, BATCH_BYTES), records, err));
        for (uint64_t i = 0; first + i < source->position; i++) {
            nnt_dtype_to_float(input->dtype, records + i * source->record_bytes, n_values, 1,
                               values);
            int rc = note_sample(standardiser, &parts, values, n_values, err);
            if (rc < 0)
                return nnt_fail_within(err, rc, "%s, sample %" PRIu64 " (from 0)", source->name,
                                       first + i);
        }
        NNT_TRY(
            nnt_progress_report(progress, source->name, source->position, source->samples, err));
    }
    return 0;
}

static int measure(const char *name, const nnt_source_options *options,
                   nnt_standardiser *standardiser, nnt_error *err)
{
    struct stat status;
    if (stat(name, &status) == 0 && !S_ISREG(status.st_mode))
        return nnt_fail(err, -ESPIPE, "%s cannot be read twice, as the standardise option needs",
                        name);
    nnt_source_options how = *options;
    how.labels = NULL;
    how.inputs_only = true;
    NNT_AUTO(nnt_source) again = NULL;
    NNT_TRY(nnt_source_open(name, &how, &again, err));
    return note_samples(again, standardiser, &options->progress, err);
}

int nnt_source_standardise(nnt_source **source, const char *name, const nnt_source_options *options,
                           nnt_error *err)
{
    nnt_source *inner = *source;
    NNT_AUTO(standardised) own = nnt_calloc(1, sizeof *own);
    if (!own)
        return nnt_fail_memory(err);
    nnt_standardised_parts parts = parts_of(&inner->fields[0]);
    NNT_TRY(nnt_standardiser_new(options, &parts, &own->standardiser, err));
    if (nnt_standardiser_measures(own->standardiser))
        NNT_TRY(measure(name, options, own->standardiser, err));

    const Nnt__Pb__Preprocessing *rest =
        inner->preprocessing ? inner->preprocessing : options->known;
    own->preprocessing = rest ? *rest : (Nnt__Pb__Preprocessing)NNT__PB__PREPROCESSING__INIT;
    if (!inner->preprocessing)
        own->preprocessing.n_classes = 0;
    nnt_standardiser_settle(own->standardiser, &own->preprocessing);

    NNT_TRY(nnt_source_wrap(source, err));
    nnt_source *outer = *source;
    outer->preprocessing = &own->preprocessing;
    outer->free_state = free_standardised;
    outer->state = NNT_MOVE(own);
    return 0;
}
