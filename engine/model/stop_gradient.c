/* Applies the key stop_gradient. A name with a colon is a weight's, and any other an output's. */
#include "engine/model/model.h"

#include <string.h>
#include <strings.h>

#define KEY "stop_gradient"

static const nnt_section *section_of(const nnt_model *model)
{
    return nnt_description_find(model->description, NNT_SECTION_MODEL);
}

static int stop_output(nnt_model *model, const char *name, nnt_error *err)
{
    nnt_connection named;
    NNT_TRY(nnt_model_find_output(model, name, section_of(model), KEY, &named, err));
    bool read = false;
    for (size_t i = 0; i < model->n_layers; i++) {
        for (size_t k = 0; k < model->layers[i]->n_inputs; k++) {
            nnt_connection *input = &model->layers[i]->inputs[k];
            bool matches = input->layer == named.layer && input->output == named.output;
            input->stops_gradient |= matches;
            read |= matches;
        }
    }
    return read ? 0
                : nnt_section_fail(section_of(model), KEY, err, "no layer reads \"%.200s\"", name);
}

static int stop_weight(nnt_model *model, const char *name, nnt_error *err)
{
    for (size_t i = 0; i < model->variables.count; i++) {
        nnt_variable *variable = model->variables.items[i];
        if (variable->role == NNT_WEIGHT && strcasecmp(variable->name, name) == 0) {
            variable->stopped = true;
            return 0;
        }
    }
    return nnt_section_fail(section_of(model), KEY, err, "there is no weight \"%.200s\"", name);
}

int nnt_model_stop_outputs(nnt_model *model, nnt_error *err)
{
    const nnt_words *names = &model->training.stop_gradient;
    for (size_t i = 0; i < names->count; i++) {
        if (!strchr(names->items[i], ':'))
            NNT_TRY(stop_output(model, names->items[i], err));
    }
    return 0;
}

int nnt_model_stop_weights(nnt_model *model, nnt_error *err)
{
    const nnt_words *names = &model->training.stop_gradient;
    for (size_t i = 0; i < names->count; i++) {
        if (strchr(names->items[i], ':'))
            NNT_TRY(stop_weight(model, names->items[i], err));
    }
    return 0;
}
