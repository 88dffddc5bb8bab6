/* Writes a TFLite file: first its tables, which are built in memory, and then the constants. */
#include "engine/formats/tflite/graph.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/checked.h"
#include "engine/formats/flatbuffer.h"

#define FIELDS_TO(last) ((2U << (last)) - 1)

enum {
    DATA_ALIGNMENT = 16,
    GROUPED_CONV_VERSION = 6,
};

typedef struct {
    const nnt_tfl_graph *graph;
    nnt_flat_writer flat;
    size_t n_operators;
    size_t n_constants;
    /* By builtin. The version is 0 for one that is not used. */
    uint32_t versions[NNT_TFL_N_BUILTINS];
    uint32_t codes[NNT_TFL_N_BUILTINS];
    size_t n_codes;
    size_t *data_links; /* By constant. */
} file;

static uint32_t version_of(const nnt_tfl_operator *op)
{
    if (op->builtin == NNT_TFL_CONV_2D &&
        op->inputs[0]->shape.dims[3] != op->inputs[1]->shape.dims[3])
        return GROUPED_CONV_VERSION;
    return (uint32_t)nnt_max(nnt_tfl_builtin_traits[op->builtin].version, 1);
}

static void survey(file *out)
{
    for (size_t i = 0; i < out->graph->tensors.count; i++) {
        const nnt_tfl_tensor *tensor = out->graph->tensors.items[i];
        const nnt_tfl_operator *op = tensor->producer;
        out->n_constants += nnt_tfl_is_constant(tensor);
        if (!op)
            continue;
        out->n_operators++;
        if (!out->versions[op->builtin])
            out->codes[op->builtin] = (uint32_t)out->n_codes++;
        out->versions[op->builtin] = (uint32_t)nnt_max(out->versions[op->builtin], version_of(op));
    }
}

static void add_codes(file *out, size_t link)
{
    size_t list = nnt_flat_add_list(&out->flat, link, NULL, out->n_codes);
    for (uint32_t builtin = 0; builtin < NNT_TFL_N_BUILTINS; builtin++) {
        uint32_t fields[] = {
            [NNT_TFL_CODE_NARROW] =
                (uint32_t)nnt_min(builtin, NNT_TFL_PLACEHOLDER_FOR_GREATER_OP_CODES),
            [NNT_TFL_CODE_VERSION] = out->versions[builtin],
            [NNT_TFL_CODE_WIDE] = builtin,
        };
        if (out->versions[builtin])
            nnt_flat_add_table(&out->flat, nnt_flat_slot(list, out->codes[builtin]), fields,
                               NNT_COUNT(fields), ~(1U << NNT_TFL_CODE_CUSTOM));
    }
}

static void add_name(file *out, size_t link, const nnt_tfl_tensor *tensor)
{
    const nnt_variable *variable = tensor->view.variable;
    char made[256];
    if (tensor->producer)
        snprintf(made, sizeof made, "%.200s/%" PRId32, tensor->producer->layer, tensor->index);
    else
        snprintf(made, sizeof made, NNT_TFL_CONSTANT_PREFIX "%" PRId32, tensor->index);
    const char *name = variable && variable->role == NNT_WEIGHT ? variable->name : made;
    nnt_flat_add_string(&out->flat, link, tensor->name ? tensor->name : name);
}

static void add_tensor(file *out, size_t link, const nnt_tfl_tensor *tensor, size_t buffer)
{
    uint32_t fields[NNT_TFL_TENSOR_NAME + 1] = {
        [NNT_TFL_TENSOR_TYPE] = tensor->type,
        [NNT_TFL_TENSOR_BUFFER] = (uint32_t)buffer,
    };
    size_t table = nnt_flat_add_table(&out->flat, link, fields, NNT_COUNT(fields), UINT32_MAX);
    int32_t dims[NNT_MAX_RANK] = {0};
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
        dims[axis] = (int32_t)tensor->shape.dims[axis];
    nnt_flat_add_list(&out->flat, nnt_flat_slot(table, NNT_TFL_TENSOR_SHAPE), dims,
                      tensor->shape.rank);
    add_name(out, nnt_flat_slot(table, NNT_TFL_TENSOR_NAME), tensor);
}

/* Buffer 0 is empty, and the constants have the rest in order. */
static void add_tensors(file *out, size_t link)
{
    const nnt_tfl_tensors *tensors = &out->graph->tensors;
    size_t list = nnt_flat_add_list(&out->flat, link, NULL, tensors->count);
    size_t buffers = 0;
    for (size_t i = 0; i < tensors->count; i++) {
        size_t buffer = nnt_tfl_is_constant(tensors->items[i]) ? ++buffers : 0;
        add_tensor(out, nnt_flat_slot(list, i), tensors->items[i], buffer);
    }
}

static void add_indices(file *out, size_t link, nnt_tfl_tensor *const *tensors, size_t count)
{
    NNT_AUTO_FREE int32_t *indices = nnt_calloc(count, sizeof *indices);
    if (!indices)
        out->flat.failed = true;
    for (size_t i = 0; indices && i < count; i++)
        indices[i] = tensors[i] ? tensors[i]->index : NNT_TFL_NO_TENSOR;
    nnt_flat_add_list(&out->flat, link, indices, count);
}

static void add_operator(file *out, size_t link, const nnt_tfl_operator *op)
{
    uint32_t options_type = nnt_tfl_builtin_traits[op->builtin].options_type;
    uint32_t fields[NNT_TFL_OPERATOR_OPTIONS + 1] = {
        [NNT_TFL_OPERATOR_CODE] = out->codes[op->builtin],
        [NNT_TFL_OPERATOR_OPTIONS_TYPE] = options_type,
    };
    uint32_t present = options_type ? UINT32_MAX : FIELDS_TO(NNT_TFL_OPERATOR_OUTPUTS);
    size_t table = nnt_flat_add_table(&out->flat, link, fields, NNT_COUNT(fields), present);
    add_indices(out, nnt_flat_slot(table, NNT_TFL_OPERATOR_INPUTS), op->inputs, op->n_inputs);
    add_indices(out, nnt_flat_slot(table, NNT_TFL_OPERATOR_OUTPUTS), &op->output, 1);
    if (options_type)
        nnt_flat_add_table(&out->flat, nnt_flat_slot(table, NNT_TFL_OPERATOR_OPTIONS),
                           op->options.fields, op->options.count, UINT32_MAX);
}

static void add_operators(file *out, size_t link)
{
    const nnt_tfl_tensors *tensors = &out->graph->tensors;
    size_t list = nnt_flat_add_list(&out->flat, link, NULL, out->n_operators);
    size_t done = 0;
    for (size_t i = 0; i < tensors->count; i++) {
        if (tensors->items[i]->producer)
            add_operator(out, nnt_flat_slot(list, done++), tensors->items[i]->producer);
    }
}

/* A list of one table, whose fields are links or zeros. */
static size_t add_only_table(file *out, size_t link, size_t n_fields, uint32_t present)
{
    size_t list = nnt_flat_add_list(&out->flat, link, NULL, 1);
    return nnt_flat_add_table(&out->flat, list, NULL, n_fields, present);
}

static void add_subgraph(file *out, size_t link)
{
    const nnt_tfl_graph *graph = out->graph;
    size_t table = add_only_table(out, link, NNT_TFL_SUBGRAPH_NAME + 1, UINT32_MAX);
    add_tensors(out, nnt_flat_slot(table, NNT_TFL_SUBGRAPH_TENSORS));
    add_indices(out, nnt_flat_slot(table, NNT_TFL_SUBGRAPH_INPUTS), graph->inputs.items,
                graph->inputs.count);
    add_indices(out, nnt_flat_slot(table, NNT_TFL_SUBGRAPH_OUTPUTS), graph->outputs.items,
                graph->outputs.count);
    add_operators(out, nnt_flat_slot(table, NNT_TFL_SUBGRAPH_OPERATORS));
    nnt_flat_add_string(&out->flat, nnt_flat_slot(table, NNT_TFL_SUBGRAPH_NAME), "main");
}

static void add_ports(file *out, size_t link, const nnt_tfl_tensors *ports)
{
    size_t list = nnt_flat_add_list(&out->flat, link, NULL, ports->count);
    for (size_t i = 0; i < ports->count; i++) {
        uint32_t fields[] = {[NNT_TFL_PORT_TENSOR] = (uint32_t)ports->items[i]->index};
        size_t table = nnt_flat_add_table(&out->flat, nnt_flat_slot(list, i), fields,
                                          NNT_COUNT(fields), UINT32_MAX);
        add_name(out, nnt_flat_slot(table, NNT_TFL_PORT_NAME), ports->items[i]);
    }
}

static void add_signature(file *out, size_t link)
{
    size_t table = add_only_table(out, link, NNT_TFL_SIGNATURE_KEY + 1, UINT32_MAX);
    add_ports(out, nnt_flat_slot(table, NNT_TFL_SIGNATURE_INPUTS), &out->graph->inputs);
    add_ports(out, nnt_flat_slot(table, NNT_TFL_SIGNATURE_OUTPUTS), &out->graph->outputs);
    nnt_flat_add_string(&out->flat, nnt_flat_slot(table, NNT_TFL_SIGNATURE_KEY), "serving_default");
}

static void add_buffers(file *out, size_t link)
{
    size_t list = nnt_flat_add_list(&out->flat, link, NULL, 1 + out->n_constants);
    nnt_flat_add_table(&out->flat, list, NULL, 0, 0);
    for (size_t i = 0; i < out->n_constants; i++)
        out->data_links[i] = nnt_flat_add_table(&out->flat, nnt_flat_slot(list, 1 + i), NULL, 1, 1);
}

static void add_model(file *out)
{
    nnt_flat_begin(&out->flat, NNT_TFL_IDENTIFIER);
    uint32_t fields[NNT_TFL_MODEL_SIGNATURES + 1] = {
        [NNT_TFL_MODEL_VERSION] = NNT_TFL_SCHEMA_VERSION,
    };
    uint32_t present = FIELDS_TO(NNT_TFL_MODEL_BUFFERS) | 1U << NNT_TFL_MODEL_SIGNATURES;
    size_t table = nnt_flat_add_table(&out->flat, 0, fields, NNT_COUNT(fields), present);
    add_codes(out, nnt_flat_slot(table, NNT_TFL_MODEL_CODES));
    add_subgraph(out, nnt_flat_slot(table, NNT_TFL_MODEL_SUBGRAPHS));
    nnt_flat_add_string(&out->flat, nnt_flat_slot(table, NNT_TFL_MODEL_DESCRIPTION), "nnt");
    add_signature(out, nnt_flat_slot(table, NNT_TFL_MODEL_SIGNATURES));
    add_buffers(out, nnt_flat_slot(table, NNT_TFL_MODEL_BUFFERS));
}

static uint64_t data_bytes(const nnt_tfl_tensor *constant)
{
    return (uint64_t)nnt_shape_count(&constant->shape) * sizeof(float);
}

/* From the end of what came before to aligned data. It ends with the data's length. */
static size_t lead_bytes(uint64_t end)
{
    return DATA_ALIGNMENT - (size_t)(end % DATA_ALIGNMENT);
}

static int link_data(file *out, nnt_error *err)
{
    const nnt_tfl_tensors *tensors = &out->graph->tensors;
    uint64_t end = out->flat.size_bytes;
    size_t done = 0;
    for (size_t i = 0; i < tensors->count; i++) {
        if (!nnt_tfl_is_constant(tensors->items[i]))
            continue;
        end += lead_bytes(end);
        nnt_flat_link(&out->flat, out->data_links[done++], (size_t)end - sizeof(uint32_t));
        end += data_bytes(tensors->items[i]);
    }
    if (end >= INT32_MAX)
        return nnt_fail(err, -EFBIG, "it would take %" PRIu64 " MiB, and the limit is 2047 MiB",
                        end >> 20);
    return 0;
}

static int write_data(const file *out, const nnt_writer *writer, nnt_error *err)
{
    const nnt_tfl_tensors *tensors = &out->graph->tensors;
    uint64_t end = out->flat.size_bytes;
    for (size_t i = 0; i < tensors->count; i++) {
        const nnt_tfl_tensor *tensor = tensors->items[i];
        if (!nnt_tfl_is_constant(tensor))
            continue;
        uint32_t lead[DATA_ALIGNMENT / sizeof(uint32_t)] = {0};
        lead[lead_bytes(end) / sizeof *lead - 1] = (uint32_t)data_bytes(tensor);
        NNT_TRY(nnt_write(writer, lead, lead_bytes(end), err));
        NNT_TRY(nnt_tfl_view_write(out->graph->arena, &tensor->view, writer, err));
        end += lead_bytes(end) + data_bytes(tensor);
    }
    return 0;
}

static int write_tables(const nnt_flat_writer *flat, const nnt_writer *writer, nnt_error *err)
{
    const size_t piece_bytes = 16384;
    for (size_t done = 0; done < flat->size_bytes; done += piece_bytes) {
        size_t length = nnt_min(piece_bytes, flat->size_bytes - done);
        NNT_TRY(nnt_write(writer, flat->data + done, length, err));
    }
    return 0;
}

int nnt_tfl_write(const nnt_tfl_graph *graph, const nnt_writer *writer, nnt_error *err)
{
    file out = {.graph = graph};
    survey(&out);
    NNT_AUTO_FREE size_t *data_links = nnt_calloc(out.n_constants, sizeof *data_links);
    if (!data_links)
        return nnt_fail_memory(err);
    out.data_links = data_links;
    add_model(&out);
    int rc = out.flat.failed ? nnt_fail_memory(err) : link_data(&out, err);
    if (rc == 0)
        rc = write_tables(&out.flat, writer, err);
    free(out.flat.data);
    return rc < 0 ? rc : write_data(&out, writer, err);
}
