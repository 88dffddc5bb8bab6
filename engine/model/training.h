/* The keys that shape training, beyond the optimizer and its schedule. */
#pragma once

#include "engine/model/property.h"

typedef struct {
    double clip_norm;
} nnt_training;

typedef struct {
    double clip_norm;
} nnt_layer_training;

/* Keys of [model], and of every layer. */
extern const nnt_property nnt_training_properties[];
extern const nnt_property nnt_layer_training_properties[];

/* The norm that a layer's gradients are clipped to, or 0. */
float nnt_clip_norm(const nnt_training *model, const nnt_layer_training *layer);
