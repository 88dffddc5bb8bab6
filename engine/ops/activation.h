/* Activations, (x) -> y, with their gradients, (dy, y) -> dx. */
#pragma once

#include "engine/ops/op.h"

extern const nnt_op_def nnt_op_relu, nnt_op_relu_grad;
extern const nnt_op_def nnt_op_sigmoid, nnt_op_sigmoid_grad;
extern const nnt_op_def nnt_op_tanh, nnt_op_tanh_grad;

/* Along the last axis. */
extern const nnt_op_def nnt_op_softmax, nnt_op_softmax_grad;
