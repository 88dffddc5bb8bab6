/* Vector kernels in which each output element comes from the same element of the inputs. */
#include "engine/kernels/simd/span.h"
#include "engine/kernels/simd/groups.h"
#include "engine/kernels/simd/vec_activation.h"

/* Sets y to `formula` of the vectors `a` and `b`. The load of one that it ignores compiles away. */
#define MAP(count, a_from, b_from, y, formula)                                                     \
    VEC_FOR_EACH(i, lanes, count, {                                                                \
        vec a = vec_load_upto(&(a_from)[i], lanes);                                                \
        __attribute__((unused)) vec b = vec_load_upto(&(b_from)[i], lanes);                        \
        vec_store_upto(&(y)[i], formula, lanes);                                                   \
    })

#define DEFINE_UNARY(name, formula)                                                                \
    static void name(size_t count, const float *x, float *y)                                       \
    {                                                                                              \
        MAP(count, x, x, y, formula);                                                              \
    }

#define DEFINE_BINARY(name, formula)                                                               \
    static void name(size_t count, const float *first, const float *second, float *y)              \
    {                                                                                              \
        MAP(count, first, second, y, formula);                                                     \
    }

/* One, zero, or the NaN that y is. */
VEC_INLINE vec relu_slope(vec y)
{
    return vec_select(vec_less(vec_zero(), y), vec_broadcast(1), vec_relu(y));
}

#define DEFINE_ACTIVATION(kind)                                                                    \
    DEFINE_UNARY(kind, kind##_value(a))                                                            \
    DEFINE_BINARY(kind##_grad, vec_mul(a, kind##_slope(b)))

NNT_FORMULA_ACTIVATIONS(DEFINE_ACTIVATION)
DEFINE_UNARY(square_root, vec_sqrt(a))
DEFINE_UNARY(relu, vec_relu(a))
DEFINE_UNARY(sigmoid, vec_sigmoid(a))
DEFINE_UNARY(hyperbolic_tangent, vec_tanh(a))
DEFINE_UNARY(exponential, vec_exp(a))
DEFINE_BINARY(relu_grad, vec_mul(a, relu_slope(b)))
DEFINE_BINARY(sigmoid_grad, vec_mul(a, vec_fnma(b, b, b)))
DEFINE_BINARY(tanh_grad, vec_mul(a, vec_fnma(b, b, vec_broadcast(1))))
DEFINE_BINARY(add, vec_add(a, b))
DEFINE_BINARY(add_relu, vec_relu(vec_add(a, b)))
DEFINE_BINARY(subtract, vec_sub(a, b))
DEFINE_BINARY(multiply, vec_mul(a, b))
DEFINE_BINARY(divide, vec_div(a, b))

static void affine(size_t count, float scale, float shift, const float *x, float *y)
{
    MAP(count, x, x, y, vec_fma(vec_broadcast(scale), a, vec_broadcast(shift)));
}

static void combine(size_t count, float alpha, const float *first, float beta, const float *second,
                    float *y)
{
    MAP(count, first, second, y, vec_fma(vec_broadcast(alpha), a, vec_mul(vec_broadcast(beta), b)));
}

static float total(size_t count, const float *x)
{
    vec sum = vec_zero();
    VEC_FOR_EACH(i, lanes, count, sum = vec_add(sum, vec_load_upto(&x[i], lanes)));
    return vec_sum(sum);
}

static void sgd(size_t count, float rate, float decay, const float *g, float *w)
{
    MAP(count, g, w, w, vec_fnma(vec_broadcast(rate), vec_fma(vec_broadcast(decay), b, a), b));
}

VEC_INLINE vec moving_average(float keep, vec average, vec sample)
{
    return vec_fma(vec_broadcast(keep), average, vec_mul(vec_broadcast(1 - keep), sample));
}

VEC_INLINE void adam_lanes(size_t lanes, nnt_adam step, const float *g, float *w, float *m,
                           float *v)
{
    vec weight = vec_load_upto(w, lanes);
    vec gradient = vec_fma(vec_broadcast(step.decay), weight, vec_load_upto(g, lanes));
    vec mean = moving_average(step.beta1, vec_load_upto(m, lanes), gradient);
    vec square = moving_average(step.beta2, vec_load_upto(v, lanes), vec_mul(gradient, gradient));
    vec direction = vec_div(mean, vec_add(vec_sqrt(square), vec_broadcast(step.epsilon)));
    vec shrunk = vec_mul(vec_broadcast(step.shrink), weight);

    vec_store_upto(m, mean, lanes);
    vec_store_upto(v, square, lanes);
    vec_store_upto(w, vec_fnma(vec_broadcast(step.rate), direction, shrunk), lanes);
}

static void adam(size_t count, const nnt_adam *step, const float *g, float *w, float *m, float *v)
{
    /* A copy, which the compiler knows that the stores leave alone. */
    nnt_adam constants = *step;
    VEC_FOR_EACH(i, lanes, count, adam_lanes(lanes, constants, &g[i], &w[i], &m[i], &v[i]));
}

const nnt_span_kernels NNT_ISA_SYMBOL(nnt_span) = {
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
    .dot = NNT_ISA_SYMBOL(nnt_dot),
    .squared_distance = NNT_ISA_SYMBOL(nnt_squared_distance),
    .softmax = NNT_ISA_SYMBOL(nnt_softmax),
    .softmax_grad = NNT_ISA_SYMBOL(nnt_softmax_grad),
    .uniform = NNT_ISA_SYMBOL(nnt_uniform),
    .dropout = NNT_ISA_SYMBOL(nnt_dropout),
    .transpose = NNT_ISA_SYMBOL(nnt_transpose),
    .sgd = sgd,
    .adam = adam,
};
