/* A node's inputs and outputs, and how a value becomes a tensor. */
#include "engine/network/import_state.h"

#include <stdio.h>
#include <string.h>

#include "engine/ops/constant.h"
#include "engine/ops/movement.h"

enum {
    MAX_FOLDED_ELEMENTS = 1 << 20,
    MAX_KNOWN_ELEMENTS = 1 << 24,
};

const nnt_operator *nnt_import_operator(const nnt_import *im)
{
    return im->state->row;
}

nnt_tensor *nnt_import_fail(nnt_import *im, const char *format, ...)
{
    if (!nnt_import_failed(im)) {
        va_list args;
        va_start(args, format);
        nnt_error_vset(&im->graph->failure, -EINVAL, format, args);
        va_end(args);
    }
    return &im->graph->placeholder;
}

bool nnt_import_failed(const nnt_import *im)
{
    return im->graph->failure.code != 0;
}

static void *check_memory(nnt_import *im, void *memory)
{
    if (!memory && !nnt_import_failed(im))
        nnt_error_set(&im->graph->failure, -ENOMEM, "out of memory for the network's values");
    return memory;
}

static bool is_within_limit(nnt_import *im, size_t count)
{
    if (count > MAX_KNOWN_ELEMENTS)
        nnt_import_fail(im, "a constant of %zu elements is over the limit of %d", count,
                        MAX_KNOWN_ELEMENTS);
    return !nnt_import_failed(im);
}

void *nnt_import_scratch(nnt_import *im, size_t count, size_t size_bytes)
{
    if (!is_within_limit(im, count))
        return NULL;
    return check_memory(im, nnt_region_alloc(&im->state->scratch, count, size_bytes));
}

void *nnt_import_keep(nnt_import *im, size_t count, size_t size_bytes)
{
    if (!is_within_limit(im, count))
        return NULL;
    return check_memory(im, nnt_region_alloc(&im->state->kept, count, size_bytes));
}

bool nnt_shape_folds(const nnt_shape *shape)
{
    return nnt_shape_count(shape) <= MAX_FOLDED_ELEMENTS;
}

nnt_value nnt_value_of_stored(const nnt_stored_array *array, const char *name, bool may_train)
{
    nnt_value value = {array->element, array->shape, .stored = array, .name = name};
    value.trains = may_train && array->element == NNT_ELEMENT_FLOAT && array->shape.rank > 0 &&
                   nnt_shape_count(&array->shape) > 0 && !nnt_stored_array_is_mask(array);
    return value;
}

nnt_value nnt_value_of_tensor(nnt_element element, nnt_tensor *tensor)
{
    return (nnt_value){element, tensor->type.shape, .tensor = tensor};
}

bool nnt_value_is_known(const nnt_value *value)
{
    return value->known || nnt_shape_count(&value->shape) == 0 ||
           (value->stored && value->stored->data && !value->trains);
}

double nnt_value_at(const nnt_value *value, size_t index)
{
    if (value->known)
        return value->known[index];
    double element;
    nnt_stored_array_read(value->stored, index, 1, &element);
    return element;
}

static const double *elements_of(nnt_import *im, const nnt_value *value)
{
    if (value->known)
        return value->known;
    size_t count = nnt_shape_count(&value->shape);
    double *elements = nnt_import_scratch(im, count, sizeof *elements);
    if (elements && count)
        nnt_stored_array_read(value->stored, 0, count, elements);
    return elements;
}

static nnt_tensor *variable_of(nnt_import *im, const nnt_value *value, nnt_variable_role role,
                               nnt_layout layout)
{
    char name[NNT_MAX_NAME_BYTES + 1];
    if (strlen(value->name) > NNT_MAX_NAME_BYTES)
        return nnt_import_fail(im, "the name \"%.100s...\" is over the limit of %d bytes",
                               value->name, NNT_MAX_NAME_BYTES);
    snprintf(name, sizeof name, "%s", value->name);
    for (char *colon = name; (colon = strchr(colon, ':'));)
        *colon = '_';
    nnt_variable variable = {
        .name = name,
        .type = {value->shape, NNT_FLOAT32, value->shape.rank == 4 ? layout : NNT_ROW_MAJOR},
        .role = value->trains ? role : NNT_STATISTIC,
        .stored = value->stored,
        .file_name = value->name,
        .node = im->node ? im->node->name : NULL,
    };
    nnt_tensor *tensor = nnt_lower_variable(im->at, &variable);
    if (tensor->variable && tensor->variable->stored != value->stored)
        return nnt_import_fail(im, "\"%s\" and \"%s\" would both be the weight %s", value->name,
                               tensor->variable->file_name, tensor->variable->name);
    return tensor;
}

nnt_tensor *nnt_import_constant(nnt_import *im, nnt_shape shape, const double *elements)
{
    if (!elements || nnt_import_failed(im))
        return &im->graph->placeholder;
    if (nnt_shape_count(&shape) == 0)
        return nnt_import_fail(im, "it cannot compute with an empty tensor, of shape %s",
                               NNT_SHAPE_TEXT(shape));
    return nnt_emit_constant(im->graph, shape, elements);
}

nnt_tensor *nnt_value_tensor(nnt_import *im, const nnt_value *value)
{
    if (nnt_import_failed(im))
        return &im->graph->placeholder;
    if (value->tensor)
        return value->tensor;
    if (value->transposes)
        return NNT_EMIT(im->graph, &nnt_op_permute, (&(nnt_permute_attrs){{1, 0}}),
                        nnt_value_tensor(im, value->transposes));
    if (nnt_value_is_known(value))
        return nnt_import_constant(im, value->shape, elements_of(im, value));
    if (!value->stored)
        return nnt_import_fail(im, "it needs a constant that is no longer kept");
    return variable_of(im, value, NNT_WEIGHT, NNT_ROW_MAJOR);
}

static nnt_value *input_of(nnt_import *im, size_t input)
{
    nnt_value **inputs = im->state->inputs_by_node[im->node - im->network->nodes];
    return inputs && input < im->node->n_inputs ? inputs[input] : NULL;
}

const nnt_value *nnt_import_input(nnt_import *im, size_t input)
{
    return input_of(im, input);
}

nnt_tensor *nnt_import_tensor(nnt_import *im, size_t input)
{
    nnt_value *value = input_of(im, input);
    if (value)
        value->tensor = nnt_value_tensor(im, value);
    return value ? value->tensor : NULL;
}

nnt_tensor *nnt_import_variable(nnt_import *im, size_t input, nnt_variable_role role,
                                nnt_layout layout)
{
    const nnt_value *value = input_of(im, input);
    if (!value || !value->stored || nnt_value_is_known(value) || nnt_import_failed(im))
        return nnt_import_tensor(im, input);
    return variable_of(im, value, role, layout);
}

nnt_tensor *nnt_import_untransposed(nnt_import *im, size_t input)
{
    const nnt_value *value = input_of(im, input);
    return value && value->transposes ? nnt_value_tensor(im, value->transposes) : NULL;
}

bool nnt_import_is_known(nnt_import *im, size_t input)
{
    const nnt_value *value = input_of(im, input);
    return value && nnt_value_is_known(value);
}

const double *nnt_import_known(nnt_import *im, size_t input)
{
    const nnt_value *value = input_of(im, input);
    if (!value)
        return NULL;
    if (nnt_value_is_known(value) || (value->stored && value->stored->data))
        return elements_of(im, value);
    nnt_import_fail(im, "its input \"%.200s\" must follow from constants and shapes alone",
                    im->network->values[im->node->inputs[input]].name);
    return NULL;
}

static size_t output_place(const nnt_import *im, size_t output)
{
    return output < im->node->n_outputs ? im->node->outputs[output] : NNT_NO_VALUE;
}

bool nnt_import_wants(const nnt_import *im, size_t output)
{
    size_t place = output_place(im, output);
    return place != NNT_NO_VALUE && im->state->notes[place].readers_left > 0;
}

void nnt_import_set(nnt_import *im, size_t output, nnt_element element, nnt_tensor *tensor)
{
    size_t place = output_place(im, output);
    if (place != NNT_NO_VALUE && tensor)
        im->values[place] = nnt_value_of_tensor(element, tensor);
}

double *nnt_import_set_known(nnt_import *im, size_t output, nnt_element element, nnt_shape shape)
{
    size_t count = nnt_shape_count(&shape);
    size_t place = output_place(im, output);
    if (place == NNT_NO_VALUE || !is_within_limit(im, count))
        return nnt_import_scratch(im, count, sizeof(double));
    double *elements = check_memory(im, nnt_calloc(count + 1, sizeof *elements));
    if (elements) {
        free(im->state->notes[place].owned);
        im->state->notes[place].owned = elements;
        im->values[place] = (nnt_value){element, shape, .known = elements};
    }
    return elements;
}

void nnt_import_give(nnt_import *im, size_t output, const nnt_value *value)
{
    size_t place = output_place(im, output);
    if (place == NNT_NO_VALUE || nnt_import_failed(im))
        return;
    if (!value->known) {
        im->values[place] = *value;
        return;
    }
    double *elements = nnt_import_set_known(im, output, value->element, value->shape);
    if (elements)
        memcpy(elements, value->known, nnt_shape_count(&value->shape) * sizeof *elements);
}

bool nnt_import_folds(nnt_import *im, const nnt_shape *result)
{
    for (size_t i = 0; i < im->node->n_inputs; i++) {
        if (input_of(im, i) && !nnt_import_is_known(im, i))
            return false;
    }
    return !nnt_import_failed(im) && nnt_shape_folds(result);
}
