/* Norms over rows. kernels.h states the rules for all kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* y = gamma (x - mean) / sqrt(variance + epsilon) + beta, with the mean and biased variance of each
 * row of [rows, columns]. */
typedef struct {
    size_t columns;
    float epsilon;
    bool centered;             /* Without it the mean is taken to be zero. */
    const float *gamma, *beta; /* `beta` may be NULL. */
} nnt_row_norm;

/* Kernels on the calling thread. `y` may be `x`, and `dx` may be `dy` or NULL. */
typedef struct {
    void (*forward)(const nnt_row_norm *norm, size_t rows, const float *x, float *y);
    /* Adds to `dgamma` and `dbeta`. */
    void (*grad)(const nnt_row_norm *norm, size_t rows, const float *dy, const float *x, float *dx,
                 float *dgamma, float *dbeta);
} nnt_row_norm_kernels;
