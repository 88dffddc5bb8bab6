/* The command that shows a model, at NNTrainer's three levels of detail. */
#include <strings.h>

#include "client/nntctl/arguments.h"
#include "client/nntctl/model_report.h"
#include "client/nntctl/results.h"

typedef enum {
    DETAIL_MODEL,
    DETAIL_LAYER,
    DETAIL_TENSOR,
} detail;

static const ctl_option option_detail = {
    .name = "detail",
    .type = CTL_TEXT,
    .value_name = "LEVEL",
    .help = "model, layer to add settings and operators, or tensor to add weights (model)",
};

static const ctl_option option_dot = {
    .name = "dot",
    .help = "print the graph for Graphviz instead",
};

static int read_detail(const ctl_call *call, detail *level, nnt_error *err)
{
    static const char *const names[] = {"model", "layer", "tensor"};
    const char *given = ctl_given(call, &option_detail);
    for (size_t i = 0; i < NNT_COUNT(names); i++) {
        *level = (detail)i;
        if (!given || strcasecmp(given, names[i]) == 0)
            return 0;
    }
    return nnt_fail(err, -EINVAL, "--detail is model, layer or tensor, not \"%s\"", given);
}

static json_t *edge_json(const void *item)
{
    const nnt_graph_edge_info *edge = item;
    return CTL_JSON({"node", ctl_json_whole(edge->node)}, {"output", ctl_json_whole(edge->output)});
}

static json_t *weight_json(const void *item)
{
    const nnt_graph_weight_info *weight = item;
    return CTL_JSON({"name", ctl_json_text(weight->name)},
                    {"shape", ctl_json_shape(&weight->shape)},
                    {"trainable", json_boolean(weight->trainable)});
}

static json_t *node_json(const void *item)
{
    const nnt_graph_node_info *node = item;
    return CTL_JSON({"kind", json_string(nnt_graph_node_kind_string(node->kind))},
                    {"name", ctl_json_text(node->name)}, {"type", ctl_json_text(node->type)},
                    {"layer", ctl_json_text(node->layer)},
                    {"backbone", *node->backbone ? ctl_json_text(node->backbone) : json_null()},
                    {"inputs", ctl_json_list(node->inputs, node->n_inputs, edge_json)},
                    {"outputs", ctl_json_list(node->outputs, node->n_outputs, ctl_port_json)});
}

static json_t *weighted_node_json(const void *item)
{
    const nnt_graph_node_info *node = item;
    return ctl_json_with(node_json(node), "weights",
                         ctl_json_list(node->weights, node->n_weights, weight_json));
}

static void say_weights(const nnt_graph_node_info *node)
{
    for (size_t i = 0; i < node->n_weights; i++) {
        const nnt_graph_weight_info *weight = node->weights[i];
        uint64_t count = 1;
        for (size_t axis = 0; axis < weight->shape.rank; axis++)
            count *= weight->shape.dims[axis];
        ctl_say_field(i ? "" : "  weights", "%s  %s  %s%s", weight->name,
                      ctl_shape(&weight->shape).text, ctl_count(count, "value").text,
                      weight->trainable ? "" : ", not trained");
    }
}

/* `layer` is NULL for an operator. */
static void say_node(const nnt_graph_info *graph, const nnt_graph_node_info *node,
                     const nnt_layer_info *layer, detail level)
{
    ctl_say("%s", "");
    if (layer)
        ctl_say_field("layer", "%s (%s)", node->name, node->type);
    else
        ctl_say_field("operator", "%s (%s), in %s", node->name, node->type, node->layer);
    if (layer && *node->backbone)
        ctl_say_field("  from", "%s", node->backbone);
    for (size_t i = 0; i < node->n_inputs; i++) {
        const nnt_graph_node_info *source = graph->nodes[node->inputs[i]->node];
        ctl_say_field(i ? "" : "  reads", "%s  %s", source->name,
                      ctl_shape(&source->outputs[node->inputs[i]->output]->shape).text);
    }
    ctl_say_field("  gives", "%s", ctl_port_shapes(node->outputs, node->n_outputs).text);
    for (size_t i = 0; layer && i < layer->n_settings; i++)
        ctl_say_field(i ? "" : "  settings", "%s", layer->settings[i]);
    if (level == DETAIL_TENSOR)
        say_weights(node);
}

static void say_nodes(const nnt_model_info *model, const nnt_graph_info *graph, detail level)
{
    size_t layers_said = 0; /* The model and the graph list them in the same order. */
    for (size_t i = 0; i < graph->n_nodes; i++) {
        const nnt_graph_node_info *node = graph->nodes[i];
        if (node->kind == NNT_GRAPH_OPERATOR)
            say_node(graph, node, NULL, level);
        else if (node->kind == NNT_GRAPH_LAYER && layers_said < model->n_layers)
            say_node(graph, node, model->layers[layers_said++], level);
    }
}

static int print_json(const nnt_model_info *model, const nnt_graph_info *graph, detail level,
                      nnt_error *err)
{
    json_t *json = ctl_model_json(model);
    if (graph)
        json =
            ctl_json_with(json, "nodes",
                          ctl_json_list(graph->nodes, graph->n_nodes,
                                        level == DETAIL_TENSOR ? weighted_node_json : node_json));
    return ctl_json_print(json, err);
}

static int show_model(const ctl_call *call, nnt_error *err)
{
    detail level;
    NNT_TRY(read_detail(call, &level, err));
    bool dot = ctl_given(call, &option_dot) != NULL;
    NNT_AUTO(nnt_model_info) model = NULL;
    NNT_AUTO(nnt_graph_info) graph = NULL;
    NNT_TRY(nnt_model_show(call->client, call->arguments[0], &model, err));
    if (dot || level > DETAIL_MODEL)
        NNT_TRY(nnt_model_graph(call->client, model->name, NULL, &graph, err));
    ctl_log_model_warnings(model);
    if (dot)
        return ctl_say_dot(model, graph, err);
    if (call->json)
        return print_json(model, graph, level, err);
    ctl_say_model(model);
    if (graph)
        say_nodes(model, graph, level);
    return 0;
}

static int check_show(const ctl_call *call, nnt_error *err)
{
    if (ctl_given(call, &option_dot) && (call->json || ctl_given(call, &option_detail)))
        return nnt_fail(err, -EINVAL, "--dot goes with neither --json nor --detail");
    detail level;
    return read_detail(call, &level, err);
}

const ctl_command ctl_model_show = {
    .group = "model",
    .name = "show",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Show a model's layers, shapes and parameter counts",
    .details = "For a picture: nntctl model show NAME --dot | dot -Tsvg > NAME.svg",
    .options = CTL_OPTIONS(&option_detail, &option_dot),
    .check = check_show,
    .run = show_model,
};
