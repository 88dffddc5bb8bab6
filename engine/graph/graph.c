/* Builds graphs, inferring each node's outputs as it is added. */
#include "engine/graph/graph.h"

#include <assert.h>
#include <string.h>

#include "base/checked.h"
#include "engine/ops/op.h"

nnt_graph *nnt_graph_new(void)
{
    nnt_graph *graph = nnt_calloc(1, sizeof *graph);
    if (graph) {
        graph->layer = "";
        graph->placeholder.type = nnt_type_of_floats(NNT_SHAPE(1, 1, 1, 1));
    }
    return graph;
}

void nnt_graph_free(nnt_graph *graph)
{
    if (graph)
        nnt_region_clear(&graph->region);
    free(graph);
}

int nnt_graph_status(const nnt_graph *graph, nnt_error *err)
{
    if (graph->failure.code && err)
        *err = graph->failure;
    return graph->failure.code;
}

nnt_tensor *nnt_graph_fail(nnt_graph *graph, const char *format, ...)
{
    if (!graph->failure.code) {
        va_list args;
        va_start(args, format);
        nnt_error_vset(&graph->failure, -EINVAL, format, args);
        va_end(args);
    }
    return &graph->placeholder;
}

nnt_tensor *nnt_graph_fail_memory(nnt_graph *graph)
{
    if (!graph->failure.code)
        nnt_error_set(&graph->failure, -ENOMEM, "out of memory for the graph");
    return &graph->placeholder;
}

void *nnt_graph_alloc(nnt_graph *graph, size_t count, size_t size_bytes)
{
    void *memory = nnt_region_alloc(&graph->region, count, size_bytes);
    if (!memory)
        nnt_graph_fail_memory(graph);
    return memory;
}

/* A copy of an array of `count` items, with room for `capacity`. */
static void *copy_array(nnt_graph *graph, const void *items, size_t count, size_t capacity,
                        size_t item_bytes)
{
    void *copy = nnt_graph_alloc(graph, capacity, item_bytes);
    if (copy && items)
        memcpy(copy, items, count * item_bytes);
    return copy;
}

static nnt_tensor *new_tensor(nnt_graph *graph, const nnt_type *type)
{
    if (nnt_shape_count(&type->shape) > NNT_MAX_ELEMENTS)
        return nnt_graph_fail(graph, "a tensor of shape %s is over the limit of %zu elements",
                              NNT_SHAPE_TEXT(type->shape), NNT_MAX_ELEMENTS);
    nnt_tensor *tensor = nnt_graph_alloc(graph, 1, sizeof *tensor);
    if (!tensor)
        return &graph->placeholder;
    tensor->id = graph->n_tensors++;
    tensor->type = *type;
    return tensor;
}

nnt_tensor *nnt_graph_variable(nnt_graph *graph, const nnt_variable *variable)
{
    if (variable->index >= graph->n_variables) {
        size_t capacity = 2 * variable->index + 1;
        nnt_tensor **grown =
            copy_array(graph, graph->variables, graph->n_variables, capacity, sizeof *grown);
        if (!grown)
            return &graph->placeholder;
        graph->variables = grown;
        graph->n_variables = capacity;
    }
    if (!graph->variables[variable->index]) {
        nnt_tensor *tensor = new_tensor(graph, &variable->type);
        if (graph->failure.code)
            return &graph->placeholder;
        tensor->variable = variable;
        graph->variables[variable->index] = tensor;
    }
    return graph->variables[variable->index];
}

void nnt_graph_keep(nnt_graph *graph, nnt_node *node)
{
    nnt_nodes *nodes = &graph->nodes;
    if (nodes->count == nodes->capacity) {
        size_t capacity = nnt_max(64, 2 * nodes->capacity);
        nnt_node **grown = copy_array(graph, nodes->items, nodes->count, capacity, sizeof *grown);
        if (!grown)
            return;
        nodes->items = grown;
        nodes->capacity = capacity;
    }
    nodes->items[nodes->count++] = node;
}

nnt_nodes nnt_graph_take_nodes(nnt_graph *graph)
{
    nnt_nodes nodes = graph->nodes;
    graph->nodes = (nnt_nodes){0};
    return nodes;
}

static void add_outputs(nnt_graph *graph, nnt_node *node)
{
    nnt_type types[NNT_MAX_NODE_OUTPUTS];
    int count = node->op->infer(node, types, &graph->failure);
    if (count < 0)
        return;
    node->outputs = nnt_graph_alloc(graph, (size_t)count, sizeof *node->outputs);
    for (int i = 0; i < count && !graph->failure.code; i++) {
        nnt_tensor *output = new_tensor(graph, &types[i]);
        if (output != &graph->placeholder)
            output->producer = node;
        node->outputs[node->n_outputs++] = output;
    }
}

nnt_tensor *nnt_graph_emit(nnt_graph *graph, const nnt_op_def *op, const void *attrs,
                           nnt_tensor *const *inputs, size_t n_inputs)
{
    for (size_t i = 0; i < n_inputs; i++) {
        const nnt_variable *variable = inputs[i] ? inputs[i]->variable : NULL;
        if (variable && variable->n_tiles)
            return nnt_graph_fail(graph, "%s is in tiles, which %s cannot take", variable->name,
                                  op->name);
    }
    nnt_node *node = nnt_graph_alloc(graph, 1, sizeof *node);
    if (graph->failure.code)
        return &graph->placeholder;
    assert(n_inputs == op->n_inputs || (op->flags & NNT_OP_VARIADIC));
    node->op = op;
    node->layer = graph->layer;
    node->attrs = copy_array(graph, attrs, 1, 1, op->attrs_bytes);
    node->inputs = copy_array(graph, inputs, n_inputs, n_inputs, sizeof *inputs);
    node->n_inputs = n_inputs;
    if (!graph->failure.code)
        add_outputs(graph, node);
    if (!graph->failure.code)
        nnt_graph_keep(graph, node);
    return graph->failure.code || !node->n_outputs ? &graph->placeholder : node->outputs[0];
}

nnt_tensor *nnt_tensor_sibling(nnt_tensor *first, size_t index)
{
    return first->producer ? first->producer->outputs[index] : first;
}

const nnt_tensor *nnt_tensor_root(const nnt_tensor *tensor)
{
    while (tensor->producer && (tensor->producer->op->flags & NNT_OP_VIEW))
        tensor = tensor->producer->inputs[0];
    return tensor;
}

size_t nnt_tensor_count(const nnt_tensor *tensor)
{
    return nnt_shape_count(&tensor->type.shape);
}
