/* Reference kernels down the columns of [rows, channels]. */
#include <math.h>

#include "engine/kernels/ref/ref.h"

static size_t scratch(size_t rows, size_t channels, size_t threads)
{
    (void)rows;
    (void)channels;
    (void)threads;
    return 0;
}

static double column_sum(size_t rows, size_t channels, const float *column)
{
    double total = 0;
    for (size_t row = 0; row < rows; row++)
        total += column[row * channels];
    return total;
}

static void sum(const nnt_workers *workers, size_t rows, size_t channels, const float *x,
                float *sums)
{
    (void)workers;
    for (size_t c = 0; c < channels; c++)
        sums[c] = (float)column_sum(rows, channels, &x[c]);
}

static void moments(const nnt_workers *workers, size_t rows, size_t channels, const float *x,
                    float *mean, float *variance)
{
    (void)workers;
    for (size_t c = 0; c < channels; c++) {
        double centre = column_sum(rows, channels, &x[c]) / (double)rows;
        double squares = 0;
        for (size_t i = c; i < rows * channels; i += channels)
            squares += (x[i] - centre) * (x[i] - centre);
        mean[c] = (float)centre;
        variance[c] = (float)(squares / (double)rows);
    }
}

static double inverse_deviation(const nnt_batch_norm *norm, size_t channel)
{
    return 1 / sqrt((double)norm->variance[channel] + norm->epsilon);
}

static void normalize(const nnt_workers *workers, const nnt_batch_norm *norm, const float *x,
                      const float *residual, bool relu, float *y)
{
    (void)workers;
    for (size_t c = 0; c < norm->channels; c++) {
        double scale = norm->gamma[c] * inverse_deviation(norm, c);
        for (size_t i = c; i < norm->rows * norm->channels; i += norm->channels) {
            double value = ((double)x[i] - norm->mean[c]) * scale + norm->beta[c];
            if (residual)
                value += residual[i];
            y[i] = relu ? nnt_ref_relu((float)value) : (float)value;
        }
    }
}

/* The gradient of the norm's own output at element `i`. */
static double before_relu(const nnt_batch_norm *norm, const float *dy, const float *x, size_t i)
{
    size_t c = i % norm->channels;
    double scale = norm->gamma[c] * inverse_deviation(norm, c);
    bool passes =
        !norm->beta || (float)(((double)x[i] - norm->mean[c]) * scale + norm->beta[c]) > 0;
    return passes ? dy[i] : dy[i] * 0.0;
}

static void normalize_grad(const nnt_workers *workers, const nnt_batch_norm *norm,
                           bool batch_statistics, const float *dy, const float *x, float *dx,
                           float *dgamma, float *dbeta)
{
    (void)workers;
    size_t count = norm->rows * norm->channels;
    for (size_t c = 0; c < norm->channels; c++) {
        double mean = norm->mean[c];
        double inverse = inverse_deviation(norm, c);
        double total = 0;
        double weighted = 0;
        for (size_t i = c; i < count; i += norm->channels) {
            double gradient = before_relu(norm, dy, x, i);
            total += gradient;
            weighted += gradient * (x[i] - mean) * inverse;
        }

        for (size_t i = c; dx && i < count; i += norm->channels) {
            double gradient = before_relu(norm, dy, x, i);
            if (batch_statistics)
                gradient -= (total + (x[i] - mean) * inverse * weighted) / (double)norm->rows;
            dx[i] = (float)(gradient * norm->gamma[c] * inverse);
        }
        dgamma[c] = (float)weighted;
        dbeta[c] = (float)total;
    }
}

const nnt_channel_kernels nnt_channel_ref = {
    .scratch = scratch,
    .sum = sum,
    .moments = moments,
    .normalize = normalize,
    .normalize_grad = normalize_grad,
};
