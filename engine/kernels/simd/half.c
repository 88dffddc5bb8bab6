/* Binary16 conversions, a vector at a time. The reference takes what is left over. */
#include "engine/kernels/ref/ref.h"
#include "engine/kernels/simd/groups.h"

static void pack(size_t count, const float *x, uint16_t *y)
{
    size_t at = 0;
    for (; at + VEC_LANES <= count; at += VEC_LANES)
        vec_store_halves(y + at, vec_load(x + at));
    nnt_half_ref.pack(count - at, x + at, y + at);
}

static void unpack(size_t count, const uint16_t *x, float *y)
{
    size_t at = 0;
    for (; at + VEC_LANES <= count; at += VEC_LANES)
        vec_store(y + at, vec_load_halves(x + at));
    nnt_half_ref.unpack(count - at, x + at, y + at);
}

static void round_to_half(size_t count, const float *x, float *y)
{
    size_t at = 0;
    for (; at + VEC_LANES <= count; at += VEC_LANES) {
        uint16_t halves[VEC_LANES];
        vec_store_halves(halves, vec_load(x + at));
        vec_store(y + at, vec_load_halves(halves));
    }
    nnt_half_ref.round(count - at, x + at, y + at);
}

const nnt_half_kernels NNT_ISA_SYMBOL(nnt_half) = {pack, unpack, round_to_half};
