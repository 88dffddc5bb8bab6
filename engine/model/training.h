/* The keys that shape training, beyond the optimizer and its schedule. */
#pragma once

#include "engine/model/tuning.h"

#define NNT_LEAST_LOSS_SCALE 1e-6
#define NNT_MOST_LOSS_SCALE 1e30

typedef enum {
    NNT_BEST_BY_ACCURACY,
    NNT_BEST_BY_LOSS,
} nnt_best_by;

typedef struct {
    double clip_norm;
    size_t batches_per_update;
    double fine_tuning_threshold;
    double loss_scale; /* At the start. */
    bool continue_train;
    bool cache_frozen;
    bool keep_best;
    nnt_best_by best_by;
    size_t patience; /* 0 never stops early. */
    double min_delta;
    nnt_reals class_weights;
    double ignore_label;
    nnt_words stop_gradient;
    nnt_tuning tuning;

    /* These follow from other keys. */
    bool scales_loss;
    bool tracks_best;
} nnt_training;

typedef struct {
    double clip_norm;
    double loss_scale; /* The model's always wins. */
} nnt_layer_training;

/* Keys of [model], and of every layer. */
extern const nnt_property nnt_training_properties[];
extern const nnt_property nnt_layer_training_properties[];

/* The norm that a layer's gradients are clipped to, or 0. */
float nnt_clip_norm(const nnt_training *model, const nnt_layer_training *layer);

/* Before a model's settings are read: moves the legacy keys of [model] to [optimizer], and drops
 * the keys that an option has made pointless by changing the optimizer's or schedule's type. */
int nnt_model_settle_optimizer_keys(nnt_model *model, nnt_error *err);

/* Once its weights are known: completes its nnt_training, and adds the state that training keeps.
 */
int nnt_model_prepare_training(nnt_model *model, nnt_error *err);
