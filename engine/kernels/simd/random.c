/* Vector kernels on the random numbers of random.h. */
#include "engine/kernels/random.h"
#include "engine/kernels/simd/span.h"

typedef struct {
    ivec position; /* In the Weyl sequence, for each lane. */
    ivec tweak;
} generator;

VEC_INLINE generator generator_at(uint64_t key, uint32_t first)
{
    nnt_random_stream stream = nnt_random_stream_of(key);
    ivec counters = ivec_add(ivec_broadcast(first), ivec_lane_numbers());
    ivec steps = ivec_mul(counters, ivec_broadcast(NNT_RANDOM_STEP));
    return (generator){
        .position = ivec_add(steps, ivec_broadcast(stream.offset)),
        .tweak = ivec_broadcast(stream.tweak),
    };
}

VEC_INLINE ivec scramble(ivec bits, int shift, uint32_t factor)
{
    return ivec_mul(ivec_xor(bits, ivec_shift_right(bits, shift)), ivec_broadcast(factor));
}

VEC_INLINE vec next_uniform(generator *g)
{
    ivec bits = ivec_add(scramble(g->position, 17, NNT_RANDOM_FACTOR_1), g->tweak);
    bits = scramble(bits, 11, NNT_RANDOM_FACTOR_2);
    bits = scramble(bits, 15, NNT_RANDOM_FACTOR_3);
    g->position = ivec_add(g->position, ivec_broadcast(VEC_LANES * NNT_RANDOM_STEP));
    return vec_mul(vec_from_int(ivec_shift_right(bits, 8)), vec_broadcast(0x1p-24F));
}

void NNT_ISA_SYMBOL(nnt_uniform)(size_t count, uint64_t key, uint32_t first, float *y)
{
    generator g = generator_at(key, first);
    VEC_FOR_EACH(i, lanes, count, vec_store_upto(&y[i], next_uniform(&g), lanes));
}

void NNT_ISA_SYMBOL(nnt_dropout)(size_t count, uint64_t key, uint32_t first, float rate,
                                 const float *x, float *y)
{
    generator g = generator_at(key, first);
    vec scale = vec_broadcast(1 / (1 - rate));
    VEC_FOR_EACH(i, lanes, count, {
        vec_mask dropped = vec_less(next_uniform(&g), vec_broadcast(rate));
        vec kept = vec_mul(vec_load_upto(&x[i], lanes), scale);
        vec_store_upto(&y[i], vec_select(dropped, vec_zero(), kept), lanes);
    });
}
