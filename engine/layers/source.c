/* The layers that give a tensor of their own rather than compute one. */
#include "engine/layers/layer.h"

#include <string.h>

#include "engine/model/model.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/movement.h"
#include "engine/ops/stretch.h"

/* Unlike in an input's shape, a fourth size counts. */
static int parse_full_shape(const nnt_property *property, char *text, nnt_region *region,
                            void *field)
{
    (void)property;
    (void)region;
    size_t dims[7] = {1, 1, 1};
    int found = nnt_parse_counts(text, ":", 1, dims + 3, 4);
    NNT_TRY(found);
    *(nnt_shape *)field = NNT_SHAPE(dims[found - 1], dims[found], dims[found + 1], dims[found + 2]);
    return 0;
}

static const nnt_value_kind full_shape = {"a shape of up to four sizes, such as 1:4:8",
                                          parse_full_shape};

typedef struct {
    nnt_shape shape;
    const char *name;
    nnt_float_format format;
} weight_config;

#define WEIGHT(name) offsetof(weight_config, name)

static const nnt_property weight_properties[] = {
    {"dim", &full_shape, WEIGHT(shape), NNT_REQUIRED,
     .doc = "the weight's shape; with N:C:H:W, sample i of a batch gets part i mod N"},
    {"weight_name", &nnt_word, WEIGHT(name), NNT_REQUIRED, .doc = "its name in checkpoints"},
    {"tensor_dtype", &nnt_float_format_name, WEIGHT(format), "FP32",
     .doc = "its element type, whatever the model's types are"},
    {0},
};

static nnt_tensor *weight_lower(nnt_lowering *at, const void *config)
{
    const weight_config *weight = config;
    if (strlen(weight->name) > NNT_MAX_NAME_BYTES / 2)
        return nnt_graph_fail(at->graph, "weight_name is over the limit of %d bytes",
                              NNT_MAX_NAME_BYTES / 2);
    nnt_tensor *w = nnt_lower_weight(at, weight->name, weight->shape, NNT_ROW_MAJOR);
    if (at->survey && w->variable && weight->format == NNT_FORMAT_FP16)
        at->survey->variables.items[w->variable->index]->half = true;
    return NNT_EMIT(at->graph, &nnt_op_cycle, &at->batch, w);
}

const nnt_layer_def nnt_layer_weight = {
    .type = "weight",
    .doc = "Outputs a weight for each sample. With input_shape it is also an input of the model, "
           "whose values it ignores.",
    .flags = NNT_LAYER_WEIGHTED | NNT_LAYER_SOURCE | NNT_LAYER_FLOAT32_WEIGHTS,
    .properties = weight_properties,
    .config_bytes = sizeof(weight_config),
    .lower = weight_lower,
};

typedef struct {
    nnt_shapes shapes;
    nnt_words names, dtypes, lives;
} tensor_config;

#define TENSOR(name) offsetof(tensor_config, name)

static const nnt_property tensor_properties[] = {
    {"dim", &nnt_shape_list, TENSOR(shapes), NNT_REQUIRED, .doc = "the shape of each output"},
    {"tensor_name", &nnt_word_list, TENSOR(names), NULL, .doc = "a label for each output"},
    {"tensor_dtype", &nnt_word_list, TENSOR(dtypes), NULL, .doc = "fp32 for each output"},
    {"tensor_life", &nnt_word_list, TENSOR(lives), NULL,
     .doc = "a memory hint for each output, which the planner does not need"},
    {0},
};

static void check_length(nnt_lowering *at, const char *what, size_t length, size_t outputs)
{
    if (length && length != outputs)
        nnt_graph_fail(at->graph, "dim has %zu shapes, but there are %zu %s", outputs, length,
                       what);
}

static void check_lists(nnt_lowering *at, const tensor_config *tensor)
{
    size_t outputs = tensor->shapes.count;
    check_length(at, "inputs", at->n_inputs, outputs);
    check_length(at, "entries in tensor_name", tensor->names.count, outputs);
    check_length(at, "entries in tensor_dtype", tensor->dtypes.count, outputs);
    check_length(at, "entries in tensor_life", tensor->lives.count, outputs);
    for (size_t i = 0; i < tensor->dtypes.count; i++) {
        if (strcmp(tensor->dtypes.items[i], "fp32") != 0)
            nnt_graph_fail(at->graph, "tensor_dtype is \"%s\", expected fp32",
                           tensor->dtypes.items[i]);
    }
}

static nnt_tensor *tensor_lower(nnt_lowering *at, const void *config)
{
    const tensor_config *tensor = config;
    check_lists(at, tensor);
    nnt_tensor **outputs = nnt_graph_alloc(at->graph, tensor->shapes.count, sizeof *outputs);
    if (!outputs || at->graph->failure.code)
        return &at->graph->placeholder;

    for (size_t i = 0; i < tensor->shapes.count; i++) {
        nnt_type type = nnt_type_of_floats(nnt_shape_of_batch(&tensor->shapes.items[i], at->batch));
        outputs[i] = at->n_inputs ? nnt_emit_reshape(at->graph, at->inputs[i], type.shape)
                                  : nnt_emit_fill(at->graph, &type, 0);
    }
    at->outputs = outputs;
    at->n_outputs = tensor->shapes.count;
    return outputs[0];
}

const nnt_layer_def nnt_layer_tensor = {
    .type = "tensor",
    .doc = "Outputs tensors of the stated shapes: with input_shape, inputs of the model, and "
           "otherwise zeros.",
    .flags = NNT_LAYER_SOURCE,
    .max_inputs = NNT_ANY_NUMBER,
    .properties = tensor_properties,
    .config_bytes = sizeof(tensor_config),
    .lower = tensor_lower,
};
