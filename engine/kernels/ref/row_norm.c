/* The reference normalisation of rows. */
#include <math.h>

#include "engine/kernels/ref/ref.h"

typedef struct {
    double mean;
    double scale; /* 1 / sqrt(variance + epsilon) */
} row_moments;

static row_moments moments_of(const nnt_row_norm *norm, const float *x)
{
    double sum = 0;
    for (size_t i = 0; norm->centered && i < norm->columns; i++)
        sum += x[i];
    double mean = sum / (double)norm->columns;
    double squares = 0;
    for (size_t i = 0; i < norm->columns; i++)
        squares += (x[i] - mean) * (x[i] - mean);
    return (row_moments){mean, 1 / sqrt(squares / (double)norm->columns + norm->epsilon)};
}

static void forward(const nnt_row_norm *norm, size_t rows, const float *x, float *y)
{
    for (size_t row = 0; row < rows; row++, x += norm->columns, y += norm->columns) {
        row_moments m = moments_of(norm, x);
        for (size_t i = 0; i < norm->columns; i++) {
            double shift = norm->beta ? norm->beta[i] : 0;
            y[i] = (float)((x[i] - m.mean) * m.scale * norm->gamma[i] + shift);
        }
    }
}

static void grad_row(const nnt_row_norm *norm, const float *dy, const float *x, float *dx,
                     float *dgamma, float *dbeta)
{
    row_moments m = moments_of(norm, x);
    double mean_g = 0;
    double mean_gz = 0;
    for (size_t i = 0; i < norm->columns; i++) {
        double z = (x[i] - m.mean) * m.scale;
        double g = (double)dy[i] * norm->gamma[i];
        mean_g += norm->centered ? g / (double)norm->columns : 0;
        mean_gz += g * z / (double)norm->columns;
        dgamma[i] += (float)(dy[i] * z);
        dbeta[i] += dy[i];
    }
    for (size_t i = 0; dx && i < norm->columns; i++) {
        double z = (x[i] - m.mean) * m.scale;
        dx[i] = (float)(m.scale * ((double)dy[i] * norm->gamma[i] - mean_g - z * mean_gz));
    }
}

static void grad(const nnt_row_norm *norm, size_t rows, const float *dy, const float *x, float *dx,
                 float *dgamma, float *dbeta)
{
    for (size_t at = 0; at < rows * norm->columns; at += norm->columns)
        grad_row(norm, dy + at, x + at, dx ? dx + at : NULL, dgamma, dbeta);
}

const nnt_row_norm_kernels nnt_row_norm_ref = {
    .forward = forward,
    .grad = grad,
};
