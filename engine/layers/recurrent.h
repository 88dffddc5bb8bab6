/* What the recurrent sequence layers and their cells share: keys, weights and lowering. */
#pragma once

#include "engine/layers/layer.h"
#include "engine/ops/recurrence.h"

/* A layer with more keys has this as its config's first member. */
typedef struct {
    size_t unit;
    nnt_cell_activation state_activation;
    nnt_cell_activation gate_activation;
    bool integrate_bias;
    bool reset_after;
    double dropout_rate;
} nnt_recurrent_config;

#define NNT_RECURRENT_FIELD(name) offsetof(nnt_recurrent_config, name)

/* Rows for property tables. */
/* clang-format off */
#define NNT_RECURRENT_PROPERTIES                                                                   \
    {"unit", &nnt_count, NNT_RECURRENT_FIELD(unit), NNT_REQUIRED, .doc = "the state's width"},     \
    {"hidden_state_activation", &nnt_choice, NNT_RECURRENT_FIELD(state_activation), "tanh",        \
     "f, which gives the state; softmax is along the units", nnt_cell_activation_names},                                       \
    {"integrate_bias", &nnt_boolean, NNT_RECURRENT_FIELD(integrate_bias), "false",                 \
     .doc = "one bias, instead of one for the input and one for the state"}
#define NNT_GATE_PROPERTY                                                                          \
    {"recurrent_activation", &nnt_choice, NNT_RECURRENT_FIELD(gate_activation), "sigmoid",         \
     "s, which gives the gates; softmax is along each gate's units", nnt_cell_activation_names}
#define NNT_STATE_DROPOUT_PROPERTY                                                                 \
    {"dropout_rate", &nnt_fraction, NNT_RECURRENT_FIELD(dropout_rate), "0",                        \
     .doc = "the share of h that is zeroed in training, also as the next step sees it"}
#define NNT_RESET_AFTER_PROPERTY                                                                   \
    {"reset_after", &nnt_boolean, NNT_RECURRENT_FIELD(reset_after), "true",                        \
     .doc = "whether r multiplies h W_hh + b_hh, rather than h before that product"}
/* clang-format on */

nnt_cell_kind nnt_gru_kind(const nnt_recurrent_config *config);

typedef struct {
    nnt_cell_kind cell;
    bool reverse;
    nnt_tensor *x;                         /* N:1:T:I */
    nnt_tensor *first_hidden, *first_cell; /* NULL for zeros. */
} nnt_recurrent_pass;

/* Declares one set of weights and runs them over x. Returns the recurrence's first output, whose
 * siblings are the others. */
nnt_tensor *nnt_lower_recurrence(nnt_lowering *at, const nnt_recurrent_config *config,
                                 const nnt_recurrent_pass *pass);
