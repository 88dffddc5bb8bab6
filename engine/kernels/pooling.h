/* Pooling. kernels.h states the rules for all kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/kernels/conv.h"

/* Max pooling records where in its window, as row * kernel_w + column, the first maximum is: in a
 * uint8_t for windows up to this size, and otherwise in an int32_t. The last NaN beats any number.
 */
enum {
    NNT_POOL_BYTE_INDEX_LIMIT = 256
};

/* Padding counts in neither the maximum nor the average. These need no scratch. */
typedef struct {
    /* `indices` may be NULL. */
    void (*max)(nnt_pool *pool, const nnt_window *window, const float *x, float *y, void *indices);
    void (*max_grad)(nnt_pool *pool, const nnt_window *window, const float *dy, const void *indices,
                     float *dx);
    void (*average)(nnt_pool *pool, const nnt_window *window, const float *x, float *y);
    void (*average_grad)(nnt_pool *pool, const nnt_window *window, const float *dy, float *dx);
} nnt_pooling_kernels;
