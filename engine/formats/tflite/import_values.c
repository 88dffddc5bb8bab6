/* Reads and sets the operands of the operator being translated. */
#include "engine/formats/tflite/import.h"

#include <inttypes.h>
#include <string.h>

bool nnt_tfl_has(const nnt_tfl_import *im, size_t input)
{
    return input < im->op->n_inputs && im->op->inputs[input];
}

const nnt_tfl_file_tensor *nnt_tfl_operand(nnt_tfl_import *im, size_t input)
{
    if (nnt_tfl_has(im, input))
        return im->op->inputs[input];
    nnt_tfl_refuse(im, "it lacks input %zu", input);
    return im->op->outputs[0];
}

static const char *converted(nnt_tfl_import *im, const nnt_tfl_file_tensor *tensor, const char *x,
                             nnt_tfl_form form)
{
    const nnt_shape *shape = &tensor->shape;
    if (form == NNT_TFL_AS_STATED)
        return nnt_tfl_transposed(im, x, NNT_TFL_NUMBERS(0, 2, 3, 1));
    if (shape->rank == 0)
        return x;
    if (shape->rank == 1)
        return nnt_tfl_reshaped(im, x, NNT_SHAPE(1, shape->dims[0], 1, 1));
    if (shape->rank < 4) {
        nnt_tfl_numbers front = {4 - shape->rank, {0, 1}};
        x = NNT_TFL_NODE(im, "Unsqueeze", x, nnt_tfl_list(im, front));
    }
    return nnt_tfl_transposed(im, x, NNT_TFL_NUMBERS(0, 3, 1, 2));
}

static const char *fetch(nnt_tfl_import *im, const nnt_tfl_file_tensor *tensor, nnt_tfl_form form,
                         bool fixed)
{
    nnt_tfl_forms *value = &im->values[tensor->index];
    fixed |= strncmp(tensor->name, NNT_TFL_CONSTANT_PREFIX, strlen(NNT_TFL_CONSTANT_PREFIX)) == 0;
    if (!value->names[value->form] && tensor->data)
        value->names[value->form] = nnt_tfl_stored(im, tensor, fixed);
    if (!value->names[value->form]) {
        nnt_tfl_refuse(im, "\"%s\" is read before anything writes it", tensor->name);
        return "";
    }
    if (!value->names[form])
        value->names[form] = converted(im, tensor, value->names[value->form], form);
    im->node = NULL; /* Its name is known now, so it must not change. */
    return value->names[form];
}

const char *nnt_tfl_in_form(nnt_tfl_import *im, const nnt_tfl_file_tensor *tensor,
                            nnt_tfl_form form)
{
    return fetch(im, tensor, form, false);
}

const char *nnt_tfl_take(nnt_tfl_import *im, size_t input, nnt_tfl_form form)
{
    return fetch(im, nnt_tfl_operand(im, input), form, false);
}

const char *nnt_tfl_take_term(nnt_tfl_import *im, size_t input, nnt_tfl_form form)
{
    const nnt_tfl_file_tensor *tensor = nnt_tfl_operand(im, input);
    return fetch(im, tensor, form, nnt_shape_count(&tensor->shape) == 1);
}

nnt_tfl_form nnt_tfl_shared_form(const nnt_tfl_import *im)
{
    for (size_t i = 0; i < im->op->n_inputs && im->op->outputs[0]->shape.rank == 4; i++) {
        if (nnt_tfl_has(im, i) && im->values[im->op->inputs[i]->index].form != NNT_TFL_AS_STATED)
            return NNT_TFL_CHANNELS_FIRST;
    }
    return NNT_TFL_AS_STATED;
}

nnt_tfl_numbers nnt_tfl_known(nnt_tfl_import *im, size_t input)
{
    const nnt_tfl_file_tensor *tensor = nnt_tfl_operand(im, input);
    nnt_tfl_numbers numbers = {.count = nnt_shape_count(&tensor->shape)};
    bool wide = tensor->type == NNT_TFL_INT64;
    bool integers = wide || tensor->type == NNT_TFL_INT32;
    if (im->failure.code || !integers || numbers.count > NNT_COUNT(numbers.items) ||
        (numbers.count && !tensor->data)) {
        nnt_tfl_refuse(im, "\"%s\" must be a short list of constant integers", tensor->name);
        return (nnt_tfl_numbers){0};
    }
    for (size_t i = 0; i < numbers.count; i++) {
        int32_t narrow = 0;
        int64_t number = 0;
        if (wide)
            memcpy(&number, tensor->data + i * sizeof number, sizeof number);
        else
            memcpy(&narrow, tensor->data + i * sizeof narrow, sizeof narrow);
        number += narrow;
        /* No axis is longer, and sums of these cannot overflow. */
        numbers.items[i] = number > INT32_MAX ? INT32_MAX : number < INT32_MIN ? INT32_MIN : number;
    }
    return numbers;
}

size_t nnt_tfl_axis(nnt_tfl_import *im, int64_t axis, size_t rank, nnt_tfl_form form)
{
    static const size_t channels_first[] = {0, 2, 3, 1};
    int64_t place = axis < 0 ? axis + (int64_t)rank : axis;
    if (place < 0 || place >= (int64_t)rank) {
        nnt_tfl_refuse(im, "found axis %" PRId64 ", but there are %zu axes", axis, rank);
        return 0;
    }
    return form == NNT_TFL_CHANNELS_FIRST && rank == 4 ? channels_first[place] : (size_t)place;
}

int64_t nnt_tfl_option(const nnt_tfl_import *im, size_t field, int64_t otherwise)
{
    return nnt_flat_integer(im->op->options, field, 4, otherwise);
}

int64_t nnt_tfl_byte_option(const nnt_tfl_import *im, size_t field)
{
    return nnt_flat_integer(im->op->options, field, 1, 0);
}

const char *nnt_tfl_clipped(nnt_tfl_import *im, const char *x, float low, float high)
{
    const char *from = nnt_tfl_real(im, low);
    return NNT_TFL_NODE(im, "Clip", x, from, nnt_tfl_real(im, high));
}

static const char *activated(nnt_tfl_import *im, const char *x)
{
    const nnt_tfl_traits *traits = &nnt_tfl_builtin_traits[im->op->builtin];
    int64_t activation = traits->fuses ? nnt_tfl_byte_option(im, traits->fused_field) : 0;
    switch (activation) {
    case NNT_TFL_FUSED_NONE:
        return x;
    case NNT_TFL_FUSED_RELU:
        return NNT_TFL_NODE(im, "Relu", x);
    case NNT_TFL_FUSED_RELU_N1_TO_1:
        return nnt_tfl_clipped(im, x, -1, 1);
    case NNT_TFL_FUSED_RELU6:
        return nnt_tfl_clipped(im, x, 0, 6);
    case NNT_TFL_FUSED_TANH:
        return NNT_TFL_NODE(im, "Tanh", x);
    default:
        nnt_tfl_refuse(im, "the fused activation %" PRId64 " is not supported", activation);
        return x;
    }
}

void nnt_tfl_give(nnt_tfl_import *im, size_t output, nnt_tfl_form form, const char *value)
{
    const nnt_tfl_file_tensor *tensor = im->op->outputs[output];
    nnt_tfl_forms *forms = &im->values[tensor->index];
    if (forms->names[forms->form] || tensor->data)
        nnt_tfl_refuse(im, "\"%s\" already has a value", tensor->name);
    if (form == NNT_TFL_CHANNELS_FIRST && tensor->shape.rank != 4)
        nnt_tfl_refuse(im, "its result is said to be %s, expected four axes",
                       NNT_SHAPE_TEXT(tensor->shape));
    value = activated(im, value);
    /* An output's name is for its stated form. Another image's goes to the form that a head wants.
     */
    bool takes_name = form == NNT_TFL_AS_STATED || !tensor->is_output;
    forms->form = form;
    forms->names[form] = takes_name ? nnt_tfl_named(im, value, tensor->name) : value;
    if (!takes_name)
        forms->names[NNT_TFL_AS_STATED] =
            nnt_tfl_named(im, converted(im, tensor, value, NNT_TFL_AS_STATED), tensor->name);
    if (tensor->short_name)
        nnt_tfl_named(im, NNT_TFL_NODE(im, "Identity", forms->names[form]), tensor->short_name);
}
