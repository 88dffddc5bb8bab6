/* Binary16 conversions with F16C, which every CPU with AVX2 has. They wait for memory, so wider
 * vectors would gain nothing. */
#include "engine/kernels/ref/ref.h"
#include "engine/kernels/simd/groups.h"

#define F16C __attribute__((target("f16c")))

enum {
    LANES = 8
};

F16C static __m128i load_as_halves(const float *x)
{
    return _mm256_cvtps_ph(_mm256_loadu_ps(x), _MM_FROUND_TO_NEAREST_INT);
}

F16C static void pack(size_t count, const float *x, uint16_t *y)
{
    size_t at = 0;
    for (; at + LANES <= count; at += LANES)
        _mm_storeu_si128((__m128i_u *)(y + at), load_as_halves(x + at));
    nnt_half_ref.pack(count - at, x + at, y + at);
}

F16C static void unpack(size_t count, const uint16_t *x, float *y)
{
    size_t at = 0;
    for (; at + LANES <= count; at += LANES)
        _mm256_storeu_ps(y + at, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i_u *)(x + at))));
    nnt_half_ref.unpack(count - at, x + at, y + at);
}

F16C static void round_to_half(size_t count, const float *x, float *y)
{
    size_t at = 0;
    for (; at + LANES <= count; at += LANES)
        _mm256_storeu_ps(y + at, _mm256_cvtph_ps(load_as_halves(x + at)));
    nnt_half_ref.round(count - at, x + at, y + at);
}

const nnt_half_kernels NNT_ISA_SYMBOL(nnt_half) = {pack, unpack, round_to_half};
