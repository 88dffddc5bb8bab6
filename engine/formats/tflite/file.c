/* Parses and checks a TFLite file. */
#include "engine/formats/tflite/file.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "engine/formats/tflite/names.h"
#include "engine/network/network.h"
#include "engine/onnx/onnx.h"

enum {
    MAX_NAME_BYTES = 150,
    MAX_OPERANDS = 1 << 20, /* Of all operators together, which may share their lists. */
};

typedef struct {
    nnt_tfl_file *file;
    nnt_region *region;
    nnt_flat_table model, graph;
    size_t n_operands;
    nnt_error *err;
} parser;

nnt_tfl_element nnt_tfl_element_of(nnt_tfl_type type)
{
    static const nnt_tfl_element elements[] = {
        [NNT_TFL_FLOAT32] = {4, NNT_ONNX_FLOAT}, [NNT_TFL_FLOAT16] = {2, NNT_ONNX_FLOAT16},
        [NNT_TFL_INT32] = {4, NNT_ONNX_INT32},   [NNT_TFL_UINT8] = {1, NNT_ONNX_UINT8},
        [NNT_TFL_INT64] = {8, NNT_ONNX_INT64},   [NNT_TFL_BOOL] = {1, NNT_ONNX_BOOL},
    };
    return (size_t)type < NNT_COUNT(elements) ? elements[type] : (nnt_tfl_element){0};
}

/* A string field, shortened, with '_' for what is not printable ASCII. NULL if memory is out. */
static const char *read_name(const parser *p, nnt_flat_table table, size_t field)
{
    nnt_flat_vector bytes = nnt_flat_bytes(table, field);
    size_t length = nnt_min(bytes.count, MAX_NAME_BYTES);
    char *name = nnt_region_alloc(p->region, length + 1, 1);
    for (size_t i = 0; name && i < length; i++) {
        uint8_t byte = p->file->reader.data[bytes.at + i];
        name[i] = (char)(byte >= ' ' && byte <= '~' ? byte : '_');
    }
    return name;
}

static int read_shape(const parser *p, nnt_flat_vector dims, nnt_tfl_file_tensor *tensor)
{
    if (dims.count > NNT_MAX_RANK)
        return nnt_fail(p->err, -EINVAL, "tensor \"%s\" has %zu axes, and the limit is %d",
                        tensor->name, dims.count, NNT_MAX_RANK);
    tensor->shape.rank = dims.count;
    for (size_t axis = 0; axis < dims.count; axis++) {
        int32_t length = nnt_flat_int32_at(dims, axis);
        if (length < 0)
            return nnt_fail(p->err, -EINVAL, "tensor \"%s\" has an axis of length %" PRId32,
                            tensor->name, length);
        tensor->shape.dims[axis] = (size_t)length;
    }
    if (nnt_shape_count(&tensor->shape) > NNT_MAX_ELEMENTS)
        return nnt_fail(p->err, -EINVAL, "tensor \"%s\" is too large: %s", tensor->name,
                        NNT_SHAPE_TEXT(tensor->shape));
    return 0;
}

static unsigned read_dynamic_axes(nnt_flat_table tensor, size_t rank)
{
    nnt_flat_vector signature = nnt_flat_list(tensor, NNT_TFL_TENSOR_SHAPE_SIGNATURE);
    unsigned axes = 0;
    for (size_t axis = 0; axis < nnt_min(rank, signature.count); axis++)
        axes |= (unsigned)(nnt_flat_int32_at(signature, axis) < 0) << axis;
    return axes;
}

static void find_data(const parser *p, nnt_flat_table table, nnt_tfl_file_tensor *tensor)
{
    nnt_flat_reader *reader = &p->file->reader;
    size_t index = (size_t)nnt_flat_integer(table, NNT_TFL_TENSOR_BUFFER, 4, 0);
    if (!index)
        return;
    nnt_flat_table buffer =
        nnt_flat_table_at(nnt_flat_list(p->model, NNT_TFL_MODEL_BUFFERS), index);
    nnt_flat_vector inside = nnt_flat_bytes(buffer, NNT_TFL_BUFFER_DATA);
    uint64_t at = inside.at;
    uint64_t size_bytes = inside.count;
    if (!size_bytes) {
        at = (uint64_t)nnt_flat_integer(buffer, NNT_TFL_BUFFER_OFFSET, 8, 0);
        size_bytes = at > 1 ? (uint64_t)nnt_flat_integer(buffer, NNT_TFL_BUFFER_SIZE, 8, 0) : 0;
    }
    if (at > reader->size_bytes || size_bytes > reader->size_bytes - at) {
        reader->damaged = true;
    } else if (size_bytes) {
        tensor->data = reader->data + at;
        tensor->size_bytes = (size_t)size_bytes;
    }
}

static int read_tensors(const parser *p)
{
    nnt_tfl_file *file = p->file;
    nnt_flat_vector list = nnt_flat_list(p->graph, NNT_TFL_SUBGRAPH_TENSORS);
    if (list.count > NNT_NETWORK_MAX_VALUES)
        return nnt_fail(p->err, -EINVAL, "it has %zu tensors, and the limit is %d", list.count,
                        NNT_NETWORK_MAX_VALUES);
    file->tensors = nnt_region_alloc(p->region, list.count, sizeof *file->tensors);
    if (!file->tensors)
        return nnt_fail_memory(p->err);
    file->n_tensors = list.count;
    for (size_t i = 0; i < list.count; i++) {
        nnt_flat_table table = nnt_flat_table_at(list, i);
        nnt_tfl_file_tensor *tensor = &file->tensors[i];
        tensor->index = i;
        tensor->type = (nnt_tfl_type)(uint8_t)nnt_flat_integer(table, NNT_TFL_TENSOR_TYPE, 1, 0);
        tensor->name = read_name(p, table, NNT_TFL_TENSOR_NAME);
        if (!tensor->name)
            return nnt_fail_memory(p->err);
        NNT_TRY(read_shape(p, nnt_flat_list(table, NNT_TFL_TENSOR_SHAPE), tensor));
        tensor->dynamic_axes = read_dynamic_axes(table, tensor->shape.rank);
        find_data(p, table, tensor);
    }
    return 0;
}

static int find_tensor(const parser *p, int64_t index, nnt_tfl_file_tensor **out)
{
    if (index < 0 || (uint64_t)index >= p->file->n_tensors)
        return nnt_fail(p->err, -EINVAL, "it refers to tensor %" PRId64 ", but has only %zu", index,
                        p->file->n_tensors);
    *out = &p->file->tensors[index];
    return 0;
}

static int read_operands(parser *p, nnt_flat_vector list, bool optional, nnt_tfl_file_tensor ***out,
                         size_t *count)
{
    p->n_operands += list.count;
    if (p->n_operands > MAX_OPERANDS)
        return nnt_fail(p->err, -EINVAL, "its operators have more than %d operands", MAX_OPERANDS);
    if (!list.count && !optional)
        return nnt_fail(p->err, -EINVAL, "a list of inputs or outputs is empty");
    *out = nnt_region_alloc(p->region, list.count, sizeof **out);
    if (!*out)
        return nnt_fail_memory(p->err);
    *count = list.count;
    for (size_t i = 0; i < list.count; i++) {
        int32_t index = nnt_flat_int32_at(list, i);
        if (!optional || index != NNT_TFL_NO_TENSOR)
            NNT_TRY(find_tensor(p, index, &(*out)[i]));
    }
    return 0;
}

static int read_operator(parser *p, nnt_flat_table table, nnt_tfl_file_operator *op)
{
    size_t index = (size_t)nnt_flat_integer(table, NNT_TFL_OPERATOR_CODE, 4, 0);
    nnt_flat_table code = nnt_flat_table_at(nnt_flat_list(p->model, NNT_TFL_MODEL_CODES), index);
    int64_t narrow = nnt_flat_integer(code, NNT_TFL_CODE_NARROW, 1, 0);
    int64_t wide = nnt_flat_integer(code, NNT_TFL_CODE_WIDE, 4, 0);
    op->builtin = narrow > wide ? narrow : wide;
    if (op->builtin == NNT_TFL_CUSTOM)
        op->type = read_name(p, code, NNT_TFL_CODE_CUSTOM);
    else if (op->builtin >= 0 && op->builtin < NNT_TFL_N_BUILTINS)
        op->type = nnt_tfl_builtin_names[op->builtin];
    else
        op->type = nnt_region_format(p->region, "builtin %" PRId64, op->builtin);
    if (!op->type)
        return nnt_fail_memory(p->err);
    op->options = nnt_flat_child(table, NNT_TFL_OPERATOR_OPTIONS);
    NNT_TRY(read_operands(p, nnt_flat_list(table, NNT_TFL_OPERATOR_INPUTS), true, &op->inputs,
                          &op->n_inputs));
    nnt_flat_vector outputs = nnt_flat_list(table, NNT_TFL_OPERATOR_OUTPUTS);
    if (!outputs.count)
        return nnt_fail(p->err, -ENOTSUP, "the operator %s gives no result", op->type);
    return read_operands(p, outputs, false, &op->outputs, &op->n_outputs);
}

static int read_operators(parser *p)
{
    nnt_tfl_file *file = p->file;
    nnt_flat_vector list = nnt_flat_list(p->graph, NNT_TFL_SUBGRAPH_OPERATORS);
    if (list.count > NNT_NETWORK_MAX_NODES)
        return nnt_fail(p->err, -EINVAL, "it has %zu operators, and the limit is %d", list.count,
                        NNT_NETWORK_MAX_NODES);
    file->operators = nnt_region_alloc(p->region, list.count, sizeof *file->operators);
    if (!file->operators)
        return nnt_fail_memory(p->err);
    file->n_operators = list.count;
    for (size_t i = 0; i < list.count; i++)
        NNT_TRY(read_operator(p, nnt_flat_table_at(list, i), &file->operators[i]));
    return 0;
}

/* A signature has the names that the model's author chose. */
static int name_ports(const parser *p, nnt_flat_vector ports)
{
    for (size_t i = 0; i < nnt_min(ports.count, p->file->n_tensors); i++) {
        nnt_flat_table port = nnt_flat_table_at(ports, i);
        nnt_tfl_file_tensor *tensor;
        NNT_TRY(find_tensor(p, nnt_flat_integer(port, NNT_TFL_PORT_TENSOR, 4, 0), &tensor));
        tensor->name = read_name(p, port, NNT_TFL_PORT_NAME);
        if (!tensor->name)
            return nnt_fail_memory(p->err);
    }
    return 0;
}

static int read_ports(parser *p)
{
    nnt_tfl_file *file = p->file;
    NNT_TRY(read_operands(p, nnt_flat_list(p->graph, NNT_TFL_SUBGRAPH_INPUTS), false, &file->inputs,
                          &file->n_inputs));
    NNT_TRY(read_operands(p, nnt_flat_list(p->graph, NNT_TFL_SUBGRAPH_OUTPUTS), false,
                          &file->outputs, &file->n_outputs));
    nnt_flat_vector signatures = nnt_flat_list(p->model, NNT_TFL_MODEL_SIGNATURES);
    if (!signatures.count)
        return 0;
    nnt_flat_table first = nnt_flat_table_at(signatures, 0);
    if (nnt_flat_integer(first, NNT_TFL_SIGNATURE_SUBGRAPH, 4, 0) != 0)
        return 0;
    NNT_TRY(name_ports(p, nnt_flat_list(first, NNT_TFL_SIGNATURE_INPUTS)));
    return name_ports(p, nnt_flat_list(first, NNT_TFL_SIGNATURE_OUTPUTS));
}

/* Where the file states a result's shape, an input that only computes it is not needed. */
static bool only_gives_shape(const nnt_tfl_file_operator *op, size_t input)
{
    switch (op->builtin) {
    case NNT_TFL_TRANSPOSE_CONV:
        return input == 0;
    case NNT_TFL_RESIZE_BILINEAR:
    case NNT_TFL_RESIZE_NEAREST_NEIGHBOR:
        return input == 1;
    case NNT_TFL_RESHAPE:
    case NNT_TFL_BROADCAST_TO:
        return input == 1 && !op->outputs[0]->dynamic_axes;
    default:
        return false;
    }
}

static void mark_needed(const nnt_tfl_file *file)
{
    for (size_t i = 0; i < file->n_inputs; i++)
        file->inputs[i]->needed = true;
    for (size_t i = 0; i < file->n_outputs; i++) {
        file->outputs[i]->needed = true;
        file->outputs[i]->is_output = true;
    }
    for (size_t n = file->n_operators; n-- > 0;) {
        nnt_tfl_file_operator *op = &file->operators[n];
        for (size_t i = 0; i < op->n_outputs; i++)
            op->needed |= op->outputs[i]->needed;
        for (size_t i = 0; op->needed && i < op->n_inputs; i++) {
            if (op->inputs[i] && !only_gives_shape(op, i))
                op->inputs[i]->needed = true;
        }
    }
}

static int check_tensor(const parser *p, const nnt_tfl_file_tensor *tensor)
{
    nnt_flat_vector list = nnt_flat_list(p->graph, NNT_TFL_SUBGRAPH_TENSORS);
    nnt_flat_table table = nnt_flat_table_at(list, tensor->index);
    nnt_flat_table quantization = nnt_flat_child(table, NNT_TFL_TENSOR_QUANTIZATION);
    bool is_float = tensor->type == NNT_TFL_FLOAT32 || tensor->type == NNT_TFL_FLOAT16;
    if (!is_float && nnt_flat_list(quantization, NNT_TFL_QUANTIZATION_SCALE).count)
        return nnt_fail(p->err, -ENOTSUP,
                        "tensor \"%s\" is quantised; convert the model with float32 or float16 "
                        "weights",
                        tensor->name);
    if (nnt_flat_child(table, NNT_TFL_TENSOR_SPARSITY).at)
        return nnt_fail(p->err, -ENOTSUP, "tensor \"%s\" is sparse, expected dense", tensor->name);
    uint64_t element_bytes = nnt_tfl_element_of(tensor->type).bytes;
    if (!element_bytes)
        return nnt_fail(p->err, -ENOTSUP,
                        "tensor \"%s\" has type %d, expected float32, float16, int32, int64, uint8 "
                        "or bool",
                        tensor->name, tensor->type);
    if (tensor->data && tensor->size_bytes != element_bytes * nnt_shape_count(&tensor->shape))
        return nnt_fail(p->err, -EINVAL,
                        "tensor \"%s\" has %zu bytes, which do not fit its shape %s", tensor->name,
                        tensor->size_bytes, NNT_SHAPE_TEXT(tensor->shape));
    return 0;
}

static int parse(parser *p)
{
    nnt_tfl_file *file = p->file;
    p->model = nnt_flat_root(&file->reader);
    int64_t version = nnt_flat_integer(p->model, NNT_TFL_MODEL_VERSION, 4, 0);
    if (version != NNT_TFL_SCHEMA_VERSION)
        return nnt_fail(p->err, -EINVAL, "found schema version %" PRId64 ", expected %d", version,
                        NNT_TFL_SCHEMA_VERSION);
    p->graph = nnt_flat_table_at(nnt_flat_list(p->model, NNT_TFL_MODEL_SUBGRAPHS), 0);
    NNT_TRY(read_tensors(p));
    NNT_TRY(read_ports(p));
    NNT_TRY(nnt_tfl_make_names_unique(p->file, p->region, p->err));
    NNT_TRY(read_operators(p));
    mark_needed(file);
    for (size_t i = 0; i < file->n_tensors; i++) {
        if (file->tensors[i].needed)
            NNT_TRY(check_tensor(p, &file->tensors[i]));
    }
    return 0;
}

int nnt_tfl_file_status(const nnt_tfl_file *file, int rc, nnt_error *err)
{
    if (file->reader.damaged)
        return nnt_fail(err, -EINVAL,
                        "it is truncated or damaged: a part lies outside its %zu bytes",
                        file->reader.size_bytes);
    return rc;
}

int nnt_tfl_file_parse(nnt_tfl_file *file, nnt_region *region, nnt_error *err)
{
    const nnt_flat_reader *reader = &file->reader;
    if (reader->size_bytes < 8 || memcmp(reader->data + 4, NNT_TFL_IDENTIFIER, 4) != 0)
        return nnt_fail(err, -EINVAL, "it is not a TFLite file: it lacks the mark \"%s\"",
                        NNT_TFL_IDENTIFIER);
    parser p = {.file = file, .region = region, .err = err};
    return nnt_tfl_file_status(file, parse(&p), err);
}
