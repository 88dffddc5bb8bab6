/* Optimizers: their settings, and the nodes that update one variable. */
#pragma once

#include <nnt/plugin.h>

#include "engine/graph/graph.h"
#include "engine/model/property.h"

typedef struct nnt_optimizer nnt_optimizer;

typedef struct {
    const char *type;
    const nnt_property *properties; /* Into nnt_optimizer. */
    /* The tensors that it keeps for each trained weight, shaped like that weight. */
    const char *states[NNT_MAX_OPTIMIZER_STATES];
    /* It may change variables only through NNT_OP_UPDATE nodes, which gates can hold back. */
    void (*emit_update)(nnt_graph *graph, const nnt_optimizer *optimizer,
                        const nnt_variable *variable, nnt_tensor *gradient);
    /* Whether these settings need the states. NULL if all do. */
    bool (*needs_state)(const nnt_optimizer *optimizer);
} nnt_optimizer_def;

struct nnt_optimizer {
    const nnt_optimizer_def *def;
    const char *type;
    double learning_rate;
    double decay_rate; /* With decay_steps, an exponential schedule. */
    size_t decay_steps;
    double momentum;
    double beta1, beta2, epsilon;
    double weight_decay;
    bool torch_ref;
    double plugin_values[NNT_PLUGIN_MAX_KEYS];
};

/* The built-in types, up to a NULL, and the keys of one of them, or NULL. */
const char *nnt_optimizer_type(size_t index);
const nnt_property *nnt_optimizer_properties(const char *type);

/* Whether a built-in optimizer keeps a state of that name, such as "m". */
bool nnt_optimizer_is_state_name(const char *name);

/* `section` may be NULL, which gives the defaults. A plugin's `def` is set beforehand. */
int nnt_optimizer_read(const nnt_section *section, nnt_region *region, nnt_optimizer *optimizer,
                       nnt_error *err);

/* Adds "WEIGHT:NAME", shaped like the weight. Returns NULL if memory is out. */
const nnt_variable *nnt_add_state_variable(nnt_variables *variables, const nnt_variable *weight,
                                           const char *name);

/* Adds the optimizer's state for every trained variable. */
int nnt_optimizer_add_state(const nnt_optimizer *optimizer, nnt_variables *variables,
                            nnt_error *err);
