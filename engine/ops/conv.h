/* Two-dimensional cross-correlation. */
#pragma once

#include "engine/ops/window.h"

/* (x [N,C,H,W], filter [F,C,kh,kw], optional bias [F]) -> y */
extern const nnt_op_def nnt_op_conv;

/* (dy, filter) -> dx */
extern const nnt_op_def nnt_op_conv_grad_input;

/* (x, dy) -> dfilter */
extern const nnt_op_def nnt_op_conv_grad_filter;

/* (x [N,F,H,W], filter [F,C,kh,kw], optional bias [C]) -> y. Its window is that of the convolution
 * that leads from y to x. */
extern const nnt_op_def nnt_op_conv_transpose;

/* The layouts of (images, filter, bias). */
nnt_layout nnt_layout_conv(const nnt_node *node, size_t input);

/* The same in all three directions. */
double nnt_conv_flops(const nnt_window *window);
