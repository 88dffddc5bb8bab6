/* Kernels that convert between float32 and IEEE binary16, on the calling thread. They round to the
 * nearest value, ties to even; from 65520 up that is infinity. All tables give the same bits. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    void (*pack)(size_t count, const float *x, uint16_t *y);
    void (*unpack)(size_t count, const uint16_t *x, float *y);
    /* Both in one; `y` may be `x`. */
    void (*round)(size_t count, const float *x, float *y);
} nnt_half_kernels;
