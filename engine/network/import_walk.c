/* Finds the nodes that matter, and lowers each through the tables of operators. */
#include "engine/network/import_state.h"

#include <stdio.h>
#include <string.h>

#include "engine/network/fuse.h"

enum {
    MAX_LISTED_TYPES = 64,
    MAX_LISTED_NODES = 3, /* Of one type. */
    LIST_BYTES = 800,
    /* Known values up to this size outlive their readers, for fusion to look back at. */
    MAX_KEPT_ELEMENTS = 1024,
};

static const nnt_operator *find_operator(const char *type)
{
    static const nnt_operator *const families[] = {nnt_shape_operators, nnt_math_operators,
                                                   nnt_layer_operators};
    for (size_t i = 0; i < NNT_COUNT(families); i++) {
        for (const nnt_operator *row = families[i]; row->type; row++) {
            if (strcmp(row->type, type) == 0)
                return row;
        }
    }
    return NULL;
}

bool nnt_words_include(const char *words, const char *word)
{
    size_t length = strlen(word);
    while (words && *words) {
        size_t span = strcspn(words, " ");
        if (span == length && strncmp(words, word, length) == 0)
            return true;
        words += span + (words[span] == ' ');
    }
    return false;
}

static bool is_live(const nnt_network_node *node, const nnt_value_notes *notes)
{
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (node->outputs[i] != NNT_NO_VALUE && notes[node->outputs[i]].readers_left)
            return true;
    }
    return false;
}

/* Whether a float initializer that reaches this input is a setting rather than a weight. */
static bool needs_known(const nnt_network_node *node, size_t input, const nnt_value_notes *notes)
{
    if (nnt_words_include("Range ConstantOfShape", node->type))
        return true;
    if (input > 0 && nnt_words_include("Reshape Expand Tile Slice Pad Resize Upsample", node->type))
        return true;
    return node->outputs[0] != NNT_NO_VALUE && notes[node->outputs[0]].is_setting &&
           !nnt_words_include("Shape Size CastLike", node->type);
}

/* Counts each value's readers among the nodes that `wanted` depends on. The caller frees it. */
static nnt_value_notes *trace_back(const nnt_network *network, const size_t *wanted, size_t count)
{
    nnt_value_notes *notes = nnt_calloc(network->n_values + 1, sizeof *notes);
    for (size_t i = 0; notes && i < count; i++)
        notes[wanted[i]].readers_left++;
    for (size_t n = network->n_nodes; notes && n-- > 0;) {
        const nnt_network_node *node = &network->nodes[n];
        for (size_t i = 0; i < node->n_inputs && is_live(node, notes); i++) {
            size_t place = node->inputs[i];
            if (place == NNT_NO_VALUE)
                continue;
            notes[place].readers_left++;
            notes[place].is_setting |= needs_known(node, i, notes) ||
                                       nnt_import_is_named_constant(network, node, i, notes);
            notes[place].feeds_softmax |= strcmp(node->type, "Softmax") == 0;
        }
    }
    return notes;
}

typedef struct {
    const nnt_network_node *nodes[MAX_LISTED_NODES];
    size_t count;
} unsupported_type;

#define APPEND(text, ...) snprintf((text) + strlen(text), LIST_BYTES - strlen(text), __VA_ARGS__)

/* Returns whether the list is complete. */
static bool list_types(const unsupported_type *types, size_t count, size_t nodes_each, char *text)
{
    *text = '\0';
    for (const unsupported_type *type = types; type < types + count; type++) {
        APPEND(text, "%s%.60s", type == types ? "" : ", ", type->nodes[0]->type);
        for (size_t i = 0; i < nodes_each && i < type->count; i++)
            APPEND(text, "%s\"%.120s\"", i ? ", " : " (node ", type->nodes[i]->name);
        if (nodes_each && type->count > nodes_each)
            APPEND(text, " and %zu more", type->count - nodes_each);
        APPEND(text, "%s", nodes_each ? ")" : "");
    }
    return strlen(text) < LIST_BYTES - 1;
}

int nnt_import_check_operators(const nnt_network *network, const size_t *wanted, size_t n_wanted,
                               nnt_error *err)
{
    NNT_AUTO_FREE nnt_value_notes *notes = trace_back(network, wanted, n_wanted);
    if (!notes)
        return nnt_fail_memory(err);
    unsupported_type types[MAX_LISTED_TYPES] = {0};
    size_t count = 0;
    for (size_t n = 0; n < network->n_nodes; n++) {
        const nnt_network_node *node = &network->nodes[n];
        if (!is_live(node, notes) || find_operator(node->type))
            continue;
        size_t i = 0;
        while (i < count && strcmp(types[i].nodes[0]->type, node->type) != 0)
            i++;
        if (i == MAX_LISTED_TYPES)
            break;
        count += i == count;
        if (types[i].count++ < MAX_LISTED_NODES)
            types[i].nodes[types[i].count - 1] = node;
    }
    char text[LIST_BYTES];
    size_t nodes_each = MAX_LISTED_NODES;
    while (!list_types(types, count, nodes_each, text) && nodes_each)
        nodes_each--;
    return count ? nnt_fail(err, -EINVAL, "unsupported operator%s: %s", count > 1 ? "s" : "", text)
                 : 0;
}

static void check_node(nnt_import *im)
{
    const nnt_network_node *node = im->node;
    const nnt_operator *row = im->state->row;
    if (node->n_inputs > row->max_inputs)
        nnt_import_fail(im, "it has %zu inputs, expected at most %zu", node->n_inputs,
                        row->max_inputs);
    for (size_t i = 0; i < row->min_inputs; i++) {
        if (i >= node->n_inputs || node->inputs[i] == NNT_NO_VALUE)
            nnt_import_fail(im, "its input %zu is missing", i);
    }
    for (size_t i = 0; i < node->n_attributes; i++) {
        if (!nnt_words_include(row->attributes, node->attributes[i].name))
            nnt_import_fail(im, "the attribute %.100s is not supported", node->attributes[i].name);
    }
}

static bool is_set(const nnt_value *value)
{
    return value->known || value->stored || value->tensor || value->transposes;
}

static void check_outputs(nnt_import *im)
{
    for (size_t i = 0; i < im->node->n_outputs; i++) {
        size_t place = im->node->outputs[i];
        if (nnt_import_wants(im, i) && !is_set(&im->values[place]))
            nnt_import_fail(im, "its output %zu, \"%.200s\", is not supported", i,
                            im->network->values[place].name);
    }
}

static void release_inputs(nnt_import *im)
{
    for (size_t i = 0; i < im->node->n_inputs; i++) {
        if (im->node->inputs[i] == NNT_NO_VALUE)
            continue;
        nnt_value *value = &im->values[im->node->inputs[i]];
        nnt_value_notes *notes = &im->state->notes[im->node->inputs[i]];
        if (--notes->readers_left == 0 && nnt_shape_count(&value->shape) > MAX_KEPT_ELEMENTS) {
            free(notes->owned);
            value->known = NULL;
            notes->owned = NULL;
        }
    }
    nnt_region_clear(&im->state->scratch);
}

static void run_operator(nnt_import *im)
{
    const nnt_network_node *node = im->node;
    nnt_import_state *state = im->state;
    check_node(im);
    state->inputs = nnt_import_keep(im, node->n_inputs, sizeof *state->inputs);
    if (!state->inputs)
        return;
    state->inputs_by_node[node - im->network->nodes] = state->inputs;
    for (size_t i = 0; i < node->n_inputs; i++)
        state->inputs[i] = node->inputs[i] == NNT_NO_VALUE ? NULL : &im->values[node->inputs[i]];
    nnt_batch_adapt_inputs(im);
    if (!nnt_import_failed(im))
        state->row->lower(im);
    check_outputs(im);
    if (!nnt_import_failed(im))
        nnt_batch_place_outputs(im);
    nnt_import_fuse(im);
}

static void lower_node(nnt_import *im, const nnt_network_node *node)
{
    im->node = node;
    im->graph->layer = node->name;
    im->state->row = find_operator(node->type);
    if (im->state->row)
        run_operator(im);
    else
        nnt_import_fail(im, "the operator is not supported");
    release_inputs(im);
    if (nnt_import_failed(im))
        nnt_error_prefix(&im->graph->failure, "node \"%.200s\" (%.60s)", node->name, node->type);
}

static void set_sources(nnt_import *im)
{
    const nnt_network *network = im->network;
    nnt_value_notes *notes = im->state->notes;
    for (size_t i = 0; i < network->n_values; i++) {
        const nnt_network_value *value = &network->values[i];
        if (value->stored && notes[i].readers_left)
            im->values[i] = nnt_value_of_stored(value->stored, value->name, !notes[i].is_setting);
    }
    for (size_t i = 0; i < network->n_inputs; i++) {
        size_t place = network->inputs[i].value;
        im->values[place] = im->state->job->inputs[i];
        notes[place].place.run = im->state->job->exported_batch ? 1 : 0;
    }
}

static void give_results(nnt_import *im)
{
    const nnt_import_job *job = im->state->job;
    for (size_t i = 0; i < job->n_wanted; i++) {
        const nnt_value *value = &im->values[job->wanted[i]];
        job->outputs[i] = (nnt_value){.element = value->element, .shape = value->shape};
        if (nnt_shape_count(&value->shape))
            job->outputs[i].tensor = nnt_value_tensor(im, value);
        if (job->places)
            job->places[i] = im->state->notes[job->wanted[i]].place;
    }
    for (size_t i = 0; job->shapes && i < im->network->n_values; i++)
        job->shapes[i] = im->values[i].shape;
}

static void walk(nnt_import *im)
{
    const nnt_network *network = im->network;
    const char *layer = im->graph->layer;
    im->state->inputs_by_node = nnt_import_keep(im, network->n_nodes, sizeof(nnt_value **));
    set_sources(im);
    for (size_t n = 0; n < network->n_nodes && !nnt_import_failed(im); n++) {
        if (is_live(&network->nodes[n], im->state->notes))
            lower_node(im, &network->nodes[n]);
    }
    im->graph->layer = layer;
    give_results(im);
    nnt_region_clear(&im->state->scratch);
    nnt_region_clear(&im->state->kept);
    for (size_t i = 0; i < network->n_values; i++)
        free(im->state->notes[i].owned);
}

void nnt_import_network(nnt_lowering *at, const nnt_import_job *job)
{
    const nnt_network *network = job->network;
    NNT_AUTO_FREE nnt_value_notes *notes = trace_back(network, job->wanted, job->n_wanted);
    NNT_AUTO_FREE nnt_value *values = nnt_calloc(network->n_values + 1, sizeof *values);
    nnt_import_state state = {.job = job, .notes = notes};
    if (notes && values)
        walk(&(nnt_import){at, at->graph, network, .values = values, .state = &state});
    else if (!at->graph->failure.code)
        nnt_error_set(&at->graph->failure, -ENOMEM, "out of memory for the network's values");
}
