/* Several elementwise ops as one, so that what passes between them stays in cache. */
#pragma once

#include "engine/ops/op.h"
#include "engine/ops/unary.h"

enum {
    NNT_CHAIN_INPUTS = 6,
    NNT_CHAIN_LINKS = NNT_MAX_NODE_OUTPUTS,
};

typedef struct {
    size_t kernel; /* Its offset in nnt_span_kernels. */
    size_t n_operands;
    size_t operands[2]; /* The number of an input, or NNT_CHAIN_INPUTS plus that of a link. */
    nnt_affine_attrs affine;
    bool kept;     /* Its result is an output, */
    size_t output; /* and this one. The last link's is output 0. */
} nnt_chain_link;

typedef struct {
    nnt_type type; /* Of every result. */
    size_t n_links;
    nnt_chain_link links[NNT_CHAIN_LINKS];
} nnt_chain_attrs;

/* (inputs, which broadcast, then NULLs) -> the results that are kept, with the same bits as the ops
 * give one by one. */
extern const nnt_op_def nnt_op_chain;

/* Whether a chain can do the node's work. If so, it sets all of `link` that the node decides. */
bool nnt_chain_link_of(const nnt_node *node, nnt_chain_link *link);
