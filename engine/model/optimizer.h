/* Optimizers: their settings, and the nodes that update one variable. */
#pragma once

#include "engine/graph/graph.h"
#include "engine/model/property.h"

typedef struct nnt_optimizer nnt_optimizer;

typedef struct {
    const char *type;
    const nnt_property *properties; /* Into nnt_optimizer. */
    /* The tensors that it keeps for each trained weight, shaped like that weight. */
    const char *states[NNT_MAX_OPTIMIZER_STATES];
    void (*emit_update)(nnt_graph *graph, const nnt_optimizer *optimizer,
                        const nnt_variable *variable, nnt_tensor *gradient);
} nnt_optimizer_def;

struct nnt_optimizer {
    const nnt_optimizer_def *def;
    const char *type;
    double learning_rate;
    double beta1, beta2, epsilon;
    bool torch_ref;
};

/* `section` may be NULL, which gives the defaults. */
int nnt_optimizer_read(const nnt_section *section, nnt_region *region, nnt_optimizer *optimizer,
                       nnt_error *err);

/* Adds the optimizer's state for every trained variable. */
int nnt_optimizer_add_state(const nnt_optimizer *optimizer, nnt_variables *variables,
                            nnt_error *err);
