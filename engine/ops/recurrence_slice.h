/* What the files that run a recurrence share: a slice of the batch at one step, and the cells. */
#pragma once

#include "engine/ops/recurrence.h"

typedef struct nnt_recurrence_job nnt_recurrence_job;

/* Its matrices are dense scratch with a row for each sample, so they stay in cache from step
 * to step. Going backwards, each holds the gradient of what its name says. */
typedef struct {
    const nnt_recurrence_job *job;
    const nnt_call *call;
    const nnt_recurrence_attrs *attrs;
    const nnt_span_kernels *span;
    size_t units;
    size_t width; /* Of all the gates. */
    size_t steps;
    size_t first_sample;
    size_t rows;
    size_t time;
    ptrdiff_t next;              /* From `time` to that of the next step: 1, -1, or 0 at the end. */
    float *hidden, *cell, *memo; /* [rows, units] */
    float *gates;                /* [rows, width] */
    /* Forwards, where the gates' sums go. It is `gates` itself unless the sums are kept. */
    float *kept;
    /* Backwards, room to activate kept sums again. Otherwise NULL. */
    float *remade;
    nnt_workers workers; /* For its products. */
} nnt_batch_slice;

/* The columns of the weight that one product covers. */
typedef enum {
    NNT_MAIN_COLUMNS,
    NNT_LATE_COLUMNS, /* Those of the last gates, whose operand depends on the others. */
    NNT_COLUMN_PARTS,
} nnt_column_part;

/* Steps for sigmoid gates and a tanh state, which save what they keep to the outputs themselves. */
typedef struct {
    void (*forward)(const nnt_batch_slice *slice);
    void (*backward)(const nnt_batch_slice *slice);
} nnt_fused_cell;

extern const nnt_fused_cell nnt_fused_lstm, nnt_fused_gru;

typedef struct {
    size_t gates;
    size_t late_gates;
    size_t candidate; /* The gate that takes the state's activation. */
    bool direct_path; /* h reaches the next h also without passing through the weight. */
    /* Advances the state, and leaves in `kept` and `memo` what the gradient needs. */
    void (*forward)(const nnt_batch_slice *slice);
    /* Takes the state's gradient one step back, and leaves the projected input's in `gates`. */
    void (*backward)(const nnt_batch_slice *slice);
    const nnt_fused_cell *fused; /* Optional. */
} nnt_cell_def;

/* By nnt_cell_kind. */
extern const nnt_cell_def nnt_cells[];

/* Where a row is at this step, in a tensor [N,T,`width`]. */
static inline size_t nnt_batch_slice_offset(const nnt_batch_slice *slice, size_t row, size_t width)
{
    return ((slice->first_sample + row) * slice->steps + slice->time) * width;
}

/* Copies `rows` to this step of an output [N,T,`width`], unless nothing reads that. */
void nnt_batch_slice_save(const nnt_batch_slice *slice, size_t output, const float *rows,
                          size_t width);

/* Sets those columns of `gates` to `state` W + b. */
void nnt_batch_slice_multiply(const nnt_batch_slice *slice, nnt_column_part part,
                              const float *state);

/* The gradient of that. With a direct path, the main columns add to `d_state`. */
void nnt_batch_slice_multiply_back(const nnt_batch_slice *slice, nnt_column_part part,
                                   float *d_state);

/* Whether the gradient needs the gates as they were before their activations. */
bool nnt_recurrence_keeps_sums(const nnt_recurrence_attrs *attrs);

/* Over [gates, units]; `y` may be `x`. The gradient updates `d`, and reads only one of those. */
void nnt_cell_activate(const nnt_span_kernels *span, nnt_cell_activation activation, size_t gates,
                       size_t units, const float *x, float *y);
void nnt_cell_activate_grad(const nnt_span_kernels *span, nnt_cell_activation activation,
                            size_t gates, size_t units, const float *x, const float *y, float *d);

/* These serve both the recurrence and its gradient. */
size_t nnt_recurrence_scratch(const nnt_node *node, const nnt_target *target);
void nnt_recurrence_run(const nnt_call *call);
