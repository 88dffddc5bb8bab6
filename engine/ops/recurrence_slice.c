/* Takes slices of the batch through time. Samples never meet, so each task runs all the steps of
 * its slice with no barrier. The weight is packed once for all tasks and steps. */
#include "engine/ops/recurrence_slice.h"

#include <string.h>

#include "base/checked.h"

enum {
    /* Enough to pay for reading the weight, and few enough to share the cache with it. */
    MAX_SLICE_ROWS = 48,
    /* A larger weight is packed block by block in each product, rather than held twice. */
    MAX_PACKED_FLOATS = 1024 * 1024,
    CACHE_LINE_BYTES = 64,
};

typedef struct {
    nnt_matmul shape; /* For the largest slice; n and k are 0 if the part has no columns. */
    size_t first_column;
    size_t packed_offset;
} weight_part;

/* Scratch holds the packed parts, and then each thread's slice and matmul scratch. */
struct nnt_recurrence_job {
    const nnt_call *call;
    const nnt_cell_def *cell;
    bool backward;
    bool packed;
    bool keeps_sums;
    size_t samples, steps, units, width;
    size_t slice_rows;
    weight_part parts[NNT_COLUMN_PARTS];
    size_t packed_bytes, slice_bytes, thread_bytes;
};

static nnt_matmul part_shape(const nnt_recurrence_job *job, size_t columns, bool direct_path)
{
    nnt_matmul shape = {.m = job->slice_rows, .b_stride = job->width};
    shape.n = job->backward ? job->units : columns;
    shape.k = job->backward ? columns : job->units;
    shape.a_stride = job->backward ? job->width : job->units;
    shape.c_stride = job->backward ? job->units : job->width;
    shape.transpose_b = job->backward;
    shape.accumulate = job->backward && direct_path;
    return shape;
}

static void plan_part(nnt_recurrence_job *job, const nnt_matmul_kernels *matmul,
                      nnt_column_part index, size_t first_column, size_t columns)
{
    weight_part *part = &job->parts[index];
    part->shape = part_shape(job, columns, index == NNT_MAIN_COLUMNS && job->cell->direct_path);
    part->first_column = first_column;
    part->packed_offset = job->packed_bytes;
    if (job->packed) {
        job->packed_bytes += nnt_round_up(matmul->packed_bytes(&part->shape), CACHE_LINE_BYTES);
        return;
    }
    size_t scratch_bytes = nnt_round_up(matmul->scratch(&part->shape, 1), CACHE_LINE_BYTES);
    job->thread_bytes = nnt_max(job->thread_bytes, job->slice_bytes + scratch_bytes);
}

/* Both ops start with a tensor of gates and the weight. */
static nnt_recurrence_job plan_job(const nnt_node *node, const nnt_target *target)
{
    const nnt_recurrence_attrs *attrs = node->attrs;
    const nnt_shape *weight = nnt_input_shape(node, NNT_RECURRENCE_WEIGHT);
    nnt_recurrence_job job = {
        .cell = &nnt_cells[attrs->cell],
        .backward = node->op == &nnt_op_recurrence_grad,
        .keeps_sums = nnt_recurrence_keeps_sums(attrs),
        .samples = nnt_input_shape(node, NNT_RECURRENCE_PROJECTED)->dims[0],
        .units = weight->dims[0],
        .width = weight->dims[1],
    };
    job.steps = nnt_input_count(node, NNT_RECURRENCE_PROJECTED) / (job.samples * job.width);
    job.packed = job.steps > 1 && job.units * job.width <= MAX_PACKED_FLOATS;

    size_t slices = nnt_round_up(nnt_div_up(job.samples, MAX_SLICE_ROWS), target->threads);
    job.slice_rows = nnt_div_up(job.samples, slices);
    size_t gate_matrices = job.keeps_sums ? 2 : 1;
    size_t slice_floats = job.slice_rows * (gate_matrices * job.width + 3 * job.units);
    job.slice_bytes = nnt_round_up(slice_floats * sizeof(float), CACHE_LINE_BYTES);
    job.thread_bytes = job.slice_bytes;

    size_t late = job.cell->late_gates * job.units;
    plan_part(&job, target->kernels->matmul, NNT_MAIN_COLUMNS, 0, job.width - late);
    if (late)
        plan_part(&job, target->kernels->matmul, NNT_LATE_COLUMNS, job.width - late, late);
    return job;
}

size_t nnt_recurrence_scratch(const nnt_node *node, const nnt_target *target)
{
    nnt_recurrence_job job = plan_job(node, target);
    return job.packed_bytes + target->threads * job.thread_bytes;
}

static const float *part_weight(const nnt_call *call, const weight_part *part)
{
    return nnt_in(call, NNT_RECURRENCE_WEIGHT) + part->first_column;
}

static void *part_packed(const nnt_call *call, const weight_part *part)
{
    return (char *)call->workers.scratch + part->packed_offset;
}

static void multiply(const nnt_batch_slice *slice, const weight_part *part, const float *a,
                     const float *bias, float *c)
{
    const nnt_call *call = slice->call;
    nnt_workers alone = {.scratch = slice->matmul_scratch};
    nnt_matmul shape = part->shape;
    shape.m = slice->rows;
    if (slice->job->packed)
        call->kernels->matmul->run_packed(&shape, a, part_packed(call, part), bias, c);
    else
        call->kernels->matmul->run(&alone, &shape, a, part_weight(call, part), bias, c);
}

void nnt_batch_slice_multiply(const nnt_batch_slice *slice, nnt_column_part part,
                              const float *state)
{
    const weight_part *columns = &slice->job->parts[part];
    const float *bias = nnt_in(slice->call, NNT_RECURRENCE_BIAS);
    multiply(slice, columns, state, bias ? bias + columns->first_column : NULL,
             slice->gates + columns->first_column);
}

void nnt_batch_slice_multiply_back(const nnt_batch_slice *slice, nnt_column_part part,
                                   float *d_state)
{
    const weight_part *columns = &slice->job->parts[part];
    multiply(slice, columns, slice->gates + columns->first_column, NULL, d_state);
}

void nnt_batch_slice_save(const nnt_batch_slice *slice, size_t output, const float *rows,
                          size_t width)
{
    float *to = nnt_out(slice->call, output);
    for (size_t row = 0; to && row < slice->rows; row++)
        memcpy(to + nnt_batch_slice_offset(slice, row, width), rows + row * width,
               width * sizeof *to);
}

static void load_state(const nnt_batch_slice *slice, size_t input, float *state)
{
    const float *from = nnt_in(slice->call, input);
    size_t size_bytes = slice->rows * slice->units * sizeof *state;
    if (from)
        memcpy(state, from + slice->first_sample * slice->units, size_bytes);
    else
        memset(state, 0, size_bytes);
}

static void store_state(const nnt_batch_slice *slice, size_t output, const float *state)
{
    float *to = nnt_out(slice->call, output);
    if (to)
        memcpy(to + slice->first_sample * slice->units, state,
               slice->rows * slice->units * sizeof *state);
}

/* The mask follows the place in the sequence, so the gradient draws it again. */
static void drop_hidden(const nnt_batch_slice *slice)
{
    const nnt_dropout_attrs *dropout = &slice->attrs->dropout;
    size_t samples = nnt_input_shape(slice->call->node, 0)->dims[0];
    size_t preceding = nnt_step_preceding(slice->call->step, samples * slice->steps * slice->units);
    for (size_t row = 0; dropout->rate > 0 && row < slice->rows; row++) {
        float *hidden = slice->hidden + row * slice->units;
        size_t counter = preceding + nnt_batch_slice_offset(slice, row, slice->units);
        slice->span->dropout(slice->units, nnt_step_key(slice->call->step, dropout->stream),
                             (uint32_t)counter, dropout->rate, hidden, hidden);
    }
}

static void run_forward(nnt_batch_slice *slice)
{
    load_state(slice, NNT_RECURRENCE_FIRST_HIDDEN, slice->hidden);
    load_state(slice, NNT_RECURRENCE_FIRST_CELL, slice->cell);
    for (size_t step = 0; step < slice->steps; step++) {
        slice->time = slice->attrs->reverse ? slice->steps - 1 - step : step;
        nnt_batch_slice_save(slice, NNT_RECURRENCE_PREVIOUS, slice->hidden, slice->units);
        slice->job->cell->forward(slice);
        drop_hidden(slice);
        nnt_batch_slice_save(slice, NNT_RECURRENCE_GATES, slice->kept, slice->width);
        nnt_batch_slice_save(slice, NNT_RECURRENCE_MEMO, slice->memo, slice->units);
        nnt_batch_slice_save(slice, NNT_RECURRENCE_SEQUENCE, slice->hidden, slice->units);
    }
    store_state(slice, NNT_RECURRENCE_LAST_HIDDEN, slice->hidden);
    store_state(slice, NNT_RECURRENCE_LAST_CELL, slice->cell);
}

static void add_sequence_grad(const nnt_batch_slice *slice)
{
    const float *d_sequence = nnt_in(slice->call, NNT_RECURRENCE_GRAD_D_SEQUENCE);
    for (size_t row = 0; d_sequence && row < slice->rows; row++) {
        float *d_hidden = slice->hidden + row * slice->units;
        slice->span->add(slice->units, d_hidden,
                         d_sequence + nnt_batch_slice_offset(slice, row, slice->units), d_hidden);
    }
}

static void remake_gates(const nnt_batch_slice *slice)
{
    const nnt_cell_def *cell = slice->job->cell;
    const float *saved = nnt_in(slice->call, NNT_RECURRENCE_GRAD_GATES);
    for (size_t row = 0; row < slice->rows; row++) {
        const float *sums = saved + nnt_batch_slice_offset(slice, row, slice->width);
        float *gates = slice->remade + row * slice->width;
        for (size_t gate = 0; gate < cell->gates; gate++) {
            nnt_cell_activation activation = gate == cell->candidate
                                                 ? slice->attrs->state_activation
                                                 : slice->attrs->gate_activation;
            nnt_cell_activate(slice->span, activation, 1, slice->units, sums + gate * slice->units,
                              gates + gate * slice->units);
        }
    }
}

static void run_backward(nnt_batch_slice *slice)
{
    load_state(slice, NNT_RECURRENCE_GRAD_D_LAST_HIDDEN, slice->hidden);
    load_state(slice, NNT_RECURRENCE_GRAD_D_LAST_CELL, slice->cell);
    for (size_t step = 0; step < slice->steps; step++) {
        slice->time = slice->attrs->reverse ? step : slice->steps - 1 - step;
        add_sequence_grad(slice);
        drop_hidden(slice);
        if (slice->remade)
            remake_gates(slice);
        slice->job->cell->backward(slice);
        nnt_batch_slice_save(slice, NNT_RECURRENCE_D_PROJECTED, slice->gates, slice->width);
    }
    store_state(slice, NNT_RECURRENCE_D_FIRST_HIDDEN, slice->hidden);
    store_state(slice, NNT_RECURRENCE_D_FIRST_CELL, slice->cell);
}

static void run_slice(void *context, size_t task, size_t thread)
{
    const nnt_recurrence_job *job = context;
    char *own = (char *)job->call->workers.scratch + job->packed_bytes + thread * job->thread_bytes;
    nnt_batch_slice slice = {
        .job = job,
        .call = job->call,
        .attrs = job->call->attrs,
        .span = job->call->kernels->span,
        .units = job->units,
        .width = job->width,
        .steps = job->steps,
        .first_sample = task * job->slice_rows,
        .rows = nnt_min(job->slice_rows, job->samples - task * job->slice_rows),
        .gates = (float *)own,
        .matmul_scratch = own + job->slice_bytes,
    };
    slice.hidden = slice.gates + slice.rows * slice.width;
    slice.cell = slice.hidden + slice.rows * slice.units;
    slice.memo = slice.cell + slice.rows * slice.units;
    float *spare = slice.memo + slice.rows * slice.units;
    slice.kept = job->keeps_sums && !job->backward ? spare : slice.gates;
    slice.remade = job->keeps_sums && job->backward ? spare : NULL;
    (job->backward ? run_backward : run_forward)(&slice);
}

void nnt_recurrence_run(const nnt_call *call)
{
    nnt_target target = {.kernels = call->kernels, .threads = nnt_pool_threads(call->workers.pool)};
    nnt_recurrence_job job = plan_job(call->node, &target);
    job.call = call;
    for (size_t i = 0; job.packed && i < NNT_COLUMN_PARTS; i++) {
        const weight_part *part = &job.parts[i];
        if (part->shape.n)
            call->kernels->matmul->pack(&part->shape, part_weight(call, part),
                                        part_packed(call, part));
    }
    nnt_pool_run(call->workers.pool, nnt_div_up(job.samples, job.slice_rows), run_slice, &job);
}
