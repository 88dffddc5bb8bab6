/* Writes out the steps of a recurrence. */
#include "engine/formats/export_steps.h"

nnt_steps nnt_steps_of(const nnt_node *recurrence, const nnt_step_builder *build, void *graph)
{
    const nnt_shape *shape = nnt_input_shape(recurrence, NNT_RECURRENCE_PROJECTED);
    nnt_steps steps = {.build = build, .graph = graph, .attrs = recurrence->attrs};
    steps.samples = shape->dims[0];
    steps.width = nnt_shape_last(shape);
    steps.count = nnt_shape_count(shape) / steps.samples / steps.width;
    steps.units = steps.width / nnt_cell_gates(steps.attrs->cell);
    return steps;
}

static void *gate_of(const nnt_steps *at, void *gates, size_t gate)
{
    return at->build->slice(at->graph, gates, 2, gate * at->units, at->units);
}

static void *opened(const nnt_steps *at, void *gates, size_t gate)
{
    return at->build->activate(at->graph, at->attrs->gate_activation, gate_of(at, gates, gate));
}

static void *squashed(const nnt_steps *at, void *x)
{
    return at->build->activate(at->graph, at->attrs->state_activation, x);
}

static void *times(const nnt_steps *at, void *a, void *b)
{
    return at->build->combine(at->graph, NNT_STEP_MULTIPLY, a, b);
}

static void *plus(const nnt_steps *at, void *a, void *b)
{
    return at->build->combine(at->graph, NNT_STEP_ADD, a, b);
}

static void *weighed(const nnt_steps *at, void *state)
{
    return at->build->weigh(at->graph, state, at->weight, at->bias);
}

static void step_lstm(nnt_steps *at, void *sums)
{
    void *input = opened(at, sums, 0);
    void *kept = times(at, opened(at, sums, 1), at->cell);
    at->cell = plus(at, kept, times(at, input, squashed(at, gate_of(at, sums, 2))));
    void *output = opened(at, sums, 3);
    at->hidden = times(at, output, squashed(at, at->cell));
}

static void step_gru(nnt_steps *at, void *x, void *product)
{
    void *sums = plus(at, x, product);
    void *update = opened(at, sums, 0);
    void *reset = opened(at, sums, 1);
    void *term = at->attrs->cell == NNT_CELL_GRU_RESET_AFTER
                     ? times(at, reset, gate_of(at, product, 2))
                     : gate_of(at, weighed(at, times(at, reset, at->hidden)), 2);
    void *candidate = squashed(at, plus(at, gate_of(at, x, 2), term));
    void *change = at->build->combine(at->graph, NNT_STEP_SUBTRACT, at->hidden, candidate);
    at->hidden = plus(at, candidate, times(at, update, change));
}

size_t nnt_steps_take(nnt_steps *steps, size_t number)
{
    size_t time = steps->attrs->reverse ? steps->count - 1 - number : number;
    void *x = steps->build->slice(steps->graph, steps->projected, 1, time, 1);
    void *product = weighed(steps, steps->hidden);
    if (steps->attrs->cell == NNT_CELL_RNN)
        steps->hidden = squashed(steps, plus(steps, x, product));
    else if (steps->attrs->cell == NNT_CELL_LSTM)
        step_lstm(steps, plus(steps, x, product));
    else
        step_gru(steps, x, product);
    return time;
}
