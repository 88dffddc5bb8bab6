/* A model: a description that has been checked, with its layers in order and its variables known.
 * It holds no values, and compiles to any number of programs. */
#pragma once

#include "engine/layers/layer.h"
#include "engine/layers/standardise.h"
#include "engine/model/optimizer.h"
#include "engine/model/schedule.h"

#define NNT_SECTION_MODEL "model"
#define NNT_SECTION_OPTIMIZER "optimizer"
#define NNT_SECTION_SCHEDULE "learningratescheduler"

typedef enum {
    NNT_LOSS_NONE,
    NNT_LOSS_MSE,
    NNT_LOSS_CROSS,
    NNT_LOSS_KLD,
} nnt_loss;

/* The names of those losses, ending with NULL. */
extern const char *const nnt_loss_names[];

/* The order of an input sample's axes. */
typedef enum {
    NNT_FORMAT_NCHW,
    NNT_FORMAT_NHWC,
} nnt_tensor_format;

/* An input, label or output. */
typedef struct {
    const char *name;
    nnt_shape shape; /* Of one sample. */
    nnt_label_kind kind;
    /* Of a label for logits, which may also be the model's ignore_label. Otherwise 0. */
    size_t classes;
    bool for_logits; /* A label whose output is logits, with no softmax or sigmoid at its end. */
    bool integer;    /* An input that holds whole numbers. */
    size_t bound;    /* They are below this, if it is not 0. */
} nnt_port;

struct nnt_model {
    nnt_region region;
    nnt_description *description; /* With its backbones spliced in. */
    size_t renamed;               /* Layers of backbones whose names were taken. */
    const char *plugin_dir;

    /* The [model] section. */
    const char *type;
    size_t epochs;
    size_t batch_size;
    nnt_loss loss;
    nnt_words input_layers;
    nnt_words label_layers;
    nnt_tensor_format tensor_format;
    bool memory_optimization;
    bool fsu;
    size_t fsu_lookahead;
    const char *unused; /* Takes the keys that are not the engine's to act on. */
    nnt_training training;
    nnt_precision precision;

    nnt_optimizer optimizer;
    nnt_schedule schedule;

    /* In NNTrainer's sorted order, which is also that of the variables and of a .bin file. */
    nnt_layer **layers;
    size_t n_layers;
    nnt_variables variables;

    /* A source's slots are the inputs and then the labels. Each output has a label, or none has. */
    nnt_port *slots;
    size_t n_inputs;
    size_t n_labels;
    nnt_port *outputs;
    size_t n_outputs;
    nnt_standardisation standardisation; /* Of slot 0. Set it before anything is compiled. */

    const char **warnings;
    size_t n_warnings;
    size_t warnings_capacity;
};

/* After the labels' slots come these, which only some modes read. */
static inline size_t nnt_sample_weights_slot(const nnt_model *model)
{
    return model->n_inputs + model->n_labels;
}

static inline size_t nnt_output_gradient_slot(const nnt_model *model, size_t output)
{
    return nnt_sample_weights_slot(model) + 1 + output;
}

/* Takes the description, even on failure. Types that are not built in are looked for in
 * `plugin_dir`, which is borrowed and may be NULL. */
int nnt_model_new(nnt_description *description, const char *plugin_dir, nnt_model **out,
                  nnt_error *err);
void nnt_model_free(nnt_model *model);
NNT_DEFINE_AUTO(nnt_model, nnt_model_free)

/* Applies "[SECTION.]KEY=VALUE", where SECTION is a layer or a reserved section, by default
 * "model". A learning rate, with or without "optimizer.", goes where it takes effect. */
int nnt_description_override(nnt_description *description, const char *option, nnt_error *err);

/* Fails for a model that can only infer. */
int nnt_model_require_loss(const nnt_model *model, nnt_error *err);

/* The steps of nnt_model_new, in order. */
int nnt_model_read_layers(nnt_model *model, nnt_error *err);
int nnt_model_connect(nnt_model *model, nnt_error *err);
int nnt_model_number_ports(nnt_model *model, nnt_error *err);
int nnt_model_share_weights(nnt_model *model, nnt_error *err);
int nnt_model_stop_outputs(nnt_model *model, nnt_error *err);
int nnt_model_stop_weights(nnt_model *model, nnt_error *err);
int nnt_model_order_variables(nnt_model *model, nnt_error *err);
int nnt_model_add_parts(nnt_model *model, nnt_error *err);

bool nnt_section_is_reserved(const char *name);

/* Whether a layer's section, if it names no input_layers, reads the layer before it. */
bool nnt_section_reads_previous(const nnt_section *section);

/* Finds a layer that `key` of `section` names. */
int nnt_model_find_layer(const nnt_model *model, const char *name, const nnt_section *section,
                         const char *key, nnt_layer **out, nnt_error *err);

/* The same for one of a layer's outputs: "name" or "name(number)". */
int nnt_model_find_output(const nnt_model *model, const char *text, const nnt_section *section,
                          const char *key, nnt_connection *out, nnt_error *err);

/* Notes something that is allowed but likely to surprise. `section` may be NULL. */
int nnt_model_warn(nnt_model *model, const nnt_section *section, const char *message,
                   nnt_error *err);
