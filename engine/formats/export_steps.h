/* Writes out the steps of a recurrence, which suits any activation and any format. */
#pragma once

#include "engine/ops/recurrence.h"

typedef enum {
    NNT_STEP_ADD,
    NNT_STEP_SUBTRACT,
    NNT_STEP_MULTIPLY,
} nnt_step_arithmetic;

/* How a format adds to its graph. The graph and all values are of the format's own types. */
typedef struct {
    void *(*slice)(void *graph, void *x, size_t axis, size_t start, size_t length);
    void *(*activate)(void *graph, nnt_cell_activation activation, void *x);
    void *(*combine)(void *graph, nnt_step_arithmetic arithmetic, void *a, void *b);
    void *(*weigh)(void *graph, void *x, void *weight, void *optional_bias);
} nnt_step_builder;

typedef struct {
    const nnt_step_builder *build;
    void *graph;
    const nnt_recurrence_attrs *attrs;
    size_t samples, count, units, width; /* N, T, U and G U */

    /* The exporter sets these. The states are [N,1,U], or [1,1,U] while they are zeros. */
    void *projected; /* [N,T,G U] */
    void *weight, *bias;
    void *hidden, *cell;
} nnt_steps;

nnt_steps nnt_steps_of(const nnt_node *recurrence, const nnt_step_builder *build, void *graph);

/* Takes step `number`, counting from 0, and returns the time that `hidden` is then for. */
size_t nnt_steps_take(nnt_steps *steps, size_t number);
