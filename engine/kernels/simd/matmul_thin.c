/* Products of a few rows, as in inference on one sample. Their time is that of reading b, so b is
 * read once, where it lies, along its rows. Several rows go at once, which keeps more reads in
 * flight and spares loads of c. Threads divide the columns. */
#include "engine/kernels/simd/conv_axis.h"
#include "engine/kernels/simd/lookahead.h"
#include "engine/kernels/simd/matmul.h"

enum {
    ROWS_AT_ONCE = 8,
    /* A task's part of c stays in the first-level cache. */
    MAX_TASK_COLUMNS = 2048,
    MIN_TASK_FLOATS = 32 * 1024,
};

typedef struct {
    const nnt_product *product;
    size_t tasks;
} thin_plan;

/* c = so_far + a b, over `depth` rows of b. */
VEC_INLINE void add_rows(size_t depth, const float *a, const float *b, size_t b_stride,
                         size_t columns, const float *so_far, float *c)
{
    vec factors[ROWS_AT_ONCE];
    VEC_UNROLL
    for (size_t i = 0; i < depth; i++)
        factors[i] = vec_broadcast(a[i]);
    VEC_FOR_EACH(at, lanes, columns, {
        vec sum = so_far ? vec_load_upto(so_far + at, lanes) : vec_zero();
        VEC_UNROLL
        for (size_t i = 0; i < depth; i++)
            sum = vec_fma(factors[i], vec_load_upto(b + i * b_stride + at, lanes), sum);
        vec_store_upto(c + at, sum, lanes);
    });
}

static void sum_rows(const nnt_product *p, nnt_range columns)
{
    const nnt_matmul *shape = &p->shape;
    for (size_t done = 0; done < shape->k;) {
        bool many = shape->k - done >= ROWS_AT_ONCE;
        const float *b = nnt_product_b(p, done, columns.first);
        const float *start = done ? p->c : p->extras.addend;
        for (size_t row = 0; row < shape->m; row++) {
            size_t at = row * shape->c_stride + columns.first;
            const float *a = nnt_product_a(p, row, done);
            const float *so_far = start ? start + at : NULL;
            if (many)
                add_rows(ROWS_AT_ONCE, a, b, shape->b_stride, columns.count, so_far, p->c + at);
            else
                add_rows(1, a, b, shape->b_stride, columns.count, so_far, p->c + at);
        }
        done += many ? ROWS_AT_ONCE : 1;
    }
}

/* `count` elements of c, each from one row of a transposed b. */
VEC_INLINE void dot_rows(size_t count, const nnt_product *p, size_t row, size_t column)
{
    const float *a = nnt_product_a(p, row, 0);
    const float *b = nnt_product_b(p, 0, column);
    vec sums[ROWS_AT_ONCE];
    VEC_UNROLL
    for (size_t i = 0; i < count; i++)
        sums[i] = vec_zero();
    VEC_FOR_EACH(at, lanes, p->shape.k, {
        vec factor = vec_load_upto(a + at, lanes);
        VEC_UNROLL
        for (size_t i = 0; i < count; i++)
            sums[i] =
                vec_fma(factor, vec_load_upto(b + i * p->shape.b_stride + at, lanes), sums[i]);
    });
    size_t first = row * p->shape.c_stride + column;
    VEC_UNROLL
    for (size_t i = 0; i < count; i++)
        p->c[first + i] = vec_sum(sums[i]) + (p->extras.addend ? p->extras.addend[first + i] : 0);
}

static void dot_columns(const nnt_product *p, nnt_range columns)
{
    for (size_t column = columns.first; column < nnt_range_end(columns);) {
        bool many = nnt_range_end(columns) - column >= ROWS_AT_ONCE;
        for (size_t row = 0; row < p->shape.m; row++) {
            if (many)
                dot_rows(ROWS_AT_ONCE, p, row, column);
            else
                dot_rows(1, p, row, column);
        }
        column += many ? ROWS_AT_ONCE : 1;
    }
}

static void run_task(void *context, size_t task, size_t thread)
{
    (void)thread;
    const thin_plan *plan = context;
    const nnt_product *p = plan->product;
    nnt_range columns = nnt_range_part(p->shape.n, NNT_LINE_FLOATS, task, plan->tasks);
    (p->shape.transpose_b ? dot_columns : sum_rows)(p, columns);
}

void NNT_ISA_SYMBOL(nnt_multiply_thin)(nnt_pool *pool, const nnt_product *p)
{
    size_t threads =
        nnt_min(nnt_pool_threads(pool), nnt_div_up(p->shape.n * p->shape.k, MIN_TASK_FLOATS));
    thin_plan plan = {p, nnt_round_up(nnt_div_up(p->shape.n, MAX_TASK_COLUMNS), threads)};
    nnt_pool_run(pool, plan.tasks, run_task, &plan);
}
