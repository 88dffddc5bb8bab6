/* LSTM, GRU and RNN. ONNX stacks the weights of both directions, with a row for each gate's unit,
 * and usually puts time first; our recurrence takes one direction, by columns, samples first. */
#include "engine/network/layer_operators.h"

#include <inttypes.h>
#include <strings.h>

#include "engine/layers/adapter.h"
#include "engine/layers/tiles.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/movement.h"
#include "engine/ops/parts.h"

enum {
    X,
    INPUT_WEIGHT,
    STATE_WEIGHT,
    BIASES,
    LENGTHS,
    FIRST_HIDDEN,
    FIRST_CELL,
    PEEPHOLES,
};

enum {
    FORWARD,
    REVERSE,
    BIDIRECTIONAL,
};

typedef struct {
    nnt_import *im;
    nnt_cell_kind cell;
    size_t direction;
    bool samples_first;
    size_t passes, samples, steps, gates, units;
    nnt_tensor *x; /* [samples, steps, features] */
} recurrence;

static nnt_tensor *swap_first_axes(nnt_graph *graph, nnt_tensor *x)
{
    nnt_permute_attrs swap = {{1, 0, 2}};
    return NNT_EMIT(graph, &nnt_op_permute, &swap, x);
}

static bool check_inputs(const recurrence *r)
{
    nnt_import *im = r->im;
    size_t rows = r->gates * r->units;
    size_t features = nnt_shape_last(&r->x->type.shape);
    int64_t stated = nnt_import_integer(im, "hidden_size", (int64_t)r->units);
    if (stated != (int64_t)r->units)
        nnt_import_fail(im, "hidden_size is %" PRId64 ", but R has %zu units", stated, r->units);
    nnt_import_require(im, "input_forget", 0);
    if (nnt_import_input(im, PEEPHOLES) && !nnt_import_is_all(im, PEEPHOLES, 0))
        nnt_import_fail(im, "peepholes, the input P, are not supported");
    if (nnt_import_input(im, LENGTHS) && !nnt_import_is_all(im, LENGTHS, (double)r->steps))
        nnt_import_fail(im, "sequence_lens is supported only if it is constant and says %zu steps",
                        r->steps);
    return nnt_import_check_shape(im, INPUT_WEIGHT, "W", NNT_SHAPE(r->passes, rows, features)) &&
           nnt_import_check_shape(im, STATE_WEIGHT, "R", NNT_SHAPE(r->passes, rows, r->units)) &&
           nnt_import_check_shape(im, BIASES, "B", NNT_SHAPE(r->passes, 2 * rows));
}

static bool read_recurrence(nnt_import *im, recurrence *r)
{
    static const char *const directions[] = {"forward", "reverse", "bidirectional", NULL};
    *r = (recurrence){
        .im = im,
        .cell = *(const nnt_cell_kind *)nnt_import_operator(im)->detail,
        .direction = nnt_import_choice(im, "direction", directions),
        .samples_first = nnt_import_integer(im, "layout", 0) != 0,
        .units = nnt_shape_last(&nnt_import_input(im, STATE_WEIGHT)->shape),
        .x = nnt_import_tensor(im, X),
    };
    if (r->x->type.shape.rank != 3) {
        nnt_import_fail(im, "its input has the shape %s, but must have three axes",
                        NNT_SHAPE_TEXT(r->x->type.shape));
        return false;
    }
    nnt_import_axis(im, r->samples_first ? 1 : 0, 3);
    if (nnt_import_integer(im, "linear_before_reset", 0))
        r->cell = NNT_CELL_GRU_RESET_AFTER;
    if (!r->samples_first)
        r->x = swap_first_axes(im->graph, r->x);
    r->passes = r->direction == BIDIRECTIONAL ? 2 : 1;
    r->samples = r->x->type.shape.dims[0];
    r->steps = r->x->type.shape.dims[1];
    r->gates = nnt_cell_gates(r->cell);
    return check_inputs(r);
}

static nnt_cell_activation activation_named(nnt_import *im, const char *name)
{
    for (size_t i = NNT_CELL_RELU; i <= NNT_CELL_TANH; i++) {
        if (strcasecmp(name, nnt_cell_activation_names[i]) == 0)
            return (nnt_cell_activation)i;
    }
    nnt_import_fail(im, "activations holds %s, but only Relu, Sigmoid and Tanh are supported",
                    name);
    return NNT_CELL_TANH;
}

/* Each pass lists that of its gates, if it has any, and then that of its state: twice for an LSTM.
 */
static nnt_recurrence_attrs read_attrs(const recurrence *r, size_t pass)
{
    nnt_recurrence_attrs attrs = {r->cell, NNT_CELL_TANH, NNT_CELL_SIGMOID,
                                  .reverse = pass == 1 || r->direction == REVERSE};
    const nnt_attribute *list = nnt_network_attribute(r->im->node, "activations");
    size_t each = r->gates == 1 ? 1 : r->gates - 1;
    if (!list)
        return attrs;
    if (list->n_strings < each * r->passes) {
        nnt_import_fail(r->im, "activations must have %zu names", each * r->passes);
        return attrs;
    }
    const char *const *names = list->strings + pass * each;
    attrs.state_activation = activation_named(r->im, names[each - 1]);
    if (each > 1)
        attrs.gate_activation = activation_named(r->im, names[0]);
    if (each > 2 && activation_named(r->im, names[1]) != attrs.state_activation)
        nnt_import_fail(r->im, "activations must be the same for the candidate and the output");
    return attrs;
}

/* Part `index` of `count` along the first axis, in this shape. */
static nnt_tensor *part_of(nnt_graph *graph, nnt_tensor *x, size_t index, size_t count,
                           nnt_shape shape)
{
    if (count > 1) {
        x = nnt_emit_reshape(graph, x, NNT_SHAPE(count, nnt_shape_count(&shape)));
        x = nnt_emit_slice(graph, x, 0, index, 1);
    }
    return nnt_emit_reshape(graph, x, shape);
}

/* ONNX orders an LSTM's gates input, output, forget, candidate, and we put the output last. */
static nnt_tensor *in_our_order(const recurrence *r, nnt_tensor *rows)
{
    if (r->cell != NNT_CELL_LSTM)
        return rows;
    nnt_tensor *gates[4];
    nnt_emit_split(r->im->graph, rows, 0, NNT_COUNT(gates), gates);
    nnt_tensor *ours[] = {gates[0], gates[2], gates[3], gates[1]};
    return nnt_emit_concat(r->im->graph, ours, NNT_COUNT(ours), 0);
}

static nnt_tensor *read_weight(const recurrence *r, size_t input, size_t pass)
{
    nnt_tensor *all = nnt_adapt_sequence_weight(r->im->at, nnt_import_tensor(r->im, input), 2);
    nnt_shape shape = nnt_shape_of_sample(&all->type.shape);
    return in_our_order(r, part_of(r->im->graph, all, pass, r->passes, shape));
}

/* A pass has two: that of its input, then that of its state. */
static nnt_tensor *read_bias(const recurrence *r, size_t index)
{
    nnt_tensor *all = nnt_import_tensor(r->im, BIASES);
    if (!all)
        return NULL;
    nnt_shape shape = NNT_SHAPE(r->gates * r->units);
    return in_our_order(r, part_of(r->im->graph, all, index, 2 * r->passes, shape));
}

/* A state for one sample serves them all, as it must in a model exported at batch 1. */
static nnt_tensor *read_state(const recurrence *r, size_t input, size_t pass)
{
    nnt_graph *graph = r->im->graph;
    const nnt_value *given = nnt_import_input(r->im, input);
    if (!given || nnt_import_is_all(r->im, input, 0))
        return NULL;
    size_t samples = nnt_shape_count(&given->shape) == r->passes * r->units ? 1 : r->samples;
    nnt_shape shape = r->samples_first ? NNT_SHAPE(samples, r->passes, r->units)
                                       : NNT_SHAPE(r->passes, samples, r->units);
    if (!nnt_import_check_shape(r->im, input, "initial state", shape))
        return NULL;
    nnt_tensor *all = nnt_import_tensor(r->im, input);
    if (r->samples_first)
        all = swap_first_axes(graph, all);
    nnt_tensor *state = part_of(graph, all, pass, r->passes, NNT_SHAPE(samples, r->units));
    return nnt_emit_expand(graph, state, NNT_SHAPE(r->samples, r->units));
}

static nnt_tensor *lower_pass(const recurrence *r, size_t pass)
{
    nnt_graph *graph = r->im->graph;
    nnt_recurrence_attrs attrs = read_attrs(r, pass);
    nnt_tensor *input_weight = read_weight(r, INPUT_WEIGHT, pass);
    nnt_tensor *inputs[NNT_RECURRENCE_INPUTS];
    inputs[NNT_RECURRENCE_WEIGHT] = swap_first_axes(graph, read_weight(r, STATE_WEIGHT, pass));
    inputs[NNT_RECURRENCE_PROJECTED] =
        nnt_lower_product_transposed(r->im->at, r->x, input_weight, read_bias(r, 2 * pass));
    inputs[NNT_RECURRENCE_BIAS] = read_bias(r, 2 * pass + 1);
    inputs[NNT_RECURRENCE_FIRST_HIDDEN] = read_state(r, FIRST_HIDDEN, pass);
    inputs[NNT_RECURRENCE_FIRST_CELL] = read_state(r, FIRST_CELL, pass);
    return nnt_graph_emit(graph, &nnt_op_recurrence, &attrs, inputs, NNT_RECURRENCE_INPUTS);
}

/* Joins an output of the passes. The node's outputs are in the same order as the op's. */
static nnt_tensor *join_passes(const recurrence *r, nnt_tensor *const *passes, size_t output)
{
    nnt_graph *graph = r->im->graph;
    bool is_sequence = output == NNT_RECURRENCE_SEQUENCE;
    nnt_tensor *y = nnt_tensor_sibling(passes[0], output);
    if (r->passes == 2)
        y = nnt_emit_concat(graph, (nnt_tensor *[]){y, nnt_tensor_sibling(passes[1], output)}, 2,
                            2);
    y = nnt_emit_reshape(graph, y,
                         is_sequence ? NNT_SHAPE(r->samples, r->steps, r->passes, r->units)
                                     : NNT_SHAPE(r->samples, r->passes, r->units));
    if (r->samples_first)
        return y;
    nnt_permute_attrs steps_first = {{1, 2, 0, 3}};
    return is_sequence ? NNT_EMIT(graph, &nnt_op_permute, &steps_first, y)
                       : swap_first_axes(graph, y);
}

void nnt_import_recurrence(nnt_import *im)
{
    recurrence r;
    if (!read_recurrence(im, &r))
        return;
    nnt_tensor *passes[2] = {lower_pass(&r, 0)};
    passes[1] = r.passes == 2 ? lower_pass(&r, 1) : passes[0];
    size_t outputs = r.cell == NNT_CELL_LSTM ? 3 : 2;
    for (size_t output = 0; output < outputs && output < im->node->n_outputs; output++)
        nnt_import_set(im, output, NNT_ELEMENT_FLOAT, join_passes(&r, passes, output));
}
