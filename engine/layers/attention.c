/* The dot-product attention layers. */
#include "engine/layers/layer.h"

#include <math.h>

#include "base/checked.h"
#include "engine/layers/tiles.h"
#include "engine/ops/attention.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/movement.h"

typedef struct {
    bool scaled;
    bool causal;
} attention_config;

static const nnt_property attention_properties[] = {
    {"scaled_dot_product", &nnt_boolean, offsetof(attention_config, scaled), "false",
     .doc = "divide the scores by the square root of the key's width"},
    {"causal_mask", &nnt_boolean, offsetof(attention_config, causal), "false",
     .doc = "let each query see only the keys up to its own position"},
    {0},
};

static float scale_for(size_t key_width)
{
    return (float)(1 / sqrt((double)key_width));
}

static nnt_tensor *attention_lower(nnt_lowering *at, const void *config)
{
    const attention_config *attention = config;
    nnt_tensor *query = at->inputs[0];
    nnt_tensor *value = at->inputs[1];
    nnt_tensor *key = at->n_inputs > 2 ? at->inputs[2] : value;
    nnt_attention_attrs attrs = {
        .heads = 1,
        .scale = attention->scaled ? scale_for(nnt_shape_last(&key->type.shape)) : 1,
        .causal = attention->causal,
    };

    /* Keys with one channel serve all the query's channels, whose rows then form one sequence.
     * That would shift the positions that a causal mask goes by. */
    nnt_shape shape = query->type.shape;
    if (key->type.shape.dims[1] == 1 && !attention->causal)
        query = nnt_emit_flatten(at->graph, query, 1, 2);
    nnt_tensor *y = NNT_EMIT(at->graph, &nnt_op_attention, &attrs, query, key, value, NULL);
    shape.dims[3] = nnt_shape_last(&value->type.shape);
    return nnt_emit_reshape(at->graph, y, shape);
}

const nnt_layer_def nnt_layer_attention = {
    .type = "attention",
    .doc = "softmax(Q K^T) V. The inputs are the query, the value and the key, each 1:steps:width; "
           "without a key, the value serves as one.",
    .min_inputs = 2,
    .max_inputs = 3,
    .properties = attention_properties,
    .config_bytes = sizeof(attention_config),
    .lower = attention_lower,
};

/* Sizes of 0 follow from the query's width. */
typedef struct {
    size_t heads;
    size_t key_width;
    size_t value_width;
    size_t output_width;
    double dropout_rate;
    nnt_attention_weights weights;
    bool average;
    bool causal;
} multi_head_config;

#define MULTI_HEAD(name) offsetof(multi_head_config, name)

static const char *const weights_names[] = {
    [NNT_ATTENTION_WEIGHTS_NONE] = "none",
    [NNT_ATTENTION_WEIGHTS_BEFORE_DROPOUT] = "before",
    [NNT_ATTENTION_WEIGHTS_AFTER_DROPOUT] = "after",
    NULL,
};

static const nnt_property multi_head_properties[] = {
    {"num_heads", &nnt_count, MULTI_HEAD(heads), "1", .doc = "the number of heads"},
    {"projected_key_dim", &nnt_count, MULTI_HEAD(key_width), NULL,
     .doc = "the width of each head's queries and keys; by default the query's width / num_heads"},
    {"projected_value_dim", &nnt_count, MULTI_HEAD(value_width), NULL,
     .doc = "the width of each head's values; by default projected_key_dim"},
    {"output_shape", &nnt_count, MULTI_HEAD(output_width), NULL,
     .doc = "the output's width; by default the query's"},
    {"dropout_rate", &nnt_fraction, MULTI_HEAD(dropout_rate), "0",
     .doc = "the share of attention weights that are zeroed in training"},
    {"return_attention_weight", &nnt_choice, MULTI_HEAD(weights), "none",
     "give the attention weights, before or after dropout, as output 1", weights_names},
    {"average_attention_weight", &nnt_boolean, MULTI_HEAD(average), "true",
     .doc = "average output 1 over the heads"},
    {"causal_mask", &nnt_boolean, MULTI_HEAD(causal), "false",
     .doc = "let each query see only the keys up to its own position"},
    {0},
};

static void check_sequences(nnt_lowering *at)
{
    static const char *const names[] = {"query", "key", "value"};
    for (size_t i = 0; i < NNT_COUNT(names); i++) {
        nnt_shape sample = nnt_shape_of_sample(&at->inputs[i]->type.shape);
        if (sample.dims[0] != 1)
            nnt_graph_fail(at->graph, "the %s is %s, expected 1:steps:width", names[i],
                           NNT_SHAPE_TEXT(sample));
    }
    size_t keys = at->inputs[1]->type.shape.dims[2];
    size_t values = at->inputs[2]->type.shape.dims[2];
    if (keys != values)
        nnt_graph_fail(at->graph, "the key has %zu steps, but the value has %zu", keys, values);
}

static multi_head_config with_all_sizes(nnt_lowering *at, multi_head_config config)
{
    size_t width = nnt_shape_last(&at->inputs[0]->type.shape);
    if (!config.key_width && width % config.heads != 0)
        nnt_graph_fail(at->graph,
                       "the query's width, %zu, is not a multiple of num_heads, %zu; "
                       "change either, or set projected_key_dim",
                       width, config.heads);
    if (!config.key_width)
        config.key_width = width / config.heads;
    if (!config.value_width)
        config.value_width = config.key_width;
    if (!config.output_width)
        config.output_width = width;

    size_t widest = nnt_max(config.key_width, config.value_width);
    if (widest > NNT_MAX_ELEMENTS / config.heads)
        nnt_graph_fail(at->graph, "%zu heads of width %zu are over the limit of %zu elements",
                       config.heads, widest, NNT_MAX_ELEMENTS);
    return config;
}

static nnt_tensor *project(nnt_lowering *at, nnt_tensor *x, const char *weight_name,
                           const char *bias_name, size_t width)
{
    nnt_shape shape = NNT_SHAPE(nnt_shape_last(&x->type.shape), width);
    nnt_tensor *weight = nnt_lower_weight(at, weight_name, shape, NNT_ROW_MAJOR);
    nnt_tensor *bias = nnt_lower_bias(at, bias_name, width);
    return nnt_lower_product(at, x, weight, bias);
}

static nnt_tensor *average_heads(nnt_graph *graph, nnt_tensor *weights)
{
    nnt_shape shape = weights->type.shape;
    shape.dims[1] = 1;
    return nnt_emit_mean(graph, weights, shape);
}

static void add_weights_output(nnt_lowering *at, nnt_tensor *weights, bool average)
{
    at->outputs = nnt_graph_alloc(at->graph, 2, sizeof *at->outputs);
    if (!at->outputs)
        return;
    at->n_outputs = 2;
    at->outputs[1] = average ? average_heads(at->graph, weights) : weights;
}

static nnt_tensor *multi_head_lower(nnt_lowering *at, const void *given)
{
    check_sequences(at);
    multi_head_config config = with_all_sizes(at, *(const multi_head_config *)given);
    if (at->graph->failure.code)
        return at->inputs[0];

    size_t key_width = config.heads * config.key_width;
    size_t value_width = config.heads * config.value_width;
    nnt_tensor *query = project(at, at->inputs[0], "query_weight", "query_bias", key_width);
    nnt_tensor *key = project(at, at->inputs[1], "key_weight", "key_bias", key_width);
    nnt_tensor *value = project(at, at->inputs[2], "value_weight", "value_bias", value_width);
    nnt_tensor *mask = at->n_inputs > 3 ? at->inputs[3] : NULL;
    nnt_attention_attrs attrs = {
        .heads = config.heads,
        .scale = scale_for(config.key_width),
        .causal = config.causal,
        .dropout = {nnt_lower_dropout_rate(at, config.dropout_rate), nnt_lower_stream(at)},
        .weights = config.weights,
    };
    nnt_tensor *heads = NNT_EMIT(at->graph, &nnt_op_attention, &attrs, query, key, value, mask);
    if (config.weights != NNT_ATTENTION_WEIGHTS_NONE)
        add_weights_output(at, nnt_tensor_sibling(heads, 1), config.average);
    return project(at, heads, "output_weight", "output_bias", config.output_width);
}

const nnt_layer_def nnt_layer_multi_head_attention = {
    .type = "multi_head_attention",
    .doc = "Projects a query, a key and a value, each 1:steps:width, applies scaled dot-product "
           "attention in each head, and projects the joined heads. An optional fourth input, "
           "heads:queries:keys, is added to the scores; with 1 for heads or queries, it serves "
           "all of them.",
    .flags = NNT_LAYER_WEIGHTED,
    .min_inputs = 3,
    .max_inputs = 4,
    .properties = multi_head_properties,
    .config_bytes = sizeof(multi_head_config),
    .lower = multi_head_lower,
};
