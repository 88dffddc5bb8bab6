/* Asks for a model's graph. */
#include "client/lib/client.h"
#include "client/lib/options.h"
#include "client/lib/port.h"

const char *nnt_graph_node_kind_string(nnt_graph_node_kind kind)
{
    static const char *const names[] = {
        [0] = "unknown",
        [NNT_GRAPH_LAYER] = "layer",
        [NNT_GRAPH_INPUT] = "input",
        [NNT_GRAPH_OPERATOR] = "operator",
    };
    return names[(size_t)kind < NNT_COUNT(names) ? kind : 0];
}

static bool fill_edge(nnt_region *region, const void *message, void *info)
{
    (void)region;
    const Nnt__Pb__GraphEdge *edge = message;
    *(nnt_graph_edge_info *)info = (nnt_graph_edge_info){edge->node, edge->output};
    return true;
}

static bool fill_weight(nnt_region *region, const void *message, void *info)
{
    (void)region;
    const Nnt__Pb__GraphWeight *weight = message;
    *(nnt_graph_weight_info *)info = (nnt_graph_weight_info){
        .name = nnt_text_or_empty(weight->name),
        .shape = nnt_shape_from_wire(weight->dims, weight->n_dims),
        .trainable = weight->trainable,
    };
    return true;
}

static bool fill_node(nnt_region *region, const void *message, void *info)
{
    static const nnt_result_type edge = {sizeof(nnt_graph_edge_info), fill_edge, NNT_REPLY_NONE};
    static const nnt_result_type weight = {sizeof(nnt_graph_weight_info), fill_weight,
                                           NNT_REPLY_NONE};
    const Nnt__Pb__GraphNode *node = message;
    nnt_graph_node_info *out = info;
    *out = (nnt_graph_node_info){
        .kind = (nnt_graph_node_kind)node->kind,
        .name = nnt_text_or_empty(node->name),
        .type = nnt_text_or_empty(node->type),
        .layer = nnt_text_or_empty(node->layer),
        .backbone = nnt_text_or_empty(node->backbone),
        .n_inputs = node->n_inputs,
        .n_outputs = node->n_outputs,
        .n_weights = node->n_weights,
    };
    return nnt_result_parts(region, &edge, node->inputs, out->n_inputs, &out->inputs) &&
           nnt_result_parts(region, &nnt_port_result, node->outputs, out->n_outputs,
                            &out->outputs) &&
           nnt_result_parts(region, &weight, node->weights, out->n_weights, &out->weights);
}

static bool fill_graph(nnt_region *region, const void *message, void *info)
{
    static const nnt_result_type node = {sizeof(nnt_graph_node_info), fill_node, NNT_REPLY_NONE};
    const Nnt__Pb__Graph *graph = message;
    nnt_graph_info *out = info;
    out->n_nodes = graph->n_nodes;
    return nnt_result_parts(region, &node, graph->nodes, out->n_nodes, &out->nodes);
}

/* Callers index by edges, so none may lead astray. */
static bool edges_are_sound(const nnt_graph_info *graph)
{
    for (size_t n = 0; n < graph->n_nodes; n++) {
        for (size_t i = 0; i < graph->nodes[n]->n_inputs; i++) {
            const nnt_graph_edge_info *edge = graph->nodes[n]->inputs[i];
            if (edge->node >= n || edge->output >= graph->nodes[edge->node]->n_outputs)
                return false;
        }
    }
    return true;
}

int nnt_model_graph(nnt_client *client, const char *model, nnt_options options,
                    nnt_graph_info **graph, nnt_error *err)
{
    static const nnt_result_type type = {sizeof(nnt_graph_info), fill_graph, NNT_REPLY(GRAPH)};
    static const nnt_option known[] = {{0}};
    NNT_TRY(nnt_options_parse(options, known, NULL, err));
    NNT_AUTO_RESULT nnt_graph_info *found = NULL;
    NNT_TRY(nnt_client_call(client, NNT_REQUEST(MODEL_GRAPH, model_graph, NNT_BODY_NAME(model)),
                            &type, &found, err));
    if (!edges_are_sound(found))
        return nnt_fail(err, -EPROTO, "the daemon sent a graph with an edge from no node");
    if (graph)
        *graph = NNT_MOVE(found);
    return 0;
}
