/* Arithmetic on sizes. The checked forms return false on overflow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

static inline bool nnt_checked_mul(size_t a, size_t b, size_t *product)
{
    return !__builtin_mul_overflow(a, b, product);
}

static inline bool nnt_checked_add(size_t a, size_t b, size_t *sum)
{
    return !__builtin_add_overflow(a, b, sum);
}

static inline size_t nnt_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t nnt_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t nnt_div_up(size_t value, size_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static inline size_t nnt_round_up(size_t value, size_t multiple)
{
    return nnt_div_up(value, multiple) * multiple;
}
