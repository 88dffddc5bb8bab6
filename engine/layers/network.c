/* Lowers a network as one layer: feeds its inputs, runs it at the wanted batch, and puts the batch
 * first in its outputs. */
#include "engine/layers/network.h"

#include <string.h>

#include "engine/model/model.h"
#include "engine/network/shape_values.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/boundary.h"
#include "engine/ops/movement.h"

/* A dynamic network is tried at this batch, where the place of its samples is plain to see. */
enum {
    TRIAL_BATCH = 2
};

static const nnt_property network_properties[] = {
    {"backbone", &nnt_word, offsetof(nnt_network_layer, text), NULL, .doc = "the network's file"},
    {"axes", &nnt_word, offsetof(nnt_network_layer, text), NULL,
     .doc = "NAME:LENGTH for each dynamic axis but the batch"},
    {"outputs", &nnt_word, offsetof(nnt_network_layer, text), NULL,
     .doc = "the tensors that it gives; by default the file's outputs"},
    {0},
};

/* One lowering of the layer. */
typedef struct {
    nnt_lowering *at;
    const nnt_network_layer *net;
    nnt_value *inputs;
    nnt_value *outputs;
} network_run;

static nnt_tensor *model_input(nnt_lowering *at, const nnt_network *network, size_t input)
{
    const nnt_network_port *port = &network->inputs[input];
    const nnt_shapes *stated = &at->layer->input_shapes;
    nnt_shape sample =
        nnt_network_layer_sample(at, input, stated->count ? &stated->items[input] : NULL);
    if (at->model->tensor_format == NNT_FORMAT_NHWC)
        nnt_graph_fail(at->graph, "a network takes its inputs as its file states them, so "
                                  "tensor_format cannot be nhwc");
    nnt_input_attrs attrs = {at->layer->first_input + input,
                             nnt_type_of_floats(nnt_shape_of_batch(&sample, at->batch))};
    if (at->survey)
        at->survey->slots[attrs.slot] = (nnt_port){
            .name = network->values[port->value].name,
            .shape = sample.rank ? sample : NNT_SHAPE(1),
            .integer = port->element != NNT_ELEMENT_FLOAT,
            .bound = port->element == NNT_ELEMENT_BOOLEAN ? 2 : 0,
        };
    nnt_tensor *x = nnt_graph_emit(at->graph, &nnt_op_input, &attrs, NULL, 0);
    return attrs.slot ? x : nnt_emit_standardised(at->graph, &at->model->standardisation, x);
}

static nnt_tensor *connected_input(nnt_lowering *at, size_t input)
{
    nnt_shape given = nnt_shape_of_sample(&at->inputs[input]->type.shape);
    nnt_shape sample = nnt_network_layer_sample(at, input, &given);
    return nnt_emit_reshape(at->graph, at->inputs[input], nnt_shape_of_batch(&sample, at->batch));
}

/* Lowers to a graph that is thrown away, for what `job` records. */
static int rehearse(const network_run *run, size_t batch, nnt_import_job job, nnt_error *err)
{
    NNT_AUTO(nnt_graph) graph = nnt_graph_new();
    size_t n_inputs = job.network->n_inputs;
    nnt_value *values =
        graph ? nnt_graph_alloc(graph, n_inputs + job.n_wanted, sizeof *values) : NULL;
    if (!values)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < n_inputs; i++) {
        nnt_type type = nnt_type_of_floats(run->inputs[i].shape);
        type.shape.dims[0] = batch;
        values[i] = nnt_value_of_tensor(run->inputs[i].element, nnt_emit_fill(graph, &type, 0));
    }
    nnt_lowering at = *run->at;
    at.graph = graph;
    at.batch = batch;
    job.inputs = values;
    job.outputs = values + n_inputs;
    nnt_import_network(&at, &job);
    return nnt_graph_status(graph, err);
}

static nnt_import_job job_of(const network_run *run)
{
    const nnt_network_layer *net = run->net;
    return (nnt_import_job){net->network, run->inputs, net->outputs, net->n_outputs,
                            .outputs = run->outputs};
}

/* Makes `job` one that adapts the network from `batch`. It borrows `shapes`. */
static int start_from(const network_run *run, size_t batch, nnt_shape *shapes, nnt_import_job *job,
                      nnt_error *err)
{
    nnt_import_job first = job_of(run);
    first.shapes = shapes;
    *job = job_of(run);
    job->exported_batch = batch;
    job->exported_shapes = shapes;
    return rehearse(run, batch, first, err);
}

/* Finds out whether the samples of a batch stay apart, and where they end up. */
static int survey_batch(const network_run *run, nnt_shape *shapes, nnt_error *err)
{
    nnt_network_layer *net = run->at->layer->config;
    size_t batch = net->exported_batch ? net->exported_batch : TRIAL_BATCH;
    nnt_import_job job;
    int rc = start_from(run, batch, shapes, &job, err);
    if (rc == -EINVAL && !net->exported_batch) {
        /* Its batch is said to be dynamic, but its constants may hold a batch of one. */
        batch = net->exported_batch = 1;
        rc = start_from(run, batch, shapes, &job, NULL) < 0 ? rc : 0;
    }
    if (rc < 0)
        return rc;
    job.places = net->places;
    rc = rehearse(run, batch + 1, job, err);
    net->separates_samples = rc == 0;
    return rc == -EINVAL ? 0 : rc;
}

static void run_network(const network_run *run)
{
    nnt_graph *graph = run->at->graph;
    size_t exported = run->net->exported_batch;
    NNT_AUTO_FREE nnt_shape *shapes = nnt_calloc(run->net->network->n_values, sizeof *shapes);
    nnt_error err;
    int rc = shapes ? 0 : nnt_fail_memory(&err);
    if (rc == 0 && run->at->survey) {
        rc = survey_batch(run, shapes, &err);
        exported = run->net->exported_batch;
    }
    nnt_import_job job = job_of(run);
    if (rc == 0 && exported && exported != run->at->batch)
        rc = start_from(run, exported, shapes, &job, &err);
    if (rc < 0) {
        graph->failure = err;
        return;
    }
    nnt_import_network(run->at, &job);
    if (graph->failure.code == -EINVAL && job.exported_batch)
        nnt_error_prefix(&graph->failure,
                         "it was exported for a batch of %zu, and cannot run at a batch of %zu",
                         exported, run->at->batch);
}

static nnt_tensor *move_batch_first(nnt_lowering *at, nnt_tensor *y, nnt_batch_place place)
{
    nnt_shape whole = y->type.shape;
    nnt_shape shape = NNT_SHAPE(at->batch);
    for (size_t axis = 0; axis < whole.rank; axis++) {
        if (axis == place.axis && whole.dims[axis] == at->batch)
            continue;
        if (shape.rank == NNT_MAX_RANK)
            return nnt_graph_fail(at->graph, "an output leaves no axis for the batch");
        shape.dims[shape.rank++] = whole.dims[axis] / (axis == place.axis ? at->batch : 1);
    }
    size_t inner = place.run * nnt_shape_span(&whole, place.axis + 1, whole.rank);
    size_t outer = nnt_shape_count(&whole) / inner / at->batch;
    if (outer > 1) {
        y = nnt_emit_reshape(at->graph, y, NNT_SHAPE(outer, at->batch, inner));
        y = NNT_EMIT(at->graph, &nnt_op_permute, (&(nnt_permute_attrs){{1, 0, 2}}), y);
    }
    return nnt_emit_reshape(at->graph, y, shape);
}

/* N:C:H:W, right-aligned. Further axes join C. */
static nnt_shape as_image(const nnt_shape *shape)
{
    nnt_shape image = NNT_SHAPE(shape->dims[0], 1, 1, 1);
    for (size_t axis = 1; axis < shape->rank; axis++) {
        size_t back = shape->rank - axis;
        image.dims[back > 3 ? 1 : 4 - back] *= shape->dims[axis];
    }
    return image;
}

static nnt_tensor *layer_output(const network_run *run, size_t output)
{
    nnt_lowering *at = run->at;
    const nnt_network_layer *net = run->net;
    const nnt_shape *shape = &run->outputs[output].shape;
    nnt_tensor *y = run->outputs[output].tensor;
    bool placed = net->separates_samples && net->places[output].run;
    if (y && placed)
        y = move_batch_first(at, y, net->places[output]);
    else if (!y || !shape->rank || shape->dims[0] != at->batch)
        return nnt_graph_fail(at->graph,
                              "the output \"%.200s\", of shape %s, has no part for each sample; "
                              "choose others with --set %s.outputs=NAME",
                              net->network->values[net->outputs[output]].name,
                              NNT_SHAPE_TEXT(*shape), at->layer->name);
    if (at->layer->consumed || at->layer->flatten)
        return nnt_emit_reshape(at->graph, y, as_image(&y->type.shape));
    return y->type.shape.rank == 1 ? nnt_emit_reshape(at->graph, y, NNT_SHAPE(at->batch, 1)) : y;
}

/* Ports and the layers that follow were sized by the survey, at the model's own batch. */
static void check_sample_shapes(nnt_lowering *at)
{
    for (size_t i = 0; i < at->n_outputs && !at->survey && !at->graph->failure.code; i++) {
        nnt_shape sample = nnt_shape_of_sample(&at->outputs[i]->type.shape);
        const nnt_shape *surveyed = &at->layer->output_shapes.items[i];
        if (nnt_shape_count(&sample) != nnt_shape_count(surveyed))
            nnt_graph_fail(
                at->graph,
                "the output \"%.200s\" has samples of shape %s at a batch of %zu, but %s "
                "at the model's batch_size",
                at->layer->output_names.items[i], NNT_SHAPE_TEXT(sample), at->batch,
                NNT_SHAPE_TEXT(*surveyed));
    }
}

static nnt_tensor *network_lower(nnt_lowering *at, const void *config)
{
    const nnt_network_layer *net = config;
    const nnt_network *network = net->network;
    nnt_graph *graph = at->graph;
    network_run run = {at, net, nnt_graph_alloc(graph, network->n_inputs, sizeof(nnt_value)),
                       nnt_graph_alloc(graph, net->n_outputs, sizeof(nnt_value))};
    at->outputs = nnt_graph_alloc(graph, net->n_outputs, sizeof *at->outputs);
    at->n_outputs = net->n_outputs;
    for (size_t i = 0; i < network->n_inputs && !graph->failure.code; i++) {
        nnt_tensor *x = at->n_inputs ? connected_input(at, i) : model_input(at, network, i);
        run.inputs[i] = nnt_value_of_tensor(network->inputs[i].element, x);
    }
    if (!graph->failure.code)
        run_network(&run);
    for (size_t i = 0; i < net->n_outputs && !graph->failure.code; i++)
        at->outputs[i] = layer_output(&run, i);
    check_sample_shapes(at);
    graph->whole_batch |= !net->separates_samples;
    return graph->failure.code ? &graph->placeholder : at->outputs[0];
}

/* What the layer was given as a sample of an input, or NULL if its file says it all. */
static const nnt_shape *given_sample(const nnt_layer *layer, size_t input)
{
    if (layer->n_inputs)
        return &layer->inputs[input].layer->output_shapes.items[layer->inputs[input].output];
    return layer->input_shapes.count ? &layer->input_shapes.items[input] : NULL;
}

int nnt_network_layer_shapes(const nnt_model *model, const nnt_layer *layer, nnt_shape *shapes,
                             nnt_error *err)
{
    const nnt_network_layer *net = layer->config;
    NNT_AUTO(nnt_graph) graph = nnt_graph_new();
    NNT_AUTO_FREE nnt_value *inputs = nnt_calloc(net->network->n_inputs, sizeof *inputs);
    if (!graph || !inputs)
        return nnt_fail_memory(err);
    size_t batch = net->exported_batch ? net->exported_batch : 1;
    nnt_lowering at = {graph, model, .layer = layer, .mode = NNT_MODE_INFER, .batch = batch};
    for (size_t i = 0; i < net->network->n_inputs; i++) {
        nnt_shape sample = nnt_network_layer_sample(&at, i, given_sample(layer, i));
        inputs[i].element = net->network->inputs[i].element;
        inputs[i].shape = nnt_shape_of_batch(&sample, batch);
    }
    NNT_TRY(nnt_graph_status(graph, err));
    nnt_import_job adapted;
    return start_from(&(network_run){&at, net, inputs, NULL}, batch, shapes, &adapted, err);
}

const nnt_layer_def nnt_layer_network = {
    .type = "network",
    .doc = "A network from an ONNX or TFLite file.",
    .properties = network_properties,
    .config_bytes = sizeof(nnt_network_layer),
    .lower = network_lower,
};
