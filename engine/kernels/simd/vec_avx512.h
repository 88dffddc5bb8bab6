/* The operations of vec.h in AVX-512F. Include vec.h instead of this. */
#pragma once

#include <immintrin.h>

#define VEC_LANES 16
#define VEC_REGISTERS 32

typedef __m512 vec;
typedef __m512i ivec;
typedef __mmask16 vec_mask;

VEC_INLINE vec vec_zero(void)
{
    return _mm512_setzero_ps();
}

VEC_INLINE vec vec_broadcast(float value)
{
    return _mm512_set1_ps(value);
}

VEC_INLINE vec vec_load(const float *from)
{
    return _mm512_loadu_ps(from);
}

VEC_INLINE void vec_store(float *to, vec v)
{
    _mm512_storeu_ps(to, v);
}

VEC_INLINE vec vec_load_part(const float *from, size_t count)
{
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

VEC_INLINE void vec_store_part(float *to, vec v, size_t count)
{
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), v);
}

VEC_INLINE vec vec_load_halves(const uint16_t *from)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
}

VEC_INLINE void vec_store_halves(uint16_t *to, vec v)
{
    _mm256_storeu_si256((void *)to, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

VEC_INLINE vec vec_add(vec a, vec b)
{
    return _mm512_add_ps(a, b);
}

VEC_INLINE vec vec_sub(vec a, vec b)
{
    return _mm512_sub_ps(a, b);
}

VEC_INLINE vec vec_mul(vec a, vec b)
{
    return _mm512_mul_ps(a, b);
}

VEC_INLINE vec vec_div(vec a, vec b)
{
    return _mm512_div_ps(a, b);
}

VEC_INLINE vec vec_max(vec a, vec b)
{
    return _mm512_max_ps(a, b);
}

VEC_INLINE vec vec_min(vec a, vec b)
{
    return _mm512_min_ps(a, b);
}

VEC_INLINE vec vec_sqrt(vec v)
{
    return _mm512_sqrt_ps(v);
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return _mm512_fmadd_ps(a, b, c);
}

VEC_INLINE vec vec_fnma(vec a, vec b, vec c)
{
    return _mm512_fnmadd_ps(a, b, c);
}

VEC_INLINE float vec_sum(vec v)
{
    return _mm512_reduce_add_ps(v);
}

VEC_INLINE float vec_largest(vec v)
{
    return _mm512_reduce_max_ps(v);
}

VEC_INLINE vec_mask vec_less(vec a, vec b)
{
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

VEC_INLINE vec_mask vec_is_nan(vec v)
{
    return _mm512_cmp_ps_mask(v, v, _CMP_UNORD_Q);
}

VEC_INLINE vec_mask vec_mask_or(vec_mask a, vec_mask b)
{
    return (vec_mask)(a | b);
}

VEC_INLINE vec vec_select(vec_mask mask, vec yes, vec no)
{
    return _mm512_mask_blend_ps(mask, no, yes);
}

VEC_INLINE vec vec_permute(vec v, ivec lanes)
{
    return _mm512_permutexvar_ps(lanes, v);
}

VEC_INLINE void vec_transpose(vec rows[VEC_LANES])
{
    /* First each 4x4 block within itself, then the blocks among themselves. */
    VEC_UNROLL
    for (int i = 0; i < VEC_LANES; i += 4) {
        vec low01 = _mm512_unpacklo_ps(rows[i], rows[i + 1]);
        vec high01 = _mm512_unpackhi_ps(rows[i], rows[i + 1]);
        vec low23 = _mm512_unpacklo_ps(rows[i + 2], rows[i + 3]);
        vec high23 = _mm512_unpackhi_ps(rows[i + 2], rows[i + 3]);
        rows[i] = _mm512_shuffle_ps(low01, low23, 0x44);
        rows[i + 1] = _mm512_shuffle_ps(low01, low23, 0xee);
        rows[i + 2] = _mm512_shuffle_ps(high01, high23, 0x44);
        rows[i + 3] = _mm512_shuffle_ps(high01, high23, 0xee);
    }
    VEC_UNROLL
    for (int i = 0; i < 4; i++) {
        vec low01 = _mm512_shuffle_f32x4(rows[i], rows[i + 4], 0x44);
        vec high01 = _mm512_shuffle_f32x4(rows[i], rows[i + 4], 0xee);
        vec low23 = _mm512_shuffle_f32x4(rows[i + 8], rows[i + 12], 0x44);
        vec high23 = _mm512_shuffle_f32x4(rows[i + 8], rows[i + 12], 0xee);
        rows[i] = _mm512_shuffle_f32x4(low01, low23, 0x88);
        rows[i + 4] = _mm512_shuffle_f32x4(low01, low23, 0xdd);
        rows[i + 8] = _mm512_shuffle_f32x4(high01, high23, 0x88);
        rows[i + 12] = _mm512_shuffle_f32x4(high01, high23, 0xdd);
    }
}

VEC_INLINE ivec vec_bits(vec v)
{
    return _mm512_castps_si512(v);
}

VEC_INLINE vec vec_from_bits(ivec bits)
{
    return _mm512_castsi512_ps(bits);
}

VEC_INLINE vec vec_from_int(ivec v)
{
    return _mm512_cvtepi32_ps(v);
}

VEC_INLINE ivec ivec_broadcast(uint32_t value)
{
    return _mm512_set1_epi32((int)value);
}

VEC_INLINE ivec ivec_load(const int32_t *from)
{
    return _mm512_loadu_si512((const void *)from);
}

VEC_INLINE ivec ivec_add(ivec a, ivec b)
{
    return _mm512_add_epi32(a, b);
}

VEC_INLINE ivec ivec_mul(ivec a, ivec b)
{
    return _mm512_mullo_epi32(a, b);
}

VEC_INLINE ivec ivec_and(ivec a, ivec b)
{
    return _mm512_and_si512(a, b);
}

VEC_INLINE ivec ivec_xor(ivec a, ivec b)
{
    return _mm512_xor_si512(a, b);
}

VEC_INLINE vec_mask ivec_equal(ivec a, ivec b)
{
    return _mm512_cmpeq_epi32_mask(a, b);
}

VEC_INLINE ivec ivec_shift_left(ivec v, int bits)
{
    return _mm512_slli_epi32(v, bits);
}

VEC_INLINE ivec ivec_shift_right(ivec v, int bits)
{
    return _mm512_srli_epi32(v, bits);
}

VEC_INLINE ivec ivec_load_bytes(const uint8_t *from)
{
    return _mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
}

VEC_INLINE void ivec_store_bytes(uint8_t *to, ivec v)
{
    _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8(v));
}
