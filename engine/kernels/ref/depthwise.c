/* The reference depthwise convolution. */
#include "engine/kernels/ref/ref.h"
#include "engine/kernels/ref/window.h"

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
    size_t channels = w->in_c;
    for (size_t i = 0; i < w->batch * w->out_h * w->out_w * channels; i++) {
        size_t c = i % channels;
        double sum = bias ? bias[c] : 0;
        for (size_t tap = 0; tap < w->kernel_h * w->kernel_w; tap++) {
            size_t input;
            if (nnt_ref_tap_input(w, i / channels, tap, &input))
                sum += (double)x[input * channels + c] * filter[tap * channels + c];
        }
        y[i] = relu ? nnt_ref_relu((float)sum) : (float)sum;
    }
}

static void grad_input(const nnt_workers *workers, const nnt_window *w, const float *dy,
                       const float *filter, float *dx)
{
    (void)workers;
    size_t channels = w->in_c;
    for (size_t i = 0; i < w->batch * w->in_h * w->in_w * channels; i++) {
        size_t c = i % channels;
        double sum = 0;
        for (size_t tap = 0; tap < w->kernel_h * w->kernel_w; tap++) {
            size_t output;
            if (nnt_ref_tap_output(w, i / channels, tap, &output))
                sum += (double)dy[output * channels + c] * filter[tap * channels + c];
        }
        dx[i] = (float)sum;
    }
}

static void grad_filter(const nnt_workers *workers, const nnt_window *w, const float *x,
                        const float *dy, float *dfilter)
{
    (void)workers;
    size_t channels = w->in_c;
    for (size_t i = 0; i < w->kernel_h * w->kernel_w * channels; i++) {
        size_t c = i % channels;
        double sum = 0;
        for (size_t output = 0; output < w->batch * w->out_h * w->out_w; output++) {
            size_t input;
            if (nnt_ref_tap_input(w, output, i / channels, &input))
                sum += (double)x[input * channels + c] * dy[output * channels + c];
        }
        dfilter[i] = (float)sum;
    }
}

const nnt_conv_kernels nnt_depthwise_ref = {
    .scratch = scratch,
    .forward = forward,
    .grad_input = grad_input,
    .grad_filter = grad_filter,
};
