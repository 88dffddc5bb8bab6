/* The keys that choose, by patterns of names, which weights train and which get a low-rank adapter
 * (LoRA). docs/adapting.md has the rules. */
#pragma once

#include "engine/graph/variables.h"
#include "engine/model/property.h"

typedef struct nnt_model nnt_model;
typedef struct nnt_adapter nnt_adapter;

typedef enum {
    NNT_INPUTS_FIRST,
    NNT_OUTPUTS_FIRST, /* As a filter is. */
} nnt_weight_order;

/* It makes a weight act as W + scale B A, where A is [rank, inputs] and B is [outputs, rank]. */
struct nnt_adapter {
    const nnt_variable *weight;
    nnt_weight_order order;
    const nnt_variable *a;
    const nnt_variable *b;
    float scale;
    bool of_layer; /* From a layer's own lora_rank, which stores both factors transposed. */
    bool merged;   /* Into the weight, so that programs and files leave it out. */
    nnt_adapter *next;
};

typedef struct {
    nnt_words freeze;
    nnt_words tune;
    bool biases_only;
    nnt_words lora;
    size_t lora_rank;
    double lora_alpha;
    bool lora_sequences;

    nnt_adapter *adapters; /* The survey finds them. */
} nnt_tuning;

/* nnt_words, for fnmatch. */
extern const nnt_value_kind nnt_pattern_list;

/* Whether a pattern matches the variable's name, its layer's, its file's name for it or its node's.
 */
bool nnt_patterns_match(const nnt_words *patterns, const nnt_variable *variable);

/* Whether these keys, as opposed to `trainable`, keep a weight from training. */
bool nnt_tuning_freezes(const nnt_model *model, const nnt_variable *weight);

/* After the survey: refuses patterns that choose nothing, and settles which weights train. */
int nnt_model_apply_tuning(nnt_model *model, nnt_error *err);

/* The adapter that the key `lora` gave a weight, or NULL. */
const nnt_adapter *nnt_adapter_of(const nnt_model *model, const nnt_variable *weight);

/* The adapter of either kind whose A or B this is, or NULL. */
const nnt_adapter *nnt_adapter_with_factor(const nnt_model *model, const nnt_variable *factor);
