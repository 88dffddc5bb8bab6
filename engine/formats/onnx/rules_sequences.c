/* Exports attention, and recurrences with their steps written out, which suits any activation. */
#include "engine/formats/onnx/rules.h"

#include <float.h>
#include <math.h>

#include "base/checked.h"
#include "engine/ops/attention_block.h"

/* Minus infinity for the keys after each query. */
static nnt_draft_value *hide_future(nnt_draft *draft, nnt_draft_value *scores, size_t queries,
                                    size_t keys)
{
    float *places = nnt_draft_alloc(draft, nnt_max(queries, keys), sizeof *places);
    for (size_t i = 0; places && i < nnt_max(queries, keys); i++)
        places[i] = (float)i;
    nnt_draft_value *key = nnt_draft_floats(draft, NNT_SHAPE(keys), places);
    nnt_draft_value *query = nnt_draft_floats(draft, NNT_SHAPE(queries, 1), places);
    nnt_draft_value *later = NNT_NODE(draft, "Greater", key, query);
    return NNT_NODE(draft, "Where", later, nnt_draft_scalar(draft, -INFINITY), scores);
}

/* A plain softmax would give NaN where all keys are masked, and we give zeros. */
static nnt_draft_value *masked_softmax(nnt_draft *draft, nnt_draft_value *scores)
{
    nnt_draft_value *highest = NNT_NODE(draft, "ReduceMax", scores);
    nnt_draft_ints(draft, highest, "axes", NNT_SHAPE(3));
    nnt_draft_value *sees = NNT_NODE(draft, "Greater", highest, nnt_draft_scalar(draft, -INFINITY));
    scores = NNT_NODE(draft, "Max", scores, nnt_draft_scalar(draft, -FLT_MAX));
    nnt_draft_value *weights = NNT_NODE(draft, "Softmax", scores);
    return NNT_NODE(draft, "Mul", weights, nnt_draft_cast(draft, sees, NNT_ONNX_FLOAT));
}

static nnt_draft_value *export_attention(const nnt_onnx_step *at)
{
    nnt_draft *draft = at->draft;
    const nnt_attention_attrs *attrs = at->attrs;
    nnt_attention_sizes n = nnt_attention_sizes_of(at->node);
    nnt_shape heads_first = NNT_SHAPE(0, 2, 1, 3);
    nnt_draft_value *query = nnt_onnx_input_as(
        at, NNT_ATTENTION_QUERY, NNT_SHAPE(n.samples, n.queries, n.heads, n.key_width));
    nnt_draft_value *key = nnt_onnx_input_as(at, NNT_ATTENTION_KEY,
                                             NNT_SHAPE(n.samples, n.keys, n.heads, n.key_width));
    nnt_draft_value *value = nnt_onnx_input_as(
        at, NNT_ATTENTION_VALUE, NNT_SHAPE(n.samples, n.keys, n.heads, n.value_width));
    nnt_draft_value *mask = nnt_onnx_input(at, NNT_ATTENTION_MASK);
    query = nnt_draft_transpose(draft, query, heads_first);
    key = nnt_draft_transpose(draft, key, NNT_SHAPE(0, 2, 3, 1));
    value = nnt_draft_transpose(draft, value, heads_first);

    nnt_draft_value *scores = NNT_NODE(draft, "MatMul", query, key);
    scores = nnt_draft_affine(draft, scores, attrs->scale, 0);
    if (attrs->causal)
        scores = hide_future(draft, scores, n.queries, n.keys);
    nnt_draft_value *weights = mask ? masked_softmax(draft, NNT_NODE(draft, "Add", scores, mask))
                                    : NNT_NODE(draft, "Softmax", scores);
    nnt_onnx_set(at, 1, weights);
    nnt_draft_value *y = NNT_NODE(draft, "MatMul", weights, value);
    y = nnt_draft_transpose(draft, y, heads_first);
    return nnt_onnx_result(at, y, NNT_SHAPE(n.samples, n.queries, n.heads, n.value_width));
}

/* Between steps. The states are [N,1,U], or [1,1,U] while they are zeros. */
typedef struct {
    nnt_draft *draft;
    const nnt_recurrence_attrs *attrs;
    size_t units;
    nnt_draft_value *weight, *bias;
    nnt_draft_value *hidden, *cell;
} cell_state;

static nnt_draft_value *gate_of(const cell_state *at, nnt_draft_value *gates, size_t gate)
{
    return nnt_draft_slice(at->draft, gates, 2, gate * at->units, at->units);
}

static nnt_draft_value *opened(const cell_state *at, nnt_draft_value *gates, size_t gate)
{
    return nnt_onnx_activate(at->draft, at->attrs->gate_activation, gate_of(at, gates, gate));
}

static nnt_draft_value *squashed(const cell_state *at, nnt_draft_value *x)
{
    return nnt_onnx_activate(at->draft, at->attrs->state_activation, x);
}

static nnt_draft_value *times(const cell_state *at, nnt_draft_value *a, nnt_draft_value *b)
{
    return NNT_NODE(at->draft, "Mul", a, b);
}

static nnt_draft_value *plus(const cell_state *at, nnt_draft_value *a, nnt_draft_value *b)
{
    return NNT_NODE(at->draft, "Add", a, b);
}

static nnt_draft_value *weighed(const cell_state *at, nnt_draft_value *state)
{
    nnt_draft_value *y = NNT_NODE(at->draft, "MatMul", state, at->weight);
    return at->bias ? plus(at, y, at->bias) : y;
}

static void step_lstm(cell_state *at, nnt_draft_value *sums)
{
    nnt_draft_value *input = opened(at, sums, 0);
    nnt_draft_value *kept = times(at, opened(at, sums, 1), at->cell);
    at->cell = plus(at, kept, times(at, input, squashed(at, gate_of(at, sums, 2))));
    nnt_draft_value *output = opened(at, sums, 3);
    at->hidden = times(at, output, squashed(at, at->cell));
}

static void step_gru(cell_state *at, nnt_draft_value *x, nnt_draft_value *product)
{
    nnt_draft_value *sums = plus(at, x, product);
    nnt_draft_value *update = opened(at, sums, 0);
    nnt_draft_value *reset = opened(at, sums, 1);
    nnt_draft_value *term = at->attrs->cell == NNT_CELL_GRU_RESET_AFTER
                                ? times(at, reset, gate_of(at, product, 2))
                                : gate_of(at, weighed(at, times(at, reset, at->hidden)), 2);
    nnt_draft_value *candidate = squashed(at, plus(at, gate_of(at, x, 2), term));
    nnt_draft_value *change = NNT_NODE(at->draft, "Sub", at->hidden, candidate);
    at->hidden = plus(at, candidate, times(at, update, change));
}

static void step(cell_state *at, nnt_draft_value *x)
{
    nnt_draft_value *product = weighed(at, at->hidden);
    if (at->attrs->cell == NNT_CELL_RNN)
        at->hidden = squashed(at, plus(at, x, product));
    else if (at->attrs->cell == NNT_CELL_LSTM)
        step_lstm(at, plus(at, x, product));
    else
        step_gru(at, x, product);
}

static nnt_draft_value *first_state(const nnt_onnx_step *at, size_t input, size_t samples,
                                    size_t units)
{
    if (at->node->inputs[input])
        return nnt_onnx_input_as(at, input, NNT_SHAPE(samples, 1, units));
    nnt_draft_value *zero = nnt_draft_scalar(at->draft, 0);
    return NNT_NODE(at->draft, "Expand", zero, nnt_draft_list(at->draft, NNT_SHAPE(1, 1, units)));
}

static void set_state(const nnt_onnx_step *at, size_t output, nnt_draft_value *state)
{
    const nnt_tensor *tensor = output < at->node->n_outputs ? at->node->outputs[output] : NULL;
    if (tensor)
        nnt_onnx_set(at, output, nnt_draft_reshape(at->draft, state, tensor->type.shape));
}

static nnt_draft_value *export_recurrence(const nnt_onnx_step *at)
{
    nnt_draft *draft = at->draft;
    const nnt_recurrence_attrs *attrs = at->attrs;
    const nnt_shape *shape = nnt_input_shape(at->node, NNT_RECURRENCE_PROJECTED);
    size_t samples = shape->dims[0];
    size_t width = nnt_shape_last(shape);
    size_t steps = nnt_shape_count(shape) / samples / width;
    size_t units = width / nnt_cell_gates(attrs->cell);
    cell_state state = {.draft = draft, .attrs = attrs, .units = units};
    state.weight = nnt_onnx_input_as(at, NNT_RECURRENCE_WEIGHT, NNT_SHAPE(units, width));
    state.bias = nnt_onnx_input_as(at, NNT_RECURRENCE_BIAS, NNT_SHAPE(width));
    state.hidden = first_state(at, NNT_RECURRENCE_FIRST_HIDDEN, samples, units);
    state.cell = first_state(at, NNT_RECURRENCE_FIRST_CELL, samples, units);
    nnt_draft_value *projected =
        nnt_onnx_input_as(at, NNT_RECURRENCE_PROJECTED, NNT_SHAPE(samples, steps, width));
    nnt_draft_value **sequence = nnt_draft_alloc(draft, steps, sizeof *sequence);
    if (!sequence)
        return NULL;
    for (size_t i = 0; i < steps; i++) {
        size_t time = attrs->reverse ? steps - 1 - i : i;
        step(&state, nnt_draft_slice(draft, projected, 1, time, 1));
        sequence[time] = state.hidden;
    }
    set_state(at, NNT_RECURRENCE_LAST_HIDDEN, state.hidden);
    if (attrs->cell == NNT_CELL_LSTM)
        set_state(at, NNT_RECURRENCE_LAST_CELL, state.cell);
    nnt_draft_value *y = nnt_draft_node(draft, "Concat", sequence, steps);
    return nnt_onnx_result(at, nnt_draft_int(draft, y, "axis", 1),
                           NNT_SHAPE(samples, steps, units));
}

const nnt_onnx_rule nnt_onnx_sequence_rules[] = {
    {&nnt_op_attention, export_attention, NULL},
    {&nnt_op_recurrence, export_recurrence, NULL},
    {0},
};
