/* Normalises rows. A row is read several times, from cache after the first, so the gradient finds
 * the moments again rather than have them stored. */
#include <math.h>

#include "base/checked.h"
#include "engine/kernels/simd/groups.h"

/* Each step on a row waits for a sum across lanes. Taking every step for several rows in turn
 * lets those waits overlap, which matters because rows are often only a few vectors long. */
enum {
    BLOCK_ROWS = 4
};

typedef struct {
    float mean;
    float scale; /* 1 / sqrt(variance + epsilon) */
} row_moments;

static float row_mean(size_t columns, const float *x)
{
    vec sum = vec_zero();
    VEC_FOR_EACH(at, lanes, columns, sum = vec_add(sum, vec_load_upto(x + at, lanes)));
    return vec_sum(sum) / (float)columns;
}

/* Lanes past the end of the row are zero. */
VEC_INLINE vec deviation(const float *x, vec mean, size_t lanes)
{
    vec difference = vec_sub(vec_load_upto(x, lanes), mean);
    if (lanes == VEC_LANES)
        return difference;
    return vec_select(vec_first_lanes(lanes), difference, vec_zero());
}

static float row_variance(size_t columns, const float *x, float mean)
{
    vec means = vec_broadcast(mean);
    vec sum = vec_zero();
    VEC_FOR_EACH(at, lanes, columns, {
        vec d = deviation(x + at, means, lanes);
        sum = vec_fma(d, d, sum);
    });
    return vec_sum(sum) / (float)columns;
}

static void find_moments(const nnt_row_norm *norm, size_t rows, const float *x, row_moments *out)
{
    size_t columns = norm->columns;
    for (size_t row = 0; row < rows; row++)
        out[row].mean = norm->centered ? row_mean(columns, x + row * columns) : 0;
    for (size_t row = 0; row < rows; row++) {
        float variance = row_variance(columns, x + row * columns, out[row].mean);
        out[row].scale = 1 / sqrtf(variance + norm->epsilon);
    }
}

static void normalize_row(const nnt_row_norm *norm, row_moments moments, const float *x, float *y)
{
    const float *gamma = norm->gamma;
    const float *beta = norm->beta;
    vec mean = vec_broadcast(moments.mean);
    vec scale = vec_broadcast(moments.scale);
    VEC_FOR_EACH(at, lanes, norm->columns, {
        vec z = vec_mul(deviation(x + at, mean, lanes), scale);
        vec shift = beta ? vec_load_upto(beta + at, lanes) : vec_zero();
        vec_store_upto(y + at, vec_fma(z, vec_load_upto(gamma + at, lanes), shift), lanes);
    });
}

static void forward(const nnt_row_norm *norm, size_t rows, const float *x, float *y)
{
    for (size_t first = 0; first < rows; first += BLOCK_ROWS) {
        size_t count = nnt_min(BLOCK_ROWS, rows - first);
        row_moments moments[BLOCK_ROWS];
        find_moments(norm, count, x + first * norm->columns, moments);
        for (size_t row = 0; row < count; row++) {
            size_t at = (first + row) * norm->columns;
            normalize_row(norm, moments[row], x + at, y + at);
        }
    }
}

/* With z the normalised row and g = gamma dy:  dx = scale (g - mean(g) - z mean(g z)). */
typedef struct {
    float g, gz;
} gradient_means;

static gradient_means accumulate_row(const nnt_row_norm *norm, row_moments moments, const float *dy,
                                     const float *x, float *dgamma, float *dbeta)
{
    const float *gamma = norm->gamma;
    vec mean = vec_broadcast(moments.mean);
    vec scale = vec_broadcast(moments.scale);
    vec sum_g = vec_zero();
    vec sum_gz = vec_zero();
    VEC_FOR_EACH(at, lanes, norm->columns, {
        vec z = vec_mul(deviation(x + at, mean, lanes), scale);
        vec d = vec_load_upto(dy + at, lanes);
        vec g = vec_mul(d, vec_load_upto(gamma + at, lanes));
        sum_g = vec_add(sum_g, g);
        sum_gz = vec_fma(g, z, sum_gz);
        vec_store_upto(dgamma + at, vec_fma(d, z, vec_load_upto(dgamma + at, lanes)), lanes);
        vec_store_upto(dbeta + at, vec_add(d, vec_load_upto(dbeta + at, lanes)), lanes);
    });
    float columns = (float)norm->columns;
    return (gradient_means){norm->centered ? vec_sum(sum_g) / columns : 0,
                            vec_sum(sum_gz) / columns};
}

static void input_grad_row(const nnt_row_norm *norm, row_moments moments, gradient_means means,
                           const float *dy, const float *x, float *dx)
{
    const float *gamma = norm->gamma;
    vec mean = vec_broadcast(moments.mean);
    vec scale = vec_broadcast(moments.scale);
    vec minus_mean_g = vec_broadcast(-means.g);
    vec slope = vec_broadcast(means.gz * moments.scale);
    VEC_FOR_EACH(at, lanes, norm->columns, {
        vec g =
            vec_fma(vec_load_upto(dy + at, lanes), vec_load_upto(gamma + at, lanes), minus_mean_g);
        g = vec_fnma(deviation(x + at, mean, lanes), slope, g);
        vec_store_upto(dx + at, vec_mul(g, scale), lanes);
    });
}

static void grad(const nnt_row_norm *norm, size_t rows, const float *dy, const float *x, float *dx,
                 float *dgamma, float *dbeta)
{
    for (size_t first = 0; first < rows; first += BLOCK_ROWS) {
        size_t count = nnt_min(BLOCK_ROWS, rows - first);
        row_moments moments[BLOCK_ROWS];
        gradient_means means[BLOCK_ROWS];
        find_moments(norm, count, x + first * norm->columns, moments);
        for (size_t row = 0; row < count; row++) {
            size_t at = (first + row) * norm->columns;
            means[row] = accumulate_row(norm, moments[row], dy + at, x + at, dgamma, dbeta);
        }
        for (size_t row = 0; dx && row < count; row++) {
            size_t at = (first + row) * norm->columns;
            input_grad_row(norm, moments[row], means[row], dy + at, x + at, dx + at);
        }
    }
}

const nnt_row_norm_kernels NNT_ISA_SYMBOL(nnt_row_norm) = {
    .forward = forward,
    .grad = grad,
};
