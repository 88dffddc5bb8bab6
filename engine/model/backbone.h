/* Backbones: sections that stand for the layers of another file, whole, sliced or unrolled. */
#pragma once

#include "engine/model/model.h"

/* Replaces the model's description by one in which every backbone is spliced in. */
int nnt_model_splice_backbones(nnt_model *model, nnt_error *err);

/* As nnt_description_override(), but where the description has just one network, that network's
 * keys need no prefix. */
int nnt_description_apply(nnt_description *description, const char *option, nnt_error *err);

/* The rest is shared by the steps of splicing. */

typedef struct {
    nnt_section *section;
    /* What it reads, as "name" or "name(i)". None means the model's input or the layer before. */
    nnt_words inputs;
    bool start;
    bool kept;
} nnt_member;

typedef struct {
    nnt_model *model; /* For its region and its warnings. */
    const nnt_section *section;
    nnt_description *layers; /* Already flat. */

    /* The section's keys. */
    const char *file;
    bool trainable;
    nnt_words input_layers;
    nnt_words input_shapes;
    nnt_words start_layers;
    nnt_words end_layers;
    size_t unroll_for; /* 0 unless it is unrolled. */
    nnt_words recurrent_inputs;
    nnt_words recurrent_outputs;
    nnt_words as_sequence;
    nnt_words input_is_sequence;

    nnt_member *members;
    size_t n_members;
} nnt_backbone;

/* Keeps the layers between the start and end layers, and connects the starts. */
int nnt_backbone_slice(nnt_backbone *backbone, nnt_error *err);

/* Appends a copy of a sliced backbone to `out` for each time step. */
int nnt_backbone_unroll(const nnt_backbone *backbone, nnt_description *out, nnt_error *err);

/* The member that a connection names, or NULL if it leads outside. */
nnt_member *nnt_backbone_member(const nnt_backbone *backbone, const char *connection);

/* Appends a member to `out` under a name that must be new, reading `inputs`. */
int nnt_backbone_add_copy(const nnt_backbone *backbone, const nnt_member *member, const char *name,
                          const nnt_words *inputs, nnt_description *out, nnt_section **copy,
                          nnt_error *err);

/* The i of "name(i)", which is 0 without brackets and SIZE_MAX if it is no number. */
size_t nnt_connection_index(const char *connection);
