/* Builds drafts. */
#include "engine/formats/onnx/draft.h"

#include <string.h>

void nnt_draft_clear(nnt_draft *draft)
{
    if (draft->source)
        nnt_graph_free(draft->source);
    free(draft->values);
    nnt_region_clear(&draft->region);
    *draft = (nnt_draft){0};
}

void *nnt_draft_alloc(nnt_draft *draft, size_t count, size_t size_bytes)
{
    void *memory = nnt_region_alloc(&draft->region, count, size_bytes);
    draft->out_of_memory |= !memory;
    return memory;
}

void nnt_draft_keep(nnt_draft *draft, nnt_draft_value *value)
{
    if (nnt_reserve(&draft->values, &draft->capacity, draft->count + 1, sizeof *draft->values) < 0)
        draft->out_of_memory = true;
    else
        draft->values[draft->count++] = value;
}

nnt_draft_value *nnt_draft_add(nnt_draft *draft, nnt_draft_value value)
{
    value.index = draft->n_made++;
    if (!value.name)
        value.name = nnt_region_format(&draft->region, "nnt/%zu", value.index);
    nnt_draft_value *copy = nnt_region_copy(&draft->region, &value, sizeof value);
    if (!copy || !value.name) {
        draft->out_of_memory = true;
        return &draft->placeholder;
    }
    nnt_draft_keep(draft, copy);
    return copy;
}

nnt_draft_value *nnt_draft_node(nnt_draft *draft, const char *op_type,
                                nnt_draft_value *const *inputs, size_t n_inputs)
{
    nnt_draft_value node = {.op_type = op_type};
    node.inputs = nnt_draft_alloc(draft, n_inputs + 1, sizeof *inputs);
    for (size_t i = 0; node.inputs && i < n_inputs; i++) {
        if (inputs[i])
            node.inputs[node.n_inputs++] = inputs[i];
    }
    return nnt_draft_add(draft, node);
}

static nnt_draft_value *attach(nnt_draft *draft, nnt_draft_value *node,
                               nnt_draft_attribute attribute)
{
    attribute.next = node->attributes;
    node->attributes = nnt_region_copy(&draft->region, &attribute, sizeof attribute);
    draft->out_of_memory |= !node->attributes;
    return node;
}

nnt_draft_value *nnt_draft_int(nnt_draft *draft, nnt_draft_value *node, const char *name,
                               size_t number)
{
    return attach(
        draft, node,
        (nnt_draft_attribute){name, NNT_ONNX_ATTRIBUTE_INT, .integers = {(int64_t)number}});
}

nnt_draft_value *nnt_draft_ints(nnt_draft *draft, nnt_draft_value *node, const char *name,
                                nnt_shape list)
{
    nnt_draft_attribute attribute = {name, NNT_ONNX_ATTRIBUTE_INTS, .count = list.rank};
    for (size_t i = 0; i < list.rank; i++)
        attribute.integers[i] = (int64_t)list.dims[i];
    return attach(draft, node, attribute);
}

nnt_draft_value *nnt_draft_float(nnt_draft *draft, nnt_draft_value *node, const char *name,
                                 float number)
{
    return attach(draft, node,
                  (nnt_draft_attribute){name, NNT_ONNX_ATTRIBUTE_FLOAT, .number = number});
}

nnt_draft_value *nnt_draft_floats(nnt_draft *draft, nnt_shape shape, const float *elements)
{
    return nnt_draft_add(
        draft, (nnt_draft_value){.type = NNT_ONNX_FLOAT, .shape = shape, .data = elements});
}

nnt_draft_value *nnt_draft_integers(nnt_draft *draft, size_t count, const int64_t *elements)
{
    return nnt_draft_add(
        draft,
        (nnt_draft_value){.type = NNT_ONNX_INT64, .shape = NNT_SHAPE(count), .data = elements});
}

nnt_draft_value *nnt_draft_list(nnt_draft *draft, nnt_shape list)
{
    int64_t *elements = nnt_draft_alloc(draft, NNT_MAX_RANK, sizeof *elements);
    for (size_t i = 0; elements && i < list.rank; i++)
        elements[i] = (int64_t)list.dims[i];
    return nnt_draft_integers(draft, list.rank, elements);
}

nnt_draft_value *nnt_draft_scalar(nnt_draft *draft, double number)
{
    float *element = nnt_draft_alloc(draft, 1, sizeof *element);
    if (element)
        *element = (float)number;
    return nnt_draft_floats(draft, (nnt_shape){0}, element);
}

nnt_draft_value *nnt_draft_cast(nnt_draft *draft, nnt_draft_value *x, nnt_onnx_data_type type)
{
    /* Integers and booleans are floats only for the ops that need them so. */
    bool is_cast = x->op_type && strcmp(x->op_type, "Cast") == 0 && x->n_inputs;
    if (is_cast && x->type == NNT_ONNX_FLOAT && x->inputs[0]->type == type)
        return x->inputs[0];
    nnt_draft_value *y = nnt_draft_int(draft, NNT_NODE(draft, "Cast", x), "to", type);
    y->type = type;
    return y;
}

nnt_draft_value *nnt_draft_reshape(nnt_draft *draft, nnt_draft_value *x, nnt_shape shape)
{
    if (x->op_type && strcmp(x->op_type, "Reshape") == 0 && x->n_inputs)
        x = x->inputs[0];
    nnt_draft_value *lengths = nnt_draft_list(draft, shape);
    lengths->infers_one = true;
    return NNT_NODE(draft, "Reshape", x, lengths);
}

nnt_draft_value *nnt_draft_transpose(nnt_draft *draft, nnt_draft_value *x, nnt_shape axes)
{
    return nnt_draft_ints(draft, NNT_NODE(draft, "Transpose", x), "perm", axes);
}

nnt_draft_value *nnt_draft_slice(nnt_draft *draft, nnt_draft_value *x, size_t axis, size_t start,
                                 size_t length)
{
    nnt_draft_value *starts = nnt_draft_list(draft, NNT_SHAPE(start));
    nnt_draft_value *ends = nnt_draft_list(draft, NNT_SHAPE(start + length));
    return NNT_NODE(draft, "Slice", x, starts, ends, nnt_draft_list(draft, NNT_SHAPE(axis)));
}

nnt_draft_value *nnt_draft_affine(nnt_draft *draft, nnt_draft_value *x, double scale, double shift)
{
    if (scale != 1)
        x = NNT_NODE(draft, "Mul", x, nnt_draft_scalar(draft, scale));
    return shift == 0 ? x : NNT_NODE(draft, "Add", x, nnt_draft_scalar(draft, shift));
}

void nnt_draft_mark_needed(nnt_draft *draft)
{
    for (size_t i = 0; i < draft->n_outputs; i++)
        draft->outputs[i]->needed = true;
    for (size_t n = draft->count; n-- > 0;) {
        const nnt_draft_value *value = draft->values[n];
        for (size_t i = 0; value->needed && i < value->n_inputs; i++)
            value->inputs[i]->needed = true;
    }
}

size_t nnt_draft_data_bytes(const nnt_draft_value *initializer)
{
    size_t element_bytes = initializer->type == NNT_ONNX_INT64 ? sizeof(int64_t) : sizeof(float);
    return nnt_shape_count(&initializer->shape) * element_bytes;
}
