/* Gradient cases for the recurrent ops. */
#include "tests/engine/op_cases/cases.h"

#include "engine/ops/arithmetic.h"
#include "engine/ops/recurrence.h"
#include "engine/ops/zoneout.h"

enum {
    SAMPLES = 2,
    STEPS = 3,
    UNITS = 3,
    CELL_KINDS = NNT_CELL_GRU_RESET_BEFORE + 1,
};

/* Each cell alone, and then in reverse with every option and a gradient for every result. */
static nnt_tensor *recurrence(case_builder *b, const nnt_op_def *op)
{
    bool full = b->variant >= CELL_KINDS;
    nnt_recurrence_attrs attrs = {
        .cell = (nnt_cell_kind)(b->variant % CELL_KINDS),
        .state_activation = NNT_CELL_TANH,
        .gate_activation = NNT_CELL_SIGMOID,
        .reverse = full,
        .dropout = {full ? 0.3F : 0, 7},
    };
    size_t width = nnt_cell_gates(attrs.cell) * UNITS;
    nnt_tensor *projected = case_variable(b, NNT_SHAPE(SAMPLES, STEPS, width));
    nnt_tensor *weight = case_variable(b, NNT_SHAPE(UNITS, width));
    if (!full)
        return NNT_EMIT(b->graph, op, &attrs, projected, weight, NULL, NULL, NULL);

    nnt_tensor *bias = case_variable(b, NNT_SHAPE(width));
    nnt_tensor *hidden = case_variable(b, NNT_SHAPE(SAMPLES, UNITS));
    nnt_tensor *cell = case_variable(b, NNT_SHAPE(SAMPLES, UNITS));
    nnt_tensor *first = NNT_EMIT(b->graph, op, &attrs, projected, weight, bias, hidden,
                                 attrs.cell == NNT_CELL_LSTM ? cell : NULL);
    nnt_tensor *second = NNT_EMIT(b->graph, op, &attrs, projected, weight, bias,
                                  nnt_tensor_sibling(first, NNT_RECURRENCE_LAST_HIDDEN),
                                  nnt_tensor_sibling(first, NNT_RECURRENCE_LAST_CELL));
    return NNT_EMIT(b->graph, &nnt_op_add, NULL, first, second);
}

static nnt_tensor *zoneout(case_builder *b, const nnt_op_def *op)
{
    nnt_zoneout_attrs attrs = {.rate = 0.4F, .stream = 3, .mask_first = 5};
    nnt_tensor *fresh = case_variable(b, NNT_SHAPE(2, 5));
    nnt_tensor *old = case_variable(b, NNT_SHAPE(2, 5));
    nnt_tensor *mask = b->variant ? case_positive(b, NNT_SHAPE(4, 5), false) : NULL;
    return NNT_EMIT(b->graph, op, &attrs, fresh, old, mask);
}

const op_case recurrent_cases[] = {
    {&nnt_op_recurrence, recurrence, (size_t)2 * CELL_KINDS},
    {&nnt_op_zoneout, zoneout, 2},
    {0},
};
