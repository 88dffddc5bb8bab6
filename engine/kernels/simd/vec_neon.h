/* The operations of vec.h in the NEON of 64-bit Arm. Include vec.h instead of this.
 *
 * The compiler folds a vec_broadcast into the vec_fma that uses it, as a multiplication by a lane,
 * so that needs no operation of its own. */
#pragma once

#include <arm_neon.h>
#include <string.h>

#define VEC_LANES 4
#define VEC_REGISTERS 32

typedef float32x4_t vec;
typedef uint32x4_t ivec;
typedef uint32x4_t vec_mask;

VEC_INLINE vec vec_zero(void)
{
    return vdupq_n_f32(0);
}

VEC_INLINE vec vec_broadcast(float value)
{
    return vdupq_n_f32(value);
}

VEC_INLINE vec vec_load(const float *from)
{
    return vld1q_f32(from);
}

VEC_INLINE void vec_store(float *to, vec v)
{
    vst1q_f32(to, v);
}

/* NEON has no masked loads or stores, so these two go in pieces. */
VEC_INLINE vec vec_load_part(const float *from, size_t count)
{
    if (count & 4)
        return vec_load(from);
    float32x2_t zero = vdup_n_f32(0);
    float32x2_t odd = count & 1 ? vld1_lane_f32(from + (count & 2), zero, 0) : zero;
    return count & 2 ? vcombine_f32(vld1_f32(from), odd) : vcombine_f32(odd, zero);
}

VEC_INLINE void vec_store_part(float *to, vec v, size_t count)
{
    if (count & 4) {
        vec_store(to, v);
        return;
    }
    float32x2_t rest = vget_low_f32(v);
    if (count & 2) {
        vst1_f32(to, rest);
        rest = vget_high_f32(v);
        to += 2;
    }
    if (count & 1)
        vst1_lane_f32(to, rest, 0);
}

VEC_INLINE vec vec_load_halves(const uint16_t *from)
{
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

VEC_INLINE void vec_store_halves(uint16_t *to, vec v)
{
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(v)));
}

VEC_INLINE vec vec_add(vec a, vec b)
{
    return vaddq_f32(a, b);
}

VEC_INLINE vec vec_sub(vec a, vec b)
{
    return vsubq_f32(a, b);
}

VEC_INLINE vec vec_mul(vec a, vec b)
{
    return vmulq_f32(a, b);
}

VEC_INLINE vec vec_div(vec a, vec b)
{
    return vdivq_f32(a, b);
}

VEC_INLINE vec vec_max(vec a, vec b)
{
    return vmaxq_f32(a, b);
}

VEC_INLINE vec vec_min(vec a, vec b)
{
    return vminq_f32(a, b);
}

VEC_INLINE vec vec_sqrt(vec v)
{
    return vsqrtq_f32(v);
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return vfmaq_f32(c, a, b);
}

VEC_INLINE vec vec_fnma(vec a, vec b, vec c)
{
    return vfmsq_f32(c, a, b);
}

VEC_INLINE float vec_sum(vec v)
{
    return vaddvq_f32(v);
}

VEC_INLINE float vec_largest(vec v)
{
    return vmaxvq_f32(v);
}

VEC_INLINE vec_mask vec_less(vec a, vec b)
{
    return vcltq_f32(a, b);
}

VEC_INLINE vec_mask vec_is_nan(vec v)
{
    return vmvnq_u32(vceqq_f32(v, v));
}

VEC_INLINE vec_mask vec_mask_or(vec_mask a, vec_mask b)
{
    return vorrq_u32(a, b);
}

VEC_INLINE vec vec_select(vec_mask mask, vec yes, vec no)
{
    return vbslq_f32(mask, yes, no);
}

VEC_INLINE vec vec_permute(vec v, ivec lanes)
{
    /* The table lookup moves bytes, and lane n is bytes 4n to 4n + 3. */
    ivec bytes = vmlaq_n_u32(vdupq_n_u32(0x03020100), lanes, 0x04040404);
    return vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(v), vreinterpretq_u8_u32(bytes)));
}

VEC_INLINE void vec_transpose(vec rows[VEC_LANES])
{
    vec low02 = vzip1q_f32(rows[0], rows[2]);
    vec high02 = vzip2q_f32(rows[0], rows[2]);
    vec low13 = vzip1q_f32(rows[1], rows[3]);
    vec high13 = vzip2q_f32(rows[1], rows[3]);
    rows[0] = vzip1q_f32(low02, low13);
    rows[1] = vzip2q_f32(low02, low13);
    rows[2] = vzip1q_f32(high02, high13);
    rows[3] = vzip2q_f32(high02, high13);
}

VEC_INLINE ivec vec_bits(vec v)
{
    return vreinterpretq_u32_f32(v);
}

VEC_INLINE vec vec_from_bits(ivec bits)
{
    return vreinterpretq_f32_u32(bits);
}

VEC_INLINE vec vec_from_int(ivec v)
{
    return vcvtq_f32_s32(vreinterpretq_s32_u32(v));
}

VEC_INLINE ivec ivec_broadcast(uint32_t value)
{
    return vdupq_n_u32(value);
}

VEC_INLINE ivec ivec_load(const int32_t *from)
{
    return vreinterpretq_u32_s32(vld1q_s32(from));
}

VEC_INLINE ivec ivec_add(ivec a, ivec b)
{
    return vaddq_u32(a, b);
}

VEC_INLINE ivec ivec_mul(ivec a, ivec b)
{
    return vmulq_u32(a, b);
}

VEC_INLINE ivec ivec_and(ivec a, ivec b)
{
    return vandq_u32(a, b);
}

VEC_INLINE ivec ivec_xor(ivec a, ivec b)
{
    return veorq_u32(a, b);
}

VEC_INLINE vec_mask ivec_equal(ivec a, ivec b)
{
    return vceqq_u32(a, b);
}

/* Operators, because the intrinsics take only a literal for `bits`. */
VEC_INLINE ivec ivec_shift_left(ivec v, int bits)
{
    return v << bits;
}

VEC_INLINE ivec ivec_shift_right(ivec v, int bits)
{
    return v >> bits;
}

VEC_INLINE ivec ivec_load_bytes(const uint8_t *from)
{
    uint32_t bytes;
    memcpy(&bytes, from, sizeof bytes);
    return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes))));
}

VEC_INLINE void ivec_store_bytes(uint8_t *to, ivec v)
{
    uint16x4_t halves = vmovn_u32(v);
    uint32_t bytes = vget_lane_u32(vreinterpret_u32_u8(vmovn_u16(vcombine_u16(halves, halves))), 0);
    memcpy(to, &bytes, sizeof bytes);
}
