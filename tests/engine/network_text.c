/* Turns text into an ONNX model. */
#include "tests/engine/network_text.h"

#include <ctype.h>

#include "engine/onnx/onnx.h"

enum {
    MAX_ITEMS = 64,
    OPSET = 18,
};

static nnt_region region;

static void *allocate(size_t count, size_t size_bytes)
{
    void *memory = nnt_region_alloc(&region, count, size_bytes);
    assert_non_null(memory);
    return memory;
}

static void *new_message(const ProtobufCMessageDescriptor *type)
{
    void *message = allocate(1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

#define NEW(type) new_message(&nnt__onnx__##type##__descriptor)

/* Gives the next place in a repeated field. */
#define NEXT(message, field)                                                                       \
    ((message)->field =                                                                            \
         (message)->field ? (message)->field : allocate(MAX_ITEMS, sizeof(int64_t)),               \
     &(message)->field[(message)->n_##field++])

static void add_input(Nnt__Onnx__Graph *graph, char *name, char *dims, int data_type)
{
    Nnt__Onnx__ValueInfo *input = *NEXT(graph, input) = NEW(value_info);
    input->name = name;
    input->type = NEW(type);
    Nnt__Onnx__TensorType *type = input->type->tensor_type = NEW(tensor_type);
    type->has_elem_type = true;
    type->elem_type = data_type;
    type->shape = NEW(shape);
    for (char *item; (item = strsep(&dims, ","));) {
        Nnt__Onnx__Dimension *dim = *NEXT(type->shape, dim) = NEW(dimension);
        dim->has_dim_value = isdigit((unsigned char)*item) != 0;
        dim->dim_value = strtol(item, NULL, 10);
        dim->dim_param = isalpha((unsigned char)*item) ? item : NULL;
    }
}

static Nnt__Onnx__Tensor *add_initializer(Nnt__Onnx__Graph *graph, char *name, int data_type)
{
    Nnt__Onnx__Tensor *tensor = *NEXT(graph, initializer) = NEW(tensor);
    tensor->name = name;
    tensor->has_data_type = true;
    tensor->data_type = data_type;
    return tensor;
}

static void add_weight(Nnt__Onnx__Graph *graph, char *name, char *dims)
{
    Nnt__Onnx__Tensor *tensor = add_initializer(graph, name, NNT_ONNX_FLOAT);
    tensor->n_float_data = 1;
    for (char *item; (item = strsep(&dims, ","));)
        tensor->n_float_data *= (size_t)(*NEXT(tensor, dims) = strtol(item, NULL, 10));
    tensor->float_data = allocate(tensor->n_float_data, sizeof(float));
}

static char *add_literal(Nnt__Onnx__Graph *graph, char *text)
{
    char *name = nnt_region_format(&region, "literal%zu", graph->n_initializer);
    Nnt__Onnx__Tensor *tensor = add_initializer(graph, name, NNT_ONNX_INT64);
    bool is_list = *text++ == '[';
    for (char *item; (item = strsep(&text, ","));)
        *NEXT(tensor, int64_data) = strtol(item, NULL, 10);
    if (is_list)
        *NEXT(tensor, dims) = (int64_t)tensor->n_int64_data;
    return name;
}

static void add_attribute(Nnt__Onnx__Node *node, char *text)
{
    Nnt__Onnx__Attribute *attribute = *NEXT(node, attribute) = NEW(attribute);
    attribute->name = strsep(&text, "=");
    attribute->has_type = true;
    attribute->has_s = isalpha((unsigned char)*text) != 0;
    attribute->type = attribute->has_s ? NNT_ONNX_ATTRIBUTE_STRING : NNT_ONNX_ATTRIBUTE_INTS;
    attribute->s = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    for (char *item; !attribute->has_s && (item = strsep(&text, ","));)
        *NEXT(attribute, ints) = strtol(item, NULL, 10);
}

static void add_node(Nnt__Onnx__Graph *graph, char *outputs, char **rest)
{
    Nnt__Onnx__Node *node = *NEXT(graph, node) = NEW(node);
    for (char *name; (name = strsep(&outputs, ","));)
        *NEXT(node, output) = name;
    node->name = node->output[0];
    node->op_type = strtok_r(NULL, " ", rest);
    for (char *word; (word = strtok_r(NULL, " ", rest));) {
        if (strchr(word, '='))
            add_attribute(node, word);
        else
            *NEXT(node, input) = strchr("[#", *word) ? add_literal(graph, word) : word;
    }
}

static void add_statement(Nnt__Onnx__Model *model, char *rest)
{
    Nnt__Onnx__Graph *graph = model->graph;
    char *first = strtok_r(NULL, " ", &rest);
    if (!first)
        return;
    char *second = strtok_r(NULL, " ", &rest);
    if (strcmp(second, "=") == 0) {
        add_node(graph, first, &rest);
    } else if (strcmp(first, "output") == 0) {
        Nnt__Onnx__ValueInfo *output = *NEXT(graph, output) = NEW(value_info);
        output->name = second;
    } else if (strcmp(first, "revision") == 0) {
        model->has_revision = true;
        model->revision = (uint32_t)strtoul(second, NULL, 10);
    } else if (strcmp(first, "weight") == 0) {
        add_weight(graph, second, rest);
    } else {
        add_input(graph, second, rest, strcmp(first, "input") ? NNT_ONNX_INT64 : NNT_ONNX_FLOAT);
    }
}

static nnt_skeleton skeleton_of(const char *network, nnt_region *owner)
{
    Nnt__Onnx__Model *model = NEW(model);
    Nnt__Onnx__OperatorSet *opset = *NEXT(model, opset_import) = NEW(operator_set);
    model->has_ir_version = opset->has_version = true;
    model->ir_version = 8;
    opset->version = OPSET;
    model->graph = NEW(graph);
    char *text = nnt_region_format(&region, "%s", network);
    while (text)
        add_statement(model, strsep(&text, ";"));
    uint8_t *bytes = nnt_region_alloc(owner, nnt__onnx__model__get_packed_size(model), 1);
    assert_non_null(bytes);
    nnt_skeleton skeleton = {bytes, nnt__onnx__model__pack(model, bytes)};
    nnt_region_clear(&region);
    return skeleton;
}

int network_text_read(const char *network, const char *settings, nnt_model **out, nnt_error *err)
{
    NNT_AUTO_REGION bytes = {0};
    NNT_AUTO_FREE char *text = nnt_format("[net] backbone=n.onnx %s", settings);
    nnt_description *description = harness_description(text);
    nnt_description_find(description, "net")->network = skeleton_of(network, &bytes);
    return nnt_model_new(description, NULL, out, err);
}

nnt_model *network_text_model(const char *network, const char *settings)
{
    nnt_model *model = NULL;
    nnt_error err;
    if (network_text_read(network, settings, &model, &err) < 0)
        fail_msg("%s: %s", network, err.message);
    return model;
}
