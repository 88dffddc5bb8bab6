/* The input layer. */
#include "engine/layers/layer.h"

#include "engine/ops/rescale.h"

typedef struct {
    bool normalization;
    bool standardization;
} input_config;

static const nnt_property input_properties[] = {
    {"normalization", &nnt_boolean, offsetof(input_config, normalization), "false",
     .doc = "scale the whole batch to the range 0 to 1"},
    {"standardization", &nnt_boolean, offsetof(input_config, standardization), "false",
     .doc = "centre each sample, and scale it to a length equal to its element count"},
    {0},
};

static nnt_tensor *input_lower(nnt_lowering *at, const void *config)
{
    const input_config *input = config;
    if (input->normalization || input->standardization)
        nnt_lower_refuse_gradient(at);
    nnt_tensor *x = at->inputs[0];
    if (input->normalization) {
        nnt_lower_warning(at, "with normalization, a result depends on the rest of its batch");
        x = NNT_EMIT(at->graph, &nnt_op_normalize_range, NULL, x);
    }
    if (input->standardization) {
        nnt_lower_warning(at, "as in NNTrainer, standardization gives a deviation of sqrt(n) "
                              "for n elements, not 1");
        x = NNT_EMIT(at->graph, &nnt_op_standardize, NULL, x);
    }
    return x;
}

const nnt_layer_def nnt_layer_input = {
    .type = "input",
    .doc = "An input of the model, of the shape `input_shape`. With `input_layers`, it passes that "
           "layer's output on.",
    .properties = input_properties,
    .config_bytes = sizeof(input_config),
    .lower = input_lower,
};
