/* The reference matrix product. */
#include "engine/kernels/ref/ref.h"

enum {
    PANEL_COLUMNS = 4
};

static size_t scratch(const nnt_matmul *shape, size_t threads)
{
    (void)shape;
    (void)threads;
    return 0;
}

static double row_times_column(const nnt_matmul *shape, const float *a, const float *b, size_t row,
                               size_t column)
{
    double sum = 0;
    for (size_t i = 0; i < shape->k; i++) {
        size_t in_a = shape->transpose_a ? i * shape->a_stride + row : row * shape->a_stride + i;
        size_t in_b =
            shape->transpose_b ? column * shape->b_stride + i : i * shape->b_stride + column;
        if (shape->b_in_panels)
            in_b = (column / PANEL_COLUMNS * shape->k + i) * PANEL_COLUMNS + column % PANEL_COLUMNS;
        sum += (double)a[in_a] * b[in_b];
    }
    return sum;
}

/* The attribute tells the analyser that `c` is there, even where the addend that it gave is not. */
__attribute__((nonnull(6))) static void run_fused(const nnt_workers *workers,
                                                  const nnt_matmul *shape, const float *a,
                                                  const float *b, const nnt_matmul_extras *extras,
                                                  float *c)
{
    (void)workers;
    for (size_t row = 0; row < shape->m; row++) {
        for (size_t column = 0; column < shape->n; column++) {
            size_t at = row * shape->c_stride + column;
            double sum = row_times_column(shape, a, b, row, column);
            if (extras->addend)
                sum += extras->addend[at];
            if (extras->bias)
                sum += extras->bias[column];
            c[at] = shape->relu ? nnt_ref_relu((float)sum) : (float)sum;
        }
    }
}

static void run(const nnt_workers *workers, const nnt_matmul *shape, const float *a, const float *b,
                const float *bias, float *c)
{
    nnt_matmul_extras extras = {.addend = shape->accumulate ? c : NULL, .bias = bias};
    run_fused(workers, shape, a, b, &extras, c);
}

static void hand_over(const nnt_workers *workers, const nnt_matmul *shape, const float *a,
                      const float *b, const nnt_matmul_receiver *receiver)
{
    (void)workers;
    for (size_t row = 0; row < shape->m; row++) {
        for (size_t column = 0; column < shape->n; column++) {
            float value = (float)row_times_column(shape, a, b, row, column);
            receiver->take(receiver->context, row * shape->c_stride + column, 1, &value);
        }
    }
}

static size_t packed_bytes(const nnt_matmul *shape)
{
    return shape->k * shape->n * sizeof(float);
}

static void pack(const nnt_matmul *shape, const float *b, void *packed)
{
    float *dense = packed;
    for (size_t i = 0; i < shape->k; i++) {
        for (size_t column = 0; column < shape->n; column++)
            *dense++ = shape->transpose_b ? b[column * shape->b_stride + i]
                                          : b[i * shape->b_stride + column];
    }
}

static void run_packed(const nnt_matmul *shape, const float *a, const void *packed,
                       const float *bias, float *c)
{
    nnt_matmul dense = *shape;
    dense.transpose_b = false;
    dense.b_stride = shape->n;
    run(NULL, &dense, a, packed, bias, c);
}

const nnt_matmul_kernels nnt_matmul_ref = {
    .panel_columns = PANEL_COLUMNS,
    .scratch = scratch,
    .run = run,
    .run_fused = run_fused,
    .hand_over = hand_over,
    .packed_bytes = packed_bytes,
    .pack = pack,
    .run_packed = run_packed,
};
