/* Vector kernels that reduce along a span: inner products and softmax. */
#include <math.h>
#include <stdbool.h>

#include "base/checked.h"
#include "engine/kernels/simd/span.h"
#include "engine/kernels/simd/vec_math.h"

enum {
    /* Independent sums, to hide the latency of each addition. */
    CHAINS = 4,
    CHAINED_FLOATS = CHAINS * VEC_LANES,
    /* Floats are summed over this many elements, then carried into a double. */
    BLOCK_FLOATS = 4096,
};

VEC_INLINE vec add_term(vec sum, size_t lanes, const float *a, const float *b, bool distance)
{
    vec left = vec_load_upto(a, lanes);
    vec right = vec_load_upto(b, lanes);
    vec difference = vec_sub(left, right);
    return distance ? vec_fma(difference, difference, sum) : vec_fma(left, right, sum);
}

VEC_INLINE float sum_block(size_t count, const float *a, const float *b, bool distance)
{
    vec sums[CHAINS] = {vec_zero(), vec_zero(), vec_zero(), vec_zero()};
    size_t i = 0;
    while (i + CHAINED_FLOATS <= count) {
        VEC_UNROLL
        for (int chain = 0; chain < CHAINS; chain++, i += VEC_LANES)
            sums[chain] = add_term(sums[chain], VEC_LANES, &a[i], &b[i], distance);
    }
    vec sum = vec_add(vec_add(sums[0], sums[1]), vec_add(sums[2], sums[3]));
    for (; i < count; i += VEC_LANES)
        sum = add_term(sum, count - i, &a[i], &b[i], distance);
    return vec_sum(sum);
}

VEC_INLINE float sum_terms(size_t count, const float *a, const float *b, bool distance)
{
    double sum = 0;
    for (size_t i = 0; i < count; i += BLOCK_FLOATS)
        sum += sum_block(nnt_min(BLOCK_FLOATS, count - i), &a[i], &b[i], distance);
    return (float)sum;
}

float NNT_ISA_SYMBOL(nnt_dot)(size_t count, const float *a, const float *b)
{
    return sum_terms(count, a, b, false);
}

float NNT_ISA_SYMBOL(nnt_squared_distance)(size_t count, const float *a, const float *b)
{
    return sum_terms(count, a, b, true);
}

/* Lanes past the end become minus infinity, which adds to neither the maximum nor the sum. */
VEC_INLINE vec load_logits(const float *x, size_t lanes)
{
    if (lanes == VEC_LANES)
        return vec_load(x);
    return vec_select(vec_first_lanes(lanes), vec_load_part(x, lanes), vec_broadcast(-INFINITY));
}

/* A NaN may escape the maximum, but not the sum. */
static void softmax_row(size_t count, const float *x, float *y)
{
    vec largest = vec_broadcast(-INFINITY);
    VEC_FOR_EACH(i, lanes, count, largest = vec_max(largest, load_logits(&x[i], lanes)));
    largest = vec_broadcast(vec_largest(largest));

    vec sum = vec_zero();
    VEC_FOR_EACH(i, lanes, count, {
        vec power = vec_exp(vec_sub(load_logits(&x[i], lanes), largest));
        sum = vec_add(sum, power);
        vec_store_upto(&y[i], power, lanes);
    });

    vec scale = vec_broadcast(1 / vec_sum(sum));
    VEC_FOR_EACH(i, lanes, count, {
        vec power = vec_load_upto(&y[i], lanes);
        vec_store_upto(&y[i], vec_mul(power, scale), lanes);
    });
}

void NNT_ISA_SYMBOL(nnt_softmax)(size_t rows, size_t columns, const float *x, float *y)
{
    for (size_t row = 0; row < rows; row++)
        softmax_row(columns, &x[row * columns], &y[row * columns]);
}

void NNT_ISA_SYMBOL(nnt_softmax_grad)(size_t rows, size_t columns, const float *dy, const float *y,
                                      float *dx)
{
    for (size_t row = 0; row < rows; row++, dy += columns, y += columns, dx += columns) {
        vec expected = vec_broadcast(NNT_ISA_SYMBOL(nnt_dot)(columns, dy, y));
        VEC_FOR_EACH(i, lanes, columns, {
            vec excess = vec_sub(vec_load_upto(&dy[i], lanes), expected);
            vec_store_upto(&dx[i], vec_mul(vec_load_upto(&y[i], lanes), excess), lanes);
        });
    }
}
