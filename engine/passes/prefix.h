/* A model's frozen prefix: the nodes whose results depend only on a sample's inputs, and on weights
 * that training leaves alone. The rest is its head. The prefix's outputs are what the head reads.
 */
#pragma once

#include "engine/model/model.h"

enum {
    NNT_MAX_PREFIX_OUTPUTS = 16
};

typedef struct {
    size_t n_outputs;                        /* 0 if there is no prefix that can be cut off. */
    size_t elements[NNT_MAX_PREFIX_OUTPUTS]; /* Of one sample. */
    double flops;                            /* For one sample. */
} nnt_prefix;

/* `mode` is NNT_MODE_TRAIN or NNT_MODE_EVAL. Their prefixes differ where there is dropout. */
int nnt_prefix_find(const nnt_model *model, nnt_mode mode, nnt_prefix *out, nnt_error *err);

/* The mode that runs the prefix of `mode` alone, for an nnt_prefix_store. */
static inline nnt_mode nnt_mode_of_prefix(nnt_mode mode)
{
    return (mode & (NNT_LEARNS | NNT_TAKES_LABELS)) | NNT_GIVES_PREFIX;
}

/* With NNT_TAKES_PREFIX, the prefix's outputs are read from the slots from this one on. */
static inline size_t nnt_first_prefix_slot(const nnt_model *model)
{
    return nnt_output_gradient_slot(model, model->n_outputs);
}

/* Leaves of a lowered graph only its prefix or only its head, if `mode` asks for that. */
int nnt_prefix_cut(nnt_graph *graph, const nnt_model *model, nnt_mode mode, nnt_error *err);
