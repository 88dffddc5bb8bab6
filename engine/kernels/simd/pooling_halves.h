/* One row of pooling by 2x2 windows at stride 2, the commonest kind, where no window needs finding.
 *
 * Every pixel is loaded and stored in whole vectors, in rising order of address, so there must be
 * room after the row. Pixels of one vector have a copy of each loop without that over channels. */
#pragma once

#include <string.h>

#include "engine/kernels/conv.h"
#include "engine/kernels/simd/vec.h"

/* Taps travel as the bits of floats, which is what vec_select takes. */
VEC_INLINE void keep_larger(vec value, ivec tap, vec *best, vec *best_tap)
{
    vec_mask wins = vec_mask_or(vec_less(*best, value), vec_is_nan(value));
    *best = vec_select(wins, value, *best);
    *best_tap = vec_select(wins, vec_from_bits(tap), *best_tap);
}

VEC_INLINE vec where_tap_won(vec dy, ivec winners, ivec tap)
{
    return vec_select(ivec_equal(winners, tap), dy, vec_zero());
}

VEC_INLINE void maxima_of_row(nnt_window w, size_t span, const float *x, float *y, uint8_t *indices)
{
    const float *below = x + w.in_w * w.in_c;
    for (size_t out = 0; out < w.out_w * w.in_c; out += w.in_c) {
        for (size_t c = 0; c < span; c += VEC_LANES) {
            size_t in = 2 * out + c;
            vec best = vec_load(x + in);
            vec tap = vec_zero();
            keep_larger(vec_load(x + in + w.in_c), ivec_broadcast(1), &best, &tap);
            keep_larger(vec_load(below + in), ivec_broadcast(2), &best, &tap);
            keep_larger(vec_load(below + in + w.in_c), ivec_broadcast(3), &best, &tap);
            vec_store(y + out + c, best);
            if (indices)
                ivec_store_bytes(indices + out + c, vec_bits(tap));
        }
    }
}

/* `indices` may be NULL. */
static inline void halve_by_maximum(const nnt_window *w, const float *x, float *y, uint8_t *indices)
{
    if (w->in_c <= VEC_LANES)
        maxima_of_row(*w, VEC_LANES, x, y, indices);
    else
        maxima_of_row(*w, w->in_c, x, y, indices);
}

static inline void halve_by_average(const nnt_window *window, const float *x, float *y)
{
    const nnt_window w = *window;
    const float *below = x + w.in_w * w.in_c;
    for (size_t out = 0; out < w.out_w * w.in_c; out += w.in_c) {
        for (size_t c = 0; c < w.in_c; c += VEC_LANES) {
            size_t in = 2 * out + c;
            vec upper = vec_add(vec_load(x + in), vec_load(x + in + w.in_c));
            vec lower = vec_add(vec_load(below + in), vec_load(below + in + w.in_c));
            vec_store(y + out + c, vec_mul(vec_add(upper, lower), vec_broadcast(0.25F)));
        }
    }
}

VEC_INLINE void spread_row(nnt_window w, size_t span, const float *dy, const uint8_t *indices,
                           size_t window_row, float *dx)
{
    const ivec taps[] = {ivec_broadcast((uint32_t)(2 * window_row)),
                         ivec_broadcast((uint32_t)(2 * window_row + 1))};
    for (size_t in = 0; in < w.out_w * w.in_c; in += w.in_c) {
        VEC_UNROLL
        for (size_t side = 0; side < 2; side++) {
            for (size_t c = 0; c < span; c += VEC_LANES) {
                vec part = vec_load(dy + in + c);
                part = indices ? where_tap_won(part, ivec_load_bytes(indices + in + c), taps[side])
                               : vec_mul(part, vec_broadcast(0.25F));
                vec_store(dx + 2 * in + side * w.in_c + c, part);
            }
        }
    }
}

/* The gradient of row 0 or 1 of the windows: of their maxima, or without `indices` their averages.
 */
static inline void unhalve(const nnt_window *w, const float *dy, const uint8_t *indices,
                           size_t window_row, float *dx)
{
    if (!indices)
        spread_row(*w, w->in_c, dy, NULL, window_row, dx);
    else if (w->in_c <= VEC_LANES)
        spread_row(*w, VEC_LANES, dy, indices, window_row, dx);
    else
        spread_row(*w, w->in_c, dy, indices, window_row, dx);
    size_t covered = 2 * w->out_w;
    if (covered < w->in_w)
        memset(dx + covered * w->in_c, 0, (w->in_w - covered) * w->in_c * sizeof *dx);
}
