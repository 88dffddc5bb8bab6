/* Vector kernels for bias gradients and batch normalisation. channel_tiles.h has the blocking. */
#include <math.h>

#include "engine/kernels/simd/channel_line.h"
#include "engine/kernels/simd/channel_sums.h"
#include "engine/kernels/simd/groups.h"

enum {
    ROWS_TO_GUESS_MEAN = 16
};

static void sum(const nnt_workers *workers, size_t rows, size_t channels, const float *x,
                float *sums)
{
    column_query query = {.terms = SUM_VALUES, .rows = rows, .channels = channels, .x = x};
    const column_sum *totals = NNT_ISA_SYMBOL(nnt_column_sums)(workers, &query);
    for (size_t c = 0; c < channels; c++)
        sums[c] = (float)totals[c].plain;
}

static void guess_mean(size_t rows, size_t channels, const float *x, float *mean)
{
    size_t samples = nnt_min(rows, ROWS_TO_GUESS_MEAN);
    /* Odd, so as not to land on the same corner of every image. */
    size_t step = samples ? (rows / samples - 1) | 1 : 0;
    VEC_FOR_EACH(c, lanes, channels, {
        vec total = vec_zero();
        for (size_t i = 0; i < samples; i++)
            total = vec_add(total, vec_load_upto(&x[i * step * channels + c], lanes));
        vec_store_upto(&mean[c], vec_div(total, vec_broadcast((float)samples)), lanes);
    });
}

/* Squares taken about a guess at the mean do not cancel as raw squares do, and need no second pass
 * over x as those about the true mean would. */
static void moments(const nnt_workers *workers, size_t rows, size_t channels, const float *x,
                    float *mean, float *variance)
{
    guess_mean(rows, channels, x, mean);
    column_query query = {
        .terms = SUM_DEVIATIONS, .rows = rows, .channels = channels, .x = x, .centre = mean};
    const column_sum *totals = NNT_ISA_SYMBOL(nnt_column_sums)(workers, &query);

    double per_row = 1 / (double)rows;
    for (size_t c = 0; c < channels; c++) {
        double miss = totals[c].plain * per_row;
        double spread = totals[c].product * per_row - miss * miss;
        mean[c] = (float)(mean[c] + miss);
        variance[c] = spread < 0 ? 0 : (float)spread;
    }
}

typedef struct {
    nnt_batch_norm norm;
    tiling tiling;
    const float *x, *residual;
    bool relu;
    float *y;
} normalize_job;

static void normalize_tile(void *context, size_t task, size_t thread)
{
    (void)thread;
    const normalize_job job = *(const normalize_job *)context;
    tile t = tile_of(&job.tiling, task);
    line l;

    line_of_output(&t, &job.norm, &l);
    for (size_t offset = t.start; offset < t.end; offset += t.stride) {
        VEC_FOR_EACH(at, lanes, run_length(&t, offset), {
            vec y = line_at(&l, at, &job.x[offset + at], lanes);
            if (job.residual)
                y = vec_add(y, vec_load_upto(&job.residual[offset + at], lanes));
            vec_store_upto(&job.y[offset + at], job.relu ? vec_relu(y) : y, lanes);
        });
    }
}

static void normalize(const nnt_workers *workers, const nnt_batch_norm *norm, const float *x,
                      const float *residual, bool relu, float *y)
{
    normalize_job job = {
        .norm = *norm,
        .tiling = tiling_of(norm->rows, norm->channels, nnt_pool_threads(workers->pool)),
        .x = x,
        .residual = residual,
        .relu = relu,
        .y = y,
    };
    nnt_pool_run(workers->pool, tile_count(&job.tiling), normalize_tile, &job);
}

typedef struct {
    nnt_batch_norm norm;
    tiling tiling;
    bool batch_statistics;
    const float *dy, *x, *dgamma, *dbeta;
    float *dx;
} grad_job;

/* What reaches x through the statistics: -scale (dbeta + dgamma (x - mean) / deviation) / rows. */
static void line_through_statistics(const grad_job *job, const tile *t, const run_values *scale,
                                    line *l)
{
    vec per_row = vec_broadcast(-1 / (float)job->norm.rows);
    VEC_FOR_EACH(i, lanes, t->channels, {
        size_t c = t->first_channel + i;
        vec share = vec_mul(vec_load_upto(&scale->at[i], lanes), per_row);
        vec pull = vec_mul(share, vec_load_upto(&job->dgamma[c], lanes));
        vec_store(&l->slope.at[i], vec_mul(pull, inverse_deviation(&job->norm, c, lanes)));
        vec_store(&l->offset.at[i], vec_mul(share, vec_load_upto(&job->dbeta[c], lanes)));
    });
    repeat_along_run(t, &l->slope);
    repeat_along_run(t, &l->offset);
    spread_along_run(t, job->norm.mean, &l->mean);
}

static void grad_tile(void *context, size_t task, size_t thread)
{
    (void)thread;
    const grad_job job = *(const grad_job *)context;
    tile t = tile_of(&job.tiling, task);
    line output;
    line through;

    if (job.norm.beta)
        line_of_output(&t, &job.norm, &output);
    else
        spread_scale(&t, &job.norm, &output.slope);
    if (job.batch_statistics)
        line_through_statistics(&job, &t, &output.slope, &through);
    for (size_t offset = t.start; offset < t.end; offset += t.stride) {
        VEC_FOR_EACH(at, lanes, run_length(&t, offset), {
            size_t i = offset + at;
            vec dy = vec_load_upto(&job.dy[i], lanes);
            if (job.norm.beta)
                dy = before_relu(dy, line_at(&output, at, &job.x[i], lanes));
            vec dx = job.batch_statistics ? line_at(&through, at, &job.x[i], lanes) : vec_zero();
            dx = vec_fma(dy, vec_load_upto(&output.slope.at[at], lanes), dx);
            vec_store_upto(&job.dx[i], dx, lanes);
        });
    }
}

static void normalize_grad(const nnt_workers *workers, const nnt_batch_norm *norm,
                           bool batch_statistics, const float *dy, const float *x, float *dx,
                           float *dgamma, float *dbeta)
{
    column_query query = {
        .terms = norm->beta ? SUM_RELU_GRADIENTS : SUM_GRADIENTS,
        .rows = norm->rows,
        .channels = norm->channels,
        .x = x,
        .centre = norm->mean,
        .dy = dy,
        .norm = norm,
    };
    const column_sum *totals = NNT_ISA_SYMBOL(nnt_column_sums)(workers, &query);
    for (size_t c = 0; c < norm->channels; c++) {
        dgamma[c] = (float)totals[c].product / sqrtf(norm->variance[c] + norm->epsilon);
        dbeta[c] = (float)totals[c].plain;
    }
    if (!dx)
        return;

    grad_job job = {
        .norm = *norm,
        .tiling = tiling_of(norm->rows, norm->channels, nnt_pool_threads(workers->pool)),
        .batch_statistics = batch_statistics,
        .dy = dy,
        .x = x,
        .dgamma = dgamma,
        .dbeta = dbeta,
        .dx = dx,
    };
    nnt_pool_run(workers->pool, tile_count(&job.tiling), grad_tile, &job);
}

const nnt_channel_kernels NNT_ISA_SYMBOL(nnt_channel) = {
    .scratch = NNT_ISA_SYMBOL(nnt_column_sums_scratch),
    .sum = sum,
    .moments = moments,
    .normalize = normalize,
    .normalize_grad = normalize_grad,
};
