/* The keys that choose between float32 and FP16. */
#pragma once

#include "engine/model/property.h"

typedef struct {
    bool half_weights;
    bool half_activations;
} nnt_precision;

typedef struct {
    int weight_dtype;
} nnt_layer_precision;

/* Keys of [model], and of every layer. */
extern const nnt_property nnt_precision_properties[];
extern const nnt_property nnt_layer_precision_properties[];
