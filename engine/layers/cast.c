/* The cast layer. */
#include "engine/layers/layer.h"

#include "engine/ops/half.h"

static const nnt_property cast_properties[] = {
    {"tensor_dtype", &nnt_float_format_name, 0, "FP32", .doc = "the type to convert to"},
    {0},
};

static nnt_tensor *cast_lower(nnt_lowering *at, const void *config)
{
    if (*(const nnt_float_format *)config == NNT_FORMAT_FP32)
        return at->inputs[0];
    nnt_round_half_attrs attrs = {.rounds_gradient = true};
    return NNT_EMIT(at->graph, &nnt_op_round_half, &attrs, at->inputs[0]);
}

const nnt_layer_def nnt_layer_cast = {
    .type = "cast",
    .doc = "To FP16, rounds its input and its gradient to binary16. To FP32, changes nothing.",
    .properties = cast_properties,
    .config_bytes = sizeof(nnt_float_format),
    .lower = cast_lower,
};
