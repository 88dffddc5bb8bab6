/* Matches rules by backtracking. A pattern has a few dozen, which bounds the depth. */
#include "engine/network/fuse_match.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* Exporters round their constants, but to no fewer digits than this. */
#define CONSTANT_TOLERANCE 1e-5

enum {
    MOST_COPIES = 4
};

static const nnt_matched *named(const nnt_match *match, char letter)
{
    return &match->letters[letter - 'A'];
}

static size_t place_of(const nnt_matched *found)
{
    return found->input == NNT_NO_VALUE ? found->reader->outputs[0]
                                        : found->reader->inputs[found->input];
}

static nnt_import lowering_of(const nnt_match *match, const nnt_network_node *node)
{
    nnt_import im = *match->im;
    im.node = node;
    return im;
}

static const nnt_network_node *producer_of(const nnt_import *im, size_t place)
{
    size_t node = im->network->values[place].producer;
    return node == NNT_NO_VALUE ? NULL : &im->network->nodes[node];
}

static bool only_copies(const nnt_import *im, const nnt_network_node *node)
{
    if (strcmp(node->type, "Identity") != 0 && strcmp(node->type, "Cast") != 0)
        return false;
    return im->values[node->inputs[0]].element == im->values[node->outputs[0]].element;
}

static size_t original_of(const nnt_import *im, const nnt_matched *found)
{
    size_t place = place_of(found);
    for (size_t i = 0; i < MOST_COPIES && found->input != NNT_NO_VALUE; i++) {
        const nnt_network_node *node = producer_of(im, place);
        if (!node || !only_copies(im, node))
            break;
        place = node->inputs[0];
    }
    return place;
}

static const double *scalar_of(const nnt_match *match, const nnt_matched *found)
{
    nnt_import im = lowering_of(match, found->reader);
    bool scalar = nnt_shape_count(&im.values[place_of(found)].shape) == 1;
    return scalar && nnt_import_is_known(&im, found->input) ? nnt_import_known(&im, found->input)
                                                            : NULL;
}

static bool bind(nnt_match *match, char letter, nnt_matched found, double constant)
{
    if (letter == '_')
        return true;
    if (place_of(&found) == NNT_NO_VALUE)
        return false;
    if (!islower((unsigned char)letter)) {
        const double *scalar = scalar_of(match, &found);
        if (!scalar)
            return false;
        if (letter == '#')
            return fabs(*scalar - constant) <= CONSTANT_TOLERANCE * fabs(constant);
    }
    if (nnt_match_has(match, letter))
        return original_of(match->im, named(match, letter)) == original_of(match->im, &found);
    match->letters[letter - 'A'] = found;
    return true;
}

static bool apply(nnt_match *match, const nnt_rule *rule, bool swapped)
{
    if (!rule->type)
        return bind(match, rule->operands[0], *named(match, rule->result), 0);
    const nnt_network_node *node = nnt_match_maker(match, rule->result).node;
    size_t count = strlen(rule->operands);
    if (!node || strcmp(node->type, rule->type) != 0 || node->n_inputs < count)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!bind(match, rule->operands[i], (nnt_matched){node, swapped ? 1 - i : i},
                  rule->constant))
            return false;
    }
    return true;
}

static bool commutes(const nnt_rule *rule)
{
    return rule->type && (strcmp(rule->type, "Add") == 0 || strcmp(rule->type, "Mul") == 0);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static nnt_tensor *match_from(const nnt_pattern *pattern, const nnt_rule *rule,
                              const nnt_match *match)
{
    while (rule->result && !nnt_match_has(match, rule->result))
        rule++;
    if (!rule->result)
        return pattern->lower(match);
    const nnt_rule *next = rule;
    while (next->result == rule->result)
        next++;
    for (; rule < next; rule++) {
        for (int swapped = 0; swapped <= commutes(rule); swapped++) {
            nnt_match tried = *match;
            nnt_tensor *y = apply(&tried, rule, swapped) ? match_from(pattern, next, &tried) : NULL;
            if (y)
                return y;
        }
    }
    return NULL;
}

nnt_tensor *nnt_pattern_lower(const nnt_pattern *pattern, nnt_import *im)
{
    nnt_match match = {.im = im};
    match.letters['y' - 'A'] = (nnt_matched){im->node, NNT_NO_VALUE};
    return match_from(pattern, pattern->rules, &match);
}

bool nnt_match_has(const nnt_match *match, char letter)
{
    return named(match, letter)->reader != NULL;
}

const nnt_value *nnt_match_value(const nnt_match *match, char letter)
{
    const nnt_matched *found = named(match, letter);
    nnt_import im = lowering_of(match, found->reader);
    return found->input == NNT_NO_VALUE ? &im.values[place_of(found)]
                                        : nnt_import_input(&im, found->input);
}

const nnt_shape *nnt_match_shape(const nnt_match *match, char letter)
{
    return &nnt_match_value(match, letter)->shape;
}

nnt_tensor *nnt_match_tensor(const nnt_match *match, char letter)
{
    const nnt_matched *found = named(match, letter);
    nnt_import im = lowering_of(match, found->reader);
    return nnt_import_tensor(&im, found->input);
}

double nnt_match_scalar(const nnt_match *match, char capital, double otherwise)
{
    if (!nnt_match_has(match, capital))
        return otherwise;
    /* Reading it again takes memory. Without that, the import has failed. */
    const double *scalar = scalar_of(match, named(match, capital));
    return scalar ? *scalar : otherwise;
}

nnt_import nnt_match_maker(const nnt_match *match, char letter)
{
    size_t place = original_of(match->im, named(match, letter));
    return lowering_of(match, producer_of(match->im, place));
}
