/* Splices backbones into one flat list of sections, which is what a model stores. */
#include "engine/model/backbone.h"

#include <string.h>

#define FIELD(name) offsetof(nnt_backbone, name)

static const nnt_property backbone_properties[] = {
    {"backbone", &nnt_word, FIELD(file), NNT_REQUIRED, .doc = "the INI file"},
    {"trainable", &nnt_boolean, FIELD(trainable), "true", .doc = "set on all of its layers"},
    {"input_layers", &nnt_word_list, FIELD(input_layers), NULL, .doc = "one for each start"},
    {"input_shape", &nnt_word_list, FIELD(input_shapes), NULL, .doc = "one for each start"},
    {"start_layers", &nnt_word_list, FIELD(start_layers), NULL, .doc = "the first layers kept"},
    {"end_layers", &nnt_word_list, FIELD(end_layers), NULL, .doc = "the last layers kept"},
    {"unroll_for", &nnt_count, FIELD(unroll_for), NULL, .doc = "the number of time steps"},
    {"recurrent_input", &nnt_word_list, FIELD(recurrent_inputs), NULL,
     .doc = "inputs that read the step before"},
    {"recurrent_output", &nnt_word_list, FIELD(recurrent_outputs), NULL, .doc = "what each reads"},
    {"as_sequence", &nnt_word_list, FIELD(as_sequence), NULL,
     .doc = "ends that give all steps, not the last"},
    {"input_is_sequence", &nnt_word_list, FIELD(input_is_sequence), NULL,
     .doc = "inputs that have a row for each step"},
    {0},
};

static int flatten(nnt_model *model, const nnt_description *nested, nnt_description **out,
                   nnt_error *err);

size_t nnt_connection_index(const char *connection)
{
    const char *open = strchr(connection, '(');
    if (!open)
        return 0;
    size_t digits = strspn(open + 1, "0123456789");
    if (digits == 0 || digits > 5 || strcmp(open + 1 + digits, ")") != 0)
        return SIZE_MAX;
    return strtoul(open + 1, NULL, 10);
}

nnt_member *nnt_backbone_member(const nnt_backbone *backbone, const char *connection)
{
    size_t length = strcspn(connection, "(");
    for (size_t i = 0; i < backbone->n_members; i++) {
        const char *name = backbone->members[i].section->name;
        if (strncmp(name, connection, length) == 0 && !name[length])
            return &backbone->members[i];
    }
    return NULL;
}

static int copy_section(const nnt_section *from, const char *name, nnt_description *out,
                        nnt_section **copy, nnt_error *err)
{
    NNT_TRY(nnt_description_open(out, name, from->origin, copy, err));
    if (from->network.data) {
        const void *data =
            nnt_region_copy(&out->region, from->network.data, from->network.size_bytes);
        if (!data)
            return nnt_fail_memory(err);
        (*copy)->network = (nnt_skeleton){data, from->network.size_bytes};
    }
    for (const nnt_setting *setting = from->settings; setting; setting = setting->next)
        NNT_TRY(
            nnt_description_set(out, *copy, setting->key, setting->value, setting->origin, err));
    if (strcmp(name, from->name) != 0)
        nnt_section_remove(*copy, "name");
    return 0;
}

int nnt_backbone_add_copy(const nnt_backbone *backbone, const nnt_member *member, const char *name,
                          const nnt_words *inputs, nnt_description *out, nnt_section **copy,
                          nnt_error *err)
{
    if (nnt_description_find(out, name))
        return nnt_section_fail(backbone->section, NULL, err,
                                "its layer \"%s\" has the name of an earlier one", name);
    NNT_TRY(copy_section(member->section, name, out, copy, err));
    nnt_section_remove(*copy, "input_layers");
    if (!inputs->count)
        return 0;

    size_t length = 0;
    for (size_t i = 0; i < inputs->count; i++)
        length += strlen(inputs->items[i]) + 1;
    NNT_AUTO_FREE char *list = nnt_malloc(length + 1);
    if (!list)
        return nnt_fail_memory(err);
    char *end = list;
    for (size_t i = 0; i < inputs->count; i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), inputs->items[i]);
    return nnt_description_set(out, *copy, "input_layers", list, member->section->origin, err);
}

/* As in NNTrainer, a name that is taken gets a counter, and references reach the first layer. */
static int append(nnt_model *model, const nnt_section *section, nnt_description *out,
                  nnt_error *err)
{
    const char *name = section->name;
    while (name && nnt_description_find(out, name))
        name = nnt_region_format(&model->region, "%s%zu", section->name, model->renamed++);
    if (!name)
        return nnt_fail_memory(err);
    nnt_section *copy;
    NNT_TRY(copy_section(section, name, out, &copy, err));
    if (name == section->name)
        return 0;
    return nnt_model_warn(model, copy,
                          "this layer was renamed, since an earlier one has its name; "
                          "input_layers with that name reach the earlier one",
                          err);
}

/* NNTrainer skips whatever else a backbone's section holds, and its own examples rely on that. */
static int read_keys(nnt_backbone *backbone, nnt_error *err)
{
    nnt_property_group group = {backbone_properties, backbone};
    for (const nnt_setting *s = backbone->section->settings; s; s = s->next) {
        nnt_error unknown;
        if (nnt_property_check_key(backbone->section, s->key, &group, 1, &unknown) == 0)
            continue;
        nnt_error_prefix(&unknown, "ignored");
        NNT_TRY(nnt_model_warn(backbone->model, NULL, unknown.message, err));
    }
    for (const nnt_property *row = backbone_properties; row->key; row++)
        NNT_TRY(nnt_property_read(backbone->section, row, backbone, &backbone->model->region, err));
    if (!backbone->unroll_for &&
        (backbone->recurrent_inputs.count || backbone->as_sequence.count ||
         backbone->recurrent_outputs.count || backbone->input_is_sequence.count))
        backbone->unroll_for = 1;
    return 0;
}

/* The backbone's value overwrites its file's, but not one that was given as an option. */
static int set_trainable(const nnt_backbone *backbone, nnt_section *layer, nnt_error *err)
{
    const nnt_setting *own = nnt_section_find(layer, "trainable");
    if (own ? !own->origin.file : backbone->trainable)
        return 0;
    return nnt_description_set(backbone->layers, layer, "trainable",
                               backbone->trainable ? "true" : "false", layer->origin, err);
}

static int list_members(nnt_backbone *backbone, nnt_error *err)
{
    backbone->members = nnt_region_alloc(&backbone->model->region, backbone->layers->n_sections,
                                         sizeof(nnt_member));
    if (!backbone->members)
        return nnt_fail_memory(err);
    for (nnt_section *section = backbone->layers->sections; section; section = section->next) {
        if (nnt_section_is_reserved(section->name))
            continue;
        NNT_TRY(set_trainable(backbone, section, err));
        backbone->members[backbone->n_members++].section = section;
    }
    if (!backbone->n_members)
        return nnt_section_fail(backbone->section, "backbone", err, "the file has no layers");
    return 0;
}

static int splice(nnt_model *model, const nnt_section *section, nnt_description *out,
                  nnt_error *err)
{
    if (!section->backbone)
        return nnt_section_fail(section, "backbone", err, "no layers were read from this file");
    NNT_AUTO(nnt_description) layers = NULL;
    NNT_TRY(flatten(model, section->backbone, &layers, err));
    nnt_backbone backbone = {.model = model, .section = section, .layers = layers};
    NNT_TRY(read_keys(&backbone, err));
    NNT_TRY(list_members(&backbone, err));

    bool whole = !backbone.input_layers.count && !backbone.input_shapes.count &&
                 !backbone.start_layers.count && !backbone.end_layers.count && !backbone.unroll_for;
    if (!whole)
        NNT_TRY(nnt_backbone_slice(&backbone, err));
    if (backbone.unroll_for)
        return nnt_backbone_unroll(&backbone, out, err);

    for (const nnt_member *m = backbone.members; m < backbone.members + backbone.n_members; m++) {
        nnt_section *copy;
        if (whole)
            NNT_TRY(append(model, m->section, out, err));
        else if (m->kept)
            NNT_TRY(
                nnt_backbone_add_copy(&backbone, m, m->section->name, &m->inputs, out, &copy, err));
    }
    return 0;
}

static int flatten(nnt_model *model, const nnt_description *nested, nnt_description **out,
                   nnt_error *err)
{
    NNT_AUTO(nnt_description) flat = nnt_description_new();
    if (!flat)
        return nnt_fail_memory(err);
    for (const nnt_section *section = nested->sections; section; section = section->next) {
        bool stays = nnt_section_is_reserved(section->name) || section->network.data;
        if (!stays && nnt_section_find(section, "backbone"))
            NNT_TRY(splice(model, section, flat, err));
        else
            NNT_TRY(append(model, section, flat, err));
    }
    *out = NNT_MOVE(flat);
    return 0;
}

int nnt_model_splice_backbones(nnt_model *model, nnt_error *err)
{
    nnt_description *flat;
    NNT_TRY(flatten(model, model->description, &flat, err));
    nnt_description_free(model->description);
    model->description = flat;
    return 0;
}
