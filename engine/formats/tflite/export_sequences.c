/* Exports attention, and recurrences with their steps written out. */
#include "engine/formats/tflite/export.h"

#include <float.h>
#include <math.h>

#include "engine/formats/export_steps.h"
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

static void *slice(void *graph, void *x, size_t axis, size_t start, size_t length)
{
    return nnt_tfl_slice(graph, x, axis, start, length);
}

static void *activate(void *graph, nnt_cell_activation activation, void *x)
{
    return nnt_tfl_activate(graph, activation, x);
}

static void *combine(void *graph, nnt_step_arithmetic arithmetic, void *a, void *b)
{
    static const nnt_tfl_builtin builtins[] = {
        [NNT_STEP_ADD] = NNT_TFL_ADD,
        [NNT_STEP_SUBTRACT] = NNT_TFL_SUB,
        [NNT_STEP_MULTIPLY] = NNT_TFL_MUL,
    };
    return nnt_tfl_binary(graph, builtins[arithmetic], a, b);
}

static void *weigh(void *graph, void *x, void *weight, void *bias)
{
    return nnt_tfl_dense(graph, x, weight, bias);
}

static const nnt_step_builder step_builder = {slice, activate, combine, weigh};

static nnt_tfl_tensor *first_state(nnt_tfl_export *ex, size_t input, size_t samples, size_t units)
{
    nnt_tfl_tensor *given = nnt_tfl_plain(ex, input);
    return given ? nnt_tfl_reshape(ex->graph, given, NNT_SHAPE(samples, 1, units))
                 : nnt_tfl_filled(ex->graph, NNT_SHAPE(1, 1, units), 0);
}

static void export_recurrence(nnt_tfl_export *ex)
{
    nnt_tfl_graph *graph = ex->graph;
    nnt_steps steps = nnt_steps_of(ex->node, &step_builder, graph);
    nnt_tfl_tensor *weight = nnt_tfl_reshape(graph, nnt_tfl_plain(ex, NNT_RECURRENCE_WEIGHT),
                                             NNT_SHAPE(steps.units, steps.width));
    steps.weight = nnt_tfl_transpose(graph, weight, (size_t[]){1, 0});
    steps.bias = nnt_tfl_plain(ex, NNT_RECURRENCE_BIAS);
    steps.hidden = first_state(ex, NNT_RECURRENCE_FIRST_HIDDEN, steps.samples, steps.units);
    steps.cell = first_state(ex, NNT_RECURRENCE_FIRST_CELL, steps.samples, steps.units);
    steps.projected = nnt_tfl_reshape(graph, nnt_tfl_plain(ex, NNT_RECURRENCE_PROJECTED),
                                      NNT_SHAPE(steps.samples, steps.count, steps.width));
    nnt_tfl_tensor **sequence = nnt_tfl_alloc(graph, steps.count, sizeof *sequence);
    if (!sequence)
        return;
    for (size_t i = 0; i < steps.count; i++) {
        size_t time = nnt_steps_take(&steps, i);
        sequence[time] = steps.hidden;
    }
    nnt_tfl_set(ex, NNT_RECURRENCE_SEQUENCE, NNT_ROW_MAJOR,
                nnt_tfl_concat(graph, sequence, steps.count, 1));
    nnt_tfl_set(ex, NNT_RECURRENCE_LAST_HIDDEN, NNT_ROW_MAJOR, steps.hidden);
    if (steps.attrs->cell == NNT_CELL_LSTM)
        nnt_tfl_set(ex, NNT_RECURRENCE_LAST_CELL, NNT_ROW_MAJOR, steps.cell);
}

const nnt_tfl_rule nnt_tfl_sequence_rules[] = {
    {&nnt_op_attention, export_attention, 0},
    {&nnt_op_recurrence, export_recurrence, 0},
    {0},
};
