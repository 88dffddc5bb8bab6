/* The layers that normalise each sample by its own statistics. */
#include "engine/layers/layer.h"

#include "engine/ops/layer_norm.h"
#include "engine/ops/movement.h"

enum {
    RANK = 4
};

typedef struct {
    bool listed[RANK];
    double epsilon;
    nnt_initializer gamma, beta;
    double gamma_decay, beta_decay;
} norm_config;

static int parse_axes(const nnt_property *property, char *text, nnt_region *region, void *field)
{
    (void)property;
    (void)region;
    bool *listed = field;
    size_t axes[RANK - 1];
    int count = nnt_parse_counts(text, ",", 1, axes, NNT_COUNT(axes));
    for (int i = 0; i < count; i++) {
        if (axes[i] >= RANK)
            return -EINVAL;
        listed[axes[i]] = true;
    }
    return count;
}

static const nnt_value_kind axis_set = {"some of 1, 2 and 3, separated by commas", parse_axes};

#define FIELD(name) offsetof(norm_config, name)

static const nnt_property layer_norm_properties[] = {
    {"axis", &axis_set, FIELD(listed), NNT_REQUIRED, .doc = "the axes that are normalised"},
    {"epsilon", &nnt_non_negative, FIELD(epsilon), "0.001", .doc = "added to the variance"},
    {"gamma_initializer", &nnt_choice, FIELD(gamma), "ones", "how the scale starts",
     nnt_initializer_names},
    {"beta_initializer", &nnt_choice, FIELD(beta), "zeros", "how the shift starts",
     nnt_initializer_names},
    {"weight_decay", &nnt_non_negative, FIELD(gamma_decay), "0", .doc = "the decay of the scale"},
    {"bias_decay", &nnt_non_negative, FIELD(beta_decay), "0", .doc = "the decay of the shift"},
    {0},
};

static const nnt_property rmsnorm_properties[] = {
    {"axis", &axis_set, FIELD(listed), "3", .doc = "the axes that are normalised"},
    {"epsilon", &nnt_non_negative, FIELD(epsilon), "0.001", .doc = "added to the mean square"},
    {"gamma_initializer", &nnt_choice, FIELD(gamma), "ones", "how the scale starts",
     nnt_initializer_names},
    {"weight_decay", &nnt_non_negative, FIELD(gamma_decay), "0", .doc = "the decay of the scale"},
    {0},
};

/* The op normalises the last axes, so the listed ones are moved there. */
typedef struct {
    nnt_shape span; /* Of the listed axes. */
    bool moves_elements;
    nnt_permute_attrs there, back;
} axis_order;

static axis_order order_axes(const bool *listed, const nnt_shape *shape)
{
    axis_order order = {0};
    size_t placed = 0;
    bool spanned = false;
    for (size_t axis = 0; axis < RANK; axis++) {
        bool long_axis = shape->dims[axis] > 1;
        if (listed[axis]) {
            order.span.dims[order.span.rank++] = shape->dims[axis];
            spanned |= long_axis;
        } else {
            order.there.axes[placed++] = axis;
            order.moves_elements |= spanned && long_axis;
        }
    }
    for (size_t axis = 0; axis < RANK; axis++) {
        if (listed[axis])
            order.there.axes[placed++] = axis;
    }
    for (size_t axis = 0; axis < RANK; axis++)
        order.back.axes[order.there.axes[axis]] = axis;
    return order;
}

static nnt_tensor *declare(nnt_lowering *at, const char *name, nnt_shape shape,
                           nnt_initializer initializer, double decay)
{
    nnt_variable variable = {name, nnt_type_of_floats(shape), .initializer = initializer,
                             .decay = (float)decay};
    return nnt_lower_variable(at, &variable);
}

static nnt_tensor *normalize(nnt_lowering *at, const norm_config *norm, bool centered)
{
    nnt_tensor *x = at->inputs[0];
    axis_order order = order_axes(norm->listed, &x->type.shape);
    nnt_tensor *gamma = declare(at, "gamma", order.span, norm->gamma, norm->gamma_decay);
    nnt_tensor *beta =
        centered ? declare(at, "beta", order.span, norm->beta, norm->beta_decay) : NULL;

    if (order.moves_elements)
        x = NNT_EMIT(at->graph, &nnt_op_permute, &order.there, x);
    nnt_layer_norm_attrs attrs = {(float)norm->epsilon, centered};
    nnt_tensor *y = NNT_EMIT(at->graph, &nnt_op_layer_norm, &attrs, x, gamma, beta);
    return order.moves_elements ? NNT_EMIT(at->graph, &nnt_op_permute, &order.back, y) : y;
}

static nnt_tensor *layer_norm_lower(nnt_lowering *at, const void *config)
{
    return normalize(at, config, true);
}

static nnt_tensor *rmsnorm_lower(nnt_lowering *at, const void *config)
{
    return normalize(at, config, false);
}

const nnt_layer_def nnt_layer_layer_normalization = {
    .type = "layer_normalization",
    .doc = "Gives the listed axes a mean of 0 and a biased variance of 1, then scales and shifts "
           "each element.",
    .properties = layer_norm_properties,
    .config_bytes = sizeof(norm_config),
    .lower = layer_norm_lower,
};

const nnt_layer_def nnt_layer_rmsnorm = {
    .type = "rmsnorm",
    .doc = "Divides by the root mean square over the listed axes, then scales each element.",
    .properties = rmsnorm_properties,
    .config_bytes = sizeof(norm_config),
    .lower = rmsnorm_lower,
};
