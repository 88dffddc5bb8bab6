/* Binary16 conversions in plain C. A binary16 has a sign, 5 bits of exponent and 10 of fraction. */
#include <math.h>
#include <string.h>

#include "engine/kernels/ref/ref.h"

enum {
    SIGN = 0x8000,
    INFINITE = 0x7c00,
    QUIET = 0x0200,
    FRACTION = 0x03ff,
    DROPPED_BITS = 13,
    EXPONENT_SHIFT = (127 - 15) << 10, /* The difference between the biases, in its place. */
};

static uint32_t magnitude_of(float size, uint32_t bits)
{
    if (isnan(size))
        return INFINITE | QUIET | (bits >> DROPPED_BITS & FRACTION);
    if (size >= 65520)
        return INFINITE;
    if (size < 0x1p-14F)
        return (uint32_t)lrintf(size * 0x1p24F);
    /* A carry out of the fraction raises the exponent, which is right. */
    uint32_t just_under_half = (1U << (DROPPED_BITS - 1)) - 1;
    uint32_t odd = bits >> DROPPED_BITS & 1;
    return ((bits + just_under_half + odd) >> DROPPED_BITS) - EXPONENT_SHIFT;
}

static uint16_t to_half(float x)
{
    float size = fabsf(x);
    uint32_t bits;
    memcpy(&bits, &size, sizeof bits);
    return (uint16_t)((signbit(x) ? SIGN : 0) | magnitude_of(size, bits));
}

static float from_half(uint16_t half)
{
    uint32_t magnitude = half & (SIGN - 1);
    uint32_t bits = (magnitude + EXPONENT_SHIFT) << DROPPED_BITS;
    if (magnitude >= INFINITE)
        bits = 0x7f800000 | (magnitude | (magnitude > INFINITE ? QUIET : 0)) << DROPPED_BITS;
    float size;
    memcpy(&size, &bits, sizeof size);
    if (magnitude <= FRACTION)
        size = (float)magnitude * 0x1p-24F;
    return half & SIGN ? -size : size;
}

static void pack(size_t count, const float *x, uint16_t *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = to_half(x[i]);
}

static void unpack(size_t count, const uint16_t *x, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = from_half(x[i]);
}

static void round_to_half(size_t count, const float *x, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = from_half(to_half(x[i]));
}

const nnt_half_kernels nnt_half_ref = {pack, unpack, round_to_half};
