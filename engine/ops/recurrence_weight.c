/* Packs a state weight as one strip of columns for each thread that shares its products. A thread
 * tends to get the same strip at every step, so the weight is spread over the cores' caches. */
#include "engine/ops/recurrence_weight.h"

#include "base/checked.h"

enum {
    CACHE_LINE_BYTES = 64,
    /* Whole register tiles and cache lines, so that no two threads write to one line. */
    STRIP_UNIT = 64,
};

typedef struct {
    const nnt_state_weight *weight;
    size_t rows;
    const float *a, *bias;
    float *c;
} product;

static size_t strip_columns(const nnt_state_weight *weight)
{
    return nnt_round_up(nnt_div_up(weight->shape.n, weight->threads), STRIP_UNIT);
}

static size_t count_strips(const nnt_state_weight *weight)
{
    return nnt_div_up(weight->shape.n, strip_columns(weight));
}

static nnt_matmul strip_shape(const nnt_state_weight *weight, size_t strip)
{
    nnt_matmul shape = weight->shape;
    shape.n = nnt_min(strip_columns(weight), shape.n - strip * strip_columns(weight));
    return shape;
}

static size_t strip_bytes(const nnt_state_weight *weight)
{
    nnt_matmul widest = strip_shape(weight, 0);
    return nnt_round_up(weight->matmul->packed_bytes(&widest), CACHE_LINE_BYTES);
}

static void *packed_strip(const nnt_state_weight *weight, size_t strip)
{
    return (char *)weight->packed_values + strip * strip_bytes(weight);
}

size_t nnt_state_weight_packed_bytes(const nnt_state_weight *weight)
{
    return weight->packed ? count_strips(weight) * strip_bytes(weight) : 0;
}

size_t nnt_state_weight_scratch(const nnt_state_weight *weight)
{
    if (weight->packed)
        return 0;
    return nnt_round_up(weight->matmul->scratch(&weight->shape, weight->threads), CACHE_LINE_BYTES);
}

static void pack_strip(void *context, size_t strip, size_t thread)
{
    (void)thread;
    const nnt_state_weight *weight = ((const product *)context)->weight;
    nnt_matmul shape = strip_shape(weight, strip);
    size_t column_step = shape.transpose_b ? shape.b_stride : 1;
    weight->matmul->pack(&shape, weight->values + strip * strip_columns(weight) * column_step,
                         packed_strip(weight, strip));
}

void nnt_state_weight_pack(const nnt_state_weight *weight, nnt_pool *pool)
{
    if (weight->packed)
        nnt_pool_run(pool, count_strips(weight), pack_strip, &(product){.weight = weight});
}

static void multiply_strip(void *context, size_t strip, size_t thread)
{
    (void)thread;
    const product *p = context;
    nnt_matmul shape = strip_shape(p->weight, strip);
    shape.m = p->rows;
    size_t first = strip * strip_columns(p->weight);
    p->weight->matmul->run_packed(&shape, p->a, packed_strip(p->weight, strip),
                                  p->bias ? p->bias + first : NULL, p->c + first);
}

void nnt_state_weight_multiply(const nnt_state_weight *weight, const nnt_workers *workers,
                               size_t rows, const float *a, const float *bias, float *c)
{
    if (weight->packed) {
        product p = {weight, rows, a, bias, c};
        nnt_pool_run(workers->pool, count_strips(weight), multiply_strip, &p);
        return;
    }
    nnt_matmul shape = weight->shape;
    shape.m = rows;
    weight->matmul->run(workers, &shape, a, weight->values, bias, c);
}
