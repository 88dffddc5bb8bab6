/* One step of each kind of cell with any activations, forwards and backwards. recurrence.h has the
 * formulas. */
#include "engine/ops/recurrence_slice.h"

#include <string.h>

/* One sample of a slice. */
typedef struct {
    const nnt_span_kernels *span;
    const nnt_recurrence_attrs *attrs;
    size_t units;
    float *hidden, *cell, *memo, *gates, *kept;
    /* The projected input; going backwards, what was kept in its place. */
    const float *input;
    /* The same, except that going backwards it is always the activated gates. */
    const float *given;
} sample;

static sample sample_at(const nnt_batch_slice *slice, size_t row)
{
    const float *input = nnt_in(slice->call, 0) + nnt_batch_slice_offset(slice, row, slice->width);
    return (sample){
        .span = slice->span,
        .attrs = slice->attrs,
        .units = slice->units,
        .hidden = slice->hidden + row * slice->units,
        .cell = slice->cell + row * slice->units,
        .memo = slice->memo + row * slice->units,
        .gates = slice->gates + row * slice->width,
        .kept = slice->kept + row * slice->width,
        .input = input,
        .given = slice->remade ? slice->remade + row * slice->width : input,
    };
}

static const float *saved(const nnt_batch_slice *slice, size_t input, size_t row)
{
    return nnt_in(slice->call, input) + nnt_batch_slice_offset(slice, row, slice->units);
}

static float *gate(const sample *s, size_t index)
{
    return s->gates + index * s->units;
}

static const float *given(const sample *s, size_t index)
{
    return s->given + index * s->units;
}

static void copy(const sample *s, const float *from, float *to)
{
    memcpy(to, from, s->units * sizeof *to);
}

static void multiply(const sample *s, const float *a, const float *b, float *y)
{
    s->span->multiply(s->units, a, b, y);
}

static void add_to(const sample *s, const float *term, float *sum)
{
    s->span->add(s->units, sum, term, sum);
}

/* Adds the projected input to `count` gates from `first`, and activates them. */
static void finish_gates(const sample *s, size_t first, size_t count,
                         nnt_cell_activation activation)
{
    float *sums = s->kept + first * s->units;
    s->span->add(count * s->units, gate(s, first), given(s, first), sums);
    nnt_cell_activate(s->span, activation, count, s->units, sums, gate(s, first));
}

static void finish_gates_grad(const sample *s, size_t first, size_t count,
                              nnt_cell_activation activation)
{
    nnt_cell_activate_grad(s->span, activation, count, s->units, s->input + first * s->units,
                           given(s, first), gate(s, first));
}

static void rnn_forward(const nnt_batch_slice *slice)
{
    nnt_batch_slice_multiply(slice, NNT_MAIN_COLUMNS, slice->hidden);
    for (size_t row = 0; row < slice->rows; row++) {
        sample s = sample_at(slice, row);
        finish_gates(&s, 0, 1, s.attrs->state_activation);
        copy(&s, s.gates, s.hidden);
    }
}

static void rnn_backward(const nnt_batch_slice *slice)
{
    for (size_t row = 0; row < slice->rows; row++) {
        sample d = sample_at(slice, row);
        copy(&d, d.hidden, d.gates);
        finish_gates_grad(&d, 0, 1, d.attrs->state_activation);
    }
    nnt_batch_slice_multiply_back(slice, NNT_MAIN_COLUMNS, slice->hidden);
}

/* Gives the new c, and f(c) in `activated`. */
static void lstm_new_cell(const sample *s, const float *gates, const float *old_cell, float *cell,
                          float *activated)
{
    multiply(s, gates + NNT_LSTM_FORGET * s->units, old_cell, cell);
    multiply(s, gates + NNT_LSTM_INPUT * s->units, gates + NNT_LSTM_CANDIDATE * s->units,
             activated);
    add_to(s, activated, cell);
    nnt_cell_activate(s->span, s->attrs->state_activation, 1, s->units, cell, activated);
}

static void lstm_forward(const nnt_batch_slice *slice)
{
    nnt_batch_slice_multiply(slice, NNT_MAIN_COLUMNS, slice->hidden);
    for (size_t row = 0; row < slice->rows; row++) {
        sample s = sample_at(slice, row);
        finish_gates(&s, NNT_LSTM_INPUT, 2, s.attrs->gate_activation);
        finish_gates(&s, NNT_LSTM_CANDIDATE, 1, s.attrs->state_activation);
        finish_gates(&s, NNT_LSTM_OUTPUT, 1, s.attrs->gate_activation);
        copy(&s, s.cell, s.memo);
        lstm_new_cell(&s, s.gates, s.memo, s.cell, s.hidden);
        multiply(&s, s.hidden, gate(&s, NNT_LSTM_OUTPUT), s.hidden);
    }
}

static void lstm_sample_backward(const sample *d, const float *old_cell)
{
    /* f(c) is made again, which costs less than the memory to keep it. */
    float *activated = gate(d, NNT_LSTM_INPUT);
    lstm_new_cell(d, d->given, old_cell, d->memo, activated);
    multiply(d, d->hidden, activated, gate(d, NNT_LSTM_OUTPUT));
    multiply(d, d->hidden, given(d, NNT_LSTM_OUTPUT), d->hidden);
    nnt_cell_activate_grad(d->span, d->attrs->state_activation, 1, d->units, d->memo, activated,
                           d->hidden);
    add_to(d, d->hidden, d->cell);

    multiply(d, d->cell, given(d, NNT_LSTM_CANDIDATE), gate(d, NNT_LSTM_INPUT));
    multiply(d, d->cell, old_cell, gate(d, NNT_LSTM_FORGET));
    multiply(d, d->cell, given(d, NNT_LSTM_INPUT), gate(d, NNT_LSTM_CANDIDATE));
    multiply(d, d->cell, given(d, NNT_LSTM_FORGET), d->cell);
    finish_gates_grad(d, NNT_LSTM_INPUT, 2, d->attrs->gate_activation);
    finish_gates_grad(d, NNT_LSTM_CANDIDATE, 1, d->attrs->state_activation);
    finish_gates_grad(d, NNT_LSTM_OUTPUT, 1, d->attrs->gate_activation);
}

static void lstm_backward(const nnt_batch_slice *slice)
{
    for (size_t row = 0; row < slice->rows; row++) {
        sample d = sample_at(slice, row);
        lstm_sample_backward(&d, saved(slice, NNT_RECURRENCE_GRAD_MEMO, row));
    }
    nnt_batch_slice_multiply_back(slice, NNT_MAIN_COLUMNS, slice->hidden);
}

/* Finishes g, and sets h = g + z (h - g). */
static void gru_blend(const sample *s)
{
    finish_gates(s, NNT_GRU_CANDIDATE, 1, s->attrs->state_activation);
    s->span->subtract(s->units, s->hidden, gate(s, NNT_GRU_CANDIDATE), s->hidden);
    multiply(s, s->hidden, gate(s, NNT_GRU_UPDATE), s->hidden);
    add_to(s, gate(s, NNT_GRU_CANDIDATE), s->hidden);
}

/* Leaves in `hidden` the share that takes the direct path. */
static void gru_blend_grad(const sample *d, const float *previous)
{
    float *d_update = gate(d, NNT_GRU_UPDATE);
    float *d_candidate = gate(d, NNT_GRU_CANDIDATE);
    d->span->subtract(d->units, previous, given(d, NNT_GRU_CANDIDATE), d_update);
    multiply(d, d_update, d->hidden, d_update);
    d->span->affine(d->units, -1, 1, given(d, NNT_GRU_UPDATE), d_candidate);
    multiply(d, d_candidate, d->hidden, d_candidate);
    finish_gates_grad(d, NNT_GRU_CANDIDATE, 1, d->attrs->state_activation);
    multiply(d, d->hidden, given(d, NNT_GRU_UPDATE), d->hidden);
}

/* The memo is h W_g + b_g. */
static void gru_after_forward(const nnt_batch_slice *slice)
{
    nnt_batch_slice_multiply(slice, NNT_MAIN_COLUMNS, slice->hidden);
    for (size_t row = 0; row < slice->rows; row++) {
        sample s = sample_at(slice, row);
        finish_gates(&s, NNT_GRU_UPDATE, 2, s.attrs->gate_activation);
        copy(&s, gate(&s, NNT_GRU_CANDIDATE), s.memo);
        multiply(&s, s.memo, gate(&s, NNT_GRU_RESET), gate(&s, NNT_GRU_CANDIDATE));
        gru_blend(&s);
    }
}

/* The candidate's gradient waits in the memo while `gates` holds that of the product. */
static void gru_after_backward(const nnt_batch_slice *slice)
{
    for (size_t row = 0; row < slice->rows; row++) {
        sample d = sample_at(slice, row);
        gru_blend_grad(&d, saved(slice, NNT_RECURRENCE_GRAD_PREVIOUS, row));
        copy(&d, gate(&d, NNT_GRU_CANDIDATE), d.memo);
        multiply(&d, d.memo, saved(slice, NNT_RECURRENCE_GRAD_MEMO, row), gate(&d, NNT_GRU_RESET));
        multiply(&d, d.memo, given(&d, NNT_GRU_RESET), gate(&d, NNT_GRU_CANDIDATE));
        finish_gates_grad(&d, NNT_GRU_UPDATE, 2, d.attrs->gate_activation);
    }
    nnt_batch_slice_multiply_back(slice, NNT_MAIN_COLUMNS, slice->hidden);
    nnt_batch_slice_save(slice, NNT_RECURRENCE_D_PRODUCT, slice->gates, slice->width);
    for (size_t row = 0; row < slice->rows; row++) {
        sample d = sample_at(slice, row);
        copy(&d, d.memo, gate(&d, NNT_GRU_CANDIDATE));
    }
}

/* The memo is r h. */
static void gru_before_forward(const nnt_batch_slice *slice)
{
    nnt_batch_slice_multiply(slice, NNT_MAIN_COLUMNS, slice->hidden);
    for (size_t row = 0; row < slice->rows; row++) {
        sample s = sample_at(slice, row);
        finish_gates(&s, NNT_GRU_UPDATE, 2, s.attrs->gate_activation);
        multiply(&s, s.hidden, gate(&s, NNT_GRU_RESET), s.memo);
    }
    nnt_batch_slice_multiply(slice, NNT_LATE_COLUMNS, slice->memo);
    for (size_t row = 0; row < slice->rows; row++) {
        sample s = sample_at(slice, row);
        gru_blend(&s);
    }
}

static void gru_before_backward(const nnt_batch_slice *slice)
{
    for (size_t row = 0; row < slice->rows; row++) {
        sample d = sample_at(slice, row);
        gru_blend_grad(&d, saved(slice, NNT_RECURRENCE_GRAD_PREVIOUS, row));
    }
    nnt_batch_slice_multiply_back(slice, NNT_LATE_COLUMNS, slice->memo);
    for (size_t row = 0; row < slice->rows; row++) {
        sample d = sample_at(slice, row);
        multiply(&d, d.memo, saved(slice, NNT_RECURRENCE_GRAD_PREVIOUS, row),
                 gate(&d, NNT_GRU_RESET));
        finish_gates_grad(&d, NNT_GRU_UPDATE, 2, d.attrs->gate_activation);
        multiply(&d, d.memo, given(&d, NNT_GRU_RESET), d.memo);
        add_to(&d, d.memo, d.hidden);
    }
    nnt_batch_slice_multiply_back(slice, NNT_MAIN_COLUMNS, slice->hidden);
}

const nnt_cell_def nnt_cells[] = {
    [NNT_CELL_RNN] = {.gates = 1, .candidate = 0, .forward = rnn_forward, .backward = rnn_backward},
    [NNT_CELL_LSTM] = {.gates = NNT_LSTM_GATES,
                       .candidate = NNT_LSTM_CANDIDATE,
                       .forward = lstm_forward,
                       .backward = lstm_backward,
                       .fused = &nnt_fused_lstm},
    [NNT_CELL_GRU_RESET_AFTER] = {.gates = NNT_GRU_GATES,
                                  .candidate = NNT_GRU_CANDIDATE,
                                  .direct_path = true,
                                  .forward = gru_after_forward,
                                  .backward = gru_after_backward,
                                  .fused = &nnt_fused_gru},
    [NNT_CELL_GRU_RESET_BEFORE] = {.gates = NNT_GRU_GATES,
                                   .late_gates = 1,
                                   .candidate = NNT_GRU_CANDIDATE,
                                   .direct_path = true,
                                   .forward = gru_before_forward,
                                   .backward = gru_before_backward},
};

size_t nnt_cell_gates(nnt_cell_kind cell)
{
    return nnt_cells[cell].gates;
}
