/* The batch normalisation layer. */
#include "engine/layers/layer.h"

#include "engine/model/tuning.h"
#include "engine/ops/batch_norm.h"
#include "engine/ops/movement.h"
#include "engine/ops/update.h"

typedef struct {
    double epsilon;
    double momentum;
    size_t axis;
    bool freeze_statistics;
    nnt_initializer mean, variance, gamma, beta;
    double gamma_decay, beta_decay;
} norm_config;

#define FIELD(name) offsetof(norm_config, name)

static const nnt_property norm_properties[] = {
    {"epsilon", &nnt_non_negative, FIELD(epsilon), "0.001", .doc = "added to the variance"},
    {"momentum", &nnt_unit_range, FIELD(momentum), "0.99",
     .doc = "the share of the moving statistics that a step keeps"},
    {"axis", &nnt_axis, FIELD(axis), NULL,
     .doc = "the axis that is kept apart; 1 if there are several channels, and otherwise 3"},
    {"freeze_statistics", &nnt_boolean, FIELD(freeze_statistics), "false",
     .doc = "use the moving statistics in training too, and leave them unchanged; "
            "trainable = false holds only the scale and the shift"},
    {"moving_mean_initializer", &nnt_choice, FIELD(mean), "zeros", "how the moving mean starts",
     nnt_initializer_names},
    {"moving_variance_initializer", &nnt_choice, FIELD(variance), "ones",
     "how the moving variance starts", nnt_initializer_names},
    {"gamma_initializer", &nnt_choice, FIELD(gamma), "ones", "how the scale starts",
     nnt_initializer_names},
    {"beta_initializer", &nnt_choice, FIELD(beta), "zeros", "how the shift starts",
     nnt_initializer_names},
    {"weight_decay", &nnt_non_negative, FIELD(gamma_decay), "0", .doc = "the decay of the scale"},
    {"bias_decay", &nnt_non_negative, FIELD(beta_decay), "0", .doc = "the decay of the shift"},
    {0},
};

static nnt_tensor *declare(nnt_lowering *at, size_t length, nnt_variable variable)
{
    variable.type = nnt_type_of_floats(NNT_SHAPE(length));
    return nnt_lower_variable(at, &variable);
}

static nnt_tensor *normalize(nnt_lowering *at, const norm_config *norm, nnt_tensor *x, size_t axis)
{
    size_t length = x->type.shape.dims[axis];
    nnt_variable mean = {"moving_mean", .role = NNT_STATISTIC, .initializer = norm->mean};
    nnt_variable variance = {"moving_variance", .role = NNT_STATISTIC,
                             .initializer = norm->variance};
    nnt_variable gamma = {"gamma", .initializer = norm->gamma, .decay = (float)norm->gamma_decay};
    nnt_variable beta = {"beta", .initializer = norm->beta, .decay = (float)norm->beta_decay};

    nnt_tensor *inputs[NNT_NORM_INPUTS] = {[NNT_NORM_X] = x};
    inputs[NNT_NORM_MEAN] = declare(at, length, mean);
    inputs[NNT_NORM_VARIANCE] = declare(at, length, variance);
    inputs[NNT_NORM_GAMMA] = declare(at, length, gamma);
    inputs[NNT_NORM_BETA] = declare(at, length, beta);

    const nnt_variable *scale = inputs[NNT_NORM_GAMMA]->variable;
    bool frozen = norm->freeze_statistics || (scale && nnt_tuning_freezes(at->model, scale));
    bool learns = (at->mode & NNT_LEARNS) && !frozen;
    nnt_batch_norm_attrs attrs = {axis, (float)norm->epsilon, learns};
    if (attrs.batch_statistics) {
        nnt_tensor *moments = NNT_EMIT(at->graph, &nnt_op_moments, &attrs, x);
        for (size_t i = 0; i < 2; i++) {
            nnt_tensor *moving = inputs[NNT_NORM_MEAN + i];
            nnt_tensor *moment = nnt_tensor_sibling(moments, i);
            NNT_EMIT(at->graph, &nnt_op_moving_average, &norm->momentum, moment, moving);
            inputs[NNT_NORM_MEAN + i] = moment;
        }
    }
    return nnt_graph_emit(at->graph, &nnt_op_batch_norm, &attrs, inputs, NNT_NORM_INPUTS);
}

static nnt_tensor *norm_lower(nnt_lowering *at, const void *config)
{
    const norm_config *norm = config;
    nnt_tensor *x = at->inputs[0];
    size_t usual_axis = x->type.shape.dims[1] > 1 ? 1 : 3;
    if (norm->axis != 2)
        return normalize(at, norm, x, norm->axis ? norm->axis : usual_axis);

    nnt_permute_attrs swap = {{0, 1, 3, 2}};
    nnt_tensor *y = normalize(at, norm, NNT_EMIT(at->graph, &nnt_op_permute, &swap, x), 3);
    return NNT_EMIT(at->graph, &nnt_op_permute, &swap, y);
}

const nnt_layer_def nnt_layer_batch_normalization = {
    .type = "batch_normalization",
    .doc = "Normalises by the batch's statistics in training, and by their moving averages "
           "otherwise. Variances are biased.",
    .properties = norm_properties,
    .config_bytes = sizeof(norm_config),
    .lower = norm_lower,
};
