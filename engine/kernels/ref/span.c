/* Reference kernels over spans of elements. */
#include <math.h>

#include "engine/kernels/random.h"
#include "engine/kernels/ref/activation.h"
#include "engine/kernels/ref/ref.h"

static void relu(size_t count, const float *x, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = nnt_ref_relu(x[i]);
}

static void sigmoid(size_t count, const float *x, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = (float)(1 / (1 + exp(-(double)x[i])));
}

static void hyperbolic_tangent(size_t count, const float *x, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = (float)tanh((double)x[i]);
}

static void exponential(size_t count, const float *x, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = (float)exp((double)x[i]);
}

/* A product rather than a choice, so that a NaN on either side comes through. */
static void relu_grad(size_t count, const float *dy, const float *y, float *dx)
{
    for (size_t i = 0; i < count; i++)
        dx[i] = dy[i] * (y[i] > 0 ? 1 : nnt_ref_relu(y[i]));
}

static void sigmoid_grad(size_t count, const float *dy, const float *y, float *dx)
{
    for (size_t i = 0; i < count; i++)
        dx[i] = dy[i] * y[i] * (1 - y[i]);
}

static void tanh_grad(size_t count, const float *dy, const float *y, float *dx)
{
    for (size_t i = 0; i < count; i++)
        dx[i] = (float)(dy[i] * (1 - (double)y[i] * y[i]));
}

#define DEFINE_ACTIVATION(kind)                                                                    \
    static void kind(size_t count, const float *x, float *y)                                       \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            y[i] = (float)kind##_value(x[i]);                                                      \
    }                                                                                              \
    static void kind##_grad(size_t count, const float *dy, const float *at, float *dx)             \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            dx[i] = (float)(dy[i] * kind##_slope(at[i]));                                          \
    }

NNT_FORMULA_ACTIVATIONS(DEFINE_ACTIVATION)

static void square_root(size_t count, const float *x, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = sqrtf(x[i]);
}

static void add(size_t count, const float *a, const float *b, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = a[i] + b[i];
}

static void add_relu(size_t count, const float *a, const float *b, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = nnt_ref_relu(a[i] + b[i]);
}

static void subtract(size_t count, const float *a, const float *b, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = a[i] - b[i];
}

static void multiply(size_t count, const float *a, const float *b, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = a[i] * b[i];
}

static void divide(size_t count, const float *a, const float *b, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = a[i] / b[i];
}

static void affine(size_t count, float scale, float shift, const float *x, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = (float)((double)scale * x[i] + shift);
}

static void combine(size_t count, float alpha, const float *a, float beta, const float *b, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = (float)((double)alpha * a[i] + (double)beta * b[i]);
}

static float total(size_t count, const float *x)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += x[i];
    return (float)sum;
}

static float dot(size_t count, const float *a, const float *b)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)a[i] * b[i];
    return (float)sum;
}

static float squared_distance(size_t count, const float *a, const float *b)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        double difference = (double)a[i] - b[i];
        sum += difference * difference;
    }
    return (float)sum;
}

static void softmax(size_t rows, size_t columns, const float *x, float *y)
{
    for (size_t row = 0; row < rows; row++, x += columns, y += columns) {
        /* GCC 12 for Arm crashes on this loop if it is written with fmax. */
        double largest = -INFINITY;
        for (size_t i = 0; i < columns; i++)
            largest = x[i] > largest ? x[i] : largest;
        double sum = 0;
        for (size_t i = 0; i < columns; i++)
            sum += exp(x[i] - largest);
        for (size_t i = 0; i < columns; i++)
            y[i] = (float)(exp(x[i] - largest) / sum);
    }
}

static void softmax_grad(size_t rows, size_t columns, const float *dy, const float *y, float *dx)
{
    for (size_t row = 0; row < rows; row++, dy += columns, y += columns, dx += columns) {
        float expected = dot(columns, dy, y);
        for (size_t i = 0; i < columns; i++)
            dx[i] = y[i] * (dy[i] - expected);
    }
}

static void uniform(size_t count, uint64_t key, uint32_t first, float *y)
{
    nnt_random_stream stream = nnt_random_stream_of(key);
    for (size_t i = 0; i < count; i++)
        y[i] = nnt_random_uniform(stream, first + (uint32_t)i);
}

static void dropout(size_t count, uint64_t key, uint32_t first, float rate, const float *x,
                    float *y)
{
    nnt_random_stream stream = nnt_random_stream_of(key);
    for (size_t i = 0; i < count; i++)
        y[i] = nnt_random_uniform(stream, first + (uint32_t)i) < rate ? 0 : x[i] / (1 - rate);
}

static void transpose(size_t rows, size_t columns, const float *x, size_t x_stride, float *y,
                      size_t y_stride)
{
    for (size_t r = 0; r < rows; r++) {
        for (size_t c = 0; c < columns; c++)
            y[c * y_stride + r] = x[r * x_stride + c];
    }
}

static void sgd(size_t count, float rate, float decay, const float *g, float *w)
{
    for (size_t i = 0; i < count; i++)
        w[i] = (float)(w[i] - rate * (g[i] + (double)decay * w[i]));
}

static void adam(size_t count, const nnt_adam *step, const float *g, float *w, float *m, float *v)
{
    for (size_t i = 0; i < count; i++) {
        double gradient = g[i] + (double)step->decay * w[i];
        double mean = (double)step->beta1 * m[i] + (1.0 - step->beta1) * gradient;
        double square = (double)step->beta2 * v[i] + (1.0 - step->beta2) * gradient * gradient;
        double change = step->rate * mean / (sqrt(square) + step->epsilon);
        m[i] = (float)mean;
        v[i] = (float)square;
        w[i] = (float)((double)step->shrink * w[i] - change);
    }
}

const nnt_span_kernels nnt_span_ref = {
    .relu = relu,
    .sigmoid = sigmoid,
    .tanh = hyperbolic_tangent,
    .exp = exponential,
    .relu_grad = relu_grad,
    .sigmoid_grad = sigmoid_grad,
    .tanh_grad = tanh_grad,
    .leaky_relu = leaky_relu,
    .leaky_relu_grad = leaky_relu_grad,
    .elu = elu,
    .elu_grad = elu_grad,
    .selu = selu,
    .selu_grad = selu_grad,
    .softplus = softplus,
    .softplus_grad = softplus_grad,
    .swish = swish,
    .swish_grad = swish_grad,
    .gelu = gelu,
    .gelu_grad = gelu_grad,
    .tanh_gelu = tanh_gelu,
    .tanh_gelu_grad = tanh_gelu_grad,
    .sigmoid_gelu = sigmoid_gelu,
    .sigmoid_gelu_grad = sigmoid_gelu_grad,
    .mish = mish,
    .mish_grad = mish_grad,
    .sqrt = square_root,
    .sum = total,
    .add = add,
    .add_relu = add_relu,
    .subtract = subtract,
    .multiply = multiply,
    .divide = divide,
    .affine = affine,
    .combine = combine,
    .dot = dot,
    .squared_distance = squared_distance,
    .softmax = softmax,
    .softmax_grad = softmax_grad,
    .uniform = uniform,
    .dropout = dropout,
    .transpose = transpose,
    .sgd = sgd,
    .adam = adam,
};
