/* The interface for custom layers and optimizers.
 *
 * A plugin is a shared object, TYPE.so in nntd's plugin folder, that defines `nnt_plugin_entry`.
 * It links against nothing of nnt's. Only runner processes load it, so a crash fails one job.
 *
 * Tensors are dense, row-major float32. All functions must give the same results for the same
 * arguments, and keep no state of their own: that is what lets a run resume exactly. */
#ifndef NNT_PLUGIN_H
#define NNT_PLUGIN_H

#include <nnt/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions of nnt keep loading plugins that were built for earlier ones. */
#define NNT_PLUGIN_VERSION 1

#define NNT_PLUGIN_MAX_KEYS 16
#define NNT_PLUGIN_MAX_INPUTS 4
#define NNT_PLUGIN_MAX_WEIGHTS 8
#define NNT_PLUGIN_MAX_STATES 2

/* A key of the plugin's INI section, whose value is a number. */
typedef struct nnt_plugin_key {
    const char *name;     /* In lower case. NULL ends the list. */
    const char *fallback; /* Its default as text, or NULL if it is required. */
    const char *doc;
} nnt_plugin_key;

/* One sample's channels, height and width. */
typedef struct nnt_plugin_shape {
    size_t dims[3];
} nnt_plugin_shape;

typedef struct nnt_plugin_weight {
    const char *name; /* Letters, digits and "_". Checkpoints find the weight by it. */
    size_t rows;
    size_t columns;
    bool is_bias; /* It follows bias_initializer and bias_decay, not the keys for weights. */
} nnt_plugin_weight;

typedef struct nnt_plugin_setup {
    /* Given. */
    double values[NNT_PLUGIN_MAX_KEYS]; /* In the order of the keys. */
    size_t n_inputs;
    nnt_plugin_shape inputs[NNT_PLUGIN_MAX_INPUTS];

    /* Zero at first, for `configure` to fill in. */
    nnt_plugin_shape output;
    size_t n_weights;
    nnt_plugin_weight weights[NNT_PLUGIN_MAX_WEIGHTS]; /* In the order of a .bin file. */
    size_t scratch_bytes;
} nnt_plugin_setup;

typedef struct nnt_plugin_batch {
    const nnt_plugin_setup *setup;
    size_t samples;
    bool training;
    const float *const *inputs;
    const float *const *weights; /* A bias is NULL under disable_bias, and so is its gradient. */
    void *scratch;               /* Its contents do not last from one call to the next. */
} nnt_plugin_batch;

typedef struct nnt_plugin_layer {
    nnt_plugin_key keys[NNT_PLUGIN_MAX_KEYS];
    /* Returns 0, or anything else with the reason in `err->message`. It may be called often. */
    int (*configure)(nnt_plugin_setup *setup, nnt_error *err);
    void (*forward)(const nnt_plugin_batch *batch, float *output);
    /* Adds to the gradients, which start as zeros. */
    void (*backward)(const nnt_plugin_batch *batch, const float *output_grad,
                     float *const *input_grads, float *const *weight_grads);
} nnt_plugin_layer;

typedef struct nnt_plugin_update {
    const double *values; /* In the order of the keys. */
    double learning_rate; /* From the key learning_rate, which nnt supplies, or the schedule. */
    uint64_t iteration;   /* Updates made before this one. */
    size_t count;
    const float *gradient; /* Clipped, and with any decay added. */
    float *weights;
    float *states[NNT_PLUGIN_MAX_STATES]; /* Zeros at first; checkpoints keep them. */
} nnt_plugin_update;

typedef struct nnt_plugin_optimizer {
    nnt_plugin_key keys[NNT_PLUGIN_MAX_KEYS];
    size_t n_states; /* How many values it keeps for each weight. */
    /* Updates a span of elements. Several threads call it at once, on different spans. */
    void (*update)(const nnt_plugin_update *span);
} nnt_plugin_optimizer;

typedef struct nnt_plugin {
    uint32_t version;                      /* NNT_PLUGIN_VERSION */
    const nnt_plugin_layer *layer;         /* Or NULL. */
    const nnt_plugin_optimizer *optimizer; /* Or NULL. */
} nnt_plugin;

__attribute__((visibility("default"))) extern const nnt_plugin nnt_plugin_entry;

#ifdef __cplusplus
}
#endif

#endif
