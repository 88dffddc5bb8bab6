/* The operations of vec.h in AVX2 with FMA and F16C. Include vec.h instead of this. */
#pragma once

#include <immintrin.h>

#define VEC_LANES 8
#define VEC_REGISTERS 16

typedef __m256 vec;
typedef __m256i ivec;
typedef __m256 vec_mask;

VEC_INLINE vec vec_zero(void)
{
    return _mm256_setzero_ps();
}

VEC_INLINE vec vec_broadcast(float value)
{
    return _mm256_set1_ps(value);
}

VEC_INLINE vec vec_load(const float *from)
{
    return _mm256_loadu_ps(from);
}

VEC_INLINE void vec_store(float *to, vec v)
{
    _mm256_storeu_ps(to, v);
}

VEC_INLINE vec vec_load_part(const float *from, size_t count)
{
    __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), lanes));
}

/* In pieces, because AMD runs the masked store as some forty micro-operations. */
VEC_INLINE void vec_store_part(float *to, vec v, size_t count)
{
    if (count & 8) {
        vec_store(to, v);
        return;
    }
    __m128 rest = _mm256_castps256_ps128(v);
    if (count & 4) {
        _mm_storeu_ps(to, rest);
        rest = _mm256_extractf128_ps(v, 1);
        to += 4;
    }
    if (count & 2) {
        _mm_storeu_si64(to, _mm_castps_si128(rest));
        rest = _mm_movehl_ps(rest, rest);
        to += 2;
    }
    if (count & 1)
        _mm_store_ss(to, rest);
}

VEC_INLINE vec vec_load_halves(const uint16_t *from)
{
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from));
}

VEC_INLINE void vec_store_halves(uint16_t *to, vec v)
{
    _mm_storeu_si128((void *)to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

VEC_INLINE vec vec_add(vec a, vec b)
{
    return _mm256_add_ps(a, b);
}

VEC_INLINE vec vec_sub(vec a, vec b)
{
    return _mm256_sub_ps(a, b);
}

VEC_INLINE vec vec_mul(vec a, vec b)
{
    return _mm256_mul_ps(a, b);
}

VEC_INLINE vec vec_div(vec a, vec b)
{
    return _mm256_div_ps(a, b);
}

VEC_INLINE vec vec_max(vec a, vec b)
{
    return _mm256_max_ps(a, b);
}

VEC_INLINE vec vec_min(vec a, vec b)
{
    return _mm256_min_ps(a, b);
}

VEC_INLINE vec vec_sqrt(vec v)
{
    return _mm256_sqrt_ps(v);
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return _mm256_fmadd_ps(a, b, c);
}

VEC_INLINE vec vec_fnma(vec a, vec b, vec c)
{
    return _mm256_fnmadd_ps(a, b, c);
}

VEC_INLINE float vec_sum(vec v)
{
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

VEC_INLINE float vec_largest(vec v)
{
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

VEC_INLINE vec_mask vec_less(vec a, vec b)
{
    return _mm256_cmp_ps(a, b, _CMP_LT_OQ);
}

VEC_INLINE vec_mask vec_is_nan(vec v)
{
    return _mm256_cmp_ps(v, v, _CMP_UNORD_Q);
}

VEC_INLINE vec_mask vec_mask_or(vec_mask a, vec_mask b)
{
    return _mm256_or_ps(a, b);
}

VEC_INLINE vec vec_select(vec_mask mask, vec yes, vec no)
{
    return _mm256_blendv_ps(no, yes, mask);
}

VEC_INLINE vec vec_permute(vec v, ivec lanes)
{
    return _mm256_permutevar8x32_ps(v, lanes);
}

VEC_INLINE void vec_transpose(vec rows[VEC_LANES])
{
    /* First each 4x4 block within itself, then the blocks among themselves. */
    VEC_UNROLL
    for (int i = 0; i < VEC_LANES; i += 4) {
        vec low01 = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        vec high01 = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
        vec low23 = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]);
        vec high23 = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
        rows[i] = _mm256_shuffle_ps(low01, low23, 0x44);
        rows[i + 1] = _mm256_shuffle_ps(low01, low23, 0xee);
        rows[i + 2] = _mm256_shuffle_ps(high01, high23, 0x44);
        rows[i + 3] = _mm256_shuffle_ps(high01, high23, 0xee);
    }
    VEC_UNROLL
    for (int i = 0; i < 4; i++) {
        vec low = _mm256_permute2f128_ps(rows[i], rows[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(rows[i], rows[i + 4], 0x31);
        rows[i] = low;
    }
}

VEC_INLINE ivec vec_bits(vec v)
{
    return _mm256_castps_si256(v);
}

VEC_INLINE vec vec_from_bits(ivec bits)
{
    return _mm256_castsi256_ps(bits);
}

VEC_INLINE vec vec_from_int(ivec v)
{
    return _mm256_cvtepi32_ps(v);
}

VEC_INLINE ivec ivec_broadcast(uint32_t value)
{
    return _mm256_set1_epi32((int)value);
}

VEC_INLINE ivec ivec_load(const int32_t *from)
{
    return _mm256_loadu_si256((const void *)from);
}

VEC_INLINE ivec ivec_add(ivec a, ivec b)
{
    return _mm256_add_epi32(a, b);
}

VEC_INLINE ivec ivec_mul(ivec a, ivec b)
{
    return _mm256_mullo_epi32(a, b);
}

VEC_INLINE ivec ivec_and(ivec a, ivec b)
{
    return _mm256_and_si256(a, b);
}

VEC_INLINE ivec ivec_xor(ivec a, ivec b)
{
    return _mm256_xor_si256(a, b);
}

VEC_INLINE vec_mask ivec_equal(ivec a, ivec b)
{
    return vec_from_bits(_mm256_cmpeq_epi32(a, b));
}

VEC_INLINE ivec ivec_shift_left(ivec v, int bits)
{
    return _mm256_slli_epi32(v, bits);
}

VEC_INLINE ivec ivec_shift_right(ivec v, int bits)
{
    return _mm256_srli_epi32(v, bits);
}

VEC_INLINE ivec ivec_load_bytes(const uint8_t *from)
{
    return _mm256_cvtepu8_epi32(_mm_loadu_si64(from));
}

VEC_INLINE void ivec_store_bytes(uint8_t *to, ivec v)
{
    __m128i halves = _mm_packus_epi32(_mm256_castsi256_si128(v), _mm256_extracti128_si256(v, 1));
    _mm_storeu_si64(to, _mm_packus_epi16(halves, halves));
}
