/* What layers have in common: shared keys, labels and warnings. */
#include "engine/layers/layer.h"

#include "engine/graph/random.h"
#include "engine/model/model.h"
#include "engine/ops/boundary.h"

#define LAYER(name) offsetof(nnt_layer, name)
#define WEIGHTS(name) offsetof(nnt_weight_options, name)

const char *const nnt_initializer_names[] = {
    [NNT_INIT_ZEROS] = "zeros",
    [NNT_INIT_ONES] = "ones",
    [NNT_INIT_NONE] = "none",
    [NNT_INIT_LECUN_NORMAL] = "lecun_normal",
    [NNT_INIT_LECUN_UNIFORM] = "lecun_uniform",
    [NNT_INIT_XAVIER_NORMAL] = "xavier_normal",
    [NNT_INIT_XAVIER_UNIFORM] = "xavier_uniform",
    [NNT_INIT_HE_NORMAL] = "he_normal",
    [NNT_INIT_HE_UNIFORM] = "he_uniform",
    NULL,
};

static const char *const engine_names[] = {"cpu", NULL};
static const char *const regularizer_names[] = {"none", "l2norm", NULL};

const nnt_property nnt_layer_properties[] = {
    {"type", &nnt_word, LAYER(type), NNT_REQUIRED, .doc = "the kind of layer"},
    {"input_layers", &nnt_word_list, LAYER(input_layers), NULL,
     .doc = "the layers that it reads; by default the one before it"},
    {"input_shape", &nnt_shape_list, LAYER(input_shapes), NULL,
     .doc = "the shape of each input; without input_layers, they are inputs of the model"},
    {"trainable", &nnt_boolean, LAYER(trainable), "true", .doc = "whether its weights learn"},
    {"activation", &nnt_choice, LAYER(activation), "none", "applied to its output",
     nnt_activation_names},
    {"flatten", &nnt_boolean, LAYER(flatten), "false", .doc = "flatten after the activation"},
    {"distribute", &nnt_boolean, LAYER(distribute), "false",
     .doc = "treat each row of a 1:T:W input as a sample of its own"},
    {"shared_from", &nnt_word, LAYER(shared_from), NULL,
     .doc = "a layer of the same type whose weights it uses; their gradients add up"},
    {"name", &nnt_word, LAYER(stated_name), NULL, .doc = "must be the section's name"},
    {"engine", &nnt_choice, LAYER(engine), "cpu", "where it runs", engine_names},
    {"print", &nnt_boolean, LAYER(print), "false",
     .doc = "has no effect on results; NNTrainer files may hold it"},
    {0},
};

const nnt_property nnt_weight_properties[] = {
    {"weight_initializer", &nnt_choice, WEIGHTS(weight_initializer), "xavier_uniform",
     "how weights start", nnt_initializer_names},
    {"bias_initializer", &nnt_choice, WEIGHTS(bias_initializer), "zeros", "how biases start",
     nnt_initializer_names},
    {"disable_bias", &nnt_boolean, WEIGHTS(disable_bias), "false", .doc = "leave the biases out"},
    {"weight_regularizer", &nnt_choice, WEIGHTS(regularizer), "none",
     "a penalty on the weights, added to the loss", regularizer_names},
    {"weight_regularizer_constant", &nnt_non_negative, WEIGHTS(regularizer_constant), "1",
     .doc = "the strength of that penalty"},
    {"weight_decay", &nnt_non_negative, WEIGHTS(weight_decay), "0",
     .doc = "this times each weight is added to its gradient"},
    {"bias_decay", &nnt_non_negative, WEIGHTS(bias_decay), "0", .doc = "the same for biases"},
    {0},
};

void nnt_lower_refuse_gradient(nnt_lowering *at)
{
    if (at->trained_before)
        nnt_graph_fail(at->graph,
                       "it passes no gradient back, so \"%s\" before it could never learn; set "
                       "trainable = false there",
                       at->trained_before->name);
}

uint64_t nnt_lower_stream(nnt_lowering *at)
{
    return nnt_random_mix_name(at->streams++, at->layer->name);
}

nnt_tensor *nnt_lower_label(nnt_lowering *at, const nnt_tensor *prediction, nnt_label_kind kind)
{
    if (at->layer->consumed)
        return nnt_graph_fail(at->graph, "a layer that takes a label must end the model");
    const nnt_shape *shape = &prediction->type.shape;
    nnt_input_attrs attrs = {at->model->n_inputs + at->layer->output_index,
                             nnt_type_of_floats(*shape)};
    if (at->survey)
        at->survey->slots[attrs.slot] =
            (nnt_port){at->layer->name, nnt_shape_of_sample(shape), .kind = kind};
    return nnt_graph_emit(at->graph, &nnt_op_input, &attrs, NULL, 0);
}

void nnt_lower_warning(nnt_lowering *at, const char *message)
{
    if (at->survey && !at->graph->failure.code)
        nnt_model_warn(at->survey, at->layer->section, message, &at->graph->failure);
}
