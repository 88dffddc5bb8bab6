/* Describes a model as a whole, with a line for each layer. */
#include "client/nntctl/model_report.h"

#include <inttypes.h>

#include "base/log.h"
#include "client/nntctl/preprocessing.h"

json_t *ctl_port_json(const void *item)
{
    const nnt_port_info *port = item;
    return CTL_JSON({"name", ctl_json_text(port->name)}, {"shape", ctl_json_shape(&port->shape)});
}

static json_t *layer_json(const void *item)
{
    const nnt_layer_info *layer = item;
    return CTL_JSON({"name", ctl_json_text(layer->name)}, {"type", ctl_json_text(layer->type)},
                    {"inputs", ctl_json_texts(layer->inputs, layer->n_inputs)},
                    {"outputs", ctl_json_list(layer->outputs, layer->n_outputs, ctl_port_json)},
                    {"parameters", ctl_json_whole(layer->parameters)},
                    {"trainable", json_boolean(layer->trainable)},
                    {"settings", ctl_json_texts(layer->settings, layer->n_settings)});
}

json_t *ctl_listed_model_json(const void *item)
{
    const nnt_model_info *model = item;
    return CTL_JSON({"name", ctl_json_text(model->name)},
                    {"parameters", ctl_json_whole(model->parameters)},
                    {"checkpoint", ctl_json_whole(model->checkpoint)},
                    {"created_unix_ms", json_integer(model->created_unix_ms)});
}

json_t *ctl_model_json(const nnt_model_info *model)
{
    json_t *details = CTL_JSON(
        {"trainable_parameters", ctl_json_whole(model->trainable_parameters)},
        {"loss", ctl_json_text(model->loss)}, {"optimizer", ctl_json_text(model->optimizer)},
        {"batch_size", ctl_json_whole(model->batch_size)},
        {"epochs", ctl_json_whole(model->epochs)},
        {"inputs", ctl_json_list(model->inputs, model->n_inputs, ctl_port_json)},
        {"labels", ctl_json_list(model->labels, model->n_labels, ctl_port_json)},
        {"outputs", ctl_json_list(model->outputs, model->n_outputs, ctl_port_json)},
        {"layers", ctl_json_list(model->layers, model->n_layers, layer_json)},
        {"warnings", ctl_json_texts(model->warnings, model->n_warnings)});
    details = ctl_json_with_preprocessing(details, &model->preprocessing);
    return ctl_json_merge(ctl_listed_model_json(model), details);
}

void ctl_log_model_warnings(const nnt_model_info *model)
{
    for (size_t i = 0; i < model->n_warnings; i++)
        nnt_log(NNT_LOG_WARNING, "%s", model->warnings[i]);
}

ctl_phrase ctl_port_shapes(nnt_port_info *const *ports, size_t count)
{
    ctl_phrase shapes = {0};
    for (size_t i = 0; i < count; i++)
        ctl_phrase_add(&shapes, "%s%s", i ? ", " : "", ctl_shape(&ports[i]->shape).text);
    return shapes;
}

static void fill_layer_row(const void *item, ctl_row *row)
{
    const nnt_layer_info *layer = item;
    ctl_phrase inputs = {0};
    for (size_t i = 0; i < layer->n_inputs; i++)
        ctl_phrase_add(&inputs, "%s%s", i ? ", " : "", layer->inputs[i]);
    bool is_frozen = layer->parameters > 0 && !layer->trainable;

    *row = (ctl_row){{
        ctl_phrase_of("%s", layer->name),
        ctl_phrase_of("%s", layer->type),
        ctl_port_shapes(layer->outputs, layer->n_outputs),
        ctl_phrase_of("%s%" PRIu64, is_frozen ? "frozen " : "", layer->parameters),
        inputs,
    }};
}

/* One to a line, in the order in which files and records give them. */
static void say_ports(const char *title, nnt_port_info *const *ports, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ctl_say_field(i ? "" : title, "%s  %s", ports[i]->name, ctl_shape(&ports[i]->shape).text);
}

void ctl_say_model(const nnt_model_info *model)
{
    static const ctl_table table = {{"LAYER", "TYPE", "OUTPUT", ">PARAMETERS", "READS"},
                                    fill_layer_row};
    ctl_say_field("model", "%s", model->name);
    ctl_say_field("parameters", "%" PRIu64 ", of which %" PRIu64 " are trainable",
                  model->parameters, model->trainable_parameters);
    ctl_say_field("loss", "%s", *model->loss ? model->loss : "none");
    ctl_say_field("optimizer", "%s", *model->optimizer ? model->optimizer : "none");
    ctl_say_field("batch size", "%" PRIu64, model->batch_size);
    ctl_say_field("epochs", "%" PRIu64, model->epochs);
    ctl_say_field("checkpoint", "%" PRIu64, model->checkpoint);
    say_ports("inputs", model->inputs, model->n_inputs);
    say_ports("labels", model->labels, model->n_labels);
    say_ports("outputs", model->outputs, model->n_outputs);
    ctl_say_preprocessing(&model->preprocessing);
    ctl_say("%s", "");
    ctl_say_table(&table, model->layers, model->n_layers);
}
