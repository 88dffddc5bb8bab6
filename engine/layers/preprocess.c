/* The layers that prepare samples for the first trained layer. */
#include "engine/layers/layer.h"

#include "engine/ops/preprocess.h"

typedef enum {
    HORIZONTAL,
    VERTICAL,
    BOTH,
} flip_direction;

static const char *const direction_names[] = {
    [HORIZONTAL] = "horizontal", [VERTICAL] = "vertical", [BOTH] = "horizontal_and_vertical", NULL};

static const nnt_property flip_properties[] = {
    {"flip_direction", &nnt_choice, 0, "horizontal_and_vertical",
     "horizontal mirrors the width, and vertical the height", direction_names},
    {0},
};

static nnt_tensor *flip_lower(nnt_lowering *at, const void *config)
{
    if (!(at->mode & NNT_LEARNS))
        return at->inputs[0];
    flip_direction direction = *(const flip_direction *)config;
    nnt_flip_attrs attrs = {direction != VERTICAL, direction != HORIZONTAL, nnt_lower_stream(at)};
    return NNT_EMIT(at->graph, &nnt_op_random_flip, &attrs, at->inputs[0]);
}

const nnt_layer_def nnt_layer_preprocess_flip = {
    .type = "preprocess_flip",
    .doc = "In training, mirrors each sample in each direction with a chance of one half.",
    .flags = NNT_LAYER_NO_INPUT_GRADIENT,
    .properties = flip_properties,
    .config_bytes = sizeof(flip_direction),
    .lower = flip_lower,
};

static const nnt_property translate_properties[] = {
    {"random_translate", &nnt_non_negative, 0, NNT_REQUIRED,
     .doc = "the largest shift, as a share of the height and of the width"},
    {0},
};

static nnt_tensor *translate_lower(nnt_lowering *at, const void *config)
{
    if (!(at->mode & NNT_LEARNS))
        return at->inputs[0];
    nnt_translate_attrs attrs = {*(const double *)config, nnt_lower_stream(at)};
    return NNT_EMIT(at->graph, &nnt_op_random_translate, &attrs, at->inputs[0]);
}

const nnt_layer_def nnt_layer_preprocess_translate = {
    .type = "preprocess_translate",
    .doc = "In training, shifts each sample at random, reflecting it at its edges.",
    .flags = NNT_LAYER_NO_INPUT_GRADIENT,
    .properties = translate_properties,
    .config_bytes = sizeof(double),
    .lower = translate_lower,
};

static const nnt_property l2norm_properties[] = {
    {"epsilon", &nnt_non_negative, 0, "0.001", .doc = "added to the norm"},
    {0},
};

static nnt_tensor *l2norm_lower(nnt_lowering *at, const void *config)
{
    float epsilon = (float)*(const double *)config;
    return NNT_EMIT(at->graph, &nnt_op_unit_norm, &epsilon, at->inputs[0]);
}

const nnt_layer_def nnt_layer_preprocess_l2norm = {
    .type = "preprocess_l2norm",
    .doc = "Divides each sample by its Euclidean norm.",
    .flags = NNT_LAYER_NO_INPUT_GRADIENT,
    .properties = l2norm_properties,
    .config_bytes = sizeof(double),
    .lower = l2norm_lower,
};
