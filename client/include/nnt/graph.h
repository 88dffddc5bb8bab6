/* A model as a graph. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_GRAPH_H
#define NNT_GRAPH_H

#include <nnt/model.h>

NNT_BEGIN_C

typedef enum nnt_graph_node_kind {
    NNT_GRAPH_LAYER = 1,
    /* An input of the model that goes straight into a layer whose type is not "input". */
    NNT_GRAPH_INPUT = 2,
    /* A node of an ONNX or TFLite file. Those that work only on constants, weights and shapes are
     * left out. The layer that the file is comes after its operators, and reads their results. */
    NNT_GRAPH_OPERATOR = 3,
} nnt_graph_node_kind;

typedef struct nnt_graph_edge_info {
    size_t node;   /* A place in the graph's nodes. */
    size_t output; /* A place in that node's outputs. */
} nnt_graph_edge_info;

typedef struct nnt_graph_weight_info {
    const char *name; /* As nnt_variable_read() takes it. */
    nnt_shape shape;
    bool trainable;
} nnt_graph_weight_info;

typedef struct nnt_graph_node_info {
    nnt_graph_node_kind kind;
    const char *name;     /* Only those of layers are sure to differ. */
    const char *type;     /* "conv2d" for a layer, "Conv" for an operator. */
    const char *layer;    /* The layer that it is, feeds or lies in. */
    const char *backbone; /* The file that this layer came from, if it is a backbone, or "". */
    size_t n_inputs;
    nnt_graph_edge_info **inputs;
    /* An operator's shapes are as its file has them, with a batch of 1 unless the file fixes one.
     * The others are of one sample. */
    size_t n_outputs;
    nnt_port_info **outputs;
    size_t n_weights; /* A shared weight is listed only where it is first used. */
    nnt_graph_weight_info **weights;
} nnt_graph_node_info;

typedef struct nnt_graph_info {
    size_t n_nodes;
    nnt_graph_node_info **nodes; /* Each after those that it reads; a layer's are together. */
} nnt_graph_info;

/* Has a runner lay the model out, so it takes longer than nnt_model_show(). No options yet. */
int nnt_model_graph(nnt_client *client, const char *model, nnt_options options,
                    nnt_graph_info **graph, nnt_error *err);

/* "layer", "input" or "operator". */
const char *nnt_graph_node_kind_string(nnt_graph_node_kind kind);

NNT_END_C

#endif
