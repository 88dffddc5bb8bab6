/* Keys for counter-based random numbers. A stream is named by mixing what it belongs to (a seed,
 * a step, a layer), so any number can be made again without stored state. Stored runs resume
 * through these functions, so their results must never change. */
#pragma once

#include <stdint.h>

/* The finaliser of SplitMix64, applied to a key and one more word. */
static inline uint64_t nnt_random_mix(uint64_t key, uint64_t word)
{
    uint64_t bits = key * 0xff51afd7ed558ccdU + (word + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

static inline uint64_t nnt_random_mix_name(uint64_t key, const char *name)
{
    for (; *name; name++)
        key = nnt_random_mix(key, (unsigned char)*name);
    return key;
}
