/* Writes a draft. Protocol buffers may be joined end to end, so the graph goes out a field at a
 * time, and weights pass through a small block. */
#include "engine/formats/onnx/draft.h"

#include <string.h>

#include "base/checked.h"

enum {
    IR_VERSION = 8,
    OPSET = 17,
    FIELD_GRAPH = 7,
    FIELD_NODE = 1,
    FIELD_INITIALIZER = 5,
    FIELD_INPUT = 11,
    FIELD_OUTPUT = 12,
    FIELD_RAW_DATA = 9,
    WIRE_LENGTH = 2,
    MAX_HEADER_BYTES = 11,
    MAX_ATTRIBUTES = 8,
    BLOCK_ELEMENTS = 4096,
    BUFFER_BYTES = 32768,
};

/* The graph goes through twice, since its length comes first. */
typedef struct {
    ProtobufCBuffer base;
    const nnt_machine *machine;
    const nnt_writer *writer; /* NULL while it only measures. */
    uint64_t total_bytes;
    uint8_t pending[BUFFER_BYTES];
    size_t n_pending;
    int rc;
    nnt_error *err;
} sink;

static void flush(sink *out)
{
    if (out->rc == 0 && out->n_pending)
        out->rc = nnt_write(out->writer, out->pending, out->n_pending, out->err);
    out->n_pending = 0;
}

static void append(ProtobufCBuffer *buffer, size_t size_bytes, const uint8_t *data)
{
    sink *out = (sink *)buffer;
    out->total_bytes += size_bytes;
    for (size_t done = 0; out->writer && done < size_bytes;) {
        size_t some = nnt_min(size_bytes - done, sizeof out->pending - out->n_pending);
        memcpy(out->pending + out->n_pending, data + done, some);
        out->n_pending += some;
        done += some;
        if (out->n_pending == sizeof out->pending)
            flush(out);
    }
}

static size_t encode_header(unsigned field, uint64_t length, uint8_t header[MAX_HEADER_BYTES])
{
    size_t used = 0;
    header[used++] = (uint8_t)(field << 3 | WIRE_LENGTH);
    for (; length >= 0x80; length >>= 7)
        header[used++] = (uint8_t)(length | 0x80);
    header[used++] = (uint8_t)length;
    return used;
}

/* A field that holds `message`, and so many more bytes that the caller adds. */
static void put_field(sink *out, unsigned field, const ProtobufCMessage *message, uint64_t more)
{
    uint8_t header[MAX_HEADER_BYTES];
    uint64_t length = protobuf_c_message_get_packed_size(message) + more;
    append(&out->base, encode_header(field, length, header), header);
    protobuf_c_message_pack_to_buffer(message, &out->base);
}

static void put_variable(sink *out, const nnt_variable *variable)
{
    size_t total = nnt_shape_count(&variable->type.shape);
    float block[BLOCK_ELEMENTS];
    uint16_t halves[BLOCK_ELEMENTS];
    for (size_t first = 0; first < total && out->rc == 0; first += BLOCK_ELEMENTS) {
        size_t count = nnt_min(BLOCK_ELEMENTS, total - first);
        nnt_arena_read(out->machine->arena, variable, first, count, block);
        if (variable->half) {
            out->machine->kernels->half->pack(count, block, halves);
            out->machine->kernels->half->unpack(count, halves, block);
        }
        append(&out->base, count * sizeof *block, (const uint8_t *)block);
    }
}

static void put_initializer(sink *out, const nnt_draft_value *value)
{
    int64_t dims[NNT_MAX_RANK];
    for (size_t i = 0; i < value->shape.rank; i++)
        dims[i] = (int64_t)value->shape.dims[i];
    Nnt__Onnx__Tensor tensor = NNT__ONNX__TENSOR__INIT;
    tensor.name = (char *)value->name;
    tensor.dims = dims;
    tensor.n_dims = value->shape.rank;
    tensor.has_data_type = true;
    tensor.data_type = (int32_t)value->type;

    uint8_t header[MAX_HEADER_BYTES];
    size_t data_bytes = nnt_draft_data_bytes(value);
    size_t header_bytes = encode_header(FIELD_RAW_DATA, data_bytes, header);
    put_field(out, FIELD_INITIALIZER, &tensor.base, header_bytes + data_bytes);
    append(&out->base, header_bytes, header);
    if (!out->writer)
        out->total_bytes += data_bytes;
    else if (value->variable)
        put_variable(out, value->variable);
    else
        append(&out->base, data_bytes, value->data);
}

static Nnt__Onnx__Attribute attribute_of(nnt_draft_attribute *ours)
{
    Nnt__Onnx__Attribute attribute = NNT__ONNX__ATTRIBUTE__INIT;
    attribute.name = (char *)ours->name;
    attribute.has_type = true;
    attribute.type = (int32_t)ours->type;
    attribute.has_f = ours->type == NNT_ONNX_ATTRIBUTE_FLOAT;
    attribute.f = ours->number;
    attribute.has_i = ours->type == NNT_ONNX_ATTRIBUTE_INT;
    attribute.i = ours->integers[0];
    attribute.ints = ours->integers;
    attribute.n_ints = ours->count;
    return attribute;
}

static void put_node(sink *out, const nnt_draft_value *value)
{
    NNT_AUTO_FREE char **inputs = nnt_calloc(value->n_inputs, sizeof *inputs);
    if (!inputs) {
        out->rc = nnt_fail_memory(out->err);
        return;
    }
    for (size_t i = 0; i < value->n_inputs; i++)
        inputs[i] = (char *)value->inputs[i]->name;
    char *output = (char *)value->name;
    Nnt__Onnx__Attribute attributes[MAX_ATTRIBUTES];
    Nnt__Onnx__Attribute *pointers[MAX_ATTRIBUTES];
    Nnt__Onnx__Node node = NNT__ONNX__NODE__INIT;
    node.op_type = (char *)value->op_type;
    node.input = inputs;
    node.n_input = value->n_inputs;
    node.output = &output;
    node.n_output = 1;
    node.attribute = pointers;
    for (nnt_draft_attribute *ours = value->attributes; ours; ours = ours->next) {
        attributes[node.n_attribute] = attribute_of(ours);
        pointers[node.n_attribute] = &attributes[node.n_attribute];
        node.n_attribute++;
    }
    put_field(out, FIELD_NODE, &node.base, 0);
}

static void put_port(sink *out, unsigned field, const nnt_draft_value *port, bool dynamic_batch)
{
    Nnt__Onnx__Dimension dims[NNT_MAX_RANK];
    Nnt__Onnx__Dimension *pointers[NNT_MAX_RANK];
    for (size_t i = 0; i < port->shape.rank; i++) {
        bool dynamic = dynamic_batch && i == 0;
        dims[i] = (Nnt__Onnx__Dimension)NNT__ONNX__DIMENSION__INIT;
        dims[i].dim_param = dynamic ? (char *)"batch" : NULL;
        dims[i].has_dim_value = !dynamic;
        dims[i].dim_value = (int64_t)port->shape.dims[i];
        pointers[i] = &dims[i];
    }
    Nnt__Onnx__Shape shape = NNT__ONNX__SHAPE__INIT;
    shape.dim = pointers;
    shape.n_dim = port->shape.rank;
    Nnt__Onnx__TensorType tensor = NNT__ONNX__TENSOR_TYPE__INIT;
    tensor.has_elem_type = true;
    tensor.elem_type = (int32_t)port->type;
    tensor.shape = &shape;
    Nnt__Onnx__Type type = NNT__ONNX__TYPE__INIT;
    type.tensor_type = &tensor;
    Nnt__Onnx__ValueInfo info = NNT__ONNX__VALUE_INFO__INIT;
    info.name = (char *)port->name;
    info.type = &type;
    put_field(out, field, &info.base, 0);
}

static void put_graph(sink *out, const nnt_draft *draft)
{
    for (size_t i = 0; i < draft->count && out->rc == 0; i++) {
        const nnt_draft_value *value = draft->values[i];
        if (value->needed && value->op_type)
            put_node(out, value);
        else if (value->needed && (value->data || value->variable))
            put_initializer(out, value);
    }
    for (size_t i = 0; i < draft->n_inputs; i++)
        put_port(out, FIELD_INPUT, draft->inputs[i], draft->dynamic_batch);
    for (size_t i = 0; i < draft->n_outputs; i++)
        put_port(out, FIELD_OUTPUT, draft->outputs[i], draft->dynamic_batch);
}

/* All that comes before the graph's contents. */
static void put_start(sink *out, uint64_t graph_bytes)
{
    Nnt__Onnx__OperatorSet opset = NNT__ONNX__OPERATOR_SET__INIT;
    opset.has_version = true;
    opset.version = OPSET;
    Nnt__Onnx__OperatorSet *opsets = &opset;
    Nnt__Onnx__Model model = NNT__ONNX__MODEL__INIT;
    model.has_ir_version = true;
    model.ir_version = IR_VERSION;
    model.producer_name = (char *)"nnt";
    model.opset_import = &opsets;
    model.n_opset_import = 1;
    protobuf_c_message_pack_to_buffer(&model.base, &out->base);
    Nnt__Onnx__Graph graph = NNT__ONNX__GRAPH__INIT;
    graph.name = (char *)"model";
    put_field(out, FIELD_GRAPH, &graph.base, graph_bytes);
}

int nnt_draft_write(nnt_draft *draft, const nnt_machine *machine, const nnt_writer *writer,
                    nnt_error *err)
{
    if (draft->out_of_memory)
        return nnt_fail_memory(err);
    sink out = {.base = {append}, .machine = machine, .err = err};
    put_graph(&out, draft);
    uint64_t graph_bytes = out.total_bytes;
    put_start(&out, graph_bytes);
    if (out.total_bytes > INT32_MAX)
        return nnt_fail(err, -EFBIG,
                        "an ONNX file holds under 2 GiB, and this model takes more; export it as "
                        ".safetensors");
    out.writer = writer;
    put_start(&out, graph_bytes);
    put_graph(&out, draft);
    flush(&out);
    return out.rc;
}
