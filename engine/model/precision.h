/* The keys that choose between float32 and narrower types. */
#pragma once

#include "engine/graph/variables.h"
#include "engine/model/property.h"

typedef enum {
    NNT_FORMAT_UNSET,
    NNT_FORMAT_FP32,
    NNT_FORMAT_FP16,
} nnt_float_format;

extern const nnt_value_kind nnt_float_format_name; /* nnt_float_format */

typedef struct {
    bool half_weights;
    bool half_activations;
    nnt_form frozen_form;
} nnt_precision;

typedef struct {
    nnt_float_format weight_dtype;
    bool packed;
} nnt_layer_precision;

/* Keys of [model], and of every layer. */
extern const nnt_property nnt_precision_properties[];
extern const nnt_property nnt_layer_precision_properties[];

/* Whether these keys make a layer's weights FP16. */
bool nnt_precision_halves_weights(const nnt_precision *model, const nnt_layer_precision *layer);
