/* Turns a skeleton's messages into a network, in which names have become places. */
#include <search.h>
#include <string.h>

#include "engine/network/network_parts.h"

typedef struct {
    nnt_network *network;
    void *by_name; /* A search tree of the values. */
    nnt_error *err;
} builder;

static bool is_empty(const char *text)
{
    return !text || !*text;
}

static bool is_default_domain(const char *domain)
{
    return is_empty(domain) || strcmp(domain, "ai.onnx") == 0;
}

char *nnt_network_text(nnt_network *network, const char *text)
{
    text = text ? text : "";
    return nnt_region_copy(&network->region, text, strlen(text) + 1);
}

int nnt_network_new_array(nnt_network *network, const Nnt__Onnx__Tensor *tensor,
                          nnt_stored_array **out, nnt_error *err)
{
    nnt_stored_array *array = nnt_region_alloc(&network->region, 1, sizeof *array);
    if (!array)
        return nnt_fail_memory(err);
    NNT_TRY(nnt_stored_array_init(array, tensor, &network->region, err));
    if (!array->data && !nnt_stored_array_is_large(array))
        return nnt_fail(err, -EINVAL, "only large float tensors may lie outside a stored graph");
    *out = array;
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const nnt_network_value *)a)->name, ((const nnt_network_value *)b)->name);
}

static size_t look_up(const builder *b, const char *name)
{
    nnt_network_value key = {.name = name ? name : ""};
    nnt_network_value *const *found = tfind(&key, &b->by_name, compare_names);
    return found ? (size_t)(*found - b->network->values) : NNT_NO_VALUE;
}

static int define(builder *b, const char *name, size_t producer, size_t *place)
{
    if (is_empty(name))
        return nnt_fail(b->err, -EINVAL, "an input or initializer has no name");
    if (look_up(b, name) != NNT_NO_VALUE)
        return nnt_fail(b->err, -EINVAL, "the tensor \"%.200s\" is defined twice", name);
    nnt_network_value *value = &b->network->values[b->network->n_values];
    *value = (nnt_network_value){.name = nnt_network_text(b->network, name), .producer = producer};
    if (!value->name || !tsearch(value, &b->by_name, compare_names))
        return nnt_fail_memory(b->err);
    *place = b->network->n_values++;
    return 0;
}

static int use(builder *b, const char *name, size_t *place)
{
    *place = look_up(b, name);
    if (*place == NNT_NO_VALUE)
        return nnt_fail(b->err, -EINVAL, "nothing defines the tensor \"%.200s\"", name ? name : "");
    b->network->values[*place].n_readers++;
    return 0;
}

static int add_initializer(builder *b, const Nnt__Onnx__Tensor *tensor)
{
    size_t place;
    NNT_TRY(define(b, tensor->name, NNT_NO_VALUE, &place));
    nnt_stored_array *array;
    int rc = nnt_network_new_array(b->network, tensor, &array, b->err);
    if (rc < 0)
        return nnt_fail_within(b->err, rc, "tensor \"%.200s\"", tensor->name);
    array->is_initializer = true;
    b->network->values[place].stored = array;
    return 0;
}

static int read_port_shape(builder *b, const Nnt__Onnx__Shape *shape, nnt_network_port *port)
{
    if (shape->n_dim > NNT_MAX_RANK)
        return nnt_fail(b->err, -EINVAL, "it has %zu axes, and the limit is %d", shape->n_dim,
                        NNT_MAX_RANK);
    port->has_shape = true;
    port->shape.rank = shape->n_dim;
    for (size_t axis = 0; axis < shape->n_dim; axis++) {
        const Nnt__Onnx__Dimension *dim = shape->dim[axis];
        if (dim->dim_value > (int64_t)NNT_MAX_ELEMENTS)
            return nnt_fail(b->err, -EINVAL, "axis %zu is longer than %zu", axis, NNT_MAX_ELEMENTS);
        if (dim->dim_value > 0) {
            port->shape.dims[axis] = (size_t)dim->dim_value;
        } else if (!is_empty(dim->dim_param)) {
            port->axis_names[axis] = nnt_network_text(b->network, dim->dim_param);
            if (!port->axis_names[axis])
                return nnt_fail_memory(b->err);
        }
    }
    return 0;
}

static int read_port_type(builder *b, const Nnt__Onnx__Type *type, nnt_network_port *port)
{
    if (!type || !type->tensor_type)
        return nnt_fail(b->err, -EINVAL, "it is not a tensor");
    port->stored_type = type->tensor_type->elem_type;
    NNT_TRY(nnt_stored_type_element(port->stored_type, &port->element, b->err));
    return type->tensor_type->shape ? read_port_shape(b, type->tensor_type->shape, port) : 0;
}

static int add_input(builder *b, const Nnt__Onnx__ValueInfo *input)
{
    size_t place = look_up(b, input->name);
    if (place != NNT_NO_VALUE && b->network->values[place].stored)
        return 0;
    nnt_network_port *port = &b->network->inputs[b->network->n_inputs++];
    NNT_TRY(define(b, input->name, NNT_NO_VALUE, &port->value));
    int rc = read_port_type(b, input->type, port);
    return rc < 0 ? nnt_fail_within(b->err, rc, "input \"%.200s\"", input->name) : 0;
}

/* Lowering finds an output's type. If the file states one that we cannot hold, the operator that
 * makes it is refused then, along with the others. */
static int add_output(builder *b, const Nnt__Onnx__ValueInfo *output)
{
    nnt_network_port *port = &b->network->outputs[b->network->n_outputs++];
    int rc = read_port_type(b, output->type, port);
    if (rc == -ENOMEM)
        return rc;
    if (rc < 0)
        *port = (nnt_network_port){.stored_type = NNT_ONNX_FLOAT};
    rc = use(b, output->name, &port->value);
    return rc < 0 ? nnt_fail_within(b->err, rc, "the graph's outputs") : 0;
}

static const char *name_of(const Nnt__Onnx__Node *node)
{
    if (!is_empty(node->name))
        return node->name;
    for (size_t i = 0; i < node->n_output; i++) {
        if (!is_empty(node->output[i]))
            return node->output[i];
    }
    return "unnamed";
}

static int add_node(builder *b, const Nnt__Onnx__Node *from, size_t place)
{
    if (is_empty(from->op_type))
        return nnt_fail(b->err, -EINVAL, "it has no operator");
    nnt_region *region = &b->network->region;
    nnt_network_node *node = &b->network->nodes[place];
    node->name = nnt_network_text(b->network, name_of(from));
    node->type = is_default_domain(from->domain)
                     ? nnt_network_text(b->network, from->op_type)
                     : nnt_region_format(region, "%s.%s", from->domain, from->op_type);
    node->outputs = nnt_region_alloc(region, from->n_output, sizeof *node->outputs);
    if (!node->name || !node->type || !node->outputs)
        return nnt_fail_memory(b->err);
    node->n_outputs = from->n_output;
    for (size_t i = 0; i < from->n_output; i++) {
        node->outputs[i] = NNT_NO_VALUE;
        if (!is_empty(from->output[i]))
            NNT_TRY(define(b, from->output[i], place, &node->outputs[i]));
    }
    return nnt_network_read_attributes(b->network, from, node, b->err);
}

static int connect_node(builder *b, const Nnt__Onnx__Node *from, size_t place)
{
    nnt_network_node *node = &b->network->nodes[place];
    node->inputs = nnt_region_alloc(&b->network->region, from->n_input, sizeof *node->inputs);
    if (!node->inputs)
        return nnt_fail_memory(b->err);
    node->n_inputs = from->n_input;
    for (size_t i = 0; i < from->n_input; i++) {
        node->inputs[i] = NNT_NO_VALUE;
        if (!is_empty(from->input[i]))
            NNT_TRY(use(b, from->input[i], &node->inputs[i]));
    }
    return 0;
}

static int for_each_node(builder *b, const Nnt__Onnx__Graph *graph,
                         int (*step)(builder *b, const Nnt__Onnx__Node *from, size_t place))
{
    for (size_t place = 0; place < graph->n_node; place++) {
        int rc = step(b, graph->node[place], place);
        if (rc < 0)
            return nnt_fail_within(b->err, rc, "node \"%.200s\"", name_of(graph->node[place]));
    }
    return 0;
}

static int make_room(nnt_network *network, const Nnt__Onnx__Graph *graph, nnt_error *err)
{
    size_t n_values = graph->n_input + graph->n_initializer;
    for (size_t i = 0; i < graph->n_node; i++)
        n_values += graph->node[i]->n_output;

    nnt_region *region = &network->region;
    network->n_nodes = graph->n_node;
    network->nodes = nnt_region_alloc(region, graph->n_node, sizeof *network->nodes);
    network->values = nnt_region_alloc(region, n_values, sizeof *network->values);
    network->inputs = nnt_region_alloc(region, graph->n_input, sizeof *network->inputs);
    network->outputs = nnt_region_alloc(region, graph->n_output, sizeof *network->outputs);
    if (!network->nodes || !network->values || !network->inputs || !network->outputs)
        return nnt_fail_memory(err);
    return 0;
}

static int read_graph(builder *b, const Nnt__Onnx__Graph *graph)
{
    if (graph->n_sparse_initializer)
        return nnt_fail(b->err, -EINVAL, "sparse initializers are not supported");
    if (!graph->n_output)
        return nnt_fail(b->err, -EINVAL, "the graph has no outputs");
    NNT_TRY(make_room(b->network, graph, b->err));
    for (size_t i = 0; i < graph->n_initializer; i++)
        NNT_TRY(add_initializer(b, graph->initializer[i]));
    for (size_t i = 0; i < graph->n_input; i++)
        NNT_TRY(add_input(b, graph->input[i]));
    NNT_TRY(for_each_node(b, graph, add_node));
    NNT_TRY(for_each_node(b, graph, connect_node));
    for (size_t i = 0; i < graph->n_output; i++)
        NNT_TRY(add_output(b, graph->output[i]));
    return nnt_network_sort(b->network, b->err);
}

static int read_opset(nnt_network *network, const Nnt__Onnx__Model *model, nnt_error *err)
{
    for (size_t i = 0; i < model->n_opset_import; i++) {
        const Nnt__Onnx__OperatorSet *set = model->opset_import[i];
        if (is_default_domain(set->domain) && set->version > 0 && set->version <= INT32_MAX) {
            network->opset = (int)set->version;
            return 0;
        }
    }
    return nnt_fail(err, -EINVAL, "it names no opset of ONNX's own operators; is it cut short?");
}

int nnt_network_new(const void *skeleton, size_t size_bytes, nnt_network **out, nnt_error *err)
{
    NNT_AUTO_REGION parsed = {0};
    Nnt__Onnx__Model *model;
    NNT_TRY(nnt_network_parse(&nnt__onnx__model__descriptor, skeleton, size_bytes, &parsed, &model,
                              err));
    if (!model->graph)
        return nnt_fail(err, -EINVAL, "it holds no graph: it is cut short, or is no ONNX file");
    NNT_AUTO(nnt_network) network = nnt_calloc(1, sizeof *network);
    if (!network)
        return nnt_fail_memory(err);
    NNT_TRY(read_opset(network, model, err));
    network->revision = model->revision;

    builder b = {.network = network, .err = err};
    int rc = read_graph(&b, model->graph);
    nnt_tree_free(b.by_name);
    if (rc == 0)
        *out = NNT_MOVE(network);
    return rc;
}

void nnt_network_free(nnt_network *network)
{
    if (!network)
        return;
    nnt_region_clear(&network->region);
    free(network);
}

size_t nnt_network_find(const nnt_network *network, const char *name)
{
    for (size_t place = 0; place < network->n_values; place++) {
        if (strcmp(network->values[place].name, name) == 0)
            return place;
    }
    return NNT_NO_VALUE;
}
