/* Column sums in one pass over memory. Each slab has its own totals, which are added in order, so
 * the result does not depend on which thread took which. */
#include "engine/kernels/simd/channel_sums.h"
#include "engine/kernels/simd/channel_line.h"

enum {
    /* Runs summed in registers for each trip of the sums through memory. They are far apart, so
     * that each is part of a stream of rising addresses, which the CPU fetches ahead. */
    RUNS_AT_ONCE = 4,
    /* Runs summed as floats before they are carried into the doubles. */
    RUNS_PER_CARRY = 512,
};

typedef struct {
    column_query query;
    tiling tiling;
    column_sum *totals; /* [slabs, channels] */
} sum_job;

typedef struct {
    line norm; /* Its mean is the centre. */
    run_values plain, product;
} run_sums;

VEC_INLINE void add_lanes(column_terms terms, const column_query *q, size_t offset, size_t stride,
                          size_t runs, run_sums *sums, size_t at, size_t lanes)
{
    vec centre = terms == SUM_VALUES ? vec_zero() : vec_load_upto(&sums->norm.mean.at[at], lanes);
    vec plain = vec_zero();
    vec product = vec_zero();
    VEC_UNROLL
    for (size_t run = 0; run < runs; run++) {
        size_t i = offset + run * stride + at;
        vec deviation = vec_sub(vec_load_upto(&q->x[i], lanes), centre);
        vec term = terms >= SUM_GRADIENTS ? vec_load_upto(&q->dy[i], lanes) : deviation;
        if (terms == SUM_RELU_GRADIENTS)
            term = before_relu(term, line_at(&sums->norm, at, &q->x[i], lanes));
        plain = vec_add(plain, term);
        product = vec_fma(term, deviation, product);
    }
    vec_store(&sums->plain.at[at], vec_add(vec_load(&sums->plain.at[at]), plain));
    if (terms != SUM_VALUES)
        vec_store(&sums->product.at[at], vec_add(vec_load(&sums->product.at[at]), product));
}

/* Adds the runs that start from `offset` and before `end`. */
VEC_INLINE void add_runs(column_terms terms, column_query q, tile t, size_t offset, size_t end,
                         run_sums *sums)
{
    size_t whole_runs = (end - offset + t.stride - t.run) / t.stride;
    size_t apart = whole_runs / RUNS_AT_ONCE * t.stride;
    for (size_t first = offset; first < offset + apart; first += t.stride)
        VEC_FOR_EACH(at, lanes, t.run,
                     add_lanes(terms, &q, first, apart, RUNS_AT_ONCE, sums, at, lanes));
    for (offset += RUNS_AT_ONCE * apart; offset < end; offset += t.stride)
        VEC_FOR_EACH(at, lanes, run_length(&t, offset),
                     add_lanes(terms, &q, offset, t.stride, 1, sums, at, lanes));
}

static void carry(const tile *t, const run_sums *sums, column_sum *totals)
{
    for (size_t row = 0; row < t->run; row += t->channels) {
        for (size_t c = 0; c < t->channels; c++) {
            totals[c].plain += sums->plain.at[row + c];
            totals[c].product += sums->product.at[row + c];
        }
    }
}

static void sum_tile(void *context, size_t task, size_t thread)
{
    (void)thread;
    const sum_job *job = context;
    const column_query *q = &job->query;
    tile t = tile_of(&job->tiling, task);
    column_sum *totals = &job->totals[t.slab * q->channels + t.first_channel];
    size_t run_bytes = nnt_round_up(t.run, VEC_LANES) * sizeof(float);
    run_sums sums;

    memset(totals, 0, t.channels * sizeof *totals);
    if (q->terms == SUM_RELU_GRADIENTS)
        line_of_output(&t, q->norm, &sums.norm);
    else if (q->terms != SUM_VALUES)
        spread_along_run(&t, q->centre, &sums.norm.mean);
    for (size_t offset = t.start; offset < t.end; offset += RUNS_PER_CARRY * t.stride) {
        size_t end = nnt_min(t.end, offset + RUNS_PER_CARRY * t.stride);
        memset(sums.plain.at, 0, run_bytes);
        memset(sums.product.at, 0, run_bytes);
        if (q->terms == SUM_VALUES)
            add_runs(SUM_VALUES, *q, t, offset, end, &sums);
        else if (q->terms == SUM_DEVIATIONS)
            add_runs(SUM_DEVIATIONS, *q, t, offset, end, &sums);
        else if (q->terms == SUM_GRADIENTS)
            add_runs(SUM_GRADIENTS, *q, t, offset, end, &sums);
        else
            add_runs(SUM_RELU_GRADIENTS, *q, t, offset, end, &sums);
        carry(&t, &sums, totals);
    }
}

size_t NNT_ISA_SYMBOL(nnt_column_sums_scratch)(size_t rows, size_t channels, size_t threads)
{
    return nnt_max(tiling_of(rows, channels, threads).slabs, 1) * channels * sizeof(column_sum);
}

const column_sum *NNT_ISA_SYMBOL(nnt_column_sums)(const nnt_workers *workers,
                                                  const column_query *query)
{
    size_t channels = query->channels;
    column_sum *totals = workers->scratch;
    sum_job job = {
        .query = *query,
        .tiling = tiling_of(query->rows, channels, nnt_pool_threads(workers->pool)),
        .totals = totals,
    };

    if (query->rows == 0)
        memset(totals, 0, channels * sizeof *totals);
    nnt_pool_run(workers->pool, tile_count(&job.tiling), sum_tile, &job);
    for (size_t slab = 1; slab < job.tiling.slabs; slab++) {
        for (size_t c = 0; c < channels; c++) {
            totals[c].plain += totals[slab * channels + c].plain;
            totals[c].product += totals[slab * channels + c].product;
        }
    }
    return totals;
}
