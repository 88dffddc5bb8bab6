/* Builds the messages of an ONNX graph. Their strings are borrowed, and never changed. */
#include "engine/formats/tflite/import.h"

#include <inttypes.h>
#include <string.h>

#include "engine/network/network.h"

enum {
    MAX_ATTRIBUTES = 8
};

void nnt_tfl_refuse(nnt_tfl_import *im, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!im->failure.code)
        nnt_error_vset(&im->failure, -EINVAL, format, args);
    va_end(args);
}

static void *checked(nnt_tfl_import *im, void *memory)
{
    if (!memory && !im->failure.code)
        nnt_error_set(&im->failure, -ENOMEM, "out of memory");
    return memory;
}

void *nnt_tfl_room(nnt_tfl_import *im, size_t count, size_t size_bytes)
{
    return im->failure.code ? NULL : checked(im, nnt_region_alloc(im->region, count, size_bytes));
}

static void *copy_of(nnt_tfl_import *im, const void *data, size_t size_bytes)
{
    return im->failure.code ? NULL : checked(im, nnt_region_copy(im->region, data, size_bytes));
}

/* Makes room for one more in a list of the graph. */
static bool extend(nnt_tfl_import *im, void *list, size_t *capacity, size_t count)
{
    if (count >= NNT_NETWORK_MAX_VALUES)
        nnt_tfl_refuse(im, "it makes more than %d values", NNT_NETWORK_MAX_VALUES);
    if (nnt_reserve(list, capacity, count + 1, sizeof(void *)) < 0)
        checked(im, NULL);
    return !im->failure.code;
}

static char *new_name(nnt_tfl_import *im)
{
    char *name = checked(im, nnt_region_format(im->region, "#%zu", im->n_names++));
    return name ? name : "";
}

const char *nnt_tfl_node(nnt_tfl_import *im, const char *type, const char *const *inputs,
                         size_t n_inputs)
{
    Nnt__Onnx__Graph *graph = &im->graph;
    Nnt__Onnx__Node node = NNT__ONNX__NODE__INIT;
    char *output = new_name(im);
    node.op_type = (char *)type;
    node.input = n_inputs ? copy_of(im, inputs, n_inputs * sizeof *inputs) : NULL;
    node.n_input = n_inputs;
    node.output = copy_of(im, &output, sizeof output);
    node.n_output = 1;
    node.attribute = nnt_tfl_room(im, MAX_ATTRIBUTES, sizeof *node.attribute);
    im->node = copy_of(im, &node, sizeof node);
    if (extend(im, &graph->node, &im->nodes_capacity, graph->n_node))
        graph->node[graph->n_node++] = im->node;
    return output;
}

static void add_attribute(nnt_tfl_import *im, const char *name, nnt_onnx_attribute_type type,
                          Nnt__Onnx__Attribute *attribute)
{
    attribute->name = (char *)name;
    attribute->has_type = true;
    attribute->type = (int32_t)type;
    Nnt__Onnx__Attribute *copy = copy_of(im, attribute, sizeof *attribute);
    if (copy)
        im->node->attribute[im->node->n_attribute++] = copy;
}

void nnt_tfl_set_integer(nnt_tfl_import *im, const char *name, int64_t value)
{
    Nnt__Onnx__Attribute attribute = NNT__ONNX__ATTRIBUTE__INIT;
    attribute.has_i = true;
    attribute.i = value;
    add_attribute(im, name, NNT_ONNX_ATTRIBUTE_INT, &attribute);
}

void nnt_tfl_set_integers(nnt_tfl_import *im, const char *name, nnt_tfl_numbers values)
{
    Nnt__Onnx__Attribute attribute = NNT__ONNX__ATTRIBUTE__INIT;
    attribute.ints = copy_of(im, values.items, values.count * sizeof *values.items);
    attribute.n_ints = values.count;
    add_attribute(im, name, NNT_ONNX_ATTRIBUTE_INTS, &attribute);
}

void nnt_tfl_set_real(nnt_tfl_import *im, const char *name, float value)
{
    Nnt__Onnx__Attribute attribute = NNT__ONNX__ATTRIBUTE__INIT;
    attribute.has_f = true;
    attribute.f = value;
    add_attribute(im, name, NNT_ONNX_ATTRIBUTE_FLOAT, &attribute);
}

void nnt_tfl_set_string(nnt_tfl_import *im, const char *name, const char *value)
{
    Nnt__Onnx__Attribute attribute = NNT__ONNX__ATTRIBUTE__INIT;
    attribute.has_s = true;
    attribute.s = (ProtobufCBinaryData){strlen(value), (uint8_t *)value};
    add_attribute(im, name, NNT_ONNX_ATTRIBUTE_STRING, &attribute);
}

nnt_tfl_numbers nnt_tfl_sizes(const nnt_shape *shape)
{
    nnt_tfl_numbers sizes = {.count = shape->rank};
    for (size_t axis = 0; axis < shape->rank; axis++)
        sizes.items[axis] = (int64_t)shape->dims[axis];
    return sizes;
}

static Nnt__Onnx__Tensor tensor_of(nnt_tfl_import *im, int type, nnt_shape shape, const void *data,
                                   size_t size_bytes)
{
    Nnt__Onnx__Tensor tensor = NNT__ONNX__TENSOR__INIT;
    nnt_tfl_numbers sizes = nnt_tfl_sizes(&shape);
    tensor.dims = copy_of(im, sizes.items, sizes.count * sizeof *sizes.items);
    tensor.n_dims = sizes.count;
    tensor.has_data_type = true;
    tensor.data_type = type;
    tensor.has_raw_data = true;
    tensor.raw_data = (ProtobufCBinaryData){size_bytes, (uint8_t *)data};
    return tensor;
}

static const char *add_initializer(nnt_tfl_import *im, Nnt__Onnx__Tensor tensor, const char *name)
{
    Nnt__Onnx__Graph *graph = &im->graph;
    tensor.name = (char *)name;
    Nnt__Onnx__Tensor *copy = copy_of(im, &tensor, sizeof tensor);
    if (extend(im, &graph->initializer, &im->initializers_capacity, graph->n_initializer))
        graph->initializer[graph->n_initializer++] = copy;
    return name;
}

const char *nnt_tfl_real(nnt_tfl_import *im, float value)
{
    const void *data = copy_of(im, &value, sizeof value);
    return add_initializer(im, tensor_of(im, NNT_ONNX_FLOAT, (nnt_shape){0}, data, sizeof value),
                           new_name(im));
}

const char *nnt_tfl_list(nnt_tfl_import *im, nnt_tfl_numbers values)
{
    size_t size_bytes = values.count * sizeof *values.items;
    const void *data = copy_of(im, values.items, size_bytes);
    return add_initializer(
        im, tensor_of(im, NNT_ONNX_INT64, NNT_SHAPE(values.count), data, size_bytes), new_name(im));
}

const char *nnt_tfl_reshaped(nnt_tfl_import *im, const char *x, nnt_shape shape)
{
    return NNT_TFL_NODE(im, "Reshape", x, nnt_tfl_list(im, nnt_tfl_sizes(&shape)));
}

const char *nnt_tfl_transposed(nnt_tfl_import *im, const char *x, nnt_tfl_numbers axes)
{
    const char *y = NNT_TFL_NODE(im, "Transpose", x);
    nnt_tfl_set_integers(im, "perm", axes);
    return y;
}

static Nnt__Onnx__Entry *entry_of(nnt_tfl_import *im, const char *key, char *value)
{
    Nnt__Onnx__Entry entry = NNT__ONNX__ENTRY__INIT;
    entry.key = (char *)key;
    entry.value = checked(im, value);
    return copy_of(im, &entry, sizeof entry);
}

static void leave_in_file(nnt_tfl_import *im, Nnt__Onnx__Tensor *tensor)
{
    ProtobufCBinaryData raw = tensor->raw_data;
    uint64_t offset_bytes = im->file_offset_bytes + (uint64_t)(raw.data - im->file->reader.data);
    Nnt__Onnx__Entry *entries[] = {
        entry_of(im, "location", ""),
        entry_of(im, "offset", nnt_region_format(im->region, "%" PRIu64, offset_bytes)),
        entry_of(im, "length", nnt_region_format(im->region, "%zu", raw.len)),
    };
    tensor->external_data = copy_of(im, entries, sizeof entries);
    tensor->n_external_data = NNT_COUNT(entries);
    tensor->has_data_location = true;
    tensor->data_location = NNT_ONNX_EXTERNAL;
    tensor->has_raw_data = false;
}

const char *nnt_tfl_stored(nnt_tfl_import *im, const nnt_tfl_file_tensor *tensor, bool fixed)
{
    Nnt__Onnx__Tensor message = tensor_of(im, nnt_tfl_element_of(tensor->type).onnx_type,
                                          tensor->shape, tensor->data, tensor->size_bytes);
    bool is_float = tensor->type == NNT_TFL_FLOAT32 || tensor->type == NNT_TFL_FLOAT16;
    if (!is_float || !fixed) {
        if (is_float && nnt_shape_count(&tensor->shape) > NNT_NETWORK_INLINE_FLOATS)
            leave_in_file(im, &message);
        return add_initializer(im, message, tensor->name);
    }
    const char *value = nnt_tfl_node(im, "Constant", NULL, 0);
    Nnt__Onnx__Attribute attribute = NNT__ONNX__ATTRIBUTE__INIT;
    attribute.t = copy_of(im, &message, sizeof message);
    add_attribute(im, "value", NNT_ONNX_ATTRIBUTE_TENSOR, &attribute);
    return nnt_tfl_named(im, value, tensor->name);
}

const char *nnt_tfl_named(nnt_tfl_import *im, const char *value, const char *name)
{
    if (!im->failure.code && (!im->node || im->node->output[0] != value))
        NNT_TFL_NODE(im, "Identity", value);
    if (!im->failure.code)
        im->node->output[0] = (char *)name;
    im->node = NULL;
    return name;
}

static Nnt__Onnx__Shape *shape_message(nnt_tfl_import *im, const nnt_shape *shape)
{
    Nnt__Onnx__Dimension *dims[NNT_MAX_RANK];
    for (size_t axis = 0; axis < shape->rank; axis++) {
        Nnt__Onnx__Dimension dim = NNT__ONNX__DIMENSION__INIT;
        dim.has_dim_value = true;
        dim.dim_value = (int64_t)shape->dims[axis];
        dims[axis] = copy_of(im, &dim, sizeof dim);
    }
    Nnt__Onnx__Shape message = NNT__ONNX__SHAPE__INIT;
    message.dim = copy_of(im, dims, shape->rank * sizeof *dims);
    message.n_dim = shape->rank;
    return copy_of(im, &message, sizeof message);
}

Nnt__Onnx__ValueInfo **nnt_tfl_ports(nnt_tfl_import *im, nnt_tfl_file_tensor *const *tensors,
                                     size_t count)
{
    Nnt__Onnx__ValueInfo **ports = nnt_tfl_room(im, count, sizeof *ports);
    for (size_t i = 0; ports && i < count; i++) {
        Nnt__Onnx__TensorType tensor_type = NNT__ONNX__TENSOR_TYPE__INIT;
        tensor_type.has_elem_type = true;
        tensor_type.elem_type = nnt_tfl_element_of(tensors[i]->type).onnx_type;
        tensor_type.shape = shape_message(im, &tensors[i]->shape);
        Nnt__Onnx__Type type = NNT__ONNX__TYPE__INIT;
        type.tensor_type = copy_of(im, &tensor_type, sizeof tensor_type);
        Nnt__Onnx__ValueInfo port = NNT__ONNX__VALUE_INFO__INIT;
        port.name = (char *)tensors[i]->name;
        port.type = copy_of(im, &type, sizeof type);
        ports[i] = copy_of(im, &port, sizeof port);
    }
    return ports;
}
