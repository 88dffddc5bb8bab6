/* The reference convolution. Channels are summed a block at a time, only so that finding a tap's
 * pixel does not cost more than the arithmetic. */
#include "base/checked.h"
#include "engine/kernels/ref/ref.h"
#include "engine/kernels/ref/window.h"

enum {
    BLOCK = 64
};

typedef struct {
    size_t count;
    double sums[BLOCK];
} block;

static block block_from(size_t first, size_t channels)
{
    return (block){.count = nnt_min(BLOCK, channels - first)};
}

static void block_add(block *b, double factor, const float *values, size_t stride)
{
    for (size_t i = 0; i < b->count; i++)
        b->sums[i] += factor * values[i * stride];
}

static void block_store(const block *b, bool relu, float *out)
{
    for (size_t i = 0; i < b->count; i++)
        out[i] = relu ? nnt_ref_relu((float)b->sums[i]) : (float)b->sums[i];
}

static size_t scratch(const nnt_window *window, nnt_conv_pass pass, size_t threads)
{
    (void)window;
    (void)pass;
    (void)threads;
    return 0;
}

static void forward(const nnt_workers *workers, const nnt_window *w, const float *x,
                    const float *filter, const float *bias, bool relu, float *y)
{
    (void)workers;
    for (size_t output = 0; output < w->batch * w->out_h * w->out_w; output++) {
        for (size_t oc = 0; oc < w->out_c; oc += BLOCK) {
            block b = block_from(oc, w->out_c);
            for (size_t tap = 0; tap < w->kernel_h * w->kernel_w; tap++) {
                size_t input;
                if (!nnt_ref_tap_input(w, output, tap, &input))
                    continue;
                for (size_t ic = 0; ic < w->in_c; ic++)
                    block_add(&b, x[input * w->in_c + ic],
                              &filter[(tap * w->in_c + ic) * w->out_c + oc], 1);
            }
            if (bias)
                block_add(&b, 1, &bias[oc], 1);
            block_store(&b, relu, &y[output * w->out_c + oc]);
        }
    }
}

static void grad_input(const nnt_workers *workers, const nnt_window *w, const float *dy,
                       const float *filter, float *dx)
{
    (void)workers;
    for (size_t input = 0; input < w->batch * w->in_h * w->in_w; input++) {
        for (size_t ic = 0; ic < w->in_c; ic += BLOCK) {
            block b = block_from(ic, w->in_c);
            for (size_t tap = 0; tap < w->kernel_h * w->kernel_w; tap++) {
                size_t output;
                if (!nnt_ref_tap_output(w, input, tap, &output))
                    continue;
                for (size_t oc = 0; oc < w->out_c; oc++)
                    block_add(&b, dy[output * w->out_c + oc],
                              &filter[(tap * w->in_c + ic) * w->out_c + oc], w->out_c);
            }
            block_store(&b, false, &dx[input * w->in_c + ic]);
        }
    }
}

static void grad_filter(const nnt_workers *workers, const nnt_window *w, const float *x,
                        const float *dy, float *dfilter)
{
    (void)workers;
    for (size_t row = 0; row < w->kernel_h * w->kernel_w * w->in_c; row++) {
        size_t tap = row / w->in_c;
        size_t ic = row % w->in_c;
        for (size_t oc = 0; oc < w->out_c; oc += BLOCK) {
            block b = block_from(oc, w->out_c);
            for (size_t output = 0; output < w->batch * w->out_h * w->out_w; output++) {
                size_t input;
                if (nnt_ref_tap_input(w, output, tap, &input))
                    block_add(&b, x[input * w->in_c + ic], &dy[output * w->out_c + oc], 1);
            }
            block_store(&b, false, &dfilter[row * w->out_c + oc]);
        }
    }
}

const nnt_conv_kernels nnt_conv_ref = {
    .scratch = scratch,
    .forward = forward,
    .grad_input = grad_input,
    .grad_filter = grad_filter,
};
