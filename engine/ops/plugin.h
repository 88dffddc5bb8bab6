/* The ops that call plugins. */
#pragma once

#include <nnt/plugin.h>

#include "engine/ops/op.h"

typedef struct {
    const nnt_plugin_layer *layer;
    nnt_plugin_setup setup;
    bool training;
} nnt_plugin_attrs;

/* (inputs..., optional weights...) -> y; (dy, the same) -> a gradient for each */
extern const nnt_op_def nnt_op_plugin, nnt_op_plugin_grad;

typedef struct {
    const nnt_plugin_optimizer *optimizer;
    double values[NNT_PLUGIN_MAX_KEYS];
    float decay;
} nnt_plugin_update_attrs;

/* (gradient, w, states...) */
extern const nnt_op_def nnt_op_plugin_update;
