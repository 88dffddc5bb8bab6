/* Adds tensors and operators to a TFLite graph. */
#include "engine/formats/tflite/graph.h"

#include <string.h>

void nnt_tfl_graph_clear(nnt_tfl_graph *graph)
{
    free(graph->tensors.items);
    free(graph->weights.items);
    free(graph->inputs.items);
    free(graph->outputs.items);
    nnt_region_clear(&graph->region);
}

static nnt_tfl_tensor *placeholder(nnt_tfl_graph *graph)
{
    graph->placeholder = (nnt_tfl_tensor){.shape = NNT_SHAPE(1, 1, 1, 1)};
    return &graph->placeholder;
}

nnt_tfl_tensor *nnt_tfl_fail(nnt_tfl_graph *graph, int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!graph->failure.code)
        nnt_error_vset(&graph->failure, code, format, args);
    va_end(args);
    return placeholder(graph);
}

void *nnt_tfl_alloc(nnt_tfl_graph *graph, size_t count, size_t size_bytes)
{
    void *memory = graph->failure.code ? NULL : nnt_region_alloc(&graph->region, count, size_bytes);
    if (!memory)
        nnt_tfl_fail(graph, -ENOMEM, "out of memory");
    return memory;
}

void nnt_tfl_append(nnt_tfl_graph *graph, nnt_tfl_tensors *list, nnt_tfl_tensor *tensor)
{
    if (nnt_reserve(&list->items, &list->capacity, list->count + 1, sizeof *list->items) < 0)
        nnt_tfl_fail(graph, -ENOMEM, "out of memory");
    else
        list->items[list->count++] = tensor;
}

nnt_tfl_tensor *nnt_tfl_tensor_new(nnt_tfl_graph *graph, nnt_tfl_type type, nnt_shape shape)
{
    nnt_tfl_tensor *tensor = nnt_tfl_alloc(graph, 1, sizeof *tensor);
    if (!tensor)
        return placeholder(graph);
    *tensor = (nnt_tfl_tensor){.shape = shape, .type = type};
    nnt_tfl_append(graph, &graph->tensors, tensor);
    return tensor;
}

nnt_tfl_tensor *nnt_tfl_viewed(nnt_tfl_graph *graph, nnt_tfl_type type, nnt_shape shape,
                               const nnt_tfl_view *view)
{
    for (size_t i = 0; view->variable && i < graph->weights.count; i++) {
        nnt_tfl_tensor *known = graph->weights.items[i];
        if (nnt_tfl_view_equal(&known->view, view) && nnt_shape_equal(&known->shape, &shape))
            return known;
    }
    nnt_tfl_tensor *tensor = nnt_tfl_tensor_new(graph, type, shape);
    if (graph->failure.code)
        return tensor;
    tensor->view = *view;
    if (view->variable)
        nnt_tfl_append(graph, &graph->weights, tensor);
    return tensor;
}

nnt_tfl_tensor *nnt_tfl_variable(nnt_tfl_graph *graph, const nnt_variable *variable)
{
    const nnt_variable *whole = variable->whole;
    nnt_tfl_view source = {.variable = whole ? whole : variable};
    for (size_t i = 0; whole && whole->tiles[i] != variable; i++)
        source.first += nnt_shape_count(&whole->tiles[i]->type.shape);
    nnt_tfl_view view = nnt_tfl_view_in_order(source, variable->type.shape);
    return nnt_tfl_viewed(graph, NNT_TFL_FLOAT32, view.shape, &view);
}

nnt_tfl_tensor *nnt_tfl_constant(nnt_tfl_graph *graph, nnt_tfl_type type, nnt_shape shape,
                                 const void *elements)
{
    nnt_tfl_view view = nnt_tfl_view_in_order((nnt_tfl_view){.memory = elements}, shape);
    return nnt_tfl_viewed(graph, type, shape, &view);
}

nnt_tfl_tensor *nnt_tfl_filled(nnt_tfl_graph *graph, nnt_shape shape, float value)
{
    size_t count = nnt_shape_count(&shape);
    float *elements = nnt_tfl_alloc(graph, count, sizeof *elements);
    for (size_t i = 0; elements && i < count; i++)
        elements[i] = value;
    return nnt_tfl_constant(graph, NNT_TFL_FLOAT32, shape, elements);
}

nnt_tfl_tensor *nnt_tfl_scalar(nnt_tfl_graph *graph, double value)
{
    return nnt_tfl_filled(graph, (nnt_shape){0}, (float)value);
}

nnt_tfl_tensor *nnt_tfl_integers(nnt_tfl_graph *graph, nnt_shape shape, const size_t *values)
{
    size_t count = nnt_shape_count(&shape);
    int32_t *elements = nnt_tfl_alloc(graph, count, sizeof *elements);
    for (size_t i = 0; elements && i < count; i++)
        elements[i] = (int32_t)values[i];
    return nnt_tfl_constant(graph, NNT_TFL_INT32, shape, elements);
}

static nnt_tfl_type result_type(nnt_tfl_builtin builtin, nnt_tfl_tensor *const *inputs)
{
    switch (builtin) {
    case NNT_TFL_EQUAL:
    case NNT_TFL_NOT_EQUAL:
    case NNT_TFL_LESS:
    case NNT_TFL_LESS_EQUAL:
    case NNT_TFL_GREATER:
    case NNT_TFL_GREATER_EQUAL:
        return NNT_TFL_BOOL;
    case NNT_TFL_ARG_MAX:
    case NNT_TFL_ARG_MIN:
        return NNT_TFL_INT32;
    case NNT_TFL_SELECT_V2:
    case NNT_TFL_TRANSPOSE_CONV:
        return inputs[1]->type;
    default:
        return inputs[0]->type;
    }
}

nnt_tfl_tensor *nnt_tfl_emit(nnt_tfl_graph *graph, nnt_tfl_builtin builtin, nnt_tfl_options options,
                             nnt_shape shape, nnt_tfl_tensor *const *inputs, size_t n_inputs)
{
    nnt_tfl_operator *op = nnt_tfl_alloc(graph, 1, sizeof *op);
    nnt_tfl_tensor **copies = nnt_tfl_alloc(graph, n_inputs, sizeof *copies);
    if (!op || !copies)
        return placeholder(graph);
    memcpy(copies, inputs, n_inputs * sizeof *copies);
    nnt_tfl_tensor *y = nnt_tfl_tensor_new(graph, result_type(builtin, inputs), shape);
    *op = (nnt_tfl_operator){builtin, options, graph->layer, copies, n_inputs, y};
    y->producer = op;
    return y;
}
