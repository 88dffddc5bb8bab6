/* Rescales raw samples. */
#include "engine/ops/rescale.h"

#include <math.h>

static void normalize_range_run(const nnt_call *call)
{
    size_t count = nnt_input_count(call->node, 0);
    const float *x = call->in[0];
    float lowest = x[0];
    float highest = x[0];
    for (size_t i = 1; i < count; i++) {
        lowest = x[i] < lowest ? x[i] : lowest;
        highest = x[i] > highest ? x[i] : highest;
    }
    /* Subtracting first keeps the digits of a narrow range that lies far from zero. */
    float *y = call->out[0];
    call->kernels->span->affine(count, 1, -lowest, x, y);
    call->kernels->span->affine(count, highest > lowest ? 1 / (highest - lowest) : 0, 0, y, y);
}

const nnt_op_def nnt_op_normalize_range = {
    .name = "normalize_range",
    .n_inputs = 1,
    .flags = NNT_OP_NO_GRADIENT | NNT_OP_MIXES_SAMPLES,
    .infer = nnt_infer_like_input,
    .run = normalize_range_run,
    .in_place_inputs = 1,
};

static void standardize_sample(void *context, size_t sample, size_t thread)
{
    (void)thread;
    const nnt_call *call = context;
    const nnt_span_kernels *span = call->kernels->span;
    size_t count = nnt_input_count(call->node, 0) / nnt_input_shape(call->node, 0)->dims[0];
    const float *x = nnt_in(call, 0) + sample * count;
    float *y = nnt_out(call, 0) + sample * count;

    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += x[i];
    span->affine(count, 1, (float)(-sum / (double)count), x, y);
    float length = sqrtf(span->dot(count, y, y));
    span->affine(count, length == 0 ? 0 : (float)count / length, 0, y, y);
}

static void standardize_run(const nnt_call *call)
{
    nnt_pool_run(call->workers.pool, nnt_input_shape(call->node, 0)->dims[0], standardize_sample,
                 (void *)call);
}

const nnt_op_def nnt_op_standardize = {
    .name = "standardize",
    .n_inputs = 1,
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_like_input,
    .run = standardize_run,
    .in_place_inputs = 1,
};
