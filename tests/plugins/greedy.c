/* A plugin that asks for as much as its keys say. Its layer adds its last key to its first input.
 */
#include <nnt/plugin.h>

static int configure(nnt_plugin_setup *setup, nnt_error *err)
{
    static const char *const names[NNT_PLUGIN_MAX_WEIGHTS] = {"a", "b", "c", "d",
                                                              "e", "f", "g", "h"};
    (void)err;
    setup->output = (nnt_plugin_shape){{1, 1, 1}};
    setup->n_weights = (size_t)setup->values[0];
    setup->scratch_bytes = (size_t)setup->values[1];
    for (size_t i = 0; i < NNT_PLUGIN_MAX_WEIGHTS; i++)
        setup->weights[i] = (nnt_plugin_weight){names[i], 1, 1, false};
    return 0;
}

static void forward(const nnt_plugin_batch *batch, float *output)
{
    for (size_t i = 0; i < batch->samples; i++)
        output[i] = batch->inputs[0][i] + (float)batch->setup->values[NNT_PLUGIN_MAX_KEYS - 1];
}

static void backward(const nnt_plugin_batch *batch, const float *output_grad,
                     float *const *input_grads, float *const *weight_grads)
{
    (void)weight_grads;
    for (size_t i = 0; i < batch->samples; i++)
        input_grads[0][i] += output_grad[i];
}

static void update(const nnt_plugin_update *span)
{
    (void)span;
}

#define KEY(name)                                                                                  \
    {                                                                                              \
#name, "0", NULL                                                                           \
    }

static const nnt_plugin_layer layer = {
    .keys = {KEY(weights), KEY(scratch), KEY(k3), KEY(k4), KEY(k5), KEY(k6), KEY(k7), KEY(k8),
             KEY(k9), KEY(k10), KEY(k11), KEY(k12), KEY(k13), KEY(k14), KEY(k15), KEY(k16)},
    .configure = configure,
    .forward = forward,
    .backward = backward,
};

static const nnt_plugin_optimizer optimizer = {.n_states = NNT_PLUGIN_MAX_STATES + 1,
                                               .update = update};

const nnt_plugin nnt_plugin_entry = {NNT_PLUGIN_VERSION, &layer, &optimizer};
