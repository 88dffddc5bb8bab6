/* Independent chains of multiply-adds fill three quarters of the registers: enough to hide the
 * latency of each, with room left for their factor. */
#include "tests/bench/peak_loop.h"

#include "engine/kernels/simd/vec.h"

enum {
    CHAINS = VEC_REGISTERS * 3 / 4
};

static float run(size_t rounds)
{
    /* A constant would let the compiler turn each into a mere addition. */
    vec factor = vec_broadcast(1 / (float)rounds);
    vec chains[CHAINS];
    VEC_UNROLL
    for (size_t i = 0; i < CHAINS; i++)
        chains[i] = vec_broadcast((float)(rounds + i));
    for (size_t round = 0; round < rounds; round++) {
        VEC_UNROLL
        for (size_t i = 0; i < CHAINS; i++)
            chains[i] = vec_fma(factor, factor, chains[i]);
    }
    vec total = vec_zero();
    VEC_UNROLL
    for (size_t i = 0; i < CHAINS; i++)
        total = vec_add(total, chains[i]);
    return vec_sum(total);
}

const bench_peak_loop NNT_ISA_SYMBOL(bench_peak_loop) = {(size_t)2 * VEC_LANES * CHAINS, run};
