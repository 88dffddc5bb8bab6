/* Matches fields to slots, by name or by order, and checks their shapes. */
#include "daemon/runner/binding.h"

#include <string.h>

#include "base/dtype.h"
#include "daemon/runner/describe.h"

static int fail_shape(const Nnt__Pb__Field *field, const nnt_shape *shape, const nnt_port *port,
                      nnt_error *err)
{
    const char *advice = "";
    if (port->kind == NNT_LABEL_NUMBERS)
        advice = ", as class numbers";
    else if (!field->is_label && nnt_shape_count(shape) == nnt_shape_count(&port->shape))
        advice = "; give it the samples' input_shape, and flatten = true";
    return nnt_fail(err, -EINVAL, "its %s have shape %s, but layer \"%s\" needs %s%s",
                    field->is_label ? "labels" : "samples", NNT_SHAPE_TEXT(*shape), port->name,
                    NNT_SHAPE_TEXT(port->shape), advice);
}

/* Fields must be bound in the order of a record. */
static int bind_field(const Nnt__Pb__Field *field, const nnt_port *port, nnt_binding *bound,
                      size_t *record_bytes, nnt_error *err)
{
    nnt_shape shape;
    NNT_TRY(nnt_shape_from_dims(field->dims, field->n_dims, &shape, err));
    nnt_shape rows = port->shape;
    rows.rank -= rows.rank > 0;

    bool numbers = port->kind == NNT_LABEL_NUMBERS;
    bool whole = nnt_shape_fits(&shape, &port->shape);
    if (!whole && (numbers || !field->is_label || !nnt_shape_fits(&shape, &rows)))
        return fail_shape(field, &shape, port, err);
    *bound = (nnt_binding){field, *record_bytes, nnt_shape_count(&shape), numbers || !whole, NULL};
    *record_bytes += nnt_shape_count(&shape) * nnt_dtype_bytes(field->dtype);
    return 0;
}

/* The input that has a field's name, or SIZE_MAX. */
static size_t input_named(const nnt_model *model, const Nnt__Pb__Field *field)
{
    for (size_t slot = 0; field->name && !field->is_label && slot < model->n_inputs; slot++) {
        if (strcmp(field->name, model->slots[slot].name) == 0)
            return slot;
    }
    return SIZE_MAX;
}

/* Some names may match by chance: unnamed fields are x0 and x1, and inputs may be x1 and x2. */
static bool names_every_input(const Nnt__Pb__JobData *spec, const nnt_model *model)
{
    for (size_t slot = 0; slot < model->n_inputs; slot++) {
        bool named = false;
        for (size_t i = 0; i < spec->n_fields; i++)
            named |= input_named(model, spec->fields[i]) == slot;
        if (!named)
            return false;
    }
    return true;
}

int nnt_bind_fields(const Nnt__Pb__JobData *spec, const nnt_model *model, nnt_binding *bindings,
                    size_t *record_bytes, nnt_error *err)
{
    size_t n_labels = 0;
    for (size_t i = 0; i < spec->n_fields; i++)
        n_labels += spec->fields[i]->is_label;
    if (n_labels == 0 && model->n_labels)
        return nnt_fail(err, -EINVAL, "it has no labels");
    if (spec->n_fields - n_labels != model->n_inputs || n_labels != model->n_labels)
        return nnt_fail(err, -EINVAL,
                        "its samples have %zu inputs and %zu labels, but the model has %zu and %zu",
                        spec->n_fields - n_labels, n_labels, model->n_inputs, model->n_labels);

    bool by_name = names_every_input(spec, model);
    *record_bytes = 0;
    size_t next_input = 0;
    size_t next_label = model->n_inputs;
    for (size_t i = 0; i < spec->n_fields; i++) {
        const Nnt__Pb__Field *field = spec->fields[i];
        size_t slot = field->is_label ? next_label++ : next_input++;
        if (by_name && !field->is_label)
            slot = input_named(model, field);
        NNT_TRY(bind_field(field, &model->slots[slot], &bindings[slot], record_bytes, err));
    }
    return 0;
}
