/* A batch norm as a straight line for each channel of a tile. The gradient finds where a relu after
 * the norm was shut by working the output out again, so both directions must use this one formula.
 */
#pragma once

#include "engine/kernels/channel.h"
#include "engine/kernels/simd/channel_tiles.h"

VEC_INLINE vec inverse_deviation(const nnt_batch_norm *norm, size_t channel, size_t lanes)
{
    vec variance = vec_load_upto(&norm->variance[channel], lanes);
    return vec_div(vec_broadcast(1), vec_sqrt(vec_add(variance, vec_broadcast(norm->epsilon))));
}

/* (x - mean) slope + offset, which is part of both the output and its gradient. */
typedef struct {
    run_values mean, slope, offset;
} line;

/* Leaves gamma / deviation in `scale`. */
static inline void spread_scale(const tile *t, const nnt_batch_norm *norm, run_values *scale)
{
    VEC_FOR_EACH(i, lanes, t->channels, {
        size_t c = t->first_channel + i;
        vec gamma = vec_load_upto(&norm->gamma[c], lanes);
        vec_store(&scale->at[i], vec_mul(gamma, inverse_deviation(norm, c, lanes)));
    });
    repeat_along_run(t, scale);
}

/* The mean is not folded into the offset, which would lose digits when it is far from zero. */
VEC_INLINE vec line_at(const line *l, size_t at, const float *x, size_t lanes)
{
    vec centred = vec_sub(vec_load_upto(x, lanes), vec_load_upto(&l->mean.at[at], lanes));
    return vec_fma(centred, vec_load_upto(&l->slope.at[at], lanes),
                   vec_load_upto(&l->offset.at[at], lanes));
}

static inline void line_of_output(const tile *t, const nnt_batch_norm *norm, line *l)
{
    spread_along_run(t, norm->mean, &l->mean);
    spread_along_run(t, norm->beta, &l->offset);
    spread_scale(t, norm, &l->slope);
}

/* The gradient of a relu's input `y`. A product, so that a NaN in `dy` is kept. */
VEC_INLINE vec before_relu(vec dy, vec y)
{
    return vec_mul(dy, vec_select(vec_less(vec_zero(), y), vec_broadcast(1), vec_zero()));
}
