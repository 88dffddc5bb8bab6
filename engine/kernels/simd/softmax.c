/* Softmax along rows, plain and as attention needs it.
 *
 * Each of a row's three sweeps waits for a maximum or a sum across lanes. Taking each sweep for
 * several rows in turn lets those waits overlap, while the rows stay in the first-level cache. */
#include "engine/kernels/simd/softmax.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "engine/kernels/simd/span.h"
#include "engine/kernels/simd/vec_math.h"

enum {
    BLOCK_ROWS = 4
};

/* Lanes past the end become minus infinity, which adds to neither the maximum nor the sum. */
VEC_INLINE vec only_first(vec logits, size_t lanes)
{
    if (lanes == VEC_LANES)
        return logits;
    return vec_select(vec_first_lanes(lanes), logits, vec_broadcast(-INFINITY));
}

/* Sets y to scale x + mask, and returns its maximum. A NaN may escape that, but not the sum. */
VEC_INLINE float find_logits(size_t count, float scale, const float *x, const float *mask, float *y)
{
    vec largest = vec_broadcast(-INFINITY);
    VEC_FOR_EACH(i, lanes, count, {
        vec shift = mask ? vec_load_upto(&mask[i], lanes) : vec_zero();
        vec logits = vec_fma(vec_load_upto(&x[i], lanes), vec_broadcast(scale), shift);
        vec_store_upto(&y[i], logits, lanes);
        largest = vec_max(largest, only_first(logits, lanes));
    });
    return vec_largest(largest);
}

/* Sets y to e^(y - largest), and returns its sum. */
VEC_INLINE float exponentiate(size_t count, float largest, float *y)
{
    vec sum = vec_zero();
    VEC_FOR_EACH(i, lanes, count, {
        vec logits = only_first(vec_load_upto(&y[i], lanes), lanes);
        vec power = vec_exp_of_negative(vec_sub(logits, vec_broadcast(largest)));
        sum = vec_add(sum, power);
        vec_store_upto(&y[i], power, lanes);
    });
    return vec_sum(sum);
}

VEC_INLINE void multiply(size_t count, float factor, float *y)
{
    VEC_FOR_EACH(i, lanes, count, {
        vec_store_upto(&y[i], vec_mul(vec_load_upto(&y[i], lanes), vec_broadcast(factor)), lanes);
    });
}

VEC_INLINE void clear_unseen(const nnt_scores *shape, size_t seen, float *row)
{
    if (seen < shape->keys)
        memset(row + seen, 0, (shape->keys - seen) * sizeof *row);
}

typedef struct {
    nnt_scores shape;
    float scale;
    const float *x, *mask;
    size_t mask_stride;
    bool may_hide_all; /* Logits that are all minus infinity give zeros, and not 0 / 0. */
} softmax_job;

static void softmax_block(const softmax_job *job, size_t first, size_t count, float *y)
{
    const nnt_scores *shape = &job->shape;
    float largest[BLOCK_ROWS];
    float factors[BLOCK_ROWS];
    for (size_t i = 0, row = first; i < count; i++, row++) {
        size_t seen = nnt_scores_seen(shape, row);
        size_t at = row * shape->stride;
        const float *mask = job->mask ? job->mask + row * job->mask_stride : NULL;
        largest[i] = mask ? find_logits(seen, job->scale, job->x + at, mask, y + at)
                          : find_logits(seen, job->scale, job->x + at, NULL, y + at);
    }
    for (size_t i = 0, row = first; i < count; i++, row++) {
        bool hidden = job->may_hide_all && largest[i] == -INFINITY;
        float sum = exponentiate(nnt_scores_seen(shape, row), hidden ? 0 : largest[i],
                                 y + row * shape->stride);
        factors[i] = hidden ? sum : 1 / sum;
    }
    for (size_t i = 0, row = first; i < count; i++, row++) {
        size_t seen = nnt_scores_seen(shape, row);
        multiply(seen, factors[i], y + row * shape->stride);
        clear_unseen(shape, seen, y + row * shape->stride);
    }
}

static void softmax(const softmax_job *job, float *y)
{
    for (size_t first = 0; first < job->shape.rows; first += BLOCK_ROWS)
        softmax_block(job, first, nnt_min(BLOCK_ROWS, job->shape.rows - first), y);
}

static void softmax_grad(const nnt_scores *shape, float scale, const float *dy, const float *y,
                         float *dx)
{
    for (size_t first = 0; first < shape->rows; first += BLOCK_ROWS) {
        size_t end = nnt_min(first + BLOCK_ROWS, shape->rows);
        float expected[BLOCK_ROWS];
        for (size_t row = first; row < end; row++) {
            size_t at = row * shape->stride;
            expected[row - first] =
                NNT_ISA_SYMBOL(nnt_dot)(nnt_scores_seen(shape, row), dy + at, y + at);
        }
        for (size_t row = first; row < end; row++) {
            size_t at = row * shape->stride;
            size_t seen = nnt_scores_seen(shape, row);
            vec mean = vec_broadcast(expected[row - first]);
            VEC_FOR_EACH(i, lanes, seen, {
                vec excess = vec_sub(vec_load_upto(&dy[at + i], lanes), mean);
                vec weight = vec_mul(vec_load_upto(&y[at + i], lanes), vec_broadcast(scale));
                vec_store_upto(&dx[at + i], vec_mul(weight, excess), lanes);
            });
            clear_unseen(shape, seen, dx + at);
        }
    }
}

void NNT_ISA_SYMBOL(nnt_softmax)(size_t rows, size_t columns, const float *x, float *y)
{
    softmax(&(softmax_job){.shape = {rows, columns, columns, columns}, .scale = 1, .x = x}, y);
}

void NNT_ISA_SYMBOL(nnt_softmax_grad)(size_t rows, size_t columns, const float *dy, const float *y,
                                      float *dx)
{
    softmax_grad(&(nnt_scores){rows, columns, columns, columns}, 1, dy, y, dx);
}

void NNT_ISA_SYMBOL(nnt_weigh)(const nnt_scores *shape, float scale, const float *mask,
                               size_t mask_stride, float *matrix)
{
    softmax(&(softmax_job){*shape, scale, matrix, mask, mask_stride, .may_hide_all = true}, matrix);
}

void NNT_ISA_SYMBOL(nnt_weigh_grad)(const nnt_scores *shape, float scale, const float *weights,
                                    float *matrix)
{
    softmax_grad(shape, scale, matrix, weights, matrix);
}
