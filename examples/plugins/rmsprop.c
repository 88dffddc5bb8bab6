/* A custom optimizer: RMSProp, which divides each gradient by its recent root mean square. Use it
 * as `type = rmsprop` in [optimizer]. */
#include <nnt/plugin.h>

#include <math.h>

enum {
    RHO,
    EPSILON,
};

static void update(const nnt_plugin_update *span)
{
    float rho = (float)span->values[RHO];
    float epsilon = (float)span->values[EPSILON];
    float rate = (float)span->learning_rate;
    float *mean_square = span->states[0];
    for (size_t i = 0; i < span->count; i++) {
        float gradient = span->gradient[i];
        mean_square[i] = rho * mean_square[i] + (1 - rho) * gradient * gradient;
        span->weights[i] -= rate * gradient / (sqrtf(mean_square[i]) + epsilon);
    }
}

static const nnt_plugin_optimizer rmsprop = {
    .keys = {[RHO] = {"rho", "0.9", "the memory of the mean square"},
             [EPSILON] = {"epsilon", "1e-7", "added to the divisor"}},
    .n_states = 1,
    .update = update,
};

const nnt_plugin nnt_plugin_entry = {NNT_PLUGIN_VERSION, .optimizer = &rmsprop};
