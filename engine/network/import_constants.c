/* Tells from their names which float initializers are constants rather than weights. */
#include "engine/network/import_state.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* PyTorch's newer exporter names what it folds after the function that made it. */
#define FILLERS                                                                                    \
    "zeros ones full zeros_like ones_like full_like new_zeros new_ones new_full eye arange "       \
    "linspace"

static bool is_called(const nnt_network_value *value, const char *pattern)
{
    return fnmatch(pattern, value->name, 0) == 0;
}

/* Whether it is one of `stems`, with or without a counter, as in "zeros_2". */
static bool is_made_up(const nnt_network_value *value, const char *stems)
{
    char stem[NNT_MAX_NAME_BYTES + 1];
    snprintf(stem, sizeof stem, "%s", value->name);
    char *counter = strrchr(stem, '_');
    if (counter && !counter[1 + strspn(counter + 1, "0123456789")])
        *counter = '\0';
    return nnt_words_include(stems, stem);
}

/* Whether its name ends in one of `words`, as "pixel_mean" does in "mean". */
static bool ends_in(const nnt_network_value *value, const char *words)
{
    const char *last = value->name + strlen(value->name);
    while (last > value->name && !strchr("._", last[-1]))
        last--;
    return nnt_words_include(words, last);
}

/* That exporter stores its own constants as initializers too, under names that it makes up:
 * attention's scale and mask, a group norm's unit scale, and a recurrence's first state. */
static bool is_exporters_constant(const nnt_network_value *value, const nnt_network_node *node,
                                  size_t input, const nnt_value_notes *notes)
{
    if (!is_called(value, "val_*") && !is_called(value, "zeros*"))
        return false;
    if (strcmp(node->type, "Add") == 0 && node->outputs[0] != NNT_NO_VALUE)
        return value->stored->shape.rank > 1 && notes[node->outputs[0]].feeds_softmax;
    if (nnt_words_include("Mul Div Pow", node->type))
        return nnt_shape_count(&value->stored->shape) == 1;
    if (nnt_words_include("LSTM GRU RNN", node->type))
        return input == NNT_FIRST_STATE_INPUT || input == NNT_FIRST_STATE_INPUT + 1;
    return strcmp(node->type, "InstanceNormalization") == 0;
}

/* Filled tensors, the stand-in scale of a norm that has none, and the statistics of a
 * normalization that is spelled out. */
static bool is_filler_or_statistic(const nnt_network_value *value, const nnt_network_node *node,
                                   size_t input)
{
    if (is_made_up(value, FILLERS) || is_called(value, "*running_mean") ||
        is_called(value, "*running_var"))
        return true;
    if (nnt_words_include("LayerNormalization GroupNormalization BatchNormalization", node->type))
        return input > 0 && is_made_up(value, "val");
    return nnt_words_include("Sub Div", node->type) && input == 1 && ends_in(value, "mean std");
}

bool nnt_import_is_named_constant(const nnt_network *network, const nnt_network_node *node,
                                  size_t input, const nnt_value_notes *notes)
{
    const nnt_network_value *value = &network->values[node->inputs[input]];
    if (!value->stored)
        return false;
    return is_exporters_constant(value, node, input, notes) ||
           (network->revision >= 1 && is_filler_or_statistic(value, node, input));
}
