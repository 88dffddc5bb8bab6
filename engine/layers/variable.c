/* Declares layers' variables. */
#include "engine/layers/layer.h"

#include <stdio.h>
#include <string.h>

#include "engine/model/model.h"

/* NNTrainer's rules, which decide the bytes of a .bin file. */
static bool is_half(const nnt_model *model, const nnt_layer *layer, const char *name)
{
    if ((layer->def->flags & NNT_LAYER_FLOAT32_WEIGHTS) || layer->distribute)
        return false;
    if (strcmp(layer->def->type, "fully_connected") == 0 && strcmp(name, "bias") == 0)
        return model->precision.half_activations;
    return nnt_precision_halves_weights(&model->precision, &layer->precision);
}

static nnt_variable *declare(nnt_lowering *at, const nnt_variable *variable, const char *full_name)
{
    const nnt_layer *owner = at->layer->weights_owner;
    nnt_variable declared = *variable;
    declared.name = full_name;
    declared.trained = variable->role == NNT_WEIGHT && owner->trainable && !variable->adapted;
    declared.adapted = variable->adapted && owner->trainable;
    declared.l2 = owner->trainable ? variable->l2 : 0;
    declared.half = is_half(at->model, owner, variable->name);
    declared.clip_norm = nnt_clip_norm(&at->model->training, &owner->training);
    at->survey->layers[at->layer->index]->parameters += nnt_shape_count(&variable->type.shape);
    return nnt_variables_add(&at->survey->variables, &declared);
}

nnt_tensor *nnt_lower_variable(nnt_lowering *at, const nnt_variable *variable)
{
    char name[2 * NNT_MAX_NAME_BYTES + 2];
    snprintf(name, sizeof name, "%s:%s", at->layer->weights_owner->name, variable->name);
    nnt_variable *known = nnt_variables_find(&at->model->variables, name);
    if (!known && at->survey)
        known = declare(at, variable, name);
    if (!known)
        return nnt_graph_fail_memory(at->graph);
    if (!nnt_shape_equal(&known->type.shape, &variable->type.shape))
        return nnt_graph_fail(
            at->graph, "it shares %s, which cannot have both the shapes %s and %s", name,
            NNT_SHAPE_TEXT(known->type.shape), NNT_SHAPE_TEXT(variable->type.shape));
    if (at->survey && at->layer != at->layer->weights_owner) {
        known->shared = true;
    } else if (at->survey && !(at->layer->def->flags & NNT_LAYER_WEIGHTED)) {
        /* A sharer that came first knew the owner's weight keys, but not a norm's own. */
        known->initializer = variable->initializer;
        known->decay = variable->decay;
    }
    return nnt_graph_variable(at->graph, known);
}

nnt_tensor *nnt_lower_weight(nnt_lowering *at, const char *name, nnt_shape shape, nnt_layout layout)
{
    const nnt_weight_options *options = &at->layer->weights;
    nnt_variable weight = {
        .name = name,
        .type = {shape, NNT_FLOAT32, layout},
        .initializer = options->weight_initializer,
        .l2 = options->regularizer == NNT_REGULARIZER_L2 ? (float)options->regularizer_constant : 0,
        .decay = (float)options->weight_decay,
    };
    return nnt_lower_variable(at, &weight);
}

nnt_tensor *nnt_lower_bias(nnt_lowering *at, const char *name, size_t length)
{
    const nnt_weight_options *options = &at->layer->weights;
    nnt_variable bias = {
        .name = name,
        .type = nnt_type_of_floats(NNT_SHAPE(length)),
        .initializer = options->bias_initializer,
        .decay = (float)options->bias_decay,
    };
    return options->disable_bias ? NULL : nnt_lower_variable(at, &bias);
}
