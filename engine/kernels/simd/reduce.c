/* Vector kernels that sum along a span. */
#include <stdbool.h>

#include "base/checked.h"
#include "engine/kernels/simd/span.h"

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
