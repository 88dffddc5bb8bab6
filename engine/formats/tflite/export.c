/* Walks a model's inference graph through the rules. */
#include "engine/formats/tflite/export.h"

#include <string.h>

#include "engine/formats/export_nodes.h"
#include "engine/formats/tflite/tflite.h"
#include "engine/ops/boundary.h"
#include "engine/passes/lower.h"

size_t nnt_tfl_axis_in(nnt_layout layout, size_t axis)
{
    size_t place = 0;
    while (nnt_layout_axes(layout)[place] != axis)
        place++;
    return place;
}

nnt_shape nnt_tfl_shape_in(nnt_layout layout, const nnt_shape *shape)
{
    return nnt_tfl_shape_transposed(shape, nnt_layout_axes(layout));
}

nnt_tfl_tensor *nnt_tfl_held(nnt_tfl_export *ex, const nnt_tensor *tensor, nnt_layout layout)
{
    if (!tensor)
        return NULL;
    nnt_tfl_value *value = &ex->values[tensor->id];
    if (tensor->variable && !value->held[NNT_ROW_MAJOR])
        value->held[NNT_ROW_MAJOR] = nnt_tfl_variable(ex->graph, tensor->variable);
    if (!value->held[value->layout])
        return nnt_tfl_fail(ex->graph, -ENOTSUP, "it reads what only training computes");
    if (!value->held[layout]) {
        size_t axes[NNT_MAX_RANK] = {0};
        for (size_t i = 0; i < tensor->type.shape.rank; i++)
            axes[i] = nnt_tfl_axis_in(value->layout, nnt_layout_axes(layout)[i]);
        value->held[layout] = nnt_tfl_transpose(ex->graph, value->held[value->layout], axes);
    }
    return value->held[layout];
}

nnt_tfl_tensor *nnt_tfl_input(nnt_tfl_export *ex, size_t input, nnt_layout layout)
{
    return input < ex->node->n_inputs ? nnt_tfl_held(ex, ex->node->inputs[input], layout) : NULL;
}

nnt_tfl_tensor *nnt_tfl_plain(nnt_tfl_export *ex, size_t input)
{
    return nnt_tfl_input(ex, input, NNT_ROW_MAJOR);
}

nnt_layout nnt_tfl_shared_layout(const nnt_tfl_export *ex)
{
    for (size_t i = 0; i < ex->node->n_inputs; i++) {
        const nnt_tensor *input = ex->node->inputs[i];
        if (input && ex->values[input->id].layout == NNT_CHANNELS_LAST)
            return NNT_CHANNELS_LAST;
    }
    return NNT_ROW_MAJOR;
}

void nnt_tfl_set(nnt_tfl_export *ex, size_t output, nnt_layout layout, nnt_tfl_tensor *y)
{
    const nnt_tensor *tensor = output < ex->node->n_outputs ? ex->node->outputs[output] : NULL;
    if (!tensor)
        return;
    nnt_tfl_value *value = &ex->values[tensor->id];
    y = nnt_tfl_cast(ex->graph, y, NNT_TFL_FLOAT32);
    value->layout = layout;
    value->held[layout] =
        nnt_tfl_reshape(ex->graph, y, nnt_tfl_shape_in(layout, &tensor->type.shape));
}

static void export_input(nnt_tfl_export *ex)
{
    const nnt_input_attrs *attrs = ex->attrs;
    nnt_tfl_tensor *x = ex->graph->inputs.items[attrs->slot];
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR, x);
}

/* A port needs a tensor of its own, which an operator makes. */
static void export_output(nnt_tfl_export *ex)
{
    size_t index = *(const size_t *)ex->attrs;
    nnt_tfl_tensor *y = nnt_tfl_plain(ex, 0);
    if (y->name || !y->producer)
        y = nnt_tfl_with_scalar(ex->graph, NNT_TFL_MUL, y, 1);
    y->name = ex->model->outputs[index].name;
    ex->graph->outputs.items[index] = y;
}

static const nnt_tfl_rule port_rules[] = {
    {&nnt_op_input, export_input, 0},
    {&nnt_op_output, export_output, 0},
    {0},
};

static const nnt_tfl_rule *find_rule(const nnt_op_def *op)
{
    static const nnt_tfl_rule *const families[] = {
        port_rules,          nnt_tfl_math_rules,     nnt_tfl_formula_rules, nnt_tfl_movement_rules,
        nnt_tfl_image_rules, nnt_tfl_sequence_rules, nnt_tfl_product_rules,
    };
    for (size_t i = 0; i < NNT_COUNT(families); i++) {
        for (const nnt_tfl_rule *rule = families[i]; rule->op; rule++) {
            if (rule->op == op)
                return rule;
        }
    }
    return NULL;
}

/* Leaves NULL in place of each node that no output needs. */
static int drop_unneeded(nnt_graph *source, nnt_error *err)
{
    NNT_AUTO_FREE bool *needed = nnt_calloc(source->n_tensors, sizeof *needed);
    if (!needed)
        return nnt_fail_memory(err);
    for (size_t n = source->nodes.count; n-- > 0;) {
        const nnt_node *node = source->nodes.items[n];
        bool kept = node->op == &nnt_op_output;
        for (size_t i = 0; i < node->n_outputs; i++)
            kept |= node->outputs[i] && needed[node->outputs[i]->id];
        for (size_t i = 0; kept && i < node->n_inputs; i++) {
            if (node->inputs[i])
                needed[node->inputs[i]->id] = true;
        }
        if (!kept)
            source->nodes.items[n] = NULL;
    }
    return 0;
}

static int check_ops(const nnt_nodes *nodes, nnt_error *err)
{
    nnt_refused_nodes refused = {0};
    for (size_t n = 0; n < nodes->count; n++) {
        if (nodes->items[n] && !find_rule(nodes->items[n]->op))
            nnt_refused_nodes_add(&refused, nodes->items[n]);
    }
    return *refused.text ? nnt_fail(err, -ENOTSUP, "TFLite has no operator for %s", refused.text)
                         : 0;
}

static void add_ports(nnt_tfl_graph *graph, const nnt_model *model, size_t batch)
{
    for (size_t i = 0; i < model->n_inputs; i++) {
        const nnt_port *port = &model->slots[i];
        nnt_tfl_type type = port->integer ? NNT_TFL_INT32 : NNT_TFL_FLOAT32;
        nnt_tfl_tensor *x =
            nnt_tfl_tensor_new(graph, type, nnt_shape_of_batch(&port->shape, batch));
        x->name = port->name;
        nnt_tfl_append(graph, &graph->inputs, x);
    }
    for (size_t i = 0; i < model->n_outputs; i++)
        nnt_tfl_append(graph, &graph->outputs, NULL);
}

/* A layer with several inputs gives them all its name, but a signature needs one for each. */
static void tell_inputs_apart(nnt_tfl_graph *graph, const nnt_model *model)
{
    size_t number = 0;
    for (size_t i = 1; i < graph->inputs.count; i++) {
        const char *name = model->slots[i].name;
        number = strcmp(name, model->slots[i - 1].name) == 0 ? number + 1 : 0;
        if (number)
            name = nnt_region_format(&graph->region, "%s_%zu", name, number);
        if (!name)
            nnt_tfl_fail(graph, -ENOMEM, "out of memory");
        graph->inputs.items[i]->name = name;
    }
}

static int export_nodes(nnt_tfl_graph *graph, const nnt_session *session, const nnt_graph *source,
                        nnt_error *err)
{
    NNT_AUTO_FREE nnt_tfl_value *values = nnt_calloc(source->n_tensors, sizeof *values);
    if (!values)
        return nnt_fail_memory(err);
    for (size_t n = 0; n < source->nodes.count && !graph->failure.code; n++) {
        const nnt_node *node = source->nodes.items[n];
        const nnt_tfl_rule *rule = node ? find_rule(node->op) : NULL;
        if (!rule)
            continue;
        graph->layer = node->layer;
        rule->export(&(nnt_tfl_export){graph, nnt_session_model(session),
                                       nnt_session_machine(session)->kernels, node, node->attrs,
                                       rule->detail, values});
        if (graph->failure.code)
            nnt_error_prefix(&graph->failure, "layer \"%s\"", node->layer);
    }
    if (graph->failure.code)
        return nnt_fail(err, nnt_negative(graph->failure.code), "%s", graph->failure.message);
    return 0;
}

int nnt_tflite_write(const nnt_session *session, size_t batch, const nnt_writer *writer,
                     nnt_error *err)
{
    const nnt_model *model = nnt_session_model(session);
    NNT_AUTO(nnt_graph) source = NULL;
    NNT_TRY(nnt_lower(model, NNT_MODE_INFER, batch, &source, err));
    NNT_TRY(drop_unneeded(source, err));
    NNT_TRY(check_ops(&source->nodes, err));

    __attribute__((cleanup(nnt_tfl_graph_clear)))
    nnt_tfl_graph graph = {.arena = nnt_session_machine(session)->arena};
    add_ports(&graph, model, batch);
    tell_inputs_apart(&graph, model);
    NNT_TRY(export_nodes(&graph, session, source, err));
    nnt_tfl_tidy(&graph);
    return nnt_tfl_write(&graph, writer, err);
}
