/* The activations and their slopes on vectors. Each is finite wherever its true value is. */
#pragma once

#include "engine/kernels/activation.h"
#include "engine/kernels/simd/vec_math.h"

#define CONSTANT(value) vec_broadcast((float)(value))

/* Beyond this every gate is exactly 0 or 1, and within it no power of x overflows. */
VEC_INLINE vec gate_range(vec x)
{
    return vec_clamp(x, -110, 110);
}

VEC_INLINE vec negated(vec x)
{
    return vec_sub(vec_zero(), x);
}

VEC_INLINE vec magnitude(vec x)
{
    return vec_max(negated(x), x);
}

/* e^x - 1 for x up to 0, formed so that nothing cancels near zero. */
VEC_INLINE vec expm1_of_negative(vec x)
{
    ivec exponent;
    vec fraction = vec_exp_reduced(vec_clamp(x, -20, 0), FLOAT_EXPONENT_BIAS, &exponent);
    vec power = vec_power_of_two(exponent);
    return vec_fma(power, fraction, vec_sub(power, CONSTANT(1)));
}

/* ln(1 + x) for x from 0 to 1, as the series of 2 atanh(s) with s = x / (2 + x) <= 1/3. */
VEC_INLINE vec log1p_of_fraction(vec x)
{
    vec s = vec_div(x, vec_add(x, CONSTANT(2)));
    vec square = vec_mul(s, s);
    vec series = CONSTANT(2.0 / 13);
    VEC_UNROLL
    for (int power = 11; power > 0; power -= 2)
        series = vec_fma(series, square, CONSTANT(2.0 / power));
    return vec_mul(series, s);
}

VEC_INLINE vec leaky_relu_value(vec x)
{
    return vec_max(vec_mul(x, CONSTANT(NNT_LEAKY_SLOPE)), x);
}

VEC_INLINE vec leaky_relu_slope(vec y)
{
    vec slope = vec_select(vec_less(y, vec_zero()), CONSTANT(NNT_LEAKY_SLOPE), CONSTANT(1));
    return vec_select(vec_is_nan(y), y, slope);
}

VEC_INLINE vec elu_value(vec x)
{
    return vec_select(vec_less(vec_zero(), x), x, expm1_of_negative(x));
}

VEC_INLINE vec elu_slope(vec y)
{
    return vec_min(CONSTANT(1), vec_add(y, CONSTANT(1)));
}

VEC_INLINE vec selu_value(vec x)
{
    vec below = vec_mul(CONSTANT(NNT_SELU_SCALE * NNT_SELU_ALPHA), expm1_of_negative(x));
    return vec_select(vec_less(vec_zero(), x), vec_mul(CONSTANT(NNT_SELU_SCALE), x), below);
}

VEC_INLINE vec selu_slope(vec y)
{
    vec below = vec_add(y, CONSTANT(NNT_SELU_SCALE * NNT_SELU_ALPHA));
    return vec_select(vec_less(vec_zero(), y), CONSTANT(NNT_SELU_SCALE), below);
}

VEC_INLINE vec softplus_value(vec x)
{
    return vec_add(vec_relu(x), log1p_of_fraction(vec_exp(negated(magnitude(x)))));
}

VEC_INLINE vec softplus_slope(vec y)
{
    return negated(expm1_of_negative(negated(y)));
}

/* The slope of x sigmoid(u), where u is a function of x whose slope is `du`. */
VEC_INLINE vec gated_slope(vec x, vec u, vec du)
{
    vec gate = vec_sigmoid(u);
    return vec_fma(vec_mul(x, du), vec_fnma(gate, gate, gate), gate);
}

VEC_INLINE vec swish_value(vec x)
{
    return vec_mul(x, vec_sigmoid(x));
}

VEC_INLINE vec swish_slope(vec x)
{
    return gated_slope(gate_range(x), x, CONSTANT(1));
}

/* The normal distribution function, given e^(-x^2 / 2). It takes erfc from formula 7.1.26 of
 * Abramowitz and Stegun, which is within 1.5e-7. */
VEC_INLINE vec normal_below(vec x, vec bell)
{
    vec one = CONSTANT(1);
    vec t = vec_div(one, vec_fma(magnitude(x), CONSTANT(0.3275911 * 0.7071067811865476), one));
    vec series = vec_fma(t, CONSTANT(1.061405429 / 2), CONSTANT(-1.453152027 / 2));
    series = vec_fma(t, series, CONSTANT(1.421413741 / 2));
    series = vec_fma(t, series, CONSTANT(-0.284496736 / 2));
    series = vec_fma(t, series, CONSTANT(0.254829592 / 2));
    vec tail = vec_mul(vec_mul(t, series), bell);
    return vec_select(vec_less(x, vec_zero()), tail, vec_sub(one, tail));
}

VEC_INLINE vec normal_bell(vec x)
{
    return vec_exp(vec_mul(vec_mul(x, CONSTANT(-0.5)), x));
}

VEC_INLINE vec gelu_value(vec x)
{
    return vec_mul(x, normal_below(x, normal_bell(x)));
}

VEC_INLINE vec gelu_slope(vec x)
{
    vec bell = normal_bell(x);
    return vec_fma(vec_mul(x, CONSTANT(NNT_NORMAL_PEAK)), bell, normal_below(x, bell));
}

VEC_INLINE vec tanh_gelu_gate(vec x)
{
    vec square = vec_mul(x, x);
    return vec_mul(x,
                   vec_fma(square, CONSTANT(NNT_TANH_GELU_CUBIC), CONSTANT(NNT_TANH_GELU_LINEAR)));
}

VEC_INLINE vec tanh_gelu_value(vec x)
{
    return vec_mul(x, vec_sigmoid(tanh_gelu_gate(x)));
}

VEC_INLINE vec tanh_gelu_slope(vec x)
{
    x = gate_range(x);
    vec gate_slope =
        vec_fma(vec_mul(x, x), CONSTANT(3 * NNT_TANH_GELU_CUBIC), CONSTANT(NNT_TANH_GELU_LINEAR));
    return gated_slope(x, tanh_gelu_gate(x), gate_slope);
}

VEC_INLINE vec sigmoid_gelu_value(vec x)
{
    return vec_mul(x, vec_sigmoid(vec_mul(x, CONSTANT(NNT_SIGMOID_GELU_SCALE))));
}

VEC_INLINE vec sigmoid_gelu_slope(vec x)
{
    return swish_slope(vec_mul(x, CONSTANT(NNT_SIGMOID_GELU_SCALE)));
}

/* With e = e^x and n = e (e + 2), tanh(softplus x) is n / (n + 2). It is 1 from x = 20 on. */
VEC_INLINE vec mish_value(vec x)
{
    vec e = vec_exp(vec_min(CONSTANT(20), x));
    vec n = vec_mul(e, vec_add(e, CONSTANT(2)));
    return vec_mul(x, vec_div(n, vec_add(n, CONSTANT(2))));
}

/* The slope of that quotient is 4 e (e + 1) / (n + 2)^2. */
VEC_INLINE vec mish_slope(vec x)
{
    x = vec_clamp(x, -110, 20);
    vec e = vec_exp(x);
    vec n = vec_mul(e, vec_add(e, CONSTANT(2)));
    vec divisor = vec_add(n, CONSTANT(2));
    vec rise = vec_div(vec_mul(CONSTANT(4), vec_fma(e, e, e)), divisor);
    return vec_div(vec_fma(x, rise, n), divisor);
}
