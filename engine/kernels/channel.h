/* Sums and norms over channels. kernels.h states the rules for all kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/kernels/pool.h"

/* y = gamma (x - mean) / sqrt(variance + epsilon) + beta, on [rows, channels]. */
typedef struct {
    size_t rows, channels;
    float epsilon;
    const float *mean, *variance, *gamma, *beta;
} nnt_batch_norm;

/* Kernels down the columns of [rows, channels]. `y` may be `x` or `residual`; `dx` may be `dy`. */
typedef struct {
    size_t (*scratch)(size_t rows, size_t channels, size_t threads);
    void (*sum)(const nnt_workers *workers, size_t rows, size_t channels, const float *x,
                float *sums);
    /* The variance is biased, and stays accurate when the mean is far from zero. */
    void (*moments)(const nnt_workers *workers, size_t rows, size_t channels, const float *x,
                    float *mean, float *variance);
    /* Normalises, adds `residual` unless it is NULL, then applies relu if asked. */
    void (*normalize)(const nnt_workers *workers, const nnt_batch_norm *norm, const float *x,
                      const float *residual, bool relu, float *y);
    /* With `batch_statistics`, mean and variance are those of x, and the gradient passes through
     * them. `dx` may be NULL. So may `norm->beta`; if it is not, a relu followed the norm, with no
     * residual between them, and `dy` is the gradient of that relu's output. */
    void (*normalize_grad)(const nnt_workers *workers, const nnt_batch_norm *norm,
                           bool batch_statistics, const float *dy, const float *x, float *dx,
                           float *dgamma, float *dbeta);
} nnt_channel_kernels;
