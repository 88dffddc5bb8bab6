/* Exponentials on vectors, within a few units in the last place. All of them keep a NaN.
 *
 * With x = n ln 2 + r and |r| <= ln 2 / 2, e^x is 2^n e^r, and the Taylor series of e^r is exact to
 * a float's precision by its r^7 term. */
#pragma once

#include "engine/kernels/simd/vec.h"

enum {
    FLOAT_MANTISSA_BITS = 23,
    FLOAT_EXPONENT_BIAS = 127,
};

VEC_INLINE vec vec_clamp(vec x, float low, float high)
{
    return vec_min(vec_broadcast(high), vec_max(vec_broadcast(low), x));
}

/* Returns e^r - 1, and leaves n + `bias` in the low bits of `*exponent`. */
VEC_INLINE vec vec_exp_reduced(vec x, float bias, ivec *exponent)
{
    /* A float of this size has no fraction, so adding it rounds to an integer. */
    vec rounder = vec_broadcast(0x1.8p23F + bias);
    vec rounded = vec_fma(x, vec_broadcast(1.44269504F), rounder);
    vec n = vec_sub(rounded, rounder);
    *exponent = vec_bits(rounded);

    /* ln 2 in two parts, the first so short that its product with n is exact. */
    vec r = vec_fnma(n, vec_broadcast(0x1.62e4p-1F), x);
    r = vec_fnma(n, vec_broadcast(0x1.7f7d1cp-20F), r);

    vec series = vec_fma(r, vec_broadcast(1.0F / 5040), vec_broadcast(1.0F / 720));
    series = vec_fma(r, series, vec_broadcast(1.0F / 120));
    series = vec_fma(r, series, vec_broadcast(1.0F / 24));
    series = vec_fma(r, series, vec_broadcast(1.0F / 6));
    series = vec_fma(r, series, vec_broadcast(1.0F / 2));
    return vec_fma(vec_mul(r, r), series, r);
}

VEC_INLINE vec vec_power_of_two(ivec biased_exponent)
{
    return vec_from_bits(ivec_shift_left(biased_exponent, FLOAT_MANTISSA_BITS));
}

/* Like expf, this gives zero and infinity beyond the range of a float. */
VEC_INLINE vec vec_exp(vec x)
{
    ivec exponent;
    vec fraction = vec_exp_reduced(vec_clamp(x, -104, 89), 2 * FLOAT_EXPONENT_BIAS, &exponent);

    /* 2^n need not fit in a float, but each of its halves does. */
    vec lower = vec_power_of_two(ivec_shift_right(exponent, 1));
    vec upper = vec_power_of_two(ivec_shift_right(ivec_add(exponent, ivec_broadcast(1)), 1));
    return vec_mul(vec_fma(fraction, lower, lower), upper);
}

/* e^x for x up to 0, in two thirds of the operations: 2^n fits in a float, or is zero below -87.7,
 * and a polynomial fitted to e^r needs two terms fewer than the series. */
VEC_INLINE vec vec_exp_of_negative(vec x)
{
    x = vec_max(vec_broadcast(-88), x);
    vec rounder = vec_broadcast(0x1.8p23F + FLOAT_EXPONENT_BIAS);
    vec rounded = vec_fma(x, vec_broadcast(1.44269504F), rounder);
    vec r = vec_fnma(vec_sub(rounded, rounder), vec_broadcast(0.693147181F), x);

    vec power = vec_fma(r, vec_broadcast(0.008290315F), vec_broadcast(0.04189793F));
    power = vec_fma(r, power, vec_broadcast(0.1666764F));
    power = vec_fma(r, power, vec_broadcast(0.4999915F));
    power = vec_fma(r, power, vec_broadcast(0.9999997F));
    power = vec_fma(r, power, vec_broadcast(1));
    return vec_mul(power, vec_power_of_two(vec_bits(rounded)));
}

VEC_INLINE vec vec_sigmoid(vec x)
{
    vec one = vec_broadcast(1);
    return vec_div(one, vec_add(one, vec_exp(vec_sub(vec_zero(), x))));
}

/* m / (m + 2) with m = e^2x - 1, formed so that nothing cancels near zero. */
VEC_INLINE vec vec_tanh(vec x)
{
    ivec exponent;
    vec fraction =
        vec_exp_reduced(vec_clamp(vec_add(x, x), -20, 20), FLOAT_EXPONENT_BIAS, &exponent);
    vec power = vec_power_of_two(exponent);
    vec m = vec_fma(power, fraction, vec_sub(power, vec_broadcast(1)));
    return vec_div(m, vec_add(m, vec_broadcast(2)));
}
