/* The vector operations that the kernels in this folder are written in. Each file here is compiled
 * once for each instruction set, whose header supplies:
 *
 *   VEC_LANES, VEC_REGISTERS   floats in a vector, and vectors in the register file
 *   vec, ivec, vec_mask        floats, 32-bit integers, and the outcome of a comparison
 *
 *   vec_zero, vec_broadcast, vec_load, vec_store      no alignment needed
 *   vec_load_part, vec_store_part    the first 0 to VEC_LANES lanes; the rest load as zero, and
 *                                    their memory is not touched
 *   vec_load_halves, vec_store_halves                 binary16 in memory, rounded to nearest
 *   vec_add, vec_sub, vec_mul, vec_div, vec_sqrt
 *   vec_fma(a, b, c), vec_fnma(a, b, c)               c + a b and c - a b, rounded once
 *   vec_max(a, b), vec_min(a, b)     keep a NaN in b; one in a may be lost
 *   vec_sum, vec_largest             across the lanes
 *   vec_less, vec_is_nan, vec_mask_or, vec_select(mask, yes, no)
 *   vec_transpose                    of VEC_LANES vectors, in place
 *   vec_permute(v, lanes)            lane i becomes v[lanes[i]]
 *   vec_bits, vec_from_bits, vec_from_int
 *   ivec_broadcast, ivec_load, ivec_add, ivec_mul, ivec_and, ivec_xor, ivec_equal,
 *   ivec_shift_left, ivec_shift_right (logical), ivec_load_bytes, ivec_store_bytes (a byte a lane)
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* For a helper that must melt into its caller, so that constant arguments shape its loops. */
#define VEC_INLINE static inline __attribute__((always_inline))

/* Before a loop of constant length over an array of vectors that must stay in registers. */
#define VEC_UNROLL _Pragma("GCC unroll 32")

/* NNT_ISA_SYMBOL(nnt_span) is nnt_span_avx2 in the AVX2 build. Every shared name needs it. */
#define NNT_ISA_SYMBOL(name) NNT_ISA_JOIN(name, NNT_ISA)
#define NNT_ISA_JOIN(name, isa) NNT_ISA_PASTE(name, isa)
#define NNT_ISA_PASTE(name, isa) name##_##isa

#if defined(__AVX512F__) || defined(NNT_EMULATE_AVX512)
#include "engine/kernels/simd/vec_avx512.h"
#elif defined(__AVX2__)
#include "engine/kernels/simd/vec_avx2.h"
#elif defined(__aarch64__)
#include "engine/kernels/simd/vec_neon.h"
#else
#error "no vector header for this instruction set"
#endif

VEC_INLINE vec vec_relu(vec x)
{
    return vec_max(vec_zero(), x);
}

/* These take a whole vector when `count` is VEC_LANES or more. */
VEC_INLINE vec vec_load_upto(const float *from, size_t count)
{
    return count >= VEC_LANES ? vec_load(from) : vec_load_part(from, count);
}

VEC_INLINE void vec_store_upto(float *to, vec v, size_t count)
{
    if (count >= VEC_LANES)
        vec_store(to, v);
    else
        vec_store_part(to, v, count);
}

/* 0, 1, 2, ... */
VEC_INLINE ivec ivec_lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return ivec_load(numbers);
}

VEC_INLINE vec_mask vec_first_lanes(size_t count)
{
    return vec_less(vec_from_int(ivec_lane_numbers()), vec_broadcast((float)count));
}

/* Runs the statement that follows `count` for each vector of that many floats, with `at` as its
 * offset and `lanes` as its length. Whole vectors get their own copy, where that is a constant. */
#define VEC_FOR_EACH(at, lanes, count, ...)                                                        \
    do {                                                                                           \
        const size_t vec_count = (count);                                                          \
        size_t at = 0;                                                                             \
        for (; (at) + VEC_LANES <= vec_count; (at) += VEC_LANES) {                                 \
            const size_t lanes = VEC_LANES;                                                        \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        if ((at) < vec_count) {                                                                    \
            const size_t lanes = vec_count % VEC_LANES;                                            \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)
