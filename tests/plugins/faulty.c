/* A plugin that dies when it runs, and may claim an interface version that does not exist. */
#include <nnt/plugin.h>

#include <signal.h>

#ifndef CLAIMED_VERSION
#define CLAIMED_VERSION NNT_PLUGIN_VERSION
#endif

static int configure(nnt_plugin_setup *setup, nnt_error *err)
{
    (void)err;
    setup->output = setup->inputs[0];
    return 0;
}

static void forward(const nnt_plugin_batch *batch, float *output)
{
    (void)batch;
    (void)output;
    raise(SIGKILL);
}

static void backward(const nnt_plugin_batch *batch, const float *output_grad,
                     float *const *input_grads, float *const *weight_grads)
{
    (void)output_grad;
    (void)weight_grads;
    forward(batch, input_grads[0]);
}

static const nnt_plugin_layer layer = {
    .configure = configure, .forward = forward, .backward = backward};

const nnt_plugin nnt_plugin_entry = {CLAIMED_VERSION, .layer = &layer};
