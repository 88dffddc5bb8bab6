/* How a pass fuses nodes into the producers of their inputs. */
#pragma once

#include "engine/graph/graph.h"

/* `node` is the only reader of the only output of `producer`, as its input `input`. */
typedef struct {
    nnt_graph *graph;
    nnt_node *producer;
    const nnt_node *node;
    size_t input;
} nnt_fusion;

/* A rule changes the producer so that it also does the work of the node, or returns false. */
typedef bool nnt_fusion_rule(const nnt_fusion *fusion);

/* `rules` ends with NULL. A fused node takes the later node's place, and its one output if it
 * has any. */
void nnt_fuse_by_rules(nnt_graph *graph, nnt_fusion_rule *const *rules);

/* How many inputs of the graph's nodes each tensor is, by its id; NULL on failure. */
size_t *nnt_count_readers(nnt_graph *graph);
