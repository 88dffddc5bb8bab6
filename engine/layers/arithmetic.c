/* Layers of plain arithmetic on their inputs. */
#include "engine/layers/layer.h"

#include "engine/ops/arithmetic.h"
#include "engine/ops/batch_matmul.h"
#include "engine/ops/binary.h"
#include "engine/ops/unary.h"

static nnt_tensor *addition_lower(nnt_lowering *at, const void *config)
{
    (void)config;
    nnt_tensor *sum = at->inputs[0];
    for (size_t i = 1; i < at->n_inputs; i++)
        sum = NNT_EMIT(at->graph, &nnt_op_add, NULL, sum, at->inputs[i]);
    return sum;
}

const nnt_layer_def nnt_layer_addition = {
    .type = "addition",
    .doc = "The sum of any number of inputs of one shape.",
    .max_inputs = NNT_ANY_NUMBER,
    .lower = addition_lower,
};

typedef struct {
    bool inplace;
    int inplace_direction;
    double exponent;
} arithmetic_config;

#define FIELD(name) offsetof(arithmetic_config, name)
#define INPLACE_PROPERTY                                                                           \
    {                                                                                              \
        "inplace", &nnt_boolean, FIELD(inplace), "false",                                          \
            .doc = "only a hint: the planner overwrites an input whenever that is safe"            \
    }

static const char *const direction_names[] = {"none", "left", "right", NULL};

static const nnt_property binary_properties[] = {
    INPLACE_PROPERTY,
    {"inplace_direction", &nnt_choice, FIELD(inplace_direction), "none",
     "only a hint: the planner decides which input to overwrite", direction_names},
    {0},
};

#define DEFINE_BINARY(kind, sign)                                                                  \
    static nnt_tensor *kind##_lower(nnt_lowering *at, const void *config)                          \
    {                                                                                              \
        (void)config;                                                                              \
        return nnt_emit_##kind(at->graph, at->inputs[0], at->inputs[1]);                           \
    }                                                                                              \
    const nnt_layer_def nnt_layer_##kind = {                                                       \
        .type = #kind,                                                                             \
        .doc = "Its first input " sign " its second. An axis of length 1 is repeated to match.",   \
        .min_inputs = 2,                                                                           \
        .properties = binary_properties,                                                           \
        .config_bytes = sizeof(arithmetic_config),                                                 \
        .lower = kind##_lower,                                                                     \
    }

DEFINE_BINARY(add, "plus");
DEFINE_BINARY(subtract, "minus");
DEFINE_BINARY(multiply, "times");
DEFINE_BINARY(divide, "divided by");

static const nnt_property unary_properties[] = {
    INPLACE_PROPERTY,
    {0},
};

/* `formula` is an expression of `graph` and `x`. */
#define DEFINE_UNARY(kind, text, formula)                                                          \
    static nnt_tensor *kind##_lower(nnt_lowering *at, const void *config)                          \
    {                                                                                              \
        (void)config;                                                                              \
        nnt_graph *graph = at->graph;                                                              \
        nnt_tensor *x = at->inputs[0];                                                             \
        return (formula);                                                                          \
    }                                                                                              \
    const nnt_layer_def nnt_layer_##kind = {                                                       \
        .type = #kind,                                                                             \
        .doc = (text),                                                                             \
        .properties = unary_properties,                                                            \
        .config_bytes = sizeof(arithmetic_config),                                                 \
        .lower = kind##_lower,                                                                     \
    }

DEFINE_UNARY(negative, "Changes the sign of each element.", nnt_emit_affine(graph, x, -1, 0));
DEFINE_UNARY(sqrt, "The square root of each element.", NNT_EMIT(graph, &nnt_op_sqrt, NULL, x));
DEFINE_UNARY(sin, "The sine of each element, in radians.", NNT_EMIT(graph, &nnt_op_sin, NULL, x));
DEFINE_UNARY(cos, "The cosine of each element, in radians.", NNT_EMIT(graph, &nnt_op_cos, NULL, x));
DEFINE_UNARY(tan, "The tangent of each element, in radians.",
             NNT_EMIT(graph, &nnt_op_tan, NULL, x));

static const nnt_property pow_properties[] = {
    {"exponent", &nnt_real, FIELD(exponent), "1",
     .doc = "the power; unless it is whole, the input must not be negative"},
    INPLACE_PROPERTY,
    {0},
};

static nnt_tensor *pow_lower(nnt_lowering *at, const void *config)
{
    const arithmetic_config *power = config;
    return nnt_emit_pow(at->graph, at->inputs[0], (float)power->exponent);
}

const nnt_layer_def nnt_layer_pow = {
    .type = "pow",
    .doc = "Raises each element to a power.",
    .properties = pow_properties,
    .config_bytes = sizeof(arithmetic_config),
    .lower = pow_lower,
};

static nnt_tensor *matmul_lower(nnt_lowering *at, const void *config)
{
    (void)config;
    return nnt_emit_batch_matmul(at->graph, at->inputs[0], at->inputs[1]);
}

const nnt_layer_def nnt_layer_matmul = {
    .type = "matmul",
    .doc = "The matrix product of C:H:K and C:K:W, for each sample and channel. An input with one "
           "channel is repeated to match.",
    .min_inputs = 2,
    .properties = unary_properties,
    .config_bytes = sizeof(arithmetic_config),
    .lower = matmul_lower,
};
