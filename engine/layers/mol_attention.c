/* The mixture-of-logistics attention layer. */
#include "engine/layers/layer.h"

#include "engine/ops/activation.h"
#include "engine/ops/matmul.h"
#include "engine/ops/mol_attention.h"

typedef struct {
    size_t unit;
    size_t components;
} mol_config;

static const nnt_property mol_properties[] = {
    {"unit", &nnt_count, offsetof(mol_config, unit), NNT_REQUIRED,
     .doc = "the width of the hidden layer that finds the mixture from the query"},
    {"mol_k", &nnt_count, offsetof(mol_config, components), NNT_REQUIRED,
     .doc = "the number of components in the mixture"},
    {0},
};

static void check_inputs(nnt_lowering *at, size_t components)
{
    nnt_shape query = nnt_shape_of_sample(&at->inputs[0]->type.shape);
    nnt_shape value = nnt_shape_of_sample(&at->inputs[1]->type.shape);
    nnt_shape state = nnt_shape_of_sample(&at->inputs[2]->type.shape);
    if (query.dims[0] != 1 || query.dims[1] != 1)
        nnt_graph_fail(at->graph, "the query is %s, expected 1:1:width", NNT_SHAPE_TEXT(query));
    if (value.dims[0] != 1)
        nnt_graph_fail(at->graph, "the value is %s, expected 1:steps:width", NNT_SHAPE_TEXT(value));
    if (!nnt_shape_equal(&state, &NNT_SHAPE(1, 1, components)))
        nnt_graph_fail(at->graph, "the state is %s, expected 1:1:%zu, as mol_k says",
                       NNT_SHAPE_TEXT(state), components);
}

/* NNTrainer's files hold this bias whatever disable_bias says. */
static nnt_tensor *lower_bias(nnt_lowering *at, size_t length)
{
    const nnt_weight_options *options = &at->layer->weights;
    if (options->disable_bias)
        nnt_lower_warning(at, "mol_attention always has a bias, so disable_bias has no effect");
    nnt_variable bias = {
        .name = "bias",
        .type = nnt_type_of_floats(NNT_SHAPE(length)),
        .initializer = options->bias_initializer,
        .decay = (float)options->bias_decay,
    };
    return nnt_lower_variable(at, &bias);
}

static nnt_tensor *lower_mixture(nnt_lowering *at, const mol_config *mol, nnt_tensor *query)
{
    nnt_shape inner = NNT_SHAPE(nnt_shape_last(&query->type.shape), mol->unit);
    nnt_shape outer = NNT_SHAPE(mol->unit, 3 * mol->components);
    nnt_tensor *weight = nnt_lower_weight(at, "weight", inner, NNT_ROW_MAJOR);
    nnt_tensor *bias = lower_bias(at, mol->unit);
    nnt_tensor *projection = nnt_lower_weight(at, "projection", outer, NNT_ROW_MAJOR);
    nnt_tensor *hidden = nnt_emit_matmul(at->graph, query, weight, bias);
    hidden = NNT_EMIT(at->graph, &nnt_op_tanh, NULL, hidden);
    return nnt_emit_matmul(at->graph, hidden, projection, NULL);
}

static nnt_tensor *mol_lower(nnt_lowering *at, const void *config)
{
    const mol_config *mol = config;
    check_inputs(at, mol->components);
    if (at->graph->failure.code)
        return at->inputs[0];

    nnt_tensor *mixture = lower_mixture(at, mol, at->inputs[0]);
    nnt_tensor *lengths = at->n_inputs > 3 ? at->inputs[3] : NULL;
    nnt_tensor *y = NNT_EMIT(at->graph, &nnt_op_mol_attention, NULL, mixture, at->inputs[1],
                             at->inputs[2], lengths);
    at->outputs = nnt_graph_alloc(at->graph, 2, sizeof *at->outputs);
    if (at->outputs) {
        at->n_outputs = 2;
        at->outputs[1] = nnt_tensor_sibling(y, 1);
    }
    return y;
}

const nnt_layer_def nnt_layer_mol_attention = {
    .type = "mol_attention",
    .doc = "Weights the steps of a value by a mixture of logistic distributions, whose positions "
           "the query moves forward. The inputs are the query (1:1:width), the value "
           "(1:steps:width), the positions (1:1:mol_k) and optionally the number of steps that "
           "count (1:1:1). Output 1 is the new positions.",
    .flags = NNT_LAYER_WEIGHTED | NNT_LAYER_FLOAT32_WEIGHTS,
    .min_inputs = 3,
    .max_inputs = 4,
    .properties = mol_properties,
    .config_bytes = sizeof(mol_config),
    .lower = mol_lower,
};
