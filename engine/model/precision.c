/* The tables of precision keys. */
#include "engine/model/precision.h"

#include <string.h>

#define NO_QUANTISED " (quantised and integer types are not supported)"

static nnt_float_format format_named(const char *name)
{
    if (strcmp(name, "fp32") == 0)
        return NNT_FORMAT_FP32;
    return strcmp(name, "fp16") == 0 ? NNT_FORMAT_FP16 : NNT_FORMAT_UNSET;
}

static int parse_format(const nnt_property *property, char *text, nnt_region *region, void *field)
{
    (void)property;
    (void)region;
    nnt_float_format *format = field;
    *format = format_named(text);
    return *format ? 0 : -EINVAL;
}

static int parse_pair(const nnt_property *property, char *text, nnt_region *region, void *field)
{
    (void)property;
    (void)region;
    nnt_float_format weights = format_named(strsep(&text, "-"));
    nnt_float_format activations = text ? format_named(text) : NNT_FORMAT_UNSET;
    if (!weights || !activations)
        return -EINVAL;
    nnt_precision *precision = field;
    precision->half_weights = weights == NNT_FORMAT_FP16;
    precision->half_activations = activations == NNT_FORMAT_FP16;
    return 0;
}

static int parse_nothing(const nnt_property *property, char *text, nnt_region *region, void *field)
{
    (void)property;
    (void)text;
    (void)region;
    (void)field;
    return 0;
}

const nnt_value_kind nnt_float_format_name = {"FP32 or FP16" NO_QUANTISED, parse_format};

static const nnt_value_kind format_pair = {
    "FP32-FP32, FP16-FP16, FP16-FP32 or FP32-FP16" NO_QUANTISED, parse_pair};
static const nnt_value_kind ignored = {"any text", parse_nothing};

static const char *const form_names[] = {"fp32", "fp16", "int8", NULL};

const nnt_property nnt_precision_properties[] = {
    {"model_tensor_type", &format_pair, 0, "FP32-FP32",
     .doc = "the type of the weights, then that of the activations"},
    {"tensor_type", &ignored, 0, NULL, .doc = "ignored, as in NNTrainer; see model_tensor_type"},
    {"frozen_type", &nnt_choice, offsetof(nnt_precision, frozen_form), "fp32",
     "how large frozen weights are kept in memory", form_names},
    {0},
};

#define LAYER(name) offsetof(nnt_layer_precision, name)

const nnt_property nnt_layer_precision_properties[] = {
    {"weight_dtype", &nnt_float_format_name, LAYER(weight_dtype), NULL,
     .doc = "the type of its weights; by default the model's"},
    {"packed", &nnt_boolean, LAYER(packed), "true",
     .doc = "false gives its weights the type of the model's activations"},
    {0},
};

bool nnt_precision_halves_weights(const nnt_precision *model, const nnt_layer_precision *layer)
{
    if (layer->weight_dtype)
        return layer->weight_dtype == NNT_FORMAT_FP16;
    return layer->packed ? model->half_weights : model->half_activations;
}
