/* The table of optimizers. */
#include "engine/model/optimizer.h"

#include "engine/ops/update.h"

#define FIELD(name) offsetof(nnt_optimizer, name)

static const nnt_property common_properties[] = {
    {"type", &nnt_word, FIELD(type), "adam", .doc = "which optimizer"},
    {0},
};

static const nnt_property sgd_properties[] = {
    {"learning_rate", &nnt_non_negative, FIELD(learning_rate), "0.0001", .doc = "the step size"},
    {0},
};

static void sgd_emit(nnt_graph *graph, const nnt_optimizer *optimizer, const nnt_variable *variable,
                     nnt_tensor *gradient)
{
    (void)optimizer;
    nnt_sgd_attrs attrs = {.decay = variable->l2 + variable->decay};
    NNT_EMIT(graph, &nnt_op_sgd, &attrs, gradient, nnt_graph_variable(graph, variable));
}

static const nnt_property adam_properties[] = {
    {"learning_rate", &nnt_non_negative, FIELD(learning_rate), "0.001", .doc = "the step size"},
    {"beta1", &nnt_fraction, FIELD(beta1), "0.9", .doc = "the memory of the mean gradient"},
    {"beta2", &nnt_fraction, FIELD(beta2), "0.999", .doc = "the memory of its mean square"},
    {"epsilon", &nnt_non_negative, FIELD(epsilon), "1e-7", .doc = "added to the divisor"},
    {"torch_ref", &nnt_boolean, FIELD(torch_ref), "false", .doc = "add epsilon as PyTorch does"},
    {0},
};

static void adam_emit(nnt_graph *graph, const nnt_optimizer *optimizer,
                      const nnt_variable *variable, nnt_tensor *gradient)
{
    nnt_adam_attrs attrs = {
        .beta1 = optimizer->beta1,
        .beta2 = optimizer->beta2,
        .epsilon = optimizer->epsilon,
        .decay = variable->l2 + variable->decay,
        .torch_ref = optimizer->torch_ref,
    };
    nnt_tensor *w = nnt_graph_variable(graph, variable);
    nnt_tensor *m = nnt_graph_variable(graph, variable->state[0]);
    nnt_tensor *v = nnt_graph_variable(graph, variable->state[1]);
    NNT_EMIT(graph, &nnt_op_adam, &attrs, gradient, w, m, v);
}

static const nnt_optimizer_def optimizers[] = {
    {"sgd", sgd_properties, {NULL}, sgd_emit},
    {"adam", adam_properties, {"m", "v"}, adam_emit},
    {0},
};

static const char *optimizer_type(size_t index)
{
    return optimizers[index].type;
}

int nnt_optimizer_read(const nnt_section *section, nnt_region *region, nnt_optimizer *optimizer,
                       nnt_error *err)
{
    NNT_TRY(nnt_property_read(section, &common_properties[0], optimizer, region, err));
    int index = nnt_property_choose(section, "type", optimizer->type, optimizer_type, err);
    NNT_TRY(index);
    optimizer->def = &optimizers[index];
    nnt_property_group groups[] = {
        {common_properties, optimizer},
        {optimizer->def->properties, optimizer},
    };
    return nnt_properties_read(section, groups, NNT_COUNT(groups), region, err);
}

static int add_state_of(const nnt_optimizer_def *def, nnt_variable *weight,
                        nnt_variables *variables, nnt_error *err)
{
    for (size_t i = 0; i < NNT_MAX_OPTIMIZER_STATES && def->states[i]; i++) {
        NNT_AUTO_FREE char *name = nnt_format("%s:%s", weight->name, def->states[i]);
        nnt_variable state = {.name = name, .type = weight->type, .role = NNT_OPTIMIZER_STATE};
        weight->state[i] = name ? nnt_variables_add(variables, &state) : NULL;
        if (!weight->state[i])
            return nnt_fail_memory(err);
    }
    return 0;
}

int nnt_optimizer_add_state(const nnt_optimizer *optimizer, nnt_variables *variables,
                            nnt_error *err)
{
    size_t n_weights = variables->count;
    for (size_t i = 0; i < n_weights; i++) {
        if (variables->items[i]->trained)
            NNT_TRY(add_state_of(optimizer->def, variables->items[i], variables, err));
    }
    return 0;
}
