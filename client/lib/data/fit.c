/* Checks samples against a model, by the rules that a runner will apply to them. */
#include "client/lib/data/fit.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/dtype.h"
#include "client/lib/data/formats.h"
#include "client/lib/tensor.h"

typedef struct {
    size_t classes[NNT_SOURCE_MAX_FIELDS]; /* Of each field; 0 unless it holds class numbers. */
} fitting;

/* Its first `rank` axes, without those of length 1. */
static nnt_shape squeezed(const nnt_shape *shape, size_t rank)
{
    nnt_shape result = {0};
    for (size_t axis = 0; axis < rank; axis++) {
        if (shape->dims[axis] != 1)
            result.dims[result.rank++] = shape->dims[axis];
    }
    return result;
}

bool nnt_shape_suits(const nnt_shape *given, const nnt_shape *port, size_t port_rank)
{
    nnt_shape a = squeezed(given, given->rank);
    nnt_shape b = squeezed(port, port_rank);
    return a.rank == b.rank && memcmp(a.dims, b.dims, sizeof a.dims) == 0;
}

static int check_shape(const nnt_source_field *field, const nnt_port_info *port, size_t *classes,
                       nnt_error *err)
{
    const nnt_shape *needed = &port->shape;
    if (nnt_shape_suits(&field->shape, needed, needed->rank))
        return 0;
    if (!field->is_label || !nnt_shape_suits(&field->shape, needed, needed->rank - 1))
        return nnt_fail(err, -EINVAL, "its %s have shape %s, but layer \"%s\" needs %s",
                        field->is_label ? "labels" : "samples",
                        nnt_shape_format(&field->shape).text, port->name,
                        nnt_shape_format(needed).text);
    *classes = needed->dims[needed->rank - 1];
    return 0;
}

static int check_shapes(const nnt_source *source, const nnt_model_info *model, size_t *classes,
                        nnt_error *err)
{
    size_t n_labels = 0;
    for (size_t i = 0; i < source->n_fields; i++)
        n_labels += source->fields[i].is_label;
    size_t n_inputs = source->n_fields - n_labels;
    if (n_inputs != model->n_inputs || (n_labels > 0 && n_labels != model->n_labels))
        return nnt_fail(err, -EINVAL,
                        "its samples have %zu inputs and %zu labels, but the model has %zu and %zu",
                        n_inputs, n_labels, model->n_inputs, model->n_labels);
    for (size_t i = 0; i < source->n_fields; i++) {
        const nnt_port_info *port = i < n_inputs ? model->inputs[i] : model->labels[i - n_inputs];
        NNT_TRY(check_shape(&source->fields[i], port, &classes[i], err));
    }
    return 0;
}

static const char *advice_on_classes(const nnt_source *source)
{
    const Nnt__Pb__Preprocessing *made = source->preprocessing;
    if (made && made->n_classes)
        return "; to replace those that it has learned, list the new ones with the classes option";
    if (made && made->table)
        return "; to number other labels from 0, list them with the classes option";
    return "";
}

static int check_record(const nnt_source *source, const char *record, nnt_error *err)
{
    const fitting *fit = source->state;
    for (size_t i = 0; i < source->n_fields; i++) {
        const nnt_source_field *field = &source->fields[i];
        size_t count = nnt_shape_count(&field->shape);
        size_t value_bytes = nnt_dtype_bytes(field->dtype);
        size_t classes = fit->classes[i];
        for (size_t row = 0; classes > 0 && row < count; row++) {
            float number;
            nnt_dtype_to_float(field->dtype, record + row * value_bytes, 1, 1, &number);
            if (!(number >= 0 && number < (float)classes) || number != floorf(number))
                return nnt_fail(
                    err, -ERANGE,
                    "label %.9g is out of range: the model's %zu classes are 0 to %zu%s", number,
                    classes, classes - 1, advice_on_classes(source));
        }
        record += count * value_bytes;
    }
    return 0;
}

static int read_checked(nnt_source *source, size_t count, void *records, nnt_error *err)
{
    NNT_TRY(nnt_source_read(source->inner, count, records, err));
    for (size_t i = 0; i < count; i++) {
        int rc = check_record(source, (const char *)records + i * source->record_bytes, err);
        if (rc < 0)
            return nnt_fail_within(err, rc, "%s, sample %" PRIu64 " (from 0)", source->name,
                                   source->position + i);
    }
    return 0;
}

int nnt_source_fit_model(nnt_source **source, const nnt_model_info *model, nnt_error *err)
{
    NNT_AUTO_FREE fitting *fit = nnt_calloc(1, sizeof *fit);
    if (!fit)
        return nnt_fail_memory(err);
    int rc = check_shapes(*source, model, fit->classes, err);
    if (rc < 0)
        return nnt_fail_within(err, rc, "%s does not fit model \"%s\"", (*source)->name,
                               model->name);

    NNT_TRY(nnt_source_wrap(source, err));
    nnt_source *checked = *source;
    checked->state = NNT_MOVE(fit);
    checked->free_state = free;
    checked->read = read_checked;
    return 0;
}
