/* Forced in ahead of each vector source, so that its AVX-512 build runs on an AVX2 machine. SIMDe
 * supplies the intrinsics, apart from the few below that Debian 12's version lacks. */
#pragma once

#define NNT_EMULATE_AVX512
#define SIMDE_ENABLE_NATIVE_ALIASES

#include <immintrin.h>

/* Only the parts in use: the whole of SIMDe takes seconds to parse. */
#include <simde/x86/avx512/add.h>
#include <simde/x86/avx512/and.h>
#include <simde/x86/avx512/blend.h>
#include <simde/x86/avx512/cast.h>
#include <simde/x86/avx512/cmp.h>
#include <simde/x86/avx512/cmpeq.h>
#include <simde/x86/avx512/div.h>
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/fnmadd.h>
#include <simde/x86/avx512/loadu.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/mul.h>
#include <simde/x86/avx512/mullo.h>
#include <simde/x86/avx512/permutexvar.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/avx512/setzero.h>
#include <simde/x86/avx512/shuffle.h>
#include <simde/x86/avx512/slli.h>
#include <simde/x86/avx512/sqrt.h>
#include <simde/x86/avx512/srli.h>
#include <simde/x86/avx512/storeu.h>
#include <simde/x86/avx512/sub.h>
#include <simde/x86/avx512/unpackhi.h>
#include <simde/x86/avx512/unpacklo.h>
#include <simde/x86/avx512/xor.h>

/* Out of line, or every unrolled kernel would carry dozens of copies of these loops. */
#define EMULATED static __attribute__((noinline, unused))

EMULATED __m512 emulated_maskz_loadu_ps(unsigned mask, const float *from)
{
    __m512 v;
    for (int i = 0; i < 16; i++)
        v[i] = mask >> i & 1 ? from[i] : 0;
    return v;
}

EMULATED void emulated_mask_storeu_ps(float *to, unsigned mask, __m512 v)
{
    for (int i = 0; i < 16; i++) {
        if (mask >> i & 1)
            to[i] = v[i];
    }
}

EMULATED float emulated_reduce_add_ps(__m512 v)
{
    for (int half = 8; half > 0; half /= 2) {
        for (int i = 0; i < half; i++)
            v[i] += v[i + half];
    }
    return v[0];
}

EMULATED float emulated_reduce_max_ps(__m512 v)
{
    for (int i = 1; i < 16; i++)
        v[0] = v[0] > v[i] ? v[0] : v[i];
    return v[0];
}

/* The low two quarters come from `a` and the high two from `b`, each named by two bits. */
EMULATED __m512 emulated_shuffle_f32x4(__m512 a, __m512 b, int quarters)
{
    __m512 v;
    for (int i = 0; i < 16; i++) {
        int lane = (quarters >> (i / 4 * 2) & 3) * 4 + i % 4;
        v[i] = i < 8 ? a[lane] : b[lane];
    }
    return v;
}

EMULATED __m512 emulated_cvtph_ps(__m256i halves)
{
    __m512 v;
    for (int i = 0; i < 16; i++)
        v[i] = _cvtsh_ss(((__v16hu)halves)[i]);
    return v;
}

EMULATED __m256i emulated_cvtps_ph(__m512 v)
{
    __v16hu halves;
    for (int i = 0; i < 16; i++)
        halves[i] = _cvtss_sh(v[i], _MM_FROUND_TO_NEAREST_INT);
    return (__m256i)halves;
}

typedef int32_t emulated_ints __attribute__((vector_size(64)));
typedef uint8_t emulated_bytes __attribute__((vector_size(16)));

#undef _mm512_maskz_loadu_ps
#undef _mm512_mask_storeu_ps
#undef _mm512_reduce_add_ps
#undef _mm512_reduce_max_ps
#undef _mm512_shuffle_f32x4
#undef _mm512_cvtepi32_ps
#undef _mm512_cvtepi32_epi8
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtph_ps
#undef _mm512_cvtps_ph
#define _mm512_cvtph_ps emulated_cvtph_ps
#define _mm512_cvtps_ph(v, rounding) emulated_cvtps_ph(v)
#define _mm512_maskz_loadu_ps emulated_maskz_loadu_ps
#define _mm512_mask_storeu_ps emulated_mask_storeu_ps
#define _mm512_reduce_add_ps emulated_reduce_add_ps
#define _mm512_reduce_max_ps emulated_reduce_max_ps
#define _mm512_shuffle_f32x4 emulated_shuffle_f32x4
#define _mm512_cvtepi32_ps(v) __builtin_convertvector((emulated_ints)(v), __m512)
#define _mm512_cvtepi32_epi8(v)                                                                    \
    ((__m128i) __builtin_convertvector((emulated_ints)(v), emulated_bytes))
#define _mm512_cvtepu8_epi32(v)                                                                    \
    ((__m512i) __builtin_convertvector((emulated_bytes)(v), emulated_ints))

#include "engine/kernels/simd/vec.h"

/* Emulated vectors never stay in registers, so unrolling and inlining the kernels' helpers would
 * only make them several times slower to compile. */
#undef VEC_UNROLL
#undef VEC_INLINE
#define VEC_UNROLL
#define VEC_INLINE EMULATED
