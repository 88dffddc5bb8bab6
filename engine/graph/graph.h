/* The graph: a list of nodes in the order they run, each tensor written by one node.
 *
 * Building never needs an error check. The first failure is kept in the graph, and from then on
 * every builder returns a harmless placeholder; ask nnt_graph_status() at the end. */
#pragma once

#include "base/alloc.h"
#include "base/error.h"
#include "base/region.h"
#include "engine/graph/variables.h"

typedef struct nnt_op_def nnt_op_def;
typedef struct nnt_node nnt_node;
typedef struct nnt_tensor nnt_tensor;

enum {
    NNT_MAX_NODE_OUTPUTS = 12
};

struct nnt_tensor {
    size_t id; /* Below the graph's n_tensors, for indexing side tables. */
    nnt_type type;
    nnt_node *producer;           /* NULL for a variable. */
    const nnt_variable *variable; /* NULL for any other tensor. */
    nnt_tensor *gradient;         /* Set by differentiation. */
};

struct nnt_node {
    const nnt_op_def *op;
    const char *layer; /* For messages; borrowed. */
    void *attrs;
    nnt_tensor **inputs; /* An optional input that is absent is NULL. */
    size_t n_inputs;
    nnt_tensor **outputs; /* An optional output that was pruned is NULL. */
    size_t n_outputs;
    bool relu; /* A fused relu follows output 0. */
    /* Set just before differentiation, on the nodes that exist by then. */
    bool forward;
    bool follows_variable; /* It reads a variable, or what was computed from one. */
};

typedef struct {
    nnt_node **items;
    size_t count;
    size_t capacity;
} nnt_nodes;

typedef struct {
    nnt_region region;
    nnt_nodes nodes;
    size_t n_tensors;
    nnt_tensor **variables; /* Those in use, at their variable's index; the rest are NULL. */
    size_t n_variables;
    const char *layer; /* Given to new nodes. */
    bool whole_batch;  /* Its batch cannot be run in parts. */
    nnt_error failure;
    nnt_tensor placeholder;
} nnt_graph;

nnt_graph *nnt_graph_new(void);
void nnt_graph_free(nnt_graph *graph);
NNT_DEFINE_AUTO(nnt_graph, nnt_graph_free)

/* Returns 0, or the first failure. */
int nnt_graph_status(const nnt_graph *graph, nnt_error *err);

/* Records a user's mistake, and returns the placeholder. */
nnt_tensor *nnt_graph_fail(nnt_graph *graph, const char *format, ...) NNT_PRINTF(2, 3);
nnt_tensor *nnt_graph_fail_memory(nnt_graph *graph);

/* Zeroed memory that lasts as long as the graph. On NULL, the failure is recorded. */
void *nnt_graph_alloc(nnt_graph *graph, size_t count, size_t size_bytes);

/* The tensor that stands for a variable. */
nnt_tensor *nnt_graph_variable(nnt_graph *graph, const nnt_variable *variable);

/* Appends a node with a copy of `attrs`, and returns its first output, if it has one. */
nnt_tensor *nnt_graph_emit(nnt_graph *graph, const nnt_op_def *op, const void *attrs,
                           nnt_tensor *const *inputs, size_t n_inputs);

#define NNT_EMIT(graph, op, attrs, ...)                                                            \
    nnt_graph_emit((graph), (op), (attrs), (nnt_tensor *[]){__VA_ARGS__},                          \
                   sizeof((nnt_tensor *[]){__VA_ARGS__}) / sizeof(nnt_tensor *))

/* Output `index` of the node that made `first`. */
nnt_tensor *nnt_tensor_sibling(nnt_tensor *first, size_t index);

/* The tensor whose memory this one is a view of, or itself. */
const nnt_tensor *nnt_tensor_root(const nnt_tensor *tensor);

size_t nnt_tensor_count(const nnt_tensor *tensor);

/* A pass takes the nodes, leaving the graph empty, and then keeps or replaces each in turn. The
 * list lasts as long as the graph. */
nnt_nodes nnt_graph_take_nodes(nnt_graph *graph);
void nnt_graph_keep(nnt_graph *graph, nnt_node *node);
