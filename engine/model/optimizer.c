/* The table of optimizers. */
#include "engine/model/optimizer.h"

#include <string.h>
#include <strings.h>

#include "engine/ops/update.h"

#define FIELD(name) offsetof(nnt_optimizer, name)

static const nnt_property common_properties[] = {
    {"type", &nnt_word, FIELD(type), "adam", .doc = "which optimizer"},
    {"decay_rate", &nnt_non_negative, FIELD(decay_rate), NULL,
     .doc = "what the rate is multiplied by over decay_steps"},
    {"decay_steps", &nnt_count, FIELD(decay_steps), NULL, .doc = "updates in one such decay"},
    {0},
};

static const nnt_property sgd_properties[] = {
    {"learning_rate", &nnt_non_negative, FIELD(learning_rate), "0.0001", .doc = "the step size"},
    {"momentum", &nnt_fraction, FIELD(momentum), "0", .doc = "the memory of earlier gradients"},
    {0},
};

static bool sgd_has_momentum(const nnt_optimizer *optimizer)
{
    return optimizer->momentum > 0;
}

static void sgd_emit(nnt_graph *graph, const nnt_optimizer *optimizer, const nnt_variable *variable,
                     nnt_tensor *gradient)
{
    nnt_sgd_attrs attrs = {variable->l2 + variable->decay, (float)optimizer->momentum};
    nnt_tensor *w = nnt_graph_variable(graph, variable);
    if (sgd_has_momentum(optimizer))
        NNT_EMIT(graph, &nnt_op_sgd_momentum, &attrs, gradient, w,
                 nnt_graph_variable(graph, variable->state[0]));
    else
        NNT_EMIT(graph, &nnt_op_sgd, &attrs, gradient, w);
}

static const nnt_property adam_properties[] = {
    {"learning_rate", &nnt_non_negative, FIELD(learning_rate), "0.001", .doc = "the step size"},
    {"beta1", &nnt_fraction, FIELD(beta1), "0.9", .doc = "the memory of the mean gradient"},
    {"beta2", &nnt_fraction, FIELD(beta2), "0.999", .doc = "the memory of its mean square"},
    {"epsilon", &nnt_non_negative, FIELD(epsilon), "1e-7", .doc = "added to the divisor"},
    {"torch_ref", &nnt_boolean, FIELD(torch_ref), "false", .doc = "add epsilon as PyTorch does"},
    {0},
};

static void emit_adam_node(nnt_graph *graph, const nnt_optimizer *optimizer, nnt_adam_attrs attrs,
                           const nnt_variable *variable, nnt_tensor *gradient)
{
    attrs.beta1 = optimizer->beta1;
    attrs.beta2 = optimizer->beta2;
    attrs.epsilon = optimizer->epsilon;
    nnt_tensor *w = nnt_graph_variable(graph, variable);
    nnt_tensor *m = nnt_graph_variable(graph, variable->state[0]);
    nnt_tensor *v = nnt_graph_variable(graph, variable->state[1]);
    NNT_EMIT(graph, &nnt_op_adam, &attrs, gradient, w, m, v);
}

static void adam_emit(nnt_graph *graph, const nnt_optimizer *optimizer,
                      const nnt_variable *variable, nnt_tensor *gradient)
{
    nnt_adam_attrs attrs = {.decay = variable->l2 + variable->decay,
                            .torch_ref = optimizer->torch_ref};
    emit_adam_node(graph, optimizer, attrs, variable, gradient);
}

static const nnt_property adamw_properties[] = {
    {"learning_rate", &nnt_non_negative, FIELD(learning_rate), "0.001", .doc = "the step size"},
    {"beta1", &nnt_fraction, FIELD(beta1), "0.9", .doc = "the memory of the mean gradient"},
    {"beta2", &nnt_fraction, FIELD(beta2), "0.999", .doc = "the memory of its mean square"},
    {"epsilon", &nnt_non_negative, FIELD(epsilon), "1e-8", .doc = "added to the divisor"},
    {"weight_decay", &nnt_non_negative, FIELD(weight_decay), "0",
     .doc = "each update shrinks every weight by the rate times this"},
    {"torch_ref", &nnt_boolean, FIELD(torch_ref), "false", .doc = "ignored, as in NNTrainer"},
    {0},
};

/* NNTrainer leaves out a layer's own decay under adamw, except for weights that it updates late. */
static void adamw_emit(nnt_graph *graph, const nnt_optimizer *optimizer,
                       const nnt_variable *variable, nnt_tensor *gradient)
{
    bool keeps_decay = variable->clip_norm > 0 || variable->half;
    nnt_adam_attrs attrs = {
        .decoupled_decay = optimizer->weight_decay,
        .decay = variable->l2 + (keeps_decay ? variable->decay : 0),
    };
    emit_adam_node(graph, optimizer, attrs, variable, gradient);
}

static const nnt_optimizer_def optimizers[] = {
    {"sgd", sgd_properties, {"velocity"}, sgd_emit, sgd_has_momentum},
    {"adam", adam_properties, {"m", "v"}, adam_emit, NULL},
    {"adamw", adamw_properties, {"m", "v"}, adamw_emit, NULL},
    {0},
};

const char *nnt_optimizer_type(size_t index)
{
    return optimizers[index].type;
}

const nnt_property *nnt_optimizer_properties(const char *type)
{
    const nnt_optimizer_def *def = optimizers;
    while (def->type && strcasecmp(def->type, type) != 0)
        def++;
    return def->properties;
}

bool nnt_optimizer_is_state_name(const char *name)
{
    for (const nnt_optimizer_def *def = optimizers; def->type; def++) {
        for (size_t i = 0; i < NNT_MAX_OPTIMIZER_STATES && def->states[i]; i++) {
            if (strcmp(def->states[i], name) == 0)
                return true;
        }
    }
    return false;
}

static int check_decay(const nnt_section *section, nnt_error *err)
{
    bool has_rate = nnt_section_find(section, "decay_rate") != NULL;
    bool has_steps = nnt_section_find(section, "decay_steps") != NULL;
    if (has_rate == has_steps)
        return 0;
    return nnt_section_fail(section, has_rate ? "decay_rate" : "decay_steps", err,
                            "it needs %s too", has_rate ? "decay_steps" : "decay_rate");
}

int nnt_optimizer_read(const nnt_section *section, nnt_region *region, nnt_optimizer *optimizer,
                       nnt_error *err)
{
    NNT_TRY(nnt_property_read(section, &common_properties[0], optimizer, region, err));
    if (!optimizer->def) {
        int index = nnt_property_choose(section, "type", optimizer->type, nnt_optimizer_type, err);
        NNT_TRY(index);
        optimizer->def = &optimizers[index];
    }
    nnt_property_group groups[] = {
        {common_properties, optimizer},
        {optimizer->def->properties, optimizer},
    };
    NNT_TRY(nnt_properties_read(section, groups, NNT_COUNT(groups), region, err));
    return check_decay(section, err);
}

const nnt_variable *nnt_add_state_variable(nnt_variables *variables, const nnt_variable *weight,
                                           const char *name)
{
    NNT_AUTO_FREE char *full_name = nnt_format("%s:%s", weight->name, name);
    nnt_variable state = {.name = full_name, .type = weight->type, .role = NNT_OPTIMIZER_STATE};
    return full_name ? nnt_variables_add(variables, &state) : NULL;
}

static int add_state_of(const nnt_optimizer_def *def, nnt_variable *weight,
                        nnt_variables *variables, nnt_error *err)
{
    for (size_t i = 0; i < NNT_MAX_OPTIMIZER_STATES && def->states[i]; i++) {
        weight->state[i] = nnt_add_state_variable(variables, weight, def->states[i]);
        if (!weight->state[i])
            return nnt_fail_memory(err);
    }
    return 0;
}

int nnt_optimizer_add_state(const nnt_optimizer *optimizer, nnt_variables *variables,
                            nnt_error *err)
{
    if (optimizer->def->needs_state && !optimizer->def->needs_state(optimizer))
        return 0;
    size_t n_weights = variables->count;
    for (size_t i = 0; i < n_weights; i++) {
        if (variables->items[i]->trained)
            NNT_TRY(add_state_of(optimizer->def, variables->items[i], variables, err));
    }
    return 0;
}
