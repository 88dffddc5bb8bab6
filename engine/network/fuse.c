/* The patterns of layer norm, GELU and a bias, and the list of all patterns. */
#include "engine/network/fuse.h"

#include <math.h>

#include "engine/network/fuse_match.h"
#include "engine/ops/activation.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/layer_norm.h"
#include "engine/ops/movement.h"
#include "engine/ops/product_again.h"

/* Whether a value has one element for each along the last axis of `x`. */
static bool is_row_of(const nnt_match *match, char letter, char x)
{
    const nnt_shape *row = nnt_match_shape(match, letter);
    const nnt_shape *whole = nnt_match_shape(match, x);
    return row->rank && whole->rank && nnt_shape_last(row) == nnt_shape_last(whole) &&
           nnt_shape_count(row) == nnt_shape_last(row);
}

static nnt_tensor *row_tensor(const nnt_match *match, char letter)
{
    nnt_tensor *row = nnt_match_tensor(match, letter);
    return nnt_emit_reshape(match->im->graph, row, NNT_SHAPE(nnt_tensor_count(row)));
}

/* (x - mean) / sqrt(variance + E) g + b. Without the mean, it is the root-mean-square form. */
static const nnt_rule norm_rules[] = {
    {'y', "Add", "sb", 0},
    {'y', NULL, "s", 0},
    {'s', "Mul", "ng", 0},
    {'s', NULL, "n", 0},
    {'n', "Div", "dr", 0},
    {'n', "Mul", "di", 0},
    {'i', "Reciprocal", "r", 0},
    {'i', "Div", "#r", 1},
    {'r', "Sqrt", "e", 0},
    {'e', "Add", "vE", 0},
    {'v', "ReduceMean", "p", 0},
    {'p', "Pow", "d#", 2},
    {'p', "Mul", "dd", 0},
    {'d', "Sub", "xm", 0},
    {'d', NULL, "x", 0},
    {'m', "ReduceMean", "x", 0},
    {0},
};

static bool is_mean_of_rows(const nnt_match *match, char letter)
{
    nnt_shape means = *nnt_match_shape(match, 'x');
    if (!means.rank)
        return false;
    means.dims[means.rank - 1] = 1;
    return nnt_shape_equal(nnt_match_shape(match, letter), &means);
}

static nnt_tensor *lower_norm(const nnt_match *match)
{
    bool centered = nnt_match_has(match, 'm');
    bool scaled = nnt_match_has(match, 'g');
    bool shifted = nnt_match_has(match, 'b');
    if (!is_mean_of_rows(match, 'v') || (centered && !is_mean_of_rows(match, 'm')) ||
        !nnt_shape_equal(nnt_match_shape(match, 'd'), nnt_match_shape(match, 'x')) ||
        (scaled && !is_row_of(match, 'g', 'x')) || (shifted && !is_row_of(match, 'b', 'x')))
        return NULL;

    nnt_graph *graph = match->im->graph;
    nnt_type row = nnt_type_of_floats(NNT_SHAPE(nnt_shape_last(nnt_match_shape(match, 'x'))));
    nnt_tensor *gamma = scaled ? row_tensor(match, 'g') : nnt_emit_fill(graph, &row, 1);
    nnt_tensor *beta = shifted ? row_tensor(match, 'b') : NULL;
    nnt_layer_norm_attrs attrs = {(float)nnt_match_scalar(match, 'E', 0), centered};
    return NNT_EMIT(graph, &nnt_op_layer_norm, &attrs, nnt_match_tensor(match, 'x'), gamma, beta);
}

/* x q / 2, multiplied in any order, where q is 1 + erf(x / sqrt(2)), or else
 * 1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3)). */
static const nnt_rule gelu_rules[] = {
    {'y', "Mul", "p#", 0.5},     {'y', "Mul", "hq", 0},         {'y', "Mul", "xt", 0},
    {'p', "Mul", "xq", 0},       {'h', "Mul", "x#", 0.5},       {'t', "Mul", "q#", 0.5},
    {'q', "Add", "e#", 1},       {'e', "Erf", "d", 0},          {'e', "Tanh", "u", 0},
    {'d', "Div", "x#", M_SQRT2}, {'d', "Mul", "x#", M_SQRT1_2}, {'u', "Mul", "i#", 0.79788456},
    {'i', "Add", "xj", 0},       {'j', "Mul", "c#", 0.044715},  {'c', "Pow", "x#", 3},
    {'c', "Mul", "xs", 0},       {'s', "Mul", "xx", 0},         {0},
};

static nnt_tensor *lower_gelu(const nnt_match *match)
{
    const nnt_op_def *op = nnt_match_has(match, 'u') ? &nnt_op_tanh_gelu : &nnt_op_gelu;
    return NNT_EMIT(match->im->graph, op, NULL, nnt_match_tensor(match, 'x'));
}

static const nnt_rule bias_rules[] = {
    {'y', "Add", "pb", 0},
    {'p', "MatMul", "__", 0},
    {0},
};

/* A product that something else reads would be computed twice. */
static nnt_tensor *lower_bias(const nnt_match *match)
{
    size_t product = nnt_match_maker(match, 'p').node->outputs[0];
    if (match->im->network->values[product].n_readers != 1 || !is_row_of(match, 'b', 'p'))
        return NULL;
    return nnt_emit_product_with_bias(match->im->graph, nnt_match_tensor(match, 'p'),
                                      row_tensor(match, 'b'));
}

static const nnt_pattern norm = {norm_rules, lower_norm};
static const nnt_pattern gelu = {gelu_rules, lower_gelu};
static const nnt_pattern bias = {bias_rules, lower_bias};

static const nnt_pattern *const patterns[] = {
    &norm, &gelu, &bias, &nnt_attention_pattern, &nnt_transposes_pattern,
};

void nnt_import_fuse(nnt_import *im)
{
    if (nnt_import_failed(im) || im->node->n_outputs != 1 || im->node->outputs[0] == NNT_NO_VALUE)
        return;
    const nnt_value *output = &im->values[im->node->outputs[0]];
    if (output->element != NNT_ELEMENT_FLOAT || output->known || output->stored || !output->tensor)
        return;
    for (size_t i = 0; i < NNT_COUNT(patterns); i++) {
        nnt_tensor *whole = nnt_pattern_lower(patterns[i], im);
        if (whole) {
            whole = nnt_emit_reshape(im->graph, whole, output->shape);
            nnt_import_set(im, 0, NNT_ELEMENT_FLOAT, whole);
            return;
        }
    }
}
