/* A layer is a table of properties and a function that emits ops. It has no backward code. Between
 * layers, tensors are N:C:H:W. */
#pragma once

#include "engine/graph/graph.h"
#include "engine/model/precision.h"
#include "engine/model/property.h"
#include "engine/model/training.h"

typedef struct nnt_model nnt_model;
typedef struct nnt_layer nnt_layer;
typedef struct nnt_lowering nnt_lowering;

enum {
    NNT_LAYER_WEIGHTED = 1 << 0,    /* It accepts nnt_weight_properties. */
    NNT_LAYER_TAKES_LABEL = 1 << 1, /* It ends the model, and the model's loss does not apply. */
    NNT_LAYER_NO_INPUT_GRADIENT = 1 << 2, /* So no trained layer may come before it. */
    NNT_LAYER_FLOAT32_WEIGHTS = 1 << 3,   /* Whatever the model's tensor types are. */
    NNT_LAYER_SOURCE = 1 << 4, /* It needs no input, and does not read the layer before it. */
};

#define NNT_ANY_NUMBER SIZE_MAX

typedef struct {
    const char *type;
    const char *doc;
    unsigned flags;
    size_t min_inputs; /* 0 stands for 1. */
    size_t max_inputs; /* 0 stands for min_inputs. */
    const nnt_property *properties;
    size_t config_bytes; /* Of the struct that the properties fill. */
    /* Returns output 0. A mistake in the model is reported with nnt_graph_fail. */
    nnt_tensor *(*lower)(nnt_lowering *at, const void *config);
} nnt_layer_def;

/* Every layer, ending with NULL. */
extern const nnt_layer_def *const nnt_layer_table[];

extern const nnt_layer_def nnt_layer_input;

typedef enum {
    NNT_REGULARIZER_NONE,
    NNT_REGULARIZER_L2,
} nnt_regularizer;

typedef struct {
    nnt_initializer weight_initializer;
    nnt_initializer bias_initializer;
    bool disable_bias;
    nnt_regularizer regularizer;
    double regularizer_constant;
    double weight_decay;
    double bias_decay;
} nnt_weight_options;

typedef struct {
    nnt_layer *layer;
    size_t output;
    bool stops_gradient;
} nnt_connection;

struct nnt_layer {
    const char *name;
    const nnt_section *section;
    const nnt_layer_def *def;

    /* Its properties. */
    const char *type;
    nnt_words input_layers;
    nnt_shapes input_shapes;
    bool trainable;
    int activation; /* A place in nnt_activation_names. */
    bool flatten;
    bool distribute;
    const char *shared_from;
    const char *stated_name;
    int engine;
    bool print;
    nnt_layer_training training;
    nnt_layer_precision precision;
    nnt_weight_options weights;
    void *config;
    /* Only of a network, all of whose outputs are the model's unless it is consumed. */
    nnt_words output_names;

    /* Its place in the model. */
    size_t index;
    const nnt_layer *weights_owner; /* Itself, unless it shares another layer's weights. */
    size_t last_sharer;             /* The index of the last layer that uses its weights. */
    nnt_connection *inputs;         /* None if it reads the model's inputs. */
    size_t n_inputs;
    bool consumed;
    size_t n_model_inputs;
    size_t first_input;  /* Among the model's inputs, if it reads them. */
    size_t output_index; /* Among the model's outputs, unless it is consumed. */

    /* What the survey found. */
    nnt_shapes output_shapes;
    size_t parameters;
    size_t variables_end; /* How many variables the layers up to this one declared. */
};

/* How many of the model's outputs a layer gives, if it is not consumed. */
static inline size_t nnt_layer_results(const nnt_layer *layer)
{
    return layer->output_names.count ? layer->output_names.count : 1;
}

/* The keys of every layer, "type" first, and those of weighted ones. */
extern const nnt_property nnt_layer_properties[];
extern const nnt_property nnt_weight_properties[];

/* Both end with NULL. */
extern const char *const nnt_initializer_names[];
extern const char *const nnt_activation_names[];

/* What a program does, as a set of these flags. */
typedef unsigned nnt_mode;

enum {
    NNT_LEARNS = 1 << 0,       /* Layers behave as in training: dropout, batch statistics. */
    NNT_TAKES_LABELS = 1 << 1, /* It gives the loss and the accuracy. */
    NNT_TAKES_SAMPLE_WEIGHTS = 1 << 2,
    NNT_TAKES_OUTPUT_GRADIENTS = 1 << 3,
    NNT_GIVES_OUTPUTS = 1 << 4,
    NNT_GIVES_INPUT_GRADIENTS = 1 << 5,
    /* With only the first of these two, it adds to the gradient sums and changes nothing else.
     * With only the second, it updates from those sums and reads no sample. */
    NNT_FINDS_GRADIENTS = 1 << 6,
    NNT_UPDATES = 1 << 7,
    /* These run only the frozen prefix, or only the rest: see passes/prefix.h. */
    NNT_GIVES_PREFIX = 1 << 8,
    NNT_TAKES_PREFIX = 1 << 9,
    /* Every tensor gets a probe, and no variable changes. With NNT_LEARNS, gradients follow. */
    NNT_TRACES = 1 << 10,
    NNT_KEEPS_LAYERS_APART = 1 << 11, /* No op does the work of two layers. */
    NNT_N_MODES = 1 << 11,            /* That last flag does not make a mode of its own. */

    NNT_MODE_TRAIN = NNT_LEARNS | NNT_TAKES_LABELS | NNT_FINDS_GRADIENTS | NNT_UPDATES,
    NNT_MODE_EVAL = NNT_TAKES_LABELS,
    NNT_MODE_INFER = NNT_GIVES_OUTPUTS,
    /* It is lowered as a backward pass, to find the weights that a gradient reaches. */
    NNT_MODE_UPDATE = NNT_LEARNS | NNT_TAKES_OUTPUT_GRADIENTS | NNT_UPDATES,
};

static inline bool nnt_mode_only_sums(nnt_mode mode)
{
    return (mode & NNT_FINDS_GRADIENTS) && !(mode & NNT_UPDATES);
}

/* One layer being lowered. */
struct nnt_lowering {
    nnt_graph *graph;
    const nnt_model *model;
    /* The same model, while the first lowering finds its variables and shapes; later NULL. */
    nnt_model *survey;
    const nnt_layer *layer;
    nnt_mode mode;
    size_t batch; /* Under `distribute`, times the rows of a sample. */
    nnt_tensor **inputs;
    size_t n_inputs;
    /* A layer with several outputs lists them all here. */
    nnt_tensor **outputs;
    size_t n_outputs;
    const nnt_layer *trained_before; /* A layer with trained weights that it depends on, or NULL. */
    uint64_t streams;                /* Drawn so far. */
};

/* Declares a variable of this layer, in the order of a .bin file. `variable->name` is the part
 * after the layer's name, and `trained` follows from the role and the layer. */
nnt_tensor *nnt_lower_variable(nnt_lowering *at, const nnt_variable *variable);

/* The same, following the layer's weight properties. A disabled bias is NULL. */
nnt_tensor *nnt_lower_weight(nnt_lowering *at, const char *name, nnt_shape shape,
                             nnt_layout layout);
nnt_tensor *nnt_lower_bias(nnt_lowering *at, const char *name, size_t length);

typedef enum {
    NNT_LABEL_VALUES,
    NNT_LABEL_CHANCES, /* Each element is from 0 to 1. */
    NNT_LABEL_CLASSES, /* Besides, each row sums to 1. */
    NNT_LABEL_NUMBERS, /* Each element is the number of a class. */
} nnt_label_kind;

/* The label of the output that this layer gives, shaped like `prediction`. */
nnt_tensor *nnt_lower_label(nnt_lowering *at, const nnt_tensor *prediction, nnt_label_kind kind);

/* Reports `op` of (x, label) as a loss, with the accuracy of `prediction`, given labels. */
void nnt_lower_loss(nnt_lowering *at, const nnt_op_def *op, nnt_label_kind kind, nnt_tensor *x,
                    nnt_tensor *prediction);

/* Gives the model's own loss to an output. */
void nnt_lower_model_loss(nnt_lowering *at, nnt_tensor *output);

/* For a layer that passes no gradient back: fails if a trained layer would need one. */
void nnt_lower_refuse_gradient(nnt_lowering *at);

/* A new name for random numbers, which depends only on the layer and on how many it has drawn. */
uint64_t nnt_lower_stream(nnt_lowering *at);

/* Tells the user, once, when the model is added. */
void nnt_lower_warning(nnt_lowering *at, const char *message);

nnt_tensor *nnt_emit_activation(nnt_graph *graph, int activation, nnt_tensor *x);

/* Joins axes `first` to `last` into the last of them, leaving the others with length 1. */
nnt_tensor *nnt_emit_flatten(nnt_graph *graph, nnt_tensor *x, size_t first, size_t last);

/* Does nothing unless training. */
nnt_tensor *nnt_lower_dropout(nnt_lowering *at, nnt_tensor *x, double rate);

/* The rate for an op that does its own dropout: 0 unless training. */
float nnt_lower_dropout_rate(const nnt_lowering *at, double rate);
