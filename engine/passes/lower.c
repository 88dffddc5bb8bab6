/* Calls each layer's lowering in order, and wires the results together. */
#include "engine/passes/lower.h"

#include "engine/layers/network.h"
#include "engine/ops/boundary.h"
#include "engine/ops/loss.h"
#include "engine/ops/loss_weights.h"
#include "engine/ops/movement.h"
#include "engine/ops/probe.h"

/* NHWC samples are already a channels-last tensor, so a view is all that they need. */
static nnt_tensor *model_input(nnt_lowering *at, size_t input)
{
    const nnt_layer *layer = at->layer;
    const nnt_shape *stated = &layer->input_shapes.items[input];
    bool nhwc = at->model->tensor_format == NNT_FORMAT_NHWC;
    nnt_shape sample =
        nhwc ? NNT_SHAPE(stated->dims[1], stated->dims[2], stated->dims[0]) : *stated;
    nnt_input_attrs attrs = {layer->first_input + input,
                             nnt_type_of_floats(nnt_shape_of_batch(&sample, at->batch))};
    if (at->survey)
        at->survey->slots[attrs.slot] = (nnt_port){.name = layer->name, .shape = sample};
    nnt_tensor *x = nnt_graph_emit(at->graph, &nnt_op_input, &attrs, NULL, 0);
    if (attrs.slot == 0)
        x = nnt_emit_standardised(at->graph, &at->model->standardisation, x);
    nnt_type image = {nnt_shape_of_batch(stated, at->batch), NNT_FLOAT32, NNT_CHANNELS_LAST};
    return nhwc ? NNT_EMIT(at->graph, &nnt_op_reshape, &image, x) : x;
}

static nnt_tensor *connected_input(nnt_lowering *at, const nnt_lowering *lowered, size_t input)
{
    const nnt_connection *from = &at->layer->inputs[input];
    const nnt_lowering *source = &lowered[from->layer->index];
    if (from->output >= source->n_outputs)
        return nnt_graph_fail(at->graph, "it reads output %zu of \"%s\", whose last is %zu",
                              from->output, from->layer->name, source->n_outputs - 1);
    nnt_tensor *x = source->outputs[from->output];
    if (from->stops_gradient)
        x = NNT_EMIT(at->graph, &nnt_op_stop_gradient, NULL, x);
    else if (!at->trained_before)
        at->trained_before = source->trained_before;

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
    /* A network's inputs have names and ranks of their own, so it reads them itself. */
    if (!connected && at->layer->def == &nnt_layer_network)
        return;
    at->n_inputs = connected ? at->layer->n_inputs : at->layer->input_shapes.count;
    at->inputs = nnt_graph_alloc(at->graph, at->n_inputs, sizeof *at->inputs);
    for (size_t i = 0; at->inputs && i < at->n_inputs; i++)
        at->inputs[i] = connected ? connected_input(at, lowered, i) : model_input(at, i);
}

/* Folds the rows of each sample into the batch, so the layer's gradients sum over them. */
static nnt_tensor *emit_distributed(nnt_lowering *at)
{
    const nnt_shape *in = &at->inputs[0]->type.shape;
    if (at->n_inputs != 1 || in->dims[1] != 1)
        return nnt_graph_fail(at->graph, "distribute needs one input of shape 1:T:W");
    size_t samples = at->batch;
    at->batch = samples * in->dims[2];
    at->inputs[0] =
        nnt_emit_reshape(at->graph, at->inputs[0], NNT_SHAPE(at->batch, 1, 1, in->dims[3]));
    nnt_tensor *y = at->layer->def->lower(at, at->layer->config);
    at->batch = samples;

    const nnt_shape *out = &y->type.shape;
    if (at->n_outputs > 1 || out->dims[1] * out->dims[2] != 1)
        return nnt_graph_fail(at->graph,
                              "distribute needs a layer that gives one row for each row");
    return nnt_emit_reshape(at->graph, y, NNT_SHAPE(samples, 1, in->dims[2], out->dims[3]));
}

static void emit_layer(nnt_lowering *at)
{
    const nnt_layer *layer = at->layer;
    if (layer->def->flags & NNT_LAYER_NO_INPUT_GRADIENT)
        nnt_lower_refuse_gradient(at);
    /* A loss folds its rows itself, since accuracy still counts whole samples. */
    bool folded = layer->distribute && at->n_inputs && !(layer->def->flags & NNT_LAYER_TAKES_LABEL);
    nnt_tensor *y = folded ? emit_distributed(at) : layer->def->lower(at, layer->config);
    y = nnt_emit_activation(at->graph, layer->activation, y);
    if (layer->flatten && layer->distribute)
        nnt_lower_warning(at, "as in NNTrainer, flatten is ignored under distribute");
    else if (layer->flatten)
        y = nnt_emit_flatten(at->graph, y, 1, 3);
    if (!at->outputs) {
        at->outputs = nnt_graph_alloc(at->graph, 1, sizeof *at->outputs);
        at->n_outputs = 1;
    }
    if (at->outputs)
        at->outputs[0] = y;
}

static void emit_given_loss(nnt_lowering *at, nnt_tensor *output)
{
    nnt_input_attrs attrs = {nnt_output_gradient_slot(at->model, at->layer->output_index),
                             nnt_type_of_floats(output->type.shape)};
    nnt_tensor *gradient = nnt_graph_emit(at->graph, &nnt_op_input, &attrs, NULL, 0);
    nnt_tensor *loss = NNT_EMIT(at->graph, &nnt_op_given_loss, NULL, output, gradient);
    NNT_EMIT(at->graph, &nnt_op_report_loss, NULL, loss);
}

static void emit_result(nnt_lowering *at)
{
    const nnt_layer *layer = at->layer;
    if (at->mode & NNT_GIVES_OUTPUTS)
        NNT_EMIT(at->graph, &nnt_op_output, &layer->output_index, at->outputs[0]);
    if (at->mode & NNT_TAKES_OUTPUT_GRADIENTS)
        emit_given_loss(at, at->outputs[0]);
    bool labelled = (at->mode & NNT_TAKES_LABELS) && at->model->n_labels;
    if (labelled && !(layer->def->flags & NNT_LAYER_TAKES_LABEL))
        nnt_lower_model_loss(at, at->outputs[0]);
}

/* For each of its outputs, a layer stands in that gives only that one. */
static void emit_results(const nnt_lowering *at)
{
    for (size_t i = 0; i < nnt_layer_results(at->layer) && !at->graph->failure.code; i++) {
        nnt_layer layer = *at->layer;
        layer.output_index += i;
        if (layer.output_names.count)
            layer.name = layer.output_names.items[i];
        nnt_lowering one = *at;
        one.layer = &layer;
        one.outputs += i;
        emit_result(&one);
        if (at->survey)
            at->survey->outputs[layer.output_index] =
                (nnt_port){layer.name, .shape = nnt_shape_of_sample(&one.outputs[0]->type.shape)};
    }
}

static bool has_trained_weights(const nnt_lowering *at, size_t first_node)
{
    const nnt_nodes *nodes = &at->graph->nodes;
    for (size_t n = first_node; n < nodes->count; n++) {
        for (size_t i = 0; i < nodes->items[n]->n_inputs; i++) {
            const nnt_tensor *input = nodes->items[n]->inputs[i];
            if (input && input->variable && input->variable->trained)
                return true;
        }
    }
    return false;
}

static int record_shapes(const nnt_lowering *at, nnt_error *err)
{
    nnt_layer *layer = at->survey->layers[at->layer->index];
    nnt_shape *shapes = nnt_region_alloc(&at->survey->region, at->n_outputs, sizeof *shapes);
    if (!shapes)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < at->n_outputs; i++)
        shapes[i] = nnt_shape_of_sample(&at->outputs[i]->type.shape);
    layer->variables_end = at->model->variables.count;
    layer->output_shapes = (nnt_shapes){shapes, at->n_outputs};
    return 0;
}

static void mark_outputs(const nnt_lowering *at)
{
    nnt_probe_attrs attrs = {.layer_output = true};
    for (size_t i = 0; i < at->n_outputs; i++)
        NNT_EMIT(at->graph, &nnt_op_probe, &attrs, at->outputs[i]);
}

static int lower_layer(nnt_lowering *at, const nnt_lowering *lowered, nnt_error *err)
{
    nnt_graph *graph = at->graph;
    graph->layer = at->layer->name;
    size_t first_node = graph->nodes.count;
    gather_inputs(at, lowered);
    if (!graph->failure.code)
        emit_layer(at);
    if (!graph->failure.code && at->outputs && (at->mode & NNT_TRACES))
        mark_outputs(at);
    if (!graph->failure.code && at->outputs && !at->layer->consumed)
        emit_results(at);
    if (nnt_graph_status(graph, err) < 0)
        return nnt_negative(nnt_section_locate(at->layer->section, NULL, err));
    if (has_trained_weights(at, first_node))
        at->trained_before = at->layer;
    return at->survey ? record_shapes(at, err) : 0;
}

static void emit_penalties(nnt_graph *graph, const nnt_variables *variables)
{
    for (size_t i = 0; i < variables->count + variables->n_parts; i++) {
        const nnt_variable *variable = variables->items[i];
        if (variable->l2 == 0 || variable->n_tiles)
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
    if (common.mode & NNT_TAKES_LABELS)
        emit_penalties(graph, &model->variables);
    NNT_TRY(nnt_graph_status(graph, err));
    *out = NNT_MOVE(graph);
    return 0;
}

int nnt_lower(const nnt_model *model, nnt_mode mode, size_t batch, nnt_graph **out, nnt_error *err)
{
    if (mode & NNT_TAKES_LABELS)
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
