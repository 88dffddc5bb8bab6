/* The counter-based random numbers, which every instruction set must reproduce bit for bit.
 *
 * The counter steps through a Weyl sequence, which three rounds of xor-shift and multiply scramble
 * (with the constants of Wellons's "triple32"). Half of the key offsets the sequence. The other
 * half enters after the first round, so that two keys do not give shifted copies of one stream. */
#pragma once

#include <stdint.h>

#define NNT_RANDOM_STEP 0x9e3779b9U
#define NNT_RANDOM_FACTOR_1 0xed5ad4bbU
#define NNT_RANDOM_FACTOR_2 0xac4c1b51U
#define NNT_RANDOM_FACTOR_3 0x31848babU

typedef struct {
    uint32_t offset, tweak;
} nnt_random_stream;

/* One step of SplitMix64, so that keys which differ by a bit share nothing. */
static inline nnt_random_stream nnt_random_stream_of(uint64_t key)
{
    key += 0x9e3779b97f4a7c15U;
    key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9U;
    key = (key ^ key >> 27) * 0x94d049bb133111ebU;
    key ^= key >> 31;
    return (nnt_random_stream){.offset = (uint32_t)key, .tweak = (uint32_t)(key >> 32)};
}

static inline float nnt_random_uniform(nnt_random_stream stream, uint32_t counter)
{
    uint32_t bits = counter * NNT_RANDOM_STEP + stream.offset;
    bits = (bits ^ bits >> 17) * NNT_RANDOM_FACTOR_1 + stream.tweak;
    bits = (bits ^ bits >> 11) * NNT_RANDOM_FACTOR_2;
    bits = (bits ^ bits >> 15) * NNT_RANDOM_FACTOR_3;
    return (float)(bits >> 8) * 0x1p-24F;
}
