/* Winograd's transforms along one axis (Lavin and Gray, "Fast Algorithms for Convolutional Neural
 * Networks"). Only winograd_transform.c includes this.
 *
 * F(4, 3) evaluates at 0, r, -r, s, -s and infinity, where s = sqrt(2) and r = 1 / s. The usual 1
 * and 2 would take as many operations and lose more digits, since their powers spread further. */
#pragma once

#include "engine/kernels/simd/vec.h"

#define POINT_R 0.70710678118654752F
#define POINT_S 1.41421356237309505F
/* One over the product of a point's distances from the other finite points. */
#define WEIGHT_R (-2.0F / 3)
#define WEIGHT_S (1.0F / 6)

VEC_INLINE vec scaled(float factor, vec v)
{
    return vec_mul(vec_broadcast(factor), v);
}

VEC_INLINE vec plus_scaled(vec sum, float factor, vec v)
{
    return vec_fma(vec_broadcast(factor), v, sum);
}

/* A polynomial's values at a point and at its negative, from its even and odd parts. */
VEC_INLINE void both_signs(vec even, float factor, vec odd, vec *out)
{
    out[0] = vec_fma(vec_broadcast(factor), odd, even);
    out[1] = vec_fnma(vec_broadcast(factor), odd, even);
}

VEC_INLINE void f43_input(const vec *in, vec *out)
{
    out[0] = plus_scaled(vec_add(in[0], in[4]), -2.5F, in[2]);
    both_signs(plus_scaled(in[4], -2, in[2]), POINT_R, plus_scaled(in[3], -2, in[1]), out + 1);
    both_signs(plus_scaled(in[4], -0.5F, in[2]), POINT_S, plus_scaled(in[3], -0.5F, in[1]),
               out + 3);
    out[5] = plus_scaled(vec_add(in[1], in[5]), -2.5F, in[3]);
}

VEC_INLINE void f43_filter(const vec *in, vec *out)
{
    out[0] = in[0];
    both_signs(scaled(WEIGHT_R, plus_scaled(in[0], 0.5F, in[2])), WEIGHT_R * POINT_R, in[1],
               out + 1);
    both_signs(scaled(WEIGHT_S, plus_scaled(in[0], 2, in[2])), WEIGHT_S * POINT_S, in[1], out + 3);
    out[5] = in[2];
}

VEC_INLINE void f43_filter_transposed(const vec *in, vec *out)
{
    vec even_r = scaled(WEIGHT_R, vec_add(in[1], in[2]));
    vec even_s = scaled(WEIGHT_S, vec_add(in[3], in[4]));
    vec odd_r = scaled(WEIGHT_R * POINT_R, vec_sub(in[1], in[2]));
    out[0] = vec_add(vec_add(in[0], even_r), even_s);
    out[1] = plus_scaled(odd_r, WEIGHT_S * POINT_S, vec_sub(in[3], in[4]));
    out[2] = plus_scaled(plus_scaled(in[5], 0.5F, even_r), 2, even_s);
}

VEC_INLINE void f43_output(const vec *in, vec *out)
{
    vec even_r = vec_add(in[1], in[2]);
    vec even_s = vec_add(in[3], in[4]);
    vec odd_r = scaled(POINT_R, vec_sub(in[1], in[2]));
    vec odd_s = scaled(POINT_S, vec_sub(in[3], in[4]));
    out[0] = vec_add(vec_add(in[0], even_r), even_s);
    out[1] = vec_add(odd_r, odd_s);
    out[2] = plus_scaled(scaled(0.5F, even_r), 2, even_s);
    out[3] = plus_scaled(plus_scaled(in[5], 0.5F, odd_r), 2, odd_s);
}

VEC_INLINE void f43_output_transposed(const vec *in, vec *out)
{
    out[0] = in[0];
    both_signs(plus_scaled(in[0], 0.5F, in[2]), POINT_R, plus_scaled(in[1], 0.5F, in[3]), out + 1);
    both_signs(plus_scaled(in[0], 2, in[2]), POINT_S, plus_scaled(in[1], 2, in[3]), out + 3);
    out[5] = in[3];
}

/* Two inputs between zeros give y0 = w1 x0 + w2 x1 and y1 = w0 x0 + w1 x1. Both contain
 * w1 (x0 + x1), which leaves (w2 - w1) x1 for the first and (w0 - w1) x0 for the second. */

VEC_INLINE void pair_input(const vec *in, vec *out)
{
    out[0] = vec_add(in[0], in[1]);
    out[1] = in[1];
    out[2] = in[0];
}

VEC_INLINE void pair_filter(const vec *in, vec *out)
{
    out[0] = in[1];
    out[1] = vec_sub(in[2], in[1]);
    out[2] = vec_sub(in[0], in[1]);
}

VEC_INLINE void pair_filter_transposed(const vec *in, vec *out)
{
    out[0] = in[2];
    out[1] = vec_sub(vec_sub(in[0], in[1]), in[2]);
    out[2] = in[1];
}

VEC_INLINE void pair_output(const vec *in, vec *out)
{
    out[0] = vec_add(in[0], in[1]);
    out[1] = vec_add(in[0], in[2]);
}

VEC_INLINE void pair_output_transposed(const vec *in, vec *out)
{
    out[0] = vec_add(in[0], in[1]);
    out[1] = in[0];
    out[2] = in[1];
}
