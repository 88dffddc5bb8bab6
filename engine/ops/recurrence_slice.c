/* Takes slices of the batch through time. Samples never meet, so each task runs all the steps of
 * its slice with no barrier. But then every thread reads the whole weight at every step, and too
 * few samples do not pay for that: they form one slice, and the threads share each of its products.
 */
#include "engine/ops/recurrence_slice.h"

#include <string.h>

#include "base/checked.h"
#include "engine/ops/recurrence_weight.h"

enum {
    /* Enough to pay for reading the weight, and few enough to share the cache with it. */
    MAX_SLICE_ROWS = 48,
    /* Fewer take as long. */
    MIN_TILE_ROWS = 4,
    /* What a core's own cache holds of a weight. */
    MAX_CACHED_FLOATS = 96 * 1024,
    /* A product with a smaller weight is over before a second thread could help. */
    MIN_SHARED_FLOATS = 64 * 1024,
    /* A larger weight is held twice, as it is and packed, only if the gates are larger still. */
    MAX_PACKED_FLOATS = 1024 * 1024,
    CACHE_LINE_BYTES = 64,
};

/* Scratch holds the packed parts, and then for each thread that takes slices, a slice and the
 * scratch of its products. */
struct nnt_recurrence_job {
    const nnt_call *call;
    const nnt_cell_def *cell;
    const nnt_fused_cell *fused; /* NULL unless it fits the activations. */
    bool backward;
    bool keeps_sums;
    bool shares_products;
    size_t samples, steps, units, width;
    size_t slice_rows;
    size_t n_parts;
    nnt_state_weight parts[NNT_COLUMN_PARTS];
    size_t packed_bytes, slice_bytes, thread_bytes;
};

static size_t first_column(const nnt_recurrence_job *job, nnt_column_part part)
{
    return part == NNT_MAIN_COLUMNS ? 0 : job->width - job->cell->late_gates * job->units;
}

static nnt_matmul part_shape(const nnt_recurrence_job *job, nnt_column_part part)
{
    size_t late = job->cell->late_gates * job->units;
    size_t columns = part == NNT_MAIN_COLUMNS ? job->width - late : late;
    nnt_matmul shape = {.m = job->slice_rows, .b_stride = job->width};
    shape.n = job->backward ? job->units : columns;
    shape.k = job->backward ? columns : job->units;
    shape.a_stride = job->backward ? job->width : job->units;
    shape.c_stride = job->backward ? job->units : job->width;
    shape.transpose_b = job->backward;
    shape.accumulate = job->backward && part == NNT_MAIN_COLUMNS && job->cell->direct_path;
    return shape;
}

/* The farther away a weight lies, the more rows a thread needs to hide reading it. */
static size_t min_slice_rows(size_t weight_floats)
{
    if (weight_floats > MAX_PACKED_FLOATS)
        return MAX_SLICE_ROWS / 2;
    return weight_floats > MAX_CACHED_FLOATS ? MIN_TILE_ROWS : 1;
}

static void plan_slices(nnt_recurrence_job *job, size_t threads)
{
    size_t weight_floats = job->units * job->width;
    size_t min_rows = min_slice_rows(weight_floats);
    job->shares_products =
        threads > 1 && weight_floats >= MIN_SHARED_FLOATS && job->samples < threads * min_rows;

    size_t slices = nnt_round_up(nnt_div_up(job->samples, MAX_SLICE_ROWS), threads);
    job->slice_rows = job->shares_products ? job->samples : nnt_div_up(job->samples, slices);
    size_t gate_matrices = job->keeps_sums ? 2 : 1;
    size_t slice_floats = job->slice_rows * (gate_matrices * job->width + 3 * job->units);
    job->slice_bytes = nnt_round_up(slice_floats * sizeof(float), CACHE_LINE_BYTES);
}

static void plan_parts(nnt_recurrence_job *job, const nnt_target *target)
{
    size_t max_floats = nnt_max(MAX_PACKED_FLOATS, job->samples * job->steps * job->width);
    /* A single row is multiplied faster by the weight as it lies. */
    bool packed = job->steps > 1 && job->slice_rows > 1 && job->units * job->width <= max_floats;
    job->n_parts = job->cell->late_gates ? NNT_COLUMN_PARTS : 1;
    for (size_t i = 0; i < job->n_parts; i++) {
        nnt_state_weight *part = &job->parts[i];
        *part = (nnt_state_weight){
            .matmul = target->kernels->matmul,
            .shape = part_shape(job, (nnt_column_part)i),
            .threads = job->shares_products ? target->threads : 1,
            .packed = packed,
        };
        job->packed_bytes += nnt_state_weight_packed_bytes(part);
        job->thread_bytes =
            nnt_max(job->thread_bytes, job->slice_bytes + nnt_state_weight_scratch(part));
    }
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
    if (attrs->gate_activation == NNT_CELL_SIGMOID && attrs->state_activation == NNT_CELL_TANH)
        job.fused = job.cell->fused;
    plan_slices(&job, target->threads);
    plan_parts(&job, target);
    return job;
}

size_t nnt_recurrence_scratch(const nnt_node *node, const nnt_target *target)
{
    nnt_recurrence_job job = plan_job(node, target);
    return job.packed_bytes + (job.shares_products ? 1 : target->threads) * job.thread_bytes;
}

void nnt_batch_slice_multiply(const nnt_batch_slice *slice, nnt_column_part part,
                              const float *state)
{
    size_t first = first_column(slice->job, part);
    const float *bias = nnt_in(slice->call, NNT_RECURRENCE_BIAS);
    nnt_state_weight_multiply(&slice->job->parts[part], &slice->workers, slice->rows, state,
                              bias ? bias + first : NULL, slice->gates + first);
}

void nnt_batch_slice_multiply_back(const nnt_batch_slice *slice, nnt_column_part part,
                                   float *d_state)
{
    bool unread = part == NNT_MAIN_COLUMNS && slice->next == 0 &&
                  !nnt_out(slice->call, NNT_RECURRENCE_D_FIRST_HIDDEN);
    if (!unread)
        nnt_state_weight_multiply(&slice->job->parts[part], &slice->workers, slice->rows,
                                  slice->gates + first_column(slice->job, part), NULL, d_state);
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

static void go_to_step(nnt_batch_slice *slice, size_t step)
{
    bool descending = slice->attrs->reverse != slice->job->backward;
    slice->time = descending ? slice->steps - 1 - step : step;
    slice->next = descending ? -1 : 1;
    if (step + 1 == slice->steps)
        slice->next = 0;
}

static void unfused_forward(const nnt_batch_slice *slice)
{
    slice->job->cell->forward(slice);
    nnt_batch_slice_save(slice, NNT_RECURRENCE_GATES, slice->kept, slice->width);
    nnt_batch_slice_save(slice, NNT_RECURRENCE_MEMO, slice->memo, slice->units);
}

static void run_forward(nnt_batch_slice *slice)
{
    load_state(slice, NNT_RECURRENCE_FIRST_HIDDEN, slice->hidden);
    load_state(slice, NNT_RECURRENCE_FIRST_CELL, slice->cell);
    for (size_t step = 0; step < slice->steps; step++) {
        go_to_step(slice, step);
        nnt_batch_slice_save(slice, NNT_RECURRENCE_PREVIOUS, slice->hidden, slice->units);
        (slice->job->fused ? slice->job->fused->forward : unfused_forward)(slice);
        drop_hidden(slice);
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

static void unfused_backward(const nnt_batch_slice *slice)
{
    if (slice->remade)
        remake_gates(slice);
    slice->job->cell->backward(slice);
    nnt_batch_slice_save(slice, NNT_RECURRENCE_D_PROJECTED, slice->gates, slice->width);
}

static void run_backward(nnt_batch_slice *slice)
{
    load_state(slice, NNT_RECURRENCE_GRAD_D_LAST_HIDDEN, slice->hidden);
    load_state(slice, NNT_RECURRENCE_GRAD_D_LAST_CELL, slice->cell);
    for (size_t step = 0; step < slice->steps; step++) {
        go_to_step(slice, step);
        add_sequence_grad(slice);
        drop_hidden(slice);
        (slice->job->fused ? slice->job->fused->backward : unfused_backward)(slice);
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
        .workers = {job->shares_products ? job->call->workers.pool : NULL, own + job->slice_bytes},
    };
    slice.hidden = slice.gates + slice.rows * slice.width;
    slice.cell = slice.hidden + slice.rows * slice.units;
    slice.memo = slice.cell + slice.rows * slice.units;
    float *spare = slice.memo + slice.rows * slice.units;
    slice.kept = job->keeps_sums && !job->backward ? spare : slice.gates;
    slice.remade = job->keeps_sums && job->backward ? spare : NULL;
    (job->backward ? run_backward : run_forward)(&slice);
}

static void pack_parts(nnt_recurrence_job *job)
{
    char *packed = job->call->workers.scratch;
    for (size_t i = 0; i < job->n_parts; i++) {
        nnt_state_weight *part = &job->parts[i];
        part->values =
            nnt_in(job->call, NNT_RECURRENCE_WEIGHT) + first_column(job, (nnt_column_part)i);
        part->packed_values = packed;
        packed += nnt_state_weight_packed_bytes(part);
        nnt_state_weight_pack(part, job->call->workers.pool);
    }
}

void nnt_recurrence_run(const nnt_call *call)
{
    nnt_target target = {.kernels = call->kernels, .threads = nnt_pool_threads(call->workers.pool)};
    nnt_recurrence_job job = plan_job(call->node, &target);
    job.call = call;
    pack_parts(&job);
    if (job.shares_products)
        run_slice(&job, 0, 0);
    else
        nnt_pool_run(call->workers.pool, nnt_div_up(job.samples, job.slice_rows), run_slice, &job);
}
