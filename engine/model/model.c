/* Turns a description into a model, step by step. */
#include "engine/model/model.h"

#include <string.h>
#include <strings.h>

#include "engine/layers/network.h"
#include "engine/model/backbone.h"
#include "engine/model/plugin.h"
#include "engine/passes/lower.h"

#define FIELD(name) offsetof(nnt_model, name)

const char *const nnt_loss_names[] = {"none", "mse", "cross", "kld", NULL};

static const char *const format_names[] = {"nchw", "nhwc", NULL};

static const nnt_property model_properties[] = {
    {"type", &nnt_word, FIELD(type), NULL, .doc = "a label, such as NeuralNetwork"},
    {"epochs", &nnt_count, FIELD(epochs), "1", .doc = "passes over the training data"},
    {"batch_size", &nnt_count, FIELD(batch_size), "1", .doc = "samples in a step"},
    {"loss", &nnt_choice, FIELD(loss), "none", "the loss of each output", nnt_loss_names},
    {"input_layers", &nnt_word_list, FIELD(input_layers), NULL, .doc = "the order of the inputs"},
    {"label_layers", &nnt_word_list, FIELD(label_layers), NULL, .doc = "the order of the labels"},
    {"tensor_format", &nnt_choice, FIELD(tensor_format), "nchw", "the order of input samples' axes",
     format_names},
    {"memory_optimization", &nnt_boolean, FIELD(memory_optimization), "true",
     .doc = "let tensors share memory"},
    {"fsu", &nnt_boolean, FIELD(fsu), "false",
     .doc = "keep weights and optimizer state in swap, even without a budget"},
    {"fsu_path", &nnt_word, FIELD(unused), NULL, .doc = "a folder within the daemon's for swap"},
    {"fsu_lookahead", &nnt_index, FIELD(fsu_lookahead), "0",
     .doc = "the most layers by which a read runs ahead; 0 for as many as memory allows"},
    {"save_path", &nnt_word, FIELD(unused), NULL, .doc = "where the client writes the result"},
    {"save_best_path", &nnt_word, FIELD(unused), NULL, .doc = "where it writes the best weights"},
    {0},
};

bool nnt_section_is_reserved(const char *name)
{
    static const char *const reserved[] = {
        NNT_SECTION_MODEL,
        NNT_SECTION_OPTIMIZER,
        NNT_SECTION_SCHEDULE,
        /* These name files, so only the client reads them. */
        "train_set",
        "valid_set",
        "test_set",
        "dataset",
    };
    for (size_t i = 0; i < NNT_COUNT(reserved); i++) {
        if (strcasecmp(reserved[i], name) == 0)
            return true;
    }
    return false;
}

static int read_settings(nnt_model *model, nnt_error *err)
{
    const nnt_description *description = model->description;
    nnt_property_group groups[] = {
        {model_properties, model},
        {nnt_training_properties, &model->training},
        {nnt_precision_properties, &model->precision},
    };
    NNT_TRY(nnt_properties_read(nnt_description_find(description, NNT_SECTION_MODEL), groups,
                                NNT_COUNT(groups), &model->region, err));
    NNT_TRY(nnt_plugin_load_optimizer(model, err));
    NNT_TRY(nnt_optimizer_read(nnt_description_find(description, NNT_SECTION_OPTIMIZER),
                               &model->region, &model->optimizer, err));
    return nnt_schedule_read(nnt_description_find(description, NNT_SECTION_SCHEDULE),
                             &model->optimizer, &model->region, &model->schedule, err);
}

int nnt_model_new(nnt_description *description, const char *plugin_dir, nnt_model **out,
                  nnt_error *err)
{
    NNT_AUTO(nnt_model) model = nnt_calloc(1, sizeof *model);
    if (!model) {
        nnt_description_free(description);
        return nnt_fail_memory(err);
    }
    model->description = description;
    model->plugin_dir = plugin_dir;

    NNT_TRY(nnt_model_splice_backbones(model, err));
    NNT_TRY(nnt_model_settle_optimizer_keys(model, err));
    NNT_TRY(read_settings(model, err));
    NNT_TRY(nnt_model_read_layers(model, err));
    NNT_TRY(nnt_model_connect(model, err));
    NNT_TRY(nnt_model_number_ports(model, err));
    NNT_TRY(nnt_model_share_weights(model, err));
    NNT_TRY(nnt_model_stop_outputs(model, err));
    NNT_TRY(nnt_lower_to_survey(model, err));
    NNT_TRY(nnt_model_stop_weights(model, err));
    NNT_TRY(nnt_model_order_variables(model, err));
    NNT_TRY(nnt_model_prepare_training(model, err));
    NNT_TRY(nnt_model_add_parts(model, err));
    *out = NNT_MOVE(model);
    return 0;
}

void nnt_model_free(nnt_model *model)
{
    if (!model)
        return;
    for (size_t i = 0; i < model->n_layers; i++) {
        if (model->layers[i]->def == &nnt_layer_network)
            nnt_network_layer_close(model->layers[i]);
    }
    free(model->warnings);
    nnt_variables_clear(&model->variables);
    nnt_description_free(model->description);
    nnt_region_clear(&model->region);
    free(model);
}

int nnt_model_require_loss(const nnt_model *model, nnt_error *err)
{
    if (!model->n_labels)
        return nnt_fail(err, -EINVAL, "the model has no loss; set loss=mse or loss=cross");
    return 0;
}

int nnt_model_warn(nnt_model *model, const nnt_section *section, const char *message,
                   nnt_error *err)
{
    nnt_error warning;
    nnt_error_set(&warning, -EINVAL, "%s", message);
    if (section)
        nnt_section_locate(section, NULL, &warning);
    for (size_t i = 0; i < model->n_warnings; i++) {
        if (strcmp(model->warnings[i], warning.message) == 0)
            return 0;
    }
    const char *text = nnt_region_format(&model->region, "%s", warning.message);
    if (!text || nnt_reserve(&model->warnings, &model->warnings_capacity, model->n_warnings + 1,
                             sizeof text) < 0)
        return nnt_fail_memory(err);
    model->warnings[model->n_warnings++] = text;
    return 0;
}
