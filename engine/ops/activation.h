/* Activations, (x) -> y, with their gradients, (dy, y) -> dx. */
#pragma once

#include "engine/ops/op.h"

extern const nnt_op_def nnt_op_relu, nnt_op_relu_grad;
extern const nnt_op_def nnt_op_sigmoid, nnt_op_sigmoid_grad;
extern const nnt_op_def nnt_op_tanh, nnt_op_tanh_grad;
extern const nnt_op_def nnt_op_leaky_relu, nnt_op_leaky_relu_grad;
extern const nnt_op_def nnt_op_elu, nnt_op_elu_grad;
extern const nnt_op_def nnt_op_selu, nnt_op_selu_grad;
extern const nnt_op_def nnt_op_softplus, nnt_op_softplus_grad;

/* These gradients are (dy, x) -> dx. */
extern const nnt_op_def nnt_op_swish, nnt_op_swish_grad;
extern const nnt_op_def nnt_op_gelu, nnt_op_gelu_grad;
extern const nnt_op_def nnt_op_tanh_gelu, nnt_op_tanh_gelu_grad;
extern const nnt_op_def nnt_op_sigmoid_gelu, nnt_op_sigmoid_gelu_grad;
extern const nnt_op_def nnt_op_mish, nnt_op_mish_grad;

/* Along the last axis. */
extern const nnt_op_def nnt_op_softmax, nnt_op_softmax_grad;
