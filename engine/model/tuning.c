/* Decides which weights the tuning keys leave to train. */
#include "engine/model/tuning.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "engine/layers/network.h"
#include "engine/model/model.h"

/* An empty value is an empty list, so that an option can turn a key off. */
static int parse_patterns(const nnt_property *property, char *text, nnt_region *region, void *field)
{
    return *text ? nnt_word_list.parse(property, text, region, field) : 0;
}

const nnt_value_kind nnt_pattern_list = {"patterns of names, separated by commas", parse_patterns};

typedef struct {
    char layer[NNT_MAX_NAME_BYTES + 1];
    const char *items[4];
    size_t count;
} aliases;

static void list_aliases(const nnt_variable *variable, aliases *names)
{
    snprintf(names->layer, sizeof names->layer, "%.*s", (int)strcspn(variable->name, ":"),
             variable->name);
    const char *all[] = {variable->node, variable->file_name, variable->name, names->layer};
    names->count = 0;
    for (size_t i = 0; i < NNT_COUNT(all); i++) {
        if (all[i])
            names->items[names->count++] = all[i];
    }
}

static bool matches(const char *pattern, const nnt_variable *variable)
{
    aliases names;
    list_aliases(variable, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (fnmatch(pattern, names.items[i], FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

bool nnt_patterns_match(const nnt_words *patterns, const nnt_variable *variable)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (matches(patterns->items[i], variable))
            return true;
    }
    return false;
}

/* An exporter that folds a batch norm leaves its bias a name such as onnx::Conv_497. */
static bool is_bias(const nnt_variable *weight)
{
    const char *name = strchr(weight->name, ':');
    if (strcasestr(name, "bias") || strcasestr(name, "beta"))
        return true;
    return weight->stored && weight->type.shape.rank == 1 && !strcasestr(name, "weight") &&
           !strcasestr(name, "gamma") && !strcasestr(name, "scale");
}

/* Whether it belongs to a layer that was added to a pretrained network. */
static bool is_new(const nnt_model *model, const nnt_variable *weight)
{
    for (size_t i = 0; !weight->stored && i < model->variables.count; i++) {
        if (model->variables.items[i]->stored)
            return true;
    }
    return false;
}

bool nnt_tuning_freezes(const nnt_model *model, const nnt_variable *weight)
{
    const nnt_tuning *tuning = &model->training.tuning;
    if (weight->adapter)
        return false;
    if (nnt_patterns_match(&tuning->freeze, weight))
        return true;
    if (tuning->biases_only && is_bias(weight))
        return false;
    if (tuning->tune.count)
        return !nnt_patterns_match(&tuning->tune, weight);
    return (tuning->lora.count || tuning->biases_only) && !is_new(model, weight);
}

const nnt_adapter *nnt_adapter_of(const nnt_model *model, const nnt_variable *weight)
{
    const nnt_adapter *adapter = model->training.tuning.adapters;
    while (adapter && (adapter->weight != weight || adapter->of_layer))
        adapter = adapter->next;
    return adapter;
}

const nnt_adapter *nnt_adapter_with_factor(const nnt_model *model, const nnt_variable *factor)
{
    const nnt_adapter *adapter = model->training.tuning.adapters;
    while (adapter && adapter->a != factor && adapter->b != factor)
        adapter = adapter->next;
    return adapter;
}

static const nnt_section *section_of(const nnt_model *model)
{
    return nnt_description_find(model->description, NNT_SECTION_MODEL);
}

static bool is_weight(const nnt_model *model, const nnt_variable *variable)
{
    (void)model;
    return variable->role == NNT_WEIGHT && !variable->adapter;
}

static bool is_trainable(const nnt_model *model, const nnt_variable *variable)
{
    return is_weight(model, variable) && variable->trained;
}

static bool has_adapter(const nnt_model *model, const nnt_variable *variable)
{
    return nnt_adapter_of(model, variable) != NULL;
}

/* What a key's patterns choose among. */
typedef struct {
    const char *key;
    bool (*admits)(const nnt_model *model, const nnt_variable *variable);
    const char *others; /* Why it does not admit the other weights. */
    bool admits_constants;
} chooser;

static int refuse_pattern(const nnt_model *model, const char *key, const char *pattern,
                          nnt_error *err)
{
    /* Without its outer stars, a pattern is compared as a part of a name. */
    char word[NNT_MAX_NAME_BYTES];
    snprintf(word, sizeof word, "%s", pattern + strspn(pattern, "*"));
    word[strcspn(word, "*")] = '\0';
    nnt_suggestion suggestion = {.word = word};
    const char *examples[2] = {"", ""};
    for (size_t i = 0; i < model->variables.count; i++) {
        const nnt_variable *variable = model->variables.items[i];
        if (!is_weight(model, variable))
            continue;
        aliases names;
        list_aliases(variable, &names);
        for (size_t k = 0; k < names.count; k++)
            nnt_suggestion_offer(&suggestion, names.items[k]);
        examples[1] = variable->file_name ? variable->file_name : variable->name;
        examples[0] = *examples[0] ? examples[0] : examples[1];
    }
    if (!*examples[0])
        return nnt_section_fail(section_of(model), key, err, "the model has no weights");
    return nnt_section_fail(section_of(model), key, err,
                            "\"%.200s\" matches no weight; a pattern matches a whole name, with * "
                            "for any text, and the names run from \"%.150s\" to \"%.150s\"%s",
                            pattern, examples[0], examples[1], suggestion.hint);
}

/* Whether it names an initializer of a network, which need not have become a variable. */
static bool matches_initializer(const char *pattern, const nnt_layer *layer)
{
    if (layer->def != &nnt_layer_network)
        return false;
    const nnt_network *network = ((const nnt_network_layer *)layer->config)->network;
    for (size_t i = 0; i < network->n_values; i++) {
        const nnt_network_value *value = &network->values[i];
        char name[2 * (NNT_MAX_NAME_BYTES + 1)];
        snprintf(name, sizeof name, "%s:%s", layer->name, value->name);
        if (value->stored &&
            matches(pattern, &(nnt_variable){.name = name, .file_name = value->name}))
            return true;
    }
    return false;
}

static int check_pattern(const nnt_model *model, const chooser *by, const char *pattern,
                         nnt_error *err)
{
    const nnt_variable *other = NULL;
    for (size_t i = 0; i < model->variables.count; i++) {
        const nnt_variable *variable = model->variables.items[i];
        if (!is_weight(model, variable) || !matches(pattern, variable))
            continue;
        if (by->admits(model, variable))
            return 0;
        other = variable;
    }
    for (size_t i = 0; by->admits_constants && i < model->n_layers; i++) {
        if (matches_initializer(pattern, model->layers[i]))
            return 0;
    }
    if (!other)
        return refuse_pattern(model, by->key, pattern, err);
    return nnt_section_fail(section_of(model), by->key, err,
                            "\"%.200s\" matches only weights, such as \"%.200s\", that %s", pattern,
                            other->name, by->others);
}

static int check_patterns(const nnt_model *model, const nnt_words *patterns, chooser by,
                          nnt_error *err)
{
    for (size_t i = 0; i < patterns->count; i++)
        NNT_TRY(check_pattern(model, &by, patterns->items[i], err));
    return 0;
}

static int check_keys(const nnt_model *model, nnt_error *err)
{
    const nnt_tuning *tuning = &model->training.tuning;
    const nnt_section *section = section_of(model);
    static const char *const of_lora[] = {"lora_rank", "lora_alpha", "lora_sequences"};
    for (size_t i = 0; i < NNT_COUNT(of_lora); i++) {
        if (nnt_section_find(section, of_lora[i]) && !nnt_section_find(section, "lora"))
            return nnt_section_fail(section, of_lora[i], err,
                                    "it needs the key lora, which names the weights to adapt");
    }
    /* What version 0.2 needed frozen may be a constant by now. */
    NNT_TRY(check_patterns(model, &tuning->freeze, (chooser){"freeze", is_weight, "", true}, err));
    NNT_TRY(check_patterns(
        model, &tuning->tune,
        (chooser){"tune", is_trainable, "are constants or have trainable = false", false}, err));
    const char *others = "are not used by matrix products or convolutions alone; a network's "
                         "recurrent nodes and 1-D convolutions need lora_sequences = true";
    return check_patterns(model, &tuning->lora, (chooser){"lora", has_adapter, others, false}, err);
}

int nnt_model_apply_tuning(nnt_model *model, nnt_error *err)
{
    NNT_TRY(check_keys(model, err));
    for (size_t i = 0; i < model->variables.count; i++) {
        nnt_variable *variable = model->variables.items[i];
        if (!variable->trained || !nnt_tuning_freezes(model, variable))
            continue;
        variable->trained = false;
        variable->adapted = true;
        variable->l2 = 0;
    }
    return 0;
}
