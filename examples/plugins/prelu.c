/* A custom layer: y = x where x is positive, and otherwise (slope + w) x, with one learnt w for
 * each channel. Use it as `type = prelu`, with `weight_initializer = zeros`. */
#include <nnt/plugin.h>

#include <stdio.h>

enum {
    SLOPE
};

static int configure(nnt_plugin_setup *setup, nnt_error *err)
{
    if (setup->n_inputs != 1) {
        snprintf(err->message, sizeof err->message, "prelu takes one input, not %zu",
                 setup->n_inputs);
        return -1;
    }
    setup->output = setup->inputs[0];
    setup->n_weights = 1;
    setup->weights[0] = (nnt_plugin_weight){"slope", 1, setup->inputs[0].dims[0], false};
    return 0;
}

static size_t element_count(const nnt_plugin_batch *batch)
{
    const size_t *dims = batch->setup->output.dims;
    return batch->samples * dims[0] * dims[1] * dims[2];
}

static size_t channel_of(const nnt_plugin_batch *batch, size_t element)
{
    const size_t *dims = batch->setup->output.dims;
    return element / (dims[1] * dims[2]) % dims[0];
}

static float slope_at(const nnt_plugin_batch *batch, size_t element)
{
    if (batch->inputs[0][element] > 0)
        return 1;
    return (float)batch->setup->values[SLOPE] + batch->weights[0][channel_of(batch, element)];
}

static void forward(const nnt_plugin_batch *batch, float *output)
{
    for (size_t i = 0; i < element_count(batch); i++)
        output[i] = slope_at(batch, i) * batch->inputs[0][i];
}

static void backward(const nnt_plugin_batch *batch, const float *output_grad,
                     float *const *input_grads, float *const *weight_grads)
{
    const float *x = batch->inputs[0];
    for (size_t i = 0; i < element_count(batch); i++) {
        input_grads[0][i] += slope_at(batch, i) * output_grad[i];
        if (x[i] <= 0)
            weight_grads[0][channel_of(batch, i)] += x[i] * output_grad[i];
    }
}

static const nnt_plugin_layer prelu = {
    .keys = {[SLOPE] = {"slope", "0.25", "the slope below zero, before learning"}},
    .configure = configure,
    .forward = forward,
    .backward = backward,
};

const nnt_plugin nnt_plugin_entry = {NNT_PLUGIN_VERSION, .layer = &prelu};
