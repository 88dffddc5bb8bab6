/* The layer that a whole network is, when a section's backbone is an ONNX or TFLite file. */
#pragma once

#include "engine/layers/layer.h"
#include "engine/network/import_walk.h"

extern const nnt_layer_def nnt_layer_network;

/* The `config` of such a layer. */
typedef struct {
    const char *text; /* Takes the keys, which are read again with their case. */

    nnt_network *network; /* Owned. */
    size_t *outputs;      /* Places in its values. */
    size_t n_outputs;
    nnt_shape *samples; /* For each input, without the batch; 0 along an axis that is not bound. */
    size_t exported_batch; /* 0 if it is dynamic. */

    /* What the survey found. */
    bool separates_samples;
    nnt_batch_place *places; /* For each output, if it does. */
} nnt_network_layer;

/* Parses the section's network and applies its keys, once the layer's properties are read. */
int nnt_network_layer_open(nnt_model *model, nnt_layer *layer, nnt_error *err);
void nnt_network_layer_close(nnt_layer *layer);

/* The shape of a sample of an input. It is bound by `given`, as C:H:W, if that is not NULL. */
nnt_shape nnt_network_layer_sample(nnt_lowering *at, size_t input, const nnt_shape *given);

/* Finds the shape of each of the network's values, at its exported batch or else a batch of 1. */
int nnt_network_layer_shapes(const nnt_model *model, const nnt_layer *layer, nnt_shape *shapes,
                             nnt_error *err);
