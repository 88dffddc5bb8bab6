/* Declares layers' variables. */
#include "engine/layers/layer.h"

#include <stdio.h>

#include "engine/model/model.h"

nnt_tensor *nnt_lower_variable(nnt_lowering *at, const nnt_variable *variable)
{
    char name[2 * NNT_MAX_NAME_BYTES + 2];
    snprintf(name, sizeof name, "%s:%s", at->layer->weights_owner->name, variable->name);
    const nnt_variable *known = nnt_variables_find(&at->model->variables, name);
    if (!known && at->survey) {
        nnt_variable declared = *variable;
        declared.name = name;
        declared.trained = variable->role == NNT_WEIGHT && at->layer->weights_owner->trainable &&
                           !variable->adapted;
        declared.clip_norm =
            nnt_clip_norm(&at->model->training, &at->layer->weights_owner->training);
        known = nnt_variables_add(&at->survey->variables, &declared);
        at->survey->layers[at->layer->index]->parameters += nnt_shape_count(&variable->type.shape);
    }
    if (!known)
        return nnt_graph_fail(at->graph, "out of memory for \"%s\"", name);
    if (!nnt_shape_equal(&known->type.shape, &variable->type.shape))
        return nnt_graph_fail(
            at->graph, "it shares %s, which cannot have both the shapes %s and %s", name,
            NNT_SHAPE_TEXT(known->type.shape), NNT_SHAPE_TEXT(variable->type.shape));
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
