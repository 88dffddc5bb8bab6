/* Exports attention, and recurrences with their steps written out. */
#include "engine/formats/tflite/export.h"

#include <float.h>
#include <math.h>

#include "engine/ops/attention_block.h"

static const size_t swap_heads_and_steps[] = {0, 2, 1, 3};

/* An input as [samples, heads, steps, width]. */
static nnt_tfl_tensor *by_heads(nnt_tfl_export *ex, size_t input, nnt_shape shape)
{
    nnt_tfl_tensor *x = nnt_tfl_reshape(ex->graph, nnt_tfl_plain(ex, input), shape);
    return nnt_tfl_transpose(ex->graph, x, swap_heads_and_steps);
}

static nnt_tfl_tensor *causal_mask(nnt_tfl_graph *graph, size_t queries, size_t keys)
{
    float *mask = nnt_tfl_alloc(graph, queries * keys, sizeof *mask);
    for (size_t i = 0; mask && i < queries * keys; i++)
        mask[i] = i % keys > i / keys ? -INFINITY : 0;
    return nnt_tfl_constant(graph, NNT_TFL_FLOAT32, NNT_SHAPE(queries, keys), mask);
}

/* A plain softmax would give NaN where all keys are masked, and we give zeros. */
static nnt_tfl_tensor *masked_softmax(nnt_tfl_graph *graph, nnt_tfl_tensor *scores)
{
    nnt_tfl_tensor *highest = nnt_tfl_reduce_last(graph, NNT_TFL_REDUCE_MAX, scores);
    nnt_tfl_tensor *sees = nnt_tfl_with_scalar(graph, NNT_TFL_GREATER, highest, -INFINITY);
    scores = nnt_tfl_with_scalar(graph, NNT_TFL_MAXIMUM, scores, -FLT_MAX);
    nnt_tfl_tensor *weights = nnt_tfl_activate(graph, NNT_CELL_SOFTMAX, scores);
    return nnt_tfl_binary(graph, NNT_TFL_MUL, weights, nnt_tfl_cast(graph, sees, NNT_TFL_FLOAT32));
}

static void export_attention(nnt_tfl_export *ex)
{
    nnt_tfl_graph *graph = ex->graph;
    const nnt_attention_attrs *attrs = ex->attrs;
    nnt_attention_sizes n = nnt_attention_sizes_of(ex->node);
    nnt_tfl_tensor *query =
        by_heads(ex, NNT_ATTENTION_QUERY, NNT_SHAPE(n.samples, n.queries, n.heads, n.key_width));
    nnt_tfl_tensor *key =
        by_heads(ex, NNT_ATTENTION_KEY, NNT_SHAPE(n.samples, n.keys, n.heads, n.key_width));
    nnt_tfl_tensor *value =
        by_heads(ex, NNT_ATTENTION_VALUE, NNT_SHAPE(n.samples, n.keys, n.heads, n.value_width));
    nnt_tfl_tensor *mask = nnt_tfl_plain(ex, NNT_ATTENTION_MASK);

    nnt_tfl_tensor *scores = nnt_tfl_batch_matmul(graph, query, key, false, true);
    scores = nnt_tfl_affine(graph, scores, attrs->scale, 0);
    if (attrs->causal)
        scores = nnt_tfl_binary(graph, NNT_TFL_ADD, scores, causal_mask(graph, n.queries, n.keys));
    nnt_tfl_tensor *weights =
        mask ? masked_softmax(graph, nnt_tfl_binary(graph, NNT_TFL_ADD, scores, mask))
             : nnt_tfl_activate(graph, NNT_CELL_SOFTMAX, scores);
    nnt_tfl_tensor *y = nnt_tfl_batch_matmul(graph, weights, value, false, false);
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR, nnt_tfl_transpose(graph, y, swap_heads_and_steps));
    nnt_tfl_set(ex, 1, NNT_ROW_MAJOR, weights);
}

/* Between steps. The states are [N,1,U], or [1,1,U] while they are zeros. */
typedef struct {
    nnt_tfl_graph *graph;
    const nnt_recurrence_attrs *attrs;
    size_t units;
    nnt_tfl_tensor *weight, *bias; /* [G U,U] and [G U], which is optional. */
    nnt_tfl_tensor *hidden, *cell;
} cell_state;

static nnt_tfl_tensor *gate_of(const cell_state *at, nnt_tfl_tensor *gates, size_t gate)
{
    return nnt_tfl_slice(at->graph, gates, 2, gate * at->units, at->units);
}

static nnt_tfl_tensor *opened(const cell_state *at, nnt_tfl_tensor *gates, size_t gate)
{
    return nnt_tfl_activate(at->graph, at->attrs->gate_activation, gate_of(at, gates, gate));
}

static nnt_tfl_tensor *squashed(const cell_state *at, nnt_tfl_tensor *x)
{
    return nnt_tfl_activate(at->graph, at->attrs->state_activation, x);
}

static nnt_tfl_tensor *times(const cell_state *at, nnt_tfl_tensor *a, nnt_tfl_tensor *b)
{
    return nnt_tfl_binary(at->graph, NNT_TFL_MUL, a, b);
}

static nnt_tfl_tensor *plus(const cell_state *at, nnt_tfl_tensor *a, nnt_tfl_tensor *b)
{
    return nnt_tfl_binary(at->graph, NNT_TFL_ADD, a, b);
}

static void step_lstm(cell_state *at, nnt_tfl_tensor *sums)
{
    nnt_tfl_tensor *input = opened(at, sums, 0);
    nnt_tfl_tensor *kept = times(at, opened(at, sums, 1), at->cell);
    at->cell = plus(at, kept, times(at, input, squashed(at, gate_of(at, sums, 2))));
    nnt_tfl_tensor *output = opened(at, sums, 3);
    at->hidden = times(at, output, squashed(at, at->cell));
}

static void step_gru(cell_state *at, nnt_tfl_tensor *x, nnt_tfl_tensor *product)
{
    nnt_tfl_tensor *sums = plus(at, x, product);
    nnt_tfl_tensor *update = opened(at, sums, 0);
    nnt_tfl_tensor *reset = opened(at, sums, 1);
    nnt_tfl_tensor *term;
    if (at->attrs->cell == NNT_CELL_GRU_RESET_AFTER) {
        term = times(at, reset, gate_of(at, product, 2));
    } else {
        term = nnt_tfl_dense(at->graph, times(at, reset, at->hidden), at->weight, at->bias);
        term = gate_of(at, term, 2);
    }
    nnt_tfl_tensor *candidate = squashed(at, plus(at, gate_of(at, x, 2), term));
    nnt_tfl_tensor *change = nnt_tfl_binary(at->graph, NNT_TFL_SUB, at->hidden, candidate);
    at->hidden = plus(at, candidate, times(at, update, change));
}

static void step(cell_state *at, nnt_tfl_tensor *x)
{
    nnt_tfl_tensor *product = nnt_tfl_dense(at->graph, at->hidden, at->weight, at->bias);
    if (at->attrs->cell == NNT_CELL_RNN)
        at->hidden = squashed(at, plus(at, x, product));
    else if (at->attrs->cell == NNT_CELL_LSTM)
        step_lstm(at, plus(at, x, product));
    else
        step_gru(at, x, product);
}

static nnt_tfl_tensor *first_state(nnt_tfl_export *ex, size_t input, size_t samples, size_t units)
{
    nnt_tfl_tensor *given = nnt_tfl_plain(ex, input);
    return given ? nnt_tfl_reshape(ex->graph, given, NNT_SHAPE(samples, 1, units))
                 : nnt_tfl_filled(ex->graph, NNT_SHAPE(1, 1, units), 0);
}

static void export_recurrence(nnt_tfl_export *ex)
{
    nnt_tfl_graph *graph = ex->graph;
    const nnt_recurrence_attrs *attrs = ex->attrs;
    const nnt_shape *shape = nnt_input_shape(ex->node, NNT_RECURRENCE_PROJECTED);
    size_t samples = shape->dims[0];
    size_t width = nnt_shape_last(shape);
    size_t steps = nnt_shape_count(shape) / samples / width;
    cell_state at = {.graph = graph, .attrs = attrs, .units = width / nnt_cell_gates(attrs->cell)};
    at.weight = nnt_tfl_reshape(graph, nnt_tfl_plain(ex, NNT_RECURRENCE_WEIGHT),
                                NNT_SHAPE(at.units, width));
    at.weight = nnt_tfl_transpose(graph, at.weight, (size_t[]){1, 0});
    at.bias = nnt_tfl_plain(ex, NNT_RECURRENCE_BIAS);
    at.hidden = first_state(ex, NNT_RECURRENCE_FIRST_HIDDEN, samples, at.units);
    at.cell = first_state(ex, NNT_RECURRENCE_FIRST_CELL, samples, at.units);
    nnt_tfl_tensor *projected = nnt_tfl_reshape(graph, nnt_tfl_plain(ex, NNT_RECURRENCE_PROJECTED),
                                                NNT_SHAPE(samples, steps, width));
    nnt_tfl_tensor **sequence = nnt_tfl_alloc(graph, steps, sizeof *sequence);
    if (!sequence)
        return;
    for (size_t i = 0; i < steps; i++) {
        size_t time = attrs->reverse ? steps - 1 - i : i;
        step(&at, nnt_tfl_slice(graph, projected, 1, time, 1));
        sequence[time] = at.hidden;
    }
    nnt_tfl_set(ex, NNT_RECURRENCE_SEQUENCE, NNT_ROW_MAJOR,
                nnt_tfl_concat(graph, sequence, steps, 1));
    nnt_tfl_set(ex, NNT_RECURRENCE_LAST_HIDDEN, NNT_ROW_MAJOR, at.hidden);
    if (attrs->cell == NNT_CELL_LSTM)
        nnt_tfl_set(ex, NNT_RECURRENCE_LAST_CELL, NNT_ROW_MAJOR, at.cell);
}

const nnt_tfl_rule nnt_tfl_sequence_rules[] = {
    {&nnt_op_attention, export_attention, 0},
    {&nnt_op_recurrence, export_recurrence, 0},
    {0},
};
