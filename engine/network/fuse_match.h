/* Patterns of nodes, matched backwards from the node that has just been lowered. */
#pragma once

#include "engine/network/import.h"

/* One way to have made a value. Letters name values, and 'y' is the last node's output.
 *
 * Rules for one value stand together, and are tried in order. They are skipped if no rule before
 * them has named that value. Add and Mul match with their operands either way round. */
typedef struct {
    char result;
    /* NULL for no node: the result is its one operand. */
    const char *type;
    /* A capital must be a known scalar, '#' must be `constant`, and '_' may be anything. */
    const char *operands;
    double constant;
} nnt_rule;

typedef struct {
    const nnt_network_node *reader; /* NULL if the letter names nothing. */
    size_t input;                   /* NNT_NO_VALUE for that node's output. */
} nnt_matched;

typedef struct {
    nnt_import *im;
    nnt_matched letters['z' - 'A' + 1];
} nnt_match;

typedef struct {
    const nnt_rule *rules; /* Ending with a zeroed one. */
    /* Gives the elements of 'y', or NULL if shapes or attributes do not suit the whole op. */
    nnt_tensor *(*lower)(const nnt_match *match);
} nnt_pattern;

extern const nnt_pattern nnt_attention_pattern;
extern const nnt_pattern nnt_transposes_pattern;

/* What the pattern lowers to for the first match that it accepts, or NULL. */
nnt_tensor *nnt_pattern_lower(const nnt_pattern *pattern, nnt_import *im);

bool nnt_match_has(const nnt_match *match, char letter);
const nnt_shape *nnt_match_shape(const nnt_match *match, char letter);
const nnt_value *nnt_match_value(const nnt_match *match, char letter);
nnt_tensor *nnt_match_tensor(const nnt_match *match, char letter);
double nnt_match_scalar(const nnt_match *match, char capital, double otherwise);

/* The lowering of the node that made a value, to ask for its attributes. */
nnt_import nnt_match_maker(const nnt_match *match, char letter);
