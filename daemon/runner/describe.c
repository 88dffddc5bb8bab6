/* Copies descriptions and summaries field by field. */
#include "daemon/runner/describe.h"

#include "daemon/runner/networks.h"
#include "engine/formats/safetensors/safetensors.h"
#include "engine/model/backbone.h"
#include "proto/frame.h"

static const char *text_of(const char *text)
{
    return text ? text : "";
}

/* `path` holds the latest section at each depth, so path[depth - 1] names this one's backbone. */
static int add_section(const Nnt__Pb__Job *job, unsigned revisions_ago,
                       nnt_description *description, const Nnt__Pb__Section *from,
                       nnt_section **path, nnt_error *err)
{
    if (from->depth >= NNT_MAX_BACKBONE_DEPTH || (from->depth && !path[from->depth - 1]))
        return nnt_fail(err, -EINVAL, "section \"%.200s\" lies in no backbone, or in more than %d",
                        text_of(from->name), NNT_MAX_BACKBONE_DEPTH - 1);
    if (from->depth)
        description = nnt_section_backbone(path[from->depth - 1]);
    if (!description)
        return nnt_fail_memory(err);

    nnt_section *section;
    nnt_origin origin = {from->line ? from->file : NULL, from->line};
    NNT_TRY(nnt_description_open(description, text_of(from->name), origin, &section, err));
    path[from->depth] = section;
    path[from->depth + 1] = NULL;
    for (size_t i = 0; i < from->n_settings; i++) {
        const Nnt__Pb__Setting *setting = from->settings[i];
        origin = (nnt_origin){setting->line ? from->file : NULL, setting->line};
        NNT_TRY(nnt_description_set(description, section, text_of(setting->key),
                                    text_of(setting->value), origin, err));
    }
    if (from->n_files)
        return nnt_section_skeleton(job, from, revisions_ago, &description->region,
                                    &section->network, err);
    if (from->has_network)
        section->network = (nnt_skeleton){from->network.data, from->network.len};
    return 0;
}

int nnt_model_from_job(const Nnt__Pb__Job *job, unsigned revisions_ago, nnt_model **out,
                       nnt_error *err)
{
    NNT_AUTO(nnt_description) description = nnt_description_new();
    if (!description)
        return nnt_fail_memory(err);
    if (job->description && job->description->carrier)
        NNT_TRY(nnt_safetensors_read_description(job->files_fd, job->description->carrier,
                                                 description, err));
    nnt_section *path[NNT_MAX_BACKBONE_DEPTH + 1] = {NULL};
    for (size_t i = 0; job->description && i < job->description->n_sections; i++)
        NNT_TRY(
            add_section(job, revisions_ago, description, job->description->sections[i], path, err));
    for (size_t i = 0; i < job->n_settings; i++)
        NNT_TRY(nnt_description_apply(description, job->settings[i], err));
    return nnt_model_new(NNT_MOVE(description), job->plugin_dir, out, err);
}

int nnt_count_samples(const Nnt__Pb__Tensor *tensor, const nnt_shape *sample, size_t *samples,
                      nnt_error *err)
{
    nnt_shape shape;
    NNT_TRY(nnt_shape_from_dims(tensor->dims, tensor->n_dims, &shape, err));
    nnt_shape rest = shape.rank ? nnt_shape_of_sample(&shape) : shape;
    if (nnt_shape_fits(&shape, sample))
        *samples = 1;
    else if (nnt_shape_fits(&rest, sample))
        *samples = shape.dims[0];
    else
        return nnt_fail(err, -EINVAL, "found shape %s, expected %s or several samples of that",
                        NNT_SHAPE_TEXT(shape), NNT_SHAPE_TEXT(*sample));
    return 0;
}

size_t nnt_shape_to_dims(const nnt_shape *shape, uint64_t *dims)
{
    for (size_t axis = 0; axis < shape->rank; axis++)
        dims[axis] = shape->dims[axis];
    return shape->rank;
}

bool nnt_new_messages(nnt_region *region, const ProtobufCMessageDescriptor *type, size_t count,
                      void *field, size_t *n_field)
{
    void **pointers = nnt_region_alloc(region, count, sizeof *pointers);
    char *messages = nnt_region_alloc(region, count, type->sizeof_message);
    if (!pointers || !messages)
        return false;
    for (size_t i = 0; i < count; i++) {
        pointers[i] = messages + i * type->sizeof_message;
        protobuf_c_message_init(type, pointers[i]);
    }
    __builtin_memcpy(field, &pointers, sizeof pointers);
    *n_field = count;
    return true;
}

static bool fill_section(Nnt__Pb__Section *to, const nnt_section *from, nnt_region *region)
{
    size_t count = 0;
    for (const nnt_setting *setting = from->settings; setting; setting = setting->next)
        count++;
    if (!NNT_NEW_MESSAGES(region, setting, count, to, settings))
        return false;
    to->name = (char *)from->name;
    to->file = (char *)from->origin.file;
    NNT_PB_SET(to, line, from->origin.line);
    to->has_network = from->network.data != NULL;
    to->network = (ProtobufCBinaryData){from->network.size_bytes, (uint8_t *)from->network.data};
    Nnt__Pb__Setting **next = to->settings;
    for (const nnt_setting *setting = from->settings; setting; setting = setting->next, next++) {
        (*next)->key = (char *)setting->key;
        (*next)->value = (char *)setting->value;
        NNT_PB_SET(*next, line, setting->origin.line);
    }
    return true;
}

Nnt__Pb__Description *nnt_description_message(const nnt_model *model, nnt_region *region)
{
    Nnt__Pb__Description empty = NNT__PB__DESCRIPTION__INIT;
    Nnt__Pb__Description *to = nnt_region_copy(region, &empty, sizeof empty);
    if (!to || !NNT_NEW_MESSAGES(region, section, model->description->n_sections, to, sections))
        return NULL;
    Nnt__Pb__Section **next = to->sections;
    for (const nnt_section *from = model->description->sections; from; from = from->next) {
        if (!fill_section(*next++, from, region))
            return NULL;
    }
    return to;
}

bool nnt_port_fill(Nnt__Pb__Port *to, const char *name, const nnt_shape *shape, nnt_region *region)
{
    to->name = (char *)name;
    to->dims = nnt_region_alloc(region, NNT_MAX_RANK, sizeof *to->dims);
    if (to->dims)
        to->n_dims = nnt_shape_to_dims(shape, to->dims);
    return to->dims != NULL;
}

static bool fill_ports(Nnt__Pb__Port ***to, size_t *n_to, const nnt_port *from, size_t count,
                       nnt_region *region)
{
    bool ok = nnt_new_messages(region, &nnt__pb__port__descriptor, count, to, n_to);
    for (size_t i = 0; ok && i < count; i++)
        ok = nnt_port_fill((*to)[i], from[i].name, &from[i].shape, region);
    return ok;
}

static bool fill_layer(Nnt__Pb__Layer *to, const nnt_layer *from, nnt_region *region)
{
    to->name = (char *)from->name;
    to->type = (char *)from->def->type;
    NNT_PB_SET(to, parameters, from->parameters);
    NNT_PB_SET(to, trainable, from->trainable);
    to->inputs = nnt_region_alloc(region, from->n_inputs, sizeof *to->inputs);
    bool ok = to->inputs && NNT_NEW_MESSAGES(region, port, from->output_shapes.count, to, outputs);
    for (size_t i = 0; ok && i < from->n_inputs; i++) {
        const nnt_connection *input = &from->inputs[i];
        to->inputs[i] =
            input->output ? nnt_region_format(region, "%s(%zu)", input->layer->name, input->output)
                          : (char *)input->layer->name;
        ok = to->inputs[to->n_inputs++] != NULL;
    }
    for (size_t i = 0; ok && i < from->output_shapes.count; i++)
        ok = nnt_port_fill(to->outputs[i], from->name, &from->output_shapes.items[i], region);
    return ok;
}

static void fill_figures(Nnt__Pb__ModelSummary *to, const nnt_model *model)
{
    uint64_t parameters = 0;
    uint64_t trained = 0;
    for (size_t i = 0; i < model->variables.count; i++) {
        const nnt_variable *variable = model->variables.items[i];
        if (variable->role != NNT_OPTIMIZER_STATE)
            parameters += nnt_shape_count(&variable->type.shape);
        if (variable->trained)
            trained += nnt_shape_count(&variable->type.shape);
    }
    NNT_PB_SET(to, parameters, parameters);
    NNT_PB_SET(to, trainable_parameters, trained);
    NNT_PB_SET(to, batch_size, (uint32_t)model->batch_size);
    NNT_PB_SET(to, epochs, model->epochs);
    to->loss = model->loss == NNT_LOSS_NONE ? NULL : (char *)nnt_loss_names[model->loss];
    to->optimizer = (char *)model->optimizer.type;
    to->warnings = (char **)model->warnings;
    to->n_warnings = model->n_warnings;
}

Nnt__Pb__ModelSummary *nnt_summary_message(const nnt_model *model, nnt_region *region)
{
    Nnt__Pb__ModelSummary empty = NNT__PB__MODEL_SUMMARY__INIT;
    Nnt__Pb__ModelSummary *to = nnt_region_copy(region, &empty, sizeof empty);
    const nnt_port *labels = model->slots + model->n_inputs;
    bool ok = to && NNT_NEW_MESSAGES(region, layer, model->n_layers, to, layers) &&
              fill_ports(&to->inputs, &to->n_inputs, model->slots, model->n_inputs, region) &&
              fill_ports(&to->labels, &to->n_labels, labels, model->n_labels, region) &&
              fill_ports(&to->outputs, &to->n_outputs, model->outputs, model->n_outputs, region);
    for (size_t i = 0; ok && i < model->n_layers; i++)
        ok = fill_layer(to->layers[i], model->layers[i], region);
    if (ok)
        fill_figures(to, model);
    return ok ? to : NULL;
}
