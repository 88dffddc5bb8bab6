/* Applies a network layer's keys: which tensors it gives, and how long its inputs' axes are. */
#include "engine/layers/network.h"

#include <stdio.h>
#include <string.h>

#include "base/parse.h"
#include "base/suggest.h"
#include "base/text.h"
#include "engine/model/model.h"

/* A key's items as they were written, since a file's names keep their case and brackets. */
static int read_items(nnt_model *model, const nnt_layer *layer, const char *key, nnt_words *out,
                      nnt_error *err)
{
    const nnt_setting *setting = nnt_section_find(layer->section, key);
    *out = (nnt_words){0};
    if (!setting)
        return 0;
    char *text = nnt_region_format(&model->region, "%s", setting->value);
    out->items = nnt_region_alloc(&model->region, strlen(setting->value) + 1, sizeof *out->items);
    if (!text || !out->items)
        return nnt_fail_memory(err);
    while (text)
        out->items[out->count++] = nnt_text_trim(strsep(&text, ","));
    return 0;
}

static int find_tensor(const nnt_layer *layer, const char *name, size_t *out, nnt_error *err)
{
    const nnt_network *network = ((const nnt_network_layer *)layer->config)->network;
    *out = nnt_network_find(network, name);
    if (*out != NNT_NO_VALUE)
        return 0;
    nnt_suggestion suggestion = {.word = name};
    for (size_t i = 0; i < network->n_values; i++)
        nnt_suggestion_offer(&suggestion, network->values[i].name);
    for (size_t i = 0; i < network->n_nodes; i++) {
        const nnt_network_node *node = &network->nodes[i];
        if (strcmp(node->name, name) == 0 && node->n_outputs && node->outputs[0] != NNT_NO_VALUE)
            return nnt_section_fail(layer->section, "outputs", err,
                                    "\"%.200s\" is a node; did you mean its output \"%.200s\"?",
                                    name, network->values[node->outputs[0]].name);
    }
    return nnt_section_fail(layer->section, "outputs", err, "there is no tensor \"%.200s\"%s", name,
                            suggestion.hint);
}

static int choose_outputs(nnt_model *model, nnt_layer *layer, nnt_error *err)
{
    nnt_network_layer *net = layer->config;
    nnt_words names;
    NNT_TRY(read_items(model, layer, "outputs", &names, err));
    net->n_outputs = names.count ? names.count : net->network->n_outputs;
    net->outputs = nnt_region_alloc(&model->region, net->n_outputs, sizeof *net->outputs);
    net->places = nnt_region_alloc(&model->region, net->n_outputs, sizeof *net->places);
    const char **found = nnt_region_alloc(&model->region, net->n_outputs, sizeof *found);
    if (!net->outputs || !net->places || !found)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < net->n_outputs; i++) {
        if (names.count)
            NNT_TRY(find_tensor(layer, names.items[i], &net->outputs[i], err));
        else
            net->outputs[i] = net->network->outputs[i].value;
        found[i] = net->network->values[net->outputs[i]].name;
    }
    layer->output_names = (nnt_words){found, net->n_outputs};
    return 0;
}

static int read_inputs(nnt_model *model, nnt_layer *layer, nnt_error *err)
{
    nnt_network_layer *net = layer->config;
    const nnt_network *network = net->network;
    net->samples = nnt_region_alloc(&model->region, network->n_inputs, sizeof *net->samples);
    if (!net->samples)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < network->n_inputs; i++) {
        const nnt_network_port *port = &network->inputs[i];
        const char *name = network->values[port->value].name;
        size_t batch = port->has_shape ? port->shape.dims[0] : 0;
        if (port->has_shape && !port->shape.rank)
            return nnt_section_fail(layer->section, NULL, err,
                                    "the input \"%.200s\" has no axis for the batch", name);
        if (batch && net->exported_batch && batch != net->exported_batch)
            return nnt_section_fail(layer->section, NULL, err,
                                    "the first axis of each input is the batch, but it is %zu in "
                                    "\"%.200s\" and %zu in an earlier one",
                                    batch, name, net->exported_batch);
        net->exported_batch = batch ? batch : net->exported_batch;
        net->samples[i] = nnt_shape_of_sample(&port->shape);
    }
    return 0;
}

static int bind_axis(nnt_layer *layer, const char *name, size_t length, nnt_error *err)
{
    nnt_network_layer *net = layer->config;
    nnt_suggestion suggestion = {.word = name};
    bool bound = false;
    bool is_batch = false;
    for (size_t i = 0; i < net->network->n_inputs; i++) {
        const nnt_network_port *port = &net->network->inputs[i];
        is_batch |= port->axis_names[0] && strcmp(port->axis_names[0], name) == 0;
        for (size_t axis = 1; axis < port->shape.rank; axis++) {
            if (!port->axis_names[axis])
                continue;
            nnt_suggestion_offer(&suggestion, port->axis_names[axis]);
            if (strcmp(port->axis_names[axis], name) == 0) {
                net->samples[i].dims[axis - 1] = length;
                bound = true;
            }
        }
    }
    if (bound)
        return 0;
    if (is_batch)
        return nnt_section_fail(layer->section, "axes", err,
                                "\"%.200s\" is the batch, which the model's batch_size sets", name);
    return nnt_section_fail(layer->section, "axes", err, "no input has a dynamic axis \"%.200s\"%s",
                            name, suggestion.hint);
}

static int bind_axes(nnt_model *model, nnt_layer *layer, nnt_error *err)
{
    nnt_words items;
    NNT_TRY(read_items(model, layer, "axes", &items, err));
    for (size_t i = 0; i < items.count; i++) {
        char *name = (char *)items.items[i];
        char *colon = strrchr(name, ':');
        uint64_t length;
        if (!colon || !nnt_parse_u64(nnt_text_trim(colon + 1), &length) || !length ||
            length > NNT_MAX_ELEMENTS)
            return nnt_section_fail(layer->section, "axes", err,
                                    "found \"%.200s\", expected NAME:LENGTH, such as sequence:128",
                                    name);
        *colon = '\0';
        NNT_TRY(bind_axis(layer, nnt_text_trim(name), (size_t)length, err));
    }
    return 0;
}

static int refuse_unsuited_keys(const nnt_layer *layer, nnt_error *err)
{
    static const char *const keys[] = {"distribute", "shared_from"};
    for (size_t i = 0; i < NNT_COUNT(keys); i++) {
        if (nnt_section_find(layer->section, keys[i]))
            return nnt_section_fail(layer->section, keys[i], err,
                                    "a network does not take this key");
    }
    return 0;
}

int nnt_network_layer_open(nnt_model *model, nnt_layer *layer, nnt_error *err)
{
    nnt_network_layer *net = layer->config;
    const nnt_skeleton *skeleton = &layer->section->network;
    NNT_TRY(refuse_unsuited_keys(layer, err));
    if (nnt_network_new(skeleton->data, skeleton->size_bytes, &net->network, err) < 0)
        return nnt_negative(nnt_section_locate(layer->section, NULL, err));
    NNT_TRY(choose_outputs(model, layer, err));
    if (!net->n_outputs || !net->network->n_inputs)
        return nnt_section_fail(layer->section, NULL, err,
                                "a network needs an input and an output");
    if (nnt_import_check_operators(net->network, net->outputs, net->n_outputs, err) < 0)
        return nnt_negative(nnt_section_locate(layer->section, NULL, err));
    NNT_TRY(read_inputs(model, layer, err));
    return bind_axes(model, layer, err);
}

void nnt_network_layer_close(nnt_layer *layer)
{
    nnt_network_layer *net = layer->config;
    if (net)
        nnt_network_free(net->network);
}

static nnt_shape without_leading_ones(nnt_shape shape)
{
    while (shape.rank > 1 && shape.dims[0] == 1)
        shape = nnt_shape_of_sample(&shape);
    return shape;
}

static void refuse_unbound(nnt_lowering *at, const nnt_network_port *port, const char *input)
{
    const nnt_network_layer *net = at->layer->config;
    const nnt_shape *sample = &net->samples[port - net->network->inputs];
    char example[400] = "";
    const char *first = NULL;
    for (size_t axis = 0; axis < sample->rank; axis++) {
        const char *name = port->axis_names[axis + 1];
        if (sample->dims[axis])
            continue;
        if (!name) {
            first = NULL;
            break;
        }
        size_t used = strlen(example);
        snprintf(example + used, sizeof example - used, "%s%.60s:LENGTH", used ? "," : "", name);
        first = first ? first : name;
    }
    if (first)
        nnt_graph_fail(at->graph,
                       "the axis \"%.100s\" of the input \"%.100s\" is dynamic and not bound; give "
                       "its length with --set %s.axes=%s",
                       first, input, at->layer->name, example);
    else
        nnt_graph_fail(at->graph,
                       "the input \"%.100s\" has a dynamic axis without a name; give the shape of "
                       "a sample with --set %s.input_shape=C:H:W",
                       input, at->layer->name);
}

nnt_shape nnt_network_layer_sample(nnt_lowering *at, size_t input, const nnt_shape *given)
{
    const nnt_network_layer *net = at->layer->config;
    const nnt_network_port *port = &net->network->inputs[input];
    const char *name = net->network->values[port->value].name;
    if (given && !port->has_shape)
        return without_leading_ones(*given);

    nnt_shape sample = net->samples[input];
    for (size_t back = 1; given && back <= sample.rank && back <= given->rank; back++) {
        if (!sample.dims[sample.rank - back])
            sample.dims[sample.rank - back] = given->dims[given->rank - back];
    }
    if (!port->has_shape || !nnt_shape_count(&sample))
        refuse_unbound(at, port, name);
    else if (given && !nnt_shape_fits(&sample, given))
        nnt_graph_fail(at->graph, "the input \"%.200s\" takes samples of shape %s, and is given %s",
                       name, NNT_SHAPE_TEXT(sample), NNT_SHAPE_TEXT(*given));
    return sample;
}
