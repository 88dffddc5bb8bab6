/* A Feistel network permutes the next power of four, and is applied again until the result falls
 * inside the range ("cycle walking"), which takes fewer than four tries on average. */
#include "engine/runtime/shuffle.h"

#include "engine/graph/random.h"

enum {
    ROUNDS = 6
};

uint64_t nnt_shuffle(uint64_t key, uint64_t count, uint64_t position)
{
    unsigned half_bits = 1;
    while (half_bits < 32 && count > (uint64_t)1 << 2 * half_bits)
        half_bits++;
    uint64_t mask = ((uint64_t)1 << half_bits) - 1;

    do {
        uint64_t left = position >> half_bits;
        uint64_t right = position & mask;
        for (uint64_t round = 0; round < ROUNDS; round++) {
            uint64_t mixed = left ^ (nnt_random_mix(key + round, right) & mask);
            left = right;
            right = mixed;
        }
        position = left << half_bits | right;
    } while (position >= count);
    return position;
}
