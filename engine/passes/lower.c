/* Calls each layer's lowering in order, and wires the results together. */
#include "engine/passes/lower.h"

#include "engine/ops/boundary.h"
#include "engine/ops/loss.h"

static nnt_tensor *model_input(nnt_lowering *at, size_t input)
{
    const nnt_layer *layer = at->layer;
    const nnt_shape *sample = &layer->input_shapes.items[input];
    nnt_input_attrs attrs = {layer->first_input + input,
                             nnt_type_of_floats(nnt_shape_of_batch(sample, at->batch))};
    if (at->survey)
        at->survey->slots[attrs.slot] = (nnt_port){.name = layer->name, .shape = *sample};
    return nnt_graph_emit(at->graph, &nnt_op_input, &attrs, NULL, 0);
}

static nnt_tensor *connected_input(nnt_lowering *at, const nnt_lowering *lowered, size_t input)
{
    const nnt_connection *from = &at->layer->inputs[input];
    const nnt_lowering *source = &lowered[from->layer->index];
    if (from->output >= source->n_outputs)
        return nnt_graph_fail(at->graph, "it reads output %zu of \"%s\", whose last is %zu",
                              from->output, from->layer->name, source->n_outputs - 1);
    nnt_tensor *x = source->outputs[from->output];

    const nnt_shapes *stated = &at->layer->input_shapes;
    nnt_shape sample = nnt_shape_of_sample(&x->type.shape);
    if (stated->count && stated->count != at->n_inputs)
        return nnt_graph_fail(at->graph, "input_shape has %zu shapes for %zu inputs", stated->count,
                              at->n_inputs);
    if (stated->count && !nnt_shape_equal(&sample, &stated->items[input]))
        return nnt_graph_fail(at->graph, "input_shape is %s, but \"%s\" gives %s",
                              NNT_SHAPE_TEXT(stated->items[input]), from->layer->name,
                              NNT_SHAPE_TEXT(sample));
    return x;
}

static void gather_inputs(nnt_lowering *at, const nnt_lowering *lowered)
{
    bool connected = at->layer->n_inputs > 0;
    at->n_inputs = connected ? at->layer->n_inputs : at->layer->input_shapes.count;
    at->inputs = nnt_graph_alloc(at->graph, at->n_inputs, sizeof *at->inputs);
    for (size_t i = 0; at->inputs && i < at->n_inputs; i++)
        at->inputs[i] = connected ? connected_input(at, lowered, i) : model_input(at, i);
}

static void emit_layer(nnt_lowering *at)
{
    const nnt_layer *layer = at->layer;
    nnt_tensor *y = layer->def->lower(at, layer->config);
    y = nnt_emit_activation(at->graph, layer->activation, y);
    if (layer->flatten)
        y = nnt_emit_flatten(at->graph, y, 1, 3);
    if (!at->outputs) {
        at->outputs = nnt_graph_alloc(at->graph, 1, sizeof *at->outputs);
        at->n_outputs = 1;
    }
    if (at->outputs)
        at->outputs[0] = y;
}

static void emit_result(nnt_lowering *at)
{
    const nnt_layer *layer = at->layer;
    if (at->mode == NNT_MODE_INFER)
        NNT_EMIT(at->graph, &nnt_op_output, &layer->output_index, at->outputs[0]);
    else if (at->model->n_labels && !(layer->def->flags & NNT_LAYER_TAKES_LABEL))
        nnt_lower_model_loss(at, at->outputs[0]);
}

static int record_shapes(const nnt_lowering *at, nnt_error *err)
{
    nnt_layer *layer = at->survey->layers[at->layer->index];
    nnt_shape *shapes = nnt_region_alloc(&at->survey->region, at->n_outputs, sizeof *shapes);
    if (!shapes)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < at->n_outputs; i++)
        shapes[i] = nnt_shape_of_sample(&at->outputs[i]->type.shape);
    layer->output_shapes = (nnt_shapes){shapes, at->n_outputs};
    if (!layer->consumed)
        at->survey->outputs[layer->output_index] = (nnt_port){layer->name, .shape = shapes[0]};
    return 0;
}

static int lower_layer(nnt_lowering *at, const nnt_lowering *lowered, nnt_error *err)
{
    nnt_graph *graph = at->graph;
    graph->layer = at->layer->name;
    gather_inputs(at, lowered);
    if (!graph->failure.code)
        emit_layer(at);
    if (!graph->failure.code && !at->layer->consumed)
        emit_result(at);
    if (nnt_graph_status(graph, err) < 0)
        return nnt_negative(nnt_section_locate(at->layer->section, NULL, err));
    return at->survey ? record_shapes(at, err) : 0;
}

static void emit_penalties(nnt_graph *graph, const nnt_variables *variables)
{
    for (size_t i = 0; i < variables->count; i++) {
        const nnt_variable *variable = variables->items[i];
        if (variable->l2 == 0)
            continue;
        graph->layer = variable->name;
        nnt_tensor *w = nnt_graph_variable(graph, variable);
        nnt_tensor *penalty = NNT_EMIT(graph, &nnt_op_l2_penalty, &variable->l2, w);
        NNT_EMIT(graph, &nnt_op_report_loss, NULL, penalty);
    }
}

/* `common` holds what all layers' lowerings share. */
static int lower_model(nnt_lowering common, nnt_graph **out, nnt_error *err)
{
    const nnt_model *model = common.model;
    NNT_AUTO(nnt_graph) graph = nnt_graph_new();
    nnt_lowering *lowered = graph ? nnt_graph_alloc(graph, model->n_layers, sizeof common) : NULL;
    if (!lowered)
        return nnt_fail_memory(err);
    common.graph = graph;
    for (size_t i = 0; i < model->n_layers; i++) {
        lowered[i] = common;
        lowered[i].layer = model->layers[i];
        NNT_TRY(lower_layer(&lowered[i], lowered, err));
    }
    if (common.mode != NNT_MODE_INFER)
        emit_penalties(graph, &model->variables);
    NNT_TRY(nnt_graph_status(graph, err));
    *out = NNT_MOVE(graph);
    return 0;
}

int nnt_lower(const nnt_model *model, nnt_mode mode, size_t batch, nnt_graph **out, nnt_error *err)
{
    if (mode != NNT_MODE_INFER)
        NNT_TRY(nnt_model_require_loss(model, err));
    return lower_model((nnt_lowering){.model = model, .mode = mode, .batch = batch}, out, err);
}

int nnt_lower_to_survey(nnt_model *model, nnt_error *err)
{
    NNT_AUTO(nnt_graph) graph = NULL;
    nnt_lowering common = {
        .model = model,
        .survey = model,
        .mode = NNT_MODE_TRAIN,
        .batch = model->batch_size,
    };
    return lower_model(common, &graph, err);
}
