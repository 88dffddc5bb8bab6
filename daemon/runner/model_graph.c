/* Lists a model's layers, with the operators inside those that are networks. */
#include "daemon/runner/model_graph.h"

#include <string.h>

#include "daemon/runner/describe.h"
#include "engine/layers/network.h"
#include "proto/message.h"

#define KIND(name) NNT__PB__GRAPH_NODE__KIND__##name

typedef struct {
    size_t node;
    size_t output;
} edge;

typedef struct {
    const nnt_model *model;
    nnt_region region;
    bool out_of_memory;
    Nnt__Pb__Graph graph;
    size_t *layer_nodes; /* By the layer's index. */
    const nnt_layer *layer;
    const char *backbone;
} drawing;

/* What is known of each value of a network. */
typedef struct {
    bool from_samples;
    bool wanted;
    edge source;                /* If it is both. */
    Nnt__Pb__GraphNode *reader; /* The first listed node that it reaches. */
} value_note;

static void *allocate(drawing *d, size_t count, size_t size_bytes)
{
    void *memory = nnt_region_alloc(&d->region, count, size_bytes);
    d->out_of_memory |= !memory;
    return memory;
}

/* It has room for so many inputs and outputs, but none yet. NULL if memory is out. */
static Nnt__Pb__GraphNode *add_node(drawing *d, Nnt__Pb__GraphNode__Kind kind, const char *name,
                                    const char *type, size_t n_inputs, size_t n_outputs)
{
    Nnt__Pb__GraphNode *node = nnt_message_new(&d->region, &nnt__pb__graph_node__descriptor);
    if (!node || !NNT_NEW_MESSAGES(&d->region, graph_edge, n_inputs, node, inputs) ||
        !NNT_NEW_MESSAGES(&d->region, port, n_outputs, node, outputs)) {
        d->out_of_memory = true;
        return NULL;
    }
    node->n_inputs = 0;
    node->n_outputs = 0;
    NNT_PB_SET(node, kind, kind);
    node->name = (char *)name;
    node->type = (char *)type;
    node->layer = (char *)d->layer->name;
    node->backbone = (char *)d->backbone;
    d->graph.nodes[d->graph.n_nodes++] = node;
    return node;
}

static void add_input(Nnt__Pb__GraphNode *node, edge from)
{
    Nnt__Pb__GraphEdge *input = node->inputs[node->n_inputs++];
    NNT_PB_SET(input, node, (uint32_t)from.node);
    NNT_PB_SET(input, output, (uint32_t)from.output);
}

/* To the newest node. */
static edge add_output(drawing *d, const char *name, const nnt_shape *shape)
{
    Nnt__Pb__GraphNode *node = d->graph.nodes[d->graph.n_nodes - 1];
    d->out_of_memory |= !nnt_port_fill(node->outputs[node->n_outputs], name, shape, &d->region);
    return (edge){d->graph.n_nodes - 1, node->n_outputs++};
}

static void add_weight(drawing *d, Nnt__Pb__GraphNode *node, const nnt_variable *variable)
{
    size_t count = node->n_weights;
    /* The list doubles whenever it is full, which is at each power of two. */
    if ((count & (count - 1)) == 0) {
        Nnt__Pb__GraphWeight **grown = allocate(d, 2 * count + 1, sizeof *grown);
        if (!grown)
            return;
        for (size_t i = 0; i < count; i++)
            grown[i] = node->weights[i];
        node->weights = grown;
    }
    Nnt__Pb__GraphWeight *weight = nnt_message_new(&d->region, &nnt__pb__graph_weight__descriptor);
    uint64_t *dims = allocate(d, NNT_MAX_RANK, sizeof *dims);
    if (!weight || !dims) {
        d->out_of_memory = true;
        return;
    }
    weight->name = (char *)variable->name;
    weight->dims = dims;
    weight->n_dims = nnt_shape_to_dims(&variable->type.shape, dims);
    NNT_PB_SET(weight, trainable, variable->trained);
    node->weights[node->n_weights++] = weight;
}

static const nnt_network *network_of(const nnt_layer *layer)
{
    const nnt_network_layer *net = layer->config;
    return layer->def == &nnt_layer_network ? net->network : NULL;
}

/* `notes` is NULL unless the layer is a network. */
static void add_weights(drawing *d, Nnt__Pb__GraphNode *layer_node, const value_note *notes)
{
    size_t length = strlen(d->layer->name);
    for (size_t i = 0; i < d->model->variables.count; i++) {
        const nnt_variable *variable = d->model->variables.items[i];
        if ((variable->role != NNT_WEIGHT && variable->role != NNT_STATISTIC) ||
            strncmp(variable->name, d->layer->name, length) != 0 || variable->name[length] != ':')
            continue;
        size_t place = notes && variable->file_name
                           ? nnt_network_find(network_of(d->layer), variable->file_name)
                           : NNT_NO_VALUE;
        Nnt__Pb__GraphNode *reader = place == NNT_NO_VALUE ? NULL : notes[place].reader;
        add_weight(d, reader ? reader : layer_node, variable);
    }
}

static bool any_output_is_wanted(const nnt_network_node *node, const value_note *notes)
{
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (node->outputs[i] != NNT_NO_VALUE && notes[node->outputs[i]].wanted)
            return true;
    }
    return false;
}

static void mark_wanted(const nnt_network_layer *net, value_note *notes)
{
    for (size_t i = 0; i < net->n_outputs; i++)
        notes[net->outputs[i]].wanted = true;
    for (size_t n = net->network->n_nodes; n-- > 0;) {
        const nnt_network_node *node = &net->network->nodes[n];
        bool wanted = any_output_is_wanted(node, notes);
        for (size_t i = 0; wanted && i < node->n_inputs; i++) {
            if (node->inputs[i] != NNT_NO_VALUE)
                notes[node->inputs[i]].wanted = true;
        }
    }
}

static bool works_on_samples(const nnt_network_node *node, const value_note *notes)
{
    if (strcmp(node->type, "Shape") == 0 || strcmp(node->type, "Size") == 0)
        return false;
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i] != NNT_NO_VALUE && notes[node->inputs[i]].from_samples)
            return true;
    }
    return false;
}

static void add_operator(drawing *d, const nnt_network_node *from, const nnt_shape *shapes,
                         value_note *notes)
{
    Nnt__Pb__GraphNode *node =
        add_node(d, KIND(OPERATOR), from->name, from->type, from->n_inputs, from->n_outputs);
    for (size_t i = 0; node && i < from->n_inputs; i++) {
        if (from->inputs[i] == NNT_NO_VALUE)
            continue;
        value_note *note = &notes[from->inputs[i]];
        note->reader = note->reader ? note->reader : node;
        if (note->from_samples)
            add_input(node, note->source);
    }
    for (size_t i = 0; node && i < from->n_outputs; i++) {
        size_t place = from->outputs[i];
        if (place == NNT_NO_VALUE || !notes[place].wanted)
            continue;
        notes[place].from_samples = true;
        notes[place].source =
            add_output(d, network_of(d->layer)->values[place].name, &shapes[place]);
    }
}

/* A weight may reach its operator through nodes that are left out, such as a Transpose. */
static void pass_readers_back(const nnt_network *network, value_note *notes)
{
    for (size_t n = network->n_nodes; n-- > 0;) {
        const nnt_network_node *node = &network->nodes[n];
        if (!node->n_outputs || node->outputs[0] == NNT_NO_VALUE)
            continue;
        for (size_t i = 0; i < node->n_inputs; i++) {
            if (node->inputs[i] != NNT_NO_VALUE && !notes[node->inputs[i]].reader)
                notes[node->inputs[i]].reader = notes[node->outputs[0]].reader;
        }
    }
}

/* Makes the node of the layer itself. */
static void add_layer_node(drawing *d, const edge *inputs, size_t n_inputs, const value_note *notes)
{
    const nnt_layer *layer = d->layer;
    const nnt_shapes *shapes = &layer->output_shapes;
    d->layer_nodes[layer->index] = d->graph.n_nodes;
    Nnt__Pb__GraphNode *node =
        add_node(d, KIND(LAYER), layer->name, layer->def->type, n_inputs, shapes->count);
    if (!node)
        return;
    for (size_t i = 0; i < n_inputs; i++)
        add_input(node, inputs[i]);
    for (size_t i = 0; i < shapes->count; i++)
        add_output(d, i < layer->output_names.count ? layer->output_names.items[i] : layer->name,
                   &shapes->items[i]);
    add_weights(d, node, notes);
}

static int add_network(drawing *d, const edge *inputs, nnt_error *err)
{
    const nnt_network_layer *net = d->layer->config;
    const nnt_network *network = net->network;
    NNT_AUTO_FREE nnt_shape *shapes = nnt_calloc(network->n_values, sizeof *shapes);
    NNT_AUTO_FREE value_note *notes = nnt_calloc(network->n_values, sizeof *notes);
    NNT_AUTO_FREE edge *results = nnt_calloc(net->n_outputs, sizeof *results);
    if (!shapes || !notes || !results)
        return nnt_fail_memory(err);
    NNT_TRY(nnt_network_layer_shapes(d->model, d->layer, shapes, err));
    for (size_t i = 0; i < network->n_inputs; i++)
        notes[network->inputs[i].value] = (value_note){.from_samples = true, .source = inputs[i]};
    mark_wanted(net, notes);
    for (size_t n = 0; n < network->n_nodes; n++) {
        const nnt_network_node *node = &network->nodes[n];
        if (any_output_is_wanted(node, notes) && works_on_samples(node, notes))
            add_operator(d, node, shapes, notes);
    }
    pass_readers_back(network, notes);

    size_t n_results = 0;
    for (size_t i = 0; i < net->n_outputs; i++) {
        if (notes[net->outputs[i]].from_samples)
            results[n_results++] = notes[net->outputs[i]].source;
    }
    add_layer_node(d, results, n_results, notes);
    return 0;
}

static edge add_model_input(drawing *d, size_t slot)
{
    const nnt_port *port = &d->model->slots[slot];
    if (!add_node(d, KIND(INPUT), port->name, "input", 0, 1))
        return (edge){0};
    return add_output(d, port->name, &port->shape);
}

/* Splicing leaves one list of sections, but each still knows the file that it was written in. */
static const char *backbone_of(const nnt_model *model, const nnt_layer *layer)
{
    const nnt_section *top = nnt_description_find(model->description, NNT_SECTION_MODEL);
    const nnt_setting *key = nnt_section_find(layer->section, "backbone");
    const char *file = layer->section->origin.file;
    if (key)
        file = key->value;
    else if (!file || (top && top->origin.file && strcmp(top->origin.file, file) == 0))
        return NULL;
    const char *slash = strrchr(file, '/');
    return slash ? slash + 1 : file;
}

static int add_layer(drawing *d, const nnt_layer *layer, nnt_error *err)
{
    d->layer = layer;
    d->backbone = backbone_of(d->model, layer);
    size_t count = layer->n_inputs;
    if (!count && layer->def != &nnt_layer_input)
        count = layer->n_model_inputs;
    edge *inputs = allocate(d, count, sizeof *inputs);
    if (!inputs)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        inputs[i] = layer->n_inputs ? (edge){d->layer_nodes[layer->inputs[i].layer->index],
                                             layer->inputs[i].output}
                                    : add_model_input(d, layer->first_input + i);
    }
    if (network_of(layer))
        NNT_TRY(add_network(d, inputs, err));
    else
        add_layer_node(d, inputs, count, NULL);
    return d->out_of_memory ? nnt_fail_memory(err) : 0;
}

static int draw(drawing *d, nnt_error *err)
{
    const nnt_model *model = d->model;
    size_t most = model->n_layers + model->n_inputs;
    for (size_t i = 0; i < model->n_layers; i++)
        most += network_of(model->layers[i]) ? network_of(model->layers[i])->n_nodes : 0;
    d->graph.nodes = allocate(d, most, sizeof *d->graph.nodes);
    d->layer_nodes = allocate(d, model->n_layers, sizeof *d->layer_nodes);
    if (d->out_of_memory)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < model->n_layers; i++)
        NNT_TRY(add_layer(d, model->layers[i], err));
    return 0;
}

int nnt_runner_graph(const nnt_model *model, nnt_runner_link *link, nnt_error *err)
{
    drawing d = {.model = model, .graph = NNT__PB__GRAPH__INIT};
    Nnt__Pb__Done done = NNT__PB__DONE__INIT;
    done.graph = &d.graph;
    int rc = draw(&d, err);
    if (rc == 0)
        rc = NNT_RUNNER_SEND(link, DONE, done, &done, err);
    nnt_region_clear(&d.region);
    return rc;
}
