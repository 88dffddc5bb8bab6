/* A network: a graph from outside, in ONNX's terms, checked and ready to be lowered. It holds no
 * large weights, only where they lay when the model was added. */
#pragma once

#include "base/alloc.h"
#include "base/error.h"
#include "base/region.h"
#include "engine/graph/type.h"

/* Stands for an optional input or output that is left out. */
#define NNT_NO_VALUE SIZE_MAX

/* In a program, all three are float32, which is exact for integers up to 2^24. */
typedef enum {
    NNT_ELEMENT_FLOAT,
    NNT_ELEMENT_INTEGER,
    NNT_ELEMENT_BOOLEAN,
} nnt_element;

/* A tensor that the file holds. Its axes may have length 0. */
typedef struct nnt_stored_array {
    nnt_element element;
    nnt_shape shape;
    int stored_type;     /* ONNX's number for its data type. */
    bool is_initializer; /* As opposed to an attribute, such as a Constant node's. */

    /* Its bytes, little-endian. More floats than NNT_NETWORK_INLINE_FLOATS seldom have them. */
    const void *data;
    /* Without `data`: its location, which is "" in a skeleton, and its offset there. */
    const char *file;
    uint64_t offset_bytes;
    bool marked_as_mask; /* By the skeleton, which saw the data. Ask nnt_stored_array_is_mask(). */
} nnt_stored_array;

enum {
    /* Counts changes to which initializers are weights. A stored model keeps the rules that it was
     * added under, since its checkpoints hold those weights. */
    NNT_NETWORK_REVISION = 1,
    NNT_NETWORK_INLINE_FLOATS = 256,
    NNT_NETWORK_MAX_NODES = 1 << 16,
    NNT_NETWORK_MAX_VALUES = 1 << 18,
    NNT_NETWORK_MAX_ATTRIBUTES = 64, /* Of one node. */
};

/* Converts elements of an array that has `data`. */
void nnt_stored_array_read(const nnt_stored_array *array, size_t first, size_t count, double *out);

/* Whether it holds numbers so far from 0 that it can only be a mask. Accepts NULL. */
bool nnt_stored_array_is_mask(const nnt_stored_array *array);

/* Only the members that suit its type are set. A single number is a list of one. */
typedef struct {
    const char *name;
    const int64_t *integers;
    size_t n_integers;
    const float *floats;
    size_t n_floats;
    const char *const *strings;
    size_t n_strings;
    const nnt_stored_array *array;
} nnt_attribute;

typedef struct {
    const char *name; /* Never empty: a node without one is named after its first output. */
    const char *type; /* With its domain, as in "com.microsoft.Gelu", unless that is the default. */
    size_t *inputs;   /* Places in the network's values. */
    size_t n_inputs;
    size_t *outputs;
    size_t n_outputs;
    nnt_attribute *attributes;
    size_t n_attributes;
} nnt_network_node;

/* NULL if the node has none of that name. */
const nnt_attribute *nnt_network_attribute(const nnt_network_node *node, const char *name);

/* Anything with a name in the graph: an input, an initializer, or the output of a node. */
typedef struct {
    const char *name;
    const nnt_stored_array *stored; /* Of an initializer. */
    size_t producer;                /* A place in the nodes, or NNT_NO_VALUE. */
    size_t n_readers;               /* Inputs of nodes, and outputs of the network. */
} nnt_network_value;

/* An input that is not an initializer, or an output. */
typedef struct {
    size_t value;
    nnt_element element;
    int stored_type;
    bool has_shape;
    nnt_shape shape;                      /* 0 along a dynamic axis. */
    const char *axis_names[NNT_MAX_RANK]; /* Of the dynamic axes that have one. */
} nnt_network_port;

typedef struct {
    nnt_region region;
    int opset;
    unsigned revision; /* The NNT_NETWORK_REVISION of its skeleton, which is 0 for version 0.2. */
    nnt_network_node *nodes; /* Each after the nodes that it reads. */
    size_t n_nodes;
    nnt_network_value *values;
    size_t n_values;
    nnt_network_port *inputs;
    size_t n_inputs;
    nnt_network_port *outputs;
    size_t n_outputs;
} nnt_network;

/* Parses a skeleton: an ONNX model whose large float tensors are all external data. Any small ONNX
 * file is one too. The bytes are borrowed only for the call. */
int nnt_network_new(const void *skeleton, size_t size_bytes, nnt_network **out, nnt_error *err);
void nnt_network_free(nnt_network *network);
NNT_DEFINE_AUTO(nnt_network, nnt_network_free)

/* The place of the value with this name, or NNT_NO_VALUE. */
size_t nnt_network_find(const nnt_network *network, const char *name);
