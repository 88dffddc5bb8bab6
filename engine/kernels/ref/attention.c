/* The reference steps of attention. */
#include <math.h>

#include "engine/kernels/ref/ref.h"

static size_t scratch(size_t rows, size_t keys, size_t width)
{
    (void)rows;
    (void)keys;
    (void)width;
    return 0;
}

static double dot(size_t count, const float *a, size_t a_step, const float *b, size_t b_step)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)a[i * a_step] * b[i * b_step];
    return sum;
}

static void compare(const nnt_attention_product *p)
{
    for (size_t row = 0; row < p->shape.rows; row++) {
        const float *query = p->by_query.data + row * p->by_query.stride;
        for (size_t key = 0; key < nnt_scores_seen(&p->shape, row); key++)
            p->matrix[row * p->shape.stride + key] =
                (float)dot(p->by_key.width, query, 1, p->by_key.data + key * p->by_key.stride, 1);
    }
}

static void gather(const nnt_attention_product *p)
{
    for (size_t row = 0; row < p->shape.rows; row++) {
        const float *weights = p->matrix + row * p->shape.stride;
        for (size_t i = 0; i < p->by_query.width; i++)
            p->by_query.data[row * p->by_query.stride + i] =
                (float)dot(p->shape.keys, weights, 1, p->by_key.data + i, p->by_key.stride);
    }
}

static void scatter(const nnt_attention_product *p, bool accumulate)
{
    for (size_t key = 0; key < p->shape.keys; key++) {
        float *to = p->by_key.data + key * p->by_key.stride;
        for (size_t i = 0; i < p->by_key.width; i++) {
            double sum = dot(p->shape.rows, p->matrix + key, p->shape.stride, p->by_query.data + i,
                             p->by_query.stride);
            to[i] = (float)(accumulate ? to[i] + sum : sum);
        }
    }
}

static void weigh(const nnt_scores *shape, float scale, const float *mask, size_t mask_stride,
                  float *matrix)
{
    for (size_t row = 0; row < shape->rows; row++, matrix += shape->stride) {
        size_t seen = nnt_scores_seen(shape, row);
        bool hidden = true;
        for (size_t key = 0; key < seen; key++) {
            matrix[key] = fmaf(scale, matrix[key], mask ? mask[row * mask_stride + key] : 0);
            hidden = hidden && matrix[key] == -INFINITY;
        }
        if (!hidden)
            nnt_span_ref.softmax(1, seen, matrix, matrix);
        for (size_t key = hidden ? 0 : seen; key < shape->keys; key++)
            matrix[key] = 0;
    }
}

static void weigh_grad(const nnt_scores *shape, float scale, const float *weights, float *matrix)
{
    for (size_t row = 0; row < shape->rows; row++) {
        const float *w = weights + row * shape->stride;
        float *d = matrix + row * shape->stride;
        size_t seen = nnt_scores_seen(shape, row);
        double expected = dot(seen, d, 1, w, 1);
        for (size_t key = 0; key < shape->keys; key++)
            d[key] = key < seen ? (float)((d[key] - expected) * w[key] * scale) : 0;
    }
}

const nnt_attention_kernels nnt_attention_ref = {
    .scratch = scratch,
    .compare = compare,
    .gather = gather,
    .scatter = scatter,
    .weigh = weigh,
    .weigh_grad = weigh_grad,
};
